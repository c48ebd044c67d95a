"""The output of `embed`. Only `model` and `triples_factory` import PyKEEN."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from kgweave.embedding.pykeen_adapter.safe_import import import_pykeen
from kgweave.embedding.settings import Settings
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.rdf.names import NameIndex
from kgweave.records.embeddings import Embeddings
from kgweave.records.run import EmbedRun
from kgweave.utils.arrays import FloatArray, IntArray, NamedArrays

if TYPE_CHECKING:
    from pykeen.models import Model
    from pykeen.triples import TriplesFactory


@dataclass(frozen=True, eq=False, repr=False)
class EmbeddingArtifact:
    graph: KnowledgeGraph
    """The training triples, and the axioms."""
    valid_triples: IntArray
    """Shape (n, 3), in the IDs of `graph`."""
    model_name: str
    settings: Settings
    weights: NamedArrays
    """The state dict of the model."""
    vectors: FloatArray
    """Shape (entity_count, dim). It includes the blank nodes."""
    run: EmbedRun
    names: NameIndex

    @cached_property
    def embeddings(self) -> Embeddings:
        """The vector of each IRI. Aliases have the same vector."""
        entities = np.flatnonzero(self.graph.is_public).tolist()
        rows = [(iri, entity) for entity in entities for iri in self.graph.get_iris(entity)]
        return Embeddings([iri for iri, _ in rows], self.vectors[[entity for _, entity in rows]])

    @cached_property
    def model(self) -> "Model":
        """The PyKEEN model, whose IDs are those of `triples_factory`."""
        import_pykeen()
        from kgweave.embedding.models.factory import restore_model

        return restore_model(self.graph, self.model_name, self.settings, self.weights)

    @cached_property
    def triples_factory(self) -> "TriplesFactory":
        has_inverse_triples = self.model.use_inverse_triples  # `model` imports PyKEEN safely
        from kgweave.embedding.models.conversion import build_triples_factory

        return build_triples_factory(self.graph, create_inverse_triples=has_inverse_triples)
