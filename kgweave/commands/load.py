"""The `load` command, and how the other commands open a result from memory or from a directory.

Each kind of result is imported on demand, so that a look-up does not wait for scipy or networkx.
"""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from kgweave.errors import SourceError, UsageError
from kgweave.rdf.names import NameIndex
from kgweave.records.alignment import AlignmentArtifact
from kgweave.records.embeddings import Embeddings, EmbeddingView
from kgweave.records.run import Run
from kgweave.records.trace import MatchTrace
from kgweave.storage import schema
from kgweave.storage.repository import ResultRepository
from kgweave.storage.trace import read_trace
from kgweave.utils.files import FilePath

if TYPE_CHECKING:
    from kgweave.results.alignment import Alignment
    from kgweave.results.embedding import EmbeddedGraph
    from kgweave.results.integration import Integration

R = TypeVar("R")


def load(folder: FilePath) -> "Alignment | EmbeddedGraph | Integration":
    """Open the result directory that `align`, `dedupe`, `link`, `embed` or `integrate` wrote.

    Raises:
        SourceError: `folder` is not a result directory, or one of its files was changed.
    """
    if not isinstance(folder, str | os.PathLike):
        raise UsageError(f"folder must be a path, got {type(folder).__name__}")
    return _read_result(ResultRepository(folder), links_only=False, with_matcher=True)


def open_result(result: object) -> object:
    """Read `result` if it is a path, and else return it. A directory of `align` is read without
    its embeddings.
    """
    repository = _open_repository(result)
    return _read_result(repository, links_only=True) if repository else result


def open_result_as(
    result: object, result_type: type[R], *, command: str, name: str = "result"
) -> R:
    """Like `open_result`, for the parameter `name`, which must be a result of `command`."""
    if not isinstance(artifact := open_result(result), result_type):
        raise _create_type_error(result, f"a result of {command}", name)
    return artifact


def open_link_result(
    result: object,
    commands: Sequence[str],
    *,
    name: str = "result",
    links_only: bool = False,
    with_links: bool = True,
) -> AlignmentArtifact:
    """Return a result of one of `commands` with its matcher. See `read_alignment`."""
    artifact = result
    if (repository := _open_repository(result)) and repository.manifest.command in commands:
        artifact = _read_result(
            repository, links_only=links_only, with_matcher=True, with_links=with_links
        )
    if not (isinstance(artifact, AlignmentArtifact) and artifact.run.command in commands):
        raise _create_type_error(result, f"a result of {' or '.join(commands)}", name)
    return artifact


def open_trace(result: object) -> tuple[MatchTrace, NameIndex]:
    """Return the trace and the names of a result of `align`, and read nothing else."""
    repository = _open_repository(result)
    if isinstance(result, AlignmentArtifact):
        trace, names, command = result.trace, result.names, result.run.command
    elif repository and repository.manifest.command in schema.LINK_COMMANDS:
        trace, names = read_trace(repository), repository.open_names()
        command = repository.manifest.command
    else:
        raise _create_type_error(result, "a result of align or dedupe")
    if command == "link":
        raise UsageError("a result of link has no evidence; use that of align or dedupe")
    if trace is None:
        raise SourceError(
            repository.name if repository else "the result",
            f"it lacks {schema.TRACE_ARRAYS_FILE} or {schema.TRACE_JSON_FILE}; run {command} again",
        )
    return trace, names


def is_link_result(result: object) -> bool:
    """Return whether `result` is a result of `align` or `dedupe`, or its directory."""
    if repository := _open_repository(result):
        return repository.manifest.command in schema.LINK_COMMANDS
    return isinstance(result, AlignmentArtifact)


def open_embeddings(result: Any) -> tuple[EmbeddingView, NameIndex, Run]:
    """Return the vectors, the names and the run of any result, and read nothing else."""
    if repository := _open_repository(result):
        return repository.open_embeddings(), repository.open_names(), repository.read_run()
    if not isinstance(embeddings := getattr(result, "embeddings", None), Embeddings):
        raise _create_type_error(result, "a result that has vectors")
    view = EmbeddingView(embeddings.iris, embeddings.vectors, embeddings.source_membership)
    return view, result.names, result.run


def _open_repository(result: object) -> ResultRepository | None:
    return ResultRepository(result) if isinstance(result, str | os.PathLike) else None


def _read_result(
    repository: ResultRepository,
    *,
    links_only: bool,
    with_matcher: bool = False,
    with_links: bool = True,
) -> "Alignment | EmbeddedGraph | Integration":
    if repository.manifest.command in schema.LINK_COMMANDS:
        from kgweave.results.alignment import Alignment
        from kgweave.storage.alignment import read_alignment

        return Alignment.from_record(
            read_alignment(
                repository, links_only=links_only, with_matcher=with_matcher, with_links=with_links
            )
        )
    if repository.manifest.command == "embed":
        from kgweave.results.embedding import EmbeddedGraph
        from kgweave.storage.embedding import read_embedding

        return EmbeddedGraph.from_record(read_embedding(repository))
    from kgweave.results.integration import Integration
    from kgweave.storage.integration import read_integration

    return Integration.from_record(read_integration(repository))


def _create_type_error(result: object, expected: str, name: str = "result") -> UsageError:
    actual = os.fspath(result) if isinstance(result, str | os.PathLike) else type(result).__name__
    return UsageError(f"{name} must be {expected}, or its directory, got {actual}")
