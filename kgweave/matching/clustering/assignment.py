"""From the log-odds of single pairs to one-to-one probabilities. An entity may stay unmatched."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from kgweave.records.pairs import Pairs, ScoredPairs
from kgweave.runtime.jit import compile_kernel
from kgweave.utils.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    select_top_k_per_group,
)

FIXED_LOG_ODDS = 30.0
"""Of an anchor or an accepted pair. An excluded pair has the negative."""
MIN_COMPETING_LOG_ODDS = -9.0
"""A pair with lower log-odds does not affect any other."""

_MESSAGE_ITERATIONS = 20
_MAX_LOG_ODDS = 25.0


class PairScores(NamedTuple):
    """The candidates of two sources."""

    scored: ScoredPairs
    """Sorted, after the one-to-one assignment."""
    log_odds: FloatArray
    """Before it."""


def assign_one_to_one(pairs: Pairs, log_odds: FloatArray) -> ScoredPairs:
    """Return each pair's marginal probability, if a matching is as likely as its product of odds.

    Belief propagation is exact wherever the candidates form no cycle. `pairs` must be sorted.
    """
    log_odds = np.minimum(log_odds, _MAX_LOG_ODDS)
    rows = np.flatnonzero(log_odds > MIN_COMPETING_LOG_ODDS)
    left, right = (np.bincount(side)[side] > 1 for side in pairs.take(rows))
    rows = rows[left | right]
    probability, competing = expit(log_odds, dtype=np.float64), pairs.take(rows)
    odds = np.exp(log_odds[rows], dtype=np.float64)
    left_free, right_free = compute_availability(competing, odds)
    odds *= left_free * right_free
    beliefs = odds / (1 + odds)
    cap = _compute_swap_cap(ScoredPairs(competing, beliefs), log_odds[rows])
    probability[rows] = np.minimum(beliefs, cap, out=beliefs)
    return ScoredPairs(pairs, probability)


def apply_decisions(
    pairs: Pairs, log_odds: FloatArray, is_excluded: BoolArray, decisions: ScoredPairs
) -> tuple[ScoredPairs, BoolArray]:
    """Like `assign_one_to_one`, with the reviewed pairs fixed. Also return `is_excluded` with
    those pairs, and with the competitors of the accepted ones.
    """
    accepted = decisions.pairs.take(decisions.probability > 0.5)
    is_excluded = is_excluded | pairs.mark_touching(accepted) | pairs.isin(decisions.pairs)
    log_odds = np.where(is_excluded, -FIXED_LOG_ODDS, log_odds)
    log_odds[pairs.isin(accepted)] = FIXED_LOG_ODDS
    return assign_one_to_one(pairs, log_odds), is_excluded


def compute_availability(pairs: Pairs, odds: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return for each pair the probability that its left, and its right, entity is free."""
    left, right = (np.ascontiguousarray(entities, dtype=np.int64) for entities in pairs)
    left_free, right_free = np.ones((2, len(odds)))
    totals = np.empty(max(left.max(initial=0), right.max(initial=0)) + 1)
    for _ in range(_MESSAGE_ITERATIONS):
        _pass_messages(left, odds, right_free, totals, left_free)
        _pass_messages(right, odds, left_free, totals, right_free)
    return left_free, right_free


@compile_kernel
def _pass_messages(
    groups: IntArray,
    odds: FloatArray,
    incoming: FloatArray,
    totals: FloatArray,
    outgoing: FloatArray,
) -> None:
    """Send each pair 1 / (1 + the effective odds of the other pairs in its group)."""
    for group in groups:
        totals[group] = 0
    for pair in range(len(groups)):
        totals[groups[pair]] += odds[pair] * incoming[pair]
    for pair in range(len(groups)):
        outgoing[pair] = 1 / (1 + max(totals[groups[pair]] - odds[pair] * incoming[pair], 0))


def _compute_swap_cap(beliefs: ScoredPairs, log_odds: FloatArray) -> FloatArray:
    """Return the maximum probability of each link, given that two links could swap partners.

    Around such a cycle, belief propagation amplifies the slightest preference to a certainty.
    """
    pairs = beliefs.pairs
    links = np.flatnonzero(beliefs.probability > 0.5)
    if not len(links):
        return np.ones(pairs.size)
    links_by_side = []
    for entities in pairs:
        link_by_entity = np.full(entities.max() + 1, -1, dtype=np.int32)
        link_by_entity[entities[links]] = links
        links_by_side.append(link_by_entity[entities])
    left_links, right_links = links_by_side
    crossing = np.flatnonzero(
        (np.minimum(left_links, right_links) >= 0) & (left_links != right_links)
    )
    first, second = left_links[crossing], right_links[crossing]
    mirror = Pairs(pairs.left[second], pairs.right[first]).find_indices(pairs)
    gain = log_odds[crossing] + log_odds[mirror] - log_odds[first] - log_odds[second]
    swap_odds = np.exp(gain[mirror >= 0], dtype=np.float64)
    return 1 / (1 + np.bincount(first[mirror >= 0], swap_odds, minlength=pairs.size))


def compute_margins(groups: IntArray, scores: FloatArray) -> FloatArray:
    """Return each non-negative score minus the best other one in its group, or minus 0."""
    groups, margins = np.ascontiguousarray(groups, dtype=np.int64), scores.copy()
    _subtract_best_others(groups, np.zeros((groups.max(initial=0) + 1, 2), scores.dtype), margins)
    return margins


@compile_kernel
def _subtract_best_others(groups: IntArray, top_scores: FloatArray, scores: FloatArray) -> None:
    """`top_scores` is a buffer for the best and the second best score of each group."""
    for index, group in enumerate(groups):
        best, second = top_scores[group, 0], top_scores[group, 1]
        top_scores[group, 0] = max(best, scores[index])
        top_scores[group, 1] = max(second, min(best, scores[index]))
    for index, group in enumerate(groups):
        scores[index] -= top_scores[group, int(scores[index] == top_scores[group, 0])]


def select_mutual_best(scored: ScoredPairs, min_margin: float) -> ScoredPairs:
    """Select the pairs that rank first for both entities by more than `min_margin`.

    Each returned score is the smaller of the pair's two margins. Ties are excluded, so that an
    arbitrary choice cannot spread to neighbors, which would confirm it in the next round.
    """
    margins = np.minimum(*(compute_margins(side, scored.probability) for side in scored.pairs))
    return ScoredPairs(scored.pairs, margins).take(margins > min_margin)


def select_best_per_entity(scored: ScoredPairs, *, is_one_source: bool = False) -> ScoredPairs:
    """Select the likeliest candidate of each entity of either graph."""
    return scored.take(mark_best_per_entity(*scored, is_one_source=is_one_source))


def mark_best_per_entity(pairs: Pairs, scores: FloatArray, *, is_one_source: bool) -> BoolArray:
    """In one source, an entity has one best pair, on whichever side it is."""
    offset = 0 if is_one_source else pairs.left.max(initial=0) + 1
    entities = np.concatenate([pairs.left, pairs.right + offset])
    return np.asarray(select_top_k_per_group(entities, np.tile(scores, 2), 1).reshape(2, -1).any(0))
