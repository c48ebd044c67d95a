"""Type aliases and helpers for dense arrays."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kgweave.utils.mapped_arrays import allocate_array

IntArray: TypeAlias = NDArray[np.signedinteger[Any]]
FloatArray: TypeAlias = NDArray[np.floating[Any]]
BoolArray: TypeAlias = NDArray[np.bool_]
NamedArrays: TypeAlias = dict[str, Any]

LARGE_BLOCK_SIZE = 1 << 17
"""In rows, for the steps whose fixed cost per block is a millisecond."""
_ROWS_PER_BLOCK = 1 << 13


_MIN_PACKED_SORT_SIZE = 2000
_MAX_SELECTION_PASSES = 10
"""For more items per group, sorting is faster than a pass for each."""


def sort_unique(values: IntArray) -> IntArray:
    """Return the sorted distinct values. Several times faster than `np.unique`, which hashes."""
    return drop_repeats(np.sort(np.ravel(values)))


def sort_keys(keys: IntArray) -> tuple[IntArray, IntArray]:
    """Return a stable `argsort` of `keys` and the sorted keys, several times faster than numpy.

    Each index is packed below the highest bits of its key, so one sort of values does nearly all.
    """
    if len(keys) < _MIN_PACKED_SORT_SIZE:
        return (order := np.argsort(keys, stable=True)), keys[order]
    index_bits, minimum = len(keys).bit_length(), keys.min(keepdims=True)
    dropped_bits = max((int(keys.max()) - int(minimum[0])).bit_length() + index_bits - 64, 0)
    packed = keys.astype(np.uint64)
    packed -= minimum.astype(np.uint64)
    packed >>= np.uint64(dropped_bits)
    packed <<= np.uint64(index_bits)
    packed |= np.arange(len(keys), dtype=np.uint32)
    packed.sort()
    packed &= np.uint64((1 << index_bits) - 1)
    order = packed.view(np.int64)
    sorted_keys = keys[order]
    if dropped_bits and (sorted_keys[1:] < sorted_keys[:-1]).any():
        # Only the keys that are out of order with an earlier or a later one have to move.
        is_moved = np.maximum.accumulate(sorted_keys) > sorted_keys
        is_moved |= np.minimum.accumulate(sorted_keys[::-1])[::-1] < sorted_keys
        rows = np.flatnonzero(is_moved)
        sources = rows[np.argsort(sorted_keys[rows], stable=True)]
        order[rows], sorted_keys[rows] = order[sources], sorted_keys[sources]
    return order, sorted_keys


def encode_keys(keys: IntArray) -> tuple[IntArray, IntArray]:
    """Return the sorted distinct `keys`, and the index of each key among them."""
    order, sorted_keys = sort_keys(keys)
    is_first, indices = mark_first_items(sorted_keys), np.empty(len(keys), np.int32)
    indices[order] = np.cumsum(is_first, dtype=np.int32) - 1
    return sorted_keys[is_first], indices


def encode_ids(ids: IntArray, id_count: int) -> tuple[IntArray, IntArray]:
    """Like `encode_keys`, without sorting, for values in `range(id_count)`."""
    is_used = np.zeros(id_count, dtype=bool)
    is_used[ids] = True
    return np.flatnonzero(is_used), (np.cumsum(is_used, dtype=np.int32) - 1)[ids]


def drop_repeats(values: IntArray) -> IntArray:
    """Return the distinct items of the sorted `values`."""
    return select_rows(values, mark_first_items(values))


def mark_first_items(values: IntArray) -> BoolArray:
    """Mark the items that differ from the one before."""
    mask = np.ones(len(values), dtype=bool)
    mask[1:] = values[1:] != values[:-1]
    return mask


def sort_unique_rows(rows: IntArray) -> IntArray:
    """Return the distinct rows of an (n, k) matrix in lexicographic order.

    Several times faster than `np.unique(axis=0)`.
    """
    bit_widths = [int(column.max(initial=0)).bit_length() for column in rows.T]
    if len(bit_widths) == 3 and sum(bit_widths) >= 64 and bit_widths[1] < 32 and rows.min() >= 0:
        predicates, predicate_ids = encode_ids(rows[:, 1], 1 << bit_widths[1])
        if len(predicates).bit_length() < bit_widths[1]:  # a few terms with high IDs
            rows = sort_unique_rows(np.column_stack([rows[:, 0], predicate_ids, rows[:, 2]]))
            rows[:, 1] = predicates.astype(rows.dtype)[rows[:, 1]]
            return rows
    if len(rows) > 100 and sum(bit_widths) < 64 and rows.min() >= 0:
        # One packed integer per row sorts far faster than several columns.
        keys = np.zeros(len(rows), dtype=np.int64)
        for block in split_into_blocks(len(keys)):  # within the cache
            for column, bit_width in zip(rows[block].T, bit_widths, strict=True):
                keys[block] = keys[block] << bit_width | column
        keys.sort()
        keys = drop_repeats(keys)
        rows = allocate_array((len(keys), len(bit_widths)), rows.dtype)
        for block in split_into_blocks(len(keys)):
            block_keys = keys[block]
            for index in reversed(range(len(bit_widths))):
                rows[block, index] = block_keys & ((1 << bit_widths[index]) - 1)
                block_keys >>= bit_widths[index]
        return rows
    rows = rows[np.lexsort(rows.T[::-1])]
    keep_mask = np.ones(len(rows), dtype=bool)
    keep_mask[1:] = (rows[1:] != rows[:-1]).any(axis=1)
    return rows[keep_mask]


def select_rows(rows: IntArray, mask: BoolArray) -> IntArray:
    """Return `rows[mask]` several times faster, and `rows` itself if all are marked."""
    return rows if mask.all() else rows.compress(mask, axis=0)


def as_int_matrix(rows: Any, column_count: int) -> IntArray:
    """Convert `rows` to an int64 matrix of shape (n, column_count), even if n is 0."""
    return np.asarray(rows, dtype=np.int64).reshape(-1, column_count)


def as_float_matrix(vectors: Any) -> FloatArray:
    """Convert `vectors` to a float32 matrix. A complex value becomes (real, imaginary)."""
    matrix = np.atleast_2d(vectors)
    with np.errstate(over="ignore"):
        dtype = np.complex64 if matrix.dtype.kind == "c" else np.float32
        return np.ascontiguousarray(matrix, dtype=dtype).view(np.float32)


def group_indices(keys: IntArray) -> Iterator[tuple[int, IntArray]]:
    """Yield each distinct key in ascending order, with the indices at which it occurs."""
    order, keys = sort_keys(keys)
    starts = np.flatnonzero(mark_first_items(keys))
    return zip(keys[starts].tolist(), np.split(order, starts[1:]), strict=False)


def compute_group_max(groups: IntArray, values: FloatArray, initial: float) -> FloatArray:
    """Return the maximum of `initial` and the values of each group, indexed by group ID."""
    maxima = np.full(groups.max(initial=0) + 1, initial, dtype=values.dtype)
    np.maximum.at(maxima, groups, values)
    return maxima


def select_top_k_per_group(groups: IntArray, scores: FloatArray, top_k: int) -> BoolArray:
    """Mark the `top_k` highest scores of each group. A tie goes to the lower index.

    `groups`, `scores` and the returned mask have shape (n,). Group IDs are small and non-negative.
    """
    mask, remaining = np.zeros(len(groups), dtype=bool), np.arange(len(groups))
    if top_k > _MAX_SELECTION_PASSES:
        mask = np.bincount(groups)[groups] <= top_k
        order = remaining[~mask][np.lexsort((-scores[~mask], groups[~mask]))]
        mask[order] = np.arange(len(order)) - groups[order].searchsorted(groups[order]) < top_k
        return mask
    for _ in range(top_k):
        maxima = compute_group_max(groups[remaining], scores[remaining], -np.inf)
        leaders = remaining[scores[remaining] == maxima[groups[remaining]]]
        first_leaders = np.full(len(maxima), -1)
        first_leaders[groups[leaders[::-1]]] = leaders[::-1]
        mask[first_leaders[first_leaders >= 0]] = True
        remaining = remaining[first_leaders[groups[remaining]] != remaining]
    return mask


def expand_ranges(starts: IntArray, stops: IntArray) -> tuple[IntArray, IntArray]:
    """Concatenate all `range(start, stop)`. Return each value's range index, and the values."""
    lengths = stops - starts
    range_indices = np.repeat(np.arange(len(lengths)), lengths)
    offsets = (stops - np.cumsum(lengths))[range_indices]
    return range_indices, np.arange(len(range_indices)) + offsets


