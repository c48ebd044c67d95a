"""Read vectors in text formats: word2vec, GloVe, PyTorch-BigGraph's export, CSV and TSV."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from itertools import dropwhile, islice, takewhile
from typing import Any

import numpy as np

from kgweave.errors import SourceError
from kgweave.sources.streams import get_extension, open_decompressed

COUNT_HEADER = re.compile(r"(?P<vector_count>\d+)(?:\s+(?P<relation_count>\d+))?\s+(?P<dim>\d+)\s*")
"""The first line of word2vec. Only PyTorch-BigGraph writes `relation_count`."""

_MISSING_VALUES = ("", "NA", "N/A", "#N/A", "NULL", "null", "None")
_MISSING_NUMBER = "a number is missing, or NaN"
_NO_KEYS = "its rows have no keys; give their IRIs in another file"
_TOKEN = re.compile(r"[^ \t\r\n]+")
"""`str.split` would also split a key at a no-break space."""
_ACCOUNTING_NUMBER = re.compile(r"\s*\((\d*\.?\d+(?:[eE][-+]?\d+)?)\)\s*")
"""A negative number, as spreadsheets can format it."""
_QUOTED_TEXT = re.compile(r'"[^"]*"')


def read_text_vectors(path: str, *, requires_keys: bool) -> tuple[list[str], list[Any]]:
    """Return the key and the vector of each row. All vectors have the same shape (dim,).

    Unless `requires_keys`, a row may consist of numbers only, and its key is "".
    """
    lines = dropwhile(lambda item: _is_comment(item[1]), enumerate(_read_lines(path), 1))
    first_lines = list(islice((item for item in lines if item[1].strip()), 2))
    if not first_lines:
        raise SourceError(path, "the file is empty")
    counts = COUNT_HEADER.fullmatch(first_lines[0][1].lstrip("# "))
    all_rows = _read_rows(path, sample_line=first_lines[-1][1])
    rows = (row for row in all_rows if row[1] and row[0] >= first_lines[0][0])
    keys, vectors = list[str](), list[Any]()
    dim, header_length = int(counts["dim"]) if counts else None, 0
    for index, (line, row) in enumerate(islice(rows, 1 if counts else 0, None)):
        key, cells = _split_key(row, dim, requires_key=requires_keys)
        if index == 0 and not counts and _is_header(key, cells):
            header_length = len(row)
            continue
        if len(row) < header_length:
            raise SourceError(path, _MISSING_NUMBER, line)
        if requires_keys and len(row) == dim and _is_fraction(key):
            raise SourceError(path, _NO_KEYS, line)
        try:
            vector = _parse_vector(cells)
        except ValueError:
            raise SourceError(path, _describe_invalid_cell(cells), line) from None
        if dim is None:
            dim = len(vector)
        if len(vector) != dim:
            cause = f"the vector has dimension {len(vector)}, but the first line sets {dim}"
            raise SourceError(path, cause, line)
        keys.append(key)
        vectors.append(vector)
    if keys and all(map(_is_number, keys)) and any(map(_is_fraction, keys)):
        raise SourceError(path, _NO_KEYS)
    if counts and not counts["relation_count"] and len(keys) != int(counts["vector_count"]):
        cause = f"the header declares {counts['vector_count']} vectors, but there are {len(keys)}"
        raise SourceError(path, cause)
    return keys, vectors


def read_keys(path: str) -> list[str]:
    """Return the keys of a file in row order.

    Each line is a key, or a key and its row index, as OpenKE, DGL-KE and PyKEEN write them.
    """
    lines = [line.strip() for line in _read_lines(path) if line.strip()]
    rows = [line.split("\t") for line in lines if "\t" in line]
    if not rows:
        return lines
    for index_column, key_column in ((1, 0), (0, 1)):
        indexed_rows = [row for row in rows if len(row) == 2 and row[index_column].isdecimal()]
        if len(indexed_rows) >= max(len(lines) - 1, 1):  # one line may be a count or a header
            row_indices = {row[key_column]: int(row[index_column]) for row in indexed_rows}
            return sort_keys_by_index(path, row_indices)
    raise SourceError(path, "each line must be an IRI, or an IRI and its row index")


def sort_keys_by_index(name: str, row_indices: Mapping[Any, Any]) -> list[Any]:
    """Return the keys in the order of their values, which must be a permutation of 0 to n - 1."""
    if set(row_indices.values()) != set(range(len(row_indices))):
        raise SourceError(name, "the IRIs must be distinct, and numbered from 0 without a gap")
    return sorted(row_indices, key=row_indices.__getitem__)


def _read_lines(path: str) -> Iterator[str]:
    with io.TextIOWrapper(open_decompressed(path), encoding="utf-8-sig") as stream:
        yield from stream


def _detect_delimiter(sample_line: str, *, is_csv: bool) -> str | None:
    """Return the delimiter of `sample_line`, or None for runs of whitespace."""
    sample = _QUOTED_TEXT.sub("", sample_line).partition('"')[0].strip()
    if ";" in sample and "," in sample:  # the key may contain either, so the last cells decide
        sample = sample[len(sample) // 2 :]
    candidates = "\t;," if is_csv else "\t"
    return next((delimiter for delimiter in candidates if delimiter in sample), None)


def _read_rows(path: str, sample_line: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the cells of each row, with decimal commas replaced by points."""
    is_csv = get_extension(path) == ".csv"
    delimiter = _detect_delimiter(sample_line, is_csv=is_csv)
    if delimiter is None:
        yield from enumerate(map(_TOKEN.findall, _read_lines(path)), 1)
        return
    # PyTorch-BigGraph writes literals as keys, whose quotes may be unbalanced.
    quoting: Any = csv.QUOTE_MINIMAL if is_csv else csv.QUOTE_NONE
    reader = csv.reader(_read_lines(path), delimiter=delimiter, quoting=quoting)
    try:
        for cells in reader:
            if delimiter != "," and "," in "".join(cells[1:]):
                cells[1:] = [cell if "[" in cell else cell.replace(",", ".") for cell in cells[1:]]
            while cells and not cells[-1].strip():
                cells.pop()
            yield reader.line_num, cells
    except csv.Error as error:
        raise SourceError(path, f"not a table: {error}", reader.line_num) from None


