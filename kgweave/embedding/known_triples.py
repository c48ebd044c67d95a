"""An index of true triples, for masking false negatives and for filtered ranks.

A query is (head, relation, ?) or (?, relation, tail). Its targets are the entities that complete
it to a known triple. This module imports neither torch nor PyKEEN.
"""

import numpy as np

from kgweave.runtime.jit import compile_kernel, find_lower_bound
from kgweave.utils.arrays import BoolArray, FloatArray, IntArray, sort_unique_rows


class KnownTriples:
    """The sorted targets of every query that the (n, 3) `triples` answer."""

    def __init__(self, triples: IntArray, relation_count: int) -> None:
        self._relation_count = relation_count
        heads, relations, tails = triples.astype(np.int64).T
        keys = [
            self._encode_queries(heads, relations, predict_tail=True),
            self._encode_queries(tails, relations, predict_tail=False),
        ]
        entries = np.column_stack([np.concatenate(keys), np.concatenate([tails, heads])])
        self._query_keys, self._targets = np.ascontiguousarray(sort_unique_rows(entries).T)

    def find_target_ranges(
        self, query_entities: IntArray, relations: IntArray | int, *, predict_tail: bool
    ) -> IntArray:
        """Return the (n, 2) start and stop of the targets of n queries in this index."""
        keys = self._encode_queries(query_entities.astype(np.int64), relations, predict_tail)
        return np.searchsorted(self._query_keys, np.stack([keys, keys + 1], axis=-1))

    def contains_triples(self, triples: IntArray) -> BoolArray:
        """Return the (n,) mask of the (n, 3) `triples` that are known."""
        heads, relations, tails = triples.T
        ranges = self.find_target_ranges(heads, relations, predict_tail=True)
        return _search_ranges(self._targets, ranges, tails.astype(np.int64))

    def mark_true_candidates(self, ranges: IntArray, *candidate_matrices: IntArray) -> BoolArray:
        """Return a (queries, candidates) mask of the candidates that are targets of each query.

        Args:
            ranges: The (queries, 2) result of `find_target_ranges`.
            candidate_matrices: Entity IDs. Each row of a matrix applies to an equal number of
                consecutive queries. The mask has the columns of all matrices, in order.
        """
        column_count = sum(candidates.shape[1] for candidates in candidate_matrices)
        mask = np.zeros((len(ranges), column_count), dtype=bool)
        ranges, offset = np.ascontiguousarray(ranges), 0
        for candidates in candidate_matrices:
            _mark_true_candidates(self._targets, ranges, candidates, mask, offset)
            offset += candidates.shape[1]
        return mask

    def rank_targets(
        self, scores: FloatArray, targets: IntArray, ranges: IntArray, top_k: int = 0
    ) -> tuple[FloatArray, IntArray]:
        """Rank one target per query among all entities, from 1, with ties at their mean rank.

        Args:
            scores: Shape (queries, entities), higher for more plausible entities. The scores of
                the other known targets are overwritten with -inf.
            targets: The (queries,) entities to rank.
            ranges: The (queries, 2) result of `find_target_ranges`.
            top_k: The number of best entities to return for each query.

        Returns:
            The (queries, 2) raw and filtered ranks, and the (queries, top_k) best entities after
            filtering, padded with -1.
        """
        return _rank_targets(scores, targets, self._targets, ranges, top_k)

    def _encode_queries(
        self, query_entities: IntArray, relations: IntArray | int, predict_tail: bool
    ) -> IntArray:
        return (query_entities * self._relation_count + relations) * 2 + predict_tail


@compile_kernel
def _search_ranges(known_targets: IntArray, ranges: IntArray, keys: IntArray) -> BoolArray:
    """Return whether each key occurs in its range of `known_targets`."""
    mask = np.zeros(len(keys), dtype=np.bool_)
    for query in range(len(keys)):
        index = find_lower_bound(known_targets, ranges[query, 0], ranges[query, 1], keys[query])
        mask[query] = index < ranges[query, 1] and known_targets[index] == keys[query]
    return mask


