"""Learn from the pairs that a reviewer has accepted or rejected, however few they are.

A logistic regression on top of the model's log-odds moves them only as far as the decisions show
them to be wrong. So it does not matter how the pairs were chosen for review.
"""

from dataclasses import replace

import numpy as np
from scipy.special import logit

from kgweave.matching.clustering.assignment import assign_one_to_one
from kgweave.matching.scoring.candidates import Candidates
from kgweave.matching.scoring.model import MatchModel, Residual
from kgweave.matching.scoring.regression import fit_offset_regression
from kgweave.matching.settings import MatcherSettings
from kgweave.records.pairs import ScoredPairs
from kgweave.utils.arrays import BoolArray, FloatArray

_MAX_PROBABILITY = 1 - 5e-5
_MIN_PLAUSIBLE_PROBABILITY = 0.05
_MAX_SAMPLE_SIZE = 20_000
_FOLD_COUNT = 5
_STRENGTHS = (2, 4, 8)


def fit_feedback(
    candidates: Candidates, model: MatchModel, decisions: ScoredPairs, settings: MatcherSettings
) -> Residual | None:
    """`decisions` has probability 1 for an accepted pair, and 0 for a rejected one."""
    pairs, is_reviewed = candidates.pairs, candidates.pairs.isin(decisions.pairs)
    if not is_reviewed.any():
        return None
    log_odds = model.predict_log_odds(candidates)
    scored, reviewed = assign_one_to_one(pairs, log_odds), pairs.take(is_reviewed)
    is_accepted = reviewed.isin(decisions.pairs.take(decisions.probability > 0.5))
    sample = np.flatnonzero(is_reviewed | (scored.probability > _MIN_PLAUSIBLE_PROBABILITY))
    inputs = model.encode(candidates.take(sample[:: 1 + len(sample) // _MAX_SAMPLE_SIZE])).inputs
    names, typical = inputs.names, inputs.to_matrix()
    mean, scale = typical.mean(axis=0), settings.feedback_weight_std / (typical.std(axis=0) + 0.05)
    is_near = pairs.mark_touching(reviewed)
    matrix = (model.encode(candidates.take(is_near)).inputs.to_matrix() - mean) * scale
    matrix = np.column_stack([matrix, np.full(len(matrix), settings.feedback_bias_std)])
    contrasts = _subtract_competitors(matrix, scored.take(is_near))[is_reviewed[is_near]]
    offsets = logit(np.clip(scored.probability[is_reviewed], 1e-12, 1 - 1e-12))
    strength = _choose_strength(
        np.array([contrasts, matrix[is_reviewed[is_near]]]),
        np.array([offsets, log_odds[is_reviewed]]),
        is_accepted,
    )
    coefficients = strength * _fit_weights(contrasts, offsets, is_accepted)
    weights = coefficients[:-1] * scale
    bias = coefficients[-1] * settings.feedback_bias_std - mean @ weights
    limit = settings.max_feedback_per_decision * reviewed.size
    value_range = -limit, min(limit, settings.max_feedback_increase)
    return replace(Residual.from_linear(names, weights, bias), value_range=value_range)


def _subtract_competitors(matrix: FloatArray, scored: ScoredPairs) -> FloatArray:
    """Return each row minus the mean of the rows that would replace it.

    An uncertain pair mostly competes with a similar one, so a decision on it says nothing about
    the features that the two share.
    """
    pairs, probability = scored
    weighted = np.column_stack([matrix, np.ones(len(matrix))]) * probability[:, None]
    competitors = -2 * weighted
    for entities in pairs:
        groups = np.unique(entities, return_inverse=True)[1]
        np.add.at(sums := np.zeros_like(weighted), groups, weighted)
        competitors += sums[groups]
    # Each of the two entities can go to one competitor at most.
    normalizers = np.maximum(1 - probability, competitors[:, -1] / 2).clip(1e-9)
    return matrix - competitors[:, :-1] / normalizers[:, None]


def _fit_weights(matrix: FloatArray, offsets: FloatArray, labels: BoolArray) -> FloatArray:
    offsets = np.clip(offsets, -logit(_MAX_PROBABILITY), logit(_MAX_PROBABILITY))
    # A last weight absorbs a general excess of confidence, which says nothing about any feature.
    matrix = np.column_stack([matrix, offsets]).astype(np.float64)
    return fit_offset_regression(matrix, offsets, labels)[:-1]


def _choose_strength(matrices: FloatArray, offsets: FloatArray, labels: BoolArray) -> float:
    """Return a factor on the weights. Above 1 it overturns confident links, so it must be clearly
    better on held-out decisions.

    A link must beat its competitors, and also no link at all. The first axis of `matrices` and
    `offsets` has those two comparisons.
    """
    shifts, folds = np.zeros(offsets.shape), np.arange(len(labels)) % _FOLD_COUNT
    for mask in (folds == fold for fold in range(_FOLD_COUNT)):
        weights = _fit_weights(matrices[0, ~mask], offsets[0, ~mask], labels[~mask])
        shifts[:, mask] = matrices[:, mask] @ weights

    def mark_correct(strength: float) -> BoolArray:
        return np.equal((offsets + strength * shifts > 0).all(axis=0), labels)

    best_strength, was_correct = 1, mark_correct(1)
    for strength in _STRENGTHS:
        is_correct = mark_correct(strength)
        fixed = int(np.sum(is_correct & ~was_correct))
        broken = int(np.sum(was_correct & ~is_correct))
        if fixed - broken > 3 * np.sqrt(fixed + broken):
            best_strength, was_correct = strength, is_correct
    return best_strength
