"""Give two values of one type a level of agreement, from 0 for equal to 6 for unrelated."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from kgweave.matching.comparison.base import (
    FREQUENCY_STEPS,
    LEVEL_COUNT,
    NOT_COMPARABLE,
    convert_cosines_to_levels,
    encode_outcomes,
)
from kgweave.matching.comparison.lexicon import TokenTable
from kgweave.matching.comparison.token_alignment import align_tokens
from kgweave.matching.products import compute_sparse_dots
from kgweave.preprocessing.columns import EARTH_RADIUS_KM, Column, ValueType
from kgweave.preprocessing.profiles import EntityProfiles
from kgweave.records.pairs import Pairs
from kgweave.runtime.parallel import parallel_map
from kgweave.utils.arrays import FloatArray, IntArray, expand_ranges, split_into_blocks
from kgweave.utils.packed_strings import PackedStrings
from kgweave.utils.string_columns import remove_spaces, select_strings, truncate_ascii

_PAIRS_PER_BLOCK = 1 << 16
_MAX_COMBINED_VALUES = 6
_MAX_JOINED_VALUES = 200
_MAX_CODE_LENGTH = 100
_DISTANCE_STEPS_KM = (0.1, 1, 4, 15, 60, 300)
_NUMBER_STEPS = (1e-9, 0.004, 0.025, 0.08, 0.25, 0.7)
"""In units of the column's typical difference."""
_MIN_MAPPED_SUPPORT = 3
_MAX_CATEGORY_UNIQUENESS = 0.3


class ColumnView:
    """A column, with the indexes that comparisons need."""

    def __init__(self, column: Column, profiles: EntityProfiles, text_start: int) -> None:
        self.column, self._profiles = column, profiles
        self.text_ids = (column.text_ids + text_start).astype(np.int32)
        """By value index, the text ID in the `TokenTable`."""

    @cached_property
    def offsets(self) -> IntArray:
        """By entity ID, where its items start in `column.entities`."""
        counts = np.bincount(self.column.entities, minlength=len(self._profiles.graph))
        return np.append(0, np.cumsum(counts)).astype(np.int32)

    def count_values(self, entities: IntArray) -> IntArray:
        return self.offsets[1:].take(entities) - self.offsets.take(entities)

    def select_codes(self, value_indices: IntArray) -> PackedStrings:
        """Return the texts of the values, without spaces."""
        column, profiles = self.column, self._profiles
        texts = profiles.texts if column.is_neighbor_name else profiles.value_texts
        selected = select_strings(texts, column.text_ids[value_indices])
        return remove_spaces(truncate_ascii(selected, _MAX_CODE_LENGTH))


def get_common_type(left: ValueType, right: ValueType) -> ValueType | None:
    """Return the type as which two columns can be compared, if any."""
    types = {left, right}
    if len(types) == 1:
        return left
    if ValueType.COORDINATE in types:
        return None
    if ValueType.PROSE in types:
        return ValueType.PROSE if ValueType.TEXT in types else None
    return (
        ValueType.IDENTIFIER
        if types == {ValueType.IDENTIFIER, ValueType.NUMBER}
        else ValueType.TEXT
    )


