"""The confidence of every candidate, from which links are selected for any threshold."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from kgweave.matching.clustering.assignment import select_best_per_entity
from kgweave.matching.clustering.selection import Selection, select_consistent_links
from kgweave.matching.problem import LinkProblem
from kgweave.matching.scoring.estimate import HoldoutScores, compute_estimate
from kgweave.matching.source_pairs import SourcePair
from kgweave.records.pairs import Links, Pairs, ScoredPairs, merge_links
from kgweave.records.run import Estimate
from kgweave.records.statistics import Recording
from kgweave.records.trace import CandidateTrace, ConstraintViolation
from kgweave.utils.arrays import FloatArray, IntArray

_MIN_LIKELY_CONFIDENCE = 0.501


@dataclass(frozen=True, eq=False, kw_only=True)
class LinkScores:
    problem: LinkProblem
    scored_pairs: dict[SourcePair, ScoredPairs]
    """For a single source, the key is (0, 0)."""
    duplicate_groups: list[IntArray]
    """For each source and entity ID. Only entities of one group may be in one cluster."""
    candidate_traces: dict[SourcePair, CandidateTrace] = field(default_factory=dict)
    holdout_scores: list[HoldoutScores] = field(default_factory=list)
    recordings: dict[SourcePair, Recording] = field(default_factory=dict)
    """What the matcher of each pair of sources has fitted."""
    baseline: "LinkScores | None" = None
    """The scores without the review decisions, if there are any."""

    def select_clusters(self, threshold: float) -> Selection:
        """Return the anchors and a consistent set of the links that reach `threshold`."""
        if threshold not in self._clusters_by_threshold:
            anchors, constraints = self.problem.anchors.clusters, self.problem.constraints
            self._clusters_by_threshold[threshold] = select_consistent_links(
                self.scored_pairs,
                threshold,
                anchors.copy(constraints.create_merge_rule(self.duplicate_groups)),
                constraints,
                list(map(len, self.problem.graphs)),
            )
        return self._clusters_by_threshold[threshold]

    def select_likely_clusters(self, threshold: float) -> Selection:
        """Like `select_clusters`, but never at or below even odds."""
        return self.select_clusters(max(threshold, _MIN_LIKELY_CONFIDENCE))

    def select_best_candidates(self) -> Links:
        """Return each entity's best candidate in each other source, and the likely links."""
        best = {
            (first, second): select_best_per_entity(scored, is_one_source=first == second)
            for (first, second), scored in self.scored_pairs.items()
        }
        return merge_links(merge_links({}, best), self.select_likely_clusters(0).collect_links())

    def estimate_quality(self, threshold: float) -> Estimate | None:
        """Return None if no anchors were held out, or if `threshold` is 0."""
        if not (threshold and self.holdout_scores):
            return None
        return compute_estimate(self.holdout_scores, self._likely_confidences, threshold)

    def add_traces(self, traces: dict[SourcePair, CandidateTrace]) -> "LinkScores":
        """Return a copy with `traces`, which need not select its clusters again."""
        scores = replace(self, candidate_traces=traces)
        scores._clusters_by_threshold.update(self._clusters_by_threshold)
        return scores

    def drop_unselected(self) -> "LinkScores":
        """Return a copy without the pairs outside the classes of the specification."""
        is_selected = self.problem.constraints.spec.is_selected
        if all(mask.all() for mask in is_selected):
            return self
        scored_pairs = {
            pair: scored.take(is_selected[pair[0]][scored.pairs.left])
            for pair, scored in self.scored_pairs.items()
        }
        traces = {}
        for (first, second), trace in self.candidate_traces.items():
            mask = is_selected[first][trace.pairs.left]
            violations = np.full(int(np.sum(~mask)), ConstraintViolation.CLASS, np.int8)
            traces[first, second] = replace(
                trace.take(mask),
                excluded_pairs=Pairs.concatenate(trace.excluded_pairs, trace.pairs.take(~mask)),
                constraint_violations=np.append(trace.constraint_violations, violations),
            )
        baseline = self.baseline and self.baseline.drop_unselected()
        return replace(self, scored_pairs=scored_pairs, candidate_traces=traces, baseline=baseline)

    @cached_property
    def _clusters_by_threshold(self) -> dict[float, Selection]:
        return {}

    @cached_property
    def _likely_confidences(self) -> FloatArray:
        scores = (scored.probability for scored in self.scored_pairs.values())
        return np.concatenate([probability[probability > 0.01] for probability in scores])
