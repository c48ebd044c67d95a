"""The input matrix of the scorer and its corrections, and its product with a layer's weights."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgweave.runtime.jit import compile_kernel
from kgweave.utils.arrays import BoolArray, FloatArray, IntArray, split_into_blocks

_ROWS_PER_BLOCK = 512
with np.errstate(invalid="ignore"):  # some patterns are signaling NaNs
    _FLOAT16_VALUES = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
    """By bit pattern. numpy's own conversion is slower than a look-up."""


class InputColumns(NamedTuple):
    """A matrix of shape (pairs, names).

    About half of its columns are the same for all pairs of a job. Those are stored and multiplied
    only once.
    """

    names: list[str]
    is_varying: BoolArray
    constants: FloatArray
    """By name. It is 0 for a varying column."""
    values: FloatArray
    """Shape (1 + varying columns, pairs). The first row is 1, and stands for the constants."""

    @classmethod
    def from_arrays(
        cls, arrays: Mapping[str, NDArray[Any]], pending_names: Sequence[str] = ()
    ) -> "InputColumns":
        """The columns `pending_names` are 0. The caller fills them in, at the end of `values`."""
        columns = list(arrays.values())
        is_varying = np.array([*map(_is_varying, columns), *(True for _ in pending_names)])
        constants = np.zeros(len(is_varying), np.float32)
        values = np.empty((1 + is_varying.sum(), len(columns[0])), np.float32)
        values[0], values[len(values) - len(pending_names) :] = 1, 0
        rows = iter(values[1:])
        for index, column in enumerate(columns):
            if not is_varying[index]:
                constants[index] = column[0]
            elif column.dtype == np.float16:
                _look_up_values(column.view(np.uint16), _FLOAT16_VALUES, next(rows))
            else:
                next(rows)[:] = column
        return cls([*arrays, *pending_names], is_varying, constants, values)

    @property
    def pair_count(self) -> int:
        return int(self.values.shape[1])

    def to_matrix(self) -> FloatArray:
        columns = np.empty((len(self.names), self.pair_count), np.float32)
        columns[self.is_varying] = self.values[1:]
        columns[~self.is_varying] = self.constants[~self.is_varying, None]
        return columns.T

    def select_weights(self, names: list[str], weights: FloatArray) -> FloatArray:
        """Reorder the rows of `weights`, which are by `names`. A column that they lack gets 0."""
        if names == self.names:
            return weights
        indices = {name: index for index, name in enumerate(names)}
        padded = np.vstack([weights, np.zeros_like(weights[:1])])
        return padded[[indices.get(name, -1) for name in self.names]]

    def apply_linear_layer(
        self, weights: FloatArray, biases: FloatArray
    ) -> Iterator[tuple[slice, FloatArray]]:
        """Yield blocks of pairs that fit in the cache, with `(matrix @ weights + biases).T`."""
        rows = [biases + self.constants @ weights, weights[self.is_varying]]
        weights = np.vstack(rows, dtype=np.float32).T
        for block in split_into_blocks(self.pair_count, _ROWS_PER_BLOCK):
            yield block, weights @ self.values[:, block]


def stack_varying_columns(parts: Sequence[InputColumns]) -> tuple[list[str], FloatArray]:
    """Return the names of the columns that vary over `parts`, which must have equal names.

    The matrix has the rows of all parts. Its first column is 1, and those columns follow.
    """
    is_varying = np.any([p.is_varying | (p.constants != parts[0].constants) for p in parts], axis=0)
    offsets = np.cumsum([0, *(part.pair_count for part in parts)])
    matrix = np.empty((offsets[-1], 1 + is_varying.sum()), np.float32)
    for part, rows in zip(parts, np.split(matrix, offsets[1:-1]), strict=True):
        is_stored = np.append(True, part.is_varying[is_varying])
        for block in split_into_blocks(part.pair_count, _ROWS_PER_BLOCK):
            rows[block, is_stored] = part.values[:, block].T
        rows[:, ~is_stored] = part.constants[is_varying & ~part.is_varying]
    return list(compress(parts[0].names, is_varying)), matrix


def _is_varying(column: NDArray[Any]) -> bool:
    """An empty column counts as varying, because it has no constant."""
    if not len(column) or not column.strides[0]:
        return not len(column)
    bits = column.view(f"u{column.itemsize}")
    return bool(bits[0] != bits[-1] or bits.min() != bits.max())


@compile_kernel
def _look_up_values(indices: IntArray, table: FloatArray, values: FloatArray) -> None:
    for row in range(len(values)):
        values[row] = table[indices[row]]
