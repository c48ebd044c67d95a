"""Read CSV and TSV files, in the dialects that spreadsheets and databases write."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from kgweave.errors import SourceError
from kgweave.rdf.diagnostics import Diagnostics
from kgweave.runtime.resources import get_thread_count
from kgweave.sources.tables.options import MAX_HEADER_ROW, TableOptions, format_option
from kgweave.sources.tables.raw_table import EmptyTableError, RawTable, find_header
from kgweave.sources.text import decode_text
from kgweave.utils.arrays import IntArray

_DELIMITERS = "\t;|,"
"""A tie goes to the earlier one, which is the less likely to occur inside a cell."""
_DELIMITER_LINE = re.compile(rb'"?sep=([\t -~])"?\r?\n')
"""Tells Excel the delimiter."""
_NON_SPACE = re.compile(rb"\S")
_SAMPLE_LENGTH = 130_000
"""Below the csv module's limit for one cell."""
_BLOCK_SIZE = 1 << 20
_MAX_ROW_SIZE = 1 << 24


def read_delimited(name: str, content: bytes, options: TableOptions) -> RawTable:
    """Return all cells as strings.

    Raises:
        SourceError: The encoding is unknown, a row is ragged, or a quote is not closed.
    """
    diagnostics = Diagnostics()
    if options.encoding or not _is_utf8(content):
        advice = f"save it as UTF-8, or give {format_option('encoding', 'NAME')}"
        text = decode_text(name, content, diagnostics, encoding=options.encoding, advice=advice)
        content = text.encode()
    delimiter, start = options.delimiter, 0
    if declaration := _DELIMITER_LINE.match(content):
        delimiter, start = delimiter or declaration[1].decode(), declaration.end()
    sample = content[start : start + _SAMPLE_LENGTH].decode(errors="ignore")
    is_truncated = len(content) > start + _SAMPLE_LENGTH
    delimiter = delimiter or max(_DELIMITERS, key=lambda d: _score_delimiter(sample, d))
    rows, offsets = _split_sample(sample, delimiter)
    if len(rows) > 1 and is_truncated and offsets[-1] == len(sample):
        rows.pop()
    header_index = find_header(name, rows, options, diagnostics)
    if is_truncated and offsets[header_index] == len(sample):
        raise SourceError(name, f"the header ends after more than {_SAMPLE_LENGTH:,} bytes")
    header_text = sample[: offsets[header_index]]
    start += len(header_text.encode())
    has_spaces = header_text.count(delimiter + " ") >= max(len(rows[header_index]) - 1, 1)
    content = _standardize_quotes(content, start, delimiter, has_spaces=has_spaces)
    parser = _BodyParser(name, content, start, delimiter, len(rows[header_index]), header_index + 2)
    return RawTable(name, rows[header_index], *parser.parse_body(), delimiter, diagnostics)


def _standardize_quotes(content: bytes, start: int, delimiter: str, *, has_spaces: bool) -> bytes:
    """After `start`, remove the spaces before a quoted cell, and double MySQL's escaped quotes."""
    if content.find(b'"', start) < 0:
        return content
    separator = re.escape(delimiter).encode()
    if has_spaces:
        content = content[:start] + re.sub(rb'(?<=%b) +(?="[^"])' % separator, b"", content[start:])
    if b'\\"' in content and re.search(rb'[\n%b]"[^"\n]*\\"\w' % separator, content):
        content = content[:start] + content[start:].replace(b'\\"', b'""')
    return content


def _is_utf8(content: bytes) -> bool:
    """Validate without a copy. Text in UTF-16 has null bytes, which UTF-8 would allow."""
    offsets = pa.py_buffer(np.array([0, len(content)]))
    try:
        pa.LargeStringArray.from_buffers(1, offsets, pa.py_buffer(content)).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return b"\0" not in content


def _split_sample(sample: str, delimiter: str) -> tuple[list[list[str]], list[int]]:
    """Return the first rows, and the offset at which each ends."""
    stream = io.StringIO(sample, newline="")
    reader = csv.reader(iter(stream.readline, ""), delimiter=delimiter, skipinitialspace=True)
    rows = [(row, stream.tell()) for row in islice(reader, MAX_HEADER_ROW + 1)]
    return [row for row, _ in rows], [offset for _, offset in rows]


def _score_delimiter(sample: str, delimiter: str) -> float:
    """Return the fraction of the rows that it splits into the most frequent number of cells."""
    rows = [row for row in _split_sample(sample, delimiter)[0] if "".join(row).strip()]
    counts = Counter(len(row) for row in rows if len(row) > 1)
    if not counts:
        return 1e-6 * (delimiter == ",")
    return max(counts.values()) / len(rows)


