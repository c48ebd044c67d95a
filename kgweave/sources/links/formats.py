"""Choose the link format of a document or a Python object, and read it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from kgweave.errors import SourceError
from kgweave.rdf.diagnostics import Diagnostics
from kgweave.rdf.graph import Graph
from kgweave.rdf.iris import IriPair, is_iri
from kgweave.rdf.vocabulary import DECISIONS, DIFFERENT_FROM, SAME_AS
from kgweave.sources.adapters.objects import convert_object, is_library_object, unpack_data_frame
from kgweave.sources.adapters.rows import is_missing
from kgweave.sources.links.alignment import is_alignment, parse_alignment
from kgweave.sources.links.cells import RawLink, Row, check_extra_columns, clean_cell
from kgweave.sources.links.link_set import LinkSet
from kgweave.sources.links.review_notes import parse_review_notes
from kgweave.sources.links.sssom import (
    find_sssom_header,
    is_sssom_json,
    parse_sssom,
    parse_sssom_json,
)
from kgweave.sources.links.tables import parse_pair_table, read_table_rows, sample_table_rows
from kgweave.sources.parsers.document import Document, parse_document
from kgweave.sources.parsers.syntax import (
    DELIMITED_EXTENSIONS,
    SYNTAX_BY_EXTENSION,
    UTF16_BOMS,
    NotRdfError,
    TableFormat,
    detect_owl_syntax,
    detect_table_format,
    is_xml,
    reject_unsupported_format,
)
from kgweave.sources.repair import IRI_SCHEME, TermRepairer

_RDF_STATEMENT = re.compile(rb"^\s*(@prefix|<[^>]*>\s+<[^>]*>\s+\S.*\.\s*$)", re.MULTILINE)
_RESULT_COLUMNS = {"subject", "predicate", "object", "confidence", "subject_label", "object_label"}
"""The links of a result have them, in `to_pandas()` and as an exported table."""


def has_link_columns(headers: list[str]) -> bool:
    """Return whether `headers` are those of SSSOM, or of the links of a result."""
    return _has_result_columns(headers) or find_sssom_header([(0, headers)]) is not None


def is_link_table(document: Document) -> bool:
    """Return whether delimited text has one link per row, as opposed to one entity."""
    if b":" not in document.head:
        return False
    try:
        rows = sample_table_rows(document)
        if any(has_link_columns(cells) for _, cells in rows):
            return True
        link_count = len(list(parse_pair_table(document.name, rows, Diagnostics())))
    except SourceError:
        return False
    return 2 * link_count >= len(rows) and "id" not in (cell.lower() for cell in rows[0][1])


def parse_link_document(document: Document, *, strict: bool) -> Graph | LinkSet:
    """Return the graph of an RDF document, or the links of an Alignment file or a table."""
    name, head, diagnostics = document.name, document.head, Diagnostics()
    if is_alignment(head):
        raw_links = parse_alignment(document, diagnostics)
        return _build_link_set(name, raw_links, diagnostics, strict=strict)
    if is_sssom_json(head):
        raw_links = parse_sssom_json(document, diagnostics)
        return _build_link_set(name, raw_links, diagnostics, strict=strict)
    if is_xml(head) or detect_owl_syntax(head, document.extension):
        return parse_document(document, strict=strict)
    table_format = detect_table_format(name, head, document.extension)
    if table_format in (TableFormat.PARQUET, TableFormat.WORKBOOK):
        return _convert_rows(name, _read_binary_table(document), first_line=1, strict=strict)
    has_rdf_extension = document.extension in SYNTAX_BY_EXTENSION
    is_utf16 = head.startswith(UTF16_BOMS) and not has_rdf_extension
    if not is_utf16:
        reject_unsupported_format(name, head)
    is_table = is_utf16 or document.extension in DELIMITED_EXTENSIONS
    is_table |= not has_rdf_extension and b"subject_id" in head
    if not is_table:
        try:
            return parse_document(document, strict=strict)
        except NotRdfError:
            pass
        except SourceError:
            # A table of CURIEs or bracketed IRIs can be detected as Turtle.
            if has_rdf_extension or _RDF_STATEMENT.search(head):
                raise
    rows = read_table_rows(document)
    raw_links = _parse_table(name, rows, diagnostics, document.path)
    links = _build_link_set(name, raw_links, diagnostics, strict=strict)
    if DECISIONS.encode() in head:
        return replace(links, is_review=True, notes=parse_review_notes(name, rows))
    return links


def convert_link_object(name: str, source: Any, base: str, *, strict: bool) -> Graph | LinkSet:
    """Return the links of a data frame, a mapping or pairs, or the graph of any other object."""
    if getattr(source, "columns", None) is not None:
        headers, rows = unpack_data_frame(source)
        return _convert_rows(name, [headers, *rows], first_line=0, strict=strict)
    is_series = is_library_object(source) and getattr(source, "ndim", 0) == 1
    if isinstance(source, Mapping) or is_series:
        return _convert_rows(name, source.items(), first_line=1, strict=strict)
    if not is_library_object(source):
        # A `Link` of a result has further fields after its triple.
        source = [row[:3] if hasattr(row, "entailed") else row for row in source]
        if any(hasattr(row, "__len__") and len(row) == 2 for row in source):
            return _convert_rows(name, source, first_line=1, strict=strict)
    return convert_object(name, source, base, strict=strict)


def _convert_rows(name: str, rows: Iterable[Any], *, first_line: int, strict: bool) -> LinkSet:
    """Read rows of Python values like the rows of a table file."""
    table = [
        (line, ["" if is_missing(cell) else clean_cell(cell) for cell in row])
        for line, row in enumerate(rows, first_line)
    ]
    diagnostics = Diagnostics()
    return _build_link_set(name, _parse_table(name, table, diagnostics), diagnostics, strict=strict)


def _read_binary_table(document: Document) -> list[Any]:
    """Return the header and the rows of a workbook or a Parquet file."""
    from kgweave.sources.tables.formats import read_table  # imports pyarrow
    from kgweave.sources.tables.options import TableOptions

    table_format = detect_table_format(document.name, document.head, document.extension)
    assert table_format is not None
    table = read_table(document, table_format, TableOptions())
    return [table.headers, *zip(*(array.to_pylist() for array in table.arrays), strict=True)]


def _has_result_columns(cells: list[str]) -> bool:
    return _RESULT_COLUMNS.issubset(cells)


def _parse_table(
    name: str, rows: list[Row], diagnostics: Diagnostics, path: Path | None = None
) -> Iterator[RawLink]:
    if rows and _has_result_columns(headers := rows[0][1]):
        known_headers = {*_RESULT_COLUMNS, "entailed"}
        known_headers |= {
            f"{s}_{k}" for s in ("subject", "object") for k in ("id", "source", "row")
        }
        check_extra_columns(name, headers, rows[1:], known_headers.__contains__, diagnostics)
        columns = [headers.index(header) for header in ("subject", "predicate", "object")]
        rows = [(line, [cells[c] for c in columns if c < len(cells)]) for line, cells in rows]
    elif (header_index := find_sssom_header(rows)) is not None:
        return parse_sssom(name, rows, header_index, diagnostics, path)
    return parse_pair_table(name, rows, diagnostics)


def _build_link_set(
    name: str, raw_links: Iterable[RawLink], diagnostics: Diagnostics, *, strict: bool
) -> LinkSet:
    """Validate or repair the IRIs of `raw_links`. A CURIE is a valid IRI, so it stays as it is."""
    repairer = TermRepairer("", diagnostics)

    def validate_iri(text: str, line: int | None) -> str:
        if not IRI_SCHEME.match(text) or (strict and not is_iri(text)):
            raise SourceError(name, f"{text[:80]!r} is not an IRI", line)
        return repairer.repair_iri(text, line)

    pairs: dict[str, list[IriPair]] = {SAME_AS: [], DIFFERENT_FROM: []}
    for line, left, predicate, right in raw_links:
        pairs[predicate].append((validate_iri(left, line), validate_iri(right, line)))
    links = LinkSet.from_pairs(name, same=pairs[SAME_AS], different=pairs[DIFFERENT_FROM])
    return replace(links, diagnostics=diagnostics.to_list())
