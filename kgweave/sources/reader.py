"""Read a file, a directory, an archive, a stream, a URL or an object as a graph or as links."""

import re
from dataclasses import replace
from typing import Any

from kgweave.rdf.diagnostics import merge_diagnostics
from kgweave.rdf.graph import Graph
from kgweave.rdf.vocabulary import STANDARD_PREFIXES
from kgweave.remote.endpoint import Endpoint
from kgweave.runtime.progress import ProgressCallback, ignore_progress
from kgweave.sources.adapters.objects import (
    convert_object,
    is_data_frame,
    is_record_list,
    is_wide_frame,
)
from kgweave.sources.base_reader import SourceReader, as_graph
from kgweave.sources.links.alignment import is_alignment
from kgweave.sources.links.formats import (
    convert_link_object,
    has_link_columns,
    is_link_table,
    parse_link_document,
)
from kgweave.sources.links.link_set import LinkSet
from kgweave.sources.links.sssom import is_sssom_json
from kgweave.sources.parsers.document import Document, parse_document
from kgweave.sources.parsers.syntax import (
    DELIMITED_EXTENSIONS,
    RDF_EXTENSIONS,
    LinkFileError,
    TableFormat,
    detect_table_format,
)
from kgweave.sources.tables.options import TableOptions
from kgweave.sources.tables.raw_table import EmptyTableError

_TABLE_PREFIX = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")


def read_graph(
    source: Any,
    *,
    strict: bool = False,
    accepts_links: bool = False,
    on_progress: ProgressCallback = ignore_progress,
) -> Graph:
    """Read all triples of `source`, and log what was repaired or skipped.

    Args:
        source: A `SourceDescriptor`, or any argument of `SourceDescriptor.from_argument`.
        strict: Whether an invalid IRI or language tag is an error, rather than repaired.
        accepts_links: Whether a file of links gives its triples, rather than an error.
        on_progress: Receives the fraction that has been read.

    Raises:
        SourceError: The source is missing, empty or malformed. There is no partial result.
    """
    return _GraphReader(source, strict=strict, accepts_links=accepts_links).read_source(on_progress)


def read_links(source: Any, *, strict: bool = False) -> LinkSet:
    """Like `read_graph`, but return links, and also accept the link formats that are not RDF."""
    content = _LinkReader(source, strict=strict).read_source(ignore_progress)
    return LinkSet.from_graph(content) if isinstance(content, Graph) else content


class _GraphReader(SourceReader[Graph]):
    content_name = "triples"
    extensions = RDF_EXTENSIONS

    def __init__(self, source: Any, *, strict: bool, accepts_links: bool) -> None:
        super().__init__(source, strict=strict)
        self._accepts_links = accepts_links

    def _convert_links(self, documents: list[Document]) -> Graph:
        if not self._accepts_links:
            raise LinkFileError(documents[0].name, "this is a file of links; give it as anchors")
        graphs = [as_graph(parse_link_document(d, strict=self._strict)) for d in documents]
        diagnostics = merge_diagnostics(d for graph in graphs for d in graph.diagnostics)
        return replace(self._merge_files(graphs), diagnostics=diagnostics)

    def _parse_document(self, document: Document, on_progress: ProgressCallback) -> Graph:
        if is_alignment(document.head) or is_sssom_json(document.head):
            return self._convert_links([document])
        graph = parse_document(document, strict=self._strict, on_progress=on_progress)
        return replace(graph, base=document.base)

    def _read_tables(self, documents: list[Document], base: str) -> tuple[Graph, list[str]] | None:
        formats = [
            (d, f) for d in documents if (f := detect_table_format(d.name, d.head, d.extension))
        ]
        if not formats:
            return None
        options, names = self._source.table_options, [document.name for document, _ in formats]
        if not options and all(f == TableFormat.DELIMITED and is_link_table(d) for d, f in formats):
            return self._convert_links([document for document, _ in formats]), names
        from kgweave.sources.tables.formats import build_table_graph, read_table  # imports pyarrow

        tables = []
        for document, table_format in formats:
            try:
                tables.append(read_table(document, table_format, options or TableOptions()))
            except EmptyTableError:  # a partitioned export may have empty partitions
                if not tables and document is formats[-1][0]:
                    raise
        if not options and all(map(has_link_columns, (table.headers for table in tables))):
            return self._convert_links([document for document, _ in formats]), names
        if isinstance(self._source.data, Endpoint) and not self._source.base:
            base += "#"
        graph = build_table_graph(
            self._source.name, tables, base, options or TableOptions(), strict=self._strict
        )
        return self._add_prefix(replace(graph, base=base)), names

    def _convert_object(self, base: str) -> Graph:
        name, data, options = self._source.name, self._source.data, self._source.table_options
        if not (is_record_list(data) or (is_data_frame(data) and (options or is_wide_frame(data)))):
            return convert_object(name, data, base, strict=self._strict)
        from kgweave.sources.tables.columnar import convert_frame, convert_records
        from kgweave.sources.tables.conversion import convert_tables

        if is_record_list(data):
            table = convert_records(name, data, range(1, len(data) + 1))
        else:
            table = convert_frame(name, data)
        graph = convert_tables(name, [table], base, options or TableOptions(), strict=self._strict)
        return self._add_prefix(graph)

    def _add_prefix(self, graph: Graph) -> Graph:
        """Let users refer to the row 17 of customers.csv as `customers:17`."""
        prefix = self._source.labels[0].replace(" ", "-")
        is_valid = _TABLE_PREFIX.fullmatch(prefix) and prefix not in STANDARD_PREFIXES
        return replace(graph, prefixes={prefix: graph.base}) if is_valid else graph

    def _merge_files(self, contents: list[Graph]) -> Graph:
        return Graph.union(self._source.name, contents)


class _LinkReader(SourceReader[Graph | LinkSet]):
    """Returns a `Graph` for RDF, and a `LinkSet` for the other link formats."""

    content_name = "links"
    extensions = (*RDF_EXTENSIONS, *DELIMITED_EXTENSIONS)

    def _parse_document(self, document: Document, on_progress: ProgressCallback) -> Graph | LinkSet:
        return parse_link_document(document, strict=self._strict)

    def _convert_object(self, base: str) -> Graph | LinkSet:
        return convert_link_object(self._source.name, self._source.data, base, strict=self._strict)

    def _merge_files(self, contents: list[Graph | LinkSet]) -> Graph | LinkSet:
        link_sets = [content for content in contents if isinstance(content, LinkSet)]
        if len(link_sets) < len(contents):
            return Graph.union(self._source.name, list(map(as_graph, contents)))
        return LinkSet.from_pairs(
            self._source.name,
            same=(pair for links in link_sets for pair in links.same),
            different=(pair for links in link_sets for pair in links.different),
        )
