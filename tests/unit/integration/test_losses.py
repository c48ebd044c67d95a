"""The integration loss against analytically derived values."""

import math

import pytest
from support.space_mappers import create_identity_fedcoder, create_space_batches

from kgweave.integration.settings import IntegrationSettings


def compute_log_sigmoid(x):
    return -math.log1p(math.exp(-x))


def test_contrastive_loss():
    batches = create_space_batches([[1, 0], [0, 1]], [[2, 0], [3, 4]])
    # The cosine distances, which are scaled by 20: anchors 0 and 0.2, negatives 0.4 and 1.
    positive_terms = sum(compute_log_sigmoid(7 - distance) for distance in (0, 4))
    negative_terms = sum(compute_log_sigmoid(distance - 7) for distance in (8, 20))
    relative_distance = (1 + math.hypot(3, 3)) / (1 + 1 + 2 + 5)
    expected = -(positive_terms + negative_terms) / 2 + 4 * relative_distance
    settings = IntegrationSettings(adversarial_temperature=0)
    loss = create_identity_fedcoder().compute_anchor_loss(*batches, settings)
    assert loss.item() == pytest.approx(expected, 1e-5)


def test_paper_loss():
    batches = create_space_batches(
        [[0, 0]], [[0.3, 0.4]], left_random=[[0.6, 0.8], [0.8, 1.6]], right_random=[[1, 0], [0, 2]]
    )
    # The anchor has distance 0.5. The negatives have 1 and 2 to the left, 0.5 and 1.3 to the right.
    negative_terms = sum(compute_log_sigmoid(24 * distance - 24) for distance in (1, 2, 0.5, 1.3))
    expected = -(compute_log_sigmoid(24 - 12) + negative_terms)
    settings = IntegrationSettings(distance="euclidean", loss="paper", negatives_per_anchor=4)
    loss = create_identity_fedcoder().compute_anchor_loss(*batches, settings)
    assert loss.item() == pytest.approx(expected, 1e-5)
