"""Choose the values of the local sources by which an endpoint is asked for candidates."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kgweave.errors import SourceError
from kgweave.ontology.axiom_reader import read_axioms
from kgweave.ontology.entity_kinds import EntityKind
from kgweave.ontology.graph_builder import build_knowledge_graph
from kgweave.ontology.reasoner import Ontology
from kgweave.preprocessing.columns import ValueType
from kgweave.preprocessing.profiles import EntityProfiles, build_profiles
from kgweave.preprocessing.spec_reader import SpecArgument
from kgweave.rdf.graph import Graph, merge_prefixes
from kgweave.rdf.iris import DEFAULT_BASE_SCHEME
from kgweave.rdf.vocabulary import IDENTITY
from kgweave.remote.credentials import redact_url
from kgweave.remote.endpoint import Endpoint, LookupEndpoint, LookupTerms

_MAX_VALUE_LENGTH = 500
_MIN_IDENTIFIER_UNIQUENESS = 0.5

logger = logging.getLogger(__name__)


def plan_lookup(
    spec: SpecArgument,
    language: str,
    work_directory: Path | None,
    graphs: list[Graph],
    endpoints: list[Endpoint],
) -> list[LookupEndpoint]:
    """Return `endpoints` with the terms of the local `graphs`, and say that those will be sent."""
    terms = _collect_terms(graphs, spec, language)
    if not any(terms.counts):
        raise SourceError(graphs[0].name, "it has no label, identifier or outside IRI to look up")
    for endpoint in endpoints:
        logger.warning(
            "sending %d labels, %d identifiers and %d IRIs of the local sources to %s",
            *terms.counts,
            redact_url(endpoint.url),
        )
    cache_directory = work_directory and work_directory / "lookup"
    return [
        LookupEndpoint(**vars(e), terms=terms, cache_directory=cache_directory) for e in endpoints
    ]


def _collect_terms(graphs: Sequence[Graph], spec: SpecArgument, language: str) -> LookupTerms:
    """Return the names, identifiers and outside IRIs of `graphs` that `spec` does not ignore."""
    ontology = Ontology(read_axioms(list(graphs)))
    labels, identifiers, iris = set[tuple[str, str]](), set[str](), set[str]()
    knowledge_graphs = [build_knowledge_graph(graph, ontology) for graph in graphs]
    ignored = spec.resolve_ignored(knowledge_graphs, merge_prefixes(graphs))
    knowledge_graphs = [graph.drop_properties(ignored) for graph in knowledge_graphs]
    for graph, profiles in zip(graphs, build_profiles(knowledge_graphs), strict=True):
        labels.update(_list_labels(profiles))
        literals, entities = profiles.graph.literals, profiles.graph.entities
        for column in profiles.columns:
            if (
                column.value_type == ValueType.IDENTIFIER
                and not column.is_serial
                and column.uniqueness > _MIN_IDENTIFIER_UNIQUENESS
            ):
                for value_id in np.unique(column.text_ids[column.value_indices]).tolist():
                    if value_id < len(literals):
                        identifiers.add(literals.values[value_id].strip())
                    else:
                        iris.add(entities[profiles.external_entities[value_id - len(literals)]])
        linked = {iri for pair in graph.get_iri_pairs(*IDENTITY) for iri in pair}
        iris |= linked.difference(profiles.graph.entity_ids)
    return LookupTerms(
        sorted(label for label in labels if 0 < len(label[0]) <= _MAX_VALUE_LENGTH),
        sorted(text for text in identifiers if 0 < len(text) <= _MAX_VALUE_LENGTH),
        sorted(iri for iri in iris if not iri.startswith(DEFAULT_BASE_SCHEME)),
        language,
    )


def _list_labels(profiles: EntityProfiles) -> list[tuple[str, str]]:
    """A store matches a literal only as it is spelled, so add the likeliest other spellings."""
    graph, names = profiles.graph, profiles.entity_names
    rows = names.name_triples[~names.is_component[names.name_triples[:, 1]]]
    labels = [(graph.literals[i].value, graph.literals[i].language) for i in rows[:, 2].tolist()]
    is_described = graph.kinds != EntityKind.PROPERTY
    labels += [
        (name, "")
        for name, flag in zip(names.list_primary_names(), is_described, strict=True)
        if flag
    ]
    spellings = []
    for text, language in labels:
        text = " ".join(text.split())
        surname, separator, given_name = text.partition(", ")
        variants = [text]
        if separator and "," not in given_name:
            variants.append(f"{given_name} {surname}")
        variants += [variant.title() for variant in variants if text.islower() or text.isupper()]
        spellings += [(variant, language) for variant in variants]
    return spellings
