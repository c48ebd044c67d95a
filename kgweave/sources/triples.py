"""The public wrappers that give a source a name, a base IRI and options for reading it.

`kgweave --help` imports this module, so it must not import any third-party library.
"""

import os
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any


@dataclass(frozen=True, eq=False)
class _SourceWrapper:
    data: Any = field(repr=False)
    _: KW_ONLY
    name: str | None = None
    base: str | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class TableFields:
    """The options that `Table` documents and `TableOptions` validates."""

    id_column: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    delimiter: str | None = None
    encoding: str | None = None
    decimal_separator: str | None = None
    date_order: str | None = None
    max_year: int | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Triples(_SourceWrapper):
    """Any source, with options for reading it.

    Attributes:
        data: A path, a URL, an `Endpoint`, a stream, or an object that contains triples.
        name: The name of the source in results and messages.
        base: The base IRI for its relative IRIs, and for its labels that are not IRIs.
        contexts: The local file of each JSON-LD context that it refers to, by URL.
    """

    contexts: Mapping[str, str | os.PathLike[str]] | None = None


@dataclass(frozen=True, eq=False)
class Table(TableFields, _SourceWrapper):
    """A table whose rows are entities, with options for reading it. Each is inferred if it is None.

    Attributes:
        data: A path, a URL, a stream, a data frame, or a list of dicts.
        name: The name of the source in results and messages.
        base: The IRI to which the ID of each row and the name of each column are appended.
        id_column: The column that identifies the rows, or "" to identify them by their content.
        sheet: The name of the sheet of a workbook.
        header_row: The number of the row that names the columns, from 1.
        delimiter: The character between the cells of a text file.
        encoding: The encoding of a text file.
        decimal_separator: "." or ",".
        date_order: "dmy", "mdy" or "ymd", or "none" to leave all dates as they are.
        max_year: The latest year that a date with a two-digit year can have.
    """
