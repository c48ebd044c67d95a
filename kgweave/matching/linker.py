"""The stages that score links between any number of sources, one pair of sources at a time.

Call `create_link_problem`, `run_bootstrapping` and `finalize_scores`, in that order.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kgweave.matching.clustering.assignment import PairScores
from kgweave.matching.comparison.base import Comparator
from kgweave.matching.comparison.third_parties import (
    ExternalLinks,
    ThirdSourceComparator,
    list_third_source_matches,
)
from kgweave.matching.comparison.vectors import LatentComparator
from kgweave.matching.duplicates.copies import (
    CopyEvidence,
    DuplicateGroups,
    assign_groups,
    find_duplicate_groups,
    group_by_evidence,
)
from kgweave.matching.keyed.matcher import KeyedMatcher, match_by_keys
from kgweave.matching.matcher import Matcher, MatchResult, create_matcher
from kgweave.matching.problem import LinkProblem
from kgweave.matching.scores import LinkScores
from kgweave.matching.source_pairs import SourcePair, select_source_pairs
from kgweave.matching.tasks import MatchTask, ScoreObserver, create_task
from kgweave.ontology.entity_kinds import EntityKind
from kgweave.preprocessing.capacity import check_memory
from kgweave.records.embeddings import LatentView
from kgweave.records.pairs import Pairs, ScoredPairs, list_entity_pairs
from kgweave.records.statistics import Statistics
from kgweave.runtime.cluster import RemoteValue
from kgweave.runtime.executor import Executor
from kgweave.runtime.parallel import limit_blas_threads
from kgweave.runtime.progress import ProgressCallback, ignore_progress
from kgweave.runtime.spilling import spill_members
from kgweave.utils.arrays import FloatArray, IntArray, as_int_matrix
from kgweave.utils.sparse import SparseMatrix


@dataclass(frozen=True, eq=False)
class BootstrapResult:
    """The state of each matched pair of sources before embeddings and third sources count."""

    provisional_matches: dict[SourcePair, ScoredPairs]
    """Without the anchors."""
    likely_links: dict[SourcePair, IntArray]
    """Shape (n, 2): entity IDs. The matcher's guesses stand in for the held-out anchors."""
    can_use_embeddings: bool
    matchers: list[Matcher | KeyedMatcher | RemoteValue]


def run_bootstrapping(
    problem: LinkProblem,
    rng: np.random.Generator,
    executor: Executor,
    on_progress: ProgressCallback,
    on_scored: ScoreObserver | None = None,
) -> BootstrapResult:
    """Match pairs of sources on their text and structure, until the matches stop changing."""
    source_pairs = select_source_pairs(problem.profiles, problem.stated_anchors.clusters)
    embeddings = problem.name_embeddings
    tasks = [
        (
            create_task(problem, source_pair, Statistics(), on_scored),
            embeddings and [embeddings[source] for source in source_pair],
            [problem.anchors.external_links[source] for source in source_pair],
            pair_rng,
        )
        for source_pair, pair_rng in zip(source_pairs, rng.spawn(len(source_pairs)), strict=True)
    ]
    with limit_blas_threads():
        results = executor.map_resident_step(
            "matching",
            _bootstrap_pair,
            tasks,
            on_progress,
            problem.list_large_objects(),
            _summarize_matcher,
        )
    summaries = {pair: summary for pair, (summary, _) in zip(source_pairs, results, strict=True)}
    return BootstrapResult(
        provisional_matches={pair: s.provisional_matches for pair, s in summaries.items()},
        likely_links={pair: np.column_stack(s.likely_pairs) for pair, s in summaries.items()},
        can_use_embeddings=any(summary.can_use_embeddings for summary in summaries.values()),
        matchers=[matcher for _, matcher in results],
    )


def finalize_scores(
    problem: LinkProblem,
    bootstrap: BootstrapResult,
    get_latent_views: Callable[[int, int], list[LatentView]] | None,
    rng: np.random.Generator,
    executor: Executor,
    on_progress: ProgressCallback,
) -> LinkScores:
    """Score all candidates, with the embeddings and the matches to third sources as evidence.

    `get_latent_views` returns the latent vectors of two sources, if there are embeddings. A
    `bootstrap` can be finalized only once, because its matchers release their buffers.
    """
    sizes = [len(graph) for graph in problem.graphs]
    third_source_matches = list_third_source_matches(bootstrap.provisional_matches, sizes)
    source_pairs = list(bootstrap.provisional_matches)
    tasks = [
        (matcher, get_latent_views(*pair) if get_latent_views else [], third_source_matches[pair])
        for matcher, pair in zip(bootstrap.matchers, source_pairs, strict=True)
    ]
    with limit_blas_threads():
        results = executor.map_step(
            "matching again", _finalize_pair, tasks, on_progress, problem.list_large_objects()
        )
    del tasks
    spill_members(results, problem)
    result_by_pair = dict(zip(source_pairs, results, strict=True))
    contradicted = list_entity_pairs({p: r.contradicted_anchors for p, r in result_by_pair.items()})
    anchors, stated_anchors = (
        anchors.drop_pairs(contradicted, problem.graphs, problem.constraints)
        for anchors in (problem.anchors, problem.stated_anchors)
    )
    problem = replace(problem, anchors=anchors, stated_anchors=stated_anchors)
    baselines = {pair: result.baseline for pair, result in result_by_pair.items()}
    evidence = {pair: r.copy_evidence for pair, r in result_by_pair.items() if r.copy_evidence}
    copy_tasks = [
        (
            problem.drop_decisions(),
            source,
            {pair: scores for pair, scores in baselines.items() if source in pair},
            {pair: item for pair, item in evidence.items() if source in pair},
            source_rng,
        )
        for source, source_rng in enumerate(rng.spawn(len(sizes)))
    ]
    with limit_blas_threads():
        groups = executor.map_step(
            "finding copies",
            _group_copies,
            copy_tasks,
            ignore_progress,
            problem.list_large_objects(),
        )
    scores = link_copies(problem, {pair: r.scores for pair, r in result_by_pair.items()}, groups)
    return replace(
        scores,
        candidate_traces={
            pair: result.trace.update_confidence(scores.scored_pairs[pair])
            for pair, result in result_by_pair.items()
        },
        recordings={pair: result.recording for pair, result in result_by_pair.items()},
        holdout_scores=[scores for result in results for scores in result.holdout_scores],
        baseline=link_copies(problem.drop_decisions(), baselines, groups)
        if problem.decisions
        else None,
    ).drop_unselected()