class ColumnPair:
    """Compares a column of the left graph with one of the right.

    Attributes:
        unit_factor: Converts the left numbers to the unit of the right ones.
        mapped_values: Pairs of value indices that correspond, such as "M" and "male".
    """

    def __init__(
        self, left: ColumnView, right: ColumnView, value_type: ValueType, lexicon: TokenTable
    ) -> None:
        self.views, self.value_type, self._lexicon = (left, right), value_type, lexicon
        self.columns = left.column, right.column
        self.unit_factor = 1.0
        self.mapped_values: Pairs | None = None

    def compute_outcomes(
        self, pairs: Pairs, frequency_steps: Sequence[float] = FREQUENCY_STEPS
    ) -> IntArray:
        """Return the best outcome among the values of each pair of entities."""
        outcomes = np.full(pairs.size, NOT_COMPARABLE, dtype=np.int8)
        left, right = self.columns
        if not (len(left.entities) and len(right.entities)):
            return outcomes
        rows, values = self._combine_values(pairs)
        counts = left.value_counts[values.left].astype(np.int64) * right.value_counts[values.right]
        # As an unsigned byte, NOT_COMPARABLE is worse than every level.
        codes = encode_outcomes(self._compute_levels(values), counts, frequency_steps)
        np.minimum.at(outcomes.view(np.uint8), rows, codes.view(np.uint8))
        return outcomes

    @property
    def unit(self) -> str:
        """That of `compute_distances`, or "" if the values have no distance."""
        return {ValueType.DATE: "days", ValueType.COORDINATE: "km"}.get(self.value_type, "")

    def compute_distances(self, pairs: Pairs) -> FloatArray:
        """Return the least distance between the values of each pair of entities, or NaN."""
        blocks = map(pairs.take, split_into_blocks(pairs.size, _PAIRS_PER_BLOCK))
        return np.concatenate([np.zeros(0), *parallel_map(self._compute_distances, blocks)])

    def _compute_distances(self, pairs: Pairs) -> FloatArray:
        rows, values = self._combine_values(pairs)
        if not len(rows):
            return np.full(pairs.size, np.nan)
        left, right = (c.numbers.take(ids, 0) for c, ids in zip(self.columns, values, strict=True))
        is_date = self.value_type == ValueType.DATE
        distances = np.full(pairs.size, np.nan)
        np.fmin.at(distances, rows, (_measure_days if is_date else _measure_arcs)(left, right))
        return distances

    def fit_conversion(self, matches: Pairs) -> None:
        """Learn `unit_factor` or `mapped_values` from the values of matched entities."""
        left, right = self.columns
        _, values = self._combine_values(matches)
        if self.value_type == ValueType.NUMBER:
            with np.errstate(divide="ignore", invalid="ignore"):
                logs = np.log(right.numbers[values.right, 0] / left.numbers[values.left, 0])
            logs = logs[np.isfinite(logs)]
            if len(logs) >= _MIN_MAPPED_SUPPORT:
                median = np.median(logs)
                if abs(median) > max(0.02, 3 * np.median(np.abs(logs - median))):
                    self.unit_factor = float(np.exp(median))
        elif max(left.uniqueness, right.uniqueness) < _MAX_CATEGORY_UNIQUENESS:
            _, first_rows, counts = np.unique(values.to_keys(), True, return_counts=True)
            distinct = values.take(first_rows)
            totals = (np.bincount(side)[side[first_rows]] for side in values)
            is_mapped = (counts >= _MIN_MAPPED_SUPPORT) & (counts > 0.6 * np.maximum(*totals))
            self.mapped_values = distinct.take(is_mapped)

    def _combine_values(self, pairs: Pairs) -> tuple[IntArray, Pairs]:
        """Return the index into `pairs` and the two value indices of each combination.

        Beyond the first few values of an entity, only equal ones are combined.
        """
        counts = [view.count_values(side) for view, side in zip(self.views, pairs, strict=True)]
        starts = [view.offsets[side] for view, side in zip(self.views, pairs, strict=True)]
        if max(side.max(initial=0) for side in counts) <= 1:
            rows = np.flatnonzero(counts[0] & counts[1])
            sides = zip(self.columns, starts, strict=True)
            return rows, Pairs(*(column.value_indices[start[rows]] for column, start in sides))
        left_counts, right_counts = np.minimum(counts, _MAX_COMBINED_VALUES)
        rows, ranks = expand_ranges(np.zeros_like(left_counts), left_counts * right_counts)
        items = np.divmod(ranks, right_counts[rows])
        parts = zip(self.columns, starts, items, strict=True)
        values = Pairs(*(c.value_indices[start[rows] + item] for c, start, item in parts))
        if not len(truncated := np.flatnonzero(np.maximum(*counts) > _MAX_COMBINED_VALUES)):
            return rows, values
        equal_rows, equal_values = self._join_equal_values(pairs.take(truncated))
        return np.append(rows, truncated[equal_rows]), Pairs.concatenate(values, equal_values)

    def _join_equal_values(self, pairs: Pairs) -> tuple[IntArray, Pairs]:
        """Like `_combine_values`, for the values with equal keys."""
        sides = []
        for view, entities in zip(self.views, pairs, strict=True):
            starts, column = view.offsets[entities], view.column
            counts = np.minimum(view.count_values(entities), _MAX_JOINED_VALUES)
            rows, items = expand_ranges(starts, starts + counts)
            indices = column.value_indices[items]
            sides.append((rows, indices, column.keys[indices] + rows))  # the keys are hashes
        (rows, left, left_keys), (_, right, right_keys) = sides
        _, left_items, right_items = np.intersect1d(left_keys, right_keys, return_indices=True)
        return rows[left_items], Pairs(left[left_items], right[right_items])

    def _compute_levels(self, values: Pairs) -> IntArray:
        left, right = self.columns
        if self.value_type >= ValueType.DATE:
            numbers = left.numbers.take(values.left, 0), right.numbers.take(values.right, 0)
            return self._get_numeric_comparison()(*numbers)
        levels = np.zeros(values.size, dtype=np.int8)
        is_unequal = left.keys[values.left] != right.keys[values.right]
        values = values.take(is_unequal)
        if self.value_type == ValueType.IDENTIFIER:
            unequal_levels = _compare_codes(*map(ColumnView.select_codes, self.views, values))
        else:
            unequal_levels = self._compare_texts(values)
        if self.mapped_values is not None:
            unequal_levels[values.isin(self.mapped_values)] = 0
        levels[is_unequal] = unequal_levels
        return levels

    def _compare_texts(self, values: Pairs) -> IntArray:
        (left, right), lexicon = self.columns, self._lexicon
        texts = Pairs(self.views[0].text_ids[values.left], self.views[1].text_ids[values.right])
        if self.value_type == ValueType.PROSE:
            cosines = compute_sparse_dots(lexicon.text_vectors, lexicon.text_vectors, texts)
            levels = convert_cosines_to_levels(cosines, True)
        else:
            levels = align_tokens(lexicon, texts).compute_levels()
        languages = left.languages[values.left], right.languages[values.right]
        is_foreign = (languages[0] != languages[1]) & (np.minimum(*languages) > 0)
        return np.where(is_foreign & (levels > 2), NOT_COMPARABLE, levels)

    def _get_numeric_comparison(self) -> Callable[[FloatArray, FloatArray], IntArray]:
        if self.value_type == ValueType.DATE:
            return _compare_dates
        if self.value_type == ValueType.COORDINATE:
            return _compare_points
        return partial(_compare_numbers, self.unit_factor, *self.columns[1].scale)


