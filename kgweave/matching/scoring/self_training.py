"""Adapt the pretrained scorer to a job without any known link, by expectation maximization.

An entity that is matched has other candidates, which are certainly false. With the match removed,
they are *decoys*: they show what an entity without a counterpart is offered. A kind of pair that
is more frequent than its decoys explain must mostly be true, and one that is not is false.

No decoy shows a near-twin that only the other source has, such as a spouse. So the result may
raise a pair no higher than `Encoding.max_log_odds`, which the pretrained scorer gives.
"""

from dataclasses import replace

import numpy as np

from kgweave.matching.scoring.candidates import Candidates
from kgweave.matching.scoring.columns import stack_varying_columns
from kgweave.matching.scoring.model import Encoding, MatchModel, Residual
from kgweave.matching.scoring.regression import fit_offset_regression, standardize_columns
from kgweave.matching.settings import MatcherSettings
from kgweave.runtime.parallel import run_parallel
from kgweave.utils.arrays import BoolArray, FloatArray

_MIN_WEIGHT = 0.003
_MAX_LOG_ODDS = 25


def fit_self_training(
    candidates: Candidates, is_open: BoolArray, model: MatchModel, settings: MatcherSettings
) -> Residual | None:
    """`is_open` marks the pairs without an anchor. `model` has no `self_trained` residual yet."""
    if np.sum(candidates.previous_probability[is_open] > 0.5) < settings.min_self_training_matches:
        return None
    # Without the features, because copying them for all pairs would take longer than the fit.
    all_candidates, candidates = candidates, replace(candidates, features={}).take(is_open)
    pairs, probability = candidates.pairs, candidates.previous_probability
    open_rows = np.flatnonzero(is_open)
    is_match = probability > 0.5
    availability = candidates.compute_availability()
    is_plausible = candidates.previous_log_odds > settings.min_self_training_log_odds
    is_target = is_plausible & (availability[0] * availability[1] > _MIN_WEIGHT)
    decoy_weights = _compute_decoy_weights(candidates, is_match, availability, model, settings)
    decoy_weights *= is_plausible
    is_decoy = decoy_weights > _MIN_WEIGHT
    stride = 1 + int(is_target.sum() + is_decoy.sum()) // settings.self_training_sample_size
    is_sampled = pairs.left % stride == 0
    is_target, is_decoy = is_target & is_sampled, is_decoy & is_sampled
    if not is_target.any():
        return None

    def encode_decoys() -> Encoding:
        is_near = pairs.mark_touching(pairs.take(is_decoy)) & ~is_match
        near = all_candidates.take_with_margins(open_rows[is_near], is_decoy[is_near])
        return model.encode(near)

    targets, decoys = run_parallel(
        lambda: model.encode(all_candidates.take(open_rows[is_target])), encode_decoys
    )
    posterior, entities = probability[is_target], pairs.left[is_target]
    names, matrix = stack_varying_columns([targets.inputs, decoys.inputs])
    center = (posterior / max(posterior.sum(), 1)).astype(np.float32) @ matrix[: len(posterior)]
    standardization = standardize_columns(
        matrix, center, settings.self_training_weight_std, settings.self_training_bias_std
    )
    offsets = np.concatenate([targets.log_odds, decoys.log_odds])
    labels = np.arange(len(matrix)) < len(posterior)
    coefficients: FloatArray = np.zeros(matrix.shape[1])
    for _ in range(settings.self_training_iterations):
        row_weights = np.concatenate([posterior, decoy_weights[is_decoy]])
        row_weights *= row_weights > _MIN_WEIGHT
        coefficients = fit_offset_regression(matrix, offsets, labels, row_weights, coefficients)
        log_odds = targets.add_correction(matrix[: len(posterior)] @ coefficients.astype("f4"))
        odds = np.exp(log_odds.clip(max=_MAX_LOG_ODDS)) * availability[1][is_target]
        posterior = odds / (1 + np.bincount(entities, odds)[entities])
    return Residual.from_linear(names, *standardization.restore_weights(coefficients))


def _compute_decoy_weights(
    candidates: Candidates,
    is_match: BoolArray,
    availability: list[FloatArray],
    model: MatchModel,
    settings: MatcherSettings,
) -> FloatArray:
    """Return for each pair how many false pairs of two unmatched entities it stands for."""
    pairs, probability = candidates.pairs, candidates.previous_probability
    weights = np.zeros(pairs.size)
    for side, entities in enumerate(pairs):
        groups, sizes = model.prior.groups[side][entities].clip(0), model.prior.group_sizes[side]
        match_counts = np.bincount(groups, probability * is_match, len(sizes))
        # The sum of all probabilities would feed back: fewer decoys raise the weak pairs, which
        # then leave fewer unmatched entities.
        unmatched_counts = sizes - match_counts
        ratios = np.clip((unmatched_counts + 1) / (match_counts + 1), *settings.decoy_ratio_range)
        is_matched = np.bincount(entities, probability * is_match)[entities]
        # A false pair has two entities, and is seen from both.
        weights += is_matched * ratios[groups] * availability[1 - side] / 2
    return weights * ~is_match
