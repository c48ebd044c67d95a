"""Choose which pairs of many sources to match, so that the cost is linear in their number."""

import heapq
import math
from collections import Counter
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from kgweave.preprocessing.profiles import EntityProfiles
from kgweave.records.clusters import Clusters
from kgweave.utils.arrays import BoolArray, sort_unique
from kgweave.utils.hashing import hash_texts

SourcePair = tuple[int, int]

_MAX_KEYS = 30_000


def count_source_pairs(source_count: int) -> int:
    """Count all pairs of up to five sources, and three more pairs for each further source."""
    return min(math.comb(source_count, 2), max(3 * source_count - 5, 0))


def select_source_pairs(profiles: Sequence[EntityProfiles], anchors: Clusters) -> list[SourcePair]:
    """Return the pairs to match. Other links follow through third sources.

    Each next pair is the one that joins the most of the keys that the sources share, and that
    earlier pairs have not joined.
    """
    pairs, budget = list(combinations(range(len(profiles)), 2)), count_source_pairs(len(profiles))
    if len(pairs) == budget:
        return pairs
    has_key = _mark_shared_keys(profiles, anchors)
    components = np.where(has_key, np.arange(len(profiles))[:, None], -1)
    use_counts: Counter[int] = Counter()

    def compute_cost(first: int, second: int) -> tuple[int, float]:
        is_shared = has_key[first] & has_key[second]
        # Once all keys are joined, further pairs should be spread evenly over the sources.
        priority = (is_shared.sum() + 1) / (1 + use_counts[first] + use_counts[second])
        return -int(np.sum(is_shared & (components[first] != components[second]))), -float(priority)

    selected, queue = list[SourcePair](), sorted((compute_cost(*pair), pair) for pair in pairs)
    while len(selected) < budget:
        queued_cost, (first, second) = heapq.heappop(queue)
        if (cost := compute_cost(first, second)) != queued_cost:  # a cost only rises
            heapq.heappush(queue, (cost, (first, second)))
            continue
        selected.append((first, second))
        use_counts.update((first, second))
        is_joined = has_key[first] & has_key[second] & (components == components[second])
        components = np.where(is_joined, components[first], components)
    return sorted(selected)


def _mark_shared_keys(profiles: Sequence[EntityProfiles], anchors: Clusters) -> BoolArray:
    """Shape (sources, keys): whether it has an anchor, or has a name or value exactly once."""
    anchor_texts: list[list[str]] = [[] for _ in profiles]
    for index, cluster in enumerate(sorted(anchors)):
        for member in cluster:
            anchor_texts[member.source].append(f"#{index}")
    keys_by_source = []
    for source, texts in zip(profiles, anchor_texts, strict=True):
        blocks = [hash_texts(texts)]
        for hashes in (source.name_hashes, source.value_hashes[source.value_triples[:, 2]]):
            values, counts = np.unique(hashes, return_counts=True)
            blocks.append(values[counts == 1])
        keys_by_source.append(sort_unique(np.concatenate(blocks)))
    keys, source_counts = np.unique(np.concatenate(keys_by_source), return_counts=True)
    sample = keys[source_counts > 1][:_MAX_KEYS]
    return np.array([np.isin(sample, source_keys) for source_keys in keys_by_source])
