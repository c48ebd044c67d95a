"""Score the pairs of some changed entities with the fitted model of two sources, or of one."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.special import expit

from kgweave.matching.clustering.assignment import (
    FIXED_LOG_ODDS,
    assign_one_to_one,
    select_mutual_best,
)
from kgweave.matching.comparison.base import (
    FREQUENCY_BIN_COUNT,
    MAX_AGREEMENT_LEVEL,
    Comparator,
    FieldType,
    PairBatch,
)
from kgweave.matching.comparison.factory import create_comparators
from kgweave.matching.duplicates.deduplicator import add_duplicate_features, build_duplicate_state
from kgweave.matching.incremental.fitted_matcher import FittedMatcher
from kgweave.matching.incremental.known_pairs import KnownPairs
from kgweave.matching.problem import LinkProblem
from kgweave.matching.rounds import (
    Round,
    build_candidate_trace,
    compare_pairs,
    mark_contradicted,
    predict_round,
    split_by_kind,
)
from kgweave.matching.scoring.candidates import Candidates
from kgweave.matching.scoring.model import MatchModel
from kgweave.matching.source_pairs import SourcePair
from kgweave.matching.state import MatchState
from kgweave.matching.tasks import create_task
from kgweave.records.pairs import NO_PAIRS, Pairs, ScoredPairs
from kgweave.records.statistics import Statistics
from kgweave.records.trace import CandidateTrace
from kgweave.runtime.parallel import parallel_map
from kgweave.utils.arrays import BoolArray, FloatArray, IntArray, compute_group_max


class Rescorer:
    """Call `run_round` at least once.

    Attributes:
        scores: The new pairs of the last round, of which none is a link yet.
        log_odds: For each pair of `last_round`, which also has known pairs.
        models: By kind of entity.
        contradicted: The derived anchors of the seekers that identifying values contradict.
    """

    def __init__(
        self,
        problem: LinkProblem,
        source_pair: SourcePair,
        matcher: FittedMatcher,
        known: KnownPairs,
        is_seeker: tuple[BoolArray, BoolArray],
        target_groups: IntArray | None,
    ) -> None:
        """With `target_groups`, which has the duplicate group of each entity of the source without
        seekers, each seeker is scored as if its source had no other entity.
        """
        statistics, (first, second) = Statistics(matcher.source_pairs[source_pair]), source_pair
        self._task = task = create_task(problem, source_pair, statistics)
        self._is_one_source, self._target_groups = first == second, target_groups
        self._known, self._is_seeker = known, is_seeker
        embeddings = problem.name_embeddings
        self._comparators = create_comparators(
            [problem.profiles[first], problem.profiles[second]],
            embeddings and [embeddings[first], embeddings[second]],
            [[] if first == second else problem.anchors.external_links[s] for s in source_pair],
            task.settings,
            statistics,
            np.random.default_rng(0),
        )
        groups = (task.groups[0], task.groups[0]) if first == second else task.groups
        self.models = matcher.templates[source_pair].bind_models(groups)
        self._anchors = NO_PAIRS if first == second else task.anchors
        derived = task.derived_anchors.take(task.derived_anchors.is_either_flagged(is_seeker))
        self._derived = NO_PAIRS if first == second else self._select_linkable(derived)
        self.contradicted = NO_PAIRS
        self.scores = KnownPairs.from_anchors(NO_PAIRS)
        self.log_odds: FloatArray = np.zeros(0, np.float32)
        self._round: Round | None = None

    @property
    def last_round(self) -> Round:
        assert self._round is not None
        return self._round

    @property
    def all_scores(self) -> KnownPairs:
        """`scores` and the anchors, with the known pairs."""
        anchors = KnownPairs.from_anchors(self._anchors)
        return self._known.update_pairs(self.scores).update_pairs(anchors)

    def run_round(self, pairs: Pairs, late_comparators: Mapping[str, Comparator]) -> None:
        """Known pairs among the sorted `pairs` are compared only as competitors of the others."""
        task = self._task
        self._round = self._compare_round(self._select_linkable(pairs), late_comparators)
        pairs = self._round.pairs
        self.log_odds, is_excluded = predict_round(self._round, self.models)
        if self._derived.size:
            mask = mark_contradicted(self._round, self.models, self.log_odds, task.settings)
            self.contradicted = pairs.take(mask & pairs.isin(self._derived))
            self._anchors = task.anchors.take(~task.anchors.isin(self.contradicted))
        rejected = task.decisions.pairs.take(task.decisions.probability < 0.5)
        is_excluded = (is_excluded & (not self._is_one_source)) | pairs.isin(rejected)
        log_odds = np.where(
            is_excluded, -FIXED_LOG_ODDS, self.log_odds.clip(None, FIXED_LOG_ODDS - 1)
        )
        scores = KnownPairs(
            pairs, log_odds, expit(log_odds, dtype=float), np.zeros(pairs.size, bool)
        )
        self.scores = scores.take(~pairs.isin(Pairs.concatenate(self._known.pairs, self._anchors)))
        if not self._is_one_source:
            self.scores = self.scores._replace(confidence=self._resolve_competition())

    def mark_consistent(self) -> BoolArray:
        """Mark those of `scores` whose names and compared values all agree, unless both entities
        have further values and none of them was compared.
        """
        mask = np.zeros(self.last_round.pairs.size, dtype=bool)
        for kind, candidates in self.last_round.candidates.items():
            is_counted = [
                field.group == "fields" or field.field_type == FieldType.NAME_TOKENS
                for field in candidates.fields
            ]
            levels = candidates.outcomes[is_counted] // FREQUENCY_BIN_COUNT
            is_supported = candidates.get_feature("attributes_compared") > 0
            is_supported |= candidates.get_feature("attributes_min") == 0
            agrees = (levels.max(axis=0) <= MAX_AGREEMENT_LEVEL) & (levels[0] >= 0)
            mask[self.last_round.kinds == kind] = agrees & is_supported
        return mask[self.scores.pairs.find_indices(self.last_round.pairs)]

    def build_trace(self, scored: ScoredPairs) -> CandidateTrace:
        """Record the evidence of the sorted `scored`, as far as the last round has them."""
        rows = self.last_round.pairs.find_indices(scored.pairs)
        return build_candidate_trace(
            self.last_round,
            self.models,
            self._comparators.values(),
            confidence=np.append(scored.probability, 0)[rows],
            log_odds=self.log_odds,
            mask=rows >= 0,
        )

    def _select_linkable(self, pairs: Pairs) -> Pairs:
        left_kinds, right_kinds = (k[side] for k, side in zip(self._task.kinds, pairs, strict=True))
        return pairs.take((left_kinds == right_kinds) & np.isin(left_kinds, list(self.models)))

    def _compare_round(self, pairs: Pairs, late_comparators: Mapping[str, Comparator]) -> Round:
        task, state = self._task, self._build_state()
        violations = task.find_violations(pairs) * ~pairs.isin(task.decisions.pairs)
        excluded_pairs = pairs.take(violations > 0)
        pairs = Pairs.union(pairs.take(violations == 0), self._derived)
        comparators = [*self._comparators.values(), *late_comparators.values()]
        parallel_map(lambda comparator: comparator.fit(state), comparators)
        no_matches, kinds = np.zeros(pairs.size, np.float32), task.kinds[0][pairs.left]
        previous_rows = pairs.find_indices(self._round.pairs if self._round else NO_PAIRS)
        batch = PairBatch(pairs, state, previous_rows, no_matches)
        compared = compare_pairs(comparators, batch, no_matches, self.log_odds)
        self.models = {
            kind: replace(model, outcomes=replace(model.outcomes, fields=compared.fields))
            if isinstance(model, MatchModel)
            else model
            for kind, model in self.models.items()
        }
        candidates = {k: self._add_margins(c) for k, c in split_by_kind(compared, kinds).items()}
        return Round(
            pairs,
            kinds,
            state,
            candidates,
            no_matches > 0,
            excluded_pairs,
            violations[violations > 0],
        )

    def _build_state(self) -> MatchState:
        task, scored = self._task, self.all_scores.scored
        if self._is_one_source:
            arcs = scored.append_pairs(scored.flipped)
            return build_duplicate_state(arcs, len(task.kinds[0]), task.settings)
        min_probability = task.settings.min_evidence_probability
        matches = select_mutual_best(scored, min_probability)
        return MatchState(matches, scored.take(scored.probability > min_probability), matches)

    def _orient_pairs(self, pairs: Pairs) -> Pairs:
        """Return the seeker of each pair on the left."""
        return pairs if self._is_seeker[0].any() else pairs.flipped

    def _add_margins(self, candidates: Candidates) -> Candidates:
        if self._is_one_source:
            return add_duplicate_features(candidates)
        if self._target_groups is None:
            return candidates.update_margins()
        # A target's other candidates are taken to be as similar as the seeker's.
        seekers = self._orient_pairs(candidates.pairs).left
        updated = replace(candidates, pairs=Pairs(seekers, seekers)).update_margins()
        return replace(updated, pairs=candidates.pairs)

    def _resolve_competition(self) -> FloatArray:
        """Return the confidence of `scores`."""
        pairs, log_odds, *_ = self.all_scores
        rows = self.scores.pairs.find_indices(pairs)
        if self._target_groups is None:
            return assign_one_to_one(pairs, log_odds).probability[rows]
        seekers, targets = self._orient_pairs(pairs)
        keys = Pairs(seekers, self._target_groups[targets]).to_keys()
        keys, key_ids = np.unique(keys, return_inverse=True)
        odds = np.exp(compute_group_max(key_ids, log_odds, -np.inf)[: len(keys)], dtype=float)
        return (odds[key_ids] / (1 + np.bincount(keys >> 32, odds)[seekers]))[rows]
