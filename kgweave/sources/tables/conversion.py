"""Convert tables to a `Graph`, column by column: a row is an entity, and a column a property."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import quote

import numpy as np
import pyarrow as pa

from kgweave.errors import SourceError
from kgweave.rdf.diagnostics import Diagnostics, merge_diagnostics
from kgweave.rdf.graph import Graph
from kgweave.rdf.graph_columns import sort_literals
from kgweave.rdf.iris import expand_curie, strip_brackets
from kgweave.rdf.literal_table import LiteralTable
from kgweave.rdf.vocabulary import STANDARD_PREFIXES
from kgweave.runtime.parallel import parallel_map, run_parallel
from kgweave.sources.repair import TermRepairer
from kgweave.sources.tables.cells import TableColumn, encode_array
from kgweave.sources.tables.dates import normalize_dates
from kgweave.sources.tables.numbers import normalize_numbers
from kgweave.sources.tables.options import TableOptions
from kgweave.sources.tables.raw_table import RawTable
from kgweave.sources.tables.row_ids import find_id_header, hash_rows, is_natural_key, read_ids
from kgweave.utils.arrays import BoolArray, IntArray, sort_unique_rows
from kgweave.utils.mapped_arrays import spill_array
from kgweave.utils.packed_strings import PackedStrings
from kgweave.utils.string_columns import (
    convert_strings,
    has_character,
    join_columns,
    mark_members,
    match_strings,
    select_strings,
)
from kgweave.utils.string_ranks import sort_strings

_IRI = (
    r"^(<[a-zA-Z][a-zA-Z0-9+.-]*:[^\s<>]+>|([a-z][a-z0-9+.-]*://"
    rf"|(urn|mailto|tag|tel|doi|{'|'.join(STANDARD_PREFIXES)}):)[^\s|]+)$"
)
_UNSAFE_ID_CHARACTER = r"[^A-Za-z0-9_.~/:-]"
_INDEX_HEADER = re.compile(r"|Unnamed: 0|__index_level_0__")
"""What pandas and R write above the index of a data frame."""


def convert_tables(
    name: str, parts: Sequence[RawTable], base: str, options: TableOptions, *, strict: bool
) -> Graph:
    """Return the graph of one table, whose `parts` have the same columns.

    Raises:
        SourceError: An ID is missing or repeated, a value is ambiguous, or `strict` is set and an
            IRI is invalid.
    """
    diagnostics = Diagnostics()
    offsets = np.cumsum([0, *(len(part.row_numbers) for part in parts)])
    row_numbers = np.concatenate([part.row_numbers for part in parts])

    def format_row(row: int) -> str:
        part = parts[int(np.searchsorted(offsets, row, "right")) - 1]
        return f"row {row_numbers[row]}" + (f" of {part.name}" if len(parts) > 1 else "")

    columns = _drop_repeated_headers(
        _encode_columns(parts, options, diagnostics), offsets[-1], diagnostics
    )
    is_filled = np.zeros(offsets[-1], dtype=bool)
    for column in columns:
        is_filled[column.rows] = True
    if not len(rows := np.flatnonzero(is_filled)):
        raise SourceError(name, "the table has no rows")
    id_header = find_id_header(name, [column.header for column in columns], options)
    id_column = next((column for column in columns if column.header == id_header), None)
    if id_column and not is_natural_key(id_column):
        columns.remove(id_column)
    if not columns:
        raise SourceError(name, f"the table has no values besides its IDs in {id_header!r}")
    delimiters = {part.delimiter for part in parts}
    delimiter = delimiters.pop() if len(delimiters) == 1 else "\t"  # a tab implies no locale
    columns = normalize_numbers(name, columns, delimiter, options, diagnostics)
    columns = normalize_dates(name, columns, options)
    ids = read_ids(name, id_column, rows, format_row) if id_column else hash_rows(columns, rows)

    repairer = TermRepairer(base, Diagnostics())
    graph = _build_graph(name, columns, rows, ids, row_numbers, base, repairer)
    repairer.diagnostics.check_strict(name, strict=strict)
    collectors = (*(part.diagnostics for part in parts), diagnostics, repairer.diagnostics)
    return replace(graph, diagnostics=merge_diagnostics(d for c in collectors for d in c.to_list()))


def clean_header(header: str) -> str:
    return " ".join(header.split())


def _encode_columns(
    parts: Sequence[RawTable], options: TableOptions, diagnostics: Diagnostics
) -> list[TableColumn]:
    """Return the columns that are not empty, without the index of a data frame."""
    rows = np.arange(sum(len(part.row_numbers) for part in parts), dtype=np.int32)

    def encode_column(index: int) -> list[TableColumn]:
        arrays = [part.arrays[index] for part in parts]
        if len(arrays) > 1:
            arrays = [_concatenate_arrays(arrays)]
        header = clean_header(parts[0].headers[index])
        columns = list(encode_array(header or f"column {index + 1}", arrays[0], rows, diagnostics))
        if _INDEX_HEADER.fullmatch(header) and len(parts[0].headers) > 1 and len(columns) == 1:
            is_integer = match_strings(columns[0].values, r"^\d*$").all()
            if is_integer and (header or index == 0) and columns[0].header != options.id_column:
                diagnostics.add("index", repr(columns[0].header))
                return []
        return [column for column in columns if len(column.rows)]

    groups = parallel_map(encode_column, range(len(parts[0].headers)))
    return [column for group in groups for column in group]


def _concatenate_arrays(arrays: list[Any]) -> Any:
    tables = [pa.table([array], ["values"]) for array in arrays]
    try:
        return pa.concat_tables(tables, promote_options="permissive").column(0)
    except pa.ArrowException:  # one part has numbers where another has text
        return _concatenate_arrays([array.cast(pa.large_string()) for array in arrays])


def _drop_repeated_headers(
    columns: list[TableColumn], row_count: int, diagnostics: Diagnostics
) -> list[TableColumn]:
    """Concatenated files repeat their header."""
    is_header = np.ones(row_count, dtype=bool)
    for column in columns:
        if len(columns) < 2 or column.header not in column.values:
            return columns
        code = column.values.index(column.header)
        is_header &= np.isin(np.arange(row_count), column.rows[column.codes == code])
    if is_header.any() and columns:
        diagnostics.add("title", "the repeated header")
    return [column.select_cells(~is_header[column.rows]) for column in columns]


def _mark_iris(values: PackedStrings) -> BoolArray:
    if not has_character(values, ":"):
        return np.zeros(len(values), dtype=bool)
    return match_strings(values, _IRI)


def _convert_iri(repairer: TermRepairer, text: str) -> str:
    return repairer.repair_iri(expand_curie(strip_brackets(text)))


def _mint_iris(labels: PackedStrings, base: str, repairer: TermRepairer) -> PackedStrings:
    """Append each label to `base`, unless it is an IRI already."""
    is_unsafe = match_strings(labels, _UNSAFE_ID_CHARACTER)
    iris = join_columns(base, convert_strings(labels, is_unsafe, partial(quote, safe="/:")))
    return convert_strings(iris, _mark_iris(labels), partial(_convert_iri, repairer), labels)


def _build_graph(
    name: str,
    columns: list[TableColumn],
    rows: IntArray,
    ids: PackedStrings,
    row_numbers: IntArray,
    base: str,
    repairer: TermRepairer,
) -> Graph:
    """`ids` has one item for each of `rows`."""
    clashes = select_strings(ids, mark_members(ids, [column.header for column in columns]))
    labels = [f"column/{c.header}" if c.header in clashes else c.header for c in columns]
    predicates = _mint_iris(PackedStrings.from_strings(labels), base, repairer)
    is_used = [np.bincount(c.codes, minlength=len(c.values)) > 0 for c in columns]
    is_iri = [_mark_iris(c.values) & mask for c, mask in zip(columns, is_used, strict=True)]
    is_literal = [used & ~iri for used, iri in zip(is_used, is_iri, strict=True)]

    def encode_terms() -> tuple[Any, ...]:
        targets = (select_strings(c.values, mask) for c, mask in zip(columns, is_iri, strict=True))
        groups = [
            PackedStrings.from_strings(_convert_iri(repairer, text) for text in texts)
            for texts in targets
        ]
        return sort_strings([_mint_iris(ids, base, repairer), predicates, *groups])

    (terms, term_ids), (literals, literal_ids) = run_parallel(
        encode_terms, lambda: _encode_literals(columns, is_literal)
    )
    row_term_ids, predicate_ids, *target_ids = term_ids
    subject_ids = np.zeros(len(row_numbers), np.int32)
    subject_ids[rows] = row_term_ids

    def build_triples(masks: list[BoolArray], object_ids: list[IntArray]) -> IntArray:
        selections = [
            c.select_cells(mask[c.codes]) if mask.any() else None
            for c, mask in zip(columns, masks, strict=True)
        ]
        triples, start = np.empty((3, sum(len(c.rows) for c in selections if c)), np.int32), 0
        for index, cells in enumerate(selections):
            if cells:
                objects = np.zeros(len(cells.values), np.int32)
                objects[masks[index]] = object_ids[index]
                block = triples[:, start : (start := start + len(cells.rows))]
                block[0], block[1] = subject_ids[cells.rows], predicate_ids[index]
                block[2] = objects[cells.codes]
        return spill_array(np.ascontiguousarray(sort_unique_rows(triples.T)))

    edges, attributes = build_triples(is_iri, target_ids), build_triples(is_literal, literal_ids)
    term_rows = np.zeros(len(terms), np.int32)
    term_rows[row_term_ids] = row_numbers[rows]
    return Graph(
        name,
        terms.spill_arrays(),
        literals,
        edges,
        attributes,
        base=base,
        columns=list(dict.fromkeys(predicates)),
        row_numbers=term_rows,
    )


def _encode_literals(
    columns: list[TableColumn], masks: list[BoolArray]
) -> tuple[LiteralTable, list[IntArray]]:
    """Return the values in `masks` as literals, and for each column their IDs."""
    groups = [select_strings(c.values, m) for c, m in zip(columns, masks, strict=True)]
    return sort_literals(
        [
            LiteralTable(values, np.zeros(len(values), np.int8), [(column.datatype, "")])
            for column, values in zip(columns, groups, strict=True)
        ]
    )
