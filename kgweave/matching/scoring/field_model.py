"""Score the records of two large tables by the outcomes of their fields alone.

The model is Fellegi and Sunter's, with a term for each two fields that agree together, as the
surname and the address of one household do. It is fitted without any known link. A candidate of a
record that has a better match is a *decoy*: it shows what a record without a counterpart is
offered. A pattern of outcomes is a match as far as it is more frequent than its decoys explain.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from kgweave.matching.comparison.base import (
    FREQUENCY_BIN_COUNT,
    LEVEL_COUNT,
    MAX_AGREEMENT_LEVEL,
    NOT_COMPARABLE,
    OUTCOME_COUNT,
    Field,
)
from kgweave.matching.scoring.candidates import Candidates
from kgweave.matching.scoring.regression import fit_offset_regression
from kgweave.matching.scoring.value_conflicts import mark_reliable_fields
from kgweave.matching.settings import MatcherSettings
from kgweave.records.pairs import Pairs
from kgweave.records.statistics import Recording
from kgweave.records.trace import MAX_SIMILAR_LEVEL
from kgweave.runtime.parallel import parallel_map
from kgweave.utils.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    encode_keys,
    select_top_k_per_group,
    split_into_blocks,
)
from kgweave.utils.hashing import combine_hashes

_LEVELS, _BINS = np.divmod(np.arange(OUTCOME_COUNT), FREQUENCY_BIN_COUNT)
_MIN_CONFLICT_OUTCOME = (MAX_SIMILAR_LEVEL + 1) * FREQUENCY_BIN_COUNT
_INITIAL_LEVEL_WEIGHTS = np.array([0, -2, -4, 0, -0.5, -2.5, -2.5])
"""In log-odds. The similar levels add the information of an agreement."""
_MIN_UNMATCHED_FRACTION = 0.05
_MIN_ROW_WEIGHT = 0.01
_PAIRS_PER_BLOCK = 1 << 15


@dataclass(frozen=True, eq=False)
class FieldModel:
    weights: FloatArray
    """Shape (fields, outcomes + 1). The last column is 0, for a value that is not comparable."""
    interactions: FloatArray
    """Shape (fields, fields): the weight of two fields that are both similar."""
    bias: float
    is_name: BoolArray
    """By field, as is `reliable_fields`."""
    reliable_fields: BoolArray
    max_relative_log_odds: float = np.inf
    """For a conflict in a name together with one in another field, as two spouses have."""

    @classmethod
    def from_recording(cls, recording: Recording) -> "FieldModel":
        arrays = {name: recording[name] for name in _ARRAY_NAMES}
        bias, max_relative_log_odds = recording["numbers"].tolist()
        return cls(**arrays, bias=bias, max_relative_log_odds=max_relative_log_odds)

    def export_recording(self) -> Recording:
        recording: dict[str, Any] = {name: getattr(self, name) for name in _ARRAY_NAMES}
        return recording | {"numbers": np.array([self.bias, self.max_relative_log_odds])}

    def predict_log_odds(self, candidates: Candidates) -> FloatArray:
        return self.predict_outcomes(candidates.outcomes)

    def predict_outcomes(self, outcomes: IntArray) -> FloatArray:
        """`outcomes` has shape (fields, pairs)."""
        log_odds = np.empty(outcomes.shape[1], np.float32)

        def predict_block(rows: slice) -> None:
            block = outcomes[:, rows]
            is_similar = _mark_similar(block).astype(np.float32)
            values = np.einsum("ij,ij->j", self.interactions @ is_similar, is_similar) + self.bias
            for weights, codes in zip(self.weights, block, strict=True):
                values += weights.take(codes)
            is_relative = np.logical_and(*_mark_conflicts(block, self.is_name))
            log_odds[rows] = np.where(
                is_relative, values.clip(max=self.max_relative_log_odds), values
            )

        parallel_map(predict_block, split_into_blocks(len(log_odds), _PAIRS_PER_BLOCK))
        return log_odds


_ARRAY_NAMES = ("weights", "interactions", "is_name", "reliable_fields")


class FieldFit(NamedTuple):
    model: FieldModel
    copy_offsets: tuple[float, float]
    """For each side: added to the log-odds of a record whose best candidate has a better match,
    it gives the log-odds that the record is a copy of that match."""


def fit_field_model(
    candidates: Candidates,
    record_counts: tuple[int, int],
    frequency_steps: Sequence[float],
    settings: MatcherSettings,
) -> FieldFit:
    pairs, outcomes = candidates.pairs, candidates.outcomes
    model = initial = _create_initial_model(candidates.fields, record_counts, frequency_steps)
    rows = np.flatnonzero(pairs.left % (1 + pairs.size // settings.field_model_sample_size) == 0)
    sample, coefficients = outcomes[:, rows], None
    strengths = initial.predict_outcomes(sample)
    for round_index in range(settings.field_model_rounds):
        is_match = _mark_matches(pairs, model.predict_outcomes(outcomes))
        unmatched = 1 - (is_match.sum() + 1) / (np.array(record_counts) + 2)
        unmatched = np.maximum(unmatched, _MIN_UNMATCHED_FRACTION)
        is_taken = [np.bincount(side, is_match)[side[rows]] > is_match[rows] for side in pairs]
        is_match, is_decoy = is_match[rows], is_taken[0] | is_taken[1]
        # Two different records hardly ever agree as well as a typical match does.
        is_strong = strengths >= np.median(np.append(strengths[is_match], np.inf))
        copy_counts = np.array([np.sum(is_strong & mask) for mask in is_taken[::-1]])
        copy_rates = (copy_counts + 0.1) / (np.sum(is_strong & is_match) + 1)
        relatives = _find_relatives(sample[:, is_match & (round_index > 0)], model.is_name)
        patterns, pattern_ids = _encode_patterns(np.hstack([sample, relatives.outcomes]))
        sample_ids, relative_ids = np.split(pattern_ids, [len(rows)])
        design = _Design(patterns, initial, settings.field_weight_std)
        pattern_count = patterns.shape[1]
        decoy_weight = unmatched.prod() / (1 - unmatched.prod())
        counts = _PatternCounts(
            np.bincount(sample_ids[~is_decoy], minlength=pattern_count),
            np.bincount(sample_ids[is_decoy], minlength=pattern_count) * decoy_weight,
            np.bincount(relative_ids, relatives.weights, pattern_count).astype(float),
        )
        coefficients = design.fit_coefficients(
            counts, copy_rates.sum() * decoy_weight, coefficients, settings.field_model_iterations
        )
        model = design.build_model(coefficients)
    levels = sample[:, is_match] // FREQUENCY_BIN_COUNT
    level_counts = np.array([np.bincount(row[row >= 0], None, LEVEL_COUNT) for row in levels])
    model = replace(
        model,
        reliable_fields=mark_reliable_fields(level_counts.astype(float)),
        max_relative_log_odds=relatives.max_log_odds,
    )
    left_offset, right_offset = np.log(copy_rates) + logit(unmatched[::-1])
    return FieldFit(model, (float(left_offset), float(right_offset)))


class _PatternCounts(NamedTuple):
    """Each array has an item per pattern of outcomes."""

    free: IntArray
    """The pairs of two records that have no other match."""
    decoys: FloatArray
    """The false ones among those, as the decoys show them, if no decoy were a copy."""
    relatives: FloatArray
    """Further false ones."""


class _Relatives(NamedTuple):
    outcomes: IntArray
    weights: FloatArray
    max_log_odds: float


class _Design:
    """The regression from distinct patterns of outcomes to corrections of the initial model."""

    def __init__(self, patterns: IntArray, initial: FieldModel, weight_std: float) -> None:
        # Each column is a step, so an outcome that is seldom seen weighs like its neighbors.
        steps = [_LEVELS[:, None] >= np.arange(LEVEL_COUNT)]
        is_common = _BINS[:, None] >= np.arange(1, FREQUENCY_BIN_COUNT)
        for level in range(MAX_AGREEMENT_LEVEL + 1):
            steps.append(np.equal(_LEVELS[:, None], level) & is_common)
        self._codes = np.pad(np.hstack(steps), ((0, 1), (0, 0))) * np.float32(weight_std)
        self._initial, self._weight_std = initial, weight_std
        self._field_pairs = first, second = np.triu_indices(len(patterns), 1)
        is_similar = _mark_similar(patterns)
        products = np.vstack(
            [is_similar[first] & is_similar[second], np.ones(patterns.shape[1], bool)]
        )
        columns = [*self._codes[patterns], products.T * np.float32(weight_std)]
        self.matrix, self.offsets = np.hstack(columns), initial.predict_outcomes(patterns)

    def fit_coefficients(
        self,
        counts: _PatternCounts,
        copy_factor: float,
        coefficients: FloatArray | None,
        iteration_count: int,
    ) -> FloatArray:
        """The odds that a decoy is a copy are its odds of a match, times `copy_factor`."""
        coefficients = np.zeros(self.matrix.shape[1]) if coefficients is None else coefficients
        for _ in range(iteration_count):
            log_odds = self.offsets + self.matrix @ coefficients.astype(np.float32)
            matches = np.minimum(
                counts.free * expit(log_odds), (counts.free - counts.relatives).clip(0)
            )
            decoys = counts.decoys * expit(-log_odds - np.log(copy_factor))
            totals = matches + decoys + counts.relatives
            rows = np.flatnonzero(totals > _MIN_ROW_WEIGHT)
            coefficients = fit_offset_regression(
                self.matrix[rows],
                self.offsets[rows],
                matches[rows] / totals[rows],
                totals[rows],
                coefficients,
            )
        return coefficients

    def build_model(self, coefficients: FloatArray) -> FieldModel:
        initial, field_count = self._initial, len(self._initial.weights)
        steps, products, (bias,) = np.split(coefficients, [field_count * self._codes.shape[1], -1])
        weights = initial.weights + steps.reshape(field_count, -1) @ self._codes.T
        interactions = np.zeros((field_count, field_count), np.float32)
        interactions[self._field_pairs] = products * self._weight_std
        bias = float(initial.bias + bias * self._weight_std)
        return replace(initial, weights=weights.astype("f4"), interactions=interactions, bias=bias)


def _create_initial_model(
    fields: Sequence[Field], record_counts: tuple[int, int], frequency_steps: Sequence[float]
) -> FieldModel:
    """The weights are the information of each outcome, as if the fields were independent."""
    size, weights = np.sqrt(np.prod(record_counts, dtype=float)), []
    bounds = np.array([1, *frequency_steps, 8 * frequency_steps[-1]])
    bin_information = np.log(size / np.sqrt(bounds[:-1] * bounds[1:]))
    for field in fields:
        information = -np.log(np.cumsum(field.chance))[_LEVELS] * (_LEVELS <= MAX_SIMILAR_LEVEL)
        information[: FREQUENCY_BIN_COUNT - 1] = bin_information[:-1]
        information[FREQUENCY_BIN_COUNT - 1] = min(
            information[FREQUENCY_BIN_COUNT - 1], bin_information[-1]
        )
        weights.append(np.append(information + _INITIAL_LEVEL_WEIGHTS[_LEVELS], 0))
    return FieldModel(
        weights=np.array(weights, np.float32),
        interactions=np.zeros((len(fields), len(fields)), np.float32),
        bias=-float(np.log(max(record_counts))),
        is_name=np.array([field.is_name for field in fields]),
        reliable_fields=np.zeros(len(fields), dtype=bool),
    )


def _encode_patterns(outcomes: IntArray) -> tuple[IntArray, IntArray]:
    """Return the distinct columns of `outcomes`, and the index of each among them."""
    keys = np.zeros(outcomes.shape[1], np.int64)
    for codes in outcomes:
        keys = combine_hashes(keys, codes)
    distinct_keys, pattern_ids = encode_keys(keys)
    patterns = np.empty((len(outcomes), len(distinct_keys)), outcomes.dtype)
    patterns[:, pattern_ids] = outcomes
    return patterns, pattern_ids


def _mark_matches(pairs: Pairs, log_odds: FloatArray) -> BoolArray:
    """Mark the likely pairs that are the best of both their records."""
    rows, mask = np.flatnonzero(log_odds > 0), np.zeros(pairs.size, dtype=bool)
    left, right = parallel_map(
        lambda side: select_top_k_per_group(side[rows], log_odds[rows], 1), pairs
    )
    mask[rows[left & right]] = True
    return mask


def _mark_similar(outcomes: IntArray) -> BoolArray:
    return (outcomes >= 0) & (outcomes < _MIN_CONFLICT_OUTCOME)


def _mark_conflicts(outcomes: IntArray, is_name: BoolArray) -> tuple[BoolArray, BoolArray]:
    """Mark the pairs with a conflict in a name, and those with one in another field."""
    is_conflict = outcomes >= _MIN_CONFLICT_OUTCOME
    return np.any(is_conflict[is_name], axis=0), np.any(is_conflict[~is_name], axis=0)


def _find_relatives(matches: IntArray, is_name: BoolArray) -> _Relatives:
    """Return the outcomes of the false pairs among `matches` that differ in a name and more.

    No decoy shows a relative whom only the other source has. But errors in two fields are
    independent, so the matches with either conflict tell how many should have both.
    """
    has_other_name, has_other_value = _mark_conflicts(matches, is_name)
    neither, only_value, only_name, both = np.bincount(
        2 * has_other_name + has_other_value, None, 4
    )
    expected = (only_name + 1) * (only_value + 1) / (neither + 1)
    if (excess := both - expected - 3 * np.sqrt(expected)) <= 0:
        return _Relatives(matches[:, :0], np.zeros(0), np.inf)
    relatives = matches[:, has_other_name & has_other_value]
    groups, weights = [relatives], [np.ones(both)]
    # Further relatives lack the value in which these differ.
    for index, missing_rate in enumerate(np.mean(matches < 0, axis=1).clip(max=0.9)):
        groups.append(relatives[:, relatives[index] >= _MIN_CONFLICT_OUTCOME])
        groups[-1][index] = NOT_COMPARABLE
        weights.append(np.full(groups[-1].shape[1], missing_rate / (1 - missing_rate)))
    log_odds = float(np.log(expected / excess))
    return _Relatives(np.hstack(groups), np.concatenate(weights) * excess / both, log_odds)
