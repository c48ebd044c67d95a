"""The link problem of some subgraphs, with what the corpus knows about their entities."""

from collections.abc import Sequence

import numpy as np

from kgweave.matching.constraints.link_constraints import LinkConstraints
from kgweave.matching.incremental.corpus import Corpus
from kgweave.matching.incremental.known_pairs import KnownPairs
from kgweave.matching.incremental.subgraphs import NewRecords, Subgraph
from kgweave.matching.problem import LinkProblem, create_link_problem
from kgweave.matching.source_pairs import SourcePair
from kgweave.preprocessing.inputs import Inputs
from kgweave.preprocessing.profiles import build_profiles
from kgweave.records.pairs import Pairs
from kgweave.utils.arrays import BoolArray, FloatArray, IntArray, find_sorted


def create_local_problem(
    corpus: Corpus, subgraphs: Sequence[Subgraph], records: NewRecords | None
) -> LinkProblem:
    graphs, spec = [graph for graph, _ in subgraphs], corpus.matcher.spec
    links = corpus.list_stated_links(iri for graph in graphs for iri in graph.entity_ids)
    links += records.stated_links if records else []
    decisions = {
        iris: is_accepted
        for iris, is_accepted in corpus.decisions.items()
        if all(any(iri in graph.entity_ids for graph in graphs) for iri in iris)
    }
    inputs = Inputs(
        audit=None,
        graphs=graphs,
        links_in_data=links,
        links_in_anchor_files=[iris for iris, is_accepted in decisions.items() if is_accepted],
        decisions=decisions,
        prefixes={},
        source_records=[],
        anchor_records=[],
        ontology_records=[],
    )
    profiles = build_profiles(graphs, spec, corpus.matcher.sources)
    constraints = LinkConstraints(profiles, graphs, links + inputs.links_in_anchor_files, spec)
    embeddings = [
        _select_name_embeddings(
            stored, subgraphs[s], records if records and records.source == s else None
        )
        for s, index in enumerate(corpus.sources)
        if (stored := index.name_embeddings) is not None
    ]
    return create_link_problem(
        inputs,
        profiles,
        embeddings or None,
        constraints,
        corpus.settings,
        cardinality=corpus.cardinality,
    )


def localize_known(
    corpus: Corpus,
    source_pair: SourcePair,
    subgraphs: Sequence[Subgraph],
    is_seeker: Sequence[BoolArray],
    *,
    keeps_fixed: bool,
) -> KnownPairs:
    """Return the known pairs within the subgraphs. A seeker keeps at most its anchors."""
    first, second = source_pair
    left_ids, right_ids = subgraphs[first].entity_ids, subgraphs[second].entity_ids
    known = corpus.select_known(source_pair, left_ids)
    pairs = Pairs(
        left_ids.searchsorted(known.pairs.left), find_sorted(right_ids, known.pairs.right)
    )
    known = known._replace(pairs=pairs).take(pairs.right >= 0)
    is_outdated = known.pairs.is_either_flagged((is_seeker[first], is_seeker[second]))
    return known.take(~is_outdated | (known.is_fixed & keeps_fixed))


def localize_clusters(
    corpus: Corpus, subgraphs: Sequence[Subgraph], is_seeker: Sequence[BoolArray]
) -> list[IntArray]:
    """Return the cluster label of each entity of the subgraphs. Each seeker has its own."""
    labels, next_label = [], sum(map(len, corpus.sources))
    for stored, (graph, entity_ids), mask in zip(
        corpus.cluster_labels, subgraphs, is_seeker, strict=True
    ):
        labels.append(np.arange(next_label, next_label := next_label + len(graph)))
        rows = np.flatnonzero((entity_ids < len(stored)) & ~mask[: len(entity_ids)])
        labels[-1][rows] = stored[entity_ids[rows]]
    return labels


def _select_name_embeddings(
    stored: FloatArray, subgraph: Subgraph, records: NewRecords | None
) -> FloatArray:
    graph, entity_ids = subgraph
    matrix = np.zeros((len(graph), stored.shape[1]), np.float32)
    stored_ids = entity_ids[entity_ids < len(stored)]
    matrix[: len(stored_ids)] = stored[stored_ids]
    if records and records.name_embeddings is not None:
        is_own = (records.entity_ids >= len(stored)) | np.isin(records.entity_ids, records.replaced)
        rows = np.flatnonzero(is_own)
        matrix[entity_ids.searchsorted(records.entity_ids[rows])] = records.name_embeddings[rows]
    return matrix
