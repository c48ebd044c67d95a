"""Choose the ID of each row of a table."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import repeat

import numpy as np
from xxhash import xxh3_64_intdigest

from kgweave.errors import SourceError
from kgweave.sources.tables.cells import TableColumn
from kgweave.sources.tables.options import TableOptions, format_option
from kgweave.sources.tables.raw_table import ID_HEADER
from kgweave.utils.arrays import IntArray
from kgweave.utils.packed_strings import PackedStrings
from kgweave.utils.string_columns import select_strings

_SERIAL_NUMBER = re.compile(r"\D{0,12}\d{1,9}")


def find_id_header(name: str, headers: Sequence[str], options: TableOptions) -> str | None:
    """Return the header of the ID column, or None if the rows are identified by their content.

    Raises:
        SourceError: The column that `options` names is missing, or several columns fit.
    """
    target = ID_HEADER if options.id_column is None else options.id_column.strip()
    matches = [h for h in headers if h == target and options.id_column] or [
        header for header in headers if header.casefold() == target.casefold()
    ]
    if not target or not (matches or options.id_column):
        return None
    if len(matches) == 1:
        return matches[0]
    cause = f"{len(matches)} columns are" if matches else "no column is"
    raise SourceError(
        name,
        f"{cause} called {target!r}; choose one of {', '.join(map(repr, headers[:20]))} with "
        + format_option("id_column", "[N=]NAME"),
    )


def read_ids(
    name: str, column: TableColumn, rows: IntArray, format_row: Callable[[int], str]
) -> PackedStrings:
    """Return the ID of each of the sorted `rows`, which are those that are not empty.

    Raises:
        SourceError: A row has no ID, several IDs, or the ID of an earlier row.
    """
    advice = (
        f"name another column with {format_option('id_column', 'NAME')}, or give an empty name "
        "to identify the rows by their content"
    )
    if not np.array_equal(column.rows, rows):
        row = rows[np.bincount(column.rows, minlength=rows[-1] + 1)[rows] != 1][0]
        problem = "several IDs" if row in column.rows else "no ID"
        cause = f"{format_row(row)} has {problem} in the column {column.header!r}"
        raise SourceError(name, f"{cause}; {advice}")
    if np.bincount(column.codes).max() > 1:
        _, first_cells, ids = np.unique(column.codes, return_index=True, return_inverse=True)
        cell = np.flatnonzero(first_cells[ids] != np.arange(len(ids)))[0]
        row_id, first_row = column.values[column.codes[cell]], rows[first_cells[ids[cell]]]
        cause = f"{format_row(rows[cell])} repeats the ID {row_id!r} of {format_row(first_row)}"
        raise SourceError(name, f"{cause}; {advice}")
    return select_strings(column.values, column.codes)


def hash_rows(columns: Sequence[TableColumn], rows: IntArray) -> PackedStrings:
    """Return for each of `rows` an ID that depends on its cells, but not on their order.

    The second of several equal rows gets the suffix `-2`, and so on.
    """
    hashes = np.zeros(rows[-1] + 1, np.uint64)
    for column in columns:
        seed = xxh3_64_intdigest(column.header.encode())
        encoded_values = column.values.iterate_bytes()
        value_hashes = np.fromiter(map(xxh3_64_intdigest, encoded_values, repeat(seed)), np.uint64)
        np.add.at(hashes, column.rows, value_hashes[column.codes])
    hashes = hashes[rows]
    ids = hashes.astype(">u8").tobytes().hex(" ", 8).split()
    sorted_hashes, counts = np.sort(hashes), Counter[str]()
    repeated_hashes = sorted_hashes[1:][sorted_hashes[1:] == sorted_hashes[:-1]]
    for index in np.flatnonzero(np.isin(hashes, repeated_hashes)).tolist():
        counts[row_id := ids[index]] += 1
        if counts[row_id] > 1:
            ids[index] = f"{row_id}-{counts[row_id]}"
    return PackedStrings.from_strings(ids)


def is_natural_key(column: TableColumn) -> bool:
    """Return whether the IDs are data too, as e-mail addresses are and serial numbers are not."""
    sample = column.sample_values()
    serial_count = sum(map(bool, map(_SERIAL_NUMBER.fullmatch, sample)))
    return column.header.lower() != ID_HEADER and 2 * serial_count < len(sample)
