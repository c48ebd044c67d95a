"""Convert an embedding space from a file or a Python object to one validated form."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np

from kgweave.embedding.artifact import EmbeddingArtifact
from kgweave.embedding.settings import Settings
from kgweave.errors import SourceError, UsageError
from kgweave.integration.input_transform import compute_rms_norm
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.rdf.iris import is_iri
from kgweave.rdf.names import NameIndex
from kgweave.records.embeddings import Embeddings
from kgweave.records.run import SourceRecord
from kgweave.sources.parsers.syntax import has_rdf_extension
from kgweave.sources.vectors.reader import read_rdf_vectors, read_vectors
from kgweave.sources.vectors.text import sort_keys_by_index
from kgweave.utils.arrays import FloatArray, IntArray, NamedArrays, as_float_matrix
from kgweave.utils.files import compute_file_sha256

_MAX_DIM = 8192
_IRI_SAFE_CHARACTERS = "/:#?@!$&'()*+,;=%~"


@dataclass(frozen=True)
class Space:
    """An embedding space, with the details that its file or object does not provide.

    Attributes:
        vectors: A file, a result directory, or an object that holds vectors.
        iris: The IRI of each row, as strings or in a file; or a PyKEEN model's triples factory.
        base: The namespace of each key that is not an IRI.
        name: What results call the space.
    """

    vectors: Any
    iris: Any = None
    base: str | None = None
    name: str | None = None


class TrainableModel(NamedTuple):
    graph: KnowledgeGraph
    model_name: str
    settings: Settings
    weights: NamedArrays
    """Empty if the model is not trained yet."""


@dataclass(frozen=True, eq=False)
class InputSpace:
    name: str
    rows: dict[str, int]
    """The row index of each IRI. Aliases have the same row, and a skipped key has no entry."""
    vectors: FloatArray
    """Shape (n, dim), float32."""
    edges: IntArray | None = None
    """Shape (m, 3): triples over the row indices, if the graph is known."""
    trainable: TrainableModel | None = None
    names: NameIndex = field(default_factory=NameIndex)
    skipped_keys: list[str] = field(default_factory=list)
    """The keys that are not IRIs."""
    path: str = ""
    """The absolute path of the file or directory. Empty for an object."""
    digest_path: Path | None = None
    """The file whose SHA-256 identifies the space. Without one, the vectors identify it."""
    graph_record: SourceRecord | None = None
    """Set if the user gave an RDF graph instead of vectors."""

    @classmethod
    def from_trainable(cls, name: str, trainable: TrainableModel, names: NameIndex) -> "InputSpace":
        """Return a space whose vectors are zero until `trainable` is trained."""
        graph = trainable.graph
        rows = {iri: row for iri, row in graph.entity_ids.items() if graph.is_public[row]}
        vectors = np.zeros((len(graph), trainable.settings.dim), dtype=np.float32)
        return cls(name, rows, vectors, edges=graph.triples, trainable=trainable, names=names)

    @classmethod
    def from_artifact(cls, name: str, artifact: EmbeddingArtifact) -> "InputSpace":
        trainable = TrainableModel(
            artifact.graph, artifact.model_name, artifact.settings, artifact.weights
        )
        return replace(
            cls.from_trainable(name, trainable, artifact.names), vectors=artifact.vectors
        )

    @classmethod
    def from_keys(
        cls, name: str, keys: list[Any], vectors: Any, base: str | None = None
    ) -> "InputSpace":
        """Validate one key and one vector per row. `base` turns other keys into IRIs.

        Raises:
            SourceError: The vectors are malformed, no key is an IRI, or an IRI is repeated.
        """
        keys = [str(key).strip() for key in keys]
        keys = [key[1:-1] if key[:1] + key[-1:] == "<>" else key for key in keys]
        if len(keys) != len(vectors) or not keys:
            raise SourceError(name, f"it has {len(vectors):,} vectors and {len(keys):,} IRIs")
        matrix = _validate_vectors(name, keys, vectors)
        if base is not None:
            keys = [key if is_iri(key) else base + quote(key, _IRI_SAFE_CHARACTERS) for key in keys]
        rows = {key: row for row, key in enumerate(keys) if is_iri(key)}
        skipped_keys = [key for key in keys if key not in rows]
        if not rows:
            cause = f"its keys, such as {keys[0]!r}, are not IRIs; give a base to put before them"
            raise SourceError(name, cause)
        if len(rows) + len(skipped_keys) < len(keys):
            duplicate = next(key for key, n in Counter(keys).items() if n > 1 and key in rows)
            raise SourceError(name, f"duplicate IRI: <{duplicate}> has more than one vector")
        return cls(name, rows, matrix, skipped_keys=skipped_keys)

    @cached_property
    def record(self) -> SourceRecord:
        if self.graph_record:
            return self.graph_record
        if self.digest_path:
            digest = compute_file_sha256(self.digest_path)
        else:
            digest = hashlib.sha256(self.vectors.tobytes()).hexdigest()
        triple_count = 0 if self.edges is None else len(self.edges)
        return SourceRecord(self.name, self.path, digest, triple_count, len(self.rows))

    def check_not_constant(self) -> None:
        if (self.vectors == self.vectors[0]).all():
            raise SourceError(self.name, "all its vectors are the same")

    def select_entity_vectors(self, graph: KnowledgeGraph) -> FloatArray:
        """Return shape (len(graph), dim), scaled to an RMS norm of about 1. Missing rows are 0."""
        pairs = [(entity, self.rows[i]) for i, entity in graph.entity_ids.items() if i in self.rows]
        if not pairs:
            example = next(iter(self.rows))
            cause = f"it has none of the IRIs of {graph.name}, but ones like <{example}>"
            raise SourceError(self.name, cause)
        self.check_not_constant()
        entities, rows = np.transpose(pairs)
        vectors = np.zeros((len(graph), self.vectors.shape[1]), dtype=np.float32)
        vectors[entities] = self.vectors[rows] / compute_rms_norm(self.vectors)
        return vectors


def read_space_file(path: str, space: Space) -> InputSpace:
    """Read a file of vectors, with the `iris` and the `base` of `space`."""
    if has_rdf_extension(path):
        keys, vectors = read_rdf_vectors(path)
        if not keys:
            cause = "it has no vectors. If it is a graph, embed it first, or use the joint mode"
            raise SourceError(path, cause)
        return InputSpace.from_keys(path, keys, vectors)
    if space.iris is not None and not isinstance(space.iris, str | os.PathLike):
        raise UsageError(
            f"iris must be a path for the file {path}, got {type(space.iris).__name__}"
        )
    keys, vectors = read_vectors(path, None if space.iris is None else os.fspath(space.iris))
    return InputSpace.from_keys(path, keys, vectors, space.base)


def convert_space_object(name: str, space: Space) -> InputSpace:
    """Convert a result, a PyKEEN model, a mapping, a data frame, gensim's vectors or an array.

    Other libraries' types are recognized by their attributes, so that none has to be imported.
    """
    source, iris = space.vectors, space.iris
    if isinstance(source, EmbeddingArtifact):
        return InputSpace.from_artifact(name, source)
    if hasattr(source, "training") and hasattr(source, "model"):  # PyKEEN's PipelineResult
        source, iris = source.model, source.training
    if hasattr(source, "entity_representations"):
        from kgweave.embedding.models.conversion import extract_entity_vectors

        if not hasattr(iris, "entity_to_id"):
            raise UsageError(f"{name}: give a PyKEEN model with its labeled triples factory")
        keys = sort_keys_by_index(name, iris.entity_to_id)
        converted = InputSpace.from_keys(name, keys, extract_entity_vectors(source), space.base)
        return replace(converted, edges=iris.mapped_triples.numpy())

    if getattr(source, "embeddings", None) is not None:
        source = source.embeddings
    if isinstance(source, Embeddings):
        iris, source = source.iris, source.vectors
    elif isinstance(source, Mapping):
        iris, source = list(source), list(source.values())
    elif hasattr(source, "index_to_key"):  # gensim's KeyedVectors
        iris, source = source.index_to_key, source.vectors
    elif hasattr(source, "columns") and iris is None:  # a data frame
        iris, source = source.index, source.to_numpy()
    if not isinstance(iris, Iterable) or isinstance(iris, str | Set):
        raise UsageError(
            f"{name} must be an embedding space, got {type(space.vectors).__name__}; "
            "give an array as (vectors, list of IRIs)"
        )
    keys = sort_keys_by_index(name, iris) if isinstance(iris, Mapping) else list(iris)
    return InputSpace.from_keys(name, keys, source, space.base)


def _validate_vectors(name: str, keys: list[str], vectors: Any) -> FloatArray:
    """Return an array, a tensor or a list of rows as a finite float32 matrix."""

    def to_numpy(values: Any) -> Any:
        return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)

    if not hasattr(vectors, "shape") or len(vectors.shape) == 1:
        vectors = list(map(to_numpy, vectors))
        for key, vector in zip(keys, vectors, strict=True):
            if vector.shape != vectors[0].shape:
                sizes = f"{vector.size} numbers, where the first has {vectors[0].size}"
                raise SourceError(name, f"ragged rows: the vector of {key} has {sizes}")
    matrix = to_numpy(vectors)
    if matrix.dtype.kind not in "fciu" or matrix.ndim != 2 or not matrix.size:
        raise SourceError(name, "its vectors are not rows of numbers")
    matrix = as_float_matrix(matrix)
    if (dim := matrix.shape[1]) > _MAX_DIM:
        raise SourceError(name, f"its vectors have {dim:,} dimensions; the limit is {_MAX_DIM:,}")
    if len(invalid_rows := np.flatnonzero(~np.isfinite(matrix).all(axis=1))):
        raise SourceError(name, f"the vector of {keys[invalid_rows[0]]} has NaN or infinity in it")
    return matrix
