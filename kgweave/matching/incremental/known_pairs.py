"""The scored pairs of an earlier run."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit

from kgweave.matching.clustering.assignment import FIXED_LOG_ODDS
from kgweave.matching.source_pairs import SourcePair
from kgweave.records.pairs import Pairs, ScoredPairs
from kgweave.records.trace import LinkProvenance, SourcePairTrace
from kgweave.utils.arrays import BoolArray, FloatArray, IntArray
from kgweave.utils.components import label_components


class KnownPairs(NamedTuple):
    """The pairs of two sources, or of one. Each array has an item per pair."""

    pairs: Pairs
    log_odds: FloatArray
    """`FIXED_LOG_ODDS` for an anchor or an accepted pair."""
    confidence: FloatArray
    is_link: BoolArray

    @classmethod
    def from_trace(cls, trace: SourcePairTrace) -> "KnownPairs":
        candidates, links = trace.candidates, trace.links.take(trace.is_asserted)
        pairs = Pairs.union(candidates.pairs, links)
        log_odds, confidence = np.zeros(pairs.size, np.float32), np.zeros(pairs.size)
        link_rows, rows = links.find_indices(pairs), candidates.pairs.find_indices(pairs)
        confidence[rows] = candidates.confidence
        confidence[link_rows] = trace.link_confidence[trace.is_asserted]
        log_odds[link_rows] = logit(confidence[link_rows].clip(1e-6, 1 - 1e-6))
        log_odds[rows] = candidates.log_odds.clip(None, FIXED_LOG_ODDS - 1)
        excluded = Pairs.concatenate(candidates.excluded_pairs, trace.rejected_pairs)
        log_odds[pairs.isin(excluded)] = -FIXED_LOG_ODDS
        is_fixed = trace.link_provenance[trace.is_asserted] != LinkProvenance.MATCHER
        log_odds[link_rows[is_fixed]] = FIXED_LOG_ODDS
        return cls(pairs, log_odds, confidence, pairs.isin(links))

    @classmethod
    def from_anchors(cls, pairs: Pairs) -> "KnownPairs":
        log_odds = np.full(pairs.size, FIXED_LOG_ODDS, np.float32)
        return cls(pairs, log_odds, np.ones(pairs.size), np.ones(pairs.size, dtype=bool))

    @property
    def scored(self) -> ScoredPairs:
        return ScoredPairs(self.pairs, self.confidence)

    @property
    def is_fixed(self) -> BoolArray:
        return self.log_odds >= FIXED_LOG_ODDS

    def take(self, selection: BoolArray | IntArray) -> "KnownPairs":
        pairs, log_odds, confidence, is_link = self
        return KnownPairs(
            pairs.take(selection), log_odds[selection], confidence[selection], is_link[selection]
        )

    def update_pairs(self, newer: "KnownPairs") -> "KnownPairs":
        """Return the sorted union. For a pair that both have, `newer` counts."""
        if not newer.pairs.size:
            return self
        older = self.take(~self.pairs.isin(newer.pairs))
        pairs = Pairs.concatenate(older.pairs, newer.pairs)
        arrays: Any = map(np.append, older[1:], newer[1:])
        return KnownPairs(pairs, *arrays).take(np.argsort(pairs.to_keys()))

    def renumber(self, source_pair: SourcePair, new_ids: Sequence[IntArray]) -> "KnownPairs":
        """See `renumber_pairs`."""
        pairs, rows = renumber_pairs(self.pairs, source_pair, new_ids)
        return self.take(rows)._replace(pairs=pairs)


def renumber_pairs(
    pairs: Pairs, source_pair: SourcePair, new_ids: Sequence[IntArray]
) -> tuple[Pairs, IntArray]:
    """Return the sorted pairs whose entities both have a new ID, and their indices in `pairs`.

    `new_ids` has an array for each source, in which -1 stands for none.
    """
    first, second = source_pair
    ids = np.array([new_ids[first][pairs.left], new_ids[second][pairs.right]], np.int64)
    renumbered = Pairs(*(np.sort(ids, axis=0) if first == second else ids))
    rows = np.flatnonzero(ids.min(axis=0) >= 0)
    rows = rows[np.argsort(renumbered.take(rows).to_keys())]
    return renumbered.take(rows), rows


def label_known_clusters(
    known: Mapping[SourcePair, KnownPairs], entity_counts: Sequence[int]
) -> list[IntArray]:
    """Return for each source and entity ID a label that the entities linked with it share."""
    offsets = np.cumsum([0, *entity_counts])
    edges = [
        np.column_stack(pairs.take(is_link)) + offsets[list(source_pair)]
        for source_pair, (pairs, _, _, is_link) in known.items()
    ]
    return np.split(label_components(np.concatenate(edges), offsets[-1]), offsets[1:-1])


def select_evidence(
    known: KnownPairs,
    newer: KnownPairs | None,
    cluster_labels: Sequence[IntArray],
    threshold: float,
) -> ScoredPairs:
    """Return the pairs from which clustering reproduces the links of `known`, and adds `newer`.

    The trace lacks most pairs that kept two clusters apart or held one together, so those that it
    has must not decide again. `cluster_labels` has the earlier clusters of each side.
    """

    def mark_internal(pairs: Pairs) -> BoolArray:
        return cluster_labels[0][pairs.left] == cluster_labels[1][pairs.right]

    is_decisive = mark_internal(known.pairs) | (known.confidence >= threshold)
    evidence = known.take(known.is_link | ~is_decisive)
    if newer is None:
        return evidence.scored
    is_added = newer.pairs.isin(known.pairs) | ~mark_internal(newer.pairs)
    return evidence.update_pairs(newer.take(is_added)).scored
