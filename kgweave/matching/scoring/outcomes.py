"""How often each outcome of each field occurs among the matches of a job, as in Fellegi-Sunter.

These frequencies are not used as weights directly. The pretrained scorer reads them, and has
learned when a frequent conflict is noise and when it marks near-twins.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kgweave.matching.comparison.base import (
    FREQUENCY_BIN_COUNT,
    LEVEL_COUNT,
    MAX_AGREEMENT_LEVEL,
    OUTCOME_COUNT,
    Arrays,
    Field,
    FieldType,
)
from kgweave.matching.scoring.candidates import WEIGHT_STEPS, Candidates, compute_match_weights
from kgweave.ontology.entity_kinds import EntityKind
from kgweave.records.trace import MAX_SIMILAR_LEVEL
from kgweave.utils.arrays import BoolArray, FloatArray, IntArray
from kgweave.utils.sparse import SparseMatrix

FIELD_TRAITS = (
    *("uniqueness_min", "uniqueness_max", "values_per_entity", "column_size", "density"),
    *("is_declared", "is_identifying", "is_functional", "is_neighbor_name", "is_indirect"),
    "is_name_and_value",
)

CELL_FEATURE_COUNT = len(FieldType) + len(FIELD_TRAITS) + 2 + LEVEL_COUNT + 2 + 6 * 7

_MAX_GROUPS = 12
_MAX_TOTAL = 600
"""Larger counts are scaled down, to stay within what the scorer was trained on."""
_MAX_SURPRISING_RATE = 0.35


class Cells(NamedTuple):
    """The distinct combinations of field, outcome and leave-one-out statistics of some pairs."""

    features: FloatArray
    """A row per cell."""
    levels: IntArray
    incidence: SparseMatrix
    """Shape (pairs, cells)."""


@dataclass(frozen=True, eq=False)
class OutcomeStatistics:
    """Weighted counts, whose last axis is the level."""

    fields: list[Field]
    groups: IntArray
    """By left entity ID, the index of its group, among the few largest or the rest."""
    group_counts: FloatArray
    """Shape (fields, groups, levels): among the matches."""
    is_surprising: BoolArray
    """Shape (fields, levels): whether few matches differ as much."""
    certain_counts: FloatArray
    """Shape (fields, levels): among the matches that are certain on the other fields."""
    runner_up_counts: FloatArray
    """Shape (fields, levels): among the best other candidates of matched entities."""
    leader_counts: FloatArray
    """Shape (fields, levels): among the pairs that clearly lead by raw similarity."""

    @classmethod
    def fit(
        cls,
        candidates: Candidates,
        is_runner_up: BoolArray,
        is_leader: BoolArray,
        left_groups: IntArray,
    ) -> "OutcomeStatistics":
        fields, groups = candidates.fields, _merge_small_groups(left_groups)
        weights = compute_match_weights(candidates.previous_probability)
        levels = candidates.outcomes[:, weights > 0] // FREQUENCY_BIN_COUNT
        match_groups, weights = groups[candidates.pairs.left[weights > 0]], weights[weights > 0]
        group_counts = _count_levels(levels, weights, match_groups, groups.max() + 1)
        tails = np.cumsum(group_counts.sum(axis=1)[:, ::-1], axis=1)[:, ::-1]
        is_surprising = (tails + 0.5) / (tails[:, :1] + 2) < _MAX_SURPRISING_RATE
        is_surprising[:, : MAX_AGREEMENT_LEVEL + 1] = False
        is_certain = _mark_certain(fields, levels, is_surprising)
        runner_up_levels, leader_levels = (
            candidates.outcomes[:, mask] // FREQUENCY_BIN_COUNT
            for mask in (is_runner_up, is_leader)
        )
        return cls(
            fields=fields,
            groups=groups,
            group_counts=group_counts,
            is_surprising=is_surprising,
            certain_counts=_count_levels(levels, weights * is_certain)[:, 0],
            runner_up_counts=_count_levels(runner_up_levels, 1)[:, 0],
            leader_counts=_count_levels(leader_levels, 1)[:, 0],
        )

    def describe_outcomes(self, candidates: Candidates) -> tuple[Arrays, Cells]:
        """Return features and cells, from statistics that leave out each pair itself."""
        outcomes, (field_count, group_count, _) = candidates.outcomes, self.group_counts.shape
        steps = (compute_match_weights(candidates.previous_probability) * WEIGHT_STEPS).astype(int)
        is_certain = np.zeros(outcomes.shape, dtype=bool)
        match_levels = outcomes[:, steps > 0] // FREQUENCY_BIN_COUNT
        is_certain[:, steps > 0] = _mark_certain(self.fields, match_levels, self.is_surprising)
        shape = field_count, group_count, WEIGHT_STEPS + 1, 2, OUTCOME_COUNT
        keys = (self.groups[candidates.pairs.left] * shape[2] + steps).astype(np.int32) * 2
        keys = (keys + is_certain) * OUTCOME_COUNT + outcomes
        keys += np.arange(field_count, dtype=np.int32)[:, None] * int(np.prod(shape[1:]))
        is_comparable = outcomes.T >= 0
        keys = keys.T[is_comparable]
        is_present = np.zeros(np.prod(shape), dtype=bool)
        is_present[keys] = True
        cell_keys = np.flatnonzero(is_present)
        cell_ids = np.zeros(len(is_present), dtype=np.int32)
        cell_ids[cell_keys] = np.arange(len(cell_keys))
        offsets = np.append(0, np.cumsum(is_comparable.sum(axis=1))).astype(np.int32)
        incidence = sparse.csr_array(
            (np.ones(len(keys), np.float32), cell_ids[keys], offsets),
            shape=(candidates.pairs.size, len(cell_keys)),
        )
        fields, groups, steps, is_certain, outcomes = np.unravel_index(cell_keys, shape)
        levels, bins = np.divmod(outcomes, FREQUENCY_BIN_COUNT)
        level_indicators = np.eye(LEVEL_COUNT)[levels]
        own_counts = level_indicators * (steps / WEIGHT_STEPS)[:, None]
        certain_counts = self.certain_counts[fields] - own_counts * is_certain[:, None]
        chances = np.array([field.chance for field in self.fields]).reshape(-1, LEVEL_COUNT)
        columns = [
            self._describe_fields(candidates.kind)[fields],
            level_indicators,
            np.column_stack([bins / 2, bins > 0]),
            *(
                _describe_counts(counts, levels)
                for counts in (
                    self.group_counts.sum(axis=1)[fields] - own_counts,
                    self.group_counts[fields, groups] - own_counts,
                    certain_counts,
                    self.runner_up_counts[fields],
                    self.leader_counts[fields],
                    chances[fields] * 200,
                )
            ),
        ]
        is_independent = np.array([f.group == "fields" and not f.is_name for f in self.fields])
        is_independent |= [field.field_type == FieldType.NAME_TOKENS for field in self.fields]
        surprises = _compute_surprises(certain_counts, levels) * is_independent[fields]
        total, square_total = (incidence @ np.column_stack([surprises, surprises**2])).T
        features = {
            "surprise_total": np.sqrt(square_total) / 3,
            "surprise_joint": np.sqrt((total**2 - square_total).clip(0) / 2) / 3,
        }
        features |= {n: np.broadcast_to(x, len(total)) for n, x in self._describe_names().items()}
        return features, Cells(np.hstack(columns, dtype=np.float32), levels, incidence)

    @property
    def leader_name_counts(self) -> FloatArray:
        """By level of their names, the number of leaders, scaled to at most `_MAX_TOTAL`."""
        index = [field.field_type for field in self.fields].index(FieldType.NAME_TOKENS)
        counts: FloatArray = self.leader_counts[index]
        return counts / max(float(counts.sum()) / _MAX_TOTAL, 1)

    def _describe_names(self) -> dict[str, float]:
        """Return how often the names of the leaders differ, as log rates."""
        counts = self.leader_name_counts
        by_name = {"typo": counts[1], "addition": counts[2], "substitution": counts[3:].sum()}
        return {
            f"leader_{name}_rate": np.log((count + 0.3) / (counts.sum() + 3)) / 3 + 1
            for name, count in by_name.items()
        }

    def _describe_fields(self, kind: EntityKind) -> FloatArray:
        rows = [
            [
                *(field.field_type == field_type for field_type in FieldType),
                *(field.traits.get(name, 0) for name in FIELD_TRAITS),
                field.is_name,
                kind != EntityKind.INDIVIDUAL,
            ]
            for field in self.fields
        ]
        return np.array(rows, dtype=np.float32)


def _merge_small_groups(groups: IntArray) -> IntArray:
    sizes = np.bincount(groups + 1)
    ranks = np.argsort(np.argsort(-sizes, stable=True))
    return np.minimum(ranks, _MAX_GROUPS)[groups + 1]


def _count_levels(
    levels: IntArray, weights: FloatArray | int, groups: IntArray | int = 0, group_count: int = 1
) -> FloatArray:
    """Sum `weights` over (fields, pairs) `levels`, into shape (fields, groups, levels)."""
    keys = (np.arange(len(levels))[:, None] * group_count + groups) * LEVEL_COUNT + levels
    mask, shape = levels >= 0, (len(levels), group_count, LEVEL_COUNT)
    counts = np.bincount(keys[mask], np.broadcast_to(weights, mask.shape)[mask], np.prod(shape))
    return counts.reshape(shape).astype(np.float64)


def _mark_certain(fields: list[Field], levels: IntArray, is_surprising: BoolArray) -> BoolArray:
    """Mark for each field and pair whether another attribute agrees, and none has a surprise.

    All fields that compare names count as one attribute.
    """
    is_name = np.array([field.is_name for field in fields], dtype=bool)
    is_attribute = np.array([field.group != "text" for field in fields], dtype=bool)
    is_other = ~np.eye(len(fields), dtype=bool) & ~np.outer(is_name, is_name) & is_attribute
    is_comparable = levels >= 0
    surprises = np.take_along_axis(is_surprising, levels.clip(0), axis=1) & is_comparable
    agreements = is_comparable & (levels <= MAX_SIMILAR_LEVEL)
    others = is_other.astype(np.float32)
    return (others @ surprises == 0) & (others @ agreements > 0)


def _compute_surprises(counts: FloatArray, levels: IntArray) -> FloatArray:
    """Return the negative log rate of each cell's level or a worse one, in its row of `counts`."""
    counts = counts.clip(0)
    tails = (counts * (np.arange(LEVEL_COUNT) >= levels[:, None])).sum(axis=1)
    return np.minimum(np.log((counts.sum(axis=1) + 1) / (tails + 1)), np.log(_MAX_TOTAL))


def _describe_counts(counts: FloatArray, levels: IntArray) -> FloatArray:
    """Return the log of the total, and the log rates of each cell's level, of the levels up to it
    and from it, of agreement, of equality, and of the levels between equality and it.

    Errors are mostly slight, so a conflict with no milder ones beside it suggests near-twins.
    """
    counts, rows = counts.clip(0), np.arange(len(levels))
    counts = counts / np.maximum(counts.sum(axis=1, keepdims=True) / _MAX_TOTAL, 1)
    heads = np.cumsum(counts, axis=1)
    total, exact, head = heads[:, -1], counts[rows, levels], heads[rows, levels]
    agreeing, equal = heads[:, MAX_AGREEMENT_LEVEL], counts[:, 0]
    milder = (head - exact - equal).clip(0)
    numerators = np.array([exact, head, total - head + exact, agreeing, equal, milder])
    return np.column_stack([np.log1p(total) / 4, np.log((numerators + 0.4) / (total + 0.8)).T / 2])
