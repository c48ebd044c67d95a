"""The cluster of every entity of a result, as rows."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kgweave.records.trace import MatchTrace
from kgweave.utils.arrays import (
    LARGE_BLOCK_SIZE,
    IntArray,
    encode_ids,
    group_indices,
    split_into_blocks,
)
from kgweave.utils.packed_strings import PackedStrings


class ClusterMember(NamedTuple):
    entity: str
    """An IRI."""
    source: str
    """The name of a source that has it."""
    cluster: int
    """An ID from 1, which exactly the IRIs of the same real-world entity share."""


class ClusterTable(NamedTuple):
    """Each list has an item per source. The methods import scipy and pyarrow themselves."""

    source_names: list[str]
    terms: list[PackedStrings]
    """Sorted."""
    cluster_ids: list[IntArray]
    """For each term, or 0 if it is no IRI of an entity."""

    @classmethod
    def from_trace(cls, trace: MatchTrace) -> "ClusterTable":
        """Give each IRI of each source a cluster, with or without a link."""
        from kgweave.utils.components import label_components
        from kgweave.utils.string_ranks import rank_strings

        terms = [snapshot.graph.terms for snapshot in trace.snapshots]
        masks, label_groups, rank_groups = [], [], []
        for snapshot, labels, ranks in zip(
            trace.snapshots, trace.cluster_labels, rank_strings(terms), strict=True
        ):
            mask = np.append(snapshot.is_public, False)[snapshot.entity_ids]
            mask[slice(*(bisect_left(snapshot.graph.terms, key) for key in ("_:", "_;")))] = False
            masks.append(mask)
            label_groups.append(labels[snapshot.entity_ids[mask]])
            rank_groups.append(ranks[mask])
        labels, ranks = np.concatenate(label_groups), np.concatenate(rank_groups)
        # A source that only refers to an IRI has no link to the source that describes it.
        label_by_iri = np.empty(ranks.max() + 1, labels.dtype)
        label_by_iri[ranks] = labels
        if (is_shared := label_by_iri[ranks] != labels).any():
            edges = np.column_stack([label_by_iri[ranks[is_shared]], labels[is_shared]])
            labels = label_components(edges, labels.max() + 1)[labels]
        all_ids = encode_ids(labels, labels.max() + 1)[1] + 1
        cluster_ids = [np.zeros(len(mask), np.int32) for mask in masks]
        parts = np.split(all_ids, np.cumsum(list(map(len, label_groups))))
        for ids, mask, part in zip(cluster_ids, masks, parts, strict=False):
            ids[mask] = part
        return cls([snapshot.name for snapshot in trace.snapshots], terms, cluster_ids)

    @classmethod
    def from_members(
        cls, members: Sequence[ClusterMember], source_names: Sequence[str]
    ) -> "ClusterTable":
        """`source_names` gives the order of the sources within a cluster."""
        groups: dict[str, list[ClusterMember]] = {name: [] for name in source_names}
        for member in members:
            groups.setdefault(member.source, []).append(member)
        groups = {name: group for name, group in groups.items() if group}
        rows = list(map(sorted, groups.values()))
        return cls(
            list(groups),
            [PackedStrings.from_strings([member.entity for member in group]) for group in rows],
            [np.array([member.cluster for member in group]) for group in rows],
        )

    def find_cluster(self, iri: str) -> int:
        """Return 0 if no source has `iri`."""
        indices = (terms.search_sorted(iri) for terms in self.terms)
        sources = zip(self.cluster_ids, indices, strict=True)
        return max((int(ids[index]) for ids, index in sources if index is not None), default=0)

    def iterate_blocks(self) -> Iterator[tuple[PackedStrings, IntArray, IntArray]]:
        """Yield the IRIs, the source indices and the cluster IDs of the rows, sorted by cluster."""
        from kgweave.utils.string_columns import concatenate_strings, select_strings

        starts = np.cumsum([0, *map(len, self.terms)])
        ids = np.concatenate([np.zeros(0, np.int64), *self.cluster_ids])
        keys = np.sort(ids << 32 | np.arange(len(ids)))[np.count_nonzero(ids == 0) :]
        for block in split_into_blocks(len(keys), LARGE_BLOCK_SIZE):
            rows = keys[block] & 0xFFFFFFFF
            sources, order = starts.searchsorted(rows, "right") - 1, np.empty(len(rows), np.int64)
            groups = dict(group_indices(sources))
            order[np.concatenate(list(groups.values()))] = np.arange(len(rows))
            iris = (select_strings(self.terms[s], rows[i] - starts[s]) for s, i in groups.items())
            yield select_strings(concatenate_strings(iris), order), sources, keys[block] >> 32

    def list_members(self) -> list[ClusterMember]:
        return [
            ClusterMember(iri, self.source_names[source], cluster)
            for iris, sources, ids in self.iterate_blocks()
            for iri, source, cluster in zip(iris, sources.tolist(), ids.tolist(), strict=True)
        ]
