"""Average-linkage clustering, so that no chain of links joins two groups that are unlike."""

import numpy as np
from scipy.special import logit

from kgweave.records.clusters import Clusters
from kgweave.records.pairs import NO_PAIRS, Pairs, ScoredPairs
from kgweave.utils.arrays import (
    FloatArray,
    IntArray,
    encode_ids,
    encode_keys,
    select_top_k_per_group,
    sort_unique,
)
from kgweave.utils.components import label_components
from kgweave.utils.hashing import combine_hashes

_MAX_LOG_ODDS = 20
_MIN_CROSS_SOURCE_LOG_ODDS = -1
"""Two sources may call a thing by unrelated names, and only a third one know both."""


def select_cohesive_links(
    scored_pairs: dict[tuple[int, int], ScoredPairs],
    anchors: Clusters,
    entity_counts: list[int],
    threshold: float,
) -> dict[tuple[int, int], ScoredPairs]:
    """Return by pair of sources the pairs that reach `threshold` and lie within one cluster."""
    offsets = np.cumsum([0, *entity_counts])
    node_pairs = {
        sources: Pairs(*(ids + offsets[s] for ids, s in zip(scored.pairs, sources, strict=True)))
        for sources, scored in scored_pairs.items()
    }
    probability = np.concatenate([scored.probability for scored in scored_pairs.values()])
    min_log_odds = _MIN_CROSS_SOURCE_LOG_ODDS if len(entity_counts) > 1 else -_MAX_LOG_ODDS
    pairs = Pairs.concatenate(*node_pairs.values())
    anchor_pairs = Pairs.from_matrix(anchors.list_edges(offsets))
    nodes = sort_unique(np.concatenate([*pairs, *anchor_pairs]))
    labels = np.zeros(offsets[-1], np.int32)
    labels[nodes] = label_clusters(
        Pairs(*map(nodes.searchsorted, pairs)),
        logit(probability).clip(min_log_odds, _MAX_LOG_ODDS),
        Pairs(*map(nodes.searchsorted, anchor_pairs)),
        len(nodes),
        min(logit(threshold), _MAX_LOG_ODDS),
    )
    return {
        sources: scored.take((scored.probability >= threshold) & (labels[left] == labels[right]))
        for (sources, scored), (left, right) in zip(
            scored_pairs.items(), node_pairs.values(), strict=True
        )
    }


def label_clusters(
    pairs: Pairs, log_odds: FloatArray, anchors: Pairs, node_count: int, threshold: float
) -> IntArray:
    """Return for each node the ID of its cluster. The IDs are consecutive from 0.

    The `anchors` are joined first. Then two clusters merge while the mean log-odds of the `pairs`
    between them reach `threshold`, the highest mean first. In a mean of probabilities, a clear
    conflict between two complete records would count little more than two sparse records do.
    """
    is_link = log_odds >= threshold
    edges = np.column_stack(Pairs.concatenate(pairs.take(is_link), anchors))
    components = label_components(edges, node_count)
    is_internal = components[pairs.left] == components[pairs.right]
    # A component in which every pair is a link is a cluster as it is.
    is_doubtful = np.isin(components, components[pairs.left[is_internal & ~is_link]])
    anchor_groups = label_components(np.column_stack(anchors), node_count)
    mask = is_internal & is_doubtful[pairs.left]
    group_pairs = Pairs(*anchor_groups[np.array(pairs.take(mask))])
    merges = _merge_mutual_best(group_pairs, log_odds[mask], threshold, node_count)
    clusters = label_components(merges, node_count)[anchor_groups]
    labels = np.where(is_doubtful, node_count + clusters, components)
    return encode_ids(labels, 2 * node_count)[1]


def _merge_mutual_best(
    pairs: Pairs, log_odds: FloatArray, threshold: float, node_count: int
) -> IntArray:
    """Return the merges, shape (n, 2).

    Each round merges all clusters that are each other's best. That equals taking the highest mean
    first, because a merged cluster is no closer to a third one than its closer part was.
    """
    sums = np.array([log_odds, np.ones(pairs.size)])
    merges = [NO_PAIRS]
    parents = np.arange(node_count)
    while True:
        mask = pairs.left != pairs.right
        keys, ids = encode_keys(Pairs(np.minimum(*pairs), np.maximum(*pairs)).take(mask).to_keys())
        totals, counts = sums = np.array([np.bincount(ids, row[mask], len(keys)) for row in sums])
        pairs = Pairs(keys >> 32, keys & 0xFFFFFFFF)
        if not len(rows := np.flatnonzero(totals >= threshold * counts)):
            return np.column_stack(Pairs.concatenate(*merges))
        # Ties are broken at random, or a cluster of equal records would grow by one per round.
        rows = rows[np.argsort(combine_hashes(keys[rows], 0))]
        links = pairs.take(rows)
        means = np.repeat(totals[rows] / counts[rows], 2)
        is_best = select_top_k_per_group(np.column_stack(links).ravel(), means, 1).reshape(-1, 2)
        # A cluster with only one neighbor changes no other mean.
        degrees = np.bincount(np.concatenate(pairs))
        is_leaf = degrees[links.left] == 1, degrees[links.right] == 1
        is_merged = is_best[:, 0] & is_best[:, 1] & ~(is_leaf[0] | is_leaf[1])
        merges.append(links.take(is_merged | is_leaf[0] | is_leaf[1]))
        parents[links.right[is_merged]] = links.left[is_merged]
        is_active = np.zeros(node_count, dtype=bool)
        is_active[links.left] = is_active[links.right] = True
        mask = pairs.is_both_flagged((is_active, is_active))  # no other cluster can merge
        mask[rows[is_leaf[0] | is_leaf[1]]] = False
        pairs, sums = Pairs(*(parents[side] for side in pairs.take(mask))), sums[:, mask]
