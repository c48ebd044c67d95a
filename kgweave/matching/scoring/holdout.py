"""Examples with known answers, from the anchors that go through the rounds as unknowns."""

from typing import NamedTuple

import numpy as np

from kgweave.matching.clustering.assignment import MIN_COMPETING_LOG_ODDS
from kgweave.matching.scoring.candidates import Candidates
from kgweave.matching.scoring.prior import MatchPrior
from kgweave.records.pairs import Pairs
from kgweave.utils.arrays import FloatArray

_COMPETITION_HOPS = 2


class Holdout(NamedTuple):
    """Every anchor has a counterpart, and other entities may not. To show what happens to those,
    each example is also seen with its counterpart removed.
    """

    examples: Pairs
    unmatched_ratios: list[FloatArray]
    """For each side and example, how many entities without a counterpart it stands for."""
    present: Candidates
    """The pairs of the examples' entities, and their competitors."""
    removed: Candidates
    """The same without the examples."""

    @classmethod
    def from_anchors(cls, examples: Pairs, candidates: Candidates, prior: MatchPrior) -> "Holdout":
        found_count = candidates.previous_probability[candidates.pairs.isin(examples)].sum()
        ratios = prior.compute_unmatched_ratios(examples, found_count / examples.size)
        return cls.from_ratios(examples, candidates, ratios)

    @classmethod
    def from_ratios(
        cls, examples: Pairs, candidates: Candidates, unmatched_ratios: list[FloatArray]
    ) -> "Holdout":
        pairs, is_true = candidates.pairs, candidates.pairs.isin(examples)
        mask = pairs.mark_touching(examples)
        for _ in range(_COMPETITION_HOPS - 1):
            mask = pairs.mark_touching(pairs.take(mask))
        return cls(
            examples=examples,
            unmatched_ratios=unmatched_ratios,
            present=candidates.take(mask),
            removed=candidates.take(mask & ~is_true).update_margins(),
        )

    def drop_hopeless(self) -> "Holdout":
        """Return a copy without the pairs of other entities that are too unlikely to compete."""

        def select_relevant(candidates: Candidates) -> Candidates:
            log_odds = candidates.previous_log_odds
            is_competing = np.isinf(log_odds) | (log_odds > MIN_COMPETING_LOG_ODDS)
            return candidates.take(is_competing | candidates.pairs.mark_touching(self.examples))

        present, removed = map(select_relevant, (self.present, self.removed))
        return self._replace(present=present, removed=removed)
