"""Find the triples of a graph that violate its ontology, including those with literals."""

from collections.abc import Hashable
from itertools import islice

import numpy as np

from kgweave.ontology.axioms import Violation
from kgweave.ontology.consistency import ConsistencyChecker
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.ontology.reasoner import Role
from kgweave.rdf.literals import parse_xsd_value
from kgweave.rdf.terms import format_term
from kgweave.utils.arrays import IntArray, group_indices


def find_violations(graph: KnowledgeGraph, max_count: int | None = None) -> list[Violation]:
    """Return the sorted violations, one per triple and axiom. The search stops at `max_count`."""
    if not graph.ontology.axioms.can_refute:
        return []
    extended_graph, stated_objects = _convert_literals_to_entities(graph)
    checker = ConsistencyChecker(extended_graph)
    violations = sorted(
        violation._replace(object=extended_graph.entities[stated_objects[row]])
        for row, violation in islice(checker.iterate_violations(extended_graph.triples), max_count)
    )
    return list({(*violation[:3], violation.axiom): violation for violation in violations}.values())


def find_functional_conflicts(
    graph: KnowledgeGraph,
) -> dict[tuple[str, Role], tuple[str, set[str]]]:
    """Find the entities that have several values for a functional role.

    Return by entity IRI and role a predicate that states the values, and the values in N-Triples
    syntax.
    """
    extended_graph, stated_objects = _convert_literals_to_entities(graph)
    # By entity and role: the predicate, and the first stated form of each value.
    role_values: dict[tuple[int, Role], tuple[str, dict[int, int]]] = {}
    for relation, rows in group_indices(extended_graph.triples[:, 1]):
        heads, _, tails = extended_graph.triples[rows].T.tolist()
        iri = extended_graph.relations[relation]
        for is_inverse, columns in (
            (False, (heads, tails, stated_objects[rows])),
            (True, (tails, heads, heads)),
        ):
            for role in graph.ontology.get_functional_superroles(Role(iri, is_inverse)):
                predicate = role.name if is_inverse else iri
                for entity, value, stated_form in zip(*columns, strict=True):
                    _, forms = role_values.setdefault((entity, role), (predicate, {}))
                    forms.setdefault(value, stated_form)
    terms = extended_graph.entities
    return {
        (terms[entity], role): (predicate, {format_term(terms[form]) for form in forms.values()})
        for (entity, role), (predicate, forms) in role_values.items()
        if len(forms) > 1
    }


def _convert_literals_to_entities(graph: KnowledgeGraph) -> tuple[KnowledgeGraph, IntArray]:
    """Return a graph whose n triples include the attributes, and their stated objects, shape (n,).

    Each literal becomes an entity. A triple refers to the first literal with the same XSD value,
    and its stated object is the literal as the source writes it.
    """
    literal_ids, literal_indices = np.unique(graph.attributes[:, 2], return_inverse=True)
    literals = [graph.literals[literal_id] for literal_id in literal_ids.tolist()]
    index_by_value: dict[Hashable, int] = {}
    representatives = np.array(
        [
            index_by_value.setdefault(parse_xsd_value(literal), index)
            for index, literal in enumerate(literals)
        ],
        dtype=int,
    )
    relations = list(dict.fromkeys(graph.relations + graph.attribute_names))
    relation_ids = np.array([relations.index(iri) for iri in graph.attribute_names], dtype=int)
    subjects, attributes, _ = graph.attributes.T
    value_triples = np.column_stack(
        [subjects, relation_ids[attributes], len(graph) + representatives[literal_indices]]
    )
    triples, first_rows = np.unique(
        np.concatenate([graph.triples, value_triples]), axis=0, return_index=True
    )
    stated_objects = np.concatenate([graph.triples[:, 2], len(graph) + literal_indices])[first_rows]
    extended_graph = KnowledgeGraph.from_facts(
        name=graph.name,
        ontology=graph.ontology,
        entities=[*graph.entities, *map(format_term, literals)],
        relations=relations,
        triples=triples,
        classes=graph.classes,
        aliases=graph.aliases,
    )
    return extended_graph, stated_objects
