"""Derive links from inverse-functional properties, `owl:hasKey` and the keys of a specification."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain, combinations, pairwise, product

import numpy as np

from kgweave.matching.constraints.spec_constraints import SpecConstraints
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.ontology.reasoner import Role
from kgweave.rdf.literals import is_placeholder, normalize_text, parse_xsd_value
from kgweave.rdf.terms import Literal, is_blank
from kgweave.records.clusters import Clusters
from kgweave.records.pairs import EntityPair, EntityRef, Pairs
from kgweave.utils.arrays import as_int_matrix


def find_equal_keys(
    graphs: Sequence[KnowledgeGraph], spec: SpecConstraints, anchors: Clusters
) -> list[EntityPair]:
    """Return the pairs of two sources that have an equal key."""
    # A value that two entities of one graph have is no key in this data, whatever the axiom says.
    pairs = {
        pair
        for members in _group_by_key(graphs, spec, anchors)
        if len({member.source for member in members}) == len(members)
        for pair in combinations(sorted(members), 2)
    }
    # Nor can keys be trusted that lead from one entity to two.
    counts = Counter(key for a, b in pairs for key in ((a, b.source), (b, a.source)))
    return sorted((a, b) for a, b in pairs if counts[a, b.source] == counts[b, a.source] == 1)


def chain_equal_keys(graph: KnowledgeGraph, spec: SpecConstraints, anchors: Clusters) -> Pairs:
    """Pair each entity of the only source with the next one that has an equal key."""
    blocks = (
        sorted(m.entity for m in members) for members in _group_by_key([graph], spec, anchors)
    )
    rows = [pair for entities in blocks for pair in pairwise(entities)]
    return Pairs.union(Pairs.from_matrix(as_int_matrix(rows, 2)))


def _group_by_key(
    graphs: Sequence[KnowledgeGraph], spec: SpecConstraints, anchors: Clusters
) -> Iterable[set[EntityRef]]:
    entities_by_key: dict[Hashable, set[EntityRef]] = defaultdict(set)
    for source, graph in enumerate(graphs):
        keys = chain(_KeyReader(graph, source, anchors).list_keys(), spec.list_keys(source))
        for entity, key in keys:
            if spec.is_selected[source][entity]:
                entities_by_key[key].add(EntityRef(source, entity))
    return entities_by_key.values()


class _KeyReader:
    def __init__(self, graph: KnowledgeGraph, source: int, anchors: Clusters) -> None:
        self._graph, self._source, self._anchors = graph, source, anchors

    def list_keys(self) -> Iterator[tuple[int, Hashable]]:
        """Yield each entity ID with each of its keys."""
        graph = self._graph
        axioms = graph.ontology.axioms
        roles = [Role(iri) for iri in axioms.inverse_functional]
        roles += [Role(iri).inverse for iri in axioms.functional]
        for role in roles:
            for entity, value in self._list_values(role):
                yield entity, (role, value)
        for class_iri, key in axioms.keys:
            if class_iri in graph.entity_ids:
                instances = graph.types[:, [graph.entity_ids[class_iri]]].nonzero()[0]
                columns = [_group_by_entity(self._list_values(Role(iri))) for iri in key]
                for entity in instances.tolist():
                    for values in product(*(column.get(entity, ()) for column in columns)):
                        yield entity, (class_iri, key, values)

    def _list_values(self, role: Role) -> Iterator[tuple[int, Hashable]]:
        """Yield each entity ID with each of its values of `role` or of a subrole."""
        graph = self._graph

        def find_subroles(iris: list[str], is_inverse: bool) -> list[int]:
            get_superroles = graph.ontology.get_superroles
            return [
                i for i, iri in enumerate(iris) if role in get_superroles(Role(iri, is_inverse))
            ]

        if attributes := find_subroles(graph.attribute_names, False):
            rows = graph.attributes[np.isin(graph.attributes[:, 1], attributes)]
            for entity, _, literal in rows.tolist():
                value = graph.literals.values[literal].strip()
                if value != "0" and not is_placeholder(normalize_text(value)):
                    yield entity, value
                    # OWL compares keys by value, so the integer 007 equals 7.
                    typed_value = parse_xsd_value(graph.literals[literal])
                    if typed_value and not isinstance(typed_value, Literal):
                        yield entity, typed_value
        for is_inverse in (False, True):
            if relations := find_subroles(graph.relations, is_inverse):
                rows = graph.triples[np.isin(graph.triples[:, 1], relations)]
                for entity, _, target in (rows[:, ::-1] if is_inverse else rows).tolist():
                    iri = graph.entities[target]
                    if not (is_blank(iri) or is_placeholder(normalize_text(iri))):
                        yield entity, self._anchors.get_cluster(EntityRef(self._source, target))


def _group_by_entity(rows: Iterable[tuple[int, Hashable]]) -> dict[int, list[Hashable]]:
    groups = defaultdict(list)
    for entity, value in rows:
        groups[entity].append(value)
    return groups
