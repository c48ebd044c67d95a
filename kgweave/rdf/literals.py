"""Normalize the text of literals, and decide when two literals have the same value.

There are three levels of equality. At each, two literals are equal if their results are equal:

1. `parse_xsd_value`, for OWL checks. It respects the datatype and the language tag.
2. `list_tolerant_values`, for the constraint that linked entities agree on a functional property.
   It ignores formatting, but keeps the characters that can distinguish two values. Here it is
   enough that the results overlap.
3. `compute_comparison_key`, for similarity features. It also ignores script, symbols and the order
   of a few words, because a false equality there is only weak evidence.

The levels are not nested: only level 2 parses dates and units, and level 3 does not parse 1.0e3.
"""

import re
import unicodedata
from collections.abc import Hashable
from contextlib import suppress
from datetime import UTC, datetime, time
from decimal import Decimal, InvalidOperation

from anyascii import anyascii

from kgweave.rdf.geometry import is_wkt, parse_wkt_centroid
from kgweave.rdf.quantities import MAX_QUANTITY_LENGTH, parse_date, parse_quantity
from kgweave.rdf.terms import Literal
from kgweave.rdf.vocabulary import XSD

_WORD = re.compile(r"[a-z0-9]+")
FEW_WORDS = re.compile(r"[a-z]+( [a-z]+){1,3}")
_TRAILING_SIGNS = re.compile(r"(?<=[a-z])[+#]+(?![a-z0-9])")
PLACEHOLDER = re.compile(
    r"|n ?a|none|null|nil|nan|tb[ad]|unknown|untitled|unnamed|anonymous|undefined|mailto|tel"
    r"|not (available|applicable|known|given|specified)"
)
_DECIMAL = re.compile(r"\+?(-?)0*(\d+)(?:\.(\d*?)0*)?")
_GROUPED_DIGITS = re.compile(r"[+(]?(\d+[-. ()/]+){2,}\d*[\dxX]")
_INNER_SEPARATORS = re.compile(r"(?<=\w)[-\s.,/]+(?=\w)")
_NUMERIC_SUFFIXES = ("decimal", "double", "float", "byte", "short", "int", "long", "integer")
_BOOLEAN_DIGITS = {"true": "1", "false": "0"}
_MAX_FLOAT_DIGITS = 15
_MAX_DEGREE_DIGITS = 9
_YEAR_LAST = re.compile(r"\d\d?[-/.]\d\d?[-/.]\d{4}")


def normalize_text(text: str) -> str:
    """Transliterate `text` to words of lowercase ASCII letters and digits, one space apart."""
    text = anyascii(text).lower()
    if "+" in text or "#" in text:  # C++ must differ from C#
        text = _TRAILING_SIGNS.sub(
            lambda match: match[0].replace("+", "plus").replace("#", "sharp"), text
        )
    return " ".join(_WORD.findall(text))


def is_placeholder(normalized_text: str) -> bool:
    """Return whether a result of `normalize_text` denotes a missing value, as "" and "n a" do."""
    return bool(PLACEHOLDER.fullmatch(normalized_text))


def parse_xsd_value(literal: Literal) -> Hashable:
    """Return the value of an XSD number, boolean or instant, and else `literal` itself (level 1).

    The numeric datatypes share one value space, so 1, 01 and 1.0 are equal.
    """
    if literal.datatype.startswith(XSD) and literal.datatype.lower().endswith(_NUMERIC_SUFFIXES):
        with suppress(InvalidOperation):
            if (decimal := Decimal(literal.value)).is_finite():
                return decimal
    if literal.datatype == XSD + "boolean":
        return ("boolean", _BOOLEAN_DIGITS.get(literal.value, literal.value) == "1")
    if literal.datatype.startswith(XSD + "dateTime"):
        with suppress(ValueError):
            return datetime.fromisoformat(literal.value)
    return literal


def list_tolerant_values(lexical_form: str) -> frozenset[Hashable]:
    """Return the values that a text can denote, whatever its case and formatting (level 2).

    There are none for a placeholder, and two where it is ambiguous, as 03/04/2020 is. PT1H equals
    PT60M, and AB-12 equals ab 12, but A+ differs from A-.
    """
    text = unicodedata.normalize("NFKC", lexical_form).strip()
    if is_placeholder(normalize_text(text)):
        return frozenset()
    if date := parse_date(text):
        return _list_date_values(text, date)
    if is_wkt(text) and (point := parse_wkt_centroid(text)):
        return frozenset([tuple(round(degrees, _MAX_DEGREE_DIGITS) for degrees in point)])
    text = _BOOLEAN_DIGITS.get(text.casefold(), text.casefold())
    if text.isdecimal() and len(text) > _MAX_FLOAT_DIGITS:
        return frozenset([text])
    return frozenset([parse_quantity(text) or _INNER_SEPARATORS.sub("", text)])


def _list_date_values(text: str, date: tuple[int, int, int]) -> frozenset[Hashable]:
    """Midnight is an instant, but often stands for the day. A time without a zone counts as UTC."""
    with suppress(ValueError):
        timestamp = datetime.fromisoformat(text if ":" in text[:14] else "")
        instant = timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)
        return frozenset([instant, date] if timestamp.time() == time() else [instant])
    year, month, day = date
    return frozenset([date, (year, day, month)] if _YEAR_LAST.fullmatch(text) else [date])


def compute_comparison_key(lexical_form: str, normalized_text: str) -> str:
    """Return a canonical decimal or the text without spaces, or "" for a placeholder (level 3).

    7 equals 07.0, AB-12 equals ab 12, and "Lee, Ann" equals "Ann Lee". `normalized_text` is
    `normalize_text(lexical_form)`, which the caller computes once for several uses.
    """
    if len(lexical_form) <= MAX_QUANTITY_LENGTH and (
        match := _DECIMAL.fullmatch(lexical_form.strip())
    ):
        sign, integer, fraction = match.groups()
        return f"{sign}{integer}.{fraction}" if fraction else sign + integer
    if is_placeholder(normalized_text):
        return ""
    if FEW_WORDS.fullmatch(normalized_text):
        return "".join(sorted(normalized_text.split()))
    return normalized_text.replace(" ", "")


def compute_comparison_text(lexical_form: str, normalized_text: str) -> str:
    """Return the words that text similarity compares, or "" for a placeholder.

    A phone number or an ISBN becomes one word, however its digits are grouped. The parameters
    are those of `compute_comparison_key`.
    """
    if (
        len(lexical_form) <= MAX_QUANTITY_LENGTH
        and _GROUPED_DIGITS.fullmatch(lexical_form)
        and not parse_quantity(lexical_form)
    ):
        return normalized_text.replace(" ", "")
    return "" if is_placeholder(normalized_text) else normalized_text
