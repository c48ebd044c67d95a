from dataclasses import replace

import pytest
import torch
from support.helpers import ANIMAL_GRAPH, parse_knowledge_graph

from kgweave import TrainingError
from kgweave.embedding.settings import resolve_settings
from kgweave.embedding.training.procedure import resolve_device, train_model


def test_early_stopping_restores_best_weights(rng):
    snapshots, mrr_values = [], iter([0.2, 0.5, 0.4, 0.5, 0.3, 0.9])

    def compute_mrr(model):
        snapshots.append(model.get_entity_vectors().detach().clone())
        return next(mrr_values)

    graph = parse_knowledge_graph(ANIMAL_GRAPH)
    settings = resolve_settings("transe", dim=4, epochs=20, min_steps=0)
    trainer, results = train_model(graph, "transe", settings, rng, validator=compute_mrr)
    assert [result.epoch for result in results] == [2, 4, 6, 8, 10]
    assert trainer.model.get_entity_vectors().equal(snapshots[1])
    assert not snapshots[1].equal(snapshots[-1])


def test_divergence_raises_training_error(rng):
    settings = replace(resolve_settings("complex", optimizer="sgd", dim=4), learning_rate=1e30)
    with pytest.raises(TrainingError, match="lower learning rate"):
        train_model(parse_knowledge_graph(ANIMAL_GRAPH), "complex", settings, rng)


def test_resolve_device_auto():
    assert resolve_device("auto") == ("cuda" if torch.cuda.is_available() else "cpu")
