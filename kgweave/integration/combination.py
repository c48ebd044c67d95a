"""From a latent vector per entity of each source to one vector per IRI."""

from collections.abc import Callable, Sequence

import numpy as np

from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.records.embeddings import Embeddings
from kgweave.utils.arrays import FloatArray, as_int_matrix, normalize_rows, split_into_blocks
from kgweave.utils.mapped_arrays import allocate_array


def combine_vectors(
    graphs: Sequence[KnowledgeGraph], dim: int, compute_latent: Callable[[int], FloatArray]
) -> Embeddings:
    """Return a unit vector per public IRI: the mean direction over the sources that have it.

    `compute_latent` returns the (entities, dim) vectors of the source with an index.
    """
    row_by_iri: dict[str, int] = {}
    rows_and_entities = [
        as_int_matrix(
            [
                (row_by_iri.setdefault(iri, len(row_by_iri)), entity)
                for entity in np.flatnonzero(graph.is_public).tolist()
                for iri in graph.get_iris(entity)
            ],
            2,
        )
        for graph in graphs
    ]
    vectors = allocate_array((len(row_by_iri), dim), np.float32)
    membership = np.zeros((len(row_by_iri), len(graphs)), dtype=bool)
    for index, (rows, entities) in enumerate(matrix.T for matrix in rows_and_entities):
        membership[rows, index] = True
        latent = compute_latent(index)
        for block in split_into_blocks(len(rows)):
            vectors[rows[block]] += latent[entities[block]]
        del latent  # before the next one is allocated
    for block in split_into_blocks(len(vectors)):
        vectors[block] = normalize_rows(vectors[block])
    return Embeddings(list(row_by_iri), vectors, membership)
