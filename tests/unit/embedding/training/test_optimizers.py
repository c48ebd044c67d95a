import copy
from functools import partial

import pytest
import torch
from support.embedding_models import build_epoch_shards, create_town_trainer
from support.helpers import ANIMAL_GRAPH, parse_knowledge_graph

from kgweave.embedding.models.factory import create_model
from kgweave.embedding.settings import Settings
from kgweave.embedding.training.losses import compute_batch_loss
from kgweave.embedding.training.optimizers import OPTIMIZERS, SparseOptimizer


@pytest.fixture
def unbounded_model(rng):
    return create_model(parse_knowledge_graph(":a :p :b ."), "distmult", Settings(dim=2), rng)


@pytest.mark.parametrize(
    ("name", "create_reference"),
    [
        ("sgd", torch.optim.SGD),
        ("momentum", partial(torch.optim.SGD, momentum=0.9)),
        ("adam", torch.optim.SparseAdam),
    ],
)
def test_sparse_optimizer_matches_torch(rng, name, create_reference):
    graph = parse_knowledge_graph(ANIMAL_GRAPH)
    settings = Settings(
        dim=4,
        group_size=2,
        shard_count=1,
        negatives_per_shard=0,
        learning_rate=0.05,
        max_gradient_norm=1e9,
    )
    (batch,) = build_epoch_shards(graph, settings, rng, with_entailments=True)
    model = create_model(graph, "transrowl-hrs", settings, rng)
    reference_model = copy.deepcopy(model)
    optimizer = OPTIMIZERS[name](model, settings)
    reference_optimizer = create_reference(list(reference_model.parameters()), lr=0.05)
    for _ in range(3):
        with optimizer.step():
            compute_batch_loss(model, batch, settings).backward()
        reference_optimizer.zero_grad()
        compute_batch_loss(reference_model, batch, settings).backward()
        if name == "adam":
            for parameter in reference_model.parameters():
                parameter.grad = parameter.grad.to_sparse(1)
        reference_optimizer.step()
        reference_model.post_parameter_update()
    for actual, expected in zip(model.parameters(), reference_model.parameters(), strict=True):
        torch.testing.assert_close(actual, expected, atol=1e-3, rtol=1e-3)


def test_adagrad_accumulates_squared_norms_per_row(unbounded_model):
    optimizer = OPTIMIZERS["adagrad"](unbounded_model, Settings(learning_rate=0.1))
    expected = unbounded_model.get_entity_vectors().detach().clone()
    for gradient in ([3.0, 4], [12.0, 0]):
        with optimizer.step():
            vectors = unbounded_model.get_entity_vectors(torch.tensor([1]))
            (vectors * torch.tensor(gradient)).sum().backward()
    expected[1] -= 0.1 * torch.tensor([3 / 5 + 12 / 13, 4 / 5])
    torch.testing.assert_close(unbounded_model.get_entity_vectors(), expected)


def test_sgd_clips_summed_gradient_per_row(unbounded_model):
    optimizer = OPTIMIZERS["sgd"](unbounded_model, Settings(learning_rate=0.1, max_gradient_norm=6))
    expected = unbounded_model.get_entity_vectors().detach().clone()
    with optimizer.step():
        vectors = unbounded_model.get_entity_vectors(torch.tensor([0, 1, 1]))
        (vectors * torch.tensor([3.0, 4])).sum().backward()
    expected[:2] -= 0.1 * torch.tensor([[3, 4], [3.6, 4.8]])
    torch.testing.assert_close(unbounded_model.get_entity_vectors(), expected)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_device_update_matches_cpu_update(monkeypatch, name):
    def train_one_step():
        trainer = create_town_trainer("transrowl-hrs", optimizer=name)
        trainer.step()
        return trainer.model.state_dict()

    def apply_device_updates_once(optimizer, updates, partition):
        if partition == 0:
            optimizer._apply_updates_on_device(updates)

    expected = train_one_step()
    monkeypatch.setattr(SparseOptimizer, "_apply_updates_on_cpu", apply_device_updates_once)
    torch.testing.assert_close(train_one_step(), expected, atol=1e-5, rtol=1e-4)
