"""A table as a reader returns it, and the search for its header row."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from kgweave.errors import SourceError
from kgweave.rdf.diagnostics import Diagnostics
from kgweave.sources.tables.options import TableOptions, format_option
from kgweave.utils.arrays import IntArray

ID_HEADER = "id"

_MAX_TITLE_ROWS = 10
_DATA_CELL = re.compile(r"\S+@\S+\.\w+|\d{1,4}([-/.])\d\d?\1\d{1,4}|-?\d+[.,]\d+")


@dataclass(frozen=True, eq=False)
class RawTable:
    name: str
    headers: list[str]
    arrays: list[Any]
    """For each header, an Arrow array of any type, with one item per row."""
    row_numbers: IntArray
    """From 1. In a file that has a header row, they are those that a spreadsheet shows."""
    delimiter: str = ""
    """Empty unless the table is delimited text."""
    diagnostics: Diagnostics = field(default_factory=Diagnostics)
    has_optional_columns: bool = False
    """Whether a column is absent if no row has a value, as in JSON."""


class EmptyTableError(SourceError):
    """The table has no rows."""


def find_header(
    name: str, rows: Sequence[Sequence[str]], options: TableOptions, diagnostics: Diagnostics
) -> int:
    """Return the index of the header among the first `rows` of a table, and report its titles.

    Raises:
        SourceError: The table has no header.
    """
    is_filled = [[bool(cell.strip()) for cell in row] for row in rows]
    if options.header_row:
        index = options.header_row - 1
        if index >= len(rows) or not any(is_filled[index]):
            raise SourceError(name, f"row {options.header_row}, the header row, is empty")
    elif not any(map(any, is_filled)):
        raise EmptyTableError(name, "the table is empty")
    else:
        index = _find_id_row(rows, _skip_titles(is_filled), options.id_column or ID_HEADER)
        _check_header(name, rows[index], rows[index + 1 :], index + 1)
    for row_number, row in enumerate(rows[:index], 1):
        if text := " ".join(" ".join(row).split()):
            diagnostics.add("title", repr(text), row_number)
    return index


def _skip_titles(is_filled: list[list[bool]]) -> int:
    """A title covers at most half of the columns. One that a blank row follows may cover more."""
    filled_indices = [index for index, row in enumerate(is_filled) if any(row)]
    usage = Counter(column for row in is_filled for column, flag in enumerate(row) if flag)
    width = sum(count > len(filled_indices) / 10 for count in usage.values())
    for index, next_index in zip(filled_indices, [*filled_indices[1:], None], strict=True):
        row = is_filled[index]
        # A data frame does not name its index.
        cell_count = len(row) if all(row[1:]) else sum(row)
        precedes_blank_row = next_index not in (None, index + 1)
        if precedes_blank_row and cell_count < sum(is_filled[next_index or 0]):
            continue
        if 2 * cell_count > width:
            title_count = filled_indices.index(index)
            return index if 2 * title_count <= len(filled_indices) else filled_indices[0]
    return filled_indices[0]


def _find_id_row(rows: Sequence[Sequence[str]], index: int, id_header: str) -> int:
    """Return `index`, or that of a fuller row shortly below it that names the ID column."""
    cell_count = sum(bool(cell.strip()) for cell in rows[index])
    for offset, row in enumerate(rows[index : index + _MAX_TITLE_ROWS]):
        cells = [cell.strip().casefold() for cell in row if cell.strip()]
        if id_header.casefold() in cells and (offset == 0 or len(cells) > cell_count):
            return index + offset
    return index


def _check_header(
    name: str, header: Sequence[str], rows: Sequence[Sequence[str]], row_number: int
) -> None:
    """Raise `SourceError` if `header` looks like a record, which would otherwise be lost."""
    cells = [cell.strip() for cell in header]
    if ID_HEADER in map(str.lower, cells):
        return
    records = [row for row in rows if row != header]
    advice = f"Add a header row, or name it with {format_option('header_row', 'N')}"
    first_column = next(column for column, cell in enumerate(cells) if cell)
    for column, cell in enumerate(cells):
        value_count = sum(bool("".join(row[column : column + 1]).strip()) for row in records)
        if not cell and column > first_column and 2 * value_count > len(records):
            cause = (
                f"row {row_number} may be a title, because column {column + 1} has no name in it"
            )
            raise SourceError(name, f"{cause}. {advice}")
        is_value = _DATA_CELL.fullmatch(cell) or (column == 0 and cell.isdigit())
        repeat_count = sum(row[column : column + 1] == [cell] for row in records) if cell else 0
        if is_value or repeat_count > 1:
            raise SourceError(
                name,
                f"row {row_number} looks like data and not like column names, because of "
                f"{cell[:40]!r}. {advice}",
            )
