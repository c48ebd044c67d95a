"""Compare the wider context of two entities: what lies two hops away, their roles and owners."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from kgweave.matching.comparison.adjacency import AdjacencyIndex
from kgweave.matching.comparison.base import Comparator, Comparison, PairBatch
from kgweave.matching.products import compute_dense_dots
from kgweave.preprocessing.profiles import EntityProfiles
from kgweave.preprocessing.text_features import compute_tf_idf
from kgweave.records.pairs import Pairs, ScoredPairs
from kgweave.records.statistics import Statistics
from kgweave.utils.arrays import (
    FloatArray,
    IntArray,
    normalize_rows,
    sort_unique,
    split_into_blocks,
)
from kgweave.utils.hashing import hash_texts
from kgweave.utils.sparse import (
    SparseMatrix,
    build_count_matrix,
    multiply_and_normalize,
    replace_data,
    scale_rows,
)

_SIGNATURE_SIZE = 64
_MIN_SIGNATURE_NORM = 1e-5
_PROFILE_SIZE = 128


class TwoHopComparator(Comparator):
    """Gives both entities of each match one random signature, and sums those two hops away."""

    def __init__(self, left: AdjacencyIndex, right: AdjacencyIndex) -> None:
        self._indexes = left, right
        self._transitions = [_normalize_adjacency(index) for index in (left, right)]
        bits = np.unpackbits(left.target_keys.view(np.uint8)).reshape(-1, _SIGNATURE_SIZE)
        self._signatures = 2 * bits.view(np.int8) - 1

    def compare(self, batch: PairBatch) -> Comparison:
        pairs, matches = batch.pairs, batch.state.neighbor_matches
        dots, squares = np.zeros(pairs.size, dtype=np.float32), [0.0, 0.0]
        for half in (0, 1):  # to need less memory
            sums = [self._propagate_matches(side, half, matches) for side in (0, 1)]
            dots += compute_dense_dots(sums[0], sums[1], pairs)
            squares = [s + np.einsum("ij,ij->i", v, v) for s, v in zip(squares, sums, strict=True)]
            sums.clear()
        for norms, entities in zip(map(np.sqrt, squares), pairs, strict=True):
            dots *= ((norms > _MIN_SIGNATURE_NORM) / np.maximum(norms, _MIN_SIGNATURE_NORM))[
                entities
            ]
        return Comparison({"two_hops": dots.clip(0)}, {})

    def _propagate_matches(self, side: int, half: int, matches: ScoredPairs) -> FloatArray:
        index, transition, (pairs, probability) = (
            self._indexes[side],
            self._transitions[side],
            matches,
        )
        signatures = np.hsplit(self._signatures, 2)[half]
        seeds = np.zeros((transition.shape[0], signatures.shape[1]), dtype=np.int8)
        weights = np.zeros((len(seeds), 1), dtype=np.float32)
        seeds[pairs[side]], weights[pairs[side], 0] = signatures[pairs.left], probability
        one_hop = transition @ (seeds * weights)
        recorded = index.statistics.keep_rows(
            f"one hop {half}", index.target_keys, partial(one_hop.astype, np.float16), one_hop
        )
        two_hops = transition @ (recorded if index.statistics.is_replaying else one_hop)
        # The path back to an entity itself would let its match confirm itself.
        weights[:, 0] *= replace_data(transition, transition.data**2).sum(axis=1)
        two_hops -= np.multiply(seeds, weights, out=one_hop)
        return two_hops


def _normalize_adjacency(index: AdjacencyIndex) -> SparseMatrix:
    """The matrix is symmetric, so the frequency of a target is its degree."""
    factors = np.maximum(index.target_frequencies, 1).astype(np.float32) ** -0.5
    return scale_rows(scale_rows(index.neighbors, factors).T.tocsr(), factors)


class RoleProfileComparator(Comparator):
    """Whether the roles and classes of one entity are those that go with the other's."""

    def __init__(
        self,
        counts: Sequence[SparseMatrix],
        column_keys: Sequence[IntArray],
        statistics: Statistics,
        rng: np.random.Generator,
    ) -> None:
        """For each graph, `counts` has a row per entity and a column per role or class."""
        self._statistics, self._vectors, self._keys = statistics, [], []
        for side, (matrix, keys) in enumerate(zip(counts, column_keys, strict=True)):
            columns = sort_unique(matrix.indices)
            self._keys.append(keys[columns])
            scope = statistics.create_scope(side)
            self._vectors += compute_tf_idf([matrix[:, columns]], scope, keys[columns])

        def draw_projection() -> FloatArray:
            if (column_count := len(self._keys[1])) <= _PROFILE_SIZE:
                return np.eye(column_count, dtype=np.float32)
            return rng.standard_normal((column_count, _PROFILE_SIZE), np.float32)

        self._projection = statistics.keep_rows("projection", self._keys[1], draw_projection)

    def compare(self, batch: PairBatch) -> Comparison:
        pairs, matches, (left, right) = batch.pairs, batch.state.matches, self._vectors
        shape = right.shape[0], self._projection.shape[1]
        actual = multiply_and_normalize(right, self._projection, np.empty(shape, np.float32))

        def compute_means() -> FloatArray:
            """For each left role or class, the mean profile of its entities' counterparts."""
            shape = left.shape[0], len(actual)
            weights = left.T @ build_count_matrix(*matches.pairs, shape, matches.probability)
            return (weights @ actual / (weights.sum(axis=1)[:, None] + 1)).astype(np.float32)

        means = self._statistics.keep_rows("means", self._keys[0], compute_means)
        dots = np.empty(pairs.size, dtype=np.float32)
        for rows in split_into_blocks(left.shape[0]):
            block = slice(*np.searchsorted(pairs.left, [rows.start, rows.stop]))
            expected = normalize_rows(left[rows] @ means)
            block_pairs = Pairs(pairs.left[block] - rows.start, pairs.right[block])
            dots[block] = compute_dense_dots(expected, actual, block_pairs)
        return Comparison({"role_profile": dots.clip(0)}, {})


