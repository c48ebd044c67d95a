"""The output of `integrate`. Only `mapper` and `map_vectors` import torch."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from kgweave.integration.anchors import Anchors
from kgweave.integration.input_transform import InputTransform
from kgweave.integration.settings import IntegrationSettings, NetworkShape
from kgweave.rdf.iris import IriPair
from kgweave.rdf.names import NameIndex
from kgweave.records.embeddings import Embeddings
from kgweave.records.run import IntegrateRun
from kgweave.utils.arrays import FloatArray, NamedArrays, normalize_rows

if TYPE_CHECKING:
    from kgweave.integration.mapper import SpaceMapper


@dataclass(frozen=True, eq=False)
class IntegratedSpace:
    name: str
    rows: dict[str, int]
    """The row index of each IRI."""
    vectors: FloatArray
    """Shape (n, dim): the vectors in this space."""
    latent: FloatArray
    """Shape (n, latent_dim): the output of this space's encoder."""
    input_transform: InputTransform
    shape: NetworkShape
    is_retrained: bool
    """Whether `vectors` differ from those that the user gave."""


@dataclass(frozen=True, eq=False, repr=False)
class IntegrationArtifact:
    spaces: list[IntegratedSpace]
    anchors: Anchors
    settings: IntegrationSettings
    weights: NamedArrays
    """The state dict of the mapper."""
    run: IntegrateRun
    names: NameIndex

    @cached_property
    def embeddings(self) -> Embeddings:
        """The vectors in the common space. An IRI of several spaces has that of the first."""
        iris: dict[str, None] = {}
        blocks = []
        for space in self.spaces:
            new_iris = [iri for iri in space.rows if iri not in iris]
            blocks.append(space.latent[[space.rows[iri] for iri in new_iris]])
            iris |= dict.fromkeys(new_iris)
        membership = np.array([[iri in space.rows for iri in iris] for space in self.spaces]).T
        return Embeddings(list(iris), self._normalize_latent(np.concatenate(blocks)), membership)

    @cached_property
    def mapper(self) -> "SpaceMapper":
        from kgweave.integration.methods import restore_mapper

        input_dims = [s.input_transform.transform(s.vectors[:1]).shape[1] for s in self.spaces]
        shapes = [space.shape for space in self.spaces]
        return restore_mapper(self.weights, input_dims, shapes, self.settings)

    def list_anchor_links(self) -> list[IriPair]:
        iris = [{row: iri for iri, row in space.rows.items()} for space in self.spaces]
        return [
            (iris[first][left], iris[second][right])
            for (first, second), rows in self.anchors.items()
            for left, right in rows.tolist()
        ]

    def map_vectors(
        self, vectors: FloatArray, source: int, target: int | None, latent: FloatArray | None = None
    ) -> FloatArray:
        """Map (n, dim) `vectors` from the space `source` to `target`, or to the common space.

        `latent` has their stored latent vectors, if any. Those are based on the actual neighbors,
        which the input transform only estimates.
        """
        import torch

        mapper = self.mapper
        inputs = torch.from_numpy(self.spaces[source].input_transform.transform(vectors))
        with torch.no_grad():
            encoded = mapper.encode(source, inputs) if latent is None else torch.from_numpy(latent)
            if target is None:
                return self._normalize_latent(encoded.numpy())
            if mapper.is_pairwise:
                outputs = mapper.translate(source, target, inputs)
            else:
                outputs = mapper.decode(target, encoded)
        return self.spaces[target].input_transform.inverse_transform(outputs.numpy())

    def _normalize_latent(self, latent: FloatArray) -> FloatArray:
        return normalize_rows(latent) if self.settings.distance == "cosine" else latent
