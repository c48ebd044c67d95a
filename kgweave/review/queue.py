"""Which pairs a person should review, and in which order."""

from typing import NamedTuple

import numpy as np

from kgweave.records.pairs import Pairs
from kgweave.records.trace import CandidateTrace, LinkProvenance, MatchTrace
from kgweave.utils.arrays import BoolArray, FloatArray, IntArray, select_top_k_per_group

_MIN_NEAR_MISS_CONFIDENCE = 0.1
_COMPETITION_WEIGHT = 10
_REPEATED_ENTITY_WEIGHT = 0.3
_GOLDEN_RATIO = 0.6180339887


class ReviewQueue(NamedTuple):
    """The matcher's links, its near misses, and the reviewed pairs. One row per pair."""

    sources: IntArray
    """Shape (n, 2): source indices."""
    entities: IntArray
    """Shape (n, 2): entity IDs."""
    candidate_indices: IntArray
    """The index of the pair in its `CandidateTrace`, or -1."""
    confidence: FloatArray
    is_linked: BoolArray
    competition: FloatArray
    """The total confidence of the other candidates of both entities, up to 1."""

    def take(self, selection: IntArray | BoolArray) -> "ReviewQueue":
        return ReviewQueue._make(column[selection] for column in self)


def build_review_queue(trace: MatchTrace) -> ReviewQueue:
    """Return the pairs of public entities that are worth a review, the most uncertain first."""
    queues = []
    for source_pair in trace.source_pairs:
        queue = _collect_pairs(trace, source_pair)
        queues.append(queue.take(trace.is_public(source_pair, Pairs.from_matrix(queue.entities))))
    queue = ReviewQueue._make(map(np.concatenate, zip(*queues, strict=True)))
    return queue.take(_rank_pairs(queue, trace.threshold, len(trace.sources)))


def _collect_pairs(match_trace: MatchTrace, source_pair: tuple[int, int]) -> ReviewQueue:
    trace = match_trace.source_pairs[source_pair]
    candidates, is_one_source = trace.candidates, len(match_trace.sources) == 1
    is_near_miss = candidates.confidence >= _MIN_NEAR_MISS_CONFIDENCE
    is_near_miss &= ~candidates.pairs.isin(Pairs.concatenate(trace.links, trace.rejected_pairs))
    if is_one_source:  # one decision settles all pairs of two clusters
        labels = np.sort(match_trace.cluster_labels[0][np.array(candidates.pairs)], axis=0)
        groups = np.unique(Pairs(*labels).to_keys(), return_inverse=True)[1]
        is_near_miss &= select_top_k_per_group(groups, candidates.confidence, 1)
        is_near_miss &= labels[0] != labels[1]
    else:
        links = trace.links.take(trace.is_asserted)
        is_near_miss &= ~np.any(list(map(np.isin, candidates.pairs, links)), axis=0)
    is_new = trace.link_provenance != LinkProvenance.ANCHOR
    pairs = Pairs.concatenate(
        trace.links.take(is_new), candidates.pairs.take(is_near_miss), trace.rejected_pairs
    )
    confidence = [
        trace.link_confidence[is_new],
        candidates.confidence[is_near_miss],
        np.zeros(trace.rejected_pairs.size),
    ]
    candidate_indices = pairs.find_indices(candidates.pairs)
    return ReviewQueue(
        sources=np.tile(source_pair, (pairs.size, 1)),
        entities=np.column_stack(pairs),
        candidate_indices=candidate_indices,
        confidence=np.concatenate(confidence),
        is_linked=np.arange(pairs.size) < is_new.sum(),
        competition=_compute_competition(candidates, pairs, candidate_indices)
        * (not is_one_source),
    )


def _compute_competition(
    candidates: CandidateTrace, pairs: Pairs, candidate_indices: IntArray
) -> FloatArray:
    pair_confidence = np.append(candidates.confidence, 0)[candidate_indices]
    totals = (
        np.bincount(all_entities, candidates.confidence, entities.max(initial=0) + 1)[entities]
        for all_entities, entities in zip(candidates.pairs, pairs, strict=True)
    )
    return np.clip(sum(totals) - 2 * pair_confidence, 0, 1)


def _rank_pairs(queue: ReviewQueue, threshold: float, source_count: int) -> IntArray:
    """Return the review order: a weighted draw that favors uncertain and contested pairs."""
    threshold = min(threshold or 0.5, 0.999)
    match_odds = queue.confidence * (1 - threshold)
    non_match_odds = (1 - queue.confidence) * threshold
    uncertainty = 4 * match_odds * non_match_odds / (match_odds + non_match_odds) ** 2
    order = np.argsort(-uncertainty, kind="stable")
    # A decision on one pair also resolves, or frees, the pairs that share an entity with it.
    weights = uncertainty**2 * (1 + _COMPETITION_WEIGHT * queue.competition)
    is_repeated = np.zeros(len(order), dtype=bool)
    source_pair_ids = queue.sources[order, 0] * source_count + queue.sources[order, 1]
    for entities in queue.entities[order].T:
        first_indices = np.unique(Pairs(source_pair_ids, entities).to_keys(), return_index=True)[1]
        is_repeated[np.delete(order, first_indices)] = True
    weights[is_repeated] *= _REPEATED_ENTITY_WEIGHT
    # A low-discrepancy sequence spreads the draw, because pairs of one confidence would all give
    # the same training signal.
    samples = np.empty(len(order))
    samples[order] = np.arange(len(order)) * _GOLDEN_RATIO % 1
    return np.argsort(samples / np.maximum(weights, 1e-20), kind="stable")
