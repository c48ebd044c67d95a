"""The facts of each source of a trace, and their union over the linked entities and relations."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from kgweave.ontology.entity_kinds import EntityKind
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.ontology.reasoner import Ontology
from kgweave.rdf.vocabulary import HIERARCHY, TYPE
from kgweave.records.completion import SourceMapping
from kgweave.records.trace import MatchTrace, PropertyCategory, SourceSnapshot
from kgweave.utils.arrays import BoolArray, IntArray, sort_unique_rows

_MIN_SHARED_FACTS = 3
_MIN_AGREEMENT = 0.1
"""Two incomplete sources share only a part of the facts of one relation."""


def build_fact_graphs(trace: MatchTrace) -> list[KnowledgeGraph]:
    """Return for each source its triples between entities, with the entity IDs of the trace."""
    ontology = Ontology(trace.axioms)
    return [_build_fact_graph(snapshot, ontology) for snapshot in trace.snapshots]


def map_sources(trace: MatchTrace, graphs: Sequence[KnowledgeGraph]) -> list[SourceMapping]:
    """Give linked entities one node, and corresponding relations one fused relation."""
    confidences = [np.zeros(len(graph), np.float32) for graph in graphs]
    for source_pair, pair_trace in trace.source_pairs.items():
        for source, entities in zip(source_pair, pair_trace.links, strict=True):
            mask = pair_trace.is_asserted
            np.maximum.at(confidences[source], entities[mask], pair_trace.link_confidence[mask])
    return [
        SourceMapping(labels.astype(np.int32), np.where(confidence, confidence, 1), *relations)
        for labels, confidence, relations in zip(
            trace.cluster_labels, confidences, _merge_relations(trace, graphs), strict=True
        )
    ]


def map_triples(triples: IntArray, mapping: SourceMapping) -> IntArray:
    """Convert (n, 3) triples of a source to fused nodes and relations."""
    heads, tails = mapping.nodes[triples[:, 0]], mapping.nodes[triples[:, 2]]
    relations, is_inverse = np.divmod(mapping.roles[triples[:, 1]], 2)
    columns = np.where(is_inverse, tails, heads), relations, np.where(is_inverse, heads, tails)
    return np.column_stack(columns).astype(np.int64)


def fuse_graphs(
    graphs: Sequence[KnowledgeGraph], mappings: Sequence[SourceMapping]
) -> KnowledgeGraph:
    """Return the union. A node or a relation has its IRI in the first source that has it."""
    entities = np.empty(max(int(m.nodes.max()) for m in mappings) + 1, dtype=object)
    relations = np.empty(max(int(m.roles.max()) for m in mappings) // 2 + 1, dtype=object)
    is_class, aliases = np.zeros(len(entities), dtype=bool), defaultdict(list)
    for graph, (nodes, _, roles, _) in zip(graphs[::-1], mappings[::-1], strict=True):
        entities[nodes], is_class[nodes[graph.classes]] = graph.entities, True
        is_forward = roles % 2 == 0
        relations[roles[is_forward] // 2] = np.array(graph.relations, dtype=object)[is_forward]
        for class_id in graph.classes.tolist():  # the axioms of every source apply to the class
            aliases[int(nodes[class_id])].append(graph.entities[class_id])
    triples = [map_triples(g.triples, m) for g, m in zip(graphs, mappings, strict=True)]
    return KnowledgeGraph.from_facts(
        name="the linked sources",
        ontology=graphs[0].ontology,
        entities=entities.tolist(),
        relations=relations.tolist(),
        triples=sort_unique_rows(np.concatenate(triples)),
        classes=np.flatnonzero(is_class),
        aliases=dict(aliases),
    )


def _build_fact_graph(snapshot: SourceSnapshot, ontology: Ontology) -> KnowledgeGraph:
    terms = list(snapshot.graph.terms)
    entities = [
        terms[term] if term >= 0 else f"_:superclass{entity}"
        for entity, term in enumerate(snapshot.term_ids.tolist())
    ]
    aliases = defaultdict(list)
    for term, entity in zip(terms, snapshot.entity_ids.tolist(), strict=True):
        if entity >= 0 and term != entities[entity]:
            aliases[entity].append(term)
    relation_ids, path_relations = {TYPE: 0}, np.full(len(snapshot.paths), -1)
    for index, (category, (iri, *_)) in enumerate(snapshot.paths):
        if category in (PropertyCategory.TYPE, PropertyCategory.EDGE) and iri not in HIERARCHY:
            path_relations[index] = relation_ids.setdefault(iri, len(relation_ids))
    heads, paths, tails = snapshot.statements.T
    triples = np.column_stack([heads, path_relations[paths], tails])
    is_fact = (triples[:, 1] >= 0) & (snapshot.kinds[heads] == EntityKind.INDIVIDUAL)
    graph = KnowledgeGraph.from_facts(
        name=snapshot.name,
        ontology=ontology,
        entities=entities,
        relations=list(relation_ids),
        triples=sort_unique_rows(triples[is_fact].astype(np.int64)),
        classes=np.flatnonzero(snapshot.kinds == EntityKind.CLASS),
        aliases=dict(aliases),
    )
    graph.kinds[:] = snapshot.kinds
    return graph


def _merge_relations(
    trace: MatchTrace, graphs: Sequence[KnowledgeGraph]
) -> list[tuple[IntArray, BoolArray]]:
    """Return `SourceMapping.roles` and `is_learned` for each source.

    Equal IRIs are one relation. Then linked properties merge, and then those that share the most
    facts, unless that would merge two relations of one source.
    """
    groups: dict[str, dict[str, bool]] = {iri: {iri: False} for g in graphs for iri in g.relations}
    """By IRI, the members of its group, and whether each is the inverse of the first one."""
    sources = defaultdict(set)
    for index, graph in enumerate(graphs):
        for iri in graph.relations:
            sources[iri].add(index)
    learned_iris: set[str] = set()
    for shared_count, left, right, is_inverse in _list_correspondences(trace, graphs):
        if left in groups and right in groups:
            left_group, right_group = groups[left], groups[right]
            used_sources = (
                {i for iri in group for i in sources[iri]} for group in (left_group, right_group)
            )
            if set.isdisjoint(*used_sources):
                is_flipped = left_group[left] ^ right_group[right] ^ is_inverse
                left_group |= {iri: flag ^ is_flipped for iri, flag in right_group.items()}
                groups |= dict.fromkeys(right_group, left_group)
                if shared_count < np.inf:
                    learned_iris.update(left_group)
    ids: dict[int, int] = {}
    roles = {
        iri: 2 * ids.setdefault(id(group), len(ids)) + group[iri] for iri, group in groups.items()
    }
    return [
        (
            np.array([roles[iri] for iri in graph.relations], dtype=np.int32),
            np.array([iri in learned_iris for iri in graph.relations]),
        )
        for graph in graphs
    ]


def _list_correspondences(
    trace: MatchTrace, graphs: Sequence[KnowledgeGraph]
) -> list[tuple[float, str, str, bool]]:
    """Return a count of shared facts, two relations, and whether one is the other's inverse.

    The count is infinite for a link or an axiom. The largest comes first.
    """
    rows = []
    for (first, second), pair_trace in trace.source_pairs.items():
        links = pair_trace.links.take(pair_trace.is_asserted)
        links = links.take(graphs[first].kinds[links.left] == EntityKind.PROPERTY)
        for left, right in np.transpose(links).tolist():
            rows.append(
                (np.inf, graphs[first].entities[left], graphs[second].entities[right], False)
            )
        for item in pair_trace.candidates.correspondences:
            shared_count = item.confidence * item.support
            is_supported = shared_count >= _MIN_SHARED_FACTS and item.confidence >= _MIN_AGREEMENT
            if item.kind == "relation" and is_supported:
                rows.append((shared_count, item.left, item.right, item.is_inverse))
    rows += [(np.inf, left, right, True) for left, right in trace.axioms.inverse]
    subproperties = trace.axioms.subproperty
    rows += [(np.inf, a, b, False) for a, b in subproperties if (b, a) in subproperties]
    return sorted(rows, reverse=True)
