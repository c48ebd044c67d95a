"""Express new records in the properties of the source that they are added to."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from urllib.parse import quote

import numpy as np

from kgweave.errors import SourceError
from kgweave.rdf.graph import Graph
from kgweave.rdf.iris import expand_curie, get_local_name
from kgweave.rdf.names import NameIndex
from kgweave.rdf.terms import Literal
from kgweave.rdf.vocabulary import IDENTITY, RDFS, TYPE
from kgweave.records.trace import PropertyCategory, SourceSnapshot

LABEL = RDFS + "label"
MENTION_PREFIX = "urn:kgweave:mention:"
"""Starts the IRI of a node that stands for an entity which a record only names."""

_NAME_HEADERS = ("name", "label", "title")

Statement = tuple[str, str, str | Literal]
"""A subject, a property path with spaces between its steps, and an IRI or a literal."""


class SourceVocabulary:
    def __init__(self, snapshot: SourceSnapshot, names: NameIndex) -> None:
        self._name, self._prefixes = snapshot.name, names.prefixes
        counts = np.bincount(snapshot.statements[:, 1], minlength=len(snapshot.paths))
        paths = [snapshot.paths[index] for index in np.flatnonzero(counts).tolist()]
        attributes = {p.predicates[-1] for p in paths if p.category <= PropertyCategory.VALUE}
        self._relations = {p.predicates[0] for p in paths if p.category == PropertyCategory.EDGE}
        self._properties = attributes | self._relations
        self._relations -= attributes
        self._iris_by_name = defaultdict(set)
        for iri in self._properties:
            for text in (get_local_name(iri), names.labels.get(iri, "")):
                self._iris_by_name[_simplify_name(text)].add(iri)

    def adapt_records(self, graph: Graph) -> tuple[Graph, list[str]]:
        """Give each column of a table the property that it names. Also return the unknown ones.

        Raises:
            SourceError: The source has none of the properties of `graph`.
        """
        renamed = {
            iri: self._resolve_column(iri, graph)
            for iri in graph.columns
            if iri not in self._properties
        }
        used = [
            graph.terms[i] for i in np.unique(np.append(graph.edges[:, 1], graph.attributes[:, 1]))
        ]
        unknown = [iri for iri in used if renamed.get(iri, iri) not in self._properties]
        unknown = [iri for iri in unknown if renamed.get(iri, iri) not in (LABEL, TYPE, *IDENTITY)]
        if len(unknown) == len(used):
            examples = ", ".join(sorted(map(get_local_name, self._properties))[:8])
            raise SourceError(
                graph.name,
                f"{self._name} has none of its properties, such as <{unknown[0]}>. Use those of "
                f"that source ({examples}), or name another source with --as (in Python, source=)",
            )
        if any(old != new for old, new in renamed.items()):
            graph = graph.rename_terms(lambda term: renamed.get(term, term))
        attributes = (graph.terms[i] for i in np.unique(graph.attributes[:, 1]))
        if self._relations.isdisjoint(attributes):
            return graph, unknown
        terms = graph.terms
        statements: list[Statement] = [
            (terms[s], terms[p], terms[o]) for s, p, o in graph.edges.tolist()
        ]
        statements += [
            (terms[s], terms[p], graph.literals[o]) for s, p, o in graph.attributes.tolist()
        ]
        rebuilt = self.build_graph(graph.name, statements)
        return replace(
            graph,
            terms=rebuilt.terms,
            literals=rebuilt.literals,
            edges=rebuilt.edges,
            attributes=rebuilt.attributes,
        ), unknown

    def build_graph(self, name: str, statements: Iterable[Statement]) -> Graph:
        """A path gets blank nodes, and a literal for a relation becomes the name of a mention."""
        term_ids: dict[str, int] = defaultdict(lambda: len(term_ids))
        literals: list[Literal] = []
        edges: list[Sequence[int]] = []
        attributes: list[Sequence[int]] = []
        for subject, path, value in statements:
            *steps, predicate = path.split(" ")
            nodes = [
                (step, f"_:{quote(subject + ' '.join(steps[: i + 1]), safe='')}")
                for i, step in enumerate(steps)
            ]
            if isinstance(value, Literal) and predicate in self._relations:
                nodes.append((predicate, MENTION_PREFIX + quote(value.value, errors="replace")))
                predicate = LABEL
            for step, node in nodes:
                edges.append([term_ids[subject], term_ids[step], term_ids[node]])
                subject = node
            if isinstance(value, Literal):
                attributes.append([term_ids[subject], term_ids[predicate], len(literals)])
                literals.append(value)
            else:
                edges.append([term_ids[subject], term_ids[predicate], term_ids[value]])
        return Graph.from_rows(name, list(term_ids), literals, edges, attributes)

    def _resolve_column(self, iri: str, graph: Graph) -> str:
        if not iri.startswith(graph.base):
            return iri
        header = iri.removeprefix(graph.base)
        if (expanded := expand_curie(header, self._prefixes)) in self._properties:
            return expanded
        key = _simplify_name(get_local_name(f"/{header}"))
        if len(iris := self._iris_by_name.get(key, set())) > 1:
            options = " or ".join(f"<{option}>" for option in sorted(iris))
            raise SourceError(graph.name, f"the column {header} may be {options}; use the full IRI")
        return min(iris, default=LABEL if key in _NAME_HEADERS else iri)


def _simplify_name(text: str) -> str:
    """Return a key that is equal for "Birth date", "birth_date" and "birthDate"."""
    return "".join(filter(str.isalnum, text)).casefold()
