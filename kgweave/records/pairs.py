"""References to entities, and columns of entity pairs from two sources."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np

from kgweave.utils.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    as_int_matrix,
    drop_repeats,
    find_sorted,
    group_indices,
)


class EntityRef(NamedTuple):
    source: int
    """The 0-based index of the source."""
    entity: int
    """The entity ID within that source."""


EntityPair = tuple[EntityRef, EntityRef]
"""Two entities, in ascending order."""


class Pairs(NamedTuple):
    """Pair k is entity `left[k]` of one source and entity `right[k]` of another, or of the same."""

    left: IntArray
    right: IntArray

    @classmethod
    def from_matrix(cls, matrix: IntArray) -> Pairs:
        """Convert an (n, 2) matrix of entity IDs."""
        return cls(*matrix.astype(np.int64, copy=False).T)

    @staticmethod
    def concatenate(*groups: Pairs) -> Pairs:
        return Pairs(*(np.concatenate(columns) for columns in zip(*groups, strict=True)))

    @staticmethod
    def union(*groups: Pairs) -> Pairs:
        """Return the sorted distinct pairs of all `groups`."""
        keys = np.concatenate([group.to_keys() for group in groups])
        keys.sort()
        keys = drop_repeats(keys)
        return Pairs(keys >> 32, keys & 0xFFFFFFFF)

    @property
    def size(self) -> int:
        return len(self.left)

    @property
    def flipped(self) -> Pairs:
        return Pairs(self.right, self.left)

    def take(self, selection: IntArray | BoolArray | slice) -> Pairs:
        """Select pairs by index or by mask."""
        if isinstance(selection, np.ndarray) and selection.dtype == bool:
            selection = np.flatnonzero(selection)  # several times faster for an irregular mask
        return Pairs(self.left[selection], self.right[selection])

    def to_unordered(self) -> Pairs:
        """For one source: the sorted distinct pairs of two entities, with the lower ID left."""
        pairs = self.take(self.left != self.right)
        return Pairs.union(Pairs(np.minimum(*pairs), np.maximum(*pairs)))

    def is_both_flagged(self, flags: tuple[BoolArray, BoolArray]) -> BoolArray:
        """Mark the pairs whose entities are both flagged. Each mask is indexed by entity ID."""
        return flags[0][self.left] & flags[1][self.right]

    def is_either_flagged(self, flags: tuple[BoolArray, BoolArray]) -> BoolArray:
        return flags[0][self.left] | flags[1][self.right]

    def to_keys(self) -> IntArray:
        """Pack each pair into one int64. The keys sort like (left, right)."""
        return (self.left.astype(np.int64) << 32) | self.right

    def isin(self, others: Pairs) -> BoolArray:
        """Mark the pairs that occur in `others`, which may be unsorted."""
        if not others.size:
            return np.zeros(self.size, dtype=bool)
        return find_sorted(np.sort(others.to_keys()), self.to_keys()) >= 0

    def mark_touching(self, others: Pairs) -> BoolArray:
        """Mark the pairs that have an entity of `others`."""
        return np.isin(self.left, others.left) | np.isin(self.right, others.right)

    def find_indices(self, sorted_pairs: Pairs) -> IntArray:
        """Return the index of each pair in `sorted_pairs`, or -1 if it is absent."""
        return find_sorted(sorted_pairs.to_keys(), self.to_keys())


NO_PAIRS = Pairs(np.empty(0, np.int64), np.empty(0, np.int64))


class ScoredPairs(NamedTuple):
    """Pairs, each with the probability that its two entities are the same."""

    pairs: Pairs
    probability: FloatArray
    """Shape (pairs.size,)."""

    @staticmethod
    def from_certain(pairs: Pairs) -> ScoredPairs:
        return ScoredPairs(pairs, np.ones(pairs.size))

    @property
    def flipped(self) -> ScoredPairs:
        return ScoredPairs(self.pairs.flipped, self.probability)

    def take(self, selection: IntArray | BoolArray) -> ScoredPairs:
        """Select pairs by index or by mask."""
        return ScoredPairs(self.pairs.take(selection), self.probability[selection])

    def append_pairs(self, other: ScoredPairs) -> ScoredPairs:
        """Return these pairs followed by `other`."""
        probability = np.concatenate([self.probability, other.probability])
        return ScoredPairs(Pairs.concatenate(self.pairs, other.pairs), probability)

    def to_partner_arrays(self, left_count: int) -> tuple[IntArray, FloatArray]:
        """Return the partner of each left entity and its probability, both of shape (left_count,).

        The pairs must be one-to-one. An entity without a partner has probability 0.
        """
        partners, probability = np.zeros(left_count, np.int32), np.zeros(left_count, np.float32)
        partners[self.pairs.left] = self.pairs.right
        probability[self.pairs.left] = self.probability
        return partners, probability


Links = dict[tuple[int, int], ScoredPairs]
"""By pair of sources, sorted pairs with their confidences. A pair of sources may be absent."""

NO_SCORED_PAIRS = ScoredPairs.from_certain(NO_PAIRS)


def group_by_sources(confidences: Mapping[EntityPair, float]) -> Links:
    refs = chain.from_iterable(chain.from_iterable(confidences))
    rows = np.fromiter(refs, np.int64, 4 * len(confidences)).reshape(-1, 4)
    order = np.lexsort(rows.T[[3, 1]])
    rows, probability = rows[order], np.fromiter(confidences.values(), float, len(rows))[order]
    scored = ScoredPairs(Pairs(rows[:, 1], rows[:, 3]), probability)
    groups = group_indices(Pairs(rows[:, 0], rows[:, 2]).to_keys())
    return {divmod(key, 1 << 32): scored.take(indices) for key, indices in groups}


def merge_links(links: Links, overrides: Links) -> Links:
    merged = dict(links)
    for source_pair, added in overrides.items():
        existing = merged.get(source_pair, NO_SCORED_PAIRS)
        scored = existing.take(~existing.pairs.isin(added.pairs)).append_pairs(added)
        merged[source_pair] = scored.take(np.argsort(scored.pairs.to_keys(), stable=True))
    return merged


def list_entity_pairs(pairs_by_sources: Mapping[tuple[int, int], Pairs]) -> list[EntityPair]:
    return [
        (EntityRef(first, left), EntityRef(second, right))
        for (first, second), pairs in pairs_by_sources.items()
        for left, right in np.transpose(pairs).tolist()
    ]


def select_source_pair(pairs: Iterable[EntityPair], source_pair: tuple[int, int]) -> Pairs:
    """Return the entity IDs of those of `pairs` that are between the two sources."""
    rows = [(a.entity, b.entity) for a, b in pairs if (a.source, b.source) == source_pair]
    return Pairs.from_matrix(as_int_matrix(rows, 2))
