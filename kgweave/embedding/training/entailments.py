"""What the axioms entail about the relations and classes of a graph, in the graph's IDs."""

import numpy as np

from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.ontology.reasoner import Role
from kgweave.utils.arrays import IntArray, as_int_matrix, expand_ranges


def find_equivalent_relations(graph: KnowledgeGraph) -> IntArray:
    """Return the rows (relation, other relation, is_inverse), sorted by relation.

    The relation is equivalent to the other one or, if is_inverse is 1, to its inverse. Thus a
    symmetric relation r has the row (r, r, 1).
    """
    rows = [
        (relation, graph.relation_ids[role.name], role.is_inverse)
        for relation, iri in enumerate(graph.relations)
        for role in sorted(graph.ontology.get_equivalent_roles(Role(iri)) - {Role(iri)})
        if role.name in graph.relation_ids
    ]
    return as_int_matrix(rows, 3)


def join_equivalent_relations(
    relations: IntArray, equivalent_relations: IntArray
) -> tuple[IntArray, IntArray, IntArray]:
    """Join the (n,) `relations` with the rows that `find_equivalent_relations` returned.

    Return three (matches,) arrays: the index in `relations`, the other relation, and is_inverse.
    """
    starts = np.searchsorted(equivalent_relations[:, 0], relations)
    stops = np.searchsorted(equivalent_relations[:, 0], relations + 1)
    indices, rows = expand_ranges(starts, stops)
    _, other_relations, is_inverse = equivalent_relations[rows].T
    return indices, other_relations, is_inverse


def infer_equivalent_triples(triples: IntArray, equivalent_relations: IntArray) -> IntArray:
    """Restate each of the (n, 3) `triples` with each equivalent and each inverse relation."""
    indices, relations, is_inverse = join_equivalent_relations(triples[:, 1], equivalent_relations)
    restated = np.column_stack([triples[indices, 0], relations, triples[indices, 2]])
    return np.where(is_inverse[:, None], restated[:, ::-1], restated)


def infer_equivalent_types(graph: KnowledgeGraph) -> IntArray:
    """Return each unstated `(h, rdf:type, l)` whose `l` is equivalent to a stated type of `h`."""
    entailed = (graph.stated_types @ graph.superclasses.multiply(graph.superclasses.T)).sign()
    heads, classes = (entailed - graph.stated_types).nonzero()
    return np.column_stack([heads, np.full_like(heads, graph.type_relation), classes])


def find_subclass_pairs(graph: KnowledgeGraph) -> IntArray:
    """Return the (n, 2) rows (subclass, superclass). Equivalent classes occur in both orders."""
    pairs = np.column_stack(graph.superclasses.nonzero()).astype(np.int64)
    return pairs[pairs[:, 0] != pairs[:, 1]]
