"""Match some entities of a corpus anew, in the subgraphs around them and their candidates."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kgweave.matching.clustering.assignment import PairScores, assign_one_to_one
from kgweave.matching.comparison.third_parties import (
    ThirdSourceComparator,
    list_third_source_matches,
)
from kgweave.matching.constraints.keys import chain_equal_keys
from kgweave.matching.duplicates.copies import DuplicateGroups, find_duplicate_groups
from kgweave.matching.duplicates.single_source import add_key_pairs, check_key_pairs
from kgweave.matching.incremental.corpus import Corpus
from kgweave.matching.incremental.known_pairs import KnownPairs
from kgweave.matching.incremental.local_problem import (
    create_local_problem,
    localize_clusters,
    localize_known,
)
from kgweave.matching.incremental.rescoring import Rescorer
from kgweave.matching.incremental.subgraphs import NewRecords, extract_subgraphs
from kgweave.matching.linker import link_copies
from kgweave.matching.problem import LinkProblem
from kgweave.matching.settings import MatcherSettings
from kgweave.matching.source_pairs import SourcePair
from kgweave.ontology.entity_kinds import EntityKind
from kgweave.records.pairs import NO_PAIRS, Pairs, list_entity_pairs
from kgweave.utils.arrays import (
    BoolArray,
    IntArray,
    find_ranges,
    select_top_k_per_group,
    sort_unique,
)

_COMPETITOR_COUNT = 2
_NEIGHBOR_ROUND_COUNT = 3
"""If seekers are neighbors, the match of one is evidence for the other in the next round."""
_MIN_CONFIDENCE_CHANGE = 0.05
"""A known pair keeps its confidence unless a seeker moves it by more."""


@dataclass(frozen=True, eq=False, kw_only=True)
class LocalScores:
    """All entity IDs but `entity_ids` are those of the subgraphs. A list is by source."""

    problem: LinkProblem
    entity_ids: list[IntArray]
    """By entity of the subgraph, its ID in the source."""
    is_seeker: list[BoolArray]
    known: dict[SourcePair, KnownPairs]
    """The earlier scores between the entities of the subgraphs, without those of the seekers."""
    cluster_labels: list[IntArray]
    """Those of the earlier links. Each seeker has its own."""
    scores: dict[SourcePair, KnownPairs]
    """The pairs that were scored, and the known ones whose confidence they changed."""
    duplicate_groups: list[IntArray]
    contradicted: dict[SourcePair, Pairs]
    """The derived anchors that identifying values contradict."""
    rescorers: dict[SourcePair, Rescorer]


def match_seekers(
    corpus: Corpus,
    seekers: Sequence[IntArray],
    candidates: Mapping[SourcePair, Pairs],
    records: NewRecords | None = None,
    *,
    is_independent: bool = False,
) -> LocalScores:
    """Score the `seekers` of each source with the corpus's model.

    A key of `candidates` is a source and a target, in either order, and each pair has a seeker on
    the left. With `is_independent`, the seekers, which must be those of `records`, compete with no
    other entity of their source.
    """
    pairs_by_sources = _extend_candidates(corpus, candidates)
    compared = _list_entities(seekers, pairs_by_sources)
    if not is_independent and len(corpus.sources) > 1:
        compared = _add_competitors(corpus, compared, pairs_by_sources)
    subgraphs = extract_subgraphs(corpus, compared, records)
    problem, entity_ids = (
        create_local_problem(corpus, subgraphs, records),
        [ids for _, ids in subgraphs],
    )

    def mark_entities(groups: Sequence[IntArray]) -> list[BoolArray]:
        masks = [np.zeros(len(graph), dtype=bool) for graph, _ in subgraphs]
        for mask, ids, entities in zip(masks, entity_ids, groups, strict=True):
            mask[ids.searchsorted(entities)] = True
        return masks

    is_seeker, is_compared = mark_entities(seekers), mark_entities(compared)
    known = {
        pair: localize_known(corpus, pair, subgraphs, is_seeker, keeps_fixed=records is None)
        for pair in corpus.known
    }
    labels = localize_clusters(corpus, subgraphs, is_seeker)
    groups = [sort_unique(source_labels).searchsorted(source_labels) for source_labels in labels]
    rescorers, local_pairs = {}, {}
    for (first, second), (left, right) in pairs_by_sources.items():
        flags, earlier = (is_seeker[first], is_seeker[second]), known[first, second]
        target_groups = groups[second if flags[0].any() else first] if is_independent else None
        rescorers[first, second] = Rescorer(
            problem, (first, second), corpus.matcher, earlier, flags, target_groups
        )
        pairs = Pairs(entity_ids[first].searchsorted(left), entity_ids[second].searchsorted(right))
        is_competitor = earlier.pairs.is_both_flagged((is_compared[first], is_compared[second]))
        local_pairs[first, second] = Pairs.union(pairs, earlier.pairs.take(is_competitor))

    _run_rounds(problem, rescorers, local_pairs, known, is_seeker)
    contradicted = {pair: rescorer.contradicted for pair, rescorer in rescorers.items()}
    anchors = problem.anchors.drop_pairs(
        list_entity_pairs(contradicted), problem.graphs, problem.constraints
    )
    scores = LocalScores(
        problem=replace(problem, anchors=anchors),
        entity_ids=entity_ids,
        is_seeker=is_seeker,
        known=known,
        cluster_labels=labels,
        scores={pair: rescorer.scores for pair, rescorer in rescorers.items()},
        duplicate_groups=groups,
        contradicted=contradicted,
        rescorers=rescorers,
    )
    if len(subgraphs) == 1:
        return _resolve_keys(scores)
    return scores if is_independent else _resolve_copies(scores)


def _extend_candidates(
    corpus: Corpus, candidates: Mapping[SourcePair, Pairs]
) -> dict[SourcePair, Pairs]:
    """Add the entities that are linked with a candidate, and order the sources of each pair."""
    groups: dict[SourcePair, list[Pairs]] = {}
    for (source, searched), results in candidates.items():
        for target in corpus.list_targets(source):
            linked = corpus.find_partners(searched, target, results.right, 1, 0)
            if len(corpus.sources) == 1:  # the hub of a large cluster would add all of it
                linked = linked.take(np.diff(linked.left, prepend=-1) > 0)
            parts = [Pairs(results.left[linked.left], linked.right)]
            parts += [results] if target == searched else []
            key = min(source, target), max(source, target)
            groups.setdefault(key, []).extend(p if source <= target else p.flipped for p in parts)
    pairs_by_sources = {
        (first, second): Pairs.concatenate(*parts).to_unordered()
        if first == second
        else Pairs.union(*parts)
        for (first, second), parts in sorted(groups.items())
    }
    return {key: pairs for key, pairs in pairs_by_sources.items() if pairs.size}


def _list_entities(
    seekers: Sequence[IntArray], pairs_by_sources: Mapping[SourcePair, Pairs]
) -> list[IntArray]:
    groups = [[entities] for entities in seekers]
    for source_pair, pairs in pairs_by_sources.items():
        for source, entities in zip(source_pair, pairs, strict=True):
            groups[source].append(entities)
    return [sort_unique(np.concatenate(group)) for group in groups]


def _add_competitors(
    corpus: Corpus, compared: Sequence[IntArray], source_pairs: Iterable[SourcePair]
) -> list[IntArray]:
    groups = [[entities] for entities in compared]
    for source, target in (order for pair in source_pairs for order in (pair, pair[::-1])):
        partners = corpus.find_partners(source, target, compared[source], 1, _COMPETITOR_COUNT)
        groups[target].append(partners.right)
    return [sort_unique(np.concatenate(group)) for group in groups]


def _run_rounds(
    problem: LinkProblem,
    rescorers: Mapping[SourcePair, Rescorer],
    pairs: Mapping[SourcePair, Pairs],
    known: Mapping[SourcePair, KnownPairs],
    is_seeker: Sequence[BoolArray],
) -> None:
    graphs = [profiles.graph for profiles in problem.profiles]
    has_adjacent_seekers = any(
        mask[graph.edges[:, ::2]].all(axis=1).any()
        for graph, mask in zip(graphs, is_seeker, strict=True)
    )
    for _ in range(_NEIGHBOR_ROUND_COUNT if has_adjacent_seekers else 1):
        for source_pair, rescorer in rescorers.items():
            rescorer.run_round(pairs[source_pair], {})
    if len(graphs) == 1 and rescorers:
        implied = _pair_likely_candidates(rescorers[0, 0].scores, is_seeker[0], problem.settings)
        if not implied.isin(pairs[0, 0]).all():
            rescorers[0, 0].run_round(Pairs.union(pairs[0, 0], implied), {})
    if len(graphs) > 2:
        min_probability = problem.settings.min_evidence_probability
        scores = {**known, **{pair: rescorer.all_scores for pair, rescorer in rescorers.items()}}
        matches = {p: s.scored.take(s.confidence > min_probability) for p, s in scores.items()}
        third_source_matches = list_third_source_matches(matches, list(map(len, graphs)))
        for source_pair, rescorer in rescorers.items():
            comparator = ThirdSourceComparator(third_source_matches[source_pair])
            rescorer.run_round(pairs[source_pair], {"third graphs": comparator})


def _pair_likely_candidates(
    scores: KnownPairs, is_seeker: BoolArray, settings: MatcherSettings
) -> Pairs:
    """Pair the candidates of each seeker with each other, so that it joins no unlike clusters."""
    arcs = scores.scored.append_pairs(scores.scored.flipped)
    arcs = arcs.take(
        is_seeker[arcs.pairs.left] & (arcs.probability > settings.min_evidence_probability)
    )
    mask = select_top_k_per_group(arcs.pairs.left, arcs.probability, settings.implied_candidates)
    seekers, candidates = Pairs.union(arcs.pairs.take(mask))
    return Pairs(*(candidates[rows] for rows in find_ranges(seekers, seekers))).to_unordered()


def _resolve_keys(scores: LocalScores) -> LocalScores:
    """For a single source, in which any entities may be in one cluster."""
    problem, key_pairs, contradicted = scores.problem, NO_PAIRS, NO_PAIRS
    rescorer, flags = scores.rescorers.get((0, 0)), (scores.is_seeker[0], scores.is_seeker[0])
    if rescorer and (candidates := rescorer.last_round.candidates.get(EntityKind.INDIVIDUAL)):
        key_pairs = chain_equal_keys(
            problem.graphs[0], problem.constraints.spec, problem.anchors.clusters
        )
        key_pairs, contradicted = check_key_pairs(
            key_pairs.take(key_pairs.is_either_flagged(flags)),
            candidates,
            rescorer.log_odds,
            rescorer.models[EntityKind.INDIVIDUAL],
        )
    return replace(
        scores,
        problem=replace(problem, anchors=add_key_pairs(problem, key_pairs, contradicted)),
        duplicate_groups=[np.zeros(len(problem.graphs[0]), np.int32)],
        # A pair of two candidates may keep their clusters apart, but only a seeker may join them.
        scores={
            key: rows.take(rows.pairs.is_either_flagged(flags) | (rows.log_odds < 0))
            for key, rows in scores.scores.items()
        },
        contradicted={(0, 0): contradicted},
    )


def _resolve_copies(scores: LocalScores) -> LocalScores:
    """Group the copies among the entities that compete with a seeker, or for one."""
    problem, pair_scores, contests, is_contested = scores.problem, {}, {}, {}
    for source_pair, rescorer in scores.rescorers.items():
        pairs, log_odds, *_ = rescorer.all_scores
        pair_scores[source_pair] = PairScores(
            scored := assign_one_to_one(pairs, log_odds), log_odds
        )
        is_plausible = rescorer.scores.log_odds > problem.settings.min_copy_log_odds
        left, right = rescorer.scores.pairs.take(is_plausible)
        is_contested[source_pair] = mask = np.isin(pairs.left, left) | np.isin(pairs.right, right)
        contests[source_pair] = PairScores(scored.take(mask), log_odds[mask])
    rng = np.random.default_rng(0)
    groups = [
        find_duplicate_groups(
            problem, contests, source, rng, DuplicateGroups(labels, np.ones(len(labels)))
        )
        for source, labels in enumerate(scores.duplicate_groups)
    ]
    linked, changed = link_copies(problem, pair_scores, groups), {}
    for (first, second), (pairs, confidence) in linked.scored_pairs.items():
        earlier = scores.rescorers[first, second].all_scores
        rows = pairs.find_indices(earlier.pairs)
        is_new = pairs.is_either_flagged((scores.is_seeker[first], scores.is_seeker[second]))
        is_moved = np.abs(confidence - earlier.confidence[rows]) > _MIN_CONFIDENCE_CHANGE
        is_moved &= is_contested[first, second][rows] & (rows >= 0)
        is_fixed = (rows >= 0) & earlier.is_fixed[rows]
        log_odds = np.where(rows >= 0, earlier.log_odds[rows], np.float32(0))
        updated = KnownPairs(pairs, log_odds, confidence, np.zeros(pairs.size, dtype=bool))
        changed[first, second] = updated.take((is_new | is_moved) & ~is_fixed)
    return replace(
        scores, problem=linked.problem, scores=changed, duplicate_groups=linked.duplicate_groups
    )
