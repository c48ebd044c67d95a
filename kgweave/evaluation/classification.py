"""Triple classification: accept a triple whose score reaches the threshold of its relation."""

import numpy as np

from kgweave.embedding.known_triples import KnownTriples
from kgweave.utils.arrays import BoolArray, FloatArray, IntArray, group_indices

_ATTEMPTS_PER_POOL = 16


def corrupt_triples(
    triples: IntArray,
    training_triples: IntArray,
    known_triples: KnownTriples,
    entity_count: int,
    rng: np.random.Generator,
) -> IntArray:
    """Replace the head or the tail of each of the (n, 3) `triples`, so that it is not known.

    As in Socher et al. (2013), the replacement occurs on the same side of the same relation in
    `training_triples`. If all such draws give known triples, it is any entity. A triple for which
    that fails too is omitted from the result.
    """
    corrupted, is_pending = triples.copy(), np.ones(len(triples), dtype=bool)
    training_rows = dict(group_indices(training_triples[:, 1]))
    for relation, rows in group_indices(triples[:, 1]):
        pools = [np.unique(training_triples[training_rows[relation], column]) for column in (0, 2)]
        for attempt in range(2 * _ATTEMPTS_PER_POOL):
            rows = rows[is_pending[rows]]
            if not len(rows):
                break
            heads, tails = (
                rng.choice(pool if attempt < _ATTEMPTS_PER_POOL else entity_count, len(rows))
                for pool in pools
            )
            corrupt_tail = rng.random(len(rows)) < 0.5
            corrupted[rows] = triples[rows]
            corrupted[rows, 2 * corrupt_tail] = np.where(corrupt_tail, tails, heads)
            is_pending[rows] = known_triples.contains_triples(corrupted[rows])
    return corrupted[~is_pending]


def fit_thresholds(
    relations: IntArray, scores: FloatArray, labels: BoolArray, relation_count: int
) -> FloatArray:
    """Return the (relation_count,) thresholds that classify n labeled triples most accurately.

    `relations`, `scores` and `labels` have shape (n,). A relation that lacks positive or negative
    examples gets the best threshold for all triples.
    """
    thresholds = np.full(relation_count, _find_best_threshold(scores, labels))
    for relation, rows in group_indices(relations):
        if labels[rows].any() and not labels[rows].all():
            thresholds[relation] = _find_best_threshold(scores[rows], labels[rows])
    return thresholds


def _find_best_threshold(scores: FloatArray, labels: BoolArray) -> float:
    values, value_indices = np.unique(scores.astype(np.float64), return_inverse=True)
    # The change in the number of correct decisions if all scores up to a value are rejected.
    gains = np.cumsum(np.bincount(value_indices, np.where(labels, -1, 1), len(values)))
    thresholds = np.concatenate([[-np.inf], (values[:-1] + values[1:]) / 2, [np.inf]])
    return float(thresholds[np.argmax(np.append(0, gains))])
