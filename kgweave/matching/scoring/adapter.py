"""Adapt the pretrained scorer to a job, by a residual network that is fitted on anchors.

Each entity of an anchor chooses among its candidates and "no counterpart", by a softmax. Where the
scorer is right already, the gradient is 0, so the anchors cannot unlearn what they do not show.
The network is trained by a numba kernel, because `--links-only` must not import torch.
"""

import math
from typing import NamedTuple

import numpy as np

from kgweave.matching.scoring.candidates import Candidates
from kgweave.matching.scoring.columns import stack_varying_columns
from kgweave.matching.scoring.holdout import Holdout
from kgweave.matching.scoring.model import Encoding, MatchModel, Residual
from kgweave.matching.settings import MatcherSettings
from kgweave.runtime.jit import compile_kernel, prefetch_range
from kgweave.runtime.parallel import parallel_map
from kgweave.utils.arrays import BoolArray, FloatArray, IntArray

_MAX_OPTIONS = 8
_CHOICES_PER_BATCH = 96
_MAX_EPOCHS = 30
_MIN_AVAILABILITY = 0.003
_MAX_LOG_ODDS = 60


class Choices(NamedTuple):
    """The training data. Each choice is that of one entity of one example."""

    names: list[str]
    matrix: FloatArray
    """A row per candidate. The first column is 1, and one per name follows."""
    rows: IntArray
    """Shape (choices, options): the rows of `matrix`, followed by -1 for padding."""
    offsets: FloatArray
    """Shape (choices, options): the pretrained log-odds, less the competition of other entities."""
    is_true: BoolArray
    """Shape (choices, options). If no option is true, the answer is "no counterpart"."""
    weights: FloatArray
    example_ids: IntArray


def build_choices(holdout: Holdout, model: MatchModel) -> Choices:
    examples, parts, row_count = holdout.examples, [], 0

    def encode_options(candidates: Candidates) -> tuple[BoolArray, Encoding]:
        mask = candidates.pairs.mark_touching(examples)
        return mask, model.encode(candidates.take(mask))

    variants = holdout.present, holdout.removed
    encoded = parallel_map(encode_options, variants)
    for candidates, (mask, encoding) in zip(variants, encoded, strict=True):
        pairs, availability = candidates.pairs.take(mask), candidates.compute_availability()
        is_true = pairs.isin(examples)
        for side, entities in enumerate(pairs):
            offsets = encoding.log_odds + np.log(
                availability[1 - side][mask].clip(_MIN_AVAILABILITY)
            )
            order = np.lexsort((-offsets, ~is_true, entities))
            starts, stops = (
                np.searchsorted(entities[order], examples[side], s) for s in ("left", "right")
            )
            example_ids = np.flatnonzero(stops > starts)
            indices = starts[example_ids, None] + np.arange(_MAX_OPTIONS)
            is_option = indices < stops[example_ids, None]
            rows = order[np.where(is_option, indices, 0)]
            ratios = holdout.unmatched_ratios[side][example_ids]
            parts.append(
                (
                    np.where(is_option, rows + row_count, -1),
                    offsets[rows].astype(np.float32),
                    is_true[rows] & is_option,
                    (ratios if candidates is holdout.removed else np.ones_like(ratios)) / 2,
                    example_ids,
                )
            )
        row_count += pairs.size
    names, matrix = stack_varying_columns([encoding.inputs for _, encoding in encoded])
    return Choices(names, matrix, *map(np.concatenate, zip(*parts, strict=True)))