def _compare_codes(left: PackedStrings, right: PackedStrings) -> IntArray:
    """Level 1 is a code within another, as without a country prefix, and level 2 is one edit."""
    if not left:
        return np.zeros(0, dtype=np.int64)
    edits = process.cpdist(list(left), list(right), scorer=OSA.distance).astype(np.int64)
    lengths = np.array([left.lengths, right.lengths])
    shorter, longer = lengths.min(axis=0), lengths.max(axis=0).clip(1)
    levels = np.where(edits <= 0.3 * longer, 3 + np.minimum(edits - 2, 2), 6)
    levels[(edits == 1) & (longer > 3)] = 2
    for row in np.flatnonzero((edits == longer - shorter) & (shorter >= 6)).tolist():
        if left[row] in right[row] or right[row] in left[row]:
            levels[row] = 1
    return np.where(edits == 0, 0, levels)


def _compare_dates(left: FloatArray, right: FloatArray) -> IntArray:
    """Level 1 is equality at the coarser precision. Levels 2 and 3 are what one slip explains."""
    (year, month, day), (other_year, other_month, other_day) = (
        np.ascontiguousarray(dates.T, np.int16) for dates in (left, right)
    )
    years = np.abs(year - other_year)
    has_months = month * other_month > 0
    has_days = day * other_day > 0
    differences = ((month != other_month) & has_months).view(np.int8) + (
        (day != other_day) & has_days
    )
    is_swapped = (month == other_day) & (day == other_month)
    is_same_day = has_months & has_days & ((differences == 0) | is_swapped)
    is_digit_slip = (years % 10 == 0) & (years < 100) | (years < 10)
    conditions = [
        (years == 0) & (is_same_day | (month == other_month) & (day == other_day)),
        (years == 0) & (differences == 0),
        (years == 0) & (differences == 1),
        ((years == 1) & (differences == 0)) | (is_same_day & is_digit_slip),
        years <= 1,
        years <= 6,
    ]
    return np.select(conditions, np.arange(len(conditions), dtype=np.int8), LEVEL_COUNT - 1)


def _measure_days(left: FloatArray, right: FloatArray) -> FloatArray:
    """Compare at the coarser precision. Dates that are equal up to a swap have distance 0."""
    distances, rows = np.zeros(len(left)), np.flatnonzero(_compare_dates(left, right))
    left, right = left.take(rows, 0), right.take(rows, 0)
    is_known = left[:, 1:] * right[:, 1:] > 0
    days = []
    for dates in (left, right):
        month, day = np.where(is_known, dates[:, 1:] - 1, 0).astype(np.int64).T
        months = ((dates[:, 0].astype(np.int64) - 1970) * 12 + month).astype("datetime64[M]")
        days.append(months.astype("datetime64[D]").astype(np.int64) + day)
    distances[rows] = np.abs(days[0] - days[1])
    return distances


def _measure_arcs(left: FloatArray, right: FloatArray) -> FloatArray:
    chords = np.linalg.norm(left - right, axis=1)
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(chords / (2 * EARTH_RADIUS_KM), 1))


def _compare_points(left: FloatArray, right: FloatArray) -> IntArray:
    return np.searchsorted(_DISTANCE_STEPS_KM, np.linalg.norm(left - right, axis=1))


def _compare_numbers(
    unit_factor: float, linear_range: float, spread: float, left: FloatArray, right: FloatArray
) -> IntArray:
    """See `Column.scale`."""
    difference = np.arcsinh(left * unit_factor / linear_range) - np.arcsinh(right / linear_range)
    return np.searchsorted(_NUMBER_STEPS, np.abs(difference[:, 0]) / spread)
