"""The input of an encoder: an entity's vector and, if the graph is known, its neighbors' mean."""

from typing import NamedTuple

import numpy as np

from kgweave.utils.arrays import FloatArray, IntArray, normalize_rows
from kgweave.utils.sparse import SparseMatrix, build_count_matrix, scale_rows

_RIDGE = 1e-4


def build_neighbor_matrix(edges: IntArray, entity_count: int) -> SparseMatrix:
    """Return the undirected adjacency matrix, with each column divided by the root of its degree.

    Thus a hub has little weight. The first and the last column of `edges` are entity IDs.
    """
    adjacency = build_count_matrix(edges[:, 0], edges[:, -1], (entity_count, entity_count))
    adjacency = (adjacency + adjacency.T).sign()
    degrees = np.maximum(np.diff(adjacency.indptr), 1).astype(np.float32)
    return scale_rows(adjacency, degrees**-0.5).T


def compute_rms_norm(vectors: FloatArray) -> float:
    """Return the root mean square of the norms of the (n, dim) `vectors`."""
    return float(np.sqrt(np.einsum("ij,ij->", vectors, vectors, dtype=np.float64) / len(vectors)))


class InputTransform(NamedTuple):
    """Maps the vectors of a space to the inputs of its encoder, and back.

    An input is the neighbor features, if there are any, followed by the vector divided by `scale`.
    """

    scale: float
    neighbor_regression: FloatArray | None = None
    """Shape (dim + 1, dim): predicts the neighbor features of a vector that is not in the graph."""

    @classmethod
    def fit_transform(
        cls, vectors: FloatArray, edges: IntArray | None
    ) -> tuple["InputTransform", FloatArray]:
        """Return the transform for the (n, dim) `vectors`, and their inputs.

        With `edges` between the rows, the inputs have shape (n, 2 * dim) and use the actual
        neighbors, which `transform` only estimates.
        """
        scale = compute_rms_norm(vectors)
        scaled = vectors / scale
        if edges is None:
            return cls(scale), scaled
        row_count, dim = scaled.shape
        neighbor_features = normalize_rows(
            build_neighbor_matrix(edges, row_count) @ normalize_rows(scaled - scaled.mean(axis=0))
        )
        design = _append_intercept(scaled)
        gram = design.T @ design + _RIDGE * row_count / dim * np.eye(dim + 1)
        regression = np.linalg.solve(gram, design.T @ neighbor_features).astype(np.float32)
        return cls(scale, regression), np.hstack([neighbor_features, scaled], dtype=np.float32)

    def transform(self, vectors: FloatArray) -> FloatArray:
        """Return the encoder inputs for the (n, dim) `vectors`."""
        scaled = vectors / self.scale
        if self.neighbor_regression is None:
            return scaled
        return np.hstack([_append_intercept(scaled) @ self.neighbor_regression, scaled])

    def inverse_transform(self, inputs: FloatArray) -> FloatArray:
        """Return the (n, dim) vectors that n encoder inputs contain."""
        start = 0 if self.neighbor_regression is None else self.neighbor_regression.shape[1]
        return inputs[:, start:] * self.scale


def _append_intercept(vectors: FloatArray) -> FloatArray:
    return np.pad(vectors, ((0, 0), (0, 1)), constant_values=1)
