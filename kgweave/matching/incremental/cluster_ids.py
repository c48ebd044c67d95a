"""Give each cluster the ID that it had in the previous result."""

from collections import Counter
from collections.abc import Sequence, Set

import numpy as np

from kgweave.records.changes import ClusterChange
from kgweave.records.cluster_table import ClusterMember
from kgweave.records.pairs import Pairs

_CHANGED_MEMBER_WEIGHT = 0.999
"""If one of two linked entities changes and moves on, the other keeps the ID."""


def carry_cluster_ids(
    members: Sequence[ClusterMember],
    previous: Sequence[ClusterMember],
    changed_iris: Set[str],
    next_id: int,
) -> tuple[list[ClusterMember], list[ClusterChange], int]:
    """Return `members` with lasting IDs, the splits and merges, and the next unused ID.

    A previous ID goes to the cluster that has most of its members. A cluster that gets several
    keeps the one with the most members, or else the lowest.
    """
    previous_ids = {member.entity: member.cluster for member in previous}
    current = np.array([member.cluster for member in members])
    earlier = np.array([previous_ids.get(member.entity, 0) for member in members])
    weights = np.array([_CHANGED_MEMBER_WEIGHT if m.entity in changed_iris else 1 for m in members])
    keys, key_ids = np.unique(
        Pairs(earlier, current).take(earlier > 0).to_keys(), return_inverse=True
    )
    order = np.argsort(-np.bincount(key_ids, weights[earlier > 0]), stable=True)
    overlaps = np.column_stack([keys >> 32, keys & 0xFFFFFFFF])[order].tolist()
    ids: dict[int, int] = {}
    used_ids = set()
    for old_id, cluster in overlaps:
        if cluster not in ids and old_id not in used_ids:
            ids[cluster] = old_id
            used_ids.add(old_id)
    for cluster in np.unique(current).tolist():
        if cluster not in ids:
            ids[cluster], next_id = next_id, next_id + 1
    part_counts, origin_counts = Counter(o for o, _ in overlaps), Counter(c for _, c in overlaps)
    changes = [ClusterChange("merge", o, ids[c]) for o, c in overlaps if origin_counts[c] > 1]
    changes += [ClusterChange("split", o, ids[c]) for o, c in overlaps if part_counts[o] > 1]
    renumbered = [
        ClusterMember(entity, source, ids[cluster]) for entity, source, cluster in members
    ]
    return sorted(renumbered, key=lambda member: member.cluster), sorted(changes), next_id