def link_copies(
    problem: LinkProblem,
    pair_scores: dict[SourcePair, PairScores],
    groups: Sequence[DuplicateGroups],
) -> LinkScores:
    """Let the `groups` of each source compete, and not its entities."""
    labels = [source.labels for source in groups]
    anchors = problem.anchors.confirm_duplicates(labels, problem.graphs)
    problem, scored_pairs = replace(problem, anchors=anchors), {}
    rows = as_int_matrix(list(anchors.clusters.confidence), 4)
    for (first, second), scores in pair_scores.items():
        known = Pairs.from_matrix(rows[(rows[:, ::2] == (first, second)).all(axis=1), 1::2])
        scored = assign_groups(scores, known, groups[first], groups[second])
        if scored is not scores.scored:
            added = scored.pairs.take(scored.pairs.find_indices(scores.scored.pairs) < 0)
            forbidden = added.take(problem.constraints.find_violations(first, second, added) > 0)
            scored = scored.take(~scored.pairs.isin(forbidden))
        scored_pairs[first, second] = _discount_lone_properties(problem, first, scored, known)
    return LinkScores(problem=problem, scored_pairs=scored_pairs, duplicate_groups=labels)


def _discount_lone_properties(
    problem: LinkProblem, left_source: int, scored: ScoredPairs, anchors: Pairs
) -> ScoredPairs:
    """Lower the confidence of properties, unless some other entities of the sources are linked.

    Graphs on any two subjects both have a property "name", and a link between those is of no use.
    """
    is_property = problem.graphs[left_source].kinds == EntityKind.PROPERTY
    pairs, probability = scored
    linked = np.append(pairs.left[probability > 0.5], anchors.left)
    if is_property.all() or not is_property[linked].all():
        return scored
    factors = np.where(is_property, problem.settings.lone_property_factor, 1)
    return ScoredPairs(pairs, probability * factors[pairs.left])


class _MatcherSummary(NamedTuple):
    provisional_matches: ScoredPairs
    likely_pairs: Pairs
    can_use_embeddings: bool


def _summarize_matcher(matcher: Matcher | KeyedMatcher) -> _MatcherSummary:
    if isinstance(matcher, Matcher):
        return _MatcherSummary(
            matcher.provisional_matches, matcher.likely_pairs, matcher.can_use_embeddings
        )
    return _MatcherSummary(matcher.provisional_matches, matcher.likely_pairs, False)


def _group_copies(
    problem: LinkProblem,
    source: int,
    pair_scores: dict[SourcePair, PairScores],
    evidence: dict[SourcePair, CopyEvidence],
    rng: np.random.Generator,
    on_progress: ProgressCallback,
) -> DuplicateGroups:
    """The two mappings have the pairs of sources with `source`."""
    if evidence.keys() == pair_scores.keys():
        return group_by_evidence(problem, evidence, source)
    with limit_blas_threads():
        return find_duplicate_groups(problem, pair_scores, source, rng)


def _bootstrap_pair(
    task: MatchTask,
    name_embeddings: Sequence[FloatArray] | None,
    external_links: Sequence[ExternalLinks],
    rng: np.random.Generator,
    on_progress: ProgressCallback,
) -> Matcher | KeyedMatcher:
    with limit_blas_threads():
        if not name_embeddings and (keyed := match_by_keys(task, rng, on_progress)):
            return keyed
        check_memory([side.graph for side in task.sides], links_only=True, is_keyed=False)
        matcher = create_matcher(task, name_embeddings, external_links, rng)
        matcher.run_bootstrapping(on_progress)
    return matcher


def _finalize_pair(
    matcher: Matcher | KeyedMatcher,
    latent_views: list[LatentView],
    third_source_matches: list[tuple[SparseMatrix, SparseMatrix]],
    on_progress: ProgressCallback,
) -> MatchResult:
    if isinstance(matcher, KeyedMatcher):
        return matcher.result
    comparators: dict[str, Comparator] = {}
    if latent_views and matcher.can_use_embeddings:
        comparators["embeddings"] = LatentComparator(
            latent_views, matcher.settings.vector_candidates
        )
    if third_source_matches:
        comparators["third graphs"] = ThirdSourceComparator(third_source_matches)
    with limit_blas_threads():
        return matcher.finalize_scores(comparators)
