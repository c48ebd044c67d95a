"""Turn each kind of source into local documents or an object, whatever its content is."""

import hashlib
import logging
import re
import shutil
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar
from urllib.parse import quote

import orjson

from kgweave.errors import SourceError, UsageError
from kgweave.rdf.diagnostics import Diagnostic, Diagnostics, merge_diagnostics
from kgweave.rdf.graph import Graph
from kgweave.remote.endpoint import Endpoint
from kgweave.runtime.progress import ProgressCallback, scale_progress, track_items
from kgweave.sources.adapters.objects import (
    is_stream,
)
from kgweave.sources.archives import extract_archive, is_archive
from kgweave.sources.descriptor import SourceDescriptor
from kgweave.sources.directories import drop_result_directories, walk_directory
from kgweave.sources.links.link_set import LinkSet
from kgweave.sources.parsers.document import Document
from kgweave.sources.parsers.syntax import (
    JSON_EXTENSIONS,
    TABLE_EXTENSIONS,
    EmptyFileError,
    NotRdfError,
)
from kgweave.sources.streams import check_exists, get_extension, translate_os_error
from kgweave.utils.files import compute_file_sha256

Content = TypeVar("Content", bound=Graph | LinkSet)

_DEFAULT_NAME = "the source"
_CSVW_CONTEXT = b'"http://www.w3.org/ns/csvw"'
_GENERIC_EXTENSIONS = (*JSON_EXTENSIONS, ".xml")
"""Extensions of RDF syntaxes that other formats use too."""
_DOWNLOAD_PROGRESS_FRACTION = 0.8
_XML_ENCODING_DECLARATION = re.compile(r"""\A(\W*<\?xml[^>]*?)\s+encoding\s*=\s*["'][^"']*["']""")

logger = logging.getLogger(__name__)


def log_diagnostics(source_name: str, diagnostics: Iterable[Diagnostic]) -> None:
    for diagnostic in diagnostics:
        logger.warning("%s: %s", source_name, diagnostic)


