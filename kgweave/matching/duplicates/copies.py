"""Link every copy of a record, where a source holds duplicates.

One-to-one assignment makes two copies compete for their counterpart. So the entities that compete
for one are compared with each other. Those that are duplicates form a group, and then groups
compete, not records. A source without duplicates has no groups, and its links do not change.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from kgweave.matching.clustering.assignment import FIXED_LOG_ODDS, PairScores, assign_one_to_one
from kgweave.matching.clustering.linkage import label_clusters
from kgweave.matching.duplicates.sources import create_deduplicator
from kgweave.matching.problem import LinkProblem
from kgweave.matching.scoring.candidates import Candidates
from kgweave.matching.source_pairs import SourcePair
from kgweave.ontology.entity_kinds import EntityKind
from kgweave.records.pairs import NO_PAIRS, Pairs, ScoredPairs
from kgweave.runtime.progress import ignore_progress
from kgweave.utils.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    as_int_matrix,
    compute_group_max,
    find_representatives,
    select_top_k_per_group,
)

_MAX_SHORT_NAME_TOKENS = 3
_MIN_DETAILS_COSINE = 0.2
_STATED_LOG_ODDS = 6.0
"""For two entities that the inputs link to one counterpart."""


class DuplicateGroups(NamedTuple):
    """Each array is indexed by the entity IDs of one source."""

    labels: IntArray
    confidence: FloatArray
    """That the entity belongs to its group."""

    @classmethod
    def create_singletons(cls, entity_count: int) -> "DuplicateGroups":
        return cls(np.arange(entity_count), np.ones(entity_count))


class CopyEvidence(NamedTuple):
    """What the model of two large tables shows about their copies, without comparing those."""

    scores: PairScores
    """Of the likely candidates, including those of the anchors."""
    offsets: tuple[float, float]
    """See `FieldFit.copy_offsets`."""


def group_by_evidence(
    problem: LinkProblem, evidence: Mapping[SourcePair, CopyEvidence], source: int
) -> DuplicateGroups:
    """Like `find_duplicate_groups`, for a source that was matched only by keys.

    `evidence` has only the pairs of sources with `source`.
    """
    groups = DuplicateGroups.create_singletons(len(problem.graphs[source]))
    if problem.cardinality == "one-to-one":
        return groups
    pair_scores = {}
    for source_pair, ((scored, log_odds), offsets) in evidence.items():
        if problem.cardinality == "auto":
            log_odds = log_odds + offsets[source_pair.index(source)]
        pair_scores[source_pair] = PairScores(scored.take(log_odds > 0), log_odds[log_odds > 0])
    pairs, log_odds, _ = _find_competing(problem, pair_scores, source)
    mask = problem.constraints.find_violations(source, source, pairs) == 0
    return _join_groups(groups, pairs.take(mask), log_odds[mask])


def find_duplicate_groups(
    problem: LinkProblem,
    pair_scores: Mapping[SourcePair, PairScores],
    source: int,
    rng: np.random.Generator,
    known: DuplicateGroups | None = None,
) -> DuplicateGroups:
    """Group the entities of `source` that have a counterpart, or compete for one.

    The `known` groups of an earlier run stay together. With them, `pair_scores` has the anchors.
    """
    settings, constraints, graph = problem.settings, problem.constraints, problem.graphs[source]
    initial = known or DuplicateGroups.create_singletons(len(graph))
    if problem.cardinality == "one-to-one":
        return initial
    find_violations = partial(constraints.find_violations, source, source)
    is_anchored, stated = _find_anchored(problem, source)
    competing, cross_log_odds, is_matched = _find_competing(problem, pair_scores, source)
    is_anchored &= known is None
    pairs = Pairs.union(competing, stated)
    is_grouped = initial.labels[pairs.left] == initial.labels[pairs.right]
    pairs = pairs.take((graph.kinds[pairs.left] == EntityKind.INDIVIDUAL) & ~is_grouped)
    # A competing pair is no likelier than its second entity is with their counterpart.
    linkable = Pairs.concatenate(competing.take(cross_log_odds >= 0), stated)
    if not (pairs.isin(linkable).any() or is_anchored.any()):
        return initial

    linked = rng.permutation(np.flatnonzero(is_matched | is_anchored))
    embeddings, is_free = problem.name_embeddings, ~(is_matched | is_anchored)
    # The copy of an anchored entity is free, so it is enough if the smaller of those sets searches.
    further_seekers = min(map(np.flatnonzero, (is_anchored, is_free)), key=len)
    deduplicator = create_deduplicator(
        problem.profiles[source],
        settings,
        rng,
        name_embeddings=embeddings[source] if embeddings else None,
        seekers=linked[: settings.duplicate_sample_size],
        further_seekers=further_seekers,
        given_pairs=pairs,
        find_violations=find_violations,
    )

    def mark_relevant(within: Pairs) -> BoolArray:
        """A copy must be like its original and like their counterpart, unless that is an anchor."""
        mask = within.isin(linkable) | within.is_both_flagged((is_anchored, is_free))
        return mask | within.is_both_flagged((is_free, is_anchored))

    deduplicator.run_rounds(ignore_progress, mark_relevant)
    within, log_odds = deduplicator.scored.pairs, deduplicator.log_odds.copy()

    cross = np.full(within.size, -np.inf)
    rows = competing.find_indices(within)
    np.maximum.at(cross, rows[rows >= 0], cross_log_odds[rows >= 0])
    cross[within.isin(stated)] = _STATED_LOG_ODDS
    is_competing = np.isfinite(cross)
    is_relevant = is_competing | mark_relevant(within)
    if problem.cardinality == "many-to-many":
        log_odds = np.where(is_competing, cross, log_odds)
    else:
        log_odds = np.where(is_competing, np.minimum(log_odds, cross), log_odds)
        is_relevant &= _mark_supported(deduplicator.candidates)
    mask = is_relevant & (find_violations(within) == 0)
    return _join_groups(initial, within.take(mask), log_odds[mask])


def _join_groups(initial: DuplicateGroups, pairs: Pairs, log_odds: FloatArray) -> DuplicateGroups:
    entity_count, scored = len(initial.labels), ScoredPairs(pairs, expit(log_odds))
    if not np.any(log_odds >= 0) and initial.labels.max(initial=-1) + 1 == entity_count:
        return initial
    joined = Pairs(np.arange(entity_count), find_representatives(initial.labels))
    labels = label_clusters(
        pairs, log_odds, joined.take(joined.left != joined.right), entity_count, 0
    )
    arcs = scored.take(labels[scored.pairs.left] == labels[scored.pairs.right])
    arcs = arcs.append_pairs(arcs.flipped)
    confidence = (np.bincount(initial.labels)[initial.labels] > 1).astype(float)
    np.maximum.at(confidence, arcs.pairs.left, arcs.probability)
    return DuplicateGroups(labels, confidence)


def assign_groups(
    scores: PairScores, anchors: Pairs, left: DuplicateGroups, right: DuplicateGroups
) -> ScoredPairs:
    """Return the candidates with new confidences, and further pairs for the other copies.

    Two groups are as likely as their best pair. Another pair of them needs its entities to be
    copies of those of the best pair.
    """
    sides = left, right
    if all(side.labels.max(initial=-1) + 1 == len(side.labels) for side in sides):
        return scores.scored
    pairs = Pairs.concatenate(scores.scored.pairs, anchors)
    log_odds = np.append(scores.log_odds, np.full(anchors.size, FIXED_LOG_ODDS))

    def to_groups(pairs: Pairs) -> Pairs:
        return Pairs(left.labels[pairs.left], right.labels[pairs.right])

    group_pairs = Pairs.union(to_groups(pairs))
    group_rows = to_groups(pairs).find_indices(group_pairs)
    best_rows = np.flatnonzero(select_top_k_per_group(group_rows, log_odds, 1))
    best_rows = best_rows[np.argsort(group_rows[best_rows])]
    best_pairs = pairs.take(best_rows)
    probability = assign_one_to_one(group_pairs, log_odds[best_rows]).probability

    likely = best_pairs.take(probability > 0.5)
    copies = [_pair_copies(likely, left.labels), _pair_copies(likely.flipped, right.labels).flipped]
    pairs = Pairs.union(scores.scored.pairs, *copies)
    pairs = pairs.take(~pairs.isin(anchors))
    group_rows = to_groups(pairs).find_indices(group_pairs)
    probability = probability[group_rows]
    for side, entities, best in zip(sides, pairs, best_pairs.take(group_rows), strict=True):
        probability *= np.where(entities == best, 1, side.confidence[entities])
    return ScoredPairs(pairs, probability)


def _mark_supported(candidates: Candidates) -> BoolArray:
    """Mark the pairs that have more in common than a short name, which two towns can share.

    A concept is identified by its labels.
    """
    get_feature = candidates.get_feature
    return (
        (get_feature("value_shared") + get_feature("edge_shared") + get_feature("is_concept") > 0)
        | (get_feature("details_cosine") > _MIN_DETAILS_COSINE)
        | (get_feature("name_tokens_min") > np.log(_MAX_SHORT_NAME_TOKENS + 0.5))
    )


def _pair_copies(pairs: Pairs, left_labels: IntArray) -> Pairs:
    """Pair each right entity with all of the group of its left entity."""
    partners = np.full(len(left_labels), -1)
    partners[left_labels[pairs.left]] = pairs.right
    entities = np.flatnonzero(partners[left_labels] >= 0)
    return Pairs(entities, partners[left_labels[entities]])


def _find_anchored(problem: LinkProblem, source: int) -> tuple[BoolArray, Pairs]:
    """Mark the entities that have an anchor, and list the pairs of them that have the same."""
    is_anchored, rows = np.zeros(len(problem.graphs[source]), dtype=bool), []
    for cluster in problem.anchors.clusters:
        entities = [member.entity for member in cluster if member.source == source]
        is_anchored[entities] = True
        rows += [(entities[0], other) for other in entities[1:]]
    is_anchored &= problem.graphs[source].kinds == EntityKind.INDIVIDUAL
    return is_anchored, Pairs.from_matrix(as_int_matrix(rows, 2))


def _find_competing(
    problem: LinkProblem, pair_scores: Mapping[SourcePair, PairScores], source: int
) -> tuple[Pairs, FloatArray, BoolArray]:
    """Return the pairs of `source` that have a best candidate in common, with the lower of their
    two log-odds for it. Also mark the entities that have a likely counterpart.
    """
    settings, is_matched = problem.settings, np.zeros(len(problem.graphs[source]), dtype=bool)
    groups, log_odds_groups = [NO_PAIRS], [np.zeros(0)]
    for (own, other), probability, log_odds in _orient_scores(pair_scores, source):
        totals = np.bincount(own, probability, len(is_matched))
        is_matched |= totals > 0.5
        best = compute_group_max(own, log_odds, -np.inf)[own]
        mask = log_odds > np.maximum(best - settings.copy_tolerance, settings.min_copy_log_odds)
        own, other, log_odds = own[mask], other[mask], log_odds[mask]
        is_first = select_top_k_per_group(other, log_odds, 1)
        firsts = np.zeros(other.max(initial=0) + 1, dtype=np.int64)
        firsts[other[is_first]] = own[is_first]
        pairs = np.sort([firsts[other], own], axis=0)[:, ~is_first]
        groups.append(Pairs(*pairs))
        log_odds_groups.append(log_odds[~is_first])
    return Pairs.concatenate(*groups), np.concatenate(log_odds_groups), is_matched


def _orient_scores(
    pair_scores: Mapping[SourcePair, PairScores], source: int
) -> Iterator[tuple[Pairs, FloatArray, FloatArray]]:
    """Yield the candidates of each pair of sources with `source`, which is then on the left."""
    for (first, second), ((pairs, probability), log_odds) in pair_scores.items():
        if source in (first, second):
            yield pairs if source == first else pairs.flipped, probability, log_odds
