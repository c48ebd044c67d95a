"""Convert a graph to a PyKEEN triples factory, and a PyKEEN model to an embedding matrix."""

import numpy as np
import torch
from pykeen.models import ERModel, Model
from pykeen.triples import TriplesFactory

from kgweave.errors import UsageError
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.utils.arrays import FloatArray


def build_triples_factory(
    graph: KnowledgeGraph, *, create_inverse_triples: bool = False
) -> TriplesFactory:
    """Return the triples of `graph` with the same IDs, and with IRIs as labels."""
    return TriplesFactory(
        torch.from_numpy(graph.triples.astype(np.int64)),
        {iri: entity_id for entity_id, iri in enumerate(graph.entities)},
        graph.relation_ids,
        create_inverse_triples=create_inverse_triples,
    )


def extract_entity_vectors(model: Model) -> FloatArray:
    """Return the concatenated entity representations as a float32 (entities, dim) matrix.

    A complex number becomes (real, imaginary). Scalar representations are omitted.
    """
    if not isinstance(model, ERModel):
        raise UsageError(f"the model {type(model).__name__} has no entity vectors")
    was_training = model.training
    with torch.no_grad():
        tensors = [
            representation().detach()
            for representation in model.eval().entity_representations
            if representation.shape
        ]
    model.train(was_training)
    tensors = [torch.view_as_real(tensor) if tensor.is_complex() else tensor for tensor in tensors]
    matrix = torch.cat([tensor.reshape(len(tensor), -1) for tensor in tensors], dim=1)
    return matrix.float().cpu().numpy()
