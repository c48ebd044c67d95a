"""Run all comparators on a sample of two large tables.

That links their classes and properties, and checks the links that the keys have found. The
pretrained scorer knows what no statistics of the job show, such as a table of spouses.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kgweave.matching.clustering.assignment import PairScores
from kgweave.matching.matcher import MatchResult, create_matcher
from kgweave.matching.state import EXCLUDED
from kgweave.matching.tasks import MatchTask
from kgweave.ontology.entity_kinds import EntityKind
from kgweave.preprocessing.profiles import build_profiles
from kgweave.records.pairs import NO_PAIRS, Pairs, ScoredPairs
from kgweave.records.statistics import Statistics
from kgweave.records.trace import CandidateTrace
from kgweave.runtime.progress import ignore_progress
from kgweave.utils.arrays import BoolArray, IntArray, find_sorted

_CANDIDATE_COUNT = 2


class SampleResult(NamedTuple):
    result: MatchResult
    """In the entity IDs of the sample."""
    entity_ids: tuple[IntArray, IntArray]
    """For each side and entity of the sample, its ID in the source."""
    is_term: BoolArray
    """By left entity of the sample, whether it is a class or a property."""

    def restore_pairs(self, pairs: Pairs) -> Pairs:
        return Pairs(self.entity_ids[0][pairs.left], self.entity_ids[1][pairs.right])

    def mark_confirmed(self, links: Pairs) -> BoolArray:
        pairs, probability = self.result.scores.scored
        return links.isin(self.restore_pairs(pairs.take(probability > 0.5)))

    def add_terms(self, records: MatchResult) -> MatchResult:
        """Return the result for the `records` with the classes and properties of the sample."""

        def merge_scores(own: PairScores, sampled: PairScores) -> PairScores:
            mask = self.is_term[sampled.scored.pairs.left]
            pairs, probability = sampled.scored.take(mask)
            pairs = self.restore_pairs(pairs)
            rows = own.scored.pairs.to_keys().searchsorted(pairs.to_keys())
            left, right, probability, log_odds = (
                np.insert(column, rows, added)
                for column, added in zip(
                    (*own.scored.pairs, own.scored.probability, own.log_odds),
                    (*pairs, probability, sampled.log_odds[mask]),
                    strict=True,
                )
            )
            return PairScores(ScoredPairs(Pairs(left, right), probability), log_odds)

        scores = merge_scores(records.scores, self.result.scores)
        baseline = scores
        if records.baseline is not records.scores:
            baseline = merge_scores(records.baseline, self.result.baseline)
        return records._replace(scores=scores, baseline=baseline)

    def select_term_trace(self) -> CandidateTrace:
        """Return the evidence on the classes and properties, in the entity IDs of the sources."""
        trace = self.result.trace
        trace = trace.take(self.is_term[trace.pairs.left])
        is_term = self.is_term[trace.excluded_pairs.left]
        return replace(
            trace,
            pairs=self.restore_pairs(trace.pairs),
            excluded_pairs=self.restore_pairs(trace.excluded_pairs.take(is_term)),
            constraint_violations=trace.constraint_violations[is_term],
        )


def match_sample(task: MatchTask, records: Pairs, rng: np.random.Generator) -> SampleResult:
    """`records` has some entities of each side, without regard to its anchors and decisions."""
    graphs, entity_ids = [], []
    for side, entities in zip(task.sides, records, strict=True):
        mask = side.graph.kinds != EntityKind.INDIVIDUAL
        mask[entities], edges = True, side.graph.edges
        mask[edges[mask[edges[:, 0]], 2]] = True
        graphs.append(side.graph.select_entities(mask))
        entity_ids.append(np.flatnonzero(mask))
    left_ids, right_ids = entity_ids
    kinds = task.kinds[0][left_ids], task.kinds[1][right_ids]
    is_record = kinds[0] == EntityKind.INDIVIDUAL, kinds[1] == EntityKind.INDIVIDUAL

    def select_terms(scored: ScoredPairs) -> ScoredPairs:
        pairs = Pairs(*map(find_sorted, entity_ids, scored.pairs))
        mask = (np.minimum(*pairs) >= 0) & ~pairs.is_either_flagged(is_record)
        return ScoredPairs(pairs, scored.probability).take(mask)

    left, right = build_profiles(graphs, task.sides[0].spec)
    sample_task = replace(
        task,
        sides=(left, right),
        kinds=kinds,
        is_open=(
            (task.is_open[0][left_ids] | is_record[0]) & (kinds[0] != EXCLUDED),
            (task.is_open[1][right_ids] | is_record[1]) & (kinds[1] != EXCLUDED),
        ),
        anchors=select_terms(ScoredPairs.from_certain(task.anchors)).pairs,
        examples=NO_PAIRS,
        derived_anchors=NO_PAIRS,
        decisions=select_terms(task.decisions),
        find_violations=lambda p: task.find_violations(Pairs(left_ids[p.left], right_ids[p.right])),
        settings=replace(
            task.settings, text_candidates=_CANDIDATE_COUNT, neighbor_candidates=_CANDIDATE_COUNT
        ),
        statistics=Statistics(),
        on_scored=None,
    )
    matcher = create_matcher(sample_task, None, [[], []], rng)
    matcher.run_bootstrapping(ignore_progress)
    return SampleResult(
        matcher.finalize_scores({}), (left_ids, right_ids), kinds[0] > EntityKind.INDIVIDUAL
    )
