"""Combine the evidence that an earlier run recorded with that of the pairs scored again."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kgweave.matching.incremental.known_pairs import renumber_pairs
from kgweave.matching.incremental.local_job import LocalScores
from kgweave.matching.rounds import select_traced_pairs
from kgweave.matching.settings import MatcherSettings
from kgweave.matching.source_pairs import SourcePair
from kgweave.records.pairs import Pairs
from kgweave.records.trace import CandidateTrace, FieldTrace
from kgweave.utils.arrays import BoolArray, IntArray


def update_candidate_trace(
    previous: CandidateTrace,
    source_pair: SourcePair,
    new_ids: Sequence[IntArray],
    is_seeker: Sequence[BoolArray],
    local: LocalScores,
    settings: MatcherSettings,
) -> CandidateTrace:
    """`new_ids` has for each source the current ID of each earlier entity, or -1."""
    kept_ids = [np.where(mask[ids], -1, ids) for ids, mask in zip(new_ids, is_seeker, strict=True)]
    trace = _renumber_trace(previous, source_pair, kept_ids)
    first, second = source_pair
    if first == second:  # every entity has a representative there
        representatives = np.arange(len(is_seeker[0]))
        entities, others = (new_ids[0][side] for side in previous.evidence_pairs)
        mask = np.minimum(entities, others) >= 0
        representatives[entities[mask]] = others[mask]
        trace = replace(
            trace, evidence_pairs=Pairs(np.arange(len(representatives)), representatives)
        )
    if source_pair not in local.rescorers:
        return trace
    scored, flags = (
        local.scores[source_pair].scored,
        (local.is_seeker[first], local.is_seeker[second]),
    )
    sought = scored.take(scored.pairs.is_either_flagged(flags))
    mask = select_traced_pairs(sought, settings.traced_pair_count)
    added = local.rescorers[source_pair].build_trace(sought.take(mask | (sought.probability > 0.5)))
    local_ids = [
        np.append(ids, np.full(len(m) - len(ids), -1))
        for ids, m in zip(local.entity_ids, local.is_seeker, strict=True)
    ]
    added = _renumber_trace(added, source_pair, local_ids)
    pairs, rows = renumber_pairs(scored.pairs, source_pair, local_ids)
    trace = trace.update_confidence(scored.take(rows)._replace(pairs=pairs))
    return _concatenate_traces(trace, added, (is_seeker[first], is_seeker[second]))


def _renumber_trace(
    trace: CandidateTrace, source_pair: SourcePair, new_ids: Sequence[IntArray]
) -> CandidateTrace:
    pairs, rows = renumber_pairs(trace.pairs, source_pair, new_ids)
    excluded_pairs, excluded_rows = renumber_pairs(trace.excluded_pairs, source_pair, new_ids)
    return replace(
        trace.take(rows),
        pairs=pairs,
        excluded_pairs=excluded_pairs,
        constraint_violations=trace.constraint_violations[excluded_rows],
        evidence_pairs=renumber_pairs(trace.evidence_pairs, source_pair, new_ids)[0],
    )


def _concatenate_traces(
    kept: CandidateTrace, added: CandidateTrace, is_seeker: tuple[BoolArray, BoolArray]
) -> CandidateTrace:
    """Only the pairs of `added` that have a seeker count."""
    is_excluded = added.excluded_pairs.is_either_flagged(is_seeker)
    evidence_pairs = added.evidence_pairs.take(added.evidence_pairs.is_either_flagged(is_seeker))
    pairs = Pairs.concatenate(kept.pairs, added.pairs)
    levels = np.concatenate([kept.fields.levels, added.fields.levels])
    distances = np.concatenate([kept.fields.distances, added.fields.distances])
    return CandidateTrace(
        pairs=pairs,
        confidence=np.append(kept.confidence, added.confidence),
        log_odds=np.append(kept.log_odds, added.log_odds),
        attributions=np.concatenate([kept.attributions, added.attributions]),
        similarities=np.concatenate([kept.similarities, added.similarities]),
        excluded_pairs=Pairs.concatenate(
            kept.excluded_pairs, added.excluded_pairs.take(is_excluded)
        ),
        constraint_violations=np.append(
            kept.constraint_violations, added.constraint_violations[is_excluded]
        ),
        evidence_pairs=Pairs.concatenate(kept.evidence_pairs, evidence_pairs),
        correspondences=kept.correspondences,
        fields=FieldTrace(kept.fields.fields, levels, distances),
    ).take(np.argsort(pairs.to_keys()))
