"""Decide which entities a merge joins, from the links of a run and further decisions."""

from collections.abc import Hashable

import numpy as np

from kgweave.rdf.iris import IriPair
from kgweave.records.clusters import Clusters, MergeRule
from kgweave.records.decisions import ReviewDecisions, find_entity_pairs
from kgweave.records.pairs import EntityPair, EntityRef, list_entity_pairs
from kgweave.records.trace import MatchTrace
from kgweave.utils.arrays import IntArray
from kgweave.utils.components import label_components


def label_merged_clusters(
    trace: MatchTrace, decisions: ReviewDecisions, min_confidence: float
) -> tuple[list[IntArray], list[IriPair]]:
    """Return a label for each source and entity ID, and the decisions that could not be applied.

    Accepted links come first. A link that would imply a rejected one is skipped.
    """
    is_one_source = len(trace.sources) == 1
    entity_pairs = {
        iris: [
            (left, right)
            for left, right in find_entity_pairs(
                iris, trace.find_entity_refs, is_one_source=is_one_source
            )
            if trace.get_kind(left) == trace.get_kind(right)
        ]
        for iris in decisions
    }
    rejected = {pair for iris in decisions if not decisions[iris] for pair in entity_pairs[iris]}
    clusters = Clusters(_create_merge_rule(trace, rejected))
    unused_decisions = [iris for iris in decisions if not entity_pairs[iris]]
    for iris in sorted(iris for iris in decisions if decisions[iris] and entity_pairs[iris]):
        # An IRI is replaced in every source that has it, so all those entities join the cluster.
        refs = (ref for iri in iris for ref in trace.find_entity_refs(iri))
        members = sorted({member for ref in refs for member in clusters.get_cluster(ref)})
        member_set = set(members)
        if not any(member_set.issuperset(pair) for pair in rejected):
            clusters.add_cluster(members, has_links=False)
        else:
            unused_decisions.append(iris)

    # Only the links in a cluster with a decision can be refused.
    offsets, edges = np.cumsum([0, *map(len, trace.cluster_labels)]), []
    reviewed = (ref for iris in decisions for iri in iris for ref in trace.find_entity_refs(iri))
    reviewed_labels = [trace.cluster_labels[source][entity] for source, entity in reviewed]
    checked_links: list[tuple[float, EntityPair]] = []
    for source_pair, pair_trace in trace.source_pairs.items():
        links, confidence = pair_trace.links, pair_trace.link_confidence
        mask = pair_trace.is_asserted & (confidence >= min_confidence)
        mask &= trace.is_public(source_pair, links)
        is_checked = mask & np.isin(
            trace.cluster_labels[source_pair[0]][links.left], reviewed_labels
        )
        edges.append(np.column_stack(links.take(mask & ~is_checked)) + offsets[list(source_pair)])
        pairs = list_entity_pairs({source_pair: links.take(is_checked)})
        checked_links += zip(confidence[is_checked].tolist(), pairs, strict=True)
    for value, pair in sorted(checked_links, key=lambda link: -link[0]):
        if pair not in rejected and clusters.propose_merge(*pair):
            clusters.add_link(*pair, value)
    edges.append(clusters.list_edges(offsets))
    labels = label_components(np.concatenate(edges), offsets[-1])
    return np.split(labels, offsets[1:-1]), unused_decisions


def _create_merge_rule(trace: MatchTrace, rejected: set[EntityPair]) -> MergeRule:
    """With several sources, two entities of one may be joined only if the run has joined them."""
    reviewed = {member for pair in rejected for member in pair}

    def get_group(member: EntityRef) -> int:
        return trace.cluster_labels[member.source][member.entity] if trace.sources[1:] else 0

    def is_allowed(left: EntityRef, right: EntityRef) -> bool:
        is_compatible = left.source != right.source or get_group(left) == get_group(right)
        return is_compatible and (left, right) not in rejected

    def get_signature(member: EntityRef) -> Hashable:
        return member.source, get_group(member), member.entity if member in reviewed else -1

    return MergeRule(is_allowed, get_signature)
