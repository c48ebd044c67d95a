"""Rewrite the dates of a table, in the spellings of spreadsheets, to ISO 8601."""

import re
from collections import Counter
from collections.abc import Sequence

from kgweave.errors import SourceError
from kgweave.rdf.quantities import MONTH_NAMES
from kgweave.rdf.terms import STRING
from kgweave.sources.tables.cells import TableColumn
from kgweave.sources.tables.options import TableOptions, format_option

_MONTH = rf"(?:{'|'.join(MONTH_NAMES)})[a-z]*"
_TIME = r"(?:,? (?P<hour>\d\d?):(?P<minute>\d\d)(?P<second>:[\d.]+)? ?(?P<half>[ap]m)?)?"
_DATE = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<first>\d{{4}}|\d\d?|{_MONTH})"
    rf"(?:st|nd|rd|th)?(?P<separator>[-/. ]) ?(?P<middle>\d\d?|{_MONTH})(?:st|nd|rd|th)?"
    rf"[-/., ] ?(?P<last>\d{{4}}|\d\d?){_TIME}",
    re.IGNORECASE | re.ASCII,
)
_ISO_DATE = re.compile(r"\d{4}(-\d\d(-\d\d([T ].*)?)?)?")
_MIN_DATE_FRACTION = 0.7
_MAX_MINORITY_FRACTION = 0.2
"""Up to this fraction, the dates that fit only the other order are typos."""


def normalize_dates(
    name: str, columns: Sequence[TableColumn], options: TableOptions
) -> list[TableColumn]:
    """Whether 03/04/2020 is in March follows from its column, or else from the other columns.

    Raises:
        SourceError: Neither tells, or a year has two digits and `options.max_year` is None.
    """
    matches_by_column = {
        index: list(map(_match_date, column.values))
        for index, column in enumerate(columns)
        if options.date_order != "none" and _has_other_dates(column)
    }
    votes = {
        index: Counter(filter(None, map(_infer_order, filter(None, matches))))
        for index, matches in matches_by_column.items()
    }
    result = list(columns)
    for index, matches in matches_by_column.items():
        order = options.date_order or _choose_order(votes[index] or sum(votes.values(), Counter()))
        column = columns[index]
        try:
            texts = [
                _format_date(match, order, options.max_year) if match else text
                for match, text in zip(matches, column.values, strict=True)
            ]
        except ValueError as error:
            raise SourceError(name, f"in the column {column.header!r}, {error}") from None
        result[index] = column.replace_values(texts)
    return result


def _match_date(text: str) -> re.Match[str] | None:
    """Match a date that is not in ISO 8601, and that is no version number such as 1.2.10."""
    if _ISO_DATE.fullmatch(text) or not (match := _DATE.fullmatch(text)):
        return None
    first, middle, last = match.group("first", "middle", "last")
    if not (first + middle).isdigit():
        return match if len(last) > 1 or len(first) == 4 else None
    if 4 in (len(first), len(last)):
        return match if match["separator"] != " " and len(first) != len(last) else None
    is_padded = len(first + middle + last) == 6 and match["separator"] != " "
    return match if is_padded or (match["separator"] == "/" and len(last) == 2) else None


def _has_other_dates(column: TableColumn) -> bool:
    sample = column.sample_values() if column.datatype == STRING else []
    valid_count = 0
    for match in filter(None, map(_match_date, sample)):
        fields = match.group("first", "middle", "last")
        low, high, *_ = sorted(int(field) if field.isdigit() else 1 for field in fields)
        valid_count += 1 <= low <= 12 and high <= 31 and fields[1].zfill(2)[:3] != "00"
    iso_count = sum(map(bool, map(_ISO_DATE.fullmatch, sample)))
    return valid_count > 0 and valid_count + iso_count >= _MIN_DATE_FRACTION * len(sample)


def _infer_order(match: re.Match[str]) -> str | None:
    """Return the only order that fits a date of three numbers with the year last, if any."""
    first, middle = match.group("first", "middle")
    if not (first + middle).isdigit() or len(first) == 4:
        return None
    if (int(first) > 12) == (int(middle) > 12):
        return "dmy" if match["separator"] == "." else None  # no locale has M.D.Y
    return "dmy" if int(first) > 12 else "mdy"


def _choose_order(votes: Counter[str]) -> str | None:
    is_clear = votes and min(votes["dmy"], votes["mdy"]) <= _MAX_MINORITY_FRACTION * votes.total()
    return votes.most_common(1)[0][0] if is_clear else None


def _format_date(match: re.Match[str], order: str | None, max_year: int | None) -> str:
    """Raise `ValueError` with a message for the user if the date is ambiguous."""
    first, middle, last = fields = match.group("first", "middle", "last")
    if first.isalpha():
        order = "mdy"
    elif len(first) == 4:
        order = "ymd"
    elif len(last) == 4 and order == "ymd":
        order = None
    if order != "ymd" and (middle.isalpha() or first.lstrip("0") == middle.lstrip("0")):
        order = "dmy"
    if not (order := order or _infer_order(match)):
        raise ValueError(
            f"{match[0]!r} may have the day or the month first; give "
            + format_option("date_order", "dmy or mdy")
        )
    parts = dict(zip(order, fields, strict=True))
    year, month, day = (
        int(text) if text.isdigit() else MONTH_NAMES.index(text[:3].lower()) + 1
        for text in map(parts.__getitem__, "ymd")
    )
    if month > 12 >= day:
        month, day = day, month
    if len(parts["y"]) < 4:
        if max_year is None:
            raise ValueError(
                f"{match[0]!r} has a two-digit year, so its century is unknown; give the latest "
                f"possible year as {format_option('max_year', 'YEAR')}, or --date-order none if "
                "it is no date"
            )
        year = max_year - (max_year - year) % 100
    hour = int(match["hour"] or 0)
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"].lower() == "pm")
    time = f"T{hour:02}:{match['minute'] or '00'}{match['second'] or ':00'}"
    return f"{year:04}-{month:02}-{day:02}{time}".removesuffix("T00:00:00")
