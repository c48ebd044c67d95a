"""How many entities have a counterpart at all. That decides how much a similarity means."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from kgweave.matching.comparison.base import Arrays
from kgweave.matching.state import EXCLUDED
from kgweave.records.pairs import Pairs, ScoredPairs
from kgweave.utils.arrays import FloatArray, IntArray

_GROUP_PSEUDOCOUNT = 3
"""A small group is taken to be like its graph as a whole."""
_MAX_SIZE = 800
_UNMATCHED_RATIO_RANGE = 0.02, 4


@dataclass(frozen=True, eq=False)
class MatchPrior:
    """Each tuple has an array for each side."""

    groups: tuple[IntArray, IntArray]
    """By entity ID. Entities of one group are about equally likely to have a counterpart."""
    entity_rates: tuple[FloatArray, ...]
    """By entity ID, the probability that it is matched so far."""
    group_sizes: tuple[IntArray, ...]
    group_matches: tuple[FloatArray, ...]
    anchor_count: int
    leader_count: float
    """The number of pairs that clearly lead by raw similarity."""
    has_statistics: bool
    """False in the first round."""

    @classmethod
    def fit(
        cls,
        groups: tuple[IntArray, IntArray],
        scored: ScoredPairs | None,
        coverage: float,
        anchor_count: int,
        leader_count: float,
    ) -> "MatchPrior":
        """`groups` is `EXCLUDED` for other kinds. A fraction `coverage` has searched so far."""
        rates, sizes, matches = [], [], []
        for side, entity_groups in enumerate(groups):
            rates.append(np.zeros(len(entity_groups), dtype=np.float32))
            if scored is not None:
                rates[-1] += np.bincount(scored.pairs[side], scored.probability, len(entity_groups))
            mask = entity_groups != EXCLUDED
            sizes.append(np.bincount(entity_groups[mask], minlength=1))
            counts = np.bincount(entity_groups[mask], rates[-1][mask], 1) / max(coverage, 0.01)
            matches.append(np.minimum(counts, sizes[-1]))
        return cls(
            groups,
            tuple(rates),
            tuple(sizes),
            tuple(matches),
            anchor_count,
            leader_count,
            scored is not None,
        )

    def compute_features(self, pairs: Pairs) -> Arrays:
        """Each rate leaves out the entity's own match."""
        overall_rates, group_rates, group_sizes = [], [], []
        for side, entities in enumerate(pairs):
            sizes, matches = self.group_sizes[side], self.group_matches[side]
            groups, own = self.groups[side][entities].clip(0), self.entity_rates[side][entities]
            overall = ((matches.sum() - own).clip(0) + 0.5) / (sizes.sum() + 0.5)
            in_group = (matches[groups] - own).clip(0) + _GROUP_PSEUDOCOUNT * overall
            overall_rates.append(overall)
            group_rates.append(in_group / ((sizes[groups] - 1).clip(0) + _GROUP_PSEUDOCOUNT))
            group_sizes.append(sizes[groups])
        counts = [max(int(sizes.sum()), 1) for sizes in self.group_sizes]
        features = {
            "is_first_round": not self.has_statistics,
            "size_min": _scale_size(min(counts)),
            "size_max": _scale_size(max(counts)),
            "group_size_min": _scale_size(np.minimum(*group_sizes)),
            "leader_rate": np.sqrt(min(self.leader_count / min(counts), 1)),
            "anchor_rate": np.sqrt(self.anchor_count / (self.anchor_count + min(counts))),
        }
        for name, rates in (("match_rate", overall_rates), ("group_match_rate", group_rates)):
            left, right = (logit(r.clip(0.002, 0.98)) / 3 * self.has_statistics for r in rates)
            features |= {
                f"{name}_min": np.minimum(left, right),
                f"{name}_max": np.maximum(left, right),
            }
        return {name: np.broadcast_to(column, pairs.size) for name, column in features.items()}

    def compute_unmatched_ratios(self, examples: Pairs, recall: float) -> list[FloatArray]:
        """Return for the entities of `examples` how many of their group have no counterpart, per
        entity that has one. `recall` is the fraction of true matches that were found so far.
        """
        ratios = []
        for side, entities in enumerate(examples):
            groups = self.groups[side][entities]
            matches = (self.group_matches[side][groups] + 0.5) / max(recall, 0.1)
            ratio = self.group_sizes[side][groups] / matches - 1
            ratios.append(
                np.clip(ratio if self.has_statistics else 0 * ratio + 0.25, *_UNMATCHED_RATIO_RANGE)
            )
        return ratios


def _scale_size(count: int | IntArray) -> FloatArray:
    """The scorer has seen few larger jobs than the limit, so it must not extrapolate beyond it."""
    return np.log(np.clip(count, 1, _MAX_SIZE)) / 5
