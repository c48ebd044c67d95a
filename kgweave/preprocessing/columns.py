"""The values of a graph as typed, dictionary-encoded columns.

A column's type is inferred from its values. The name of its property is only a hint.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from kgweave.preprocessing.property_hints import Hint
from kgweave.rdf.geometry import is_wkt, parse_wkt_centroid
from kgweave.rdf.identifiers import canonicalize_identifier
from kgweave.rdf.quantities import ISO_DATE_PATTERN, parse_date, parse_quantity
from kgweave.records.statistics import Statistics
from kgweave.utils.arrays import BoolArray, FloatArray, IntArray, encode_keys, sort_unique
from kgweave.utils.packed_strings import PackedStrings
from kgweave.utils.string_columns import mark_bytes, match_strings, parse_floats, select_strings

EARTH_RADIUS_KM = 6371

_MIN_SERIAL_DENSITY = 0.3
_MIN_SERIAL_UNIQUENESS = 0.9
_MIN_NUMBERING_SIZE = 40
"""So many years would repeat, so distinct ones are row numbers."""
_TYPE_SAMPLE_SIZE = 200
_MIN_PROSE_WORDS = 16
_MIN_IDENTIFIER_DIGITS = 7
_YEAR = re.compile(r"1\d{3}|20\d\d")
_YEAR_IN_TEXT = re.compile(rf"\b(?:{_YEAR.pattern})\b")
_CODE = re.compile(r"(?=.*\d)\S+|[\d\s()+./-]+")
_MAX_DIGITS = 15
_DIGITS = re.compile(rf"\d{{1,{_MAX_DIGITS}}}")
_ONLY_YEAR = re.compile(r"\s*-?\d{3,4}\s*")
_PLAIN_NUMBER = r"^-?\d{1,20}(\.\d{1,20})?$"
_EPOCHS = [(1, 1, 1), (1753, 1, 1), (1899, 12, 30), (1900, 1, 1), (1970, 1, 1), (9999, 12, 31)]
"""What databases and spreadsheets write for an unknown date."""


class ValueType(IntEnum):
    TEXT = 0
    """Names, categories and other short texts."""
    PROSE = 1
    IDENTIFIER = 2
    """Codes, registered identifiers and addresses, which are compared character by character."""
    DATE = 3
    NUMBER = 4
    COORDINATE = 5


@dataclass(frozen=True, eq=False)
class Column:
    """The values of one property path. A value index refers to the distinct values."""

    path: str
    """A property IRI, or several with spaces between them."""
    value_type: ValueType
    entities: IntArray
    """Sorted, with one item per statement."""
    value_indices: IntArray
    """For each item of `entities`."""
    text_ids: IntArray
    """By value index: the index into `EntityProfiles.texts`."""
    keys: IntArray
    """By value index: a hash that is equal for equal values, also across graphs."""
    languages: IntArray
    """By value index."""
    numbers: FloatArray
    """Shape (values, 3) for a date (year, month, day, with 0 for unknown) or a coordinate (km from
    the Earth's center), (values, 1) for a number, and else (values, 0)."""
    statistics: Statistics
    """Those of the source."""
    longitude_path: str = ""
    """For points from two properties. `path` is then that of the latitude."""
    descriptions: frozenset[str] = frozenset()
    """What the property is called. Two columns with a common description correspond."""
    is_name: bool = False
    """Whether the values are names of the entity itself, or their components."""
    is_part: bool = False
    """Whether the values are name components, or the latitudes or longitudes of another column."""
    is_neighbor_name: bool = False
    is_identifying: bool = False
    """Whether the property's name says that an entity has one value for life."""
    is_functional: bool = False
    density: float = 0
    """The fraction of all codes within their range that the column has. Row numbers have 1."""

    @classmethod
    def create_empty(cls, paths: Sequence[str], value_type: ValueType) -> "Column":
        """`paths` has `path` and `longitude_path`."""
        ids, numbers = np.zeros(0, np.int64), np.zeros((0, 3))
        return cls(paths[0], value_type, ids, ids, ids, ids, ids, numbers, Statistics(), paths[1])

    @property
    def paths(self) -> list[str]:
        return [self.path, self.longitude_path] if self.longitude_path else [self.path]

    @property
    def name(self) -> str:
        """It tells the column from the others of its source."""
        return " ".join([*self.paths, *(["names"] if self.is_neighbor_name else [])])

    @cached_property
    def subject_count(self) -> int:
        return int(np.count_nonzero(np.diff(self.entities, prepend=-1)))

    @cached_property
    def value_counts(self) -> IntArray:
        """By value index, the number of statements with an equal value."""
        key_ids = encode_keys(self.keys)[1]
        uses = np.bincount(self.value_indices, minlength=len(key_ids))
        counts = np.bincount(key_ids, uses).astype(np.int32)[key_ids]
        return self.statistics.keep_counts(f"counts of {self.name}", self.keys, counts, minimum=2)

    @cached_property
    def scale(self) -> tuple[float, float]:
        """For numbers: (r, s), such that differences of `arcsinh(number / r) / s` are about 1.

        They are relative differences for amounts of many magnitudes, and absolute ones otherwise.
        """
        return self.statistics.keep_value(f"scale of {self.name}", self._measure_scale)

    def _measure_scale(self) -> tuple[float, float]:
        numbers = self.numbers[self.value_indices, 0]
        linear_range = (
            float(np.quantile(np.abs(numbers[numbers != 0]), 0.1)) if numbers.any() else 1
        )
        low, high = np.arcsinh(np.quantile(numbers, (0.15, 0.85)) / linear_range)
        return linear_range, float(np.clip(high - low, 1e-3, 2))

    @property
    def is_serial(self) -> bool:
        """Whether the values look like row numbers, which two unrelated tables would share."""
        return self.density > _MIN_SERIAL_DENSITY and self.uniqueness > _MIN_SERIAL_UNIQUENESS

    @cached_property
    def uniqueness(self) -> float:
        """The number of distinct values per statement."""
        return self.statistics.keep_value(
            f"uniqueness of {self.name}",
            lambda: float(np.mean(1 / self.value_counts[self.value_indices])),
        )

    def record_statistics(self) -> tuple[object, ...]:
        """Compute those that are otherwise computed on demand, or in another process."""
        return self.uniqueness, self.value_type == ValueType.NUMBER and self.scale


def sample_strings(strings: Sequence[str], size: int) -> list[str]:
    """Return up to `size` of `strings`, at even intervals."""
    return [strings[index] for index in range(0, len(strings), 1 + len(strings) // size)]


def infer_value_type(lexical_forms: Sequence[str], row_count: int, hints: set[Hint]) -> ValueType:
    """Return the type of most of a sample of the distinct `lexical_forms` of `row_count` rows."""
    sample = sample_strings(lexical_forms, _TYPE_SAMPLE_SIZE)
    counts = Counter(_classify_value(text.strip(), hints) for text in sample)
    is_numbering = len(lexical_forms) == row_count >= _MIN_NUMBERING_SIZE
    if (
        counts[ValueType.NUMBER] > len(sample) / 10 or is_numbering
    ) and Hint.LIFE_DATE not in hints:
        year_count = sum(bool(_YEAR.fullmatch(text)) for text in sample)
        counts[ValueType.NUMBER] += year_count  # some numbers always look like years
        counts[ValueType.DATE] -= year_count
    if counts[ValueType.PROSE] > len(sample) / 3:
        return ValueType.PROSE
    value_type = max(counts, key=counts.__getitem__)
    if value_type == ValueType.IDENTIFIER and counts[ValueType.NUMBER] > len(sample) / 3:
        return ValueType.NUMBER  # amounts vary in length, and identifiers do not
    return value_type


def _classify_value(text: str, hints: set[Hint]) -> ValueType:
    if is_wkt(text):
        return ValueType.COORDINATE
    if _YEAR.fullmatch(text) or parse_date(text):
        return ValueType.DATE
    if Hint.REGISTERED_IDENTIFIER in hints or canonicalize_identifier(text):
        return ValueType.IDENTIFIER
    if numbers := parse_quantity(text):
        if len(numbers) == 2:
            return ValueType.COORDINATE
        is_code = text.isdigit() and len(text.rstrip("0")) >= _MIN_IDENTIFIER_DIGITS
        return ValueType.IDENTIFIER if is_code else ValueType.NUMBER
    if _CODE.fullmatch(text):
        return ValueType.IDENTIFIER
    return ValueType.PROSE if text.count(" ") >= _MIN_PROSE_WORDS else ValueType.TEXT


def parse_numbers(lexical_forms: PackedStrings, value_type: ValueType) -> FloatArray:
    """Return `Column.numbers`. The row of a value that does not have the type is NaN."""
    if value_type == ValueType.DATE:
        return _parse_dates(lexical_forms)
    if value_type == ValueType.COORDINATE:
        points = [parse_wkt_centroid(text) or parse_quantity(text) for text in lexical_forms]
        degrees = np.array([p if len(p) == 2 else (np.nan, np.nan) for p in points], float)
        return convert_to_cartesian(degrees.reshape(-1, 2))
    if value_type != ValueType.NUMBER:
        return np.zeros((len(lexical_forms), 0))
    numbers, is_plain = np.empty(len(lexical_forms)), match_strings(lexical_forms, _PLAIN_NUMBER)
    numbers[is_plain] = parse_floats(select_strings(lexical_forms, is_plain))
    quantities = map(parse_quantity, select_strings(lexical_forms, ~is_plain))
    numbers[~is_plain] = [n[0] if len(n) == 1 else np.nan for n in quantities]
    return numbers[:, None]


def _parse_dates(lexical_forms: PackedStrings) -> FloatArray:
    """The first of January often stands for a whole year, so it counts as one."""
    dates = np.empty((len(lexical_forms), 3))
    is_iso = match_strings(lexical_forms, ISO_DATE_PATTERN)
    digits = select_strings(lexical_forms, is_iso).data.reshape(-1, 10) - float(ord("0"))
    fields = (digits[:, :4], digits[:, 5:7], digits[:, 8:])
    dates[is_iso] = np.transpose([f @ 10 ** np.arange(f.shape[1])[::-1] for f in fields])
    others = select_strings(lexical_forms, ~is_iso)
    dates[~is_iso] = np.reshape(list(map(_parse_partial_date, others)), (-1, 3))
    for epoch in _EPOCHS:
        dates[(dates == epoch).all(axis=1)] = np.nan
    dates[(dates[:, 1:] == 1).all(axis=1), 1:] = 0
    return dates


def _parse_partial_date(text: str) -> tuple[float, float, float]:
    """Of "c. 1850" and of "1850-14-38", the year is usable."""
    if _ONLY_YEAR.fullmatch(text):
        return int(text), 0, 0
    if (date := parse_date(text)) is None and len(years := _YEAR_IN_TEXT.findall(text)) == 1:
        return int(years[0]), 0, 0
    return date or (np.nan, np.nan, np.nan)


def convert_to_cartesian(degrees: FloatArray) -> FloatArray:
    """Convert (n, 2) latitudes and longitudes to (n, 3) points in km from the Earth's center.

    A row is NaN if it is out of range, or (0, 0), which tables use for an unknown location.
    """
    is_valid = np.asarray((np.abs(degrees) <= (90, 360)).all(axis=1) & degrees.any(axis=1))
    north, east = np.radians(np.where(is_valid[:, None], degrees, np.nan)).T
    unit_vectors = [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    return EARTH_RADIUS_KM * np.transpose(unit_vectors)


def mark_placeholders(counts: IntArray, value_type: ValueType) -> BoolArray:
    """Mark the values that are far more frequent than all others, given each value's count.

    In a column whose other values are mostly distinct, such a value stands for "unknown".
    """
    min_other_count = 20 if value_type == ValueType.TEXT else 4
    if len(counts) <= min_other_count:
        return np.zeros(len(counts), dtype=bool)
    rank = 1 if len(counts) < 20 else 3
    is_frequent = counts >= max(3 * np.sort(counts)[-rank - 1], counts.sum() / 100)
    return is_frequent & (np.mean(counts == 1) > 0.5)


def compute_density(lexical_forms: PackedStrings) -> float:
    """Return `Column.density` for distinct codes or integers, by the last number in each."""
    is_integer = ~mark_bytes(lexical_forms, "0123456789") & (lexical_forms.lengths <= _MAX_DIGITS)
    is_integer &= lexical_forms.lengths > 0
    others = map(_DIGITS.findall, select_strings(lexical_forms, ~is_integer))
    numbers = np.append(
        parse_floats(select_strings(lexical_forms, is_integer)),
        [int(runs[-1]) for runs in others if runs],
    )
    if len(numbers) < max(3, 0.9 * len(lexical_forms)):
        return 0
    distinct_numbers = sort_unique(numbers.astype(np.int64))
    if len(distinct_numbers) < 0.9 * len(numbers):
        return 0
    return float(1 / np.median(np.diff(distinct_numbers)))
