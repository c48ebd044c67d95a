"""Encode validation and test triples with the IDs of a training graph."""

from typing import NamedTuple

import numpy as np

from kgweave.errors import SourceError
from kgweave.ontology.graph_builder import build_knowledge_graph
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.rdf.graph import Graph
from kgweave.rdf.terms import is_blank
from kgweave.utils.arrays import IntArray, sort_unique_rows


class HeldOutTriples(NamedTuple):
    triples: IntArray
    """Shape (n, 3), sorted and distinct: the triples whose terms all occur in training."""
    total_count: int
    """The number of triples in the source."""
    unseen_count: int
    """The number of triples with an entity or a relation that training lacks."""
    unseen_entity_count: int
    non_fact_count: int
    """The number of axioms and of triples with a literal."""


def encode_held_out_triples(source: Graph, training_graph: KnowledgeGraph) -> HeldOutTriples:
    """Raise `SourceError` if no triple of `source` can be encoded."""
    graph = build_knowledge_graph(source, training_graph.ontology)
    # A blank node's label has no meaning outside its own document.
    entity_ids = np.array(
        [-1 if is_blank(iri) else training_graph.entity_ids.get(iri, -1) for iri in graph.entities],
        dtype=int,
    )
    relation_ids = np.array([training_graph.relation_ids.get(iri, -1) for iri in graph.relations])
    relation_ids[~np.isin(relation_ids, training_graph.triples[:, 1])] = -1
    heads, relations, tails = graph.triples.T
    triples = np.column_stack([entity_ids[heads], relation_ids[relations], entity_ids[tails]])
    is_seen = (triples >= 0).all(axis=1)
    if not is_seen.any():
        raise SourceError(
            source.name,
            f"none of its triples joins two entities of {training_graph.name} by a relation of it",
        )
    return HeldOutTriples(
        triples=sort_unique_rows(triples[is_seen]),
        total_count=len(source),
        unseen_count=int((~is_seen).sum()),
        unseen_entity_count=int((entity_ids[np.unique(graph.triples[:, ::2])] < 0).sum()),
        non_fact_count=len(source) - len(triples),
    )