def _is_comment(line: str) -> bool:
    """Return whether a line before the first vector is blank, or text after a `#`."""
    if not line.startswith("#"):
        return not line.strip()
    cells = re.split(r"[\s,;]+", line.strip())
    is_row = len(cells) > 1 and cells[0] != "#" and all(map(_is_number, cells[1:]))
    return not (is_row or COUNT_HEADER.fullmatch(line.lstrip("# ")))


def _split_key(cells: list[str], dim: int | None, *, requires_key: bool) -> tuple[str, list[str]]:
    """Return the key of a row and the cells of its vector, whose dimension may be known."""
    if not requires_key and _is_number(cells[0]) and len(cells) - 1 != dim:
        return "", cells
    # A data frame writes its index first.
    may_have_index = len(cells) > 2 and (cells[0].isdecimal() or not cells[0])
    if may_have_index and not _is_number(cells[1]) and (":" in cells[1] or not cells[0]):
        cells = cells[1:]
    if ":" not in cells[0]:  # a key that is no IRI may contain spaces
        if dim is None and _is_number(cells[-1]):
            dim = len(list(takewhile(_is_number, reversed(cells[1:]))))
        if dim and len(cells) > dim + 1 and not set(cells[1:-dim]) & set(_MISSING_VALUES):
            cells = [" ".join(cells[:-dim]), *cells[-dim:]]
    key, *cells = cells
    if len(cells) == 1:  # the entire vector is in one cell
        cells = cells[0].strip('"[] \n').replace(",", " ").split()
    return key[1:-1] if _QUOTED_TEXT.fullmatch(key) else key, cells


def _is_header(key: str, cells: list[str]) -> bool:
    """Return whether `cells` are column names: words, or consecutive integers from 0 or 1."""
    is_range = any(cells == list(map(str, range(start, start + len(cells)))) for start in (0, 1))
    has_only_words = not any(_is_number(cell) or cell in _MISSING_VALUES for cell in cells)
    return bool(cells) and (has_only_words or (is_range and len(cells) > 2 and ":" not in key))


def _parse_vector(cells: list[str]) -> Any:
    """Return a float64 array, or a complex one if any cell requires it."""
    try:
        return np.array(cells, dtype=np.float64)
    except ValueError:
        vector = np.array([complex(_ACCOUNTING_NUMBER.sub(r"-\1", cell)) for cell in cells])
        return vector if any("j" in cell.lower() for cell in cells) else vector.real


def _describe_invalid_cell(cells: list[str]) -> str:
    cell = next(cell for cell in cells if not _is_number(cell))
    if cell in _MISSING_VALUES:
        return f"{_MISSING_NUMBER}: {cell!r}" if cell else _MISSING_NUMBER
    return f"{cell[:40]!r} is not a number"


def _is_fraction(cell: str) -> bool:
    return "." in cell and _is_number(cell)


def _is_number(cell: str) -> bool:
    try:
        complex(cell)
    except ValueError:
        return False
    return True