@compile_kernel
def _mark_true_candidates(
    known_targets: IntArray, ranges: IntArray, candidates: IntArray, mask: BoolArray, offset: int
) -> None:
    """Fill the columns of `mask` that start at `offset`.

    The targets of a query are looked up in a hash table of the candidates. If there are many
    targets, each candidate is found among them by binary search instead.
    """
    column_count, queries_per_row = candidates.shape[1], len(ranges) // len(candidates)
    slot_count = 1
    while slot_count < 8 * column_count:
        slot_count *= 2
    # A chained hash table of the columns of one row of `candidates`.
    first_column, next_column = np.full(slot_count, -1), np.full(column_count, -1)
    # A high-degree entity occurs in many equal queries, which copy the result of the first.
    cached_queries = np.full(slot_count, -1)
    for row in range(len(candidates) if column_count else 0):
        for column in range(column_count):
            slot = candidates[row, column] & (slot_count - 1)
            next_column[column], first_column[slot] = first_column[slot], column
        first_query = row * queries_per_row
        for query in range(first_query, first_query + queries_per_row):
            start, stop = ranges[query, 0], ranges[query, 1]
            slot = start & (slot_count - 1)
            cached, cached_queries[slot] = cached_queries[slot], query
            if cached >= first_query and ranges[cached, 0] == start and ranges[cached, 1] == stop:
                for column in range(offset, offset + column_count):
                    mask[query, column] = mask[cached, column]
            elif stop - start > slot_count:
                for column in range(column_count):
                    entity = candidates[row, column]
                    index = find_lower_bound(known_targets, start, stop, entity)
                    mask[query, offset + column] = index < stop and known_targets[index] == entity
            else:
                for index in range(start, stop):
                    target = known_targets[index]
                    column = first_column[target & (slot_count - 1)]
                    while column >= 0:
                        mask[query, offset + column] |= candidates[row, column] == target
                        column = next_column[column]
        for column in range(column_count):
            first_column[candidates[row, column] & (slot_count - 1)] = -1


@compile_kernel
def _rank_targets(
    scores: FloatArray, targets: IntArray, known_targets: IntArray, ranges: IntArray, top_k: int
) -> tuple[FloatArray, IntArray]:
    ranks = np.empty((len(scores), 2))
    top_entities = np.full((len(scores), top_k), -1)
    for query in range(len(scores)):
        row, target = scores[query], targets[query]
        target_score = row[target]
        greater_count = greater_equal_count = 0
        for entity in range(len(row)):
            greater_count += row[entity] > target_score
            greater_equal_count += row[entity] >= target_score
        ranks[query, 0] = (greater_count + greater_equal_count + 1) / 2
        for entity in known_targets[ranges[query, 0] : ranges[query, 1]]:
            if entity != target:
                greater_count -= row[entity] > target_score
                greater_equal_count -= row[entity] >= target_score
                row[entity] = -np.inf
        ranks[query, 1] = (greater_count + greater_equal_count + 1) / 2
        if top_k:
            _select_top_entities(row, top_entities[query])
    return ranks, top_entities


@compile_kernel
def _select_top_entities(scores: FloatArray, top_entities: IntArray) -> None:
    """Insert the best entities into `top_entities`, which is initially -1, by descending score."""
    threshold = np.float32(-np.inf)
    for entity in range(len(scores)):
        if scores[entity] > threshold:
            index = len(top_entities) - 1
            while index and (
                top_entities[index - 1] < 0 or scores[top_entities[index - 1]] < scores[entity]
            ):
                top_entities[index] = top_entities[index - 1]
                index -= 1
            top_entities[index] = entity
            if top_entities[-1] >= 0:
                threshold = scores[top_entities[-1]]
