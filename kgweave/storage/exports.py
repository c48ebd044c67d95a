"""Write single files outside a result directory. The extension selects the format.

Each `validate_` function lets a command fail before it does any work.
"""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

import pyoxigraph as ox
from xopen import xopen

from kgweave.errors import OutputError, UsageError
from kgweave.rdf.graph import Graph
from kgweave.records.alignment import AlignmentArtifact
from kgweave.records.embeddings import Embeddings
from kgweave.records.lookups import PredictedFact, Prediction
from kgweave.records.run import Run
from kgweave.serializers.graphs import GRAPH_FORMATS, write_graphs
from kgweave.serializers.links import LINK_WRITERS
from kgweave.serializers.predictions import (
    PREDICTION_FORMATS,
    PREDICTIONS_HEADER,
    write_predictions,
)
from kgweave.serializers.record_tables import TABLE_BUILDERS, TABLE_WRITERS
from kgweave.serializers.sssom import write_sssom
from kgweave.serializers.sssom_metadata import SssomMetadata
from kgweave.serializers.vectors import VECTOR_WRITERS, VectorWriter, write_iri_list, write_npy
from kgweave.sources.streams import COMPRESSION_EXTENSIONS, get_extension
from kgweave.storage.output import open_output_file, validate_output_file
from kgweave.utils.files import FilePath
from kgweave.utils.validation import validate_choice

T = TypeVar("T")


def choose_content(path: FilePath, table: str | None = None) -> str:
    """Return "links", "clusters" or "vectors", by `table` or else by the file name."""
    extension = Path(path).suffix.lower()
    if table is not None:
        if extension not in TABLE_WRITERS:
            extensions = " or ".join(TABLE_WRITERS)
            raise UsageError(
                f"with table, the file must end in {extensions}, got {os.fspath(path)}"
            )
        return validate_choice(table, TABLE_BUILDERS, name="table")
    if extension in TABLE_WRITERS:
        stem = Path(path).stem.lower()
        default = "links" if extension == ".csv" else "vectors"
        return next(filter(stem.endswith, TABLE_BUILDERS), default)
    return "links" if _find_by_extension(path, LINK_WRITERS) else "vectors"


def export_links(
    path: FilePath, alignment: AlignmentArtifact, content: str, metadata: SssomMetadata
) -> None:
    """`content` is "links" or "clusters". The caller validates `path`."""
    write_table = _find_by_extension(path, TABLE_WRITERS)
    write_links = _find_by_extension(path, LINK_WRITERS)
    with open_output_file(path) as stream:
        if write_table:
            write_table(stream, TABLE_BUILDERS[content](alignment))
        elif metadata:
            write_sssom(stream, alignment, metadata)
        elif write_links:
            write_links(stream, alignment)


def validate_vector_file(path: FilePath, *, replace: bool) -> dict[FilePath, VectorWriter]:
    """Return the writer of each file that an export to `path` creates."""
    if (writer := _find_by_extension(path, VECTOR_WRITERS)) is None:
        raise UsageError(
            f"the file name must end in {' '.join(VECTOR_WRITERS)} for vectors, or in "
            f"{' '.join(LINK_WRITERS)} .csv for links, got {os.fspath(path)}"
        )
    writers: dict[FilePath, VectorWriter] = {path: writer}
    if writer is write_npy:
        from kgweave.sources.vectors.reader import get_keys_path  # it imports the RDF parsers

        writers[get_keys_path(os.fspath(path))] = write_iri_list
    for output_path in writers:
        validate_output_file(output_path, replace=replace)
    return writers


def export_vectors(path: FilePath, embeddings: Embeddings, run: Run, *, replace: bool) -> None:
    with ExitStack() as files:  # no file appears before all are written
        for output_path, writer in validate_vector_file(path, replace=replace).items():
            writer(files.enter_context(open_output_file(output_path)), embeddings, run)


def validate_graph_file(path: FilePath, *, has_named_graphs: bool, replace: bool) -> ox.RdfFormat:
    formats = {
        extension: rdf_format
        for extension, rdf_format in GRAPH_FORMATS.items()
        if rdf_format.supports_datasets or not has_named_graphs
    }
    if (extension := get_extension(os.fspath(path))) not in formats:
        raise UsageError(f"the file name must end in {' '.join(formats)}, got {os.fspath(path)}")
    validate_output_file(path, replace=replace)
    return formats[extension]


def export_graphs(
    path: FilePath, graphs: Mapping[str | None, Graph], prefixes: dict[str, str], *, replace: bool
) -> None:
    """Write `graphs`, compressed if `path` has a further extension such as `.gz`."""
    rdf_format = validate_graph_file(path, has_named_graphs=len(graphs) > 1, replace=replace)
    with ExitStack() as streams:
        stream = streams.enter_context(open_output_file(path))
        if (suffix := Path(path).suffix.lower()) in COMPRESSION_EXTENSIONS:
            compression: Any = suffix.removeprefix(".")
            stream = streams.enter_context(xopen(stream, "wb", threads=0, format=compression))
        write_graphs(stream, graphs, rdf_format, prefixes)


def validate_predictions_file(path: FilePath) -> ox.RdfFormat:
    """Predictions may replace only an empty file or earlier predictions."""
    file = Path(path)
    if (rdf_format := PREDICTION_FORMATS.get(file.suffix.lower())) is None:
        extensions = " or ".join(PREDICTION_FORMATS)
        raise UsageError(f"the file name must end in {extensions}, got {os.fspath(path)}")
    if file.is_file() and os.access(file, os.R_OK):
        with file.open("rb") as stream:
            if stream.read(len(PREDICTIONS_HEADER)) in (PREDICTIONS_HEADER, b""):
                return rdf_format
    if file.exists():
        cause = "this holds no earlier predictions, and would be lost"
        raise OutputError(f"{os.fspath(path)}: {cause}")
    return rdf_format


def export_predictions(path: FilePath, predictions: Iterable[Prediction | PredictedFact]) -> None:
    rdf_format = validate_predictions_file(path)
    with open_output_file(path) as stream:
        write_predictions(stream, predictions, rdf_format)


def _find_by_extension(path: FilePath, values: Mapping[str, T]) -> T | None:
    name = os.fspath(path).lower()
    return next((value for extension, value in values.items() if name.endswith(extension)), None)
