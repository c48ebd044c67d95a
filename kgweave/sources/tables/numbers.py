"""Rewrite numbers with decimal commas or thousands separators to their plain form."""

import re
from collections.abc import Sequence

from kgweave.errors import SourceError
from kgweave.rdf.diagnostics import Diagnostics
from kgweave.rdf.terms import STRING
from kgweave.sources.tables.cells import TableColumn
from kgweave.sources.tables.options import TableOptions, format_option
from kgweave.utils.string_columns import (
    has_character,
    match_strings,
    replace_matches,
    replace_strings,
    select_strings,
)

_SPACES = " '\u00a0\u202f\u2019"
_MIN_NUMBER_FRACTION = 0.9


def _format_pattern(decimal: str, grouping: str) -> str:
    digits = rf"(\d+|[1-9]\d{{0,2}}([{grouping}{_SPACES}]\d{{3}})+)([{decimal}]\d+)?"
    return rf"^-?([$€£¥] ?)?[-+]?{digits}([eE][-+]?\d+)?([{_SPACES}]?[$€£¥%])?$"


_PATTERNS = {".": _format_pattern(".", ","), ",": _format_pattern(",", ".")}
"""By decimal separator."""


class _NumberColumn:
    def __init__(self, column: TableColumn, *, is_delimited: bool) -> None:
        self.column = column
        has_comma = match_strings(column.values, ",")
        # In a workbook or a frame, a value with only a point may have been a number already.
        has_separator = has_comma | (match_strings(column.values, r"\.") & is_delimited)
        self.masks = {
            s: match_strings(column.values, p) & has_separator for s, p in _PATTERNS.items()
        }
        self.is_ambiguous = self.masks["."] & self.masks[","]
        # 1.234.567 alone is no evidence: it may be a code.
        is_evident = {".": self.masks["."], ",": self.masks[","] & has_comma}
        self.separators = {s for s, m in is_evident.items() if (m & ~self.is_ambiguous).any()}

    def rewrite_values(self, separator: str) -> TableColumn:
        """Read each ambiguous value with the decimal `separator`."""
        values = self.column.values
        for decimal, grouping in (".", ","), (",", "."):
            mask = self.masks[decimal]
            if decimal != separator:
                mask = mask & ~self.is_ambiguous & (decimal in self.separators)
            if mask.any():
                plain = select_strings(self.column.values, mask)
                for _ in range(2):  # matches cannot overlap
                    plain = replace_matches(plain, rf"(\d)[{grouping}{_SPACES}](\d)", r"\1\2")
                values = replace_strings(values, mask, replace_matches(plain, ",", "."))
        return self.column.replace_values(values)


def normalize_numbers(
    name: str,
    columns: Sequence[TableColumn],
    delimiter: str,
    options: TableOptions,
    diagnostics: Diagnostics,
) -> list[TableColumn]:
    """Whether 1,234 is above 2 follows from its column, or else the others, or else the delimiter.

    Raises:
        SourceError: None of those tells.
    """
    numeric = {
        index: _NumberColumn(column, is_delimited=bool(delimiter))
        for index, column in enumerate(columns)
        if _has_separated_numbers(column)
    }
    table_separators = set().union(*(column.separators for column in numeric.values()))
    result = list(columns)
    for index, column in numeric.items():
        if options.decimal_separator:
            column.separators &= {options.decimal_separator}
        if "," in column.separators and delimiter != ";":  # 3,14 may also be a list
            diagnostics.add("comma", repr(column.column.header))
        evidence = (s for s in (column.separators, table_separators) if len(s) == 1)
        separator = options.decimal_separator or min(next(evidence, {""}))
        if not separator and column.is_ambiguous.any():
            examples = select_strings(column.column.values, column.is_ambiguous)
            has_comma = has_character(examples, ",")
            if delimiter == ";" and has_comma:  # spreadsheets use it because the comma is taken
                separator = ","
            elif delimiter == ";" or (has_comma and delimiter != ","):
                raise SourceError(
                    name,
                    f"{examples[0]!r} in the column {column.column.header!r} may have a "
                    "decimal or a thousands separator; give "
                    + format_option("decimal_separator", "'.' or ','"),
                )
        result[index] = column.rewrite_values(separator or ".")
    return result


def _has_separated_numbers(column: TableColumn) -> bool:
    sample = column.sample_values() if column.datatype == STRING else []
    match_count = sum(any(re.match(p, text) for p in _PATTERNS.values()) for text in sample)
    return match_count > _MIN_NUMBER_FRACTION * len(sample) and any(
        has_character(column.values, character) for character in ".,"
    )
