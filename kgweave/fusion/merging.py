"""Merge the sources of a match trace into one graph with one IRI per cluster."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import filterfalse
from pathlib import Path

import numpy as np

from kgweave.fusion.clustering import label_merged_clusters
from kgweave.ontology.axiom_reader import read_axioms
from kgweave.ontology.axioms import Axioms
from kgweave.ontology.entity_kinds import EntityKind, get_identity_predicate
from kgweave.ontology.graph_builder import build_knowledge_graph
from kgweave.ontology.reasoner import Ontology
from kgweave.ontology.violations import find_functional_conflicts
from kgweave.rdf.graph import Graph, scope_blank_node
from kgweave.rdf.graph_columns import sort_literals
from kgweave.rdf.iris import IriPair, sort_pair
from kgweave.rdf.literal_table import NO_LITERALS, LiteralTable
from kgweave.rdf.names import NameIndex
from kgweave.rdf.terms import STRING, Literal, TripleTerm, is_blank
from kgweave.rdf.vocabulary import IDENTITY, RDFS
from kgweave.records.decisions import ReviewDecisions
from kgweave.records.merged import Conflict, MergeArtifact
from kgweave.records.trace import MatchTrace
from kgweave.utils.arrays import IntArray, encode_ids, sort_unique_rows
from kgweave.utils.mapped_arrays import allocate_array
from kgweave.utils.packed_strings import PackedMapping, PackedStrings
from kgweave.utils.string_columns import convert_strings, mark_prefixed, select_strings
from kgweave.utils.string_ranks import sort_strings

SOURCE_GRAPH_TEMPLATE = "urn:kgweave:source:{}"
_NO_ROWS = np.zeros((0, 3), np.int32)


def merge_sources(
    trace: MatchTrace,
    names: NameIndex,
    *,
    source_priority: Sequence[int],
    decisions: ReviewDecisions,
    min_confidence: float,
    named_graphs: bool,
) -> MergeArtifact:
    """Rewrite each source with one IRI per cluster of linked entities, and combine them.

    Args:
        trace: The sources and their links.
        names: The labels and prefixes of the result.
        source_priority: All source indices. A cluster keeps the IRI of the first source in it.
        decisions: Further review decisions, which override those of the run.
        min_confidence: Links with a lower confidence are not used.
        named_graphs: Whether each source becomes a named graph.
    """
    decisions = trace.decisions | decisions
    labels, unused_decisions = label_merged_clusters(trace, decisions, min_confidence)
    sources = [snapshot.graph.to_graph(snapshot.name) for snapshot in trace.snapshots]
    predicates = [get_identity_predicate(kind) for kind in range(len(EntityKind))]
    term_groups = [_relabel_blank_nodes(graph.terms, n) for n, graph in enumerate(sources)]
    terms, (predicate_ids, *term_ids) = sort_strings([predicates, *term_groups])
    del term_groups
    terms = terms.spill_arrays()
    literals, literal_ids = sort_literals([graph.literals for graph in sources])
    new_ids, kinds = _choose_representatives(trace, labels, source_priority, term_ids, len(terms))
    replaced = np.flatnonzero(new_ids != np.arange(len(terms)))
    replacements = PackedMapping(
        *(select_strings(terms, ids) for ids in (replaced, new_ids[replaced]))
    )
    links = np.column_stack([new_ids[replaced], predicate_ids[kinds[replaced]], replaced])
    link_graph = Graph("the links", terms, literals, sort_unique_rows(links.astype("i4")), _NO_ROWS)
    source_graphs = [
        replace(
            _replace_iris(graph, terms, ids, new_ids, literals, source_literal_ids),
            triple_terms=_rename_triple_terms(graph, index, replacements),
        )
        for index, (graph, ids, source_literal_ids) in enumerate(
            zip(sources, term_ids, literal_ids, strict=True)
        )
    ]
    parts = [*source_graphs, link_graph]
    merged_graph = Graph(
        "the merged graph",
        terms,
        literals,
        _unite_rows([graph.edges for graph in parts]),
        _unite_rows([graph.attributes for graph in parts]),
        {label: triple for graph in parts for label, triple in graph.triple_terms.items()},
    )
    rejected_links = {pair for pair, is_accepted in decisions.items() if not is_accepted}
    return MergeArtifact(
        graphs=_build_dataset(source_graphs, link_graph) if named_graphs else {None: merged_graph},
        replacements=replacements,
        conflicts=_find_new_conflicts(merged_graph, source_graphs, trace.axioms),
        unused_decisions=unused_decisions,
        missing_decisions=[d for d in unused_decisions if not all(map(trace.find_entity_refs, d))],
        still_stated=_list_stated(merged_graph, rejected_links),
        sources=[source_graphs[index].name for index in source_priority],
        names=names,
    )


def _relabel_blank_nodes(terms: Sequence[str], source: int) -> PackedStrings:
    return convert_strings(terms, mark_prefixed(terms, "_:"), partial(scope_blank_node, source))


def _choose_representatives(
    trace: MatchTrace,
    labels: Sequence[IntArray],
    source_priority: Sequence[int],
    term_ids: Sequence[IntArray],
    term_count: int,
) -> tuple[IntArray, IntArray]:
    """Return by joint term ID the term that replaces it, and the `EntityKind` of its cluster.

    `term_ids` has for each source the joint ID of each of its terms.
    """
    sizes = np.bincount(np.concatenate(labels))
    representatives, kinds = np.zeros(len(sizes), np.int32), np.zeros(len(sizes), np.int8)
    for source in reversed(source_priority):  # the last assignment wins
        snapshot = trace.snapshots[source]
        entities = np.flatnonzero(sizes[labels[source]] > 1)[::-1]
        representatives[labels[source][entities]] = term_ids[source][snapshot.term_ids[entities]]
        np.maximum.at(kinds, labels[source][entities], snapshot.kinds[entities])
    new_ids, term_kinds = np.arange(term_count, dtype=np.int32), np.zeros(term_count, np.int8)
    for snapshot, source_labels, ids in zip(trace.snapshots, labels, term_ids, strict=True):
        terms = np.flatnonzero(np.append(sizes[source_labels] > 1, False)[snapshot.entity_ids])
        terms = terms[~mark_prefixed(snapshot.graph.terms, "_:")[terms]]
        clusters = source_labels[snapshot.entity_ids[terms]]
        is_replaced = representatives[clusters] != ids[terms]
        replaced, clusters = ids[terms[is_replaced]], clusters[is_replaced]
        new_ids[replaced], term_kinds[replaced] = representatives[clusters], kinds[clusters]
    return new_ids, term_kinds


def _replace_iris(
    graph: Graph,
    terms: PackedStrings,
    term_ids: IntArray,
    new_ids: IntArray,
    literals: LiteralTable,
    literal_ids: IntArray,
) -> Graph:
    """Express `graph` in the joint `terms` and `literals`, with the terms replaced by `new_ids`.

    An edge within one cluster keeps its terms, or it would become a self-loop.
    """
    stated = term_ids[graph.edges]
    edges, renamed_ids = new_ids[stated], new_ids[term_ids]
    is_internal = (edges[:, 0] == edges[:, 2]) & (stated[:, 0] != stated[:, 2])
    edges[is_internal] = stated[is_internal]
    attributes = allocate_array(graph.attributes.shape, np.int32)
    for column, ids in enumerate((renamed_ids, renamed_ids, literal_ids)):
        attributes[:, column] = ids[graph.attributes[:, column]]
    return Graph(graph.name, terms, literals, sort_unique_rows(edges), sort_unique_rows(attributes))


def _rename_triple_terms(
    graph: Graph, source: int, replacements: Mapping[str, str]
) -> dict[str, TripleTerm]:
    return graph.rename_triple_terms(
        lambda term: (
            scope_blank_node(source, term) if is_blank(term) else replacements.get(term, term)
        )
    )


def _unite_rows(groups: list[IntArray]) -> IntArray:
    rows = allocate_array((sum(map(len, groups)), 3), np.int32)
    return sort_unique_rows(np.concatenate(groups, out=rows))


def _list_stated(graph: Graph, links: set[IriPair]) -> list[IriPair]:
    """Return those of `links` that `graph` states, in sorted order."""
    ids = [graph.find_term_id(iri) for link in links for iri in link]
    edges = graph.edges[np.isin(graph.edges[:, 0], ids) & np.isin(graph.edges[:, 2], ids)]
    stated = replace(graph, edges=edges).get_iri_pairs(*IDENTITY)
    return sorted(links.intersection(sort_pair(*link) for link in stated))


def _build_dataset(source_graphs: Sequence[Graph], link_graph: Graph) -> dict[str | None, Graph]:
    """Put each source into a named graph, and the links and graph labels into the default graph."""
    indices = range(len(source_graphs))
    graph_iris = [SOURCE_GRAPH_TEMPLATE.format(index + 1) for index in indices]
    labels = [Literal(Path(graph.name).name, STRING) for graph in source_graphs]
    attributes = [(index, len(graph_iris), index) for index in indices]
    label_graph = Graph.from_rows("", [*graph_iris, RDFS + "label"], labels, [], attributes)
    dataset: dict[str | None, Graph] = dict(zip(graph_iris, source_graphs, strict=True))
    term_ids, edges = encode_ids(link_graph.edges, len(link_graph.terms))
    terms = select_strings(link_graph.terms, term_ids)
    link_graph = Graph(link_graph.name, terms, NO_LITERALS, edges, _NO_ROWS)
    return dataset | {None: Graph.union("the links", [link_graph, label_graph])}


def _find_new_conflicts(
    merged_graph: Graph, source_graphs: Sequence[Graph], stated_axioms: Axioms
) -> list[Conflict]:
    """Return the functional properties that have more values than in any single source."""
    if not stated_axioms.functional:
        return []
    axioms = stated_axioms | read_axioms([merged_graph])
    ontology = Ontology(
        Axioms(subproperty=axioms.subproperty, inverse=axioms.inverse, functional=axioms.functional)
    )

    def drop_blank_nodes(values: set[str]) -> list[str]:
        """Two blank nodes may denote the same entity, so they do not conflict."""
        return sorted(filterfalse(is_blank, values))

    merged_conflicts, *source_conflicts = (
        find_functional_conflicts(build_knowledge_graph(graph, ontology))
        for graph in (merged_graph, *source_graphs)
    )
    conflicts = {}
    for key, (predicate, all_values) in merged_conflicts.items():
        counts = [len(drop_blank_nodes(c[key][1])) for c in source_conflicts if key in c]
        if len(values := drop_blank_nodes(all_values)) > max([1, *counts]):
            conflicts[key[0], predicate] = values
    return [Conflict(*key, values) for key, values in sorted(conflicts.items())]
