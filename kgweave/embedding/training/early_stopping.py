"""Early stopping on the mean reciprocal rank (MRR) of validation data."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor, nn

from kgweave.embedding.settings import Settings

Validator = Callable[[Any], float]
"""Returns the MRR of a model on the validation triples."""


class ValidationResult(NamedTuple):
    epoch: float
    mrr: float


class EarlyStopping:
    """Records the validation results of one run, and the weights of the best one.

    It holds no `Validator`, so that it can be pickled in a checkpoint.
    """

    def __init__(self, settings: Settings) -> None:
        self.results: list[ValidationResult] = []
        self._validation_count, self._patience = settings.validation_count, settings.patience
        self._best_weights: dict[str, Tensor] = {}

    @property
    def should_stop(self) -> bool:
        """Whether the last `patience` results brought no improvement. There must be a result."""
        return self._count_results_since_best() >= self._patience

    def is_due(self, step: int, step_count: int) -> bool:
        """Return whether to validate after `step` of `step_count` steps, counted from 1."""
        current = step * self._validation_count // step_count
        previous = (step - 1) * self._validation_count // step_count
        return current > previous

    def record_result(self, model: nn.Module, epoch: float, mrr: float) -> None:
        """Append a result, and copy the weights of `model` if it is the best so far."""
        self.results.append(ValidationResult(round(epoch, 1), mrr))
        if self._count_results_since_best() == 0:
            self._best_weights = deepcopy(model.state_dict())

    def restore_best_weights(self, model: nn.Module) -> None:
        """Load the weights of the best result into `model`, if there is any result."""
        if self.results:
            model.load_state_dict(self._best_weights)

    def _count_results_since_best(self) -> int:
        return len(self.results) - 1 - int(np.argmax([result.mrr for result in self.results]))
