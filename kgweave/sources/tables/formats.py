"""Choose the reader for a table in a file, and decide what its rows mean."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import itemgetter
from pathlib import PurePosixPath
from urllib.parse import quote, unquote

import pyarrow as pa

from kgweave.errors import SourceError
from kgweave.rdf.diagnostics import merge_diagnostics
from kgweave.rdf.graph import Graph
from kgweave.sources.adapters.objects import TRIPLE_HEADERS, convert_object
from kgweave.sources.parsers.document import Document
from kgweave.sources.parsers.json_text import load_json_documents
from kgweave.sources.parsers.syntax import TableFormat
from kgweave.sources.tables.columnar import convert_records, read_parquet
from kgweave.sources.tables.conversion import clean_header, convert_tables
from kgweave.sources.tables.delimited import read_delimited
from kgweave.sources.tables.options import TableOptions
from kgweave.sources.tables.raw_table import RawTable

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def read_table(document: Document, table_format: TableFormat, options: TableOptions) -> RawTable:
    name, content = document.name, document.read_bytes()
    match table_format:
        case TableFormat.PARQUET:
            return read_parquet(name, content)
        case TableFormat.WORKBOOK:
            from kgweave.sources.tables.workbook import read_workbook

            return read_workbook(name, content, options)
        case TableFormat.JSON:
            documents = load_json_documents(name, content, "JSON")
            if isinstance(records := documents[min(documents)], list) and len(documents) == 1:
                return convert_records(name, records, range(1, len(records) + 1))
            return convert_records(name, list(documents.values()), list(documents))
    return read_delimited(name, content, options)


def build_table_graph(
    name: str, tables: Sequence[RawTable], base: str, options: TableOptions, *, strict: bool
) -> Graph:
    """Tables with the same columns are parts of one. If there are others, each has its own base."""
    groups = defaultdict(list)
    for table in _align_columns(tables) if len(tables) > 1 else tables:
        groups[tuple(map(clean_header, table.headers))].append(table)
    if len(groups) == 1:
        (parts,) = groups.values()
        return _convert_parts(name, parts, base, options, strict=strict)
    labels = [PurePosixPath(parts[0].name).name.partition(".")[0] for parts in groups.values()]
    if len(set(labels)) < len(labels):
        raise SourceError(name, "two tables have one name but different columns; rename one")
    graphs = [
        _convert_parts(parts[0].name, parts, f"{base}{quote(label)}/", options, strict=strict)
        for label, parts in zip(labels, groups.values(), strict=True)
    ]
    diagnostics = merge_diagnostics(d for graph in graphs for d in graph.diagnostics)
    return replace(Graph.union(name, graphs, distinct_blanks=False), diagnostics=diagnostics)


def _align_columns(tables: Sequence[RawTable]) -> Iterator[RawTable]:
    """Sort the columns, and add those that a part has in its path or omits as optional."""
    directories = [set(PurePosixPath(table.name).parent.parts) for table in tables]
    optional_headers = [set(table.headers) for table in tables if table.has_optional_columns]
    all_headers = set[str]().union(*optional_headers)
    is_one_table = all(2 * len(headers) > len(all_headers) for headers in optional_headers)
    common_directories = set.intersection(*directories)
    for table, own_directories in zip(tables, directories, strict=True):
        columns, row_count = (
            list(zip(table.headers, table.arrays, strict=True)),
            len(table.row_numbers),
        )
        if table.has_optional_columns and is_one_table:
            columns += [(header, pa.nulls(row_count)) for header in all_headers - {*table.headers}]
        for directory in own_directories - common_directories:
            header, separator, value = map(unquote, directory.partition("="))  # as Hive partitions
            if separator and header not in table.headers:
                columns.append((header, pa.repeat(value.replace(_HIVE_NULL, ""), row_count)))
        columns.sort(key=itemgetter(0))
        yield replace(table, headers=[c[0] for c in columns], arrays=[c[1] for c in columns])


def _convert_parts(
    name: str, parts: list[RawTable], base: str, options: TableOptions, *, strict: bool
) -> Graph:
    """A table whose header says so has one triple per row, as a data frame of triples does."""
    headers = [clean_header(header).lower() for header in parts[0].headers]
    order = next((names for names in TRIPLE_HEADERS if sorted(names) == sorted(headers)), None)
    if order is None or options.id_column is not None:
        return convert_tables(name, parts, base, options, strict=strict)
    rows = [
        tuple(None if cell == "" else cell for cell in row)
        for part in parts
        for row in zip(*(part.arrays[headers.index(h)].to_pylist() for h in order), strict=True)
        if any(row)
    ]
    return convert_object(name, rows, base, strict=strict)
