import math

import pytest
import torch
from support.embedding_models import create_model_with_weights

from kgweave.embedding.models.grouped_models import ComplEx, DistMult, RotatE, TransE
from kgweave.embedding.models.interactions import Translation


@pytest.mark.parametrize(
    ("model_class", "relation", "expected"),
    [
        (TransE, [1, 0], -math.hypot(1 + 1 - 3, 2 - 4)),
        (DistMult, [2, -1], 1 * 2 * 3 + 2 * -1 * 4),
        (ComplEx, [2, -1], ((1 + 2j) * (2 - 1j) * (3 - 4j)).real),
        (RotatE, [math.pi / 2], -abs((1 + 2j) * 1j - (3 + 4j))),
    ],
)
def test_scores_without_projection(model_class, relation, expected):
    model = create_model_with_weights(model_class, [[1, 2], [3, 4]], [relation])
    assert model.score_hrt(torch.tensor([[0, 0, 1]])).item() == pytest.approx(expected)


def test_distance_gradients_match_finite_differences():
    generator = torch.Generator().manual_seed(0)
    vectors = torch.randn(2, 2, 3, 4, dtype=torch.float64, generator=generator)
    queries, candidates = vectors.requires_grad_()
    assert torch.autograd.gradcheck(Translation().score_pairs, (queries, candidates))
    assert torch.autograd.gradcheck(Translation().score_all_pairs, (queries, candidates))