class SourceReader(ABC, Generic[Content]):
    """Turns each kind of source into local documents or an object, which a subclass parses."""

    content_name: ClassVar[str]
    """What an empty source lacks, for the error message."""
    extensions: ClassVar[tuple[str, ...]]
    """The extensions of the files to read in a directory."""

    def __init__(self, source: Any, *, strict: bool) -> None:
        self._source = SourceDescriptor.from_argument(source, _DEFAULT_NAME)
        self._strict = strict

    @abstractmethod
    def _parse_document(self, document: Document, on_progress: ProgressCallback) -> Content:
        """Parse one local file."""

    @abstractmethod
    def _convert_object(self, base: str) -> Content:
        """Convert the source, which is a Python object."""

    @abstractmethod
    def _merge_files(self, contents: list[Content]) -> Content:
        """Return the union of the files of a directory."""

    def _read_tables(
        self, documents: list[Document], base: str
    ) -> tuple[Content, list[str]] | None:
        """Return the content of the tables among `documents` and their names, if there are any."""
        return None

    def read_source(self, on_progress: ProgressCallback) -> Content:
        name = self._source.name
        try:
            content = self._read_content(on_progress)
        except OSError as error:
            raise translate_os_error(name, error) from None
        except (EOFError, SyntaxError, ValueError) as error:  # from the caller's stream or parser
            if isinstance(error, UsageError) or isinstance(self._source.data, str | Endpoint):
                raise
            raise SourceError(name, f"cannot be read: {error}") from error
        if not (len(content) or (isinstance(content, LinkSet) and content.notes)):
            details = "".join(f"; {diagnostic}" for diagnostic in content.diagnostics)
            raise SourceError(name, f"the source contains no {self.content_name}{details}")
        log_diagnostics(name, content.diagnostics)
        if isinstance(content, Graph) and not content.base:
            base = self._source.base or self._source.default_base
            return replace(content, name=name, base=base)
        return replace(content, name=name)

    def _read_content(self, on_progress: ProgressCallback) -> Content:
        source = self._source
        base = source.base or source.default_base
        if path := source.path:
            check_exists(source.data)
            if path.is_dir():
                files = {p.relative_to(path).as_posix(): p for p in walk_directory(path)}
                content = self._read_files(source.data, files, base, on_progress)
                return replace(content, path=str(path.resolve()))
            if path.is_file():
                document = self._create_document(source.name, path, base, source.data)
                return replace(self._read_document(document, on_progress), path=str(path.resolve()))
        if not (isinstance(source.data, str | Endpoint) or is_stream(source.data)):
            content = self._convert_object(base)
            return replace(content, sha256=_hash_triples(as_graph(content)))
        # A document may be parsed twice, which neither a pipe nor an HTTP response allows.
        with tempfile.TemporaryDirectory(prefix="kgweave-") as temporary_directory:
            if isinstance(source.data, Endpoint):
                return self._read_url(source.data, Path(temporary_directory), on_progress)
            path = Path(temporary_directory, "input")
            _spool_stream(source, path)
            file_name = str(getattr(source.data, "name", source.name))
            document = self._create_document(source.name, path, base, file_name)
            return self._read_document(document, on_progress)

    def _create_document(self, name: str, path: Path, base: str, file_name: str) -> Document:
        return Document(name, path, base, get_extension(file_name), self._source.context_files)

    def _read_document(self, document: Document, on_progress: ProgressCallback) -> Content:
        if is_archive(document):
            with tempfile.TemporaryDirectory(prefix="kgweave-") as directory:
                files = drop_result_directories(extract_archive(document, Path(directory)))
                content = self._read_files(document.name, files, document.base, on_progress)
        elif tables := self._read_tables([document], document.base):
            content = tables[0]
        else:
            content = self._parse_document(document, on_progress)
        return replace(content, sha256=compute_file_sha256(document.path))

    def _read_url(
        self, endpoint: Endpoint, temporary_directory: Path, on_progress: ProgressCallback
    ) -> Content:
        from kgweave.remote.credentials import Credentials
        from kgweave.sources.download import fetch_document, save_snapshot  # imports requests

        on_download_progress = scale_progress(on_progress, 0, _DOWNLOAD_PROGRESS_FRACTION)
        on_parse_progress = scale_progress(on_progress, _DOWNLOAD_PROGRESS_FRACTION, 1)
        document, diagnostics = fetch_document(
            self._source.name, endpoint, temporary_directory, on_download_progress
        )
        if not document.path.stat().st_size:
            raise SourceError(self._source.name, "the server returned no triples")
        base, context_files = self._source.base or document.base, self._source.context_files
        document = replace(document, base=base, context_files=context_files)
        try:
            content = self._read_document(document, on_parse_progress)
        except SourceError as error:  # it quotes the response, which may quote the request
            cause = Credentials.from_endpoint(endpoint).redact_secrets(error.cause)
            raise SourceError(error.source, cause, error.line) from None
        save_snapshot(document, endpoint)
        return replace(content, diagnostics=diagnostics + content.diagnostics)

    def _read_files(
        self, name: str, files: Mapping[str, Path | None], base: str, on_progress: ProgressCallback
    ) -> Content:
        """Read the `files` of a directory or an archive: its RDF, or else its tables."""
        directory_base = base if base.endswith("/") else f"{base}/"
        documents = {
            member: self._create_document(
                f"{name.rstrip('/')}/{member}",
                path,
                self._source.base or directory_base + quote(member, errors="replace"),
                member,
            )
            for member, path in files.items()
            if path
        }
        contents: list[Content] = []
        diagnostics: list[Diagnostic] = []
        used_documents = {}
        for member, on_file_progress in track_items(list(documents), on_progress):
            content = self._read_member(
                documents[member], on_file_progress, is_only=len(files) == 1
            )
            if content is not None:
                contents.append(content)
                used_documents[member] = documents[member]
                for diagnostic in content.diagnostics:
                    examples = [f"{example} in {member}" for example in diagnostic.examples]
                    diagnostics.append(replace(diagnostic, examples=examples))
        table_extensions = (*TABLE_EXTENSIONS, *JSON_EXTENSIONS)
        candidates = [
            d for d in documents.values() if d.extension in table_extensions or len(files) == 1
        ]
        if contents:
            content = self._merge_files(contents)
        elif tables := self._read_tables(candidates, base):
            content, diagnostics = tables[0], tables[0].diagnostics
            used_documents = {m: d for m, d in documents.items() if d.name in tables[1]}
        else:
            raise SourceError(self._source.name, "it contains no RDF file and no table")
        skipped_files = Diagnostics()
        for member in filterfalse(used_documents.__contains__, files):
            skipped_files.add("file", member)
        digests = "".join(
            compute_file_sha256(document.path) for document in used_documents.values()
        )
        return replace(
            content,
            diagnostics=merge_diagnostics(diagnostics) + skipped_files.to_list(),
            sha256=hashlib.sha256(digests.encode()).hexdigest(),
        )

    def _read_member(
        self, document: Document, on_progress: ProgressCallback, *, is_only: bool
    ) -> Content | None:
        """Return the content of one of several files, or None if it is to be skipped."""
        is_declared = document.extension in self.extensions
        if not (is_declared or (is_only and not document.extension)):
            return None
        if document.extension == ".json" and _CSVW_CONTEXT in document.head:  # describes a table
            return None
        try:
            return self._parse_document(document, on_progress)
        except EmptyFileError:  # a partitioned export may have empty partitions
            return None
        except NotRdfError:
            if document.extension in _GENERIC_EXTENSIONS or not is_declared:
                return None
            raise


def as_graph(content: Graph | LinkSet) -> Graph:
    return content if isinstance(content, Graph) else content.to_graph()


def _hash_triples(graph: Graph) -> str:
    """Return the SHA-256 digest of a source that has no file, from its triples."""
    terms = orjson.dumps([list(graph.terms), list(graph.literals.values), graph.literals.types])
    arrays = graph.edges, graph.attributes, graph.literals.type_ids
    return hashlib.sha256(terms + b"".join(array.tobytes() for array in arrays)).hexdigest()


def _spool_stream(source: SourceDescriptor, target: Path) -> None:
    """Copy a named pipe, standard input or a file object to the file `target`."""
    with target.open("wb") as output:
        if source.path:
            with source.path.open("rb") as pipe:
                shutil.copyfileobj(pipe, output)
        elif not isinstance(source.data, str):
            output.writelines(_read_utf8_blocks(source.data))
        elif sys.stdin is None or sys.stdin.isatty():
            raise UsageError("the source - denotes standard input, but nothing is piped in")
        else:
            output.writelines(_read_utf8_blocks(sys.stdin.buffer))


def _read_utf8_blocks(stream: Any) -> Iterator[bytes]:
    """Yield the blocks of a binary stream unchanged, and those of a text stream as UTF-8."""
    is_first_block = True
    while block := stream.read(1 << 20):
        if isinstance(block, str):
            if is_first_block:  # the text is decoded already, so the declaration does not apply
                block = _XML_ENCODING_DECLARATION.sub(r"\1", block)
            block = block.encode()
        yield block
        is_first_block = False
