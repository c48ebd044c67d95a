"""The compared pairs of one round, and the record of the last round that explanations read."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from kgweave.matching.clustering.assignment import mark_best_per_entity
from kgweave.matching.comparison.base import Comparator, PairBatch
from kgweave.matching.scoring.attribution import compute_attributions
from kgweave.matching.scoring.candidates import Candidates
from kgweave.matching.scoring.model import AnyModel
from kgweave.matching.scoring.value_conflicts import (
    mark_functional_conflicts,
    mark_identifying_conflicts,
)
from kgweave.matching.settings import MatcherSettings
from kgweave.matching.state import MatchState
from kgweave.ontology.entity_kinds import EntityKind
from kgweave.records.feature_groups import FEATURE_GROUPS
from kgweave.records.pairs import Pairs, ScoredPairs
from kgweave.records.trace import CandidateTrace, ConstraintViolation, FieldTrace
from kgweave.runtime.parallel import parallel_map
from kgweave.runtime.resources import release_free_memory
from kgweave.runtime.spilling import spill_members
from kgweave.utils.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    select_top_k_per_group,
    split_into_blocks,
)
from kgweave.utils.mapped_arrays import allocate_array

LINKABLE_KINDS = (EntityKind.INDIVIDUAL, EntityKind.CLASS, EntityKind.PROPERTY)

_MIN_TRACED_PROBABILITY = 1e-5
LARGE_BATCH_SIZE = 1_000_000
_PAIRS_PER_BLOCK = 1 << 13


class Round(NamedTuple):
    pairs: Pairs
    kinds: IntArray
    """The `EntityKind` of each of `pairs`."""
    state: MatchState
    candidates: dict[EntityKind, Candidates]
    is_runner_up: BoolArray
    excluded_pairs: Pairs
    """The candidates that a constraint rules out. They are not among `pairs`."""
    violations: IntArray
    """The `ConstraintViolation` of each of `excluded_pairs`."""


def compare_pairs(
    comparators: Iterable[Comparator],
    batch: PairBatch,
    probability: FloatArray,
    previous_log_odds: FloatArray,
) -> Candidates:
    """`probability` is by pair of `batch`, and `previous_log_odds` by pair of the one before."""
    comparators, is_large = list(comparators), batch.pairs.size > LARGE_BATCH_SIZE
    if is_large:
        release_free_memory()
    comparisons = parallel_map(lambda comparator: comparator.compare(batch), comparators)
    if is_large:
        spill_members(comparators)
    features = {name: c for comparison in comparisons for name, c in comparison.features.items()}
    outcomes = {field: c for comparison in comparisons for field, c in comparison.outcomes.items()}
    return Candidates(
        EntityKind.INDIVIDUAL,
        batch.pairs,
        features,
        list(outcomes),
        np.array(list(outcomes.values()), np.int8).reshape(len(outcomes), batch.pairs.size),
        probability,
        np.append(previous_log_odds, np.float32(-np.inf))[batch.previous_rows],
    )


def split_by_kind(candidates: Candidates, kinds: IntArray) -> dict[EntityKind, Candidates]:
    """`kinds` has the `EntityKind` of each pair."""
    return {
        kind: replace(candidates.take(mask), kind=kind)
        for kind in LINKABLE_KINDS
        if (mask := kinds == kind).any()
    }


def predict_round(
    compared: Round, models: Mapping[EntityKind, AnyModel], settings: MatcherSettings | None = None
) -> tuple[FloatArray, BoolArray]:
    """Return the log-odds of each pair, and whether a functional property excludes it.

    With `settings`, a hopeless pair of two entities that have other matches keeps its log-odds.
    """
    log_odds = np.zeros(compared.pairs.size, dtype=np.float32)
    is_excluded = np.zeros(compared.pairs.size, dtype=bool)
    for kind, candidates in compared.candidates.items():
        values, is_stale = candidates.previous_log_odds.copy(), np.ones(candidates.pairs.size, bool)
        if settings and candidates.pairs.size >= settings.min_pairs_to_skip:
            is_settled = np.isfinite(values) & (values < settings.max_settled_log_odds)
            is_stale = ~is_settled | (
                np.maximum(*candidates.compute_availability()) > 1 - settings.resolved_probability
            )
        stale_rows = np.flatnonzero(is_stale)
        blocks = [
            stale_rows[block] for block in split_into_blocks(len(stale_rows), _PAIRS_PER_BLOCK)
        ]
        parallel_map(partial(_predict_rows, models[kind], candidates, values), blocks)
        log_odds[compared.kinds == kind] = values
        is_excluded[compared.kinds == kind] = mark_functional_conflicts(
            candidates, models[kind].reliable_fields
        )
    return log_odds, is_excluded


def _predict_rows(
    model: AnyModel, candidates: Candidates, log_odds: FloatArray, rows: IntArray
) -> None:
    log_odds[rows] = model.predict_log_odds(candidates.take(rows))


def mark_contradicted(
    compared: Round,
    models: Mapping[EntityKind, AnyModel],
    log_odds: FloatArray,
    settings: MatcherSettings,
) -> BoolArray:
    """Mark the unlikely pairs with a conflict in an identifying value."""
    mask = log_odds < settings.contradiction_log_odds
    for kind, candidates in compared.candidates.items():
        mask[compared.kinds == kind] &= mark_identifying_conflicts(
            candidates, models[kind].reliable_fields
        )
    return mask


def select_traced_pairs(scored: ScoredPairs, extra_count: int) -> BoolArray:
    """Mark each entity's best pair, its second best unless that is hopeless, and the likeliest
    `extra_count` others, which in a small job are all. With an `extra_count` of 0, mark none.
    """
    (pairs, probability), mask = scored, np.zeros(scored.pairs.size, dtype=bool)
    if not extra_count:
        return mask
    for entities in pairs:
        mask |= select_top_k_per_group(entities, probability, 2)
    mask &= probability > _MIN_TRACED_PROBABILITY
    mask |= mark_best_per_entity(*scored, is_one_source=False)
    others = np.flatnonzero(~mask)
    if len(others) > extra_count:
        others = others[np.argpartition(-probability[others], extra_count)[:extra_count]]
    mask[others] = True
    return mask


def build_candidate_trace(
    last_round: Round,
    models: Mapping[EntityKind, AnyModel],
    comparators: Iterable[Comparator],
    *,
    confidence: FloatArray,
    log_odds: FloatArray,
    mask: BoolArray,
) -> CandidateTrace:
    """Record the evidence of the pairs in `mask`. Each array has an item per pair of the round."""
    pairs, comparators = last_round.pairs.take(mask), list(comparators)
    shape = pairs.size, len(FEATURE_GROUPS)
    attributions, similarities = (allocate_array(shape, np.float16) for _ in range(2))

    def attribute_block(traced: Candidates, rows: IntArray, block: slice) -> None:
        columns = compute_attributions(traced.take(block), models[traced.kind])
        attributions[rows[block]], similarities[rows[block]] = columns

    excluded_pairs, violations = last_round.excluded_pairs, last_round.violations
    for kind, candidates in last_round.candidates.items():
        has_kind = last_round.kinds == kind
        traced, rows = candidates.take(mask[has_kind]), np.flatnonzero(has_kind[mask])
        blocks = split_into_blocks(len(rows), _PAIRS_PER_BLOCK)
        parallel_map(partial(attribute_block, traced, rows), blocks)
        conflicts = traced.pairs.take(
            mark_functional_conflicts(traced, models[kind].reliable_fields)
        )
        excluded_pairs = Pairs.concatenate(excluded_pairs, conflicts)
        violations = np.append(
            violations, np.full(conflicts.size, ConstraintViolation.VALUE, np.int8)
        )
    field_traces = (comparator.build_field_trace(pairs) for comparator in comparators)
    return CandidateTrace(
        fields=next(filter(None, field_traces), FieldTrace.create_empty(pairs.size)),
        pairs=pairs,
        confidence=confidence[mask],
        log_odds=log_odds[mask],
        attributions=attributions,
        similarities=similarities,
        excluded_pairs=excluded_pairs,
        constraint_violations=violations,
        evidence_pairs=last_round.state.matches.pairs,
        correspondences=[c for each in comparators for c in each.list_correspondences()],
    )
