"""The stage of `integrate` that trains the embedding models together with a mapper."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kgweave.embedding.models.factory import restore_model
from kgweave.embedding.models.grouped_models import GroupedModel
from kgweave.embedding.training.procedure import train_model
from kgweave.embedding.training.trainer import Trainer
from kgweave.integration.anchors import Anchors
from kgweave.integration.input_spaces import TrainableModel
from kgweave.integration.mapper import SpaceMapper
from kgweave.integration.methods import initialize_mapper
from kgweave.integration.options import IntegrateOptions
from kgweave.integration.training import fit_mapper
from kgweave.integration.training_space import TrainingSpace
from kgweave.runtime.parallel import parallel_map
from kgweave.runtime.progress import ProgressCallback, scale_progress, split_progress
from kgweave.runtime.torch_settings import enable_bfloat16_matmul, limit_torch_threads
from kgweave.utils.arrays import FloatArray

_PRETRAINING_FRACTION = 0.2
"""In the joint mode, the fraction of its epochs for which each model trains alone."""
_FINE_TUNING_RATE_FACTOR = 0.3


class JointResult(NamedTuple):
    vectors: list[FloatArray]
    """For each space, shape (entity_count, dim)."""
    mapper: SpaceMapper


@limit_torch_threads()
def train_jointly(
    trainables: Sequence[TrainableModel],
    anchors: Anchors,
    options: IntegrateOptions,
    rng: np.random.Generator,
    on_progress: ProgressCallback,
) -> JointResult:
    """Train the models from scratch in the joint mode, or from their weights in fine-tune."""
    settings, is_from_scratch = options.integration_settings, options.mode == "joint"
    pretraining_fraction = _PRETRAINING_FRACTION if is_from_scratch else 0
    callbacks = split_progress(
        scale_progress(on_progress, 0, pretraining_fraction), len(trainables)
    )
    model_rngs = rng.spawn(len(trainables))

    def create_trainer(index: int) -> Trainer:
        if is_from_scratch:
            return _pretrain_model(trainables[index], model_rngs[index], callbacks[index])
        return _restore_trainer(trainables[index], model_rngs[index])

    with enable_bfloat16_matmul():
        trainers = parallel_map(create_trainer, range(len(trainables)))
    spaces = [TrainingSpace(np.zeros((len(t.graph), 0), np.float32), t.model, t) for t in trainers]
    mapper = initialize_mapper(spaces, anchors, options.shapes, settings, rng)
    step_count = None
    if is_from_scratch:
        full_step_count = max(
            trainer.count_steps(trainable.settings.epochs)
            for trainer, trainable in zip(trainers, trainables, strict=True)
        )
        step_count = int(full_step_count * (1 - pretraining_fraction))
    on_progress = scale_progress(on_progress, pretraining_fraction, 1)
    with enable_bfloat16_matmul():
        fit_mapper(
            mapper,
            spaces,
            anchors,
            settings,
            rng,
            on_progress,
            step_count=step_count,
            is_joint=True,
        )
    return JointResult([t.model.get_entity_vectors().detach().numpy() for t in trainers], mapper)


def _pretrain_model(
    trainable: TrainableModel, rng: np.random.Generator, on_progress: ProgressCallback
) -> Trainer:
    epochs = max(1, round(trainable.settings.epochs * _PRETRAINING_FRACTION))
    settings = replace(
        trainable.settings, epochs=epochs, final_learning_rate_factor=1, shard_count=1
    )
    return train_model(trainable.graph, trainable.model_name, settings, rng, on_progress).trainer


def _restore_trainer(trainable: TrainableModel, rng: np.random.Generator) -> Trainer:
    graph, model_name, settings, weights = trainable
    model = restore_model(graph, model_name, settings, weights).train()
    assert isinstance(model, GroupedModel)
    learning_rate = settings.learning_rate * _FINE_TUNING_RATE_FACTOR
    settings = replace(settings, learning_rate=learning_rate, shard_count=1)
    return Trainer(model, graph, settings, rng, is_pretrained=True)
