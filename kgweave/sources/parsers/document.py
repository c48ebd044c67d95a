"""Parse one RDF document from a local file."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import IO

import pyoxigraph as ox
from pyoxigraph import RdfFormat

from kgweave.errors import SourceError
from kgweave.rdf.diagnostics import Diagnostic, Diagnostics
from kgweave.rdf.graph import Graph
from kgweave.rdf.iris import format_default_base
from kgweave.runtime.progress import ProgressCallback, ignore_progress
from kgweave.sources.interning import Statement, intern_and_count, intern_statements
from kgweave.sources.parsers.jsonld import parse_jsonld
from kgweave.sources.parsers.ntriples import read_plain_ntriples
from kgweave.sources.parsers.syntax import (
    LINE_BASED_SYNTAXES,
    SYNTAX_BY_EXTENSION,
    detect_owl_syntax,
    detect_syntax,
)
from kgweave.sources.parsers.turtle_repair import repair_turtle
from kgweave.sources.repair import TermRepairer
from kgweave.sources.streams import (
    BLOCK_SIZE,
    BlockStream,
    get_extension,
    get_stem,
    open_decompressed,
)

_HEAD_SIZE = 1 << 16
_MAX_TRIPLE_TERM_DEPTH = 100
_QUAD_EXTENSIONS = {".nt": ".nq", ".ttl": ".trig"}
"""For a syntax without named graphs, the extension of its superset that has them."""
_ERROR_POSITION = re.compile(r"^Parser error (at|between) line [^:]*: ")
_NESTING_TOKEN = re.compile(rb"<<\(|\)>>|\.\r?\n")
_LINE_BREAK = re.compile("[\n\r]")
_BLANK_OR_COMMENT_LINE = re.compile(rb"\n(?=[ \t\r]*[#\n])")


@dataclass(frozen=True)
class Document:
    """A local file, which may be compressed, with what is needed to parse it."""

    name: str
    """The name in error messages."""
    path: Path
    base: str
    """The base for relative IRIs."""
    extension: str
    """A hint at the syntax. For a temporary file, it comes from the original name."""
    context_files: Mapping[str, str] = field(default_factory=dict)
    """The local copy of each JSON-LD context, by URL."""

    @classmethod
    def from_path(cls, path: str) -> "Document":
        """Describe the file `path`, with its default base."""
        return cls(path, Path(path), format_default_base(get_stem(path)), get_extension(path))

    @contextmanager
    def open(self, on_progress: ProgressCallback = ignore_progress) -> Iterator[io.BufferedReader]:
        """Yield the decompressed content, without a UTF-8 byte order mark."""
        with open_decompressed(self.name, self.path, on_progress) as stream:
            if stream.peek().startswith(codecs.BOM_UTF8):
                stream.read(len(codecs.BOM_UTF8))
            yield stream

    def read_bytes(self) -> bytes:
        with self.open() as stream:
            block_size = max(self.path.stat().st_size, 1 << 20)  # one block, unless compressed
            return b"".join(iter(partial(stream.read, block_size), b""))

    @cached_property
    def head(self) -> bytes:
        """The first bytes of the content, for format detection."""
        with self.open() as stream:
            return stream.read(_HEAD_SIZE)

    @cached_property
    def syntax(self) -> RdfFormat:
        return detect_syntax(self.name, self.head, self.extension)


def parse_document(
    document: Document, *, strict: bool, on_progress: ProgressCallback = ignore_progress
) -> Graph:
    """Return the graph of `document`. Unless `strict`, invalid terms are repaired and reported.

    Raises:
        SourceError: The document is malformed or is not RDF. There is no partial result.
    """
    if owl_syntax := detect_owl_syntax(document.head, document.extension):
        return _parse_owl_document(document, owl_syntax, strict=strict)
    is_line_based = document.syntax in LINE_BASED_SYNTAXES
    if is_line_based:
        with document.open(on_progress) as stream:
            if graph := read_plain_ntriples(document.name, stream):
                return graph
    if not strict and is_line_based and (graph := _try_fast_parse(document, on_progress)):
        return graph
    prefixes, diagnostics = dict[str, str](), Diagnostics()
    declared_syntax = SYNTAX_BY_EXTENSION.get(document.extension)
    if declared_syntax in LINE_BASED_SYNTAXES and document.syntax == RdfFormat.TRIG:
        if strict:
            cause = f"the file declares prefixes, which {document.extension} does not allow"
            raise SourceError(document.name, cause)
        diagnostics.add("syntax", f"Turtle, not {declared_syntax.name}")
    if strict or document.syntax in (RdfFormat.RDF_XML, RdfFormat.JSON_LD):
        repairer = None if strict else TermRepairer(document.base, diagnostics)
        statements = parse_statements(
            document, prefixes, diagnostics, strict=strict, on_progress=on_progress
        )
        graph = replace(intern_statements(document.name, statements, repairer), prefixes=prefixes)
    else:
        try:
            graph = _parse_with_repairs(document, diagnostics, on_progress)
        except SourceError:
            if (quad_graph := _try_quad_syntax(document, on_progress)) is None:
                raise
            return quad_graph
    return replace(graph, diagnostics=diagnostics.to_list())


def parse_statements(
    document: Document,
    prefixes: dict[str, str],
    diagnostics: Diagnostics,
    *,
    strict: bool,
    on_progress: ProgressCallback = ignore_progress,
) -> Iterator[Statement]:
    """Yield the statements of `document`, and add its prefix declarations to `prefixes`.

    Unless `strict`, the terms are neither validated nor repaired.
    """
    name, base = document.name, document.base
    with _translate_parse_errors(document), document.open(on_progress) as stream:
        if document.syntax == RdfFormat.RDF_XML:
            from kgweave.sources.parsers.rdfxml import parse_xml  # imports lxml

            yield from parse_xml(name, stream, base, prefixes, diagnostics, strict=strict)
        elif document.syntax == RdfFormat.JSON_LD:
            yield from parse_jsonld(
                name,
                stream.read(),
                base,
                prefixes,
                diagnostics,
                context_files=document.context_files,
                strict=strict,
            )
        else:
            parser = _create_parser(document, _read_blocks(stream), lenient=not strict)
            yield from parser
            prefixes.update(parser.prefixes)


def _parse_owl_document(document: Document, syntax: str, *, strict: bool) -> Graph:
    from kgweave.sources.parsers.owl_text import parse_owl_text  # imports horned-owl

    name, prefixes, diagnostics = document.name, dict[str, str](), Diagnostics()
    statements = parse_owl_text(name, document.read_bytes(), syntax, prefixes, diagnostics)
    graph = intern_statements(name, statements, TermRepairer(document.base, diagnostics))
    diagnostics.check_strict(name, strict=strict)
    return replace(graph, prefixes=prefixes, diagnostics=diagnostics.to_list())


def _try_fast_parse(document: Document, on_progress: ProgressCallback) -> Graph | None:
    """Parse N-Triples or N-Quads leniently. Return None if anything in it may be invalid.

    Validating each distinct term once takes half the time of the parser's own validation.
    """
    diagnostics = Diagnostics()
    try:
        with document.open(on_progress) as stream:
            parser = _create_parser(document, _read_blocks(stream), lenient=True)
            repairer = TermRepairer(document.base, diagnostics)
            graph, statement_count = intern_and_count(document.name, parser, repairer)
    except (SyntaxError, MemoryError):
        return None
    if diagnostics.to_list():
        return None
    # The lenient parser continues an unterminated string on the next line.
    has_line_break = any(map(_LINE_BREAK.search, graph.literals.values))
    if has_line_break and _count_statement_lines(document) != statement_count:
        return None
    return graph


def _count_statement_lines(document: Document) -> int:
    """Return the number of lines that are neither blank nor a comment."""
    with document.open() as stream:
        blocks = iter(lambda: stream.read(BLOCK_SIZE) + stream.readline(), b"")
        padded_blocks = (b"\n%b\n" % block for block in blocks)
        return sum(
            block.count(b"\n") - 1 - len(_BLANK_OR_COMMENT_LINE.findall(block))
            for block in padded_blocks
        )


def _parse_with_repairs(
    document: Document, diagnostics: Diagnostics, on_progress: ProgressCallback
) -> Graph:
    """Parse a syntax of the Turtle family, and repair its text if it is invalid."""
    is_line_based = document.syntax in LINE_BASED_SYNTAXES
    with _translate_parse_errors(document):
        if not is_line_based:  # a line-based document has failed `_try_fast_parse` already
            with suppress(SyntaxError), document.open(on_progress) as stream:
                return _parse_blocks(document, _read_blocks(stream))
        with document.open(on_progress) as stream:
            # In Turtle and TriG, the parser resolves relative IRIs against the current @base.
            repairer = TermRepairer(document.base if is_line_based else None, diagnostics)
            return _parse_blocks(document, repair_turtle(stream, repairer))


def _try_quad_syntax(document: Document, on_progress: ProgressCallback) -> Graph | None:
    """Parse a .nt or .ttl file as N-Quads or TriG. Return None if that is not possible."""
    if extension := _QUAD_EXTENSIONS.get(document.extension):
        with suppress(SourceError):
            quad_document = replace(document, extension=extension)
            graph = parse_document(quad_document, strict=False, on_progress=on_progress)
            example = f"{SYNTAX_BY_EXTENSION[extension].name}, not {document.syntax.name}"
            diagnostic = Diagnostic("syntax", 1, [example])
            return replace(graph, diagnostics=[diagnostic, *graph.diagnostics])
    return None


def _parse_blocks(document: Document, blocks: Iterable[bytes]) -> Graph:
    parser = _create_parser(document, blocks, lenient=False)
    graph = intern_statements(document.name, parser)
    return replace(graph, prefixes=parser.prefixes)


def _read_blocks(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(stream.read, BLOCK_SIZE), b"")


def _create_parser(document: Document, blocks: Iterable[bytes], *, lenient: bool) -> ox.QuadParser:
    stream = io.BufferedReader(BlockStream(_limit_nesting(document.name, blocks)), BLOCK_SIZE)
    return ox.parse(stream, document.syntax, base_iri=document.base, lenient=lenient)


def _limit_nesting(name: str, blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield `blocks`, and raise `SourceError` if triple terms are nested too deeply.

    pyoxigraph crashes the process at a depth of a few thousand.
    """
    depth = 0
    for block in blocks:
        if b"(" in block and b"<<(" in block:
            for token in _NESTING_TOKEN.findall(block):
                depth = depth + 1 if token == b"<<(" else 0
                if depth > _MAX_TRIPLE_TERM_DEPTH:
                    cause = f"triple terms are nested more than {_MAX_TRIPLE_TERM_DEPTH} deep"
                    raise SourceError(name, cause)
        yield block


@contextmanager
def _translate_parse_errors(document: Document) -> Iterator[None]:
    """Turn the exceptions of pyoxigraph into a `SourceError` with the line and an excerpt."""
    try:
        yield
    except SyntaxError as error:
        detail = _ERROR_POSITION.sub("", error.msg)
        if "UTF-8" in detail:
            detail += "; save the file as UTF-8"
        elif error.lineno and error.offset and document.syntax != RdfFormat.JSON_LD:
            with document.open() as stream:
                line = next(islice(stream, error.lineno - 1, None), b"").decode(errors="replace")
            if excerpt := line[error.offset - 1 :][:80].strip():
                detail += f", at: {excerpt}"
        cause = f"not valid {document.syntax.name}: {detail}"
        if detail.startswith("Unexpected end"):
            cause = f"the file ends early, so it is {cause}"
        raise SourceError(document.name, cause, error.lineno) from None
    except MemoryError as error:
        if "buffer maximal size" not in str(error):
            raise
        cause = "a term is larger than 16 MB, or a quote is never closed"
        raise SourceError(document.name, cause) from None
