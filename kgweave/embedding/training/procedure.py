"""Train a model from scratch: the TransE warm-up, then the main phase with early stopping."""

import logging
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from kgweave.embedding.models.factory import create_model
from kgweave.embedding.models.grouped_models import TransR
from kgweave.embedding.settings import Settings
from kgweave.embedding.training.early_stopping import EarlyStopping, ValidationResult, Validator
from kgweave.embedding.training.trainer import Trainer
from kgweave.embedding.training.warm_up import create_warm_up_trainer, initialize_from_warm_up
from kgweave.errors import TrainingError, UsageError
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.runtime.checkpoints import Checkpoints
from kgweave.runtime.progress import ProgressCallback, ignore_progress, scale_progress

_CHECKPOINT_STEP = "the first epochs"
"""The manifest and the summary of a resumed run show this name."""

logger = logging.getLogger(__name__)


class TrainingResult(NamedTuple):
    trainer: Trainer
    """Holds the model, on the CPU, and can continue to train it."""
    validation_results: list[ValidationResult]


@dataclass
class TrainingState:
    """Everything that an interrupted run needs to resume. It is the content of a checkpoint."""

    trainer: Trainer
    warm_up_trainer: Trainer | None
    """None if the model has no warm-up, or has completed it."""
    early_stopping: EarlyStopping
    step: int = 0
    """The number of completed steps of the current phase."""

    @classmethod
    def from_trainer(cls, trainer: Trainer) -> "TrainingState":
        """Return the state before the first step."""
        return cls(trainer, create_warm_up_trainer(trainer), EarlyStopping(trainer.settings))

    def run_warm_up(
        self,
        device: str = "cpu",
        on_progress: ProgressCallback = ignore_progress,
        checkpoints: Checkpoints | None = None,
    ) -> None:
        """Complete the warm-up and initialize the model from it, if that remains to be done."""
        if self.warm_up_trainer is None:
            return
        epochs = self.trainer.settings.warm_up_epochs
        self._run_phase(self.warm_up_trainer, epochs, device, on_progress, checkpoints)
        initialize_from_warm_up(self.trainer, self.warm_up_trainer)
        self.warm_up_trainer, self.step = None, 0

    def run_to_completion(
        self,
        device: str,
        on_progress: ProgressCallback,
        checkpoints: Checkpoints | None,
        validator: Validator | None,
    ) -> TrainingResult:
        """Complete both phases, and restore the weights that `validator` rated best."""
        trainer, settings = self.trainer, self.trainer.settings
        warm_up_epochs = settings.warm_up_epochs if isinstance(trainer.model, TransR) else 0
        warm_up_fraction = warm_up_epochs / max(warm_up_epochs + settings.epochs, 1)
        self.run_warm_up(device, scale_progress(on_progress, 0, warm_up_fraction), checkpoints)
        on_main_progress = scale_progress(on_progress, warm_up_fraction, 1)
        self._run_phase(trainer, settings.epochs, device, on_main_progress, checkpoints, validator)
        self.early_stopping.restore_best_weights(trainer.model)
        return TrainingResult(trainer, self.early_stopping.results)

    def _run_phase(
        self,
        trainer: Trainer,
        epochs: int,
        device: str,
        on_progress: ProgressCallback,
        checkpoints: Checkpoints | None,
        validator: Validator | None = None,
    ) -> None:
        """Run the remaining steps of `trainer` on `device`, and leave its model on the CPU."""
        step_count, early_stopping = trainer.count_steps(epochs), self.early_stopping
        steps_per_epoch = trainer.steps_per_epoch
        trainer.move_to_device(device)
        for step in trainer.run_steps(step_count, start_step=self.step):
            self.step = step
            on_progress(step / step_count)
            if validator and early_stopping.is_due(step, step_count):
                trainer.move_to_device("cpu")
                mrr = validator(trainer.model)
                early_stopping.record_result(trainer.model, step / steps_per_epoch, mrr)
                if early_stopping.should_stop:
                    break
            if checkpoints and step % steps_per_epoch == 0 and checkpoints.is_due:
                trainer.move_to_device("cpu")
                trainer.reset_epoch()
                checkpoints.save(_CHECKPOINT_STEP, self)
            trainer.move_to_device(device)
        trainer.move_to_device("cpu")


def train_model(
    graph: KnowledgeGraph,
    model_name: str,
    settings: Settings,
    rng: np.random.Generator,
    on_progress: ProgressCallback = ignore_progress,
    *,
    validator: Validator | None = None,
    device: str = "cpu",
    checkpoints: Checkpoints | None = None,
) -> TrainingResult:
    """Create the model `MODELS[model_name]`, and train it on `graph`.

    Args:
        graph: The triples and the axioms.
        model_name: A key of `MODELS`.
        settings: The hyperparameters.
        rng: The generator for all random draws.
        on_progress: Receives the completed fraction of the steps.
        validator: Enables early stopping.
        device: "cpu", "cuda", "cuda:N", or "auto", which falls back to the CPU if the GPU fails.
        checkpoints: Where to resume from, and to save the state between epochs.

    Raises:
        UsageError: `device` does not exist.
        TrainingError: The loss diverges, or the GPU that `device` names fails.
    """

    def train_on_device(device_name: str) -> TrainingResult:
        state: TrainingState | None = checkpoints.load(_CHECKPOINT_STEP) if checkpoints else None
        if state is None:
            model = create_model(graph, model_name, settings, rng)
            state = TrainingState.from_trainer(Trainer(model, graph, settings, rng))
        return state.run_to_completion(device_name, on_progress, checkpoints, validator)

    resolved_device, initial_rng_state = resolve_device(device), rng.bit_generator.state
    try:
        return train_on_device(resolved_device)
    except RuntimeError as error:
        # The GPU is out of memory, or too old for this torch. cuBLAS has no exception class.
        if resolved_device == "cpu" or "CUDA" not in str(error):
            raise
        cause = f"the GPU cannot train {model_name}: {str(error).splitlines()[0]}"
        if device != "auto":
            raise TrainingError(f"{cause}; use --device cpu instead of {device}") from None
        logger.warning("%s; falling back to the CPU", cause)
    rng.bit_generator.state = initial_rng_state
    return train_on_device("cpu")


def resolve_device(requested_device: str) -> str:
    """Return `requested_device` or, for "auto", "cuda" if there is a GPU and else "cpu".

    Raises:
        UsageError: The requested GPU does not exist.
    """
    gpu_count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if requested_device == "auto":
        return "cuda" if gpu_count else "cpu"
    if requested_device != "cpu" and (torch.device(requested_device).index or 0) >= gpu_count:
        raise UsageError(
            f"there is no device {requested_device}: torch finds {gpu_count} CUDA GPUs"
        )
    return requested_device
