"""Parse numbers, dates, durations and coordinates from lexical forms, regardless of datatype."""

import re
from collections.abc import Callable

MAX_QUANTITY_LENGTH = 120
"""A lexical form with more characters is not parsed."""

MONTH_NAMES = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_DAY_RADIX = 32
_DATE_CODES_PER_YEAR = 420
_SECONDS_PER_UNIT = (1, 60, 3600, 86400)


def _parse_duration(*fields: str | None) -> tuple[float]:
    """Convert a suffix of (days, hours, minutes, seconds) to seconds."""
    terms = zip(fields[::-1], _SECONDS_PER_UNIT, strict=False)
    return (sum(float(field or 0) * unit for field, unit in terms),)


def _parse_angle(
    degrees: str, minutes: str | None, seconds: str | None, hemisphere: str
) -> tuple[float]:
    sign = -1 if hemisphere in "sw" else 1
    return (_parse_duration(degrees, minutes, seconds)[0] / 3600 * sign,)


def _parse_localized_number(digits: str) -> tuple[float]:
    """Parse a number that may have thousands separators or a decimal comma."""
    if re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", digits):
        digits = digits.replace(",", "")
    elif "," in digits or digits.count(".") > 1:
        digits = digits.replace(".", "").replace(",", ".")
    return (float(digits),)


ISO_DATE_PATTERN = r"^\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])$"
"""`parse_date` returns the three numbers of such a date."""
_DECIMAL = r"[-+]?(?:\d+\.?\d*|\.\d+)"
_UNSIGNED = r"(\d+(?:\.\d+)?)"
_MONTH = rf"(?P<month>{'|'.join(MONTH_NAMES)})[a-z]*\.?"
_DATE_PATTERNS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"\+?(?P<year>-?\d{4})[-/](?P<month>\d\d?)(?:[-/](?P<day>\d\d?))?"
        r"(?:[t ]\d\d:\S*|z|[-+]\d\d:\d\d)?",
        r"(?P<day>\d\d?)[-/.](?P<month>\d\d?)[-/.](?P<year>\d{4})",
        rf"(?:(?P<day>\d\d?)\.? )?{_MONTH},? (?P<year>\d{{4}})",
        rf"{_MONTH} (?P<day>\d\d?),? (?P<year>\d{{4}})",
    )
]
_ANGLE = rf"{_UNSIGNED} ?° ?(?:{_UNSIGNED} ?['\u2032] ?)?(?:{_UNSIGNED} ?[\"\u2033] ?)?([nsew])"
_FORMATS: list[tuple[str, Callable[..., tuple[float, ...]]]] = [
    (rf"({_DECIMAL}(?:e[-+]?\d\d?)?)", lambda digits: (float(digits),)),
    (rf"(?:(\d+):)?(\d+):{_UNSIGNED}", _parse_duration),
    (
        rf"p(?=.*\d)(?:(\d+)d)?(?:t(?:{_UNSIGNED}h)?(?:{_UNSIGNED}m)?(?:{_UNSIGNED}s)?)?",
        _parse_duration,
    ),
    (
        rf"(?=\d+ ?(?:h|min|s|m ?\d))(?:(\d+) ?h[ours]* ?)?(?:(\d+) ?m[inutes]* ?)?"
        rf"(?:{_UNSIGNED} ?s[econds]*)?",
        _parse_duration,
    ),
    (rf"point ?\( ?({_DECIMAL}) ({_DECIMAL}) ?\)", lambda x, y: (float(y), float(x))),
    (r"(?:geo:)?([-+]?\d+\.\d+)[,; ] ?([-+]?\d+\.\d+)", lambda y, x: (float(y), float(x))),
    (_ANGLE, _parse_angle),
    (
        rf"{_ANGLE},? {_ANGLE}",
        lambda *fields: _parse_angle(*fields[:4]) + _parse_angle(*fields[4:]),
    ),
    (
        r"[$€£¥]? ?([-+]?(?:\d+(?:[.,]\d+)?|[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?"
        r"|[1-9]\d{0,2}(?:\.\d{3})+(?:,\d*)?))(?: ?[$€£¥%]| [a-z²]{1,3})?",
        _parse_localized_number,
    ),
]
"""Each pattern with the parser of its groups. The first pattern that matches is used."""
_PARSERS = [(re.compile(pattern, re.ASCII), parser) for pattern, parser in _FORMATS]
_DIGIT = re.compile(r"[0-9]")


def parse_date(lexical_form: str) -> tuple[int, int, int] | None:
    """Return the year, month and day, with 0 for an omitted day, or None if it is no date.

    3/4/2001 is read as 3 April, so callers must allow for a swap of month and day.
    """
    text = _prepare_text(lexical_form)
    for pattern in _DATE_PATTERNS if text else ():
        if match := pattern.fullmatch(text):
            month, day = match["month"], int(match["day"] or 0)
            month = MONTH_NAMES.index(month) + 1 if month.isalpha() else int(month)
            month, day = (day, month) if month > 12 and day else (month, day)
            return (int(match["year"]), month, day) if month <= 12 and day <= 31 else None
    return None


def parse_quantity(lexical_form: str) -> tuple[float, ...]:
    """Return one number, or (latitude, longitude), or () if `lexical_form` is no quantity.

    A duration is in seconds. A date is its year plus a fraction that ignores the order of month
    and day.
    """
    text = _prepare_text(lexical_form)
    for pattern, parser in _PARSERS if text else ():
        if match := pattern.fullmatch(text):
            return parser(*match.groups())
    if date := parse_date(text):
        low, high = sorted(date[1:])
        return (date[0] + (_DAY_RADIX * low + high) / _DATE_CODES_PER_YEAR,)
    return ()


def _prepare_text(lexical_form: str) -> str:
    """Return the text in lowercase with single spaces, or "" if it is too long or has no digit."""
    if len(lexical_form) > MAX_QUANTITY_LENGTH or not _DIGIT.search(lexical_form):
        return ""
    return " ".join(lexical_form.lower().split())