class _BodyParser:
    """Parses the rows below the header, which start at the offset `start` of `content`."""

    def __init__(
        self,
        name: str,
        content: bytes,
        start: int,
        delimiter: str,
        column_count: int,
        first_row_number: int,
    ) -> None:
        self._name, self._delimiter, self._first_row_number = name, delimiter, first_row_number
        self._content, self._start = content, start
        self._has_quotes = content.find(b'"', start) >= 0
        self._column_names = list(map(str, range(column_count)))

    def parse_body(self) -> tuple[list[Any], IntArray]:
        """Return one array per column, and the row numbers."""
        content, start = self._content, self._start
        if not _NON_SPACE.search(content, start):
            raise EmptyTableError(self._name, "the table has a header, but no rows")
        with suppress(pa.ArrowInvalid):
            table = self._parse_rows(quote='"')
            if not self._has_quotes or content.count(b"\n", start, -1) < len(
                table
            ):  # one line each
                return table.columns, self._first_row_number + np.arange(len(table))
        if self._delimiter == "\t":  # two stray quotes can look like one cell with line breaks
            with suppress(pa.ArrowInvalid):
                table = self._parse_rows(quote=False)
                return table.columns, self._first_row_number + np.arange(len(table))
        if (offset := self._find_unclosed_quote()) is None:
            return self._parse_irregular_rows(quote='"')
        if self._delimiter == "\t":  # most programs quote nothing in TSV
            return self._parse_irregular_rows(quote=False)
        line = self._first_row_number + content.count(b"\n", start, offset)
        raise SourceError(self._name, "a quote opens here and is not closed in its cell", line)

    def _parse_rows(self, *, quote: str | bool, on_invalid_row: Any = None) -> Any:
        return pyarrow.csv.read_csv(
            pa.py_buffer(self._content).slice(self._start),
            pyarrow.csv.ReadOptions(
                column_names=self._column_names,
                block_size=_MAX_ROW_SIZE if on_invalid_row else _BLOCK_SIZE,
                use_threads=not on_invalid_row and get_thread_count() > 1,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._delimiter,
                quote_char=quote,
                newlines_in_values=self._has_quotes,
                ignore_empty_lines=False,
                invalid_row_handler=on_invalid_row,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(self._column_names, pa.large_string()), check_utf8=False
            ),
        )

    def _parse_irregular_rows(self, *, quote: str | bool) -> tuple[list[Any], IntArray]:
        """Skip blank rows of any length, and refuse ragged ones. Only one thread numbers them."""
        blank_indices, ragged_rows = list[int](), list[Any]()

        def handle_invalid_row(row: Any) -> str:
            if row.text.strip(self._delimiter + " \t\x1a"):
                ragged_rows.append(row)
                return "error"
            blank_indices.append(row.number - 1)
            return "skip"

        try:
            table = self._parse_rows(quote=quote, on_invalid_row=handle_invalid_row)
        except pa.ArrowInvalid:
            if not ragged_rows:
                raise SourceError(self._name, "a row is larger than 16 MB") from None
            row = ragged_rows[0]
            raise SourceError(
                self._name,
                f"row {self._first_row_number + row.number - 1} has {row.actual_columns} cells, "
                f"but the header in row {self._first_row_number - 1} has {row.expected_columns}: "
                f"{row.text[:80]!r}. Correct the row, or remove it if it is a footer. A cell "
                f"that contains {self._delimiter!r} needs quotes. If the header is wrong, give "
                f"--delimiter or {format_option('header_row')}",
            ) from None
        indices = np.delete(np.arange(len(table) + len(blank_indices)), blank_indices)
        return table.columns, self._first_row_number + indices

    def _find_unclosed_quote(self) -> int | None:
        """Return the offset of a stray quote at the start of a cell, which would swallow rows."""
        end = re.escape(self._delimiter).encode() + rb"\r\n"
        inner_quote = rb'(?<=[^%b])"' % end
        quoted_cell = rb'"(?:[^"]++|"")*+"(?![^%b])' % end
        quoted_words = rb'"[^"%b]*+"' % end
        text = rb'(?:[^"]++|%b|%b|%b)*+' % (inner_quote, quoted_cell, quoted_words)
        offset = re.compile(text).match(self._content, self._start).end()  # type: ignore[union-attr]
        return offset if offset < len(self._content) else None
