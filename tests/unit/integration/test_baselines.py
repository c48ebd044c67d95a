"""The losses of the baselines against analytically derived values."""

import math

import pytest
import torch
from support.space_mappers import create_space_batches

from kgweave.integration.baselines import (
    LatentOrthogonalMapper,
    ProjectionMapper,
    TranslationMapper,
)
from kgweave.integration.settings import IntegrationSettings

SETTINGS = IntegrationSettings(distance="euclidean")
LEFT, RIGHT = create_space_batches([[1, 0]], [[5, 4]])
ORTHOGONALITY_PENALTY = 0.1 * 2 * 3**2
"""The penalty on the matrix 2I."""


def test_translation_loss():
    mapper = TranslationMapper(space_count=2, dim=2, is_trainable=True)
    mapper.shifts.data[0, 0] = 1
    assert mapper.compute_anchor_loss(LEFT, RIGHT, SETTINGS).item() == pytest.approx(5)


@pytest.mark.parametrize(("is_orthogonal", "penalty"), [(False, 0), (True, ORTHOGONALITY_PENALTY)])
def test_projection_loss(is_orthogonal, penalty):
    matrices = {(0, 1): 2 * torch.eye(2), (1, 0): torch.eye(2)}
    mapper = ProjectionMapper(matrices, is_orthogonal=is_orthogonal)
    loss = mapper.compute_anchor_loss(LEFT, RIGHT, SETTINGS)
    assert loss.item() == pytest.approx(5 + math.hypot(4, 4) + penalty)


def test_latent_orthogonal_penalty_and_translation():
    mapper = LatentOrthogonalMapper([2 * torch.eye(2), torch.tensor([[0.0, 1], [-1, 0]])])
    loss = mapper.compute_space_loss(0, LEFT.random_vectors, SETTINGS)
    assert loss.item() == pytest.approx(ORTHOGONALITY_PENALTY)
    assert mapper.translate(0, 1, LEFT.anchor_vectors).tolist() == [[0, 2]]