def fit_adapter(
    choices: Choices, is_used: BoolArray, settings: MatcherSettings, rng: np.random.Generator
) -> Residual:
    """Fit by Adam, on the choices of the examples that `is_used` marks."""
    indices = np.flatnonzero(is_used[choices.example_ids])
    width, units = len(choices.names) + 1, settings.adapter_hidden_units
    # The biases, then the weights of each input, and then the output weights of the hidden units.
    parameters = np.zeros((width + 1, units + 1), np.float32)
    parameters[:-1, 1:] = rng.standard_normal((width, units)) / np.sqrt(width)
    biases, weights, output_weights = parameters[0], parameters[1:-1], parameters[-1, 1:]
    if not len(indices):
        return Residual(choices.names, weights, biases, output_weights)
    center = choices.matrix[choices.rows[indices, 0]].mean(axis=0)
    center[0] = 0
    matrix = choices.matrix - center
    total_weight, batch_size = choices.weights[indices].sum(), min(_CHOICES_PER_BATCH, len(indices))
    step_count = min(settings.adapter_steps, _MAX_EPOCHS * -(-len(indices) // batch_size))
    batches = rng.choice(
        indices, (step_count, batch_size), p=choices.weights[indices] / total_weight
    )
    steps = np.arange(1, step_count + 1)
    rates = settings.adapter_learning_rate * np.minimum(1, 2.05 - 2 * steps / step_count)
    rates *= (1 - 0.999**steps) ** 0.5 / (1 - 0.9**steps)
    inputs = np.empty((batch_size * choices.rows.shape[1], width), np.float32)
    values = np.empty((len(inputs), units + 1), np.float32)
    gradient, mean, square = np.zeros((3, *parameters.shape), np.float32)
    data = matrix, choices.rows[batches], choices.offsets[batches], choices.is_true[batches]
    penalty = float(settings.adapter_penalty / total_weight)
    _run_adam(*data, rates, penalty, inputs, values, gradient, mean, square, parameters)
    return Residual(choices.names, weights, biases - center[1:] @ weights, output_weights)


@compile_kernel
def _run_adam(
    matrix: FloatArray,
    rows: IntArray,
    offsets: FloatArray,
    is_true: BoolArray,
    rates: FloatArray,
    penalty: float,
    inputs: FloatArray,
    values: FloatArray,
    gradient: FloatArray,
    mean: FloatArray,
    square: FloatArray,
    parameters: FloatArray,
) -> None:
    """Train `parameters` in place. The five arguments before it are buffers.

    `rows`, `offsets` and `is_true` have shape (steps, choices, options). In numpy, the many small
    operations of a step would each wait for the GIL.
    """
    (step_count, choice_count, option_count), width = rows.shape, matrix.shape[1]
    unit_count = np.uint64(parameters.shape[1])  # numba checks a signed index for a negative one
    for step in range(step_count):
        row_count = 0
        for choice in range(choice_count):
            for option in range(option_count):
                ahead = rows[step, min(choice + 1, choice_count - 1), option] * width
                prefetch_range(matrix, ahead, ahead + width)
                row = rows[step, choice, option]
                if row >= 0:
                    for column in range(width):
                        inputs[row_count, column] = matrix[row, column]
                    row_count += 1
        np.dot(inputs[:row_count], parameters[:-1], values[:row_count])
        for unit in range(unit_count):
            gradient[-1, unit] = 0
        stop = 0
        for choice in range(choice_count):
            start, total = stop, np.float32(1)
            for option in range(option_count):
                stop += rows[step, choice, option] >= 0
            for row in range(start, stop):
                log_odds = values[row, 0] + offsets[step, choice, row - start]
                for unit in range(np.uint64(1), unit_count):
                    log_odds += max(values[row, unit], np.float32(0)) * parameters[-1, unit]
                values[row, 0] = math.exp(min(max(log_odds, -_MAX_LOG_ODDS), _MAX_LOG_ODDS))
                total += values[row, 0]
            # From here on, `values` holds the derivatives of the loss.
            for row in range(start, stop):
                is_answer = np.float32(is_true[step, choice, row - start])
                slope = (values[row, 0] / total - is_answer) / np.float32(choice_count)
                values[row, 0] = slope
                for unit in range(np.uint64(1), unit_count):
                    error = slope * np.float32(values[row, unit] > 0)
                    gradient[-1, unit] += error * values[row, unit]
                    values[row, unit] = error * parameters[-1, unit]
        np.dot(inputs[:row_count].T, values[:row_count], gradient[:-1])
        for row in range(len(parameters)):
            for unit in range(unit_count):
                change = gradient[row, unit] + np.float32(penalty) * parameters[row, unit]
                mean[row, unit] += np.float32(0.1) * (change - mean[row, unit])
                square[row, unit] += np.float32(0.001) * (change * change - square[row, unit])
                scale = np.sqrt(square[row, unit]) + np.float32(1e-6)
                parameters[row, unit] -= np.float32(rates[step]) * mean[row, unit] / scale
