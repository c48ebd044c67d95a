"""Read vector files: RDF, text, word2vec's binary format, NumPy and Parquet."""

import io
import os
import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pyoxigraph as ox

from kgweave.errors import SourceError
from kgweave.rdf.diagnostics import Diagnostics
from kgweave.rdf.vocabulary import KGWEAVE
from kgweave.sources.parsers.document import Document, parse_statements
from kgweave.sources.streams import check_exists, get_extension, open_decompressed
from kgweave.sources.vectors.text import COUNT_HEADER, read_keys, read_text_vectors
from kgweave.utils.files import FilePath

KeyedVectors = tuple[list[str], Any]
"""n keys, and their vectors as an (n, dim) array or a list of arrays. No shape is validated."""

PICKLE_ERROR_MESSAGE = (
    "kgweave never opens a pickle, which can execute arbitrary code. Load it yourself and pass the "
    "object to kgweave.integrate, or export its vectors as word2vec, TSV or npz"
)

_PICKLE_EXTENSIONS = (".pkl", ".pickle", ".pt", ".pth", ".ckpt", ".model", ".kv", ".joblib")
_TEXT_EXTENSIONS = (".txt", ".vec", ".w2v", ".emb", ".tsv", ".csv")
_NUMPY_EXTENSIONS = (".npy", ".npz")
_UTF8_WORD = rb"(?:[!-~]|[\xc2-\xf4][\x80-\xbf]{1,3})+ "
_KEY_WORD = re.compile(_UTF8_WORD)
_KEY_START = re.compile(rb"\n?(?:%b|\Z)" % _UTF8_WORD)


