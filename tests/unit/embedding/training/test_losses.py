"""Losses and gradients against analytically derived values."""

import math
from dataclasses import replace

import pytest
import torch
from support.embedding_models import create_model_with_weights

from kgweave.embedding.models.grouped_models import (
    ComplEx,
    DistMult,
    TransROWLHRS,
    TransROWLHRS3,
    TransROWLR,
)
from kgweave.embedding.models.representations import get_torch_embedding
from kgweave.embedding.settings import Settings
from kgweave.embedding.training.batches import NO_SUBRELATION, Batch
from kgweave.embedding.training.losses import (
    compute_batch_loss,
    compute_subclass_loss,
    compute_tying_loss,
)

ENTITIES = [[0, 0], [0.3, 0], [0, 0.2]]
RELATION_WEIGHTS = [[0.2, 0]], [[0.1, 0]], [[2, 0, 0, 2]]
"""One relation with r' = (0.2, 0), r_c = (0.1, 0) and M = 2I."""
MARGIN = Settings(loss="margin", cluster_penalty=0, relation_penalty=0, subrelation_penalty=0)
SOFTMAX = replace(MARGIN, loss="softmax", softmax_scale=8)


@pytest.fixture
def model():
    return create_model_with_weights(TransROWLHRS, ENTITIES, *RELATION_WEIGHTS)


@pytest.fixture
def split_model():
    """r + r_s is (0.6, 0) or (0, 0.4), which are the projections of entities 1 and 2."""
    shifts = [[0.3, 0, -0.3, 0.4]]
    return create_model_with_weights(
        TransROWLHRS3, ENTITIES, *RELATION_WEIGHTS, shifts, subrelations=2
    )


def create_batch(*, is_false_negative=False, subrelation_id=NO_SUBRELATION, predict_tail=True):
    """Return one triple with query entity 0, target 1 and negative 2."""
    return Batch(
        relations=torch.tensor([0]),
        predict_tail=torch.tensor([predict_tail]),
        query_entities=torch.tensor([[0]]),
        targets=torch.tensor([[1]]),
        subrelation_ids=torch.tensor([[subrelation_id]]),
        weights=torch.tensor([[1.0]]),
        group_negatives=torch.tensor([[2]]),
        shard_negatives=torch.tensor([]),
        is_false_negative=torch.tensor([[[is_false_negative]]]),
    )


def compute_loss_value(model, settings, **batch_options):
    return compute_batch_loss(model, create_batch(**batch_options), settings).item()


def test_margin_loss(model):
    # Positive: |(0.3,0) - (0.6,0)| = 0.3. Negative: |(0.3,0) - (0,0.4)| = 0.5.
    assert compute_loss_value(model, MARGIN) == pytest.approx(1 + 0.3 - 0.5)
    # Head prediction. Positive: |(0.6,0) + (0.3,0)| = 0.9. Negative: |(0,0.4) + (0.3,0)| = 0.5.
    assert compute_loss_value(model, MARGIN, predict_tail=False) == pytest.approx(1.4)


def test_softmax_loss(model):
    expected = math.log(1 + math.exp(-8 * 0.2))
    assert compute_loss_value(model, SOFTMAX) == pytest.approx(expected, 1e-5)


def test_softmax_loss_with_sampling_correction(model):
    # The one negative represents all three entities.
    expected = math.log(1 + 3 * math.exp(-8 * 0.2))
    settings = replace(SOFTMAX, sampling_correction=1)
    assert compute_loss_value(model, settings) == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize("settings", [MARGIN, SOFTMAX])
def test_false_negative_is_masked(model, settings):
    assert compute_loss_value(model, settings, is_false_negative=True) == 0


def test_margin_loss_gradients(model):
    compute_batch_loss(model, create_batch(), MARGIN).backward()
    # The unit vectors from the tails to h M + r are u = (-1, 0) and v = (0.6, -0.8).
    entities, relation, cluster, matrix = (parameter.grad for parameter in model.parameters())
    torch.testing.assert_close(entities, torch.tensor([[-3.2, 1.6], [2, 0], [1.2, -1.6]]))
    for gradient in (relation, cluster):
        torch.testing.assert_close(gradient, torch.tensor([[-1.6, 0.8]]))
    torch.testing.assert_close(matrix, torch.tensor([[0.3, 0, 0.12, -0.16]]))


def test_hierarchy_penalties(model):
    loss = compute_loss_value(model, Settings(loss="margin"), is_false_negative=True)
    assert loss == pytest.approx(1e-5 * 0.1**2 + 1e-4 * 0.2**2)


@pytest.mark.parametrize("settings", [MARGIN, SOFTMAX])
def test_projection_penalty(model, settings):
    entities = get_torch_embedding(model.entity_representations[0]).weight.data
    entities[1, 0] = 0.75  # its projection has norm 1.5
    assert compute_loss_value(model, settings, is_false_negative=True) == pytest.approx(1.5**2 - 1)


@pytest.mark.parametrize(
    ("model_class", "head", "head_n3"), [(ComplEx, [3, 4], 5**3), (DistMult, [3, -4], 27 + 64)]
)
def test_n3_penalty(model_class, head, head_n3):
    model = create_model_with_weights(model_class, [head, [0, 1], [0, 0]], [[0, 2]])
    loss = compute_loss_value(model, replace(MARGIN, n3_penalty=0.1), is_false_negative=True)
    assert loss == pytest.approx(0.1 * (head_n3 + 1 + 2**3))


def test_subclass_loss(model):
    settings = replace(MARGIN, subclass_slack=0.1)
    loss = compute_subclass_loss(model, 0, torch.tensor([[0, 1, 2]]), settings)
    assert loss.item() == pytest.approx(0.01 * (1 - 0.1 + 0.6 - 0.4))


@pytest.mark.parametrize(
    ("is_inverse", "distance"), [(1, math.hypot(0.3, 0.4)), (0, math.hypot(0.9, 0.4))]
)
def test_tying_loss(is_inverse, distance):
    translations, matrices = [[0.6, 0], [-0.3, 0.4]], [[1, 0, 0, 1], [1, 2, 0, 1]]
    model = create_model_with_weights(
        TransROWLR, ENTITIES, translations, matrices, relation_count=2
    )
    equivalent_relations, subclass_pairs = (
        torch.tensor([[0, 1, is_inverse]]),
        torch.tensor([[0, 1]]),
    )
    loss = compute_tying_loss(model, equivalent_relations, subclass_pairs, MARGIN)
    assert loss.item() == pytest.approx(0.1 * (distance + 2 + 0.3))


def test_loss_uses_assigned_subrelation_or_else_best(split_model):
    distance = math.hypot(0.6, 0.4)
    expected_losses = {0: 1 - distance, 1: 1 + distance, NO_SUBRELATION: 1 - distance}
    for subrelation_id, expected in expected_losses.items():
        loss = compute_loss_value(split_model, MARGIN, subrelation_id=subrelation_id)
        assert loss == pytest.approx(expected, 1e-5)


def test_subrelation_penalty(split_model):
    settings = replace(MARGIN, subrelation_penalty=1e-3)
    loss = compute_loss_value(split_model, settings, is_false_negative=True, subrelation_id=1)
    assert loss == pytest.approx(1e-3 * 0.25)


def test_score_uses_best_subrelation_only_if_split(split_model):
    query = torch.tensor([[0, 0]])
    torch.testing.assert_close(split_model.score_t(query), torch.tensor([[-0.4, 0, 0]]))
    split_model.subrelations.is_split.fill_(False)
    torch.testing.assert_close(split_model.score_t(query), -torch.tensor([[0.3, 0.3, 0.5]]))
