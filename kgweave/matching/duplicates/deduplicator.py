"""Score the pairs of one source in rounds. Each round follows the duplicates of the one before.

The comparisons are those of two sources. The scorer has weights of its own, because here any
number of pairs can share an entity, and two similar entities are as often near-twins as copies.

It reads no statistics of its own matches, only those of each entity's nearest neighbor. Otherwise
a few near-twins that it accepted would make their differences look like noise, and in a few rounds
a clean source would merge.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from kgweave.matching.blocking.search import Query
from kgweave.matching.clustering.assignment import compute_margins, mark_best_per_entity
from kgweave.matching.comparison.base import Comparator, PairBatch
from kgweave.matching.duplicates.cluster_training import fit_to_clusters
from kgweave.matching.duplicates.corroboration import compute_corroboration
from kgweave.matching.duplicates.transitivity import DuplicateGraph
from kgweave.matching.rounds import Round, build_candidate_trace, compare_pairs
from kgweave.matching.scoring.calibration import Calibration, compute_saturation
from kgweave.matching.scoring.candidates import Candidates
from kgweave.matching.scoring.features import MARGIN_FEATURES
from kgweave.matching.scoring.model import MatchModel
from kgweave.matching.scoring.network import PretrainedScorer
from kgweave.matching.scoring.outcomes import OutcomeStatistics
from kgweave.matching.scoring.prior import MatchPrior
from kgweave.matching.scoring.recording import record_models
from kgweave.matching.settings import MatcherSettings
from kgweave.matching.state import EXCLUDED, MatchState
from kgweave.ontology.entity_kinds import EntityKind
from kgweave.records.pairs import NO_PAIRS, Pairs, ScoredPairs
from kgweave.records.statistics import Recording, Statistics
from kgweave.records.trace import CandidateTrace
from kgweave.runtime.parallel import parallel_map
from kgweave.runtime.progress import ProgressCallback
from kgweave.utils.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    find_representatives,
    select_top_k_per_group,
)


@dataclass(frozen=True, eq=False, kw_only=True)
class DuplicateTask:
    groups: IntArray
    """By entity ID, its group in `MatchPrior`."""
    is_open: BoolArray
    """By entity ID, whether it may be linked."""
    seekers: IntArray
    """The entities that search for duplicates. They are the sample for the statistics."""
    further_seekers: IntArray
    """These search too, but are no sample."""
    given_pairs: Pairs
    """These are scored in any case."""
    find_violations: Callable[[Pairs], IntArray]
    scorer: PretrainedScorer
    settings: MatcherSettings
    statistics: Statistics


class Deduplicator:
    """Call `run_rounds` once.

    Attributes:
        scored: The pairs of the last round. The left entity ID is the lower one.
        log_odds: For each of them.
    """

    def __init__(
        self,
        task: DuplicateTask,
        comparators: Mapping[str, Comparator],
        key_pairs: Pairs,
        rng: np.random.Generator,
    ) -> None:
        self._task, self._comparators, self._rng = task, comparators, rng
        self._settings = settings = task.settings
        self._is_open, self._key_pairs = task.is_open, key_pairs
        self._has_searched = np.zeros(len(task.groups), dtype=bool)
        self._is_sampled = np.isin(np.arange(len(task.groups)), task.seekers)
        seekers = np.union1d(task.seekers, task.further_seekers)
        batch_count = -(-len(seekers) // settings.compute_query_limit(int(task.is_open.sum())))
        self._batches = np.array_split(rng.permutation(seekers), max(batch_count, 1))
        if len(task.further_seekers) > 2 * settings.copy_sample_size:
            first = np.union1d(task.seekers, self._batches[0][: settings.copy_sample_size])
            self._batches = [first, *(np.setdiff1d(batch, first) for batch in self._batches)]
        self._representative_count = len(seekers)
        self._leaders = NO_PAIRS
        self._round: Round | None = None
        self._model: MatchModel | None = None
        self.scored = ScoredPairs.from_certain(NO_PAIRS)
        self.log_odds: FloatArray = np.zeros(0, dtype=np.float32)

    def run_rounds(
        self,
        on_progress: ProgressCallback,
        mark_relevant: Callable[[Pairs], BoolArray] | None = None,
    ) -> None:
        """With `mark_relevant`, the rounds also end when the likely ones of those pairs stay, and
        if the first batch of seekers finds none.
        """
        settings, batch_count, likely = self._settings, len(self._batches), NO_PAIRS
        for index in range(round_count := batch_count - 1 + settings.max_duplicate_rounds):
            before = self.scored.probability.sum()
            self._run_round(self._batches[index] if index < batch_count else None)
            change = abs(self.scored.probability.sum() - before) / max(before, 20)
            on_progress((index + 1) / round_count)
            if index >= batch_count and change < settings.duplicate_convergence_tolerance:
                break
            if mark_relevant and (index == 0 or index + 1 >= batch_count):
                previous, likely = likely, self.scored.pairs.take(self.log_odds > 0)
                likely = likely.take(mark_relevant(likely))
                if np.array_equal(previous, likely):
                    break
        on_progress(1)

    @property
    def candidates(self) -> Candidates:
        assert self._round is not None
        return self._round.candidates[EntityKind.INDIVIDUAL]

    @property
    def model(self) -> MatchModel:
        assert self._model is not None
        return self._model

    def build_trace(self, required_pairs: Pairs) -> CandidateTrace:
        """Record the evidence of `required_pairs`, and of each entity's best pair outside its
        group. A small source keeps all pairs.
        """
        assert self._round is not None
        pairs, entity_count = self.scored.pairs, len(self._is_open)
        components = self._build_graph().clusters
        is_external = components[pairs.left] != components[pairs.right]
        is_single = np.bincount(components)[components] == 1
        is_relevant = self.scored.probability > self._settings.min_evidence_probability
        is_relevant |= pairs.is_either_flagged((is_single, is_single))
        mask = _mark_best(pairs, self.log_odds, is_external & is_relevant)
        trace = build_candidate_trace(
            self._round,
            {EntityKind.INDIVIDUAL: self.model},
            self._comparators.values(),
            confidence=self.scored.probability,
            log_odds=self.log_odds,
            mask=mask
            | pairs.isin(required_pairs)
            | (pairs.size < self._settings.traced_pair_count),
        )
        representatives = find_representatives(components)
        return replace(trace, evidence_pairs=Pairs(np.arange(entity_count), representatives))

    def export_recording(self) -> Recording:
        groups = self._task.groups
        models = record_models({EntityKind.INDIVIDUAL: self.model}, (groups, groups))
        return {**self._task.statistics.export_recording(), **models}

    def _build_graph(self) -> DuplicateGraph:
        threshold = self._settings.min_cluster_log_odds
        return DuplicateGraph(self.scored.pairs, self.log_odds, len(self._is_open), threshold)

    def _run_round(self, seekers: IntArray | None) -> None:
        task, previous = self._task, self.scored
        graph = self._build_graph()
        state = self._fit_comparators(graph)
        pairs = self._generate_candidates(graph, seekers)
        violations = task.find_violations(pairs)
        is_allowed = (violations == 0) | pairs.isin(task.given_pairs)
        excluded_pairs, pairs = pairs.take(violations > 0), pairs.take(is_allowed)

        no_matches, self._round = np.zeros(pairs.size, dtype=np.float32), None
        batch = PairBatch(pairs, state, pairs.find_indices(previous.pairs), no_matches)
        candidates = compare_pairs(self._comparators.values(), batch, no_matches, self.log_odds)
        candidates = add_duplicate_features(candidates)
        is_leader = self._mark_nearest_neighbors(candidates)
        self._leaders, is_runner_up = pairs.take(is_leader), np.zeros(pairs.size, dtype=bool)
        groups = np.where(task.is_open, task.groups, EXCLUDED)
        model = MatchModel(
            task.scorer,
            MatchPrior.fit((groups, groups), None, 0, 0, 0),
            OutcomeStatistics.fit(candidates, is_runner_up, is_leader, groups),
        )
        model = replace(model, calibration=self._calibrate(candidates.take(is_leader), model))
        self._model = fit_to_clusters(candidates, graph.clusters, model, self._settings, self._rng)
        self.log_odds = self._model.predict_log_odds(candidates)
        self.scored = ScoredPairs(pairs, expit(self.log_odds, dtype=np.float64))
        self._round = Round(
            pairs,
            np.full(pairs.size, EntityKind.INDIVIDUAL),
            state,
            {EntityKind.INDIVIDUAL: candidates},
            is_runner_up,
            excluded_pairs,
            violations[violations > 0],
        )

    def _calibrate(self, leaders: Candidates, model: MatchModel) -> Calibration:
        settings, is_counted = self._settings, self._has_searched & self._is_sampled
        entities = np.concatenate(leaders.pairs.take(model.predict_log_odds(leaders) > 0))
        rate = is_counted[np.unique(entities)].sum() / max(is_counted.sum(), 1)
        sparsity = 1 - compute_saturation(rate, settings.sparsity_half_rate)
        offset = settings.duplicate_offset - settings.max_sparsity_penalty * sparsity
        return Calibration(
            bias=offset,
            party_penalty=settings.party_penalty,
            confirmed_conflict_penalty=settings.confirmed_conflict_penalty,
            exclusive_agreement_bonus=settings.exclusive_agreement_bonus,
        )

    def _fit_comparators(self, graph: DuplicateGraph) -> MatchState:
        """The best duplicate of each entity shows which properties correspond."""
        arcs = graph.arcs.take(graph.arcs.probability > self._settings.min_evidence_probability)
        best = arcs.take(select_top_k_per_group(arcs.pairs.left, arcs.probability, 1))
        state = build_duplicate_state(arcs, len(self._is_open), self._settings)
        parallel_map(
            lambda name: self._comparators[name].fit(
                state._replace(matches=best) if name == "fields" else state
            ),
            self._comparators,
        )
        return state

    def _mark_nearest_neighbors(self, candidates: Candidates) -> BoolArray:
        """Mark the most similar pair of each sampled entity that has searched."""
        entities = np.concatenate(candidates.pairs)
        is_best = select_top_k_per_group(entities, np.tile(candidates.compute_similarities(), 2), 1)
        is_best &= (self._has_searched & self._is_sampled)[entities]
        return np.asarray(is_best.reshape(2, -1).any(axis=0))

    def _generate_candidates(self, graph: DuplicateGraph, seekers: IntArray | None) -> Pairs:
        settings, task, (pairs, _) = self._settings, self._task, self.scored
        is_retained = self.log_odds > settings.min_retained_log_odds
        # Without these, two groups that one record joins would lose the pairs that separate them.
        is_retained |= graph.components[pairs.left] == graph.components[pairs.right]
        is_retained |= _mark_best(pairs, self.log_odds, ~is_retained)
        groups = [
            pairs.take(is_retained),
            task.given_pairs,
            self._leaders,
            self._round.excluded_pairs if self._round else NO_PAIRS,
            graph.sample_implied_pairs(
                settings.min_evidence_probability, settings.implied_candidates, self._rng
            ),
            graph.sample_cluster_pairs(self._rng),
        ]
        blockers, no_entities = list(self._comparators.values()), NO_PAIRS.left
        if seekers is None:
            # The copies of an entity crowd out its other candidates, so one of each group searches.
            entities = self._rng.permutation(np.flatnonzero(self._is_open))
            entities = entities[np.argsort(~self._has_searched[entities], stable=True)]
            targets = np.sort(entities[np.unique(graph.clusters[entities], True)[1]])
            seekers = targets[self._has_searched[targets]][: len(self._batches[0])]
            if len(seekers) < settings.repeat_search_fraction * self._representative_count:
                self._representative_count = len(seekers)
            else:
                blockers = [blocker for blocker in blockers if blocker.depends_on_matches]
        else:
            targets, seekers = np.flatnonzero(self._is_open), np.sort(seekers)
            self._has_searched[seekers] = True
            is_seeker = np.isin(np.arange(len(self._is_open)), seekers)
            groups.append(self._key_pairs.take(self._key_pairs.is_either_flagged((is_seeker,) * 2)))
        query = Query(Pairs(seekers, no_entities), Pairs(no_entities, targets))
        groups += parallel_map(lambda blocker: blocker.search(query), blockers)
        pairs = Pairs.concatenate(*groups).to_unordered()
        return pairs.take(pairs.is_both_flagged((self._is_open, self._is_open)))


def build_duplicate_state(
    arcs: ScoredPairs, entity_count: int, settings: MatcherSettings
) -> MatchState:
    """As a neighbor, each entity is the same as itself and as its likeliest duplicates.

    `arcs` has each scored pair in both directions.
    """
    identity = ScoredPairs.from_certain(Pairs(*[np.arange(entity_count)] * 2))
    arcs = arcs.take(arcs.probability > settings.min_evidence_probability)
    arcs = arcs.take(
        select_top_k_per_group(arcs.pairs.left, arcs.probability, settings.retained_candidates)
    )
    return MatchState(ScoredPairs.from_certain(NO_PAIRS), identity.append_pairs(arcs), identity)


def add_duplicate_features(candidates: Candidates) -> Candidates:
    """Add the features that depend on the other pairs of the source."""
    features = candidates.features | _compute_margins(candidates)
    return replace(candidates, features=features | compute_corroboration(candidates))


def _mark_best(pairs: Pairs, scores: FloatArray, mask: BoolArray) -> BoolArray:
    """Mark for each entity its best pair among those in `mask`, on whichever side it is."""
    is_best = np.zeros(pairs.size, dtype=bool)
    is_best[mask] = mark_best_per_entity(pairs.take(mask), scores[mask], is_one_source=True)
    return is_best


def _compute_margins(candidates: Candidates) -> dict[str, FloatArray]:
    """Return the lead of each pair over the other pairs of its entities, on either side."""
    entities, margins = np.concatenate(candidates.pairs), dict[str, FloatArray]()
    for name in candidates.features.keys() & MARGIN_FEATURES:
        scores = np.tile(candidates.features[name].astype(np.float32), 2)
        leads = compute_margins(entities, scores).reshape(2, -1).astype(np.float16)
        margins |= {
            f"{name}_margin_min": leads.min(axis=0),
            f"{name}_margin_max": leads.max(axis=0),
        }
    return margins
