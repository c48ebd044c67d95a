"""The `merge` command."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from kgweave.commands.arguments import AnySource
from kgweave.commands.load import open_trace
from kgweave.fusion.merging import merge_sources
from kgweave.preprocessing.inputs import collect_decisions
from kgweave.results.merged import Merged
from kgweave.sources.descriptor import resolve_sources
from kgweave.sources.reader import read_links
from kgweave.storage.exports import validate_graph_file
from kgweave.utils.files import FilePath
from kgweave.utils.mapped_arrays import use_spill_directory
from kgweave.utils.validation import find_source_index, validate_probability


def merge(
    result: Any,
    *,
    prefer: str | int | Iterable[str | int] = (),
    named_graphs: bool = False,
    decisions: AnySource = None,
    min_confidence: float = 0,
    output: FilePath | None = None,
    replace: bool = False,
) -> Merged:
    """Merge the sources of a result into one graph, in which linked entities have one IRI.

    Args:
        result: A result of `align` or `dedupe`, or its directory.
        prefer: The sources whose IRIs to keep, by name or by position from 1. The others follow.
        named_graphs: Put each source into a named graph.
        decisions: Accepted and rejected links, as the report saves them.
        min_confidence: Use only the links that have at least this confidence.
        output: The file to write. Its extension selects the syntax.
        replace: Whether an existing file may be replaced.
    """
    if output is not None:
        validate_graph_file(output, has_named_graphs=named_graphs, replace=replace)
    min_confidence = validate_probability(min_confidence, name="min_confidence")
    trace, names = open_trace(result)
    source_priority = _order_sources([snapshot.name for snapshot in trace.snapshots], prefer)
    reviews = (
        read_links(source).expand_curies(names.prefixes)
        for source in resolve_sources(decisions, "decisions")
    )
    directory = None if output is None else Path(output).parent
    with use_spill_directory(directory if directory and os.access(directory, os.W_OK) else None):
        artifact = merge_sources(
            trace,
            names,
            source_priority=source_priority,
            decisions=collect_decisions(reviews),
            min_confidence=min_confidence,
            named_graphs=named_graphs,
        )
    merged = Merged.from_record(artifact)
    if output is not None:
        merged.save(output, replace)
    return merged


def _order_sources(source_names: list[str], prefer: str | int | Iterable[str | int]) -> list[int]:
    """Return all source indices, the preferred ones first. A unique file name selects one too."""

    def find_index(selector: object) -> int:
        return find_source_index(
            selector,
            source_names,
            name="prefer",
            first_position=1,
            is_alias=lambda index: Path(source_names[index]).name == Path(str(selector)).name,
        )

    selectors = [prefer] if isinstance(prefer, str | int | os.PathLike) else prefer
    return list(dict.fromkeys([*map(find_index, selectors), *range(len(source_names))]))
