"""Adapt the scorer to a source with many duplicates, by what its clusters say about their pairs.

Two records that have little in common are often each like a third. So the pairs within a cluster
show how far copies differ in this source, and the pairs between two unlike clusters show how alike
different things are. That needs many clusters of three or more, so a clean source is not adapted.
"""

from dataclasses import replace

import numpy as np

from kgweave.matching.comparison.base import OUTCOME_COUNT
from kgweave.matching.scoring.candidates import Candidates
from kgweave.matching.scoring.columns import stack_varying_columns
from kgweave.matching.scoring.model import MatchModel, Residual
from kgweave.matching.scoring.regression import fit_offset_regression, standardize_columns
from kgweave.matching.settings import MatcherSettings
from kgweave.records.pairs import Pairs
from kgweave.utils.arrays import BoolArray, FloatArray, IntArray

_BIAS_STD = 5


def fit_to_clusters(
    candidates: Candidates,
    clusters: IntArray,
    model: MatchModel,
    settings: MatcherSettings,
    rng: np.random.Generator,
) -> MatchModel:
    """Return `model` with corrections that are fitted on the previous round's `clusters`."""
    labels, is_labeled = _label_pairs(candidates, clusters, settings)
    if not is_labeled.any():
        return model
    rows = np.sort(
        rng.permutation(np.flatnonzero(is_labeled))[: settings.self_training_sample_size]
    )
    sample = candidates.take(rows)
    encoding = model.encode(sample)
    indicators, cell_ids = _encode_outcomes(sample.outcomes)
    names, features = stack_varying_columns([encoding.inputs])
    matrix = np.hstack([features, indicators])
    standardization = standardize_columns(
        matrix, matrix.mean(axis=0), settings.cluster_training_weight_std, _BIAS_STD
    )
    coefficients = fit_offset_regression(matrix, encoding.log_odds, labels[rows])
    weights, bias = standardization.restore_weights(coefficients)
    residual = Residual.from_linear(names, weights[: len(names)], bias)
    outcome_weights = np.zeros((len(candidates.fields), OUTCOME_COUNT + 1), dtype=np.float32)
    outcome_weights[np.divmod(cell_ids, OUTCOME_COUNT)] = weights[len(names) :]
    return replace(model, adapters=(residual,), outcome_weights=outcome_weights)


def _label_pairs(
    candidates: Candidates, clusters: IntArray, settings: MatcherSettings
) -> tuple[BoolArray, BoolArray]:
    """Mark the pairs within a cluster, and those whose label is known.

    Two clusters that are somewhat alike may be fragments of one, so their pairs have no label. Nor
    has a new pair within a cluster, which may be about to show that the cluster is false.
    """
    pairs, is_scored = candidates.pairs, np.isfinite(candidates.previous_log_odds)
    log_odds = candidates.previous_log_odds[is_scored]
    labels = clusters[pairs.left] == clusters[pairs.right]
    if np.sum(np.bincount(clusters) > 2) < settings.min_training_clusters:
        return labels, np.zeros(pairs.size, dtype=bool)
    cluster_pairs = Pairs(*np.sort(clusters[np.array(pairs)], axis=0))
    groups = np.unique(cluster_pairs.to_keys(), return_inverse=True)[1]
    margins = np.bincount(groups[is_scored], log_odds - settings.max_unlike_log_odds, len(groups))
    return labels, (labels & is_scored) | (~labels & (margins[groups] < 0))


def _encode_outcomes(outcomes: IntArray) -> tuple[FloatArray, IntArray]:
    """Return a column of indicators for each field and outcome that occurs, and its flat index."""
    fields, rows = np.nonzero(outcomes >= 0)
    cell_ids, columns = np.unique(fields * OUTCOME_COUNT + outcomes[fields, rows], False, True)
    indicators = np.zeros((outcomes.shape[1], len(cell_ids)), dtype=np.float32)
    indicators[rows, columns] = 1
    return indicators, cell_ids
