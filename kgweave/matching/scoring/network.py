"""The pretrained scorer: a small monotone network, whose weights are package data.

A first network turns each outcome and its statistics into support and conflict, which are summed
over a pair's fields. A second one reads those sums and the features. `benchmarks/train_scorer.py`
reproduces the weights from generated graphs.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import safe_open

from kgweave.matching.comparison.base import MIN_CONFLICT_LEVEL, Arrays
from kgweave.matching.scoring.columns import InputColumns
from kgweave.matching.scoring.outcomes import Cells
from kgweave.utils.arrays import FloatArray, IntArray, NamedArrays, compute_log1p

WEIGHTS_PATH = Path(str(files("kgweave.matching.scoring") / "scorer.safetensors"))
DUPLICATE_WEIGHTS_PATH = WEIGHTS_PATH.with_name("duplicate_scorer.safetensors")
"""For pairs within one source. `benchmarks/train_duplicate_scorer.py` reproduces them."""


class ScorerInputs(NamedTuple):
    features: Arrays
    cells: Cells


@dataclass(frozen=True, eq=False)
class PretrainedScorer:
    feature_names: list[str]
    """By row of `weights["input.weight"]`. The rows of the summed outcomes follow."""
    weights: NamedArrays

    def pool_cells(self, cells: Cells) -> FloatArray:
        """Return for each pair the support of its outcomes, followed by their conflict."""
        weights = self.weights
        hidden = np.maximum(cells.features @ weights["cell.weight"] + weights["cell.bias"], 0)
        outputs = hidden @ weights["pool.weight"] + weights["pool.bias"]
        # The softplus, for which `np.logaddexp` is slower.
        outputs = np.maximum(outputs, 0) + compute_log1p(np.exp(-np.abs(outputs)))
        outputs *= compute_gates(cells.levels, outputs.shape[1])
        return compute_log1p(cells.incidence @ outputs)

    @cached_property
    def pooled_names(self) -> list[str]:
        """The names of the columns that `pool_cells` returns."""
        return [f"pooled_{index}" for index in range(len(self.weights["pool.bias"]))]

    def predict_log_odds(self, inputs: InputColumns) -> FloatArray:
        """Return shape (2, pairs): the log-odds of a match against any other pair, and against a
        near-twin that has no counterpart. It reads `feature_names` and `pooled_names`.
        """
        weights = self.weights
        first_layer = inputs.select_weights(
            self.feature_names + self.pooled_names,
            np.hstack([weights["input.weight"], weights["linear.weight"]]),
        )
        biases = np.append(weights["input.bias"], weights["output.bias"])
        log_odds = np.empty((len(weights["output.bias"]), inputs.pair_count), np.float32)
        for block, values in inputs.apply_linear_layer(first_layer, biases):
            hidden, linear = values[: -len(log_odds)], values[-len(log_odds) :]
            hidden = weights["hidden.weight"].T @ _apply_activation(hidden)
            hidden += weights["hidden.bias"][:, None]
            log_odds[:, block] = weights["output.weight"].T @ _apply_activation(hidden) + linear
        return log_odds


def compute_gates(levels: IntArray, width: int) -> FloatArray:
    """Return a mask of shape (cells, width). Equal values give no conflict, and unrelated values no
    support.
    """
    gates = np.column_stack([levels < MIN_CONFLICT_LEVEL, levels > 0])
    return np.repeat(gates, width // 2, axis=1).astype(np.float32)


def _apply_activation(values: FloatArray) -> FloatArray:
    """Half of the units are convex and half concave. With non-negative weights after them, they
    can approximate any monotone function. `values` has shape (units, pairs).
    """
    half = len(values) // 2
    np.maximum(values[:half], 0, out=values[:half])
    np.minimum(values[half:], 0, out=values[half:])
    return values


@cache
def load_scorer(path: Path = WEIGHTS_PATH) -> PretrainedScorer:
    with safe_open(path, "numpy") as archive:
        weights = {name: archive.get_tensor(name) for name in archive.keys()}  # noqa: SIM118
        return PretrainedScorer(archive.metadata()["features"].split(), weights)
