"""The triples that a model trains on, with what the sampling of their negatives looks up."""

from functools import partial

import numpy as np

from kgweave.embedding.known_triples import KnownTriples
from kgweave.embedding.training.entailments import infer_equivalent_triples, infer_equivalent_types
from kgweave.embedding.training.negative_sampling import NegativeGenerator
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.utils.arrays import IntArray, as_int_matrix


class TripleIndex:
    """It depends on no hyperparameter, so a model can share it with its warm-up.

    Attributes:
        triples: The first `stated_count` are `graph.triples`, and the entailed types follow.
        queries: See `_build_queries`.
        bucket_ids: By triple. The triples of a bucket have equal relations and constraints, so
            they can share negatives.
    """

    def __init__(
        self, graph: KnowledgeGraph, equivalent_relations: IntArray | None, *, use_axioms: bool
    ) -> None:
        """Index the triples of `graph`.

        Args:
            graph: The graph to train on.
            equivalent_relations: Rows of `find_equivalent_relations`. Unless it is None, an epoch
                also has the triples that these rows and equivalent classes entail.
            use_axioms: Whether some negatives are drawn to violate an axiom.
        """
        self.entity_count, self.stated_count = len(graph), len(graph.triples)
        self.negative_generator = generator = NegativeGenerator(graph, use_axioms=use_axioms)
        if equivalent_relations is None:
            equivalent_relations = entailed_types = as_int_matrix([], 3)
        else:
            entailed_types = infer_equivalent_types(graph)
        self.equivalent_relations = equivalent_relations
        self.triples = triples = np.concatenate([graph.triples, entailed_types], dtype=np.int32)
        self.known_triples = KnownTriples(
            np.concatenate([triples, infer_equivalent_triples(triples, equivalent_relations)]),
            len(graph.relations),
        )
        self.queries = _build_queries(triples, self.known_triples)
        self.constraints = generator.get_constraints(triples).astype(np.int32)
        keys = triples[:, 1].astype(np.int64) * generator.constraint_count + self.constraints[:, 0]
        _, bucket_ids = np.unique(keys, return_inverse=True)
        self.bucket_ids = bucket_ids.astype(np.min_scalar_type(bucket_ids.max(initial=0)))


def _build_queries(triples: IntArray, known_triples: KnownTriples) -> IntArray:
    """Return (2n, 4) rows for the head queries of the n `triples`, then for their tail queries.

    A row has the query entity, the target, and the start and stop of the known targets.
    """
    heads, relations, tails = triples.T
    find_ranges = partial(known_triples.find_target_ranges, relations=relations)
    head_queries = np.column_stack([tails, heads, find_ranges(tails, predict_tail=False)])
    tail_queries = np.column_stack([heads, tails, find_ranges(heads, predict_tail=True)])
    return np.concatenate([head_queries, tail_queries], dtype=np.int32)
