"""Inner products of chosen pairs of rows. No matrix of all pairs is formed."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kgweave.records.pairs import Pairs
from kgweave.runtime.jit import (
    PREFETCH_DISTANCE,
    compile_kernel,
    find_lower_bound,
    prefetch_item,
    prefetch_range,
)
from kgweave.runtime.parallel import run_in_chunks
from kgweave.utils.arrays import FloatArray, IntArray
from kgweave.utils.sparse import SparseMatrix

CsrArrays = tuple[IntArray, IntArray, FloatArray]

_PAIRS_PER_BLOCK = 4096
_MAX_TABLE_SIZE = 1 << 16


def get_csr_arrays(matrix: SparseMatrix) -> CsrArrays:
    """Return the offsets, indices and data with fixed dtypes, so that a kernel compiles once."""
    return (
        matrix.indptr.astype(np.int64, copy=False),
        matrix.indices.astype(np.int32, copy=False),
        matrix.data.astype(np.float32, copy=False),
    )


def as_index_array(ids: IntArray) -> IntArray:
    return np.ascontiguousarray(ids, dtype=np.int64)


def compute_sparse_dots(left: SparseMatrix, right: SparseMatrix, pairs: Pairs) -> FloatArray:
    return compute_dots_by_matrix([left], right, pairs)[0]


def compute_dots_by_matrix(
    lefts: Sequence[SparseMatrix], right: SparseMatrix, pairs: Pairs
) -> FloatArray:
    """Return shape (lefts, pairs). Each row of `right` stays in the cache for all of `lefts`."""
    for matrix in (*lefts, right):
        matrix.sort_indices()
    dots = np.zeros((len(lefts), pairs.size), dtype=np.float32)
    factors = [(get_csr_arrays(m), row) for m, row in zip(lefts, dots, strict=True) if m.nnz]
    right_arrays, (left_ids, right_ids) = get_csr_arrays(right), map(as_index_array, pairs)
    table_size = min(1 << int(right.shape[1]).bit_length(), _MAX_TABLE_SIZE)

    def fill_chunk(start: int, stop: int) -> None:
        table = np.zeros(table_size, np.int32), np.zeros(table_size, np.float32)
        for first in range(start, stop, _PAIRS_PER_BLOCK):
            end = min(first + _PAIRS_PER_BLOCK, stop)
            for left, row in factors:
                _fill_sparse_dots(
                    first, end, *left, *right_arrays, left_ids, right_ids, *table, row
                )

    if right.nnz:
        run_in_chunks(fill_chunk, pairs.size)
    return dots


def compute_dense_dots(left: FloatArray, right: FloatArray, pairs: Pairs) -> FloatArray:
    dots = np.empty(pairs.size, dtype=np.float32)
    matrices = (np.ascontiguousarray(matrix, dtype=np.float32) for matrix in (left, right))
    run_in_chunks(_fill_dense_dots, len(dots), *matrices, *map(as_index_array, pairs), dots)
    return dots


def get_entries(matrix: SparseMatrix, positions: Pairs) -> Any:
    """Return `matrix[positions]`, several times faster than scipy, which scans each row."""
    matrix.sort_indices()
    indices = np.empty(positions.size, dtype=np.int64)
    structure = matrix.indptr.astype(np.int64, copy=False), matrix.indices.astype("i4", copy=False)
    run_in_chunks(_find_entries, len(indices), *structure, *map(as_index_array, positions), indices)
    entries = matrix.data[indices] if matrix.nnz else np.zeros(len(indices), matrix.dtype)
    entries[indices < 0] = 0
    return entries


@compile_kernel
def _fill_sparse_dots(
    start: int,
    stop: int,
    left_offsets: IntArray,
    left_columns: IntArray,
    left_data: FloatArray,
    right_offsets: IntArray,
    right_columns: IntArray,
    right_data: FloatArray,
    left: IntArray,
    right: IntArray,
    table_keys: IntArray,
    table_data: FloatArray,
    dots: FloatArray,
) -> None:
    """Consecutive pairs with one left row look up their right columns in a hash table of that row.

    A key is a column plus 1. The table is empty before and after, and its size is a power of 2.
    """
    mask, loaded_start, loaded_stop, has_collision = np.uint64(len(table_keys) - 1), 0, 0, False
    for k in range(start, stop):
        prefetch_item(right_offsets, right[min(k + 2 * PREFETCH_DISTANCE, stop - 1)])
        row = right[min(k + PREFETCH_DISTANCE, stop - 1)]
        prefetch_range(right_columns, right_offsets[row], right_offsets[row + 1])
        prefetch_range(right_data, right_offsets[row], right_offsets[row + 1])
        a, a_end = left_offsets[left[k]], left_offsets[left[k] + 1]
        b, b_end = right_offsets[right[k]], right_offsets[right[k] + 1]
        total = 0.0
        is_hub = max(a_end - a, b_end - b) > 8 * min(a_end - a, b_end - b)
        if not is_hub and (a != loaded_start or a_end != loaded_stop):
            for index in range(loaded_start, loaded_stop):
                table_keys[np.uint64(left_columns[index]) & mask] = 0
            loaded_start, loaded_stop, has_collision = a, a_end, False
            for index in range(a, a_end):
                slot = np.uint64(left_columns[index]) & mask
                has_collision |= table_keys[slot] != 0
                table_keys[slot], table_data[slot] = left_columns[index] + 1, left_data[index]
        if not (is_hub or has_collision):
            # numba checks each signed index for a negative value.
            for item in range(np.uint64(b), np.uint64(b_end)):
                slot = np.uint64(right_columns[item]) & mask
                is_shared = table_keys[slot] == right_columns[item] + 1
                total += np.float32(is_shared) * table_data[slot] * right_data[item]
        elif a_end - a > b_end - b:
            for index in range(b, b_end):
                a = find_lower_bound(left_columns, a, a_end, right_columns[index])
                if a < a_end and left_columns[a] == right_columns[index]:
                    total += left_data[a] * right_data[index]
        else:
            for index in range(a, a_end):
                b = find_lower_bound(right_columns, b, b_end, left_columns[index])
                if b < b_end and right_columns[b] == left_columns[index]:
                    total += left_data[index] * right_data[b]
        dots[k] = total
    for index in range(loaded_start, loaded_stop):
        table_keys[np.uint64(left_columns[index]) & mask] = 0


@compile_kernel
def _find_entries(
    start: int,
    stop: int,
    offsets: IntArray,
    columns: IntArray,
    left: IntArray,
    right: IntArray,
    indices: IntArray,
) -> None:
    for k in range(start, stop):
        prefetch_item(offsets, left[min(k + 2 * PREFETCH_DISTANCE, stop - 1)])
        prefetch_item(columns, offsets[left[min(k + PREFETCH_DISTANCE, stop - 1)]])
        end = offsets[left[k] + 1]
        index = find_lower_bound(columns, offsets[left[k]], end, right[k])
        indices[k] = index if index < end and columns[index] == right[k] else -1


@compile_kernel
def _fill_dense_dots(
    start: int,
    stop: int,
    left_matrix: FloatArray,
    right_matrix: FloatArray,
    left: IntArray,
    right: IntArray,
    dots: FloatArray,
) -> None:
    width = right_matrix.shape[1]
    for k in range(start, stop):
        ahead = right[min(k + PREFETCH_DISTANCE, stop - 1)] * width
        prefetch_range(right_matrix, ahead, ahead + width)
        a, b, total = left[k], right[k], np.float32(0)
        for index in range(width):
            total += left_matrix[a, index] * right_matrix[b, index]
        dots[k] = total
