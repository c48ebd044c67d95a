"""Helpers for CSR matrices."""

from copy import copy
from typing import TypeAlias

import numpy as np
from scipy import sparse

from kgweave.utils.arrays import FloatArray, IntArray, normalize_rows, split_into_blocks

SparseMatrix: TypeAlias = sparse.csr_array


def build_count_matrix(
    rows: IntArray, columns: IntArray, shape: tuple[int, int], weights: FloatArray | None = None
) -> SparseMatrix:
    """Return a float32 matrix with the count, or the total weight, of each (row, column)."""
    data = np.ones(len(rows), dtype=np.float32) if weights is None else weights
    indices = np.asarray(rows, dtype=np.int32), np.asarray(columns, dtype=np.int32)
    return sparse.csr_array((data.astype(np.float32, copy=False), indices), shape=shape)


def replace_data(matrix: SparseMatrix, data: FloatArray | IntArray) -> SparseMatrix:
    """Return a matrix with the sparsity pattern of `matrix` and the (nnz,) values `data`.

    The two matrices share their indices, which therefore must be sorted already.
    """
    assert matrix.has_sorted_indices
    result = copy(matrix)
    result.data = data
    return result


def scale_rows(matrix: SparseMatrix, factors: FloatArray) -> SparseMatrix:
    """Return `diag(factors) @ matrix`."""
    matrix.sort_indices()
    data = np.repeat(factors.astype(matrix.dtype, copy=False), np.diff(matrix.indptr))
    return replace_data(matrix, np.multiply(data, matrix.data, out=data))


def normalize_sparse_rows(matrix: SparseMatrix) -> SparseMatrix:
    """Scale each row to unit length. Empty rows stay empty."""
    matrix.sort_indices()
    squared_norms = replace_data(matrix, matrix.data**2).sum(axis=1)
    return scale_rows(matrix, 1 / np.sqrt(np.maximum(squared_norms, 1e-24)))


def multiply_and_normalize(matrix: SparseMatrix, dense: FloatArray, out: FloatArray) -> FloatArray:
    """Write the unit-length rows of `matrix @ dense` into `out`, which may have a smaller dtype."""
    dense = dense.astype(np.float32, copy=False)
    for rows in split_into_blocks(len(out)):
        out[rows] = normalize_rows(matrix[rows] @ dense)
    return out
