"""Fold the nodes that only hold data about another entity into that entity.

These are label nodes, reified statements, redirect stubs and deprecated terms. The folded graph
keeps all entity and literal IDs.
"""

import re
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kgweave.ontology.entity_kinds import EntityKind
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.preprocessing.property_hints import Hint, PropertyHints
from kgweave.rdf.iris import get_local_name
from kgweave.rdf.literals import normalize_text
from kgweave.rdf.vocabulary import OWL, RDF, SKOS
from kgweave.records.statistics import Statistics
from kgweave.utils.arrays import BoolArray, IntArray, as_int_matrix, sort_unique_rows
from kgweave.utils.hashing import hash_texts
from kgweave.utils.string_columns import mark_prefixed

_LITERAL_FORM = "http://www.w3.org/2008/05/skos-xl#literalForm"
_WIKIBASE_CLAIM = re.compile(r".*/prop/P\d+")
_WIKIBASE_STATEMENT_VALUE = re.compile(r"(.*/prop/)statement/(P\d+)")
_WIKIBASE_DETAIL = re.compile(r".*/prop/(statement|qualifier|reference)/value.*|.*#wasDerivedFrom")
_OBSOLETE_CLASS = re.compile(r"(obsolete|deprecated)[-_]?(class|property|concept|term)?", re.I)
_ADDRESS_SCHEMES = ("mailto:", "tel:")
_MAX_SHARED_LABEL_FRACTION = 0.05
_MAX_REDIRECT_HOPS = 4


@dataclass(frozen=True, eq=False)
class FoldedGraph:
    graph: KnowledgeGraph
    is_auxiliary: BoolArray
    """By entity ID, the nodes that must never be linked."""
    is_address: BoolArray
    """By entity ID, the web, mail and phone addresses that the graph only points to. They are
    auxiliary: two addresses are never the same entity, even if they have the same owner."""


def fold_auxiliary_nodes(
    graph: KnowledgeGraph, hints: PropertyHints, statistics: Statistics
) -> FoldedGraph:
    if not (len(graph.edges) or _mark_deprecated(graph).any()):  # each kind of node has an edge
        return FoldedGraph(graph, *np.zeros((2, len(graph)), dtype=bool))
    is_address = _find_addresses(graph, hints)
    is_auxiliary = is_address | _find_geometries(graph, hints)
    fold_label_nodes = partial(_fold_label_nodes, statistics=statistics)
    for fold in (fold_label_nodes, _fold_reifications, _fold_wikibase_claims, _fold_superseded):
        graph, is_folded = fold(graph, hints)
        is_auxiliary |= is_folded
    return FoldedGraph(graph, is_auxiliary, is_address)


def mark_described(graph: KnowledgeGraph) -> BoolArray:
    """Mark the entities that are the subject of a fact, a value or a schema edge."""
    mask = np.zeros(len(graph), dtype=bool)
    for rows in (graph.triples, graph.attributes, graph.schema_triples):
        mask[rows[:, 0]] = True
    return mask


def _find_addresses(graph: KnowledgeGraph, hints: PropertyHints) -> BoolArray:
    is_address = mark_prefixed(graph.entities, *_ADDRESS_SCHEMES)
    is_address_edge = hints.mark_properties(graph.relations, Hint.ADDRESS)[graph.triples[:, 1]]
    is_address[graph.triples[is_address_edge, 2]] = True
    return is_address & ~mark_described(graph) & (graph.kinds == EntityKind.INDIVIDUAL)


def _find_geometries(graph: KnowledgeGraph, hints: PropertyHints) -> BoolArray:
    """Mark the leaves that one entity points to, and that have only coordinates."""
    is_coordinate = hints.mark_properties(
        graph.attribute_names, Hint.LATITUDE, Hint.LONGITUDE, Hint.POINT
    )[graph.attributes[:, 1]]
    mask = _mark_nodes(graph, graph.attributes[is_coordinate, 0])
    mask[graph.attributes[~is_coordinate, 0]] = mask[graph.edges[:, 0]] = False
    return mask & (np.bincount(graph.triples[:, 2], minlength=len(graph)) == 1)


