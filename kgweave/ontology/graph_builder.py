"""Partition the terms and triples of an RDF graph into entities, facts and schema."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from kgweave.ontology.axiom_reader import ClassExpressions
from kgweave.ontology.entity_kinds import EntityKind
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.ontology.reasoner import Ontology
from kgweave.rdf.graph import Graph
from kgweave.rdf.terms import is_blank
from kgweave.rdf.vocabulary import (
    BUILT_IN,
    DIFFERENT_FROM,
    EQUIVALENT_CLASS,
    HIERARCHY,
    IDENTITY,
    OWL,
    RDF,
    RDFS,
    SAME_AS,
    TYPE,
)
from kgweave.utils.arrays import (
    BoolArray,
    IntArray,
    as_int_matrix,
    select_rows,
    sort_unique_rows,
    split_into_blocks,
)
from kgweave.utils.components import label_components
from kgweave.utils.mapped_arrays import allocate_array
from kgweave.utils.string_columns import concatenate_strings, select_strings

_SUBCLASS_OF = RDFS + "subClassOf"
_LINK_PREDICATES = (*IDENTITY, DIFFERENT_FROM)


def build_knowledge_graph(graph: Graph, ontology: Ontology) -> KnowledgeGraph:
    """Return the entities, facts and schema edges of `graph`.

    Terms that the graph declares `owl:sameAs` each other become one entity with aliases.
    """
    terms, edges = graph.terms, graph.edges
    subjects, predicates, objects = edges.T
    term_kinds = _infer_term_kinds(graph, ontology)
    is_owl_term = _mark_by_prefix(graph, OWL)
    can_be_entity = ~_mark_by_prefix(graph, BUILT_IN) & ~_mark_axiom_nodes(graph, is_owl_term)
    is_hierarchy_edge = _mark_terms(graph, HIERARCHY)[predicates]
    is_fact = ~(is_owl_term | _mark_terms(graph, IDENTITY))[predicates] & ~is_hierarchy_edge
    restriction_edges = _extract_restriction_edges(graph)

    # A term that occurs only in an anchor, or as the target of `owl:imports`, is not an entity.
    is_entity = np.zeros(len(terms), dtype=bool)
    is_entity[subjects[~_mark_terms(graph, _LINK_PREDICATES)[predicates]]] = True
    is_entity[objects[(is_fact | is_hierarchy_edge) & can_be_entity[subjects]]] = True
    is_entity[graph.attributes[:, 0]] = is_entity[graph.attributes[:, 1]] = True
    is_entity[predicates[is_fact]] = True
    is_entity[restriction_edges] = True
    is_entity &= can_be_entity

    representatives = _find_representatives(graph, is_entity)
    is_alias = representatives != np.arange(len(terms))
    local_terms = np.flatnonzero(is_entity & ~is_alias)
    local_entities = terms if len(local_terms) == len(terms) else select_strings(terms, local_terms)
    local_kinds = term_kinds[local_terms]
    classes = [terms[term] for term in local_terms[local_kinds == EntityKind.CLASS].tolist()]
    superclasses = sorted(ontology.find_all_superclasses(classes))
    is_local = np.append(is_entity & ~is_alias, False)
    external_classes = [iri for iri in superclasses if not is_local[graph.find_term_id(iri)]]
    external_kinds = np.full(len(external_classes), EntityKind.CLASS, dtype=np.int8)

    entity_ids = np.full(len(terms), -1, dtype=np.int32)
    entity_ids[local_terms] = np.arange(len(local_terms))
    entity_ids = entity_ids[representatives]
    aliases = defaultdict(list)
    for term in np.flatnonzero(is_alias).tolist():
        if not is_blank(terms[term]):
            aliases[int(entity_ids[term])].append(terms[term])

    def encode_objects(rows: IntArray) -> IntArray:
        """Keep the rows between two entities, and convert their objects to entity IDs."""
        rows = select_rows(rows, (entity_ids[rows[:, 0]] >= 0) & (entity_ids[rows[:, 2]] >= 0))
        return np.column_stack([rows[:, :2], entity_ids[rows[:, 2]]])

    def encode_rows(rows: IntArray, reserved_iris: list[str]) -> tuple[list[str], IntArray]:
        """Convert subjects to entity IDs, and predicates to indices into the returned IRIs."""
        is_used = np.zeros(len(terms), dtype=bool)
        is_used[rows[:, 1]] = True
        row_iris = (terms[term] for term in np.flatnonzero(is_used).tolist())
        iris = reserved_iris + [iri for iri in row_iris if iri not in reserved_iris]
        indices = np.zeros(len(terms), dtype=np.int32)
        for index, iri in enumerate(iris):
            if (term_id := graph.find_term_id(iri)) >= 0:
                indices[term_id] = index
        encoded = allocate_array(rows.shape, rows.dtype)
        for block in split_into_blocks(len(rows)):
            heads, properties, encoded[block, 2] = rows[block].T
            encoded[block, 0], encoded[block, 1] = entity_ids[heads], indices[properties]
        return iris, encoded

    relations, triples = encode_rows(encode_objects(select_rows(edges, is_fact)), [TYPE])
    schema_edges = np.concatenate(
        [edges[is_hierarchy_edge], restriction_edges, _extract_union_edges(graph)]
    )
    schema_relations, schema_triples = encode_rows(encode_objects(schema_edges), list(HIERARCHY))
    has_entity_subject = entity_ids[graph.attributes[:, 0]] >= 0
    attribute_names, attributes = encode_rows(select_rows(graph.attributes, has_entity_subject), [])
    return KnowledgeGraph(
        name=graph.name,
        ontology=ontology,
        entities=concatenate_strings([local_entities, external_classes]).spill_arrays(),
        aliases=dict(aliases),
        local_entity_count=len(local_terms),
        kinds=np.concatenate([local_kinds, external_kinds]),
        range_flags=np.pad(_compute_range_flags(graph)[local_terms], (0, len(external_classes))),
        relations=relations,
        triples=sort_unique_rows(triples) if aliases else triples,
        schema_relations=schema_relations,
        schema_triples=schema_triples,
        attribute_names=attribute_names,
        attributes=attributes,
        literals=graph.literals,
        is_table=len(graph.row_numbers) > 0,
    )


def _find_representatives(graph: Graph, is_entity: BoolArray) -> IntArray:
    """Return for each term the first term of its `owl:sameAs` component, an IRI if possible."""
    links = graph.get_edges(SAME_AS)
    links = links[is_entity[links].all(axis=1)]
    if not len(links):
        return np.arange(len(is_entity))
    component_ids = label_components(links, len(is_entity))
    order = np.argsort(_mark_by_prefix(graph, "_:"), kind="stable")
    return order[np.unique(component_ids[order], return_index=True)[1]][component_ids]


def _compute_range_flags(graph: Graph) -> IntArray:
    """Return `KnowledgeGraph.range_flags` by term ID, from both usage and declarations."""
    instances, types = graph.get_edges(TYPE).T
    flags = np.zeros(len(graph.terms), dtype=np.int8)
    for flag, rows, property_type in (
        (1, graph.edges, OWL + "ObjectProperty"),
        (2, graph.attributes, OWL + "DatatypeProperty"),
    ):
        declared_properties = instances[_mark_terms(graph, [property_type])[types]]
        is_flagged = np.zeros(len(flags), dtype=bool)
        is_flagged[rows[:, 1]] = is_flagged[declared_properties] = True
        flags[is_flagged] |= flag
    return flags


def _extract_restriction_edges(graph: Graph) -> IntArray:
    """Return the term IDs (C, p, D) for each axiom `C SubClassOf p some D`, shape (n, 3)."""
    properties = dict(graph.get_edges(OWL + "onProperty").tolist())
    fillers = dict(graph.get_edges(OWL + "someValuesFrom").tolist())
    inclusions = np.concatenate([graph.get_edges(_SUBCLASS_OF), graph.get_edges(EQUIVALENT_CLASS)])
    rows = [
        (subclass, properties[node], fillers[node])
        for subclass, node in inclusions.tolist()
        if node in properties and node in fillers
    ]
    return as_int_matrix(rows, 3)


def _extract_union_edges(graph: Graph) -> IntArray:
    """Return the term IDs (p, rdfs:domain, C) for each C in a union domain, and so for ranges."""
    expressions = ClassExpressions(graph)
    rows = [
        tuple(map(graph.find_term_id, (property_iri, predicate, member)))
        for predicate in (RDFS + "domain", RDFS + "range")
        for property_iri, node in graph.get_term_pairs(predicate)
        if is_blank(node)
        for member in sorted(expressions.get_class_union(node) or ())
    ]
    return as_int_matrix(rows, 3)


def _mark_by_prefix(graph: Graph, prefix: str | tuple[str, ...]) -> BoolArray:
    """Mark the terms that start with `prefix`, by term ID."""
    mask = np.zeros(len(graph.terms), dtype=bool)
    for start in [prefix] if isinstance(prefix, str) else prefix:
        mask[graph.find_prefix_range(start)] = True
    return mask


def _mark_terms(graph: Graph, iris: Iterable[str]) -> BoolArray:
    """Mark the terms that are among `iris`, by term ID."""
    mask = np.zeros(len(graph.terms), dtype=bool)
    mask[[term_id for term_id in map(graph.find_term_id, iris) if term_id >= 0]] = True
    return mask


def _mark_axiom_nodes(graph: Graph, is_owl_term: BoolArray) -> BoolArray:
    """Mark the blank nodes of restrictions, unions and other OWL constructs, and of their lists."""
    is_blank_node = _mark_by_prefix(graph, "_:")
    subjects, predicates, objects = graph.edges.T
    is_axiom_edge = (is_owl_term & ~_mark_terms(graph, _LINK_PREDICATES))[predicates]
    is_in_axiom = np.zeros(len(graph.terms), dtype=bool)
    is_in_axiom[subjects[is_axiom_edge]] = is_in_axiom[objects[is_axiom_edge]] = True
    if not (is_in_axiom & is_blank_node).any():
        return is_in_axiom & is_blank_node
    rest_edges = graph.get_edges(RDF + "rest")
    list_ids = label_components(rest_edges[is_blank_node[rest_edges[:, 1]]], len(graph.terms))
    return np.isin(list_ids, list_ids[is_in_axiom & is_blank_node]) & is_blank_node


def _infer_term_kinds(graph: Graph, ontology: Ontology) -> IntArray:
    """Return the `EntityKind` of each term. For a punned term, class precedes property."""
    axioms = ontology.axioms
    classes = {iri for pair in axioms.subclass | axioms.disjoint for iri in pair}
    properties = {iri for pair in axioms.subproperty | axioms.inverse for iri in pair}
    for property_iri, union in axioms.domain | axioms.range:
        properties.add(property_iri)
        classes |= union
    property_types = {
        term
        for namespace in (OWL, RDF)
        for term in graph.terms[graph.find_prefix_range(namespace)]
        if term.endswith("Property")
    }
    instances, types = graph.get_edges(TYPE).T

    kinds = np.full(len(graph.terms), EntityKind.INDIVIDUAL, dtype=np.int8)
    kinds[instances[_mark_terms(graph, [OWL + "Ontology"])[types]]] = EntityKind.ONTOLOGY
    kinds[_mark_terms(graph, properties)] = EntityKind.PROPERTY
    kinds[graph.get_edges(OWL + "onProperty")[:, 1]] = EntityKind.PROPERTY
    kinds[graph.edges[:, 1]] = kinds[graph.attributes[:, 1]] = EntityKind.PROPERTY
    kinds[instances[_mark_terms(graph, property_types)[types]]] = EntityKind.PROPERTY
    for predicate in (OWL + "someValuesFrom", OWL + "allValuesFrom", _SUBCLASS_OF):
        kinds[graph.get_edges(predicate)[:, 1]] = EntityKind.CLASS
    kinds[graph.get_edges(_SUBCLASS_OF)[:, 0]] = EntityKind.CLASS
    kinds[_mark_terms(graph, classes)] = kinds[types] = EntityKind.CLASS
    kinds[instances[_mark_terms(graph, [OWL + "Class", RDFS + "Class"])[types]]] = EntityKind.CLASS
    return kinds
