import weakref

import pytest
import torch
from support.embedding_models import create_town_trainer
from support.helpers import parse_knowledge_graph

from kgweave.embedding.models.factory import create_model
from kgweave.embedding.settings import MODELS, resolve_settings
from kgweave.embedding.training import trainer as trainer_module
from kgweave.embedding.training.trainer import Trainer


@pytest.mark.parametrize(("model_name", "triple_count"), [("transrowl", 1), ("rotate", 2)])
def test_symmetric_triples_are_added_except_for_translations(rng, model_name, triple_count):
    graph = parse_knowledge_graph(":p a owl:SymmetricProperty . :a :p :b .")
    settings = resolve_settings(model_name, dim=4, axioms="all", shard_count=1)
    trainer = Trainer(create_model(graph, model_name, settings, rng), graph, settings, rng)
    ((build_shard,),) = trainer.batch_sampler.sample_epoch(rng)
    assert build_shard().weights.sum() == triple_count


@pytest.mark.parametrize("loss", ["softmax", "margin"])
@pytest.mark.parametrize("model_name", sorted(set(MODELS) - {"transrowl-hrs3"}))
def test_loss_uses_only_tensors_on_model_device(model_name, loss, monkeypatch):
    """Like a GPU, the meta device rejects operations with CPU tensors. It stores no values."""
    trainer = create_town_trainer(model_name, loss=loss)
    trainer.move_to_device("meta")
    monkeypatch.setattr(torch.Tensor, "item", lambda tensor: 0.0)
    for task in trainer.create_gradient_tasks():
        task()
    gradients = [parameter.grad for parameter in trainer.model.parameters()]
    assert {gradient.device.type for gradient in gradients if gradient is not None} == {"meta"}


def test_batch_sampler_is_freed_with_trainer_during_epoch():
    trainer = create_town_trainer("transrowl-hrs", batch_size=64)
    trainer.step()
    sampler_reference = weakref.ref(trainer.batch_sampler)
    del trainer
    assert sampler_reference() is None


@pytest.mark.parametrize(
    ("class_count", "expected_pairs", "expected_steps"), [(20, 190, 1), (100, 300, 3)]
)
def test_deep_hierarchy_is_sampled_in_more_steps(
    rng, monkeypatch, class_count, expected_pairs, expected_steps
):
    """A chain of n classes entails n (n - 1) / 2 pairs, of which an epoch needs 8 n."""
    chain = " ".join(f":C{i} rdfs:subClassOf :C{i - 1} ." for i in range(1, class_count))
    graph, pair_counts = parse_knowledge_graph(f":a :p :b . {chain}"), []
    monkeypatch.setattr(trainer_module, "_MAX_SUBCLASS_PAIRS_PER_STEP", 300)
    settings = resolve_settings("transrowl", dim=4, min_steps=0)
    trainer = Trainer(create_model(graph, "transrowl", settings, rng), graph, settings, rng)
    create_term = trainer._create_subclass_term
    monkeypatch.setattr(
        trainer,
        "_create_subclass_term",
        lambda pairs: pair_counts.append(len(pairs)) or create_term(pairs),
    )
    list(trainer.run_steps(trainer.count_steps(epochs=1)))
    assert pair_counts == [expected_pairs] * expected_steps
