"""Match two graphs in rounds: the matches of each round are evidence in the next."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kgweave.matching.blocking.cascade import BlockingCascade, select_retained
from kgweave.matching.blocking.keys import join_on_keys
from kgweave.matching.clustering.assignment import (
    FIXED_LOG_ODDS,
    PairScores,
    apply_decisions,
    select_mutual_best,
)
from kgweave.matching.comparison.base import Comparator, PairBatch
from kgweave.matching.comparison.factory import create_comparators
from kgweave.matching.comparison.third_parties import ExternalLinks
from kgweave.matching.duplicates.copies import CopyEvidence
from kgweave.matching.rounds import (
    LINKABLE_KINDS,
    Round,
    build_candidate_trace,
    compare_pairs,
    mark_contradicted,
    predict_round,
    select_traced_pairs,
    split_by_kind,
)
from kgweave.matching.scoring.adaptation import adapt_model
from kgweave.matching.scoring.candidates import Candidates, compute_match_weights
from kgweave.matching.scoring.estimate import HoldoutScores, cross_validate
from kgweave.matching.scoring.feedback import fit_feedback
from kgweave.matching.scoring.holdout import Holdout
from kgweave.matching.scoring.model import MatchModel
from kgweave.matching.scoring.outcomes import OutcomeStatistics
from kgweave.matching.scoring.prior import MatchPrior
from kgweave.matching.scoring.recording import record_models
from kgweave.matching.state import EXCLUDED, MatchState
from kgweave.matching.tasks import MatchTask
from kgweave.ontology.entity_kinds import EntityKind
from kgweave.records.pairs import NO_PAIRS, Pairs, ScoredPairs
from kgweave.records.run import MIN_ANCHORS_FOR_ESTIMATE
from kgweave.records.statistics import Recording
from kgweave.records.trace import CandidateTrace
from kgweave.runtime.parallel import parallel_map
from kgweave.runtime.progress import ProgressCallback
from kgweave.utils.arrays import BoolArray, FloatArray

_MIN_LEADER_MARGIN = 0.15


class MatchResult(NamedTuple):
    scores: PairScores
    """Of every candidate that is neither an anchor nor reviewed."""
    baseline: PairScores
    """What they would be without the review decisions."""
    holdout_scores: list[HoldoutScores]
    trace: CandidateTrace
    contradicted_anchors: Pairs
    recording: Recording
    """The statistics of the comparators, and the models."""
    copy_evidence: CopyEvidence | None = None
    """Only if the sources were matched by keys."""


class Matcher:
    """Call `run_bootstrapping`, and then `finalize_scores` once."""

    def __init__(
        self,
        task: MatchTask,
        comparators: Mapping[str, Comparator],
        key_pairs: Pairs,
        rng: np.random.Generator,
    ) -> None:
        self._task, self._comparators, self._rng = task, dict(comparators), rng
        self.settings = settings = task.settings
        examples = task.examples.take(rng.permutation(task.examples.size))
        is_held_out = np.zeros(examples.size, dtype=bool)
        for kind in LINKABLE_KINDS:
            rows = np.flatnonzero(self._has_kind(examples, kind))
            if len(rows) >= MIN_ANCHORS_FOR_ESTIMATE:
                count = min(int(settings.held_out_fraction * len(rows)), settings.max_held_out)
                is_held_out[rows[:count]] = True
        self._held_out = examples.take(is_held_out)
        self._anchors = task.anchors.take(~task.anchors.isin(self._held_out))
        # These anchors are compared in each round, so that they count in the statistics.
        self._compared_anchors = examples.take(
            np.flatnonzero(~is_held_out)[: settings.max_anchor_examples]
        )
        self._contradicted = NO_PAIRS
        self._decisions = ScoredPairs.from_certain(NO_PAIRS)
        """Empty until the last rounds, as is `_baseline`."""
        self._baseline = PairScores(self._decisions, np.zeros(0, dtype=np.float32))
        self._is_open = task.is_open[0].copy(), task.is_open[1].copy()
        self._set_open(self._held_out, True)
        left, right = (
            np.where(m, k, EXCLUDED) for m, k in zip(self._is_open, task.kinds, strict=True)
        )
        self._cascade = BlockingCascade((left, right), key_pairs, self._held_out, settings, rng)
        self._round: Round | None = None
        self._round_count = 0
        self._average_probability: FloatArray = np.zeros(0)
        self._models: dict[EntityKind, MatchModel] = {}
        self._log_odds: FloatArray = np.zeros(0, dtype=np.float32)
        self._is_excluded = np.zeros(0, dtype=bool)
        self._scored = self._matches = ScoredPairs.from_certain(NO_PAIRS)

    @property
    def can_use_embeddings(self) -> bool:
        """Only held-out anchors show what the vectors mean, and some must still be missed."""
        if not any(model.adapters for model in self._models.values()):
            return False
        missed_fraction = 1 - self._held_out.isin(self.likely_pairs).mean()
        return bool(missed_fraction >= self.settings.min_missed_for_embeddings)

    @property
    def provisional_matches(self) -> ScoredPairs:
        """The best guesses so far, without the anchors."""
        return self._matches.take(~self._matches.pairs.mark_touching(self._held_out))

    @property
    def likely_pairs(self) -> Pairs:
        """The anchors and the likely matches. Guesses stand in for the held-out anchors."""
        likely = self._matches.pairs.take(self._matches.probability > 0.5)
        return Pairs.concatenate(self._anchors, likely)

    def run_bootstrapping(self, on_progress: ProgressCallback) -> None:
        """Grow the matches, while the held-out anchors go through the rounds as unknowns."""
        settings, round_count, full_round_count = self.settings, 0, 0
        while full_round_count < settings.max_rounds:
            change = self._run_round(self._comparators)
            coverage = self._cascade.compute_coverage(self._is_open)
            round_count += 1
            full_round_count += coverage == 1
            if round_count >= settings.min_rounds and full_round_count > 1 and change < 1:
                break
            on_progress(coverage * (1 - 0.75 ** (full_round_count + 1)))
        if self._drop_contradicted_anchors():
            for _ in range(settings.min_rounds - 1):
                self._run_round(self._comparators)
        on_progress(1)

    def finalize_scores(self, late_comparators: Mapping[str, Comparator]) -> MatchResult:
        """The `late_comparators` count only in a last round.

        They break ties by a small margin, which further rounds would amplify to a certainty.
        """
        early_models, comparators = self._models, {**self._comparators, **late_comparators}
        if late_comparators:
            self._run_round(comparators)
        holdout_scores = self._cross_validate()
        late_models = self._models

        def repeat_rounds(max_count: int) -> None:
            # Without late comparators, the late models only have more adapters.
            models = early_models if late_comparators else late_models
            for _ in range(max_count + (not late_comparators)):
                if self._run_round(self._comparators, fixed_models=models) < 1:
                    break
            if late_comparators:
                self._run_round(comparators, fixed_models=late_models)

        if self._held_out.size:
            missed_count = np.sum(~self._held_out.isin(self.likely_pairs))
            self._anchors = Pairs.concatenate(self._anchors, self._held_out)
            self._matches = self.provisional_matches
            self._set_open(self._held_out, False)
            if missed_count < self._compute_tolerance():  # the anchors add next to no evidence
                self._score()
            else:
                repeat_rounds(self.settings.rounds_with_all_anchors)
        baseline = scores = self._collect_scores()
        if self._task.decisions.pairs.size:
            self._decisions = self._task.decisions
            self._baseline = PairScores(self._scored, self._log_odds)
            repeat_rounds(self.settings.max_rounds)
            self._fit_feedback()
            self._score()
            scores = self._collect_scores()
        trace = self._build_trace(comparators)
        # New records have no cross-fitted vectors.
        models = self._models | {
            kind: replace(early_models[kind], prior=model.prior, outcomes=model.outcomes)
            for kind, model in self._models.items()
            if "embeddings" in late_comparators and kind in early_models
        }
        recording = {
            **self._task.statistics.export_recording(),
            **record_models(models, self._task.groups),
        }
        result = MatchResult(scores, baseline, holdout_scores, trace, self._contradicted, recording)
        # The caller holds this matcher until those of all other source pairs are done.
        self._comparators, self._round, self._models = {}, None, {}
        return result

    def _collect_scores(self) -> PairScores:
        pairs = self._scored.pairs
        mask = pairs.is_both_flagged(self._is_open) & ~pairs.isin(self._decisions.pairs)
        log_odds = np.where(self._is_excluded, -FIXED_LOG_ODDS, self._log_odds)
        return PairScores(self._scored.take(mask), log_odds[mask])

    def _has_kind(self, pairs: Pairs, kind: EntityKind) -> BoolArray:
        return self._task.kinds[0][pairs.left] == kind

    def _set_open(self, pairs: Pairs, is_open: bool) -> None:
        for mask, entities in zip(self._is_open, pairs, strict=True):
            mask[entities] = is_open

    def _run_round(
        self,
        comparators: Mapping[str, Comparator],
        *,
        fixed_models: Mapping[EntityKind, MatchModel] | None = None,
    ) -> float:
        """Return the change in the expected number of matches, as a multiple of the tolerance.

        With `fixed_models`, their corrections of the pretrained scorer are kept.
        """
        before, tolerance = self._matches.probability.sum(), self._compute_tolerance()
        is_first = self._round is None
        self._round = self._compare(comparators)
        self._models = {
            kind: self._fit_model(candidates, is_first, (fixed_models or {}).get(kind))
            for kind, candidates in self._round.candidates.items()
        }
        self._score()
        return float(abs(self._matches.probability.sum() - before) / tolerance)

    def _compute_tolerance(self) -> float:
        """Return the change in the expected number of matches that needs no further round."""
        return self.settings.convergence_tolerance * max(float(self._matches.probability.sum()), 20)

    def _compare(self, comparators: Mapping[str, Comparator]) -> Round:
        """Generate this round's candidates, and compare them."""
        settings, task, previous = self.settings, self._task, self._scored
        excluded_pairs = self._round.excluded_pairs if self._round else NO_PAIRS
        self._round = None
        is_open = previous.pairs.is_both_flagged(self._is_open)
        anchors = ScoredPairs.from_certain(self._anchors)
        plausible = previous.take(
            is_open & (previous.probability > settings.min_evidence_probability)
        )
        matches = anchors.append_pairs(self._matches)
        state = MatchState(matches, plausible.append_pairs(anchors), matches)
        parallel_map(lambda comparator: comparator.fit(state), comparators.values())
        retained, runners_up = select_retained(
            PairScores(previous.take(is_open), self._log_odds[is_open]), settings
        )
        found = self._cascade.generate_candidates(
            list(comparators.values()), self._matches, self._is_open
        )
        pairs = Pairs.union(
            retained, excluded_pairs, found.take(found.is_both_flagged(self._is_open))
        )
        pairs = pairs.take(task.kinds[0][pairs.left] == task.kinds[1][pairs.right])
        violations = task.find_violations(pairs) * ~pairs.isin(task.decisions.pairs)
        excluded_pairs, allowed = pairs.take(violations > 0), pairs.take(violations == 0)
        pairs = Pairs.union(allowed, self._decisions.pairs, self._compared_anchors)

        previous_rows = pairs.find_indices(previous.pairs)
        # Pairs that vouch for each other could alternate forever, which a moving average prevents.
        momentum = settings.momentum * (self._round_count >= settings.min_rounds)
        average = (1 - momentum) * previous.probability + momentum * self._average_probability
        probability = np.append(average, 0).astype(np.float32)[previous_rows]
        self._average_probability, self._round_count = probability, self._round_count + 1
        probability[pairs.isin(self._compared_anchors)] = 1
        batch = PairBatch(pairs, state, previous_rows, compute_match_weights(probability))
        compared = compare_pairs(comparators.values(), batch, probability, self._log_odds)
        by_kind = split_by_kind(compared, task.kinds[0][pairs.left])
        candidates = {kind: group.update_margins() for kind, group in by_kind.items()}
        return Round(
            pairs,
            task.kinds[0][pairs.left],
            state,
            candidates,
            pairs.isin(runners_up),
            excluded_pairs,
            violations[violations > 0],
        )

    def _fit_model(
        self, candidates: Candidates, is_first: bool, fixed_model: MatchModel | None
    ) -> MatchModel:
        assert self._round is not None
        task, kind, pairs = self._task, candidates.kind, candidates.pairs
        left, right = (
            np.where(mask & (kinds == kind), groups, EXCLUDED)
            for mask, kinds, groups in zip(self._is_open, task.kinds, task.groups, strict=True)
        )
        scored = ScoredPairs(pairs, candidates.previous_probability)
        is_leader = candidates.compute_similarity_margins() > _MIN_LEADER_MARGIN
        prior = MatchPrior.fit(
            (left, right),
            None if is_first else scored.take(pairs.is_both_flagged(self._is_open)),
            self._cascade.previous_coverage,
            int(self._has_kind(task.examples, kind).sum()),
            is_leader.sum() / max(self._cascade.compute_coverage(self._is_open), 0.01),
        )
        is_runner_up = self._round.is_runner_up[self._round.kinds == kind]
        groups = np.where(task.kinds[0] == kind, task.groups[0], EXCLUDED)
        model = MatchModel(
            task.scorer, prior, OutcomeStatistics.fit(candidates, is_runner_up, is_leader, groups)
        )
        if fixed_model:
            return replace(fixed_model, prior=model.prior, outcomes=model.outcomes)
        is_open = pairs.is_both_flagged(self._is_open)
        held_out = self._select_held_out(kind)
        return adapt_model(model, candidates, is_open, held_out, self.settings, self._rng)

    def _select_held_out(self, kind: EntityKind) -> Pairs:
        is_open = self._held_out.is_both_flagged(self._is_open)
        return self._held_out.take(is_open & self._has_kind(self._held_out, kind))

    def _score(self) -> None:
        assert self._round is not None
        pairs, task = self._round.pairs, self._task
        self._log_odds, is_excluded = predict_round(
            self._round, self._models, None if task.on_scored else self.settings
        )
        for kind, candidates in self._round.candidates.items():
            if task.on_scored:
                is_open = candidates.pairs.is_both_flagged(self._is_open)
                log_odds = self._log_odds[self._round.kinds == kind][is_open]
                task.on_scored(candidates.take(is_open), self._models[kind], log_odds)
        rows = pairs.find_indices(self._baseline.scored.pairs)
        baseline = np.append(self._baseline.log_odds, np.float32(np.inf))[rows]
        is_unaffected = np.abs(self._log_odds - baseline) < self.settings.min_decision_effect
        self._log_odds[is_unaffected] = baseline[is_unaffected]
        is_open = pairs.is_both_flagged(self._is_open)
        is_excluded |= ~is_open & pairs.is_either_flagged(self._is_open)
        self._scored, self._is_excluded = apply_decisions(
            pairs, self._log_odds, is_excluded, self._decisions
        )
        min_margin = self.settings.min_evidence_probability
        self._matches = select_mutual_best(self._scored.take(is_open), min_margin)

    def _drop_contradicted_anchors(self) -> bool:
        """Reopen the derived anchors that identifying values contradict. Return whether any is."""
        derived, usual_anchors = self._task.derived_anchors, self._compared_anchors
        if not derived.size:
            return False
        self._compared_anchors = Pairs.concatenate(
            usual_anchors, derived.take(~derived.isin(self._held_out))
        )
        self._run_round(self._comparators, fixed_models=self._models)
        assert self._round is not None
        pairs = self._round.pairs
        is_contradicted = mark_contradicted(
            self._round, self._models, self._log_odds, self.settings
        )
        self._contradicted = contradicted = pairs.take(pairs.isin(derived) & is_contradicted)
        self._anchors, self._held_out, self._compared_anchors = (
            group.take(~group.isin(contradicted))
            for group in (self._anchors, self._held_out, usual_anchors)
        )
        self._set_open(contradicted, True)
        return contradicted.size > 0

    def _cross_validate(self) -> list[HoldoutScores]:
        assert self._round is not None
        scores, self._models = list[HoldoutScores](), dict(self._models)
        for kind, model in self._models.items():
            if (examples := self._select_held_out(kind)).size:
                holdout = Holdout.from_anchors(examples, self._round.candidates[kind], model.prior)
                fold_scores, self._models[kind] = cross_validate(
                    holdout, model, self.settings, self._rng
                )
                scores += fold_scores
        return scores

    def _fit_feedback(self) -> None:
        """Only at the end: earlier, the decisions would count again through the matches."""
        assert self._round is not None
        self._models = {
            kind: replace(
                model,
                feedback=fit_feedback(
                    self._round.candidates[kind], model, self._task.decisions, self.settings
                ),
            )
            for kind, model in self._models.items()
        }

    def _build_trace(self, comparators: Mapping[str, Comparator]) -> CandidateTrace:
        assert self._round is not None
        pairs = self._round.pairs
        mask = select_traced_pairs(self._scored, self.settings.traced_pair_count)
        mask &= pairs.is_both_flagged(self._is_open)
        return build_candidate_trace(
            self._round,
            self._models,
            comparators.values(),
            confidence=self._scored.probability,
            log_odds=self._log_odds,
            mask=mask | pairs.isin(self._task.decisions.pairs),
        )


def create_matcher(
    task: MatchTask,
    name_embeddings: Sequence[FloatArray] | None,
    external_links: Sequence[ExternalLinks],
    rng: np.random.Generator,
) -> Matcher:
    """The two sequences have an item for each side."""
    key_pairs = join_on_keys(*task.sides, task.is_open, task.settings.max_block_pairs)
    comparators = create_comparators(
        task.sides, name_embeddings, external_links, task.settings, task.statistics, rng
    )
    return Matcher(task, comparators, key_pairs, rng)
