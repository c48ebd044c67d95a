"""Logistic regression with offsets. scikit-learn has none, and takes a second to import."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from kgweave.runtime.parallel import parallel_map
from kgweave.utils.arrays import BoolArray, FloatArray, split_into_blocks

_MAX_NEWTON_STEPS = 50
_MIN_NEWTON_DECREMENT = 1e-2
_MIN_CURVATURE = 1e-4
_ROWS_PER_TASK = 4096


class Standardization(NamedTuple):
    """A change of the columns of a matrix, which sets the prior of each weight in a regression."""

    center: FloatArray
    scales: FloatArray

    def restore_weights(self, coefficients: FloatArray) -> tuple[FloatArray, float]:
        """Return the weights of the original columns after the first, and the bias."""
        weights = coefficients * self.scales
        return weights[1:], weights[0] - self.center @ weights


def standardize_columns(
    matrix: FloatArray, center: FloatArray, weight_std: float, bias_std: float
) -> Standardization:
    """Center and scale `matrix` in place. Its first column is 1, and is only scaled."""
    center = np.append(np.float32(0), center[1:])
    scales = np.full(len(center), weight_std, np.float32)
    scales[0] = bias_std
    matrix -= center
    matrix *= scales
    return Standardization(center, scales)


def fit_offset_regression(
    matrix: FloatArray,
    offsets: FloatArray,
    labels: BoolArray | FloatArray,
    row_weights: FloatArray | float = 1,
    initial: FloatArray | None = None,
) -> FloatArray:
    """Return the coefficients of the columns of `matrix`, by Newton's method from `initial`.

    The log-odds of a row are its offset plus its product with the coefficients. Each coefficient
    has a standard normal prior, so the scale of a column sets how far it can move.
    """
    coefficients = np.zeros(matrix.shape[1]) if initial is None else initial
    blocks = list(split_into_blocks(len(matrix), _ROWS_PER_TASK))

    def compute_loss(coefficients: FloatArray, log_odds: FloatArray) -> float:
        losses = row_weights * (np.logaddexp(0, log_odds) - labels * log_odds)
        return float(losses.sum() + coefficients @ coefficients / 2)

    def multiply_rows(vector: FloatArray) -> FloatArray:
        return (matrix @ vector.astype(matrix.dtype)).astype(np.float64)

    log_odds = offsets + multiply_rows(coefficients)
    loss = compute_loss(coefficients, log_odds)
    for _ in range(_MAX_NEWTON_STEPS):
        probability = expit(log_odds)
        errors = (row_weights * (probability - labels)).astype(matrix.dtype)
        curvatures = (row_weights * probability * (1 - probability)).astype(matrix.dtype)
        parts = parallel_map(partial(_compute_derivatives, matrix, errors, curvatures), blocks)
        gradient = sum((part[0] for part in parts), coefficients)
        step = np.linalg.solve(sum((part[1] for part in parts), np.eye(len(gradient))), gradient)
        if gradient @ step < _MIN_NEWTON_DECREMENT:
            break
        change = multiply_rows(step)
        while (new_loss := compute_loss(coefficients - step, log_odds - change)) > loss:
            step, change = step / 2, change / 2
        coefficients, log_odds, loss = coefficients - step, log_odds - change, new_loss
    return coefficients


def _compute_derivatives(
    matrix: FloatArray, errors: FloatArray, curvatures: FloatArray, block: slice
) -> tuple[FloatArray, FloatArray]:
    """Return the gradient and the Hessian of the loss of a block of rows.

    Most rows are certain, and add next to nothing to the Hessian.
    """
    rows = block.start + np.flatnonzero(curvatures[block] > _MIN_CURVATURE)
    scaled = matrix.take(rows, axis=0)
    scaled *= np.sqrt(curvatures[rows, None])
    return errors[block] @ matrix[block], scaled.T @ scaled
