"""The evidence for each entity of a source as the answer to a query.

A query is an entity and a role: twice a fused relation, plus 1 to ask for its subjects.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from kgweave.completion.fact_graphs import map_triples
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.records.completion import SourceMapping
from kgweave.utils.arrays import FloatArray, IntArray, sort_unique_rows
from kgweave.utils.sparse import SparseMatrix, build_count_matrix, scale_rows

QUERY_FEATURES = (
    "model",
    "is_stated",
    "stating_sources",
    "copy_rate",
    "is_neighbor",
    "rule_confidence",
    "rule_sum",
    "common_neighbors",
    "own_frequency",
    "frequency",
    "degree",
)
"""The order is that of the stored coefficients."""

NodeScorer = Callable[[IntArray, int], FloatArray]
"""Takes n nodes and a role, and returns the (n, node_count) logits of the embedding model."""

_RULE_PSEUDOCOUNT = 3
_RULE_SCALE = 100
_CELLS_PER_BLOCK = 1 << 20


def list_arcs(triples: IntArray) -> IntArray:
    """Return each of the (n, 3) triples in both directions, as a node, a role and a node."""
    arcs = triples * (1, 2, 1)
    return np.concatenate([arcs, arcs[:, ::-1] + (0, 1, 0)])


class FusedFacts:
    """The facts of all sources, indexed for queries.

    Attributes:
        arcs: For each source, its distinct arcs between nodes.
    """

    def __init__(self, graphs: Sequence[KnowledgeGraph], mappings: Sequence[SourceMapping]) -> None:
        self.graphs, self.mappings = graphs, mappings
        self.node_count = max(int(mapping.nodes.max()) for mapping in mappings) + 1
        self.role_count = (max(int(mapping.roles.max()) for mapping in mappings) | 1) + 1
        self.arcs = [
            sort_unique_rows(list_arcs(map_triples(graph.triples, mapping)))
            for graph, mapping in zip(graphs, mappings, strict=True)
        ]
        self.all_arcs = sort_unique_rows(np.concatenate(self.arcs))
        heads, _, tails = self.all_arcs.T
        self.neighbors = build_count_matrix(heads, tails, (self.node_count,) * 2).sign()
        self.degrees = np.diff(self.neighbors.indptr)
        self._weighted_neighbors = scale_rows(self.neighbors, 1 / np.sqrt(self.degrees.clip(1)))

    def count_common_neighbors(self, nodes: IntArray) -> SparseMatrix:
        """A neighbor with a high degree counts less."""
        return self.neighbors[nodes] @ self._weighted_neighbors


class SourceEvidence:
    """Computes `QUERY_FEATURES` for the queries of one source."""

    def __init__(self, facts: FusedFacts, source: int) -> None:
        self.facts, self.source = facts, source
        self.graph, self.mapping = facts.graphs[source], facts.mappings[source]
        self._has_node = np.zeros(facts.node_count, dtype=bool)
        self._has_node[self.mapping.nodes] = True
        self._own_arcs = facts.arcs[source]

    @cached_property
    def stated_arcs(self) -> IntArray:
        """The arcs of the other sources between nodes of this one, once for each source."""
        other_arcs = [arcs for index, arcs in enumerate(self.facts.arcs) if index != self.source]
        return self._select_local(np.concatenate(other_arcs))

    @cached_property
    def _local_arcs(self) -> IntArray:
        return self._select_local(self.facts.all_arcs)

    def compute_features(
        self, entities: IntArray, role: int, score_nodes: NodeScorer
    ) -> Iterator[tuple[slice, FloatArray]]:
        """Yield slices of `entities`, each with its (features, queries, source entities) array."""
        facts, nodes = self.facts, self.mapping.nodes
        rates = self._rule_rates[:, [role]].toarray()[:, 0]
        copy_rate, rates[role] = rates[role], 0
        arcs = self._local_arcs[np.isin(self._local_arcs[:, 0], nodes[entities])]
        stated = self._count_arcs(self.stated_arcs[self.stated_arcs[:, 1] == role])
        arcs = arcs[arcs[:, 1] != role]
        rule_sums = self._count_arcs(arcs, rates[arcs[:, 1]])
        order = np.argsort(-rates[arcs[:, 1]], stable=True)
        best = arcs[order[np.unique(arcs[order, 0] * facts.node_count + arcs[order, 2], True)[1]]]
        rule_maxima, is_neighbor = self._count_arcs(best, rates[best[:, 1]]), self._count_arcs(best)
        frequencies = [
            np.log1p(np.bincount(a[a[:, 1] == role, 2], minlength=facts.node_count))[nodes]
            for a in (self._own_arcs, facts.all_arcs)
        ]
        block_size = max(1, _CELLS_PER_BLOCK // facts.node_count)
        for start in range(0, len(entities), block_size):
            block = slice(start, start + block_size)
            queries = nodes[entities[block]]
            features = np.zeros((len(QUERY_FEATURES), len(queries), len(nodes)), np.float32)
            logits = score_nodes(queries, role)[:, nodes]
            features[0] = logits - logsumexp(logits, axis=1, keepdims=True)
            sparse_features: list[tuple[SparseMatrix, Callable[[FloatArray], FloatArray]]] = [
                (stated[queries], np.sign),
                (stated[queries], np.log),
                (stated[queries], lambda counts: 0 * counts + np.log1p(_RULE_SCALE * copy_rate)),
                (is_neighbor[queries], np.sign),
                (rule_maxima[queries], lambda rate: np.log1p(_RULE_SCALE * rate)),
                (rule_sums[queries], np.sqrt),
                (facts.count_common_neighbors(queries), np.log1p),
            ]
            for index, (matrix, transform) in enumerate(sparse_features, 1):
                entries = matrix[:, nodes].tocoo()
                features[index, entries.row, entries.col] = transform(entries.data)
            features[-3], features[-2] = frequencies
            features[-1] = np.log1p(facts.degrees[nodes])
            yield block, features

    def get_stated_matrix(self, role: int, source: int | None = None) -> SparseMatrix:
        """Return which entities have `role` in `source`, or in any other source by default.

        The shape is (entities, entities), by the IDs of this source.
        """
        arcs, nodes = (
            self.stated_arcs if source is None else self.facts.arcs[source],
            self.mapping.nodes,
        )
        return self._count_arcs(arcs[arcs[:, 1] == role])[nodes][:, nodes].sign()

    @cached_property
    def _rule_rates(self) -> SparseMatrix:
        """Shape (roles, roles): of the pairs of nodes that have the first role in any source, the
        fraction that have the second one in this source. On the diagonal, only the other sources
        count.
        """
        facts, arcs = self.facts, self._local_arcs
        keys = np.unique(arcs[:, 0] * facts.node_count + arcs[:, 2])

        def index_pairs(rows: IntArray) -> SparseMatrix:
            pair_ids = np.searchsorted(keys, rows[:, 0] * facts.node_count + rows[:, 2])
            return build_count_matrix(pair_ids, rows[:, 1], (len(keys), facts.role_count)).sign()

        local, own, stated = map(index_pairs, (arcs, self._own_arcs, self.stated_arcs))
        rates = scale_rows((local.T @ own).tocsr(), 1 / (local.sum(axis=0) + _RULE_PSEUDOCOUNT))
        copy_rates = (stated.multiply(own).sum(axis=0) + 1) / (
            stated.sum(axis=0) + _RULE_PSEUDOCOUNT
        )
        return (rates + sparse.diags_array(copy_rates - rates.diagonal())).tocsc()

    def _select_local(self, arcs: IntArray) -> IntArray:
        return arcs[self._has_node[arcs[:, 0]] & self._has_node[arcs[:, 2]]]

    def _count_arcs(self, arcs: IntArray, weights: FloatArray | None = None) -> SparseMatrix:
        return build_count_matrix(arcs[:, 0], arcs[:, 2], (self.facts.node_count,) * 2, weights)
