"""The `link` command."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from kgweave.commands.arguments import AnySource
from kgweave.commands.load import open_link_result
from kgweave.commands.record_linker import RecordLinker
from kgweave.commands.run_context import RunContext, run_command
from kgweave.errors import UsageError
from kgweave.preprocessing.inputs import create_input_record
from kgweave.rdf.iris import get_local_name
from kgweave.rdf.names import NameIndex
from kgweave.records.alignment import AlignmentArtifact
from kgweave.records.link_table import LinkTable
from kgweave.records.run import SourceRecord
from kgweave.results.alignment import Alignment
from kgweave.runtime.progress import StageCallback
from kgweave.runtime.resources import use_threads
from kgweave.sources.adapters.objects import is_record_list
from kgweave.sources.descriptor import SourceDescriptor
from kgweave.sources.reader import read_graph
from kgweave.sources.tables.options import TableOptions
from kgweave.storage import schema
from kgweave.storage.repository import ResultRepository
from kgweave.utils.files import FilePath
from kgweave.utils.validation import find_source_index, validate_probability

_COMMANDS = ("align", "dedupe")
_MIN_PARALLEL_TRIPLES = 2000
"""For fewer, handing the work to other threads takes longer than doing it."""

_linkers: WeakKeyDictionary[AlignmentArtifact, RecordLinker] = WeakKeyDictionary()


def link(
    result: Any,
    records: AnySource,
    *,
    source: int | str = 1,
    min_confidence: float | None = None,
    strict: bool = False,
    threads: int | None = None,
    output: FilePath | None = None,
    progress: StageCallback | None = None,
) -> Alignment:
    """Link new records with the model of a result, which stays as it is.

    The returned result has the links, the cluster IDs and any vectors of the records only. The
    first call prepares the indexes of `result`, and later ones reuse them.

    Args:
        result: A result of `align` or `dedupe`, or its directory.
        records: Any source, a dict, or a list of dicts. A record with the IRI or the ID of an
            existing entity is a new version of it.
        source: The source whose properties the records have, by name or by position from 1.
        min_confidence: The threshold for links. By default, that of `result`.
        strict: Refuse an invalid IRI or language tag instead of repairing it.
        threads: The number of threads. By default, one per available core.
        output: The result directory. Without it, nothing is written.
        progress: Receives the current stage and the completed fraction of the run.

    Raises:
        UsageError: An argument is invalid.
        SourceError: `result` has no stored model, or the records cannot be read.
        OutputError: The result cannot be written, or would overwrite other data.
    """
    is_path = isinstance(result, str | os.PathLike)
    if is_path and output is not None and Path(output).resolve() == Path(result).resolve():
        raise UsageError("output must differ from the result that the records are linked to")
    linker = open_linker(result)
    run = linker.result.run
    index = find_source_index(
        source, [s.name for s in run.sources], name="source", first_position=1
    )
    threshold = run.settings["min_confidence"]
    if min_confidence is not None:
        threshold = validate_probability(min_confidence, name="min_confidence")
    descriptor = _describe_records(
        records, run.sources[index].base, linker.matcher.table_options[index]
    )
    return run_command(
        partial(_run_stages, linker, index, descriptor, threshold, bool(strict)),
        stage_weights={"Reading": 2, "Matching": 10, schema.WRITING_STAGE: 1},
        input_paths=[descriptor.path] if descriptor.path else [],
        output=output,
        threads=threads,
        progress=progress,
    )


def open_linker(result: Any) -> RecordLinker:
    """Return the linker of a result. That of the last directory stays in memory."""
    if isinstance(result, str | os.PathLike):
        checksums = ResultRepository(result).manifest.checksums
        return _open_directory(os.fspath(result), tuple(checksums.values()))
    artifact = open_link_result(result, _COMMANDS)
    if artifact not in _linkers:
        _linkers[artifact] = RecordLinker(artifact, "the result")
    return _linkers[artifact]


@lru_cache(maxsize=1)
def _open_directory(directory: str, checksums: tuple[str, ...]) -> RecordLinker:
    return RecordLinker(open_link_result(directory, _COMMANDS, with_links=False), directory)


def _describe_records(
    records: AnySource, base: str, table_options: Mapping[str, Any]
) -> SourceDescriptor:
    """The records get the base of their source and, unless they have their own, its options."""
    descriptor = SourceDescriptor.from_argument(
        [records] if isinstance(records, Mapping) else records, "the records"
    )
    inherited = dict(table_options)
    if is_record_list(descriptor.data) and inherited.get("id_column") not in descriptor.data[0]:
        inherited.pop("id_column", None)
    options = descriptor.table_options
    if inherited:
        options = options or TableOptions()
        options = replace(options, **inherited | options.select_value_options())
    return replace(descriptor, assigned_base=base or None, table_options=options)


def _run_stages(
    linker: RecordLinker,
    source: int,
    descriptor: SourceDescriptor,
    threshold: float,
    strict: bool,
    context: RunContext,
) -> Alignment:
    with context.stages.track_stage("Reading") as on_progress:
        is_small = is_record_list(descriptor.data) and len(descriptor.data) < _MIN_PARALLEL_TRIPLES
        with use_threads(1 if is_small else None):
            parsed = read_graph(descriptor, strict=strict, on_progress=on_progress)
        triples, unknown_properties = linker.get_vocabulary(source).adapt_records(parsed)
    with (
        context.stages.track_stage("Matching"),
        use_threads(1 if len(triples) < _MIN_PARALLEL_TRIPLES else None),
    ):
        matches = linker.match_records(source, triples, threshold)
        links, iris = linker.build_links(matches), list(matches.list_records(source))
        embeddings = linker.encode_records(source, matches, links)

    run, record = linker.result.run, create_input_record(parsed)
    if unknown_properties:
        names = ", ".join(map(get_local_name, unknown_properties[:10]))
        record.notes.append(f"these properties are new, and count only as text: {names}")
    if matches.replaced_count:
        record.notes.append(
            f"{matches.replaced_count:,} of the records are new versions of existing entities"
        )
    sources = list(run.sources)
    sources[source] = SourceRecord(
        **vars(record), entities=len(iris), base=parsed.base, columns=parsed.columns
    )
    labels = {
        iri: label
        for k in links
        for iri, label in ((k.subject, k.subject_label), (k.object, k.object_label))
        if label
    }
    return Alignment(
        link_table=LinkTable.from_links(links),
        accepted_links=frozenset(),
        embeddings=embeddings,
        model=None,
        run=replace(
            run,
            **context.get_run_fields(),
            command="link",
            sources=sources,
            settings=run.settings | {"min_confidence": threshold, "source": source + 1},
            update=None,
            audit=None,
        ),
        names=NameIndex(labels, linker.result.names.prefixes),
        why_no_links=None if links else f"no record has a candidate with confidence {threshold:g}.",
        trace=None,
        spec=None,
        stored_clusters=linker.assign_clusters(source, iris, links),
    )
