"""Closed-form initial weights, mainly from regularized canonical correlation analysis (CCA).

From random weights, gradient descent needs thousands of steps to reach the same quality.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from kgweave.integration.anchors import Anchors, SpacePair
from kgweave.integration.fedcoder import FedCoder
from kgweave.integration.mapper import create_linear_layer
from kgweave.integration.settings import IntegrationSettings
from kgweave.integration.training_space import TrainingSpace
from kgweave.utils.arrays import as_int_matrix

_MAX_SAMPLE_SIZE = 30_000
_ITERATION_COUNT = 30
_SHARED_COLUMN_PSEUDOCOUNT = 200
"""The weight, in anchors, of the prior that the shared columns are equal in all spaces."""


class Moments(NamedTuple):
    """The (dim,) mean and the (dim, dim) covariance of a space."""

    mean: Tensor
    covariance: Tensor

    @classmethod
    def from_vectors(cls, vectors: Tensor) -> "Moments":
        mean = vectors.mean(dim=0)
        centered = vectors - mean
        return cls(mean, centered.T @ centered / len(vectors))


def estimate_moments(space: TrainingSpace, rng: np.random.Generator) -> Moments:
    """Return the moments of a sample of the input vectors of `space`."""
    return Moments.from_vectors(space.get_vectors(rng.permutation(len(space))[:_MAX_SAMPLE_SIZE]))


def sample_anchor_vectors(
    spaces: Sequence[TrainingSpace],
    anchors: Anchors,
    pairs: Iterable[SpacePair],
    rng: np.random.Generator,
) -> dict[SpacePair, tuple[Tensor, Tensor]]:
    """Return, for each of `pairs`, the input vectors in both spaces of a sample of its anchors."""
    anchor_vectors = {}
    for first, second in pairs:
        rows = anchors.get((first, second), as_int_matrix([], 2))
        left_rows, right_rows = rows[rng.permutation(len(rows))[:_MAX_SAMPLE_SIZE]].T
        left, right = spaces[first].get_vectors(left_rows), spaces[second].get_vectors(right_rows)
        anchor_vectors[first, second] = left, right
    return anchor_vectors


def initialize_fedcoder(
    spaces: Sequence[TrainingSpace],
    anchors: Anchors,
    settings: IntegrationSettings,
    rng: np.random.Generator,
    *,
    pairs: Iterable[SpacePair],
    shared_column_count: int = 0,
) -> FedCoder:
    """Return the result of `solve_cca` on samples of the spaces and of the anchors of `pairs`."""
    moments = [estimate_moments(space, rng) for space in spaces]
    anchor_vectors = sample_anchor_vectors(spaces, anchors, pairs, rng)
    return solve_cca(
        moments, anchor_vectors, settings, rng, shared_column_count=shared_column_count
    )


def solve_cca(
    moments: Sequence[Moments],
    anchor_vectors: Mapping[SpacePair, tuple[Tensor, Tensor]],
    settings: IntegrationSettings,
    rng: np.random.Generator,
    *,
    shared_column_count: int = 0,
) -> FedCoder:
    """Return the linear FedCoder that maximizes the correlation of the anchors in all spaces.

    Args:
        moments: The moments of each space.
        anchor_vectors: For pairs of spaces, the (n, dim) vectors of n anchors in each of the two.
        settings: Provides `latent_dim` and `ridge`.
        rng: The generator for the initial basis.
        shared_column_count: The number of leading columns that have the same meaning in all spaces.
            They suffice to align spaces that have few anchors or none.
    """
    whiteners = [_compute_whitener(covariance, settings.ridge) for _, covariance in moments]
    shared = slice(shared_column_count)
    shared_blocks = [covariance[shared, shared] for _, covariance in moments]
    shared_covariance = torch.stack(shared_blocks).mean(dim=0)
    pseudocount = _SHARED_COLUMN_PSEUDOCOUNT if shared_column_count else 0
    correlations = {}
    for (first, second), (left, right) in anchor_vectors.items():
        cross_covariance = (left - moments[first].mean).T @ (right - moments[second].mean)
        cross_covariance[shared, shared] += pseudocount * shared_covariance
        cross_covariance /= len(left) + pseudocount
        correlations[first, second] = whiteners[first] @ cross_covariance @ whiteners[second]

    dims = [len(whitener) for whitener in whiteners]
    # Directions beyond the second largest dimension have no positive correlation.
    rank = min(settings.latent_dim, sorted(dims)[-2])
    basis = _find_top_eigenvectors(correlations, dims, rank, rng)
    if rank < settings.latent_dim:
        gaussian = torch.from_numpy(rng.standard_normal((rank, settings.latent_dim), np.float32))
        basis = basis @ find_nearest_orthogonal(gaussian)
    blocks = basis.split(dims)
    weights = [(whitener @ block).T for whitener, block in zip(whiteners, blocks, strict=True)]
    encoders, decoders = zip(*map(_create_autoencoder, moments, weights), strict=True)
    return FedCoder(encoders, decoders)


def solve_procrustes(
    moments: Moments, vectors: Tensor, latent: Tensor, settings: IntegrationSettings
) -> tuple[nn.Linear, nn.Linear]:
    """Return the encoder and the decoder of a space that is added to an existing latent space.

    The encoder whitens the (n, dim) `vectors`, and rotates them onto the (n, latent_dim) `latent`.
    """
    whitener = _compute_whitener(moments.covariance, settings.ridge)
    correlation = latent.T @ (vectors - moments.mean) @ whitener
    return _create_autoencoder(moments, find_nearest_orthogonal(correlation) @ whitener)


def solve_ridge_regression(inputs: Tensor, outputs: Tensor, ridge: float) -> Tensor:
    """Return the (out, in) matrix that best maps the (n, in) `inputs` to the (n, out) `outputs`."""
    whitener = _compute_whitener(inputs.T @ inputs / len(inputs), ridge)
    return outputs.T @ inputs / len(inputs) @ whitener @ whitener


def find_nearest_orthogonal(matrix: Tensor) -> Tensor:
    """Return the nearest matrix of the same shape that has orthonormal rows or columns."""
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    return left @ right


def _find_top_eigenvectors(
    correlations: Mapping[SpacePair, Tensor], dims: list[int], rank: int, rng: np.random.Generator
) -> Tensor:
    """Return a (sum(dims), rank) basis of the top eigenspace, by orthogonal iteration.

    `correlations` has the off-diagonal blocks of the symmetric matrix.
    """
    basis = torch.from_numpy(rng.standard_normal((sum(dims), rank), np.float32))
    # Without this shift, the iteration would also converge to the most negative eigenvalues.
    shift = max(torch.linalg.matrix_norm(correlation, 2) for correlation in correlations.values())
    for _ in range(_ITERATION_COUNT):
        blocks = basis.split(dims)
        products = [(shift + 1e-6) * block for block in blocks]
        for (first, second), correlation in correlations.items():
            products[first] += correlation @ blocks[second]
            products[second] += correlation.T @ blocks[first]
        basis = torch.linalg.qr(torch.cat(products)).Q
    return basis


def _create_autoencoder(moments: Moments, weight: Tensor) -> tuple[nn.Linear, nn.Linear]:
    """Return `weight` as an encoder whose outputs have RMS norm 1, and the optimal decoder."""
    mean, covariance = moments
    weight = weight / (weight @ covariance @ weight.T).trace().clamp_min(1e-6).sqrt()
    latent_covariance = weight @ covariance @ weight.T + 1e-5 * torch.eye(len(weight))
    decoder_weight = torch.linalg.solve(latent_covariance, weight @ covariance).T
    return create_linear_layer(weight, -weight @ mean), create_linear_layer(decoder_weight, mean)


def _compute_whitener(covariance: Tensor, ridge: float) -> Tensor:
    """Return the inverse square root of `covariance` plus `ridge` times its mean variance."""
    variances, axes = torch.linalg.eigh(covariance)
    variances = variances.clamp_min(0)
    whitener: Tensor = axes * (variances + ridge * variances.mean() + 1e-6).rsqrt() @ axes.T
    return whitener
