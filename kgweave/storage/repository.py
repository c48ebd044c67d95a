"""Read and write the files that the result directories of all commands have in common."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, TypeVar

import numpy as np
import orjson
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from kgweave.errors import OutputError, SourceError
from kgweave.rdf.names import NameIndex
from kgweave.records.embeddings import Embeddings, EmbeddingView
from kgweave.records.run import Run
from kgweave.serializers.vectors import write_gzipped_ntriples
from kgweave.storage import schema
from kgweave.storage.manifest import (
    UnsupportedFormatError,
    extend_manifest,
    read_manifest,
    write_manifest,
)
from kgweave.storage.output import add_to_directory, replace_directory
from kgweave.utils.arrays import LARGE_BLOCK_SIZE, NamedArrays, split_into_blocks
from kgweave.utils.files import FilePath
from kgweave.utils.mapped_arrays import map_file
from kgweave.utils.packed_strings import PackedMapping, PackedStrings

T = TypeVar("T")

_HEADER_SIZE_BYTES = 8
_DTYPES = {"BOOL": "?", "C64": "<c8"} | {
    f"{kind.upper()}{8 * size}": f"<{kind}{size}" for kind in "fiu" for size in (1, 2, 4, 8)
}
"""By their names in a safetensors header."""
_JSON_CHARACTERS = "".join(map(chr, range(32, 127))).replace('"', "").replace("\\", "")
"""Those that need no escape."""


class ResultRepository:
    """A result directory that is open for reading. Each file is verified against the manifest.

    Raises:
        SourceError: The directory is not a result, or a file is unreadable or was changed.
    """

    def __init__(self, directory: FilePath) -> None:
        self.name, self._directory = os.fspath(directory), Path(directory)
        with self._translate_io_errors():
            manifest = read_manifest(self._directory)
        if manifest is None:
            cause = f"not a result directory: it has no {schema.MANIFEST_FILE} of kgweave's"
            raise SourceError(self.name, cause if self._directory.exists() else "no such directory")
        self.manifest = manifest

    @property
    def has_embeddings(self) -> bool:
        return schema.EMBEDDINGS_ARRAYS_FILE in self.manifest.checksums

    def has_file(self, filename: str) -> bool:
        """Return whether kgweave wrote this file, and the user has not removed it."""
        return filename in self.manifest.checksums and (self._directory / filename).exists()

    def has_unchanged_file(self, filename: str) -> bool:
        with self._translate_io_errors():
            return self.has_file(filename) and self.manifest.is_unchanged(
                self._directory / filename
            )

    def verify_file(self, filename: str) -> Path:
        """Return the path of a file after verifying its checksum."""
        path = self._directory / filename
        with self._translate_io_errors():
            if not self.manifest.is_unchanged(path):
                raise SourceError(self.name, f"{filename} was changed after kgweave wrote it")
        return path

    def read_arrays(self, filename: str) -> NamedArrays:
        """The arrays of a large file are memory-mapped. safetensors itself would copy them."""
        content = map_file(self.verify_file(filename))
        start = _HEADER_SIZE_BYTES + int.from_bytes(content[:_HEADER_SIZE_BYTES], "little")
        return {
            name: np.ndarray(
                item["shape"], _DTYPES[item["dtype"]], content, start + item["data_offsets"][0]
            )
            for name, item in orjson.loads(content[_HEADER_SIZE_BYTES:start]).items()
        }

    def read_json(self, filename: str) -> Any:
        return orjson.loads(self.verify_file(filename).read_bytes())

    def read_run(self) -> Run:
        """Return the part of the run that is common to all commands."""
        return Run(**schema.RUN.decode(self.manifest.content))

    def read_names(self) -> NameIndex:
        return NameIndex(**schema.NAMES_JSON.decode(self.read_json(schema.NAMES_JSON_FILE)))

    def open_names(self) -> NameIndex:
        """Like `read_names`. It opens much faster, but each label takes longer to look up."""
        arrays = self.read_arrays(schema.NAMES_ARRAYS_FILE)
        return NameIndex(schema.LABEL_ARRAYS.decode(arrays), **schema.PREFIX_ARRAYS.decode(arrays))

    def read_embeddings(self) -> Embeddings:
        return self.open_embeddings().to_embeddings()

    def open_embeddings(self) -> EmbeddingView:
        """Like `read_embeddings`, but each IRI and each slice of vectors is read on access."""
        if not self.has_embeddings:
            cause = "this result has no vectors: it was made by dedupe, or with --links-only"
            raise SourceError(self.name, cause)
        file: Any = safe_open(self.verify_file(schema.EMBEDDINGS_ARRAYS_FILE), "numpy")
        arrays = {
            key: file.get_slice(key) if key == schema.VECTORS_KEY else file.get_tensor(key)
            for key in list(file.keys())
        }
        return EmbeddingView(**schema.EMBEDDING_ARRAYS.decode(arrays))

    @contextmanager
    def _translate_io_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = f"{Path(error.filename).name} cannot be read: {error.strerror}"
            raise SourceError(self.name, cause) from None
        except UnsupportedFormatError as error:
            raise SourceError(self.name, str(error)) from None


class ResultWriter:
    """Writes files into the staging directory of a result."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def write_bytes(self, filename: str, content: bytes) -> None:
        (self.directory / filename).write_bytes(content)

    def write_json(self, filename: str, value: object) -> None:
        self.write_bytes(filename, orjson.dumps(value))

    def write_stream(self, filename: str, write: Callable[[IO[bytes], T], None], value: T) -> None:
        with (self.directory / filename).open("wb") as stream:
            write(stream, value)

    def write_arrays(self, filename: str, arrays: Mapping[str, Any]) -> None:
        (path := self.directory / filename).touch()
        mode = path.stat().st_mode
        try:
            save_file({key: np.require(a, requirements="C") for key, a in arrays.items()}, path)
        except SafetensorError as error:
            raise OSError(str(error)) from None
        path.chmod(mode)  # safetensors creates private files, regardless of the umask

    def write_names(self, names: NameIndex) -> None:
        labels = PackedMapping.from_mapping(names.labels)
        self.write_stream(schema.NAMES_JSON_FILE, _write_names_json, replace(names, labels=labels))
        arrays = schema.LABEL_ARRAYS.encode(labels)
        self.write_arrays(schema.NAMES_ARRAYS_FILE, arrays | schema.PREFIX_ARRAYS.encode(names))

    def write_embeddings(self, embeddings: Embeddings, run: Run) -> None:
        with (self.directory / schema.EMBEDDINGS_RDF_FILE).open("wb") as stream:
            write_gzipped_ntriples(stream, embeddings, run)
        iris = PackedStrings.from_strings(embeddings.iris)
        view = EmbeddingView(iris, embeddings.vectors, embeddings.source_membership)
        self.write_arrays(schema.EMBEDDINGS_ARRAYS_FILE, schema.EMBEDDING_ARRAYS.encode(view))


