"""Choose the entities and the pairs that the report holds.

An entity ID here is global: its ID in its source, plus the entity counts of the earlier sources.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kgweave.rdf.iris import IriPair
from kgweave.records.decisions import find_entity_pairs
from kgweave.records.pairs import Pairs
from kgweave.records.trace import MatchTrace
from kgweave.review.queue import ReviewQueue
from kgweave.utils.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    as_int_matrix,
    find_unsorted,
    select_top_k_per_group,
)

MAX_ENTITIES = 45_000
"""A run with more gets a sample."""
NOT_LINKED = -1

_MAX_PAIRS = 120_000
_SAMPLED_FRACTIONS = 0.2, 0.04, 0.02, 0.05
"""Of `MAX_ENTITIES`: the head of the review queue, its rest, any links, and unlinked entities."""
_SAMPLED_CANDIDATE_FRACTION = 0.35
_MAX_SAMPLED_MEMBERS = 30


class PairRows(NamedTuple):
    """One row per pair of global entity IDs."""

    left: IntArray
    right: IntArray
    confidence: FloatArray
    provenance: IntArray
    """A `LinkProvenance` value, or `NOT_LINKED`."""
    violations: IntArray
    """`ConstraintViolation` values."""
    candidate_indices: IntArray
    """The index of the pair in its `CandidateTrace`, or -1."""

    @property
    def pairs(self) -> Pairs:
        return Pairs(self.left, self.right)


class Selection:
    """Each array but `offsets` and those of pairs is indexed by global entity ID.

    Attributes:
        offsets: The first ID of each source, and then the entity count.
        is_public: Whether results may name the entity.
        cluster_labels: Equal for exactly the members of a cluster.
        cluster_sizes: The number of public members of the entity's cluster.
        is_complete: Whether all public entities are listed.
        is_listed: Whether the page has the entity with its links and candidates.
        rows: The pairs. Each has at least one listed entity.
        entities: The sorted IDs of the listed entities and of their candidates.
        queue: Indices into `rows`, in review order.
        audit: Indices into `rows`, in audit order.
    """

    def __init__(self, trace: MatchTrace, queue: ReviewQueue, audited: Sequence[IriPair]) -> None:
        self._trace = trace
        self.offsets = np.cumsum([0, *(len(snapshot.kinds) for snapshot in trace.snapshots)])
        self.is_public = np.concatenate([snapshot.is_public for snapshot in trace.snapshots])
        self.cluster_labels = labels = np.concatenate(trace.cluster_labels)
        self.cluster_sizes = np.bincount(labels[self.is_public], minlength=len(labels))[labels]
        queued = Pairs.from_matrix(self.offsets[queue.sources] + queue.entities)
        audit = self._resolve_iris(audited)
        link_count = sum(pair_trace.links.size for pair_trace in trace.source_pairs.values())
        self.is_complete = bool(self.is_public.sum() <= MAX_ENTITIES and link_count <= _MAX_PAIRS)
        self.is_listed = (
            self.is_public if self.is_complete else self._sample_entities(queued, audit)
        )
        queued = queued.take(self.is_listed[queued.left])
        self.rows = self._select_pairs(Pairs.concatenate(queued, audit))
        is_included = self.is_listed.copy()
        is_included[self.rows.left] = is_included[self.rows.right] = True
        self.entities = np.flatnonzero(is_included)
        self.queue = (indices := queued.find_indices(self.rows.pairs))[indices >= 0]
        self.audit = audit.find_indices(self.rows.pairs)

    def get_sources(self, entities: IntArray) -> IntArray:
        return self.offsets.searchsorted(entities, "right") - 1

    def _resolve_iris(self, links: Sequence[IriPair]) -> Pairs:
        is_one_source = len(self._trace.sources) == 1
        refs = as_int_matrix(
            [
                pair
                for iris in links
                for pair in find_entity_pairs(
                    iris, self._trace.find_entity_refs, is_one_source=is_one_source
                )[:1]
            ],
            4,
        )
        return Pairs.from_matrix(self.offsets[refs[:, ::2]] + refs[:, 1::2])

    def _sample_entities(self, queued: Pairs, audit: Pairs) -> BoolArray:
        """Mark the clusters of some entities of each group, up to the group's share of members."""
        labels, sizes, rng = self.cluster_labels, self.cluster_sizes, np.random.default_rng(0)
        groups = [
            queued.left,
            np.flatnonzero(self.is_public & (sizes > 1)),
            np.flatnonzero(self.is_public & (sizes == 1)),
        ]
        groups[1:] = (rng.choice(g, min(len(g), MAX_ENTITIES), replace=False) for g in groups)
        is_seed, is_cluster_listed = np.zeros((2, len(labels)), dtype=bool)
        is_seed[audit.left] = is_seed[audit.right] = True
        for entities, fraction in zip(groups, _SAMPLED_FRACTIONS, strict=True):
            entities = entities[:MAX_ENTITIES]
            entities = entities[np.sort(np.unique(labels[entities], return_index=True)[1])]
            totals = np.cumsum(sizes[entities].clip(max=_MAX_SAMPLED_MEMBERS))
            is_seed[entities[totals <= fraction * MAX_ENTITIES]] = True
        is_cluster_listed[labels[is_seed]] = True
        members = np.flatnonzero(is_cluster_listed[labels] & self.is_public)
        mask = select_top_k_per_group(labels[members], is_seed[members] * 1.0, _MAX_SAMPLED_MEMBERS)
        is_seed[members[mask]] = True
        return is_seed

    def _select_pairs(self, preferred: Pairs) -> PairRows:
        """Keep the links, then `preferred`, each entity's best pair, and the likeliest ones."""
        parts = (
            self._collect_pairs(*source_pair, preferred) for source_pair in self._trace.source_pairs
        )
        rows = PairRows._make(map(np.concatenate, zip(*parts, strict=True)))
        priority = rows.confidence + 4 * rows.pairs.isin(preferred)
        is_link = rows.provenance != NOT_LINKED
        for entities in rows.pairs:
            groups = 2 * entities + ((rows.violations > 0) | is_link)
            priority += (
                select_top_k_per_group(groups, rows.confidence, 1) & self.is_listed[entities]
            )
        mask = is_link & rows.pairs.is_both_flagged((self.is_listed, self.is_listed))
        others = np.flatnonzero(~is_link)
        limit = _MAX_PAIRS if self.is_complete else int(_SAMPLED_CANDIDATE_FRACTION * MAX_ENTITIES)
        mask[others[np.argsort(-priority[others], kind="stable")[:limit]]] = True
        indices = np.flatnonzero(mask)
        indices = indices[np.argsort(rows.pairs.take(indices).to_keys())]
        return PairRows._make(column[indices] for column in rows)

    def _collect_pairs(self, first: int, second: int, preferred: Pairs) -> PairRows:
        trace = self._trace.source_pairs[first, second]
        candidates, (left_offset, right_offset) = trace.candidates, self.offsets[[first, second]]
        flags = self.is_listed[left_offset:], self.is_listed[right_offset:]
        mask = (self.get_sources(preferred.left) == first) & (
            self.get_sources(preferred.right) == second
        )
        groups = trace.links, trace.rejected_pairs, candidates.pairs, candidates.excluded_pairs
        pairs = Pairs.union(
            Pairs(preferred.left[mask] - left_offset, preferred.right[mask] - right_offset),
            *(group.take(group.is_either_flagged(flags)) for group in groups),
        )
        pairs = pairs.take(self._trace.is_public((first, second), pairs))
        links, scored = pairs.find_indices(trace.links), pairs.find_indices(candidates.pairs)
        excluded = find_unsorted(candidates.excluded_pairs.to_keys(), pairs.to_keys())
        confidence = np.where(
            links >= 0,
            np.append(trace.link_confidence, 0)[links],
            np.append(candidates.confidence, 0)[scored],
        )
        return PairRows(
            pairs.left + left_offset,
            pairs.right + right_offset,
            confidence,
            np.append(trace.link_provenance, NOT_LINKED)[links],
            np.append(candidates.constraint_violations, 0)[excluded],
            scored,
        )