def find_sorted(sorted_keys: IntArray, keys: IntArray) -> IntArray:
    """Return the index of each of `keys` in `sorted_keys`, or -1. It copies no `sorted_keys`."""
    if not len(sorted_keys):
        return np.full(np.shape(keys), -1)
    indices = np.minimum(sorted_keys.searchsorted(keys), len(sorted_keys) - 1)
    return np.where(sorted_keys[indices] == keys, indices, -1)


def find_unsorted(distinct_keys: IntArray, keys: IntArray) -> IntArray:
    """Like `find_sorted`, for `distinct_keys` in any order."""
    order = np.argsort(distinct_keys)
    return np.append(order, -1)[find_sorted(distinct_keys[order], keys)]


def find_ranges(sorted_keys: IntArray, keys: IntArray) -> tuple[IntArray, IntArray]:
    """Return an index into `keys` and one into `sorted_keys` for each two that are equal."""
    return expand_ranges(sorted_keys.searchsorted(keys), sorted_keys.searchsorted(keys, "right"))


def find_representatives(labels: NDArray[Any]) -> IntArray:
    """Return for each item the index of the first one with the same label."""
    _, first_indices, label_ids = np.unique(labels, return_index=True, return_inverse=True)
    return first_indices[label_ids]


def split_into_blocks(row_count: int, block_size: int = _ROWS_PER_BLOCK) -> Iterator[slice]:
    """Yield consecutive slices of `range(row_count)`, to bound the size of temporary arrays."""
    starts = range(0, row_count, block_size)
    return (slice(start, min(start + block_size, row_count)) for start in starts)


def compute_log1p(values: NDArray[Any]) -> FloatArray:
    """Return `np.log1p(values)` as float32, to about 1e-7. numpy vectorizes only `np.log`."""
    sums: FloatArray = np.add(values, 1, dtype=np.float32)
    return np.log(sums, out=sums)


def compute_row_norms(vectors: FloatArray) -> FloatArray:
    """Return the (n,) L2 norms of an (n, dim) matrix, clamped above 0 for use as divisors."""
    norms: FloatArray = np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), 1e-12)
    return norms


def normalize_rows(vectors: FloatArray) -> FloatArray:
    """Scale each row of an (n, dim) matrix to unit length. Zero rows stay zero."""
    normalized: FloatArray = vectors / compute_row_norms(vectors)[:, None]
    return normalized


def add_prefix(prefix: str, arrays: Mapping[str, Any]) -> NamedArrays:
    return {prefix + name: array for name, array in arrays.items()}


def select_by_prefix(prefix: str, arrays: Mapping[str, Any]) -> NamedArrays:
    """Return the arrays whose names start with `prefix`, with the prefix removed."""
    return {
        name.removeprefix(prefix): array
        for name, array in arrays.items()
        if name.startswith(prefix)
    }
