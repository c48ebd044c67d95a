"""Bring the scores of an earlier run up to date, by matching only what has changed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kgweave.matching.constraints.keys import chain_equal_keys
from kgweave.matching.duplicates.single_source import add_key_pairs
from kgweave.matching.incremental.corpus import Corpus
from kgweave.matching.incremental.entity_changes import EntityChanges
from kgweave.matching.incremental.fitted_matcher import FittedMatcher
from kgweave.matching.incremental.known_pairs import (
    KnownPairs,
    label_known_clusters,
    renumber_pairs,
    select_evidence,
)
from kgweave.matching.incremental.local_job import LocalScores, match_seekers
from kgweave.matching.incremental.search_index import Terms
from kgweave.matching.incremental.source_index import SourceIndex
from kgweave.matching.incremental.trace_update import update_candidate_trace
from kgweave.matching.problem import LinkProblem
from kgweave.matching.scores import LinkScores
from kgweave.matching.source_pairs import SourcePair
from kgweave.matching.state import EXCLUDED
from kgweave.matching.tasks import get_linkable_kinds
from kgweave.ontology.entity_kinds import EntityKind
from kgweave.records.pairs import Pairs, list_entity_pairs, select_source_pair
from kgweave.records.trace import MatchTrace
from kgweave.utils.arrays import BoolArray, IntArray, find_representatives
from kgweave.utils.components import label_components

_MIN_RETAINED_CONFIDENCE = 0.01


class UpdateInputs(NamedTuple):
    """Each list has an item per source. All but `previous` describe the current data."""

    problem: LinkProblem
    matcher: FittedMatcher
    sources: list[SourceIndex]
    terms: list[list[Terms]]
    changes: Sequence[EntityChanges]
    previous: MatchTrace


def update_scores(inputs: UpdateInputs) -> LinkScores:
    """A pair keeps its confidence unless an entity of it seeks again, or competes with one."""
    problem, previous, settings = inputs.problem, inputs.previous, inputs.problem.settings
    sizes, new_ids = list(map(len, problem.graphs)), [c.new_ids for c in inputs.changes]
    stored = {pair: KnownPairs.from_trace(trace) for pair, trace in previous.source_pairs.items()}
    earlier = {pair: known.renumber(pair, new_ids) for pair, known in stored.items()}
    earlier_labels = label_known_clusters(earlier, sizes)
    problem = replace(
        problem, anchors=problem.anchors.confirm_duplicates(earlier_labels, problem.graphs)
    )
    anchors, derived = _list_anchors(problem, list(stored))
    is_seeker = _mark_seekers(inputs, stored, earlier, anchors, derived)

    def mark_sought(source_pair: SourcePair, pairs: Pairs) -> BoolArray:
        return pairs.is_either_flagged((is_seeker[source_pair[0]], is_seeker[source_pair[1]]))

    known = {}
    for pair, rows in earlier.items():
        is_valid = ~rows.is_fixed & (problem.constraints.find_violations(*pair, rows.pairs) == 0)
        is_doubted = anchors[pair].isin(derived[pair]) & mark_sought(pair, anchors[pair])
        fixed = KnownPairs.from_anchors(anchors[pair].take(~is_doubted))
        known[pair] = rows.take(is_valid).update_pairs(fixed)
    corpus = Corpus(
        sources=inputs.sources,
        known=known,
        matcher=inputs.matcher,
        ontology=problem.graphs[0].ontology,
        decisions=problem.inputs.decisions,
        threshold=previous.threshold or 0.5,
        cardinality=problem.cardinality,
        settings=settings,
    )
    seekers = list(map(np.flatnonzero, is_seeker))
    local = match_seekers(corpus, seekers, _search_candidates(corpus, inputs, is_seeker, derived))

    retained = {p: k.take(~mark_sought(p, k.pairs) | k.is_fixed) for p, k in known.items()}
    labels, newer = label_known_clusters(retained, sizes), local.entity_ids
    scores = {pair: rows.renumber(pair, newer) for pair, rows in local.scores.items()}
    contradicted = {p: renumber_pairs(rows, p, newer)[0] for p, rows in local.contradicted.items()}
    if len(sizes) == 1:
        trusted = derived[0, 0].take(~derived[0, 0].isin(contradicted[0, 0]))
        checked = add_key_pairs(problem, trusted, contradicted[0, 0])
    else:
        checked = problem.anchors.drop_pairs(
            list_entity_pairs(contradicted), problem.graphs, problem.constraints
        )
    return LinkScores(
        problem=replace(problem, anchors=checked),
        scored_pairs={
            pair: select_evidence(
                rows.take(~rows.is_fixed),
                scores.get(pair),
                [labels[s] for s in pair],
                corpus.threshold,
            )
            for pair, rows in retained.items()
        },
        duplicate_groups=_merge_groups(labels, local),
        candidate_traces={
            pair: update_candidate_trace(
                previous.source_pairs[pair].candidates, pair, new_ids, is_seeker, local, settings
            )
            for pair in inputs.matcher.source_pairs
        },
    ).drop_unselected()


def _list_anchors(
    problem: LinkProblem, source_pairs: Sequence[SourcePair]
) -> tuple[dict[SourcePair, Pairs], dict[SourcePair, Pairs]]:
    """Return all sorted anchors and accepted pairs, and those that no input states."""
    accepted = [pair for pair, is_accepted in problem.decisions.items() if is_accepted]
    all_pairs = [*problem.anchors.clusters.confidence, *accepted]
    derived = {p: select_source_pair(problem.anchors.derived_pairs, p) for p in source_pairs}
    if len(problem.graphs) == 1:
        derived[0, 0] = chain_equal_keys(
            problem.graphs[0], problem.constraints.spec, problem.anchors.clusters
        )
    return {
        p: Pairs.union(select_source_pair(all_pairs, p), derived[p]) for p in source_pairs
    }, derived


def _mark_seekers(
    inputs: UpdateInputs,
    stored: Mapping[SourcePair, KnownPairs],
    earlier: Mapping[SourcePair, KnownPairs],
    anchors: Mapping[SourcePair, Pairs],
    derived: Mapping[SourcePair, Pairs],
) -> list[BoolArray]:
    """Mark the entities that have changed, or whose counterpart, anchor or decision has.

    `stored` has the earlier entity IDs, and `earlier` the current ones.
    """
    problem, changes = inputs.problem, inputs.changes
    sizes, is_seeker = list(map(len, problem.graphs)), [c.is_changed.copy() for c in changes]
    min_confidence = problem.settings.min_evidence_probability
    earlier_labels = label_known_clusters(earlier, sizes)
    anchor_labels = label_known_clusters(
        {p: KnownPairs.from_anchors(a) for p, a in anchors.items()}, sizes
    )
    for source_pair, known in earlier.items():
        first, second = source_pair

        def mark_separate(
            pairs: Pairs, labels: Sequence[IntArray], sources: SourcePair = source_pair
        ) -> BoolArray:
            return labels[sources[0]][pairs.left] != labels[sources[1]][pairs.right]

        plausible = stored[source_pair].take(stored[source_pair].confidence > min_confidence).pairs
        ids = np.array(
            [changes[first].new_ids[plausible.left], changes[second].new_ids[plausible.right]]
        )
        new_anchors = anchors[source_pair].take(mark_separate(anchors[source_pair], earlier_labels))
        is_displaced = np.isin(known.pairs.left, new_anchors.left) | np.isin(
            known.pairs.right, new_anchors.right
        )
        is_outdated = known.is_fixed & mark_separate(known.pairs, anchor_labels)
        is_outdated |= known.is_link & (
            is_displaced
            | (problem.constraints.find_violations(first, second, known.pairs) > 0)
            & ~known.is_fixed
        )
        if first == second:  # a changed entity may be all that held its cluster together
            is_outdated |= known.is_link & known.pairs.is_either_flagged(
                (changes[0].is_changed,) * 2
            )
        affected = Pairs.concatenate(
            Pairs(*ids[:, ids.min(axis=0) < 0]),
            known.pairs.take(is_outdated),
            new_anchors.take(new_anchors.isin(derived[source_pair])),
        )
        for source, entities in zip(source_pair, affected, strict=True):
            is_seeker[source][entities[entities >= 0]] = True
    changed_decisions = inputs.previous.decisions.items() ^ problem.inputs.decisions.items()
    iris = {iri for pair, _ in changed_decisions for iri in pair}
    for graph, mask in zip(problem.graphs, is_seeker, strict=True):
        decided = [graph.entity_ids[iri] for iri in iris if iri in graph.entity_ids]
        arcs = graph.edges[:, ::2]  # a decision is evidence for the neighbors too
        mask[decided] = mask[arcs[np.isin(arcs, decided).any(axis=1)]] = True
    for profiles, mask in zip(problem.profiles, is_seeker, strict=True):
        kinds = get_linkable_kinds(profiles)
        mask &= kinds == EntityKind.INDIVIDUAL if len(sizes) == 1 else kinds != EXCLUDED
    return is_seeker


def _search_candidates(
    corpus: Corpus,
    inputs: UpdateInputs,
    is_seeker: Sequence[BoolArray],
    derived: Mapping[SourcePair, Pairs],
) -> dict[SourcePair, Pairs]:
    candidates = {}
    for source, mask in enumerate(is_seeker):
        terms, seekers = (
            [t.select_entities(mask) for t in inputs.terms[source]],
            np.flatnonzero(mask),
        )
        for target in corpus.list_targets(source):
            earlier = corpus.find_partners(source, target, seekers, _MIN_RETAINED_CONFIDENCE)
            keyed = derived[min(source, target), max(source, target)]
            keyed = Pairs.concatenate(
                *[keyed] * (source <= target), *[keyed.flipped] * (source >= target)
            )
            candidates[source, target] = Pairs.concatenate(
                corpus.search_candidates(
                    source, target, terms, inputs.sources[source].name_embeddings
                ),
                Pairs(seekers[earlier.left], earlier.right),
                keyed.take(mask[keyed.left]),
            )
    return candidates


def _merge_groups(cluster_labels: Sequence[IntArray], local: LocalScores) -> list[IntArray]:
    """Return the duplicate groups: the entities of a source in one cluster, and the new copies."""
    if len(cluster_labels) == 1:
        return [np.zeros(len(cluster_labels[0]), np.int32)]
    groups = []
    for labels, entity_ids, local_groups in zip(
        cluster_labels, local.entity_ids, local.duplicate_groups, strict=True
    ):
        representatives = entity_ids[find_representatives(local_groups[: len(entity_ids)])]
        edges = [
            np.append(np.arange(len(labels)), entity_ids),
            np.append(find_representatives(labels), representatives),
        ]
        groups.append(label_components(np.column_stack(edges), len(labels)))
    return groups
