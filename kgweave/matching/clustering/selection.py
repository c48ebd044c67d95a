"""Of the likely links, keep a set that can all be true together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kgweave.matching.clustering.linkage import select_cohesive_links
from kgweave.matching.constraints.link_constraints import LinkConstraints
from kgweave.records.clusters import Cluster, Clusters
from kgweave.records.pairs import (
    EntityPair,
    Links,
    Pairs,
    group_by_sources,
    list_entity_pairs,
    merge_links,
)
from kgweave.utils.arrays import BoolArray, IntArray
from kgweave.utils.components import label_components

_Confidences = dict[EntityPair, float]

_MAX_RETRIES = 30
_MAX_RETRIED_MERGES = 50_000


class Selection(NamedTuple):
    clusters: Clusters
    """The anchors, and the links that had to be checked against others."""
    isolated: Links
    """The links whose entities have no other. In a large job, these are nearly all."""

    def collect_links(self) -> Links:
        return merge_links(self.isolated, group_by_sources(self.clusters.confidence))

    def list_clusters(self) -> list[Cluster]:
        pairs = {source_pair: scored.pairs for source_pair, scored in self.isolated.items()}
        return [*self.clusters, *list_entity_pairs(pairs)]

    def label_entities(self, entity_counts: Sequence[int]) -> list[IntArray]:
        """Return for each source and entity ID a label that the members of a cluster share."""
        offsets = np.cumsum([0, *entity_counts])
        edges = [self.clusters.list_edges(offsets)]
        edges += [offsets[list(key)] + np.column_stack(s.pairs) for key, s in self.isolated.items()]
        return np.split(label_components(np.concatenate(edges), offsets[-1]), offsets[1:-1])


def select_consistent_links(
    scored_pairs: Links,
    threshold: float,
    anchors: Clusters,
    constraints: LinkConstraints,
    entity_counts: list[int],
) -> Selection:
    """Return the anchors and a consistent set of the pairs that reach `threshold`."""
    likely = {key: s.take(s.probability >= threshold) for key, s in scored_pairs.items()}
    is_involved = _mark_involved(likely, anchors, entity_counts, constraints.relates_links)

    def mark_involved(source_pair: tuple[int, int], pairs: Pairs) -> BoolArray:
        return pairs.is_both_flagged((is_involved[source_pair[0]], is_involved[source_pair[1]]))

    involved = {key: s.take(mark_involved(key, s.pairs)) for key, s in scored_pairs.items()}
    cohesive = select_cohesive_links(involved, anchors, entity_counts, threshold)
    confidences = zip(
        list_entity_pairs({key: scored.pairs for key, scored in cohesive.items()}),
        (value for scored in cohesive.values() for value in scored.probability.tolist()),
        strict=True,
    )
    isolated = {key: s.take(~mark_involved(key, s.pairs)) for key, s in likely.items()}
    return Selection(
        _select_clusters(dict(confidences), anchors, constraints), merge_links({}, isolated)
    )


def _mark_involved(
    links: Links, anchors: Clusters, entity_counts: list[int], are_links_related: bool
) -> list[BoolArray]:
    """Mark for each source the entities of the anchors, and of the links that are not isolated."""
    degrees = [np.zeros(count, np.int32) for count in entity_counts]
    for source, entity in (member for cluster in anchors for member in cluster):
        degrees[source][entity] = 2
    for (first, second), (pairs, _) in links.items():
        weight = 2 if are_links_related or first == second else 1
        for source, entities in zip((first, second), pairs, strict=True):
            degrees[source] += weight * np.bincount(entities, minlength=entity_counts[source])
    masks = [counts > 1 for counts in degrees]
    for (first, second), (pairs, _) in links.items():
        left, right = pairs.take(pairs.is_either_flagged((degrees[first] > 1, degrees[second] > 1)))
        masks[first][left] = masks[second][right] = True
    return masks


def _select_clusters(
    links: _Confidences, anchors: Clusters, constraints: LinkConstraints
) -> Clusters:
    """Add `links` to a copy of `anchors`, in descending order of confidence.

    One false link can contradict several true ones that each have a lower confidence. So a link
    that the axioms refuse is tried again first, and stays there if the result is better.
    """
    order = sorted(links, key=links.__getitem__, reverse=True)
    best, refused = _merge_in_order(order, links, anchors, constraints)
    retry_count = min(
        _MAX_RETRIES, _MAX_RETRIED_MERGES // (len(order) + len(anchors.confidence) + 1)
    )
    for link in refused[:retry_count]:
        if link not in best.confidence:
            other_order = [link, *(other for other in order if other != link)]
            clusters, _ = _merge_in_order(other_order, links, anchors, constraints)
            if _compute_expected_gain(clusters) > _compute_expected_gain(best):
                best, order = clusters, other_order
    return best


def _merge_in_order(
    order: Sequence[EntityPair],
    links: _Confidences,
    anchors: Clusters,
    constraints: LinkConstraints,
) -> tuple[Clusters, list[EntityPair]]:
    """Also return the links that the axioms refuse."""
    clusters, accept_cluster, refused = anchors.copy(), constraints.create_cluster_check(), []
    for cluster in sorted(clusters):
        accept_cluster(cluster)
    for link in order:
        if merged := clusters.propose_merge(*link):
            if accept_cluster(merged):
                clusters.add_link(*link, links[link])
            else:
                refused.append(link)
    return clusters, refused


def _compute_expected_gain(clusters: Clusters) -> float:
    """Return the expected number of true links minus that of false ones."""
    return sum(2 * confidence - 1 for confidence in clusters.confidence.values())