def _fold_label_nodes(
    graph: KnowledgeGraph, hints: PropertyHints, statistics: Statistics
) -> tuple[KnowledgeGraph, BoolArray]:
    """Turn `entity relation node . node literalForm text` into `entity relation text`."""
    triples, attributes = graph.triples, graph.attributes
    edges = triples[hints.mark_properties(graph.relations, Hint.ANY_NAME)[triples[:, 1]]]
    in_degrees = np.bincount(triples[:, 2], minlength=len(graph))
    # A record label or a job title is an entity of its own, which many subjects share.
    relation_count = len(graph.relations)
    shared_counts = np.bincount(edges[:, 1], in_degrees[edges[:, 2]] > 1, relation_count)
    edge_counts = np.bincount(edges[:, 1], minlength=relation_count)
    is_label_relation = statistics.keep_rows(
        "label relations",
        hash_texts(graph.relations),
        lambda: shared_counts <= _MAX_SHARED_LABEL_FRACTION * edge_counts,
        default=True,
    )
    is_leaf = (np.bincount(attributes[:, 0], minlength=len(graph)) == 1) & (in_degrees == 1)
    is_leaf[graph.edges[:, 0]] = False
    is_label_node = is_leaf & _mark_nodes(graph, edges[is_label_relation[edges[:, 1]], 2])

    texts = attributes[is_label_node[attributes[:, 0]]]
    texts = np.concatenate([texts, _select_rows(attributes, graph.attribute_names, _LITERAL_FORM)])
    literal_ids = np.full(len(graph), -1)
    literal_ids[texts[:, 0]] = texts[:, 2]
    is_label_node = literal_ids >= 0
    edges = edges[is_label_node[edges[:, 2]]]
    values = [(h, graph.relations[r], literal_ids[t]) for h, r, t in edges.tolist()]
    return _rewrite_graph(graph, is_label_node, [], values), is_label_node


def _fold_reifications(
    graph: KnowledgeGraph, hints: PropertyHints
) -> tuple[KnowledgeGraph, BoolArray]:
    """Replace each `rdf:Statement` with the triple that it describes."""
    subjects, predicates, objects = (
        dict(_select_rows(graph.triples, graph.relations, RDF + name)[:, ::2].tolist())
        for name in ("subject", "predicate", "object")
    )
    literals = _select_rows(graph.attributes, graph.attribute_names, RDF + "object")[:, ::2]
    edges, values = (
        [
            (subjects[node], graph.entities[predicates[node]], target)
            for node, target in targets
            if node in subjects and node in predicates
        ]
        for targets in (objects.items(), literals.tolist())
    )
    is_statement = _mark_nodes(graph, list(subjects))
    return _rewrite_graph(graph, is_statement, edges, values), is_statement


def _fold_wikibase_claims(
    graph: KnowledgeGraph, hints: PropertyHints
) -> tuple[KnowledgeGraph, BoolArray]:
    """Replace `item p:P1 node . node ps:P1 value` with `item wdt:P1 value`."""
    is_claim, is_detail = (
        np.array([bool(pattern.fullmatch(iri)) for iri in graph.relations])[graph.triples[:, 1]]
        for pattern in (_WIKIBASE_CLAIM, _WIKIBASE_DETAIL)
    )
    owners = np.full(len(graph), -1)
    owners[graph.triples[is_claim, 2]] = graph.triples[is_claim, 0]
    is_statement = np.zeros(len(graph), dtype=bool)
    additions = []
    for rows, iris in ((graph.triples, graph.relations), (graph.attributes, graph.attribute_names)):
        matches = list(map(_WIKIBASE_STATEMENT_VALUE.fullmatch, iris))
        direct_iris = {i: match.expand(r"\1direct/\2") for i, match in enumerate(matches) if match}
        rows = rows[np.isin(rows[:, 1], list(direct_iris)) & (owners[rows[:, 0]] >= 0)]
        is_statement[rows[:, 0]] = True
        additions.append(
            [(owners[node], direct_iris[p], value) for node, p, value in rows.tolist()]
        )
    for _ in ("values and references", "the values of references"):
        is_statement[graph.triples[is_detail & is_statement[graph.triples[:, 0]], 2]] = True
    return _rewrite_graph(graph, is_statement, *additions), is_statement


