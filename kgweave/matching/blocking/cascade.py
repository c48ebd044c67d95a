"""Decide in each round which entities search for candidates. That bounds its time and memory.

Exact keys come first. Only the entities that they leave unresolved, and a calibration sample, go
on to the searches by text, by vector and by neighbors.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from kgweave.matching.blocking.search import Query
from kgweave.matching.clustering.assignment import PairScores
from kgweave.matching.settings import MatcherSettings
from kgweave.ontology.entity_kinds import EntityKind
from kgweave.records.pairs import NO_PAIRS, Pairs, ScoredPairs
from kgweave.runtime.parallel import parallel_map
from kgweave.utils.arrays import BoolArray, IntArray, select_top_k_per_group

Masks = tuple[BoolArray, BoolArray]
"""For each side, by entity ID."""


class Blocker(Protocol):
    depends_on_matches: bool
    """Whether the same query can have other results in a later round."""

    def search(self, query: Query) -> Pairs: ...


class BlockingCascade:
    def __init__(
        self,
        kinds: tuple[IntArray, IntArray],
        key_pairs: Pairs,
        held_out: Pairs,
        settings: MatcherSettings,
        rng: np.random.Generator,
    ) -> None:
        """`kinds` has the `EntityKind` of each open entity, and `EXCLUDED` for the others."""
        self._key_pairs, self._settings = key_pairs, settings
        self.previous_coverage = 0.0
        """The result of `compute_coverage` for the searches whose results have been scored."""
        self._query_counts = [np.zeros(len(side), dtype=np.int16) for side in kinds]
        self._is_resolved = [np.zeros(len(side), dtype=bool) for side in kinds]
        self._unresolved_count = min(int(np.sum(side >= 0)) for side in kinds)
        self._is_sampled = [side > EntityKind.INDIVIDUAL for side in kinds]
        for side, mask, anchored in zip(kinds, self._is_sampled, held_out, strict=True):
            individuals = rng.permutation(np.flatnonzero(side == EntityKind.INDIVIDUAL))
            mask[individuals[: settings.calibration_sample_size]] = mask[anchored] = True

    def compute_coverage(self, is_open: Masks) -> float:
        """Return the fraction that has searched or is resolved, on the side where it is higher."""
        sides = zip(self._query_counts, self._is_resolved, is_open, strict=True)
        masks = (((counts > 0) | is_resolved)[mask] for counts, is_resolved, mask in sides)
        return max(float(mask.mean()) if len(mask) else 1 for mask in masks)

    def generate_candidates(
        self, blockers: Sequence[Blocker], matches: ScoredPairs, is_open: Masks
    ) -> Pairs:
        """Return the new candidates of one round, unsorted and with duplicates."""
        settings, key_pairs = self._settings, self._key_pairs
        self._key_pairs = NO_PAIRS
        resolved = matches.pairs.take(matches.probability > settings.resolved_probability)
        for is_resolved, entities in zip(self._is_resolved, resolved, strict=True):
            is_resolved[:] = False
            is_resolved[entities] = True
        self.previous_coverage = self.compute_coverage(is_open)
        seekers, new_seekers, unresolved = [], [], []
        for side, mask in enumerate(is_open):
            is_waiting = mask & ~self._is_resolved[side]
            unresolved.append(np.flatnonzero(is_waiting))
            is_waiting[key_pairs[side]] = False  # the join may resolve them
            is_seeker = self._is_sampled[side] & mask
            is_seeker[self._select_batch(side, np.flatnonzero(is_waiting), int(mask.sum()))] = True
            seekers.append(np.flatnonzero(is_seeker))
            new_seekers.append(np.flatnonzero(is_seeker & (self._query_counts[side] == 0)))
            self._query_counts[side] += is_seeker

        targets = Pairs(*map(np.flatnonzero, is_open))
        static_queries = [Query(Pairs(*new_seekers), targets)] if any(map(len, new_seekers)) else []
        # Among the few entities that are left over, a faint similarity is enough to be found.
        unresolved_count = min(map(len, unresolved))
        if unresolved_count < settings.repeat_search_fraction * self._unresolved_count:
            self._unresolved_count = unresolved_count
            active = Pairs(*map(np.intersect1d, unresolved, seekers))
            static_queries.append(Query(active, Pairs(*unresolved)))
        tasks = [
            (blocker, query)
            for blocker in blockers
            for query in (
                [Query(Pairs(*seekers), targets)] if blocker.depends_on_matches else static_queries
            )
        ]
        return Pairs.concatenate(key_pairs, *parallel_map(lambda t: t[0].search(t[1]), tasks))

    def _select_batch(self, side: int, waiting: IntArray, open_count: int) -> IntArray:
        """Return those of `waiting` that have searched least often, up to the limit per round."""
        limit = self._settings.compute_query_limit(open_count)
        if len(waiting) <= limit:
            return waiting
        # IDs follow the order of IRIs, so avoid a contiguous range.
        stride = len(waiting) // limit + 1
        return waiting[np.lexsort((waiting % stride, self._query_counts[side][waiting]))][:limit]


def select_retained(scores: PairScores, settings: MatcherSettings) -> tuple[Pairs, Pairs]:
    """Return the pairs of one round that stay candidates, and the runners-up among them.

    An entity keeps a few competitors, or its best pair would seem to lead by far.
    """
    (pairs, probability), log_odds = scores
    is_match, is_retained = probability > 0.5, log_odds > settings.min_retained_log_odds
    is_runner_up = np.zeros(pairs.size, bool)
    for entities in pairs:
        is_retained |= select_top_k_per_group(entities, log_odds, settings.retained_candidates)
        rows = np.flatnonzero(~is_match & np.isin(entities, entities[is_match]))
        is_runner_up[rows[select_top_k_per_group(entities[rows], log_odds[rows], 1)]] = True
    return pairs.take(is_retained), pairs.take(is_runner_up)
