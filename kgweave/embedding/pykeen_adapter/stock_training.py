"""Train a stock PyKEEN model with PyKEEN's sLCWA training loop."""

import tempfile
from typing import Any

import numpy as np
from pykeen.models import Model
from pykeen.training import NonFiniteLossError, SLCWATrainingLoop, TrainingCallback

from kgweave.embedding.models.conversion import build_triples_factory
from kgweave.embedding.models.factory import create_stock_model, fork_torch_rng
from kgweave.embedding.pykeen_adapter.negative_sampler import AxiomNegativeSampler
from kgweave.embedding.settings import Settings
from kgweave.embedding.training.early_stopping import EarlyStopping, ValidationResult, Validator
from kgweave.embedding.training.trainer import create_divergence_error
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.runtime.progress import ProgressCallback, ignore_progress

_MAX_BATCH_SIZE = 1024
_MIN_BATCHES_PER_EPOCH = 8
_SOFTMAX_NEGATIVES_PER_TRIPLE = 32


class _EpochCallback(TrainingCallback):
    """Reports progress after each epoch, and applies early stopping if there is a validator."""

    def __init__(
        self, settings: Settings, on_progress: ProgressCallback, validator: Validator | None
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.early_stopping = EarlyStopping(settings)
        self._epochs, self._on_progress, self._validator = settings.epochs, on_progress, validator

    def post_epoch(self, epoch: int, epoch_loss: float, **kwargs: Any) -> None:
        self._on_progress(epoch / self._epochs)
        if self._validator and self.early_stopping.is_due(epoch, self._epochs):
            self.early_stopping.record_result(self.model, epoch, self._validator(self.model))
            self.training_loop._should_stop = self.early_stopping.should_stop


def train_stock_model(
    graph: KnowledgeGraph,
    model_name: str,
    settings: Settings,
    rng: np.random.Generator,
    on_progress: ProgressCallback = ignore_progress,
    *,
    validator: Validator | None = None,
) -> tuple[Model, list[ValidationResult]]:
    """Create and train the stock model `model_name` on the CPU. `validator` enables early stopping.

    Return the model in evaluation mode, and the validation results.

    Raises:
        TrainingError: The loss is not finite.
    """
    model = create_stock_model(graph, model_name, settings, rng)
    factory = build_triples_factory(graph, create_inverse_triples=model.use_inverse_triples)
    optimizer, optimizer_kwargs = settings.optimizer, {"lr": settings.learning_rate}
    if optimizer == "momentum":
        optimizer, optimizer_kwargs["momentum"] = "sgd", settings.momentum
    sampler_kwargs: dict[str, Any] = {
        "num_negs_per_pos": _SOFTMAX_NEGATIVES_PER_TRIPLE if settings.loss == "softmax" else 1
    }
    if settings.uses_axiom_negatives:
        sampler_kwargs["knowledge"] = graph
    loop = SLCWATrainingLoop(
        model=model,
        triples_factory=factory,
        optimizer=optimizer,
        optimizer_kwargs=optimizer_kwargs,
        negative_sampler=AxiomNegativeSampler if settings.uses_axiom_negatives else "basic",
        negative_sampler_kwargs=sampler_kwargs,
        automatic_memory_optimization=False,
    )
    batch_size = int(np.clip(len(graph.triples) // _MIN_BATCHES_PER_EPOCH, 2, _MAX_BATCH_SIZE))
    callback = _EpochCallback(settings, on_progress, validator)
    # PyKEEN creates the checkpoint directory even if it writes no checkpoint.
    with fork_torch_rng(rng), tempfile.TemporaryDirectory() as checkpoint_directory:
        try:
            loop.train(
                factory,
                num_epochs=settings.epochs,
                batch_size=batch_size,
                callbacks=callback,
                checkpoint_directory=checkpoint_directory,
                use_tqdm=False,
                pin_memory=False,
            )
        except NonFiniteLossError:
            raise create_divergence_error(settings) from None
    callback.early_stopping.restore_best_weights(model)
    return model.eval(), callback.early_stopping.results