@contextmanager
def create_result(
    directory: FilePath, command: str, run: Run, counts: Mapping[str, object]
) -> Iterator[ResultWriter]:
    """Yield a writer. On exit, add the manifest and replace `directory` atomically.

    `counts` holds the manifest entries that are not part of `run`, by stored key.
    """
    start_time = time.perf_counter()
    with replace_directory(directory, run.input_paths) as staging_directory:
        yield ResultWriter(staging_directory)
        seconds = run.seconds | {schema.WRITING_STAGE: round(time.perf_counter() - start_time, 3)}
        content = schema.RUNS[command].encode(replace(run, seconds=seconds))
        write_manifest(staging_directory, command, content | dict(counts))


@contextmanager
def extend_result(repository: ResultRepository) -> Iterator[ResultWriter]:
    """Yield a writer. On exit, add its files to the result and to the manifest.

    Raises:
        OutputError: The directory cannot be written, is in an earlier format, or was replaced.
    """
    manifest, directory = repository.manifest, Path(repository.name)
    if manifest.format_version < schema.FORMAT_VERSION:
        raise OutputError(f"{directory}: a result of an earlier kgweave stays unchanged")
    with add_to_directory(directory) as staging_directory:
        if read_manifest(directory) != manifest:
            raise OutputError(f"{directory}: another run has changed this result")
        yield ResultWriter(staging_directory)
        extend_manifest(staging_directory, manifest)


def _write_names_json(stream: IO[bytes], names: NameIndex) -> None:
    """Write the labels in blocks. A dict of all would take ten times as long."""
    from kgweave.utils.string_columns import convert_strings, join_columns, mark_bytes

    def escape_strings(strings: PackedStrings) -> PackedStrings:
        mask = mark_bytes(strings, _JSON_CHARACTERS)
        return convert_strings(strings, mask, lambda text: orjson.dumps(text)[1:-1].decode())

    labels = PackedMapping.from_mapping(names.labels)
    frame = orjson.dumps(schema.NAMES_JSON.encode(replace(names, labels={})))
    stream.write(frame[: (position := frame.index(b"{}") + 1)])
    for rows in split_into_blocks(len(labels), LARGE_BLOCK_SIZE):
        keys, values = map(escape_strings, (labels.sorted_keys[rows], labels.sorted_values[rows]))
        stream.write(join_columns(',"', keys, '":"', values, '"').data[rows.start == 0 :].data)
    stream.write(frame[position:])
