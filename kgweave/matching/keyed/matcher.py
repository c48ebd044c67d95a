"""Match two large tables by keys and by their fields, if checks show that this is enough."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kgweave.matching.blocking.keys import find_seed_matches, select_key_columns
from kgweave.matching.blocking.signatures import join_on_signatures
from kgweave.matching.clustering.assignment import (
    FIXED_LOG_ODDS,
    PairScores,
    apply_decisions,
    assign_one_to_one,
)
from kgweave.matching.comparison.base import (
    FREQUENCY_BIN_COUNT,
    NOT_COMPARABLE,
    PairBatch,
)
from kgweave.matching.comparison.factory import create_standalone_comparator
from kgweave.matching.comparison.fields import FieldComparator
from kgweave.matching.duplicates.copies import CopyEvidence
from kgweave.matching.keyed.sample import SampleResult, match_sample
from kgweave.matching.matcher import MatchResult
from kgweave.matching.rounds import (
    Round,
    build_candidate_trace,
    compare_pairs,
    mark_contradicted,
    predict_round,
)
from kgweave.matching.scoring.candidates import Candidates
from kgweave.matching.scoring.estimate import HoldoutScores, score_fold
from kgweave.matching.scoring.field_model import FieldFit, FieldModel, fit_field_model
from kgweave.matching.scoring.holdout import Holdout
from kgweave.matching.scoring.recording import record_field_model
from kgweave.matching.state import EXCLUDED, MatchState
from kgweave.matching.tasks import MatchTask
from kgweave.ontology.entity_kinds import EntityKind
from kgweave.preprocessing.columns import Column
from kgweave.records.pairs import NO_PAIRS, NO_SCORED_PAIRS, Pairs, ScoredPairs
from kgweave.records.run import MIN_ANCHORS_FOR_ESTIMATE
from kgweave.records.statistics import Statistics
from kgweave.records.trace import CandidateTrace
from kgweave.runtime.parallel import run_parallel
from kgweave.runtime.progress import ProgressCallback
from kgweave.runtime.resources import release_free_memory
from kgweave.utils.arrays import BoolArray, FloatArray, IntArray

_MIN_KEY_FIELDS = 3
_MIN_KEY_AGREEMENT = 0.4
_MIN_COVERED_FRACTION = 0.9
_CHECK_SAMPLE_SIZE = 5000
_MIN_CHECKED_CONFIDENCE = 0.99

logger = logging.getLogger(__name__)


class KeyedMatcher(NamedTuple):
    """A finished match. The last two fields are like the properties of `Matcher`."""

    result: MatchResult
    provisional_matches: ScoredPairs
    likely_pairs: Pairs


class _InsufficientKeysError(Exception):
    """The job needs all comparators. The message says why."""


def match_by_keys(
    task: MatchTask, rng: np.random.Generator, on_progress: ProgressCallback
) -> KeyedMatcher | None:
    """Return None unless the sources are large tables, and the result passes all checks."""
    is_record = task.kinds[0] == EntityKind.INDIVIDUAL, task.kinds[1] == EntityKind.INDIVIDUAL
    if min(mask.sum() for mask in is_record) < task.settings.min_keyed_records:
        return None
    for side, kinds in zip(task.sides, task.kinds, strict=True):
        if np.any(kinds[side.graph.edges[:, 2]] != EXCLUDED):
            return None
    try:
        return _KeyedRun(task, is_record, rng.spawn(1)[0]).match_records(on_progress)
    except _InsufficientKeysError as error:
        names = (side.graph.name for side in task.sides)
        logger.info("keys are not enough for %s and %s: %s", *names, error)
        return None


def _require_condition(condition: object, cause: str) -> None:
    if not condition:
        raise _InsufficientKeysError(cause)


class _KeyedRun:
    """The anchors take no part in the fit, so all of them can test it."""

    def __init__(
        self, task: MatchTask, is_record: tuple[BoolArray, BoolArray], rng: np.random.Generator
    ) -> None:
        self._task, self._is_record, self._rng = task, is_record, rng
        self._settings, self._statistics = task.settings, Statistics()
        self._record_counts = int(is_record[0].sum()), int(is_record[1].sum())

    def match_records(self, on_progress: ProgressCallback) -> KeyedMatcher:
        task = self._task
        comparator, key_fields = self._align_fields()
        on_progress(0.1)
        release_free_memory()
        key_columns = [comparator.column_pairs[index] for index in key_fields]
        pairs = join_on_signatures(task.sides, key_columns, self._is_record, self._settings)
        on_progress(0.3)
        release_free_memory()
        is_found, compared = self._compare_pairs(comparator, pairs)
        candidates = compared.candidates[EntityKind.INDIVIDUAL]
        found = candidates.take(is_found)
        fit = fit_field_model(
            found, self._record_counts, comparator.frequency_steps, self._settings
        )
        log_odds, is_excluded = predict_round(compared, {EntityKind.INDIVIDUAL: fit.model})
        free_log_odds = np.where(is_excluded, -FIXED_LOG_ODDS, log_odds)[is_found]
        free = PairScores(assign_one_to_one(found.pairs, free_log_odds), free_log_odds)
        self._check_matches(found, free, fit.model, key_fields)
        on_progress(0.6)
        release_free_memory()
        contradicted = compared.pairs.take(
            compared.pairs.isin(task.derived_anchors)
            & mark_contradicted(
                compared, {EntityKind.INDIVIDUAL: fit.model}, log_odds, self._settings
            )
        )
        is_open = task.is_open[0].copy(), task.is_open[1].copy()
        is_open[0][contradicted.left] = is_open[1][contradicted.right] = True
        anchors = task.anchors.take(~task.anchors.isin(contradicted))
        mask = compared.pairs.is_both_flagged(is_open)
        baseline = scores = free
        if not (mask & is_found).all():
            baseline = scores = _score_pairs(compared.pairs, log_odds, is_excluded, mask & is_found)
        if task.decisions.pairs.size:
            scores = _score_pairs(compared.pairs, log_odds, is_excluded, mask, task.decisions)
        matches = scores.scored.take(scores.scored.probability > 0.5)
        sample = self._check_sample(free.scored)
        mask |= compared.pairs.isin(task.decisions.pairs)
        trace = _build_trace(
            compared, log_odds, mask, comparator, fit.model, sample.select_term_trace()
        )
        result = MatchResult(
            scores=scores,
            baseline=baseline,
            holdout_scores=self._score_anchors(found, fit.model, free.scored),
            trace=trace.update_confidence(scores.scored),
            contradicted_anchors=contradicted,
            recording={**self._statistics.export_recording(), **record_field_model(fit.model)},
            copy_evidence=_collect_copy_evidence(free, fit),
        )
        on_progress(1)
        return KeyedMatcher(
            sample.add_terms(result), matches, Pairs.concatenate(anchors, matches.pairs)
        )

    def _align_fields(self) -> tuple[FieldComparator, list[int]]:
        """Also return the indices of the fields from which the keys are formed."""
        sides, settings = self._task.sides, self._settings
        seekers = self._draw_entities(self._is_record[0], settings.seed_sample_size)
        tasks: list[Callable[[], Any]] = [
            partial(create_standalone_comparator, sides, settings, self._statistics, self._rng),
            partial(find_seed_matches, *sides, seekers),
        ]
        comparator, seeds = run_parallel(*tasks)
        _require_condition(seeds.size >= settings.min_seed_matches, "few records share rare values")
        comparator.fit(
            MatchState(ScoredPairs.from_certain(seeds), NO_SCORED_PAIRS, NO_SCORED_PAIRS)
        )
        outcomes = _compare_batch(comparator, seeds).outcomes
        is_equal = outcomes // FREQUENCY_BIN_COUNT == 0
        is_usable = is_equal.sum(axis=1) > _MIN_KEY_AGREEMENT * (outcomes >= 0).sum(axis=1)
        unused = {column for side in sides for column in select_key_columns(side)}
        columns, key_fields = comparator.column_pairs, list[int]()
        scores = [
            rate * -np.log(_compute_collision_rate(left))
            for rate, (left, _) in zip(is_equal.mean(axis=1), columns, strict=True)
        ]
        for index in np.argsort(scores)[::-1].tolist():
            if (
                is_usable[index]
                and unused.issuperset(columns[index])
                and len(key_fields) < settings.max_key_fields
            ):
                unused.difference_update(columns[index])
                key_fields.append(index)
        _require_condition(len(key_fields) >= _MIN_KEY_FIELDS, "few columns have equal values")
        for side, mask in enumerate(self._is_record):
            counts = np.zeros(len(mask), np.int8)
            for index in key_fields:
                counts[columns[index][side].entities] += 1
            _require_condition(
                np.mean(counts[mask] > 1) >= _MIN_COVERED_FRACTION, "many records lack the keys"
            )
        return comparator, key_fields

    def _compare_pairs(self, comparator: FieldComparator, found: Pairs) -> tuple[BoolArray, Round]:
        """Also compare the reviewed pairs and the derived anchors, and mark the `found` ones."""
        task = self._task
        given = Pairs.concatenate(task.decisions.pairs, task.derived_anchors)
        given = given.take(given.is_both_flagged(self._is_record))
        pairs = Pairs.union(found, given) if given.size else found
        violations = task.find_violations(pairs) * ~pairs.isin(given)
        excluded_pairs, pairs = pairs.take(violations > 0), pairs.take(violations == 0)
        compared = Round(
            pairs,
            np.full(pairs.size, EntityKind.INDIVIDUAL, np.int8),
            MatchState(NO_SCORED_PAIRS, NO_SCORED_PAIRS, NO_SCORED_PAIRS),
            {EntityKind.INDIVIDUAL: _compare_batch(comparator, pairs)},
            np.zeros(pairs.size, dtype=bool),
            excluded_pairs,
            violations[violations > 0],
        )
        return ~pairs.isin(given.take(given.find_indices(found) < 0)), compared

    def _check_matches(
        self, candidates: Candidates, scores: PairScores, model: FieldModel, key_fields: list[int]
    ) -> None:
        settings, (pairs, probability) = self._settings, scores.scored
        _require_condition(probability.sum() >= settings.min_seed_matches, "the matches are few")
        # Two copies share their counterpart, which is no doubt about it.
        totals = np.maximum(*(np.bincount(side, probability)[side] for side in pairs))
        doubts = probability / totals.clip(1e-9) * np.minimum(totals, 1 - totals).clip(0)
        limit = settings.max_uncertain_fraction
        _require_condition(doubts.sum() <= limit * probability.sum(), "many matches are uncertain")
        is_likely = (scores.log_odds > 0) & (probability > 0.1)
        if (examples := self._select_examples()).size:
            recall = examples.isin(pairs.take(is_likely)).mean()
            tolerance = 2 * np.sqrt(limit / examples.size)
            _require_condition(recall >= 1 - limit - tolerance, "the keys miss many anchors")
        outcomes = candidates.outcomes[:, self._draw_entities(is_likely, _CHECK_SAMPLE_SIZE)]
        equal_counts = np.sum(outcomes[key_fields] // FREQUENCY_BIN_COUNT == 0, axis=0)
        _require_condition(
            np.mean(equal_counts < 2) <= settings.max_single_key_fraction,
            "many matches have only one equal value",
        )
        for index in key_fields:
            others = np.where(np.arange(len(outcomes))[:, None] == index, NOT_COMPARABLE, outcomes)
            _require_condition(
                np.mean(model.predict_outcomes(others) > 0) >= settings.min_redundant_fraction,
                "the matches depend on one column",
            )

    def _check_sample(self, scored: ScoredPairs) -> SampleResult:
        """The sample has as many unmatched records as matched ones, or else their true share."""
        settings, is_link = self._settings, scored.probability > 0.5
        links = scored.take(self._draw_entities(is_link, settings.checked_match_count))
        records = []
        for mask, linked, sampled in zip(self._is_record, scored.pairs, links.pairs, strict=True):
            is_unmatched = mask.copy()
            is_unmatched[linked[scored.probability > 0.1]] = False
            count = int(len(sampled) * min(is_unmatched.sum() / is_link.sum(), 1))
            records.append(np.append(sampled, self._draw_entities(is_unmatched, count)))
        sample = match_sample(self._task, Pairs(*records), self._rng)
        confident = links.pairs.take(links.probability >= _MIN_CHECKED_CONFIDENCE)
        _require_condition(
            np.sum(~sample.mark_confirmed(confident))
            <= settings.max_disputed_fraction * links.pairs.size,
            "the other comparators reject many matches",
        )
        return sample

    def _select_examples(self) -> Pairs:
        examples = self._task.examples
        examples = examples.take(examples.is_both_flagged(self._is_record))
        return examples if examples.size >= MIN_ANCHORS_FOR_ESTIMATE else NO_PAIRS

    def _score_anchors(
        self, candidates: Candidates, model: FieldModel, scored: ScoredPairs
    ) -> list[HoldoutScores]:
        if not (examples := self._select_examples()).size:
            return []
        examples = examples.take(
            self._rng.permutation(examples.size)[: self._settings.max_held_out]
        )
        match_count = scored.probability.sum()
        ratios = [np.full(examples.size, count / match_count - 1) for count in self._record_counts]
        holdout = Holdout.from_ratios(examples, candidates, ratios)
        log_odds = [model.predict_log_odds(c) for c in (holdout.present, holdout.removed)]
        return [score_fold(holdout, np.ones(examples.size, dtype=bool), log_odds)]

    def _draw_entities(self, mask: BoolArray, count: int) -> IntArray:
        """Return up to `count` of the marked indices, sorted."""
        indices = np.flatnonzero(mask)
        return np.sort(self._rng.choice(indices, min(count, len(indices)), replace=False))


def _compare_batch(comparator: FieldComparator, pairs: Pairs) -> Candidates:
    no_matches = np.zeros(pairs.size, np.float32)
    state = MatchState(NO_SCORED_PAIRS, NO_SCORED_PAIRS, NO_SCORED_PAIRS)
    batch = PairBatch(pairs, state, np.full(pairs.size, -1, np.int32), no_matches)
    return replace(compare_pairs([comparator], batch, no_matches, no_matches[:0]), features={})


def _compute_collision_rate(column: Column) -> float:
    """Return the probability that two statements have equal values."""
    sample = column.value_indices[:: 1 + len(column.value_indices) // _CHECK_SAMPLE_SIZE]
    return float(column.value_counts[sample].mean() / len(column.value_indices))


def _score_pairs(
    pairs: Pairs,
    log_odds: FloatArray,
    is_excluded: BoolArray,
    mask: BoolArray,
    decisions: ScoredPairs = NO_SCORED_PAIRS,
) -> PairScores:
    """Return the scores of the pairs in `mask` that are not among `decisions`."""
    pairs, log_odds = pairs.take(mask), log_odds[mask]
    scored, is_excluded = apply_decisions(pairs, log_odds, is_excluded[mask], decisions)
    mask = ~pairs.isin(decisions.pairs)
    return PairScores(scored.take(mask), np.where(is_excluded, -FIXED_LOG_ODDS, log_odds)[mask])


def _build_trace(
    compared: Round,
    log_odds: FloatArray,
    mask: BoolArray,
    comparator: FieldComparator,
    model: FieldModel,
    terms: CandidateTrace,
) -> CandidateTrace:
    """Trace the pairs in `mask` and `terms`, which get empty rows first to save a large copy."""
    rows = compared.pairs.to_keys().searchsorted(terms.pairs.to_keys())
    extended = compared._replace(
        pairs=Pairs(
            *(np.insert(a, rows, b) for a, b in zip(compared.pairs, terms.pairs, strict=True))
        ),
        kinds=np.insert(compared.kinds, rows, EXCLUDED),
        excluded_pairs=Pairs.concatenate(compared.excluded_pairs, terms.excluded_pairs),
        violations=np.append(compared.violations, terms.constraint_violations),
    )
    trace = build_candidate_trace(
        extended,
        {EntityKind.INDIVIDUAL: model},
        [comparator],
        confidence=np.insert(np.zeros(compared.pairs.size), rows, terms.confidence),
        log_odds=np.insert(log_odds, rows, terms.log_odds),
        mask=np.insert(mask, rows, True),
    )
    rows = terms.pairs.find_indices(trace.pairs)
    trace.attributions[rows], trace.similarities[rows] = terms.attributions, terms.similarities
    return replace(trace, correspondences=terms.correspondences)


def _collect_copy_evidence(scores: PairScores, fit: FieldFit) -> CopyEvidence:
    """Keep the likely pairs of the records that have several."""
    rows = np.flatnonzero(scores.log_odds > 0)
    left, right = (np.bincount(side)[side] > 1 for side in scores.scored.pairs.take(rows))
    rows = rows[left | right]
    return CopyEvidence(
        PairScores(scores.scored.take(rows), scores.log_odds[rows]), fit.copy_offsets
    )
