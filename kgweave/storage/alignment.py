"""The result directory of `align`, `dedupe` and `link`."""

import csv
import json
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import yaml

from kgweave.rdf.iris import IriPair, expand_curie
from kgweave.records.alignment import AlignmentArtifact
from kgweave.records.cluster_table import ClusterMember
from kgweave.records.embeddings import AlignmentModel, SourceModel
from kgweave.records.link_table import Link, LinkTable
from kgweave.records.run import AlignRun
from kgweave.records.spec import SpecDocument
from kgweave.records.trace import MatchTrace
from kgweave.report.page import render_report
from kgweave.runtime.parallel import run_parallel
from kgweave.serializers.links import write_link_triples
from kgweave.serializers.sssom import MATCHER_JUSTIFICATION, REVIEW_JUSTIFICATION, write_sssom
from kgweave.serializers.tables import format_spec, write_clusters
from kgweave.storage import schema
from kgweave.storage.changes import read_changes, write_changes
from kgweave.storage.completion import read_completion, write_completion
from kgweave.storage.matcher import read_matcher, write_matcher
from kgweave.storage.repository import ResultRepository, ResultWriter, create_result
from kgweave.storage.trace import read_trace, write_trace
from kgweave.utils.arrays import add_prefix, select_by_prefix
from kgweave.utils.files import FilePath


def write_alignment(directory: FilePath, alignment: AlignmentArtifact) -> None:
    counts = {
        schema.LINK_COUNT_KEY: len(alignment.link_table),
        schema.VECTOR_COUNT_KEY: len(alignment.embeddings or ()),
        schema.WHY_NO_LINKS_KEY: alignment.why_no_links,
    }
    with create_result(directory, alignment.run.command, alignment.run, counts) as writer:
        tasks: list[Callable[[], object]] = []
        if (trace := alignment.trace) is not None:
            tasks += [
                partial(_write_report, writer, alignment, trace),
                partial(write_trace, writer, trace),
            ]
        tasks += [
            partial(writer.write_stream, schema.SSSOM_FILE, write_sssom, alignment),
            partial(writer.write_stream, schema.LINKS_FILE, write_link_triples, alignment),
            partial(writer.write_names, alignment.names),
            partial(_write_clusters, writer, alignment),
        ]
        if alignment.matcher is not None:
            tasks.append(partial(write_matcher, writer, alignment.matcher))
        run_parallel(*tasks)
        if alignment.spec is not None:
            writer.write_bytes(schema.SPEC_FILE, format_spec(alignment.spec))
        if alignment.embeddings is not None:
            writer.write_embeddings(alignment.embeddings, alignment.run)
        if alignment.model is not None:
            _write_model(writer, alignment.model)
        if alignment.completion is not None:
            write_completion(writer, alignment.completion)
        if alignment.changes is not None:
            write_changes(writer, alignment.changes)


def _write_report(writer: ResultWriter, alignment: AlignmentArtifact, trace: MatchTrace) -> None:
    writer.write_bytes(schema.REPORT_FILE, render_report(alignment, trace))


def _write_clusters(writer: ResultWriter, alignment: AlignmentArtifact) -> None:
    if alignment.cluster_table.terms:
        writer.write_stream(schema.CLUSTERS_FILE, write_clusters, alignment.cluster_table)


def read_alignment(
    repository: ResultRepository, *, links_only: bool, with_matcher: bool, with_links: bool = True
) -> AlignmentArtifact:
    """Read a result. With `links_only`, skip the embeddings and the models.

    Without `with_links`, the links between IRIs are empty, and no large file is read whole.
    """
    content = repository.manifest.content
    names = repository.read_names() if with_links else repository.open_names()
    has_embeddings = repository.has_embeddings and not links_only
    links, accepted_links = list[Link](), frozenset[IriPair]()
    if with_links:
        links, accepted_links = _read_links(repository.verify_file(schema.SSSOM_FILE), names.labels)
    trace, command = read_trace(repository), repository.manifest.command
    run = AlignRun(command=command, **schema.RUNS[command].decode(content))
    return AlignmentArtifact(
        link_table=LinkTable.from_links(links),
        accepted_links=accepted_links,
        embeddings=repository.read_embeddings() if has_embeddings else None,
        model=_read_model(repository) if has_embeddings and command != "link" else None,
        completion=None if links_only else read_completion(repository),
        run=run,
        names=names,
        why_no_links=content[schema.WHY_NO_LINKS_KEY],
        trace=trace,
        spec=_read_spec(repository),
        stored_clusters=[] if trace and not run.update else _read_clusters(repository),
        matcher=read_matcher(repository) if with_matcher else None,
        changes=read_changes(repository),
    )