def _fold_superseded(
    graph: KnowledgeGraph, hints: PropertyHints
) -> tuple[KnowledgeGraph, BoolArray]:
    """Give the names and the incoming edges of a redirect or a deprecated term to its successor.

    A deprecated term without a stated replacement yields to a current term of the same name.
    """
    triples, attributes = graph.triples, graph.attributes
    is_deprecated = _mark_deprecated(graph)
    is_redirect, is_replacement = (
        hints.mark_properties(graph.relations, hint)[triples[:, 1]]
        for hint in (Hint.REDIRECT, Hint.REPLACEMENT)
    )
    edges = triples[is_redirect | (is_replacement & is_deprecated[triples[:, 0]])]
    edges = edges[mark_described(graph)[edges[:, 2]]]
    is_name = hints.mark_properties(graph.attribute_names, Hint.OWN_NAME)
    names = attributes[is_name[attributes[:, 1]]]
    successors = np.arange(len(graph))
    if is_deprecated.any():
        rows = [(e, normalize_text(graph.literals.values[text])) for e, _, text in names.tolist()]
        current_terms = {name: entity for entity, name in rows if not is_deprecated[entity]}
        for entity, name in rows:
            if is_deprecated[entity] and name in current_terms:
                successors[entity] = current_terms[name]
    successors[edges[:, 0]] = edges[:, 2]
    for _ in range(_MAX_REDIRECT_HOPS):
        successors = successors[successors]
    is_stub = successors != np.arange(len(graph))
    is_stub &= ~is_stub[successors]  # a cycle of redirects has no successor

    incoming = triples[is_stub[triples[:, 2]] & ~is_stub[triples[:, 0]]]
    new_edges = [(h, graph.relations[r], successors[t]) for h, r, t in incoming.tolist()]
    stub_names = names[is_stub[names[:, 0]]].tolist()
    values = [(successors[stub], SKOS + "altLabel", text) for stub, _, text in stub_names]
    return _rewrite_graph(graph, is_stub, new_edges, values), is_stub


def _mark_deprecated(graph: KnowledgeGraph) -> BoolArray:
    """Mark the terms with `owl:deprecated true`, and those in or below a class for such terms."""
    flags = _select_rows(graph.attributes, graph.attribute_names, OWL + "deprecated").tolist()
    terms = [e for e, _, flag in flags if graph.literals.values[flag].lower() in ("true", "1")]
    classes = graph.classes.tolist()
    markers = [c for c in classes if _OBSOLETE_CLASS.fullmatch(get_local_name(graph.entities[c]))]
    mask = _mark_nodes(graph, terms)
    for rows in (graph.triples, graph.schema_triples):
        mask[rows[np.isin(rows[:, 2], markers), 0]] = True
    return mask


def _mark_nodes(graph: KnowledgeGraph, entity_ids: IntArray | list[int]) -> BoolArray:
    mask = np.zeros(len(graph), dtype=bool)
    mask[entity_ids] = True
    return mask


def _select_rows(rows: IntArray, iris: list[str], iri: str) -> IntArray:
    """Return the rows whose property, an index into `iris`, is `iri`."""
    return rows[rows[:, 1] == iris.index(iri)] if iri in iris else rows[:0]


def _rewrite_graph(
    graph: KnowledgeGraph,
    is_removed: BoolArray,
    edges: list[tuple[int, str, int]],
    values: list[tuple[int, str, int]],
) -> KnowledgeGraph:
    """Add statements, each a subject, a property IRI and a target, and remove some nodes' own."""
    if not is_removed.any():
        return graph

    def add_rows(
        rows: IntArray, iris: list[str], additions: list[tuple[int, str, int]]
    ) -> tuple[IntArray, list[str]]:
        indices = {iri: index for index, iri in enumerate(iris)}
        new_rows = [(s, indices.setdefault(iri, len(indices)), o) for s, iri, o in additions]
        rows = np.concatenate([rows, as_int_matrix(new_rows, 3)], dtype=np.int32)
        return sort_unique_rows(rows[~is_removed[rows[:, 0]]]), list(indices)

    triples, relations = add_rows(graph.triples, graph.relations, edges)
    attributes, attribute_names = add_rows(graph.attributes, graph.attribute_names, values)
    return replace(
        graph,
        triples=triples[~is_removed[triples[:, 2]]],
        relations=relations,
        attributes=attributes,
        attribute_names=attribute_names,
        schema_triples=graph.schema_triples[~is_removed[graph.schema_triples[:, ::2]].any(axis=1)],
    )
