"""Entity vectors, and the weights of the models that produce them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import orjson

from kgweave.rdf.vocabulary import KGWEAVE, RDF
from kgweave.utils.arrays import BoolArray, FloatArray, IntArray, NamedArrays, split_into_blocks

if TYPE_CHECKING:
    import pandas
    import rdflib

RDF_DECIMALS = 4
ENTITY_WEIGHTS = "entity_representations.0._embeddings.weight"
"""The key of the entity vectors in the state dict of each of kgweave's models."""


class Embeddings(Mapping[str, FloatArray]):
    """A mapping from IRI to vector.

    Attributes:
        iris: The n IRIs.
        vectors: Shape (n, dim). Row k belongs to `iris[k]`.
        source_membership: Shape (n, source_count). Whether each source has each IRI.
    """

    def __init__(
        self, iris: list[str], vectors: FloatArray, source_membership: BoolArray | None = None
    ) -> None:
        if source_membership is None:
            source_membership = np.ones((len(iris), 1), dtype=bool)
        self.iris, self.vectors, self.source_membership = iris, vectors, source_membership

    @cached_property
    def _row_by_iri(self) -> dict[str, int]:
        return {iri: row for row, iri in enumerate(self.iris)}

    def __getitem__(self, iri: str) -> FloatArray:
        vector: FloatArray = self.vectors[self._row_by_iri[iri]]
        return vector

    def __iter__(self) -> Iterator[str]:
        return iter(self.iris)

    def __len__(self) -> int:
        return len(self.iris)

    def to_pandas(self) -> "pandas.DataFrame":
        """Return a data frame with one row per entity, indexed by IRI."""
        import pandas

        return pandas.DataFrame(self.vectors, pandas.Index(self.iris, name="iri"))

    def to_rdflib(self) -> "rdflib.Graph":
        """Return a graph with one `kgweave:vector` triple per entity."""
        from kgweave.rdf.rdflib_adapter import convert_to_rdflib

        return convert_to_rdflib(b"".join(self.format_triples()))

    def format_triples(self) -> Iterator[bytes]:
        """Yield the `kgweave:vector` triples as blocks of N-Triples, with `RDF_DECIMALS` digits."""
        template = f'<%b> <{KGWEAVE}vector> "%b"^^<{RDF}JSON> .\n'.encode()
        for block in split_into_blocks(len(self)):
            vectors = np.ascontiguousarray(self.vectors[block].round(RDF_DECIMALS))
            yield b"".join(
                template % (iri.encode(), orjson.dumps(vector, option=orjson.OPT_SERIALIZE_NUMPY))
                for iri, vector in zip(self.iris[block], vectors, strict=True)
            )


class EmbeddingView(NamedTuple):
    """The arrays of `Embeddings`, which may be read from disk on access."""

    iris: Sequence[str]
    vectors: Any
    """Shape (n, dim). It supports slicing by row."""
    source_membership: BoolArray

    def to_embeddings(self) -> Embeddings:
        return Embeddings(list(self.iris), self.vectors[:], self.source_membership)


class AlignmentModel(NamedTuple):
    """The embedding models and the FedCoder network that `align` trained."""

    mapper_weights: NamedArrays
    sources: list["SourceModel"]


class SourceModel(NamedTuple):
    entities: list[str]
    """The IRI of each row of the entity matrices."""
    relations: list[str]
    context: FloatArray
    """Shape (entity_count, context_dim): the untrained part of FedCoder's input."""
    weights: NamedArrays
    """The state dict of the PyKEEN model. Empty if the user supplied the source's vectors."""


class LatentView(NamedTuple):
    """The int8 latent vectors of two sources from one fold of cross-fitting."""

    left: IntArray
    """Shape (left_entity_count, latent_dim)."""
    right: IntArray
    held_out: IntArray
    """The left entities whose links this fold was not trained on."""
