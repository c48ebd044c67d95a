"""The scored pairs of one source as a graph, and the further pairs that transitivity suggests."""

from functools import cached_property

import numpy as np
from scipy.special import expit

from kgweave.matching.clustering.linkage import label_clusters
from kgweave.matching.products import compute_sparse_dots
from kgweave.records.pairs import NO_PAIRS, Pairs, ScoredPairs
from kgweave.utils.arrays import FloatArray, IntArray, select_top_k_per_group
from kgweave.utils.components import label_components
from kgweave.utils.sparse import build_count_matrix


class DuplicateGraph:
    def __init__(
        self, pairs: Pairs, log_odds: FloatArray, entity_count: int, threshold: float
    ) -> None:
        self.clusters = label_clusters(pairs, log_odds, NO_PAIRS, entity_count, threshold)
        """By entity ID, a label. Clusters merge from a mean log-odds of `threshold` up."""
        scored = ScoredPairs(pairs, expit(log_odds))
        self.arcs = scored.append_pairs(scored.flipped)
        """Each pair in both directions."""
        self._entity_count = entity_count

    @cached_property
    def components(self) -> IntArray:
        """By entity ID, its connected component under the likely pairs."""
        edges = np.column_stack(self.arcs.pairs.take(self.arcs.probability > 0.5))
        return label_components(edges, self._entity_count)

    def sample_cluster_pairs(self, rng: np.random.Generator) -> Pairs:
        """Pair each entity with random members of its cluster, which exposes a false merge."""
        order = np.lexsort((rng.random(self._entity_count), self.clusters))
        pairs = Pairs(order[:-1], order[1:])
        return pairs.take(self.clusters[pairs.left] == self.clusters[pairs.right])

    def sample_implied_pairs(
        self, min_probability: float, top_k: int, rng: np.random.Generator
    ) -> Pairs:
        """Return for each entity about `top_k` duplicates of its plausible duplicates.

        All of them would be quadratic in a large cluster. The pairs that the fewest third entities
        confirm are followed first, because they may join two groups by mistake.
        """
        pairs = self.arcs.pairs.take(self.arcs.probability > min_probability)
        likely_pairs = self.arcs.pairs.take(self.arcs.probability > 0.5)
        likely = build_count_matrix(*likely_pairs, (self._entity_count, self._entity_count))
        pairs = pairs.take(np.diff(likely.indptr)[pairs.right] > 0)
        priorities = -(1 + compute_sparse_dots(likely, likely, pairs)) * rng.random(pairs.size)
        rows = np.flatnonzero(select_top_k_per_group(pairs.left, priorities, top_k // 2))
        pairs = pairs.take(np.repeat(rows, 2))
        indices = rng.integers(likely.indptr[pairs.right], likely.indptr[pairs.right + 1])
        return Pairs(pairs.left, likely.indices[indices])