def _read_spec(repository: ResultRepository) -> SpecDocument | None:
    """An edited file is no longer what the run inferred, but it must not block the result."""
    if not repository.has_unchanged_file(schema.SPEC_FILE):
        return None
    return yaml.safe_load(repository.verify_file(schema.SPEC_FILE).read_bytes())


def _read_clusters(repository: ResultRepository) -> list[ClusterMember]:
    if not repository.has_file(schema.CLUSTERS_FILE):
        return []
    with repository.verify_file(schema.CLUSTERS_FILE).open(encoding="utf-8", newline="") as stream:
        _, *rows = csv.reader(stream, delimiter="\t")
    return [ClusterMember(entity, source, int(cluster)) for entity, source, cluster in rows]


def _write_model(writer: ResultWriter, model: AlignmentModel) -> None:
    arrays = add_prefix(schema.ALIGN_MAPPER_PREFIX, model.mapper_weights)
    for index, source in enumerate(model.sources):
        arrays[schema.ALIGN_CONTEXT_KEY.format(index)] = source.context
        arrays |= add_prefix(schema.SOURCE_PREFIX.format(index), source.weights)
    writer.write_arrays(schema.MODEL_ARRAYS_FILE, arrays)
    sources = list(map(schema.ALIGN_SOURCE_JSON.encode, model.sources))
    writer.write_json(schema.MODEL_JSON_FILE, {schema.SOURCES_KEY: sources})


def _read_model(repository: ResultRepository) -> AlignmentModel:
    arrays = repository.read_arrays(schema.MODEL_ARRAYS_FILE)
    content = repository.read_json(schema.MODEL_JSON_FILE)
    sources = [
        SourceModel(
            context=arrays[schema.ALIGN_CONTEXT_KEY.format(index)],
            weights=select_by_prefix(schema.SOURCE_PREFIX.format(index), arrays),
            **schema.ALIGN_SOURCE_JSON.decode(source),
        )
        for index, source in enumerate(content[schema.SOURCES_KEY])
    ]
    return AlignmentModel(select_by_prefix(schema.ALIGN_MAPPER_PREFIX, arrays), sources)


def _read_links(path: Path, labels: Mapping[str, str]) -> tuple[list[Link], frozenset[IriPair]]:
    """Return the links in the SSSOM table, and those of them that a reviewer accepted.

    No other file has the confidences if the evidence is removed. The labels come from `labels`,
    because those in the table are escaped for spreadsheets.
    """
    lines = path.read_text(encoding="utf-8").split("\n")
    declarations = (line[3:].split(": ", 1) for line in lines if line.startswith("#  "))
    prefixes = {prefix: json.loads(namespace) for prefix, namespace in declarations}
    links, accepted_links = [], set()
    # The csv module limits the length of a cell, and a label has no limit.
    for line in [line for line in lines if line and not line.startswith("#")][1:]:
        subject, _, predicate, target, _, justification, confidence = line.split("\t")
        subject, predicate, target = (
            expand_curie(curie, prefixes) for curie in (subject, predicate, target)
        )
        links.append(
            Link(
                subject,
                predicate,
                target,
                float(confidence),
                subject_label=labels.get(subject, ""),
                object_label=labels.get(target, ""),
                entailed=not justification.endswith(MATCHER_JUSTIFICATION),
            )
        )
        if justification.endswith(REVIEW_JUSTIFICATION):
            accepted_links.add((subject, target))
    return links, frozenset(accepted_links)
