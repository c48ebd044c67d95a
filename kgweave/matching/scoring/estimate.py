"""Estimate precision and recall from anchors that the model did not learn from."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from kgweave.matching.clustering.assignment import assign_one_to_one
from kgweave.matching.scoring.adapter import build_choices, fit_adapter
from kgweave.matching.scoring.holdout import Holdout
from kgweave.matching.scoring.model import MatchModel
from kgweave.matching.settings import MatcherSettings
from kgweave.records.run import Estimate
from kgweave.runtime.parallel import parallel_map
from kgweave.utils.arrays import BoolArray, FloatArray, IntArray

_INTERVAL_TAILS = np.array([0.025, 0.975])


class HoldoutScores(NamedTuple):
    """The confidences that the entities of some held-out anchors were given."""

    anchor_count: int
    true_confidences: FloatArray
    false_confidences: FloatArray
    false_weights: FloatArray
    """How many false links each of `false_confidences` stands for."""


def score_holdout(holdout: Holdout, model: MatchModel) -> list[HoldoutScores]:
    """Score the examples as links would be scored, each fold with its own adapter of `model`."""
    holdout = holdout.drop_hopeless()
    log_odds = [model.predict_log_odds_by_adapter(c) for c in (holdout.present, holdout.removed)]
    folds = _assign_folds(holdout, len(log_odds[0]))
    return [
        score_fold(holdout, folds == fold, rows)
        for fold, rows in enumerate(zip(*log_odds, strict=True))
    ]


def _assign_folds(holdout: Holdout, fold_count: int) -> IntArray:
    return np.arange(holdout.examples.size) % fold_count


def score_fold(
    holdout: Holdout, is_tested: BoolArray, log_odds: Sequence[FloatArray]
) -> HoldoutScores:
    """`log_odds` has those of `holdout.present`, and those of `holdout.removed`."""
    examples, confidences, weights = holdout.examples.take(is_tested), [], []
    true_confidences = np.zeros(0)
    for candidates, row in zip((holdout.present, holdout.removed), log_odds, strict=True):
        pairs, probability = assign_one_to_one(candidates.pairs, row)
        is_true = pairs.isin(examples)
        true_confidences = np.append(true_confidences, probability[is_true])
        for side, entities in enumerate(pairs):
            # A false link has two entities, and is seen from both.
            entity_weights = np.zeros(max(entities.max(initial=0), examples[side].max()) + 1)
            ratios = holdout.unmatched_ratios[side][is_tested]
            entity_weights[examples[side]] = 0.5 * (ratios if candidates is holdout.removed else 1)
            mask = ~is_true & (entity_weights[entities] > 0)
            confidences.append(probability[mask])
            weights.append(entity_weights[entities[mask]])
    return HoldoutScores(
        examples.size, true_confidences, *map(np.concatenate, (confidences, weights))
    )


def cross_validate(
    holdout: Holdout, model: MatchModel, settings: MatcherSettings, rng: np.random.Generator
) -> tuple[list[HoldoutScores], MatchModel]:
    """Score each example with an adapter that did not learn from it, if `model` has an adapter.

    Also return `model` with those adapters, because the mean of several has less variance than one.
    """
    if not model.adapters:
        return score_holdout(holdout, model), model
    choices, rngs = build_choices(holdout, model), rng.spawn(settings.fold_count)
    folds = _assign_folds(holdout, settings.fold_count)
    adapters = parallel_map(
        lambda fold: fit_adapter(choices, folds != fold, settings, rngs[fold]),
        range(settings.fold_count),
    )
    scores = score_holdout(holdout, replace(model, adapters=tuple(adapters)))
    return scores, replace(model, adapters=(*model.adapters, *adapters))


def compute_estimate(
    scores: Sequence[HoldoutScores], link_confidences: FloatArray, threshold: float
) -> Estimate | None:
    """`link_confidences` are those of the pairs that are no anchors."""
    if not scores:
        return None
    anchor_count = sum(fold.anchor_count for fold in scores)
    true_count = sum(int(np.sum(fold.true_confidences >= threshold)) for fold in scores)
    false_weights = np.concatenate(
        [f.false_weights[f.false_confidences >= threshold] for f in scores]
    )
    recall_interval = _compute_interval(true_count, anchor_count - true_count)
    precision = precision_interval = None
    if true_count + len(false_weights):
        false_count = float(false_weights.sum())
        precision = round(true_count / (true_count + false_count), 4)
        low, high = _compute_interval(true_count, false_count)
        # Anchors may be easier than other links, and cannot show near-twins, so the interval also
        # covers what the confidences of the links themselves predict.
        if len(links := link_confidences[link_confidences >= threshold]):
            low, high = min(low, float(links.mean())), max(high, float(links.mean()))
        precision_interval = round(low, 4), round(high, 4)
    recall = round(true_count / anchor_count, 4)
    return Estimate(anchor_count, precision, recall, precision_interval, recall_interval)


def _compute_interval(successes: float, failures: float) -> tuple[float, float]:
    """Return the 95% Clopper-Pearson interval of a rate."""
    low = betaincinv(successes, failures + 1, _INTERVAL_TAILS[0]) if successes else 0
    high = betaincinv(successes + 1, failures, _INTERVAL_TAILS[1]) if failures else 1
    return round(float(low), 4), round(float(high), 4)
