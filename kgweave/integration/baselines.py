"""The five baselines of the FedCoder paper."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import networkx as nx
import torch
from torch import Tensor, nn

from kgweave.integration.anchors import SpacePair, format_pair_key
from kgweave.integration.losses import compute_integration_loss, compute_paired_distances
from kgweave.integration.mapper import SpaceBatch, SpaceMapper
from kgweave.integration.settings import IntegrationSettings


class TranslationMapper(SpaceMapper):
    """`e + v`, with one v per space. Unless `is_trainable`, v stays zero: the identity method."""

    def __init__(self, space_count: int, dim: int, *, is_trainable: bool) -> None:
        super().__init__()
        self.shifts = nn.Parameter(torch.zeros(space_count, dim), requires_grad=is_trainable)

    def encode(self, space_index: int, vectors: Tensor) -> Tensor:
        return vectors + self.shifts[space_index]

    def decode(self, space_index: int, latent: Tensor) -> Tensor:
        return latent - self.shifts[space_index]

    def compute_anchor_loss(
        self, left: SpaceBatch, right: SpaceBatch, settings: IntegrationSettings
    ) -> Tensor:
        left_latent = self.encode(left.space_index, left.anchor_vectors)
        right_latent = self.encode(right.space_index, right.anchor_vectors)
        return compute_paired_distances(left_latent, right_latent, settings.distance).mean()


class ProjectionMapper(SpaceMapper):
    """`P e`, with one P per direction between two spaces. Space 0 is the latent space."""

    is_pairwise = True

    def __init__(self, matrices: Mapping[SpacePair, Tensor], *, is_orthogonal: bool) -> None:
        """`matrices` has the (target dim, source dim) matrix for each (source, target)."""
        super().__init__()
        self._is_orthogonal, self._space_graph = is_orthogonal, nx.Graph(list(matrices))
        self.matrices = nn.ParameterDict(
            {format_pair_key(*pair): nn.Parameter(matrix) for pair, matrix in matrices.items()}
        )

    def translate(self, source: int, target: int, vectors: Tensor) -> Tensor:
        """Apply the matrices on the shortest path from `source` to `target`."""
        for pair in pairwise(nx.shortest_path(self._space_graph, source, target)):
            vectors = vectors @ self.matrices[format_pair_key(*pair)].T
        return vectors

    def encode(self, space_index: int, vectors: Tensor) -> Tensor:
        return self.translate(space_index, 0, vectors)

    def decode(self, space_index: int, latent: Tensor) -> Tensor:
        return self.translate(0, space_index, latent)

    def compute_anchor_loss(
        self, left: SpaceBatch, right: SpaceBatch, settings: IntegrationSettings
    ) -> Tensor:
        loss = torch.zeros(())
        for source, target in ((left, right), (right, left)):
            pair = source.space_index, target.space_index
            mapped = self.translate(*pair, source.anchor_vectors)
            distances = compute_paired_distances(mapped, target.anchor_vectors, settings.distance)
            loss = loss + distances.mean()
            if self._is_orthogonal:
                matrix = self.matrices[format_pair_key(*pair)]
                loss = loss + _compute_orthogonality_penalty(matrix, settings)
        return loss


class LatentOrthogonalMapper(SpaceMapper):
    """One (latent_dim, dim) matrix P per space encodes, and its transpose decodes."""

    def __init__(self, matrices: Sequence[Tensor]) -> None:
        super().__init__()
        self.matrices = nn.ParameterList(matrices)

    def encode(self, space_index: int, vectors: Tensor) -> Tensor:
        return vectors @ self.matrices[space_index].T

    def decode(self, space_index: int, latent: Tensor) -> Tensor:
        return latent @ self.matrices[space_index]

    def compute_anchor_loss(
        self, left: SpaceBatch, right: SpaceBatch, settings: IntegrationSettings
    ) -> Tensor:
        return compute_integration_loss(self, left, right, settings)

    def compute_space_loss(
        self, space_index: int, vectors: Tensor, settings: IntegrationSettings
    ) -> Tensor:
        return _compute_orthogonality_penalty(self.matrices[space_index], settings)


def _compute_orthogonality_penalty(matrix: Tensor, settings: IntegrationSettings) -> Tensor:
    """Return `λ ‖PᵀP - I‖²`."""
    residual = matrix.T @ matrix - torch.eye(matrix.shape[1])
    return settings.orthogonality_weight * residual.square().sum()