def read_vectors(path: str, keys_path: str | None = None) -> KeyedVectors:
    """Read a vector file that is not RDF, in the format that its extension denotes.

    `keys_path` is a file that lists the keys, for a vector file that contains none.

    Raises:
        SourceError: A file is missing or malformed, or its format is not supported.
    """
    for required_path in filter(None, (path, keys_path)):
        check_exists(required_path)
    extension = get_extension(path)
    if extension in _PICKLE_EXTENSIONS:
        raise SourceError(path, PICKLE_ERROR_MESSAGE)
    try:
        if extension in _TEXT_EXTENSIONS:
            keys, vectors = read_text_vectors(path, requires_keys=keys_path is None)
        elif extension in _NUMPY_EXTENSIONS:
            keys, vectors = _read_numpy(path)
            if not (keys or keys_path):
                keys_path = _find_keys_file(path)
        elif extension == ".bin":
            keys, vectors = _read_word2vec_binary(path)
        elif extension == ".parquet":
            keys, vectors = _read_parquet(path)
        else:
            supported = " ".join([*_TEXT_EXTENSIONS, ".bin", ".parquet", *_NUMPY_EXTENSIONS])
            cause = f"unsupported extension {extension!r}; use that of RDF, or one of {supported}"
            raise SourceError(path, cause)
        return read_keys(keys_path) if keys_path else keys, vectors
    except UnicodeError:
        raise SourceError(path, "this is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise SourceError(error.filename or path, f"cannot be read: {error.strerror}") from None


def read_rdf_vectors(path: FilePath) -> tuple[list[str], list[Any]]:
    """Return the IRIs that have a `kgweave:vector` in an RDF file, and each value as float32."""
    document = Document.from_path(os.fspath(path))
    iris, vectors, predicate = [], [], ox.NamedNode(KGWEAVE + "vector")
    for statement in parse_statements(document, {}, Diagnostics(), strict=True):
        if statement.predicate == predicate and type(statement.subject) is ox.NamedNode:
            iris.append(statement.subject.value)
            try:
                values = orjson.loads(getattr(statement.object, "value", ""))
                vectors.append(np.array(values, dtype=np.float32))
            except (ValueError, TypeError):
                cause = f"the vector of {statement.subject} is not a JSON array of numbers"
                raise SourceError(document.name, cause) from None
    return iris, vectors


def get_keys_path(vectors_path: str | Path) -> Path:
    """Return the path of the sidecar file that lists the IRIs of a `.npy` file."""
    return Path(vectors_path).with_suffix(".iris.txt")


def _find_keys_file(path: str) -> str:
    default_path = get_keys_path(path)
    for candidate in (default_path, Path(path).with_suffix(".txt")):
        if candidate.is_file():
            return str(candidate)
    raise SourceError(path, f"the file has no IRIs; list one per line in {default_path.name}")


def _read_word2vec_binary(path: str) -> KeyedVectors:
    with open_decompressed(path) as stream:
        header = COUNT_HEADER.fullmatch(stream.readline(64).decode("latin-1"))
        if header is None:
            raise SourceError(path, "not in word2vec's binary format, which starts with two counts")
        data = stream.read()
    vector_count, dim = int(header["vector_count"]), int(header["dim"])
    keys, vectors, offset = list[str](), [], 0
    for _ in range(vector_count):
        key_end = _find_key_end(data, offset, dim)
        vector_end = key_end + 1 + 4 * dim
        if key_end < 0 or vector_end > len(data):
            cause = f"the header declares {vector_count} vectors, but the file ends after"
            raise SourceError(path, f"{cause} {len(keys)}")
        keys.append(data[offset:key_end].decode().lstrip("\n"))
        vectors.append(np.frombuffer(data, "<f4", dim, key_end + 1))
        offset = vector_end
    if data[offset:].strip():
        cause = "the file continues after its last vector; if it is text, use the extension .txt"
        raise SourceError(path, cause)
    return keys, vectors


def _find_key_end(data: bytes, offset: int, dim: int) -> int:
    """Return the index of the space after a key, or -1. The key may contain spaces too.

    Text that is read as floats gives extreme magnitudes, and so do floats that are misaligned.
    """

    def count_implausible(end: int) -> int:
        vector = np.frombuffer(data[end + 1 : end + 1 + 4 * dim].ljust(4 * dim, b"\xff"), "<u4")
        exponents = (vector[vector != 0] >> 23 & 0xFF).astype(int) - 127
        has_next_key = _KEY_START.match(data, end + 1 + 4 * dim)
        return int(np.sum((exponents < -20) | (exponents > 10))) + (not has_next_key)

    ends = [data.find(b" ", offset)]
    while ends[0] >= 0 and (word := _KEY_WORD.match(data, ends[-1] + 1)):
        ends.append(word.end() - 1)
    return min(ends, key=count_implausible) if len(ends) > 1 else ends[0]


def _read_numpy(path: str) -> KeyedVectors:
    """Return the file's only numeric matrix, and its string array as keys if that is unique."""
    try:
        with open_decompressed(path) as stream:
            content = np.load(io.BytesIO(stream.read()), allow_pickle=False)
        arrays = [content] if isinstance(content, np.ndarray) else list(content.values())
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        cause = "not a valid, complete NumPy file"
        if "Object arrays" in str(error):
            cause = "an array of Python objects requires a pickle; save the IRIs with dtype=str"
        raise SourceError(path, cause) from None
    matrices = [array for array in arrays if array.ndim == 2 and array.dtype.kind in "fciu"]
    if len(matrices) != 1:
        raise SourceError(path, f"the file must contain one numeric matrix, got {len(matrices)}")
    vectors = matrices[0]
    string_arrays = [array for array in arrays if array.ndim == 1 and array.dtype.kind in "SU"]
    key_arrays = [array for array in string_arrays if len(array) == len(vectors)] or string_arrays
    keys = key_arrays[0].tolist() if len(key_arrays) == 1 else []
    return [key.decode() if isinstance(key, bytes) else key for key in keys], vectors


def _read_parquet(path: str) -> KeyedVectors:
    """Return the most IRI-like string column, and the list column or else all float columns."""
    import pyarrow.parquet

    try:
        with Path(path).open("rb") as stream:  # pyarrow may interpret a string as a URL
            columns = pyarrow.parquet.read_table(stream).columns
    except pyarrow.ArrowException:
        raise SourceError(path, "not a valid, complete Parquet file") from None
    string_columns = [
        column for column in columns if str(column.type).endswith("string") and len(column)
    ]
    list_columns = [
        column
        for column in columns
        if "list" in str(column.type) and pyarrow.types.is_floating(column.type.value_type)
    ]
    float_columns = [column for column in columns if pyarrow.types.is_floating(column.type)]
    has_integers = any(pyarrow.types.is_integer(column.type) for column in columns)
    has_vectors = len(list_columns) == 1 if list_columns else float_columns and not has_integers
    if not (string_columns and has_vectors):
        raise SourceError(
            path,
            "the table must have a column of IRIs, and either one column of float lists or only "
            "float columns",
        )
    key_column = max(
        string_columns, key=lambda column: sum(":" in str(key) for key in column[:100].to_pylist())
    )
    if list_columns:
        return key_column.to_pylist(), list(list_columns[0].to_numpy())
    return key_column.to_pylist(), np.column_stack([column.to_numpy() for column in float_columns])
