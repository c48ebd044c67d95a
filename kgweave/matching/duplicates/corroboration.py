"""What the other records with a similar name say about a pair within one source.

These features read only comparisons, and no scores, so they cannot confirm an error of the scorer.
"""

import numpy as np

from kgweave.matching.comparison.base import FREQUENCY_BIN_COUNT, MIN_CONFLICT_LEVEL, Arrays
from kgweave.matching.scoring.candidates import Candidates
from kgweave.records.trace import MAX_SIMILAR_LEVEL
from kgweave.utils.arrays import BoolArray, IntArray, compute_log1p

_MIN_NAME_COSINE = 0.7
_MIN_WITNESSES = 2


def compute_corroboration(candidates: Candidates) -> Arrays:
    """An error seldom repeats. So if other records confirm both values of a conflict, the two are
    different things, such as a conference paper and its journal version.

    And a name that unlike records have, such as that of a regular column, identifies nothing.
    """
    pairs, features = candidates.pairs, candidates.features
    is_attribute = [field.group == "fields" and not field.is_name for field in candidates.fields]
    levels = candidates.outcomes[np.array(is_attribute, dtype=bool)] // FREQUENCY_BIN_COUNT
    is_similar = features["name_cosine"] > _MIN_NAME_COSINE
    entity_count = pairs.right.max(initial=0) + 1

    def count_others(mask: BoolArray) -> IntArray:
        """Return how many other pairs in `mask` the entity with fewer of them has."""
        counts = np.bincount(np.concatenate(pairs.take(mask)), minlength=entity_count)
        return np.minimum(counts[pairs.left], counts[pairs.right]) - mask

    confirmed_counts = np.zeros(pairs.size)
    for row in levels:
        witness_counts = count_others(is_similar & (row >= 0) & (row <= MAX_SIMILAR_LEVEL))
        confirmed_counts += (row >= MIN_CONFLICT_LEVEL) & (witness_counts >= _MIN_WITNESSES)
    is_unlike = np.asarray((levels > MAX_SIMILAR_LEVEL).any(axis=0))
    counts = {
        "confirmed_conflicts": confirmed_counts,
        "namesakes_unlike": count_others((features["name_equal"] > 0) & is_unlike),
        "namesakes_alike": count_others(is_similar & ~is_unlike),
    }
    return {name: compute_log1p(column).astype(np.float16) for name, column in counts.items()}
