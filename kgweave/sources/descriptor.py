"""Identify and name the sources in a user's arguments, without reading them."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from kgweave.errors import UsageError
from kgweave.rdf.iris import format_default_base, is_iri
from kgweave.remote.endpoint import Endpoint, is_url, validate_endpoint
from kgweave.sources.adapters.objects import is_library_object, is_record_list, is_stream
from kgweave.sources.parsers.syntax import DELIMITED_EXTENSIONS, RDF_EXTENSIONS
from kgweave.sources.streams import get_extension, get_stem
from kgweave.sources.tables.options import TableOptions
from kgweave.sources.triples import Table, Triples

STANDARD_INPUT = "-"

_SCHEMELESS_URL_WITH_SECRET = re.compile(r"[^:]*:.*@|[^?]*\?.*=")


@dataclass(frozen=True, eq=False)
class SourceDescriptor:
    """One validated source that has not been read yet."""

    name: str
    """The name in messages and results. It contains no secret."""
    data: Any
    """A path as a string, `STANDARD_INPUT`, an `Endpoint`, a stream, or an object with triples."""
    base: str | None = None
    """The base IRI, if the user set one."""
    table_options: TableOptions | None = None
    """None unless the user wrapped the source in a `Table`."""
    context_files: Mapping[str, str] = field(default_factory=dict)
    assigned_base: str | None = None
    """The default base, after `assign_default_bases` has made it unique in a run."""

    @classmethod
    def from_argument(cls, source: Any, default_name: str) -> "SourceDescriptor":
        """Describe `source`. `default_name` names it if it has neither a path nor a URL.

        Raises:
            UsageError: `source` is not a valid source.
        """
        if isinstance(source, SourceDescriptor):
            return source
        if isinstance(source, Triples | Table):
            base = source.base
            if base is not None and not (isinstance(base, str) and is_iri(base)):
                raise UsageError(f"base must be an absolute, valid IRI, got {base!r}")
            wrapped = cls.from_argument(source.data, default_name)
            if isinstance(source, Table):
                options = TableOptions.from_table(source)
                if get_extension(wrapped.name) in (*RDF_EXTENSIONS, *DELIMITED_EXTENSIONS):
                    options = replace(options, sheet=None)  # --sheet applies to all sources
                name = f"{wrapped.name} (sheet {options.sheet})" if options.sheet else wrapped.name
                wrapped = replace(wrapped, name=name, table_options=options)
            elif source.contexts is not None:
                wrapped = replace(wrapped, context_files=_validate_contexts(source.contexts))
            return replace(
                wrapped, name=str(source.name or wrapped.name), base=base or wrapped.base
            )
        if is_url(source) or isinstance(source, Endpoint):
            from kgweave.sources.download import format_endpoint_name  # imports requests

            endpoint = source if isinstance(source, Endpoint) else Endpoint(str(source))
            validate_endpoint(endpoint)
            return cls(format_endpoint_name(endpoint), endpoint)
        if isinstance(source, str) and source == STANDARD_INPUT:
            return cls("standard input", source)
        if isinstance(source, str) and source.startswith("file://"):
            from urllib.request import url2pathname

            source = url2pathname(source.removeprefix("file://").removeprefix("localhost"))
        if isinstance(source, str | os.PathLike):
            path = os.fspath(source)
            _validate_path(path, default_name)
            return cls(path, "./-" if path == STANDARD_INPUT else path)
        is_triple_container = is_library_object(source) or isinstance(source, Iterable)
        if not is_triple_container or isinstance(source, bytes):
            raise UsageError(
                f"{default_name} must be a file, a URL or a graph, not {type(source).__name__}"
            )
        return cls(default_name, source)

    @property
    def path(self) -> Path | None:
        """The local file, directory or named pipe, or None for any other source."""
        is_local = isinstance(self.data, str) and self.data != STANDARD_INPUT
        return Path(self.data) if is_local else None

    @property
    def is_whole_endpoint(self) -> bool:
        """Whether it is a URL that names neither a dump nor the result of a query."""
        if not isinstance(self.data, Endpoint):
            return False
        from kgweave.sources.download import is_dump_url  # imports requests

        return self.data.query is None and not is_dump_url(self.data.url)

    @property
    def labels(self) -> list[str]:
        """Short names without a directory, from the least to the most specific."""
        if not self.path:
            return [self.name]
        sheet = self.table_options and self.table_options.sheet
        # A pipe such as /dev/fd/63 has no better name than its last part.
        file_name = Path(os.path.normpath(self.path.absolute())).name or "root"
        return [f"{name}-{sheet}" if sheet else name for name in (get_stem(file_name), file_name)]

    @property
    def default_base(self) -> str:
        """A base that reveals no directory, and keeps equal labels of two sources apart."""
        return self.assigned_base or format_default_base(self.labels[0])

    @property
    def key(self) -> object:
        """A hashable value that is equal for descriptors of the same source."""
        if self.path:
            return self.path.resolve(), self.base, self.table_options
        return self.name if isinstance(self.data, str | Endpoint) else id(self.data)


def resolve_sources(argument: Any, role: str) -> list[SourceDescriptor]:
    """Describe the sources in `argument`, which is None, one source, or an iterable of sources.

    All triples or pairs in an iterable form one source, which comes last. `role`, such as
    "ontology", names the sources that have neither a path nor a URL.
    """
    if argument is None:
        return []
    if (
        not isinstance(argument, Iterable)
        or isinstance(argument, str | bytes | Mapping | np.recarray)
        or is_library_object(argument)
        or is_stream(argument)
    ):
        return [SourceDescriptor.from_argument(argument, role)]
    sources, rows = list[Any](), list[Any]()
    for item in argument:
        (rows if _is_row(item) else sources).append(item)
    if rows:
        sources.append(rows)
    return [
        SourceDescriptor.from_argument(source, f"{role} {index}" if len(sources) > 1 else role)
        for index, source in enumerate(sources, 1)
    ]


def resolve_source(argument: Any, role: str) -> SourceDescriptor:
    """Like `resolve_sources`, but raise `UsageError` unless there is exactly one source."""
    descriptors = resolve_sources([argument] if is_record_list(argument) else argument, role)
    if len(descriptors) != 1:
        raise UsageError(
            f"the {role} must be one file, directory, URL or graph with triples in it, "
            f"got {len(descriptors)}"
        )
    return descriptors[0]


def get_local_paths(sources: Iterable[SourceDescriptor]) -> list[Path]:
    return [source.path for source in sources if source.path]


def _validate_contexts(contexts: object) -> dict[str, str]:
    if not isinstance(contexts, Mapping) or not all(
        isinstance(url, str) and isinstance(path, str | os.PathLike)
        for url, path in contexts.items()
    ):
        raise UsageError(f"contexts must map URLs to file names, got {contexts!r}")
    return {url: str(Path(path).absolute()) for url, path in contexts.items()}


def _validate_path(path: str, role: str) -> None:
    """Raise `UsageError` for a document or a URL, without quoting it: it may contain a secret."""
    if "\n" in path:
        raise UsageError(f"{role} is text, not a file name; wrap it in io.StringIO")
    if "://" in path or not path:
        raise UsageError(f"{role} is neither a file name nor an http or https URL")
    if _SCHEMELESS_URL_WITH_SECRET.match(path) and not os.path.lexists(path):
        raise UsageError(f"{role} is not an existing file; start a URL with http:// or https://")


def _is_row(item: Any) -> bool:
    """Return whether `item` is a triple or a pair, as opposed to a source."""
    if is_record_list(item) or (is_library_object(item) and hasattr(item, "columns")):
        return False
    if hasattr(item, "predicate"):
        return True
    is_sequence = isinstance(item, tuple | list | set | frozenset) or getattr(item, "ndim", 0) == 1
    return is_sequence and not any(isinstance(cell, tuple | list) for cell in item)
