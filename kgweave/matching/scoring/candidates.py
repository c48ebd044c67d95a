"""The compared pairs of one kind of entity, as the scorer reads them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kgweave.matching.clustering.assignment import compute_margins
from kgweave.matching.comparison.base import Arrays, Field
from kgweave.matching.scoring.features import MARGIN_FEATURES
from kgweave.ontology.entity_kinds import EntityKind
from kgweave.records.pairs import Pairs
from kgweave.runtime.parallel import parallel_map
from kgweave.utils.arrays import BoolArray, FloatArray, IntArray

WEIGHT_STEPS = 4
"""A match weight is a multiple of 1 / WEIGHT_STEPS."""

_SIMILARITY_FEATURES = ("name_cosine", "text_words", "edge_overlap")


@dataclass(frozen=True, eq=False)
class Candidates:
    kind: EntityKind
    pairs: Pairs
    """Sorted."""
    features: Arrays
    """A feature that is absent is 0 for all pairs."""
    fields: list[Field]
    outcomes: IntArray
    """Shape (fields, pairs)."""
    previous_probability: FloatArray
    """From the previous round, and 0 for a new pair."""
    previous_log_odds: FloatArray
    """Likewise, and -inf for a new pair."""

    def take(self, selection: BoolArray | IntArray | slice) -> "Candidates":
        """Select pairs, and keep their margins. A contiguous selection shares the arrays."""
        if isinstance(selection, np.ndarray) and selection.dtype == bool:
            rows = np.flatnonzero(selection)  # a mask would be scanned once per feature
            is_range = len(rows) and rows[-1] - rows[0] < len(rows)
            selection = slice(rows[0], rows[-1] + 1) if is_range else rows

        def select_pairs(column: NDArray[Any]) -> NDArray[Any]:
            if isinstance(selection, slice):
                return column[selection]
            return column.take(selection, mode="wrap")  # twice as fast as indexing

        return replace(
            self,
            pairs=Pairs(*map(select_pairs, self.pairs)),
            features={name: select_pairs(column) for name, column in self.features.items()},
            outcomes=self.outcomes[:, selection],
            previous_probability=select_pairs(self.previous_probability),
            previous_log_odds=select_pairs(self.previous_log_odds),
        )

    def get_feature(self, name: str) -> FloatArray:
        return self.features.get(name, np.zeros(self.pairs.size, np.float16))

    def compute_availability(self) -> list[FloatArray]:
        """Return for each side the probability that no other pair took each pair's entity."""
        probability = self.previous_probability
        return [(1 + probability - np.bincount(s, probability)[s]).clip(0, 1) for s in self.pairs]

    def update_margins(self) -> "Candidates":
        """Return a copy in which each margin is relative to the pairs that it has."""

        def compute_both_margins(name: str) -> Arrays:
            scores = self.features[name].astype(np.float32)
            left, right = (compute_margins(side, scores) for side in self.pairs)
            return {
                f"{name}_margin_min": np.minimum(left, right).astype(np.float16),
                f"{name}_margin_max": np.maximum(left, right).astype(np.float16),
            }

        groups = parallel_map(compute_both_margins, self.features.keys() & MARGIN_FEATURES)
        margins = {name: column for group in groups for name, column in group.items()}
        return replace(self, features=self.features | margins)

    def take_with_margins(self, competitors: IntArray, mask: BoolArray) -> "Candidates":
        """Return the pairs `competitors[mask]`, with margins relative to all `competitors`."""
        scores = {name: self.features[name] for name in self.features.keys() & MARGIN_FEATURES}
        competing = replace(self, features=scores).take(competitors).update_margins()
        selected = self.take(competitors[mask])
        return replace(selected, features=selected.features | competing.take(mask).features)

    def compute_similarity_margins(self) -> FloatArray:
        """Return by how much each pair leads for both entities, by raw similarity.

        The leaders do not depend on the scorer, so their statistics cannot confirm its errors.
        """
        scores = self.compute_similarities()
        return np.minimum(*(compute_margins(side, scores) for side in self.pairs))

    def compute_similarities(self) -> FloatArray:
        scores = np.zeros(self.pairs.size, dtype=np.float32)
        for name in _SIMILARITY_FEATURES:
            scores += self.features.get(name, 0)
        return scores


def compute_match_weights(probability: FloatArray) -> FloatArray:
    """Round `probability`, so that leaving out a pair's own weight has only a few outcomes."""
    return np.round(probability * WEIGHT_STEPS).astype(np.float32) / WEIGHT_STEPS