class OwnerComparator(Comparator):
    """A node without any text, such as the event of a record, is known only through its owner.

    The nodes of two records would otherwise confirm each other, once they share any neighbor.
    """

    def __init__(self, sides: Sequence[EntityProfiles], statistics: Statistics) -> None:
        self._owners = [_find_owners(s, statistics.create_scope(i)) for i, s in enumerate(sides)]

    def compare(self, batch: PairBatch) -> Comparison:
        owners = Pairs(*(ids[side] for ids, side in zip(self._owners, batch.pairs, strict=True)))
        is_conflict = np.minimum(*owners) >= 0
        is_conflict[is_conflict] = ~owners.take(is_conflict).isin(batch.state.plausible.pairs)
        return Comparison({"owner_conflict": is_conflict.astype(np.float16)}, {})


def _find_owners(profiles: EntityProfiles, statistics: Statistics) -> IntArray:
    """Return for each node without text its only referrer with a name, and -1 for others.

    The relation must lead to such nodes throughout, or the node is a thing that lacks its name.
    """
    owners, edges = np.full(len(profiles.graph), -1), profiles.graph.edges
    relation_keys = hash_texts(profiles.graph.relations)
    counts = np.bincount(edges[profiles.has_name[edges[:, 2]], 1], minlength=len(relation_keys))
    has_named_targets = statistics.keep_counts("named targets", relation_keys, counts) > 0
    heads, relations, tails = edges[profiles.has_name[edges[:, 0]]].T
    mask = (np.bincount(tails)[tails] == 1) & ~profiles.has_text[tails]
    mask &= ~has_named_targets[relations]
    owners[tails[mask]] = heads[mask]
    return owners
