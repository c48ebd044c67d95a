"""Compare classes and properties by their extensions, and properties by their signatures."""

import numpy as np

from kgweave.matching.blocking.search import Query, search_both_ways, search_sparse
from kgweave.matching.comparison.base import Comparator, Comparison, PairBatch
from kgweave.matching.products import compute_sparse_dots
from kgweave.matching.state import MatchState
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.rdf.vocabulary import RDFS
from kgweave.records.pairs import Pairs
from kgweave.utils.arrays import FloatArray, IntArray, sort_unique_rows
from kgweave.utils.sparse import SparseMatrix, build_count_matrix, normalize_sparse_rows

_CANDIDATE_COUNT = 3
_SUBCLASS_SIMILARITY = 0.7


class ExtensionComparator(Comparator):
    """Equivalent classes have the same instances, and equivalent properties the same statements.

    Each term is a vector over what both graphs could state: a matched individual, or one together
    with a matched object or a value.
    """

    depends_on_matches = True

    def __init__(self, graphs: list[KnowledgeGraph], joint_value_ids: list[IntArray]) -> None:
        self._graphs = graphs
        self._statements = list(map(_collect_statements, graphs, joint_value_ids))
        self._vectors: list[SparseMatrix] = []
        self._supports: list[FloatArray] = []

    def fit(self, state: MatchState) -> None:
        matches = state.matches.pairs.take(state.matches.probability > 0.5)
        sides = list(zip(self._graphs, matches, self._statements, strict=True))
        is_typed = np.logical_and(*(np.diff(g.types.indptr)[ids] > 0 for g, ids, _ in sides))
        shared_statements = []
        for graph, entities, (rows, weights) in sides:
            match_ids = np.full(len(graph), -1, dtype=np.int32)
            match_ids[entities] = np.arange(matches.size)
            subjects, properties, objects = rows.T
            is_edge = objects < len(graph)
            value_ids = objects - len(graph) + matches.size
            objects = np.where(is_edge, match_ids[objects * is_edge], value_ids)
            mask = (match_ids[subjects] >= 0) & (objects >= 0)
            keys = Pairs(match_ids[subjects], objects).take(mask).to_keys()
            shared_statements.append((properties[mask], keys, weights[mask]))
        all_keys = np.concatenate([keys for _, keys, _ in shared_statements])
        distinct_keys, key_ids = np.unique(all_keys, return_inverse=True)
        columns_by_side = np.split(key_ids, [len(shared_statements[0][0])])
        extensions = []
        for (graph, entities, _), (properties, _, weights), columns in zip(
            sides, shared_statements, columns_by_side, strict=True
        ):
            classes, instances = graph.types[entities[is_typed]].T.nonzero()
            extensions.append(
                build_count_matrix(
                    np.concatenate([properties, classes]),
                    np.concatenate([columns, len(distinct_keys) + instances]),
                    (len(graph), len(distinct_keys) + matches.size),
                    np.concatenate([np.sqrt(weights), np.ones(len(classes))]),
                )
            )
        self._supports = [matrix.power(2).sum(axis=1) for matrix in extensions]
        self._vectors = list(map(normalize_sparse_rows, extensions))

    def search(self, query: Query) -> Pairs:
        used_terms = (
            Pairs(
                *(ids[support[ids] > 0] for ids, support in zip(group, self._supports, strict=True))
            )
            for group in query
        )
        left, right = self._vectors
        return search_both_ways(search_sparse, left, right, Query(*used_terms), _CANDIDATE_COUNT)

    def compare(self, batch: PairBatch) -> Comparison:
        pairs, (left, right), supports = batch.pairs, self._vectors, self._supports
        self._vectors, self._supports = [], []  # they are large, and `fit` builds them anew
        support = np.minimum(supports[0][pairs.left], supports[1][pairs.right])
        overlap = np.zeros(pairs.size, dtype=np.float32)
        overlap[support > 0] = compute_sparse_dots(left, right, pairs.take(support > 0))
        return Comparison({"usage_overlap": overlap, "usage_support": np.log1p(support)}, {})


def _collect_statements(graph: KnowledgeGraph, value_ids: IntArray) -> tuple[IntArray, FloatArray]:
    """Return rows of subject, property entity, and object entity or `len(graph)` plus a value ID.

    Each row has a weight, which is low if most subjects share the object.
    """
    attributes = graph.attributes.astype(np.int64)
    attributes[:, 2] = len(graph) + value_ids[attributes[:, 2]]
    blocks = []
    for iris, rows in ((graph.relations, graph.triples), (graph.attribute_names, attributes)):
        ids_by_iri = graph.find_entity_ids(iris)
        entity_ids = np.array([ids_by_iri.get(iri, -1) for iri in iris], dtype=np.int64)
        blocks.append(np.column_stack([rows[:, 0], entity_ids[rows[:, 1]], rows[:, 2]]))
    rows = sort_unique_rows(np.concatenate(blocks, dtype=np.int32))
    rows = rows[rows[:, 1] >= 0]
    _, key_ids, counts = np.unique(Pairs(rows[:, 1], rows[:, 2]).to_keys(), False, True, True)
    return rows, (1 - (counts[key_ids] - 1) / np.bincount(rows[:, 1])[rows[:, 1]]).astype("f4")


class SignatureComparator(Comparator):
    """Whether the matches relate the domains of two properties, and their ranges."""

    def __init__(self, left: KnowledgeGraph, right: KnowledgeGraph) -> None:
        self._graphs = left, right
        self._signatures = [
            [_index_schema_edges(graph, RDFS + name) for graph in (left, right)]
            for name in ("domain", "range")
        ]

    def compare(self, batch: PairBatch) -> Comparison:
        (left, right), pairs, matches = self._graphs, batch.pairs, batch.state.matches
        same = build_count_matrix(*matches.pairs, (len(left), len(right)), matches.probability)
        mismatch = np.zeros(pairs.size, dtype=np.float32)
        for a, b in self._signatures:
            mask = pairs.is_both_flagged((a.sum(axis=1) > 0, b.sum(axis=1) > 0))
            equal = compute_sparse_dots(a @ same, b, pairs.take(mask))
            below = compute_sparse_dots(a @ left.superclasses @ same, b, pairs.take(mask))
            above = compute_sparse_dots(a @ same, b @ right.superclasses, pairs.take(mask))
            similarity = np.maximum(equal, _SUBCLASS_SIMILARITY * np.maximum(below, above))
            mismatch[mask] += 1 - np.minimum(similarity, 1)
        return Comparison({"signature_mismatch": mismatch}, {})


def _index_schema_edges(graph: KnowledgeGraph, iri: str) -> SparseMatrix:
    rows = graph.schema_triples[graph.schema_triples[:, 1] == graph.schema_relations.index(iri)]
    return build_count_matrix(rows[:, 0], rows[:, 2], (len(graph), len(graph)))
