"""Split delimited text into rows, and parse a table with two columns of IRIs."""

import csv
import io
import re
from collections.abc import Iterator

from kgweave.errors import SourceError
from kgweave.rdf.diagnostics import Diagnostics
from kgweave.rdf.vocabulary import SAME_AS
from kgweave.sources.links.cells import RawLink, Row, clean_cell, parse_relation
from kgweave.sources.parsers.document import Document
from kgweave.sources.text import decode_text

_SparseRow = tuple[int, dict[int, str]]
"""The line number of a row, and its non-empty cells by column index."""

_DELIMITERS = "\t;,| "
_SAMPLE_LENGTH = 1 << 16
_MAX_SAMPLE_ROWS = 100
_IRI_OR_CURIE_START = re.compile(r"[A-Za-z][\w+.-]*:\S")


def read_table_rows(document: Document) -> list[Row]:
    """Return the non-blank rows of `document`. A comment line that starts with `#` is one cell.

    Raises:
        SourceError: The text has an unknown encoding or an unclosed quote, or is truncated.
    """
    name = document.name
    text = decode_text(name, document.read_bytes(), Diagnostics(), advice="save it as UTF-8")
    delimiter = _detect_delimiter(name, text[:_SAMPLE_LENGTH])
    rows = list(_split_rows(name, text, delimiter))
    if '"' in text:
        _check_quotes(name, rows, delimiter)
    if len(rows) > 1 and not text.endswith(("\n", "\r")):
        (_, previous_cells), (last_line, last_cells) = rows[-2:]
        if 2 < len(last_cells) < len(previous_cells):
            raise SourceError(name, "the file ends early, in the middle of a row", last_line)
    return [
        (line, [delimiter.join(cells).rstrip(delimiter)] if cells[0].startswith("#") else cells)
        for line, cells in rows
    ]


def sample_table_rows(document: Document) -> list[Row]:
    """Return the first rows, from which only ASCII cells are reliable."""
    text = document.head.replace(b"\0", b"").decode(errors="ignore")
    rows = list(_split_rows(document.name, text, _detect_delimiter(document.name, text)))
    return rows[:_MAX_SAMPLE_ROWS]


def parse_pair_table(name: str, rows: list[Row], diagnostics: Diagnostics) -> Iterator[RawLink]:
    """Yield the links of two columns of IRIs, with an optional column of relations between them.

    Raises:
        SourceError: No row has two IRIs, or the table has further columns.
    """
    sparse_rows = [
        (line, {column: cell for column, cell in enumerate(map(clean_cell, cells)) if cell})
        for line, cells in rows
        if not cells or not cells[0].startswith("#")
    ]
    link_rows = [
        (line, cells) for line, cells in sparse_rows if sum(map(_is_iri_like, cells.values())) >= 2
    ]
    if not link_rows:
        raise SourceError(
            name,
            "no row of this table has two IRIs; write full IRIs, or CURIEs with a named prefix",
        )
    first_link_line = link_rows[0][0]
    header = next(
        (cells for line, cells in reversed(sparse_rows) if line < first_link_line and cells), {}
    )
    columns = sorted({column for _, cells in link_rows for column in cells})
    if _is_index_column(columns[0], header, link_rows):
        del columns[0]
    has_relation_column = len(columns) == 3 and any(
        parse_relation(cells.get(columns[1], "")) for _, cells in link_rows
    )
    if len(columns) != (3 if has_relation_column else 2):
        raise SourceError(
            name,
            f"this table has {len(columns)} columns. A further column may mark a pair as a "
            "non-match, so keep only the two columns of IRIs, or use SSSOM",
        )
    for line, cells in sparse_rows:
        values = [cells.get(column, "") for column in columns]
        if not (all(values) and _is_iri_like(values[0]) and _is_iri_like(values[-1])):
            # A row without IRIs before the first link is a title or a header.
            if any(map(_is_iri_like, cells.values())) or (line > first_link_line and cells):
                diagnostics.add("row", repr(" ".join(cells.values())), line)
        elif predicate := parse_relation(values[1]) if has_relation_column else SAME_AS:
            yield RawLink(line, values[0], predicate, values[-1])
        else:
            diagnostics.add("mapping", " ".join(values), line)


def _is_iri_like(cell: str) -> bool:
    return bool(_IRI_OR_CURIE_START.match(cell))


def _is_index_column(column: int, header: dict[int, str], link_rows: list[_SparseRow]) -> bool:
    """Return whether `column` is the index of a data frame, as opposed to 0/1 match labels."""
    values = [cells.get(column, "") for _, cells in link_rows]
    if not all(map(str.isdecimal, values)) or len(set(values)) < len(values):
        return False
    return len(values) > 2 or (bool(header) and column not in header)


def _split_rows(name: str, text: str, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, None), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield reader.line_num, cells
    except csv.Error as error:
        raise SourceError(name, f"not a table: {error}", reader.line_num) from None


def _detect_delimiter(name: str, sample: str) -> str:
    """Return the delimiter that gives the most rows with two IRIs.

    Counting characters would not work, because an IRI may contain a comma or a semicolon.
    """

    def count_link_rows(delimiter: str) -> int:
        rows = _split_rows(name, sample, delimiter)
        return sum(sum(map(_is_iri_like, map(clean_cell, cells))) >= 2 for _, cells in rows)

    return max(_DELIMITERS, key=count_link_rows)


def _check_quotes(name: str, rows: list[Row], delimiter: str) -> None:
    """Raise `SourceError` if an unclosed quote has merged the IRIs of later rows into a cell."""
    embedded_iri = re.compile(rf"[\n{re.escape(delimiter)}]{_IRI_OR_CURIE_START.pattern}")
    for last_line, cells in rows:
        if any("\n" in cell.strip() and embedded_iri.search(cell) for cell in cells):
            first_line = last_line - "".join(cells).rstrip().count("\n")
            raise SourceError(name, "a quote opens here and is not closed in its row", first_line)
