"""The interface of a comparator, and the results that it returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgweave.matching.blocking.search import Query
from kgweave.matching.state import MatchState
from kgweave.records.pairs import NO_PAIRS, Pairs
from kgweave.records.trace import Correspondence, FieldTrace
from kgweave.runtime.parallel import parallel_map
from kgweave.utils.arrays import BoolArray, FloatArray, IntArray, split_into_blocks

LEVEL_COUNT = 7
"""Level 0 means that two values are equal, and the last that they have nothing in common."""
MAX_AGREEMENT_LEVEL = 1
MIN_CONFLICT_LEVEL = 5
NOT_COMPARABLE = -1
"""In place of a level or an outcome: a value is missing, or is text in another language."""

FREQUENCY_STEPS = (1, 3, 15, 100)
"""The highest count of a value in each frequency bin but the last."""
FREQUENCY_BIN_COUNT = len(FREQUENCY_STEPS) + 1
OUTCOME_COUNT = LEVEL_COUNT * FREQUENCY_BIN_COUNT
_PAIRS_PER_BLOCK = 1 << 16
_COSINE_STEPS = -np.array([0.98, 0.85, 0.7, 0.5, 0.3, 0.1])

Arrays = dict[str, NDArray[Any]]
"""By name, a column with a row per pair."""


class FieldType(IntEnum):
    """The first six are those of `ValueType`."""

    TEXT = 0
    PROSE = 1
    IDENTIFIER = 2
    DATE = 3
    NUMBER = 4
    COORDINATE = 5
    NAME_TOKENS = 6
    NAME_TRIGRAMS = 7
    NAME_NUMBERS = 8
    ALL_TEXT = 9
    DETAILS = 10


@dataclass(frozen=True, eq=False)
class Field:
    """A comparison with discrete outcomes, whose frequencies among the matches are counted."""

    field_type: FieldType
    group: str
    """The key of its `FeatureGroup`."""
    is_name: bool = False
    traits: dict[str, float] = field(default_factory=dict)
    """Properties of the compared columns, by their names in `FIELD_TRAITS`."""
    chance: FloatArray = field(default_factory=lambda: np.ones(LEVEL_COUNT) / LEVEL_COUNT)
    """Shape (LEVEL_COUNT,): the distribution of levels among random pairs."""
    is_serial: bool = False
    """Whether a column looks like row numbers."""


class Comparison(NamedTuple):
    features: Arrays
    """By their names in `FEATURES`. A feature is 0 where it is not comparable."""
    outcomes: dict[Field, IntArray]
    """Results of `encode_outcomes`."""


def encode_outcomes(
    levels: IntArray,
    count_products: FloatArray | IntArray | int = 1,
    frequency_steps: Sequence[float] = FREQUENCY_STEPS,
) -> IntArray:
    """Combine levels with how common an agreeing value is: the product of its two counts."""
    bins = sum((count_products > step**2) * np.int8(1) for step in frequency_steps)
    bins = bins * (levels <= MAX_AGREEMENT_LEVEL)
    return np.where(levels < 0, NOT_COMPARABLE, levels * FREQUENCY_BIN_COUNT + bins).astype(np.int8)


def convert_cosines_to_levels(cosines: FloatArray, is_comparable: BoolArray | bool) -> IntArray:
    return np.where(is_comparable, np.searchsorted(_COSINE_STEPS, -cosines), NOT_COMPARABLE)


@dataclass(frozen=True, eq=False)
class PairBatch:
    """The candidates of one round."""

    pairs: Pairs
    """Sorted."""
    state: MatchState
    previous_rows: IntArray
    """The index of each pair in the previous round's batch, or -1."""
    match_weights: FloatArray
    """How much each pair counts as a match in this round's statistics. A feature that uses them
    must leave out the pair's own weight, or a false match would confirm itself."""

    def update_cache(self, cache: Arrays | None, compute: Callable[[Pairs], Arrays]) -> Arrays:
        """Return `compute(pairs)`, but take the rows of the previous batch from its `cache`."""
        # This call also builds the lazy indexes of `compute`, before threads share them.
        columns = compute(self.pairs.take(slice(0)))
        for name, column in columns.items():
            if cache and len(cache[name]):
                columns[name] = cache[name].take(self.previous_rows, mode="wrap")
            else:
                columns[name] = np.empty(self.pairs.size, column.dtype)

        def compute_rows(rows: IntArray) -> None:
            for name, values in compute(self.pairs.take(rows)).items():
                columns[name][rows] = values

        new_rows = np.flatnonzero((self.previous_rows < 0) | (cache is None))
        blocks = split_into_blocks(len(new_rows), _PAIRS_PER_BLOCK)
        parallel_map(compute_rows, [new_rows[block] for block in blocks])
        return columns


class Comparator(ABC):
    """One kind of evidence on whether two entities are the same. It may also be a `Blocker`.

    In each round, the matcher calls `fit`, then `search`, and then `compare` once.
    """

    depends_on_matches = False

    def fit(self, state: MatchState) -> None:  # noqa: B027
        """Learn from the matches of the previous round."""

    def search(self, query: Query) -> Pairs:
        return NO_PAIRS

    @abstractmethod
    def compare(self, batch: PairBatch) -> Comparison: ...

    def list_correspondences(self) -> list[Correspondence]:
        """Return what the last round showed about the two vocabularies."""
        return []

    def build_field_trace(self, pairs: Pairs) -> FieldTrace | None:
        """Return how the attributes compare, if this comparator aligns attributes.

        A pair that the last batch lacks is not comparable.
        """
        return None
