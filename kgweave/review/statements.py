"""Compare the statements about the two entities of candidate pairs."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from kgweave.records.pairs import Pairs
from kgweave.records.trace import MatchTrace, PropertyCategory, SourceTrace
from kgweave.utils.arrays import FloatArray, IntArray, expand_ranges, select_top_k_per_group


class StatementAgreement(IntEnum):
    """How a statement about one entity compares with those about the other.

    Each `SAME_` member directly precedes its counterpart.
    """

    SAME_NAME = 0
    OTHER_NAME = 1
    TYPE = 2
    SAME_IDENTIFYING = 3
    OTHER_IDENTIFYING = 4
    SAME_VALUE = 5
    OTHER_VALUE = 6
    SAME_NEIGHBOR = 7
    OTHER_NEIGHBOR = 8
    """The neighbor is matched, but its counterpart is not a neighbor of the other entity."""
    UNMATCHED_NEIGHBOR = 9


NAMES = [StatementAgreement.SAME_NAME, StatementAgreement.OTHER_NAME]
SAME_VALUES = [StatementAgreement.SAME_IDENTIFYING, StatementAgreement.SAME_VALUE]
OTHER_VALUES = [StatementAgreement.OTHER_IDENTIFYING, StatementAgreement.OTHER_VALUE]
AGREEMENTS_BY_GROUP = {
    "names": NAMES,
    "shared values": SAME_VALUES,
    "unshared values": OTHER_VALUES,
    "values": [StatementAgreement.SAME_NAME, *SAME_VALUES],
    "other values": [StatementAgreement.OTHER_NAME, *OTHER_VALUES],
    "fields": [*SAME_VALUES, *OTHER_VALUES],
    "vitals": [StatementAgreement.SAME_IDENTIFYING, StatementAgreement.OTHER_IDENTIFYING],
    "neighbours": [StatementAgreement.SAME_NEIGHBOR],
    "other neighbours": [StatementAgreement.OTHER_NEIGHBOR],
    "types": [StatementAgreement.TYPE],
}
"""The statements that are relevant to each feature group, by the group's stored key."""

_DISAGREEMENT_BY_CATEGORY = np.array(
    [
        StatementAgreement.OTHER_NAME,
        StatementAgreement.OTHER_IDENTIFYING,
        StatementAgreement.OTHER_VALUE,
        StatementAgreement.TYPE,
        StatementAgreement.OTHER_NEIGHBOR,
        StatementAgreement.OTHER_NEIGHBOR,
    ]
)


class ComparedStatements(NamedTuple):
    """The statements about the entities on one side of some pairs."""

    rows: IntArray
    """Shape (n, 4), sorted: the pair index, the agreement, the path index and the target ID."""
    counts: IntArray
    """Shape (pair_count, len(StatementAgreement)): the number of distinct targets."""


class _Statements(NamedTuple):
    keys: Pairs
    """The pair index, and a key that is equal on both sides for the same value or match, or 0."""
    categories: IntArray
    path_ids: IntArray
    targets: IntArray


def compare_statements(
    trace: MatchTrace, source_pair: tuple[int, int], pairs: Pairs, max_rows: int
) -> tuple[ComparedStatements, ComparedStatements]:
    """Classify the statements about the left and the right entities of `pairs`.

    `rows` keeps at most `max_rows` statements per pair and agreement. `counts` covers all.
    """
    evidence_pairs = trace.source_pairs[source_pair].candidates.evidence_pairs
    # Within one source, an entity is matched with its duplicates by having their representative.
    matched = [evidence_pairs.left] * 2 if len(trace.sources) == 1 else evidence_pairs
    match_ids = evidence_pairs.right if len(trace.sources) == 1 else np.arange(evidence_pairs.size)
    left, right = (
        _collect_statements(trace.sources[index], entities, matched_entities, match_ids)
        for index, entities, matched_entities in zip(source_pair, pairs, matched, strict=True)
    )
    return (
        _classify_statements(left, right.keys, pairs.size, max_rows),
        _classify_statements(right, left.keys, pairs.size, max_rows),
    )


def compute_phrase_numbers(
    group: str, similarities: FloatArray, sides: tuple[ComparedStatements, ComparedStatements]
) -> IntArray:
    """Return, for each pair, the count or percentage that the phrase of a feature group shows."""
    agreements = AGREEMENTS_BY_GROUP.get(group, [])
    left_counts, right_counts = (side.counts[:, agreements].sum(axis=1) for side in sides)
    if group in ("shared values", "values", "neighbours"):
        return np.minimum(left_counts, right_counts)
    if group in ("unshared values", "other values", "other neighbours"):
        return left_counts + right_counts
    return np.round(100 * similarities.astype(np.float32).clip(0, 1)).astype(np.int64)


def _collect_statements(
    source: SourceTrace, entities: IntArray, matched_entities: IntArray, match_ids: IntArray
) -> _Statements:
    snapshot = source.snapshot
    subjects = snapshot.statements[:, 0]
    entities = entities.astype(subjects.dtype)  # otherwise numpy would cast all subjects
    pair_indices, rows = expand_ranges(
        np.searchsorted(subjects, entities, "left"), np.searchsorted(subjects, entities, "right")
    )
    _, path_ids, targets = snapshot.statements[rows].T
    categories = snapshot.path_categories[path_ids]
    match_keys = np.zeros(len(snapshot.kinds), dtype=np.int64)
    match_keys[matched_entities] = 2 * match_ids + 1
    # Values get the even keys, and matches the odd ones.
    keys = np.zeros(len(rows), dtype=np.int64)
    is_literal, is_edge = categories <= PropertyCategory.VALUE, categories >= PropertyCategory.EDGE
    keys[is_literal] = 2 * source.value_ids[targets[is_literal]]
    keys[is_edge] = match_keys[targets[is_edge]]
    return _Statements(Pairs(pair_indices, keys), categories, path_ids, targets)


def _classify_statements(
    statements: _Statements, other_keys: Pairs, pair_count: int, max_rows: int
) -> ComparedStatements:
    (pair_indices, keys), categories, path_ids, targets = statements
    is_shared = (keys > 0) & statements.keys.isin(other_keys)
    agreements = _DISAGREEMENT_BY_CATEGORY[categories] - is_shared
    is_unmatched = (categories >= PropertyCategory.EDGE) & (keys == 0)
    agreements[is_unmatched] = StatementAgreement.UNMATCHED_NEIGHBOR
    groups = pair_indices * len(StatementAgreement) + agreements
    # Sorting by the shared key makes both sides keep the same values and matches.
    sort_keys = np.where(keys > 0, keys, targets.astype(np.int64) + (1 << 31))
    order = np.argsort(Pairs(groups, sort_keys).to_keys(), kind="stable")
    groups, sort_keys = groups[order], sort_keys[order]
    is_first = (np.diff(groups, prepend=-1) != 0) | (np.diff(sort_keys, prepend=-1) != 0)
    counts = np.bincount(groups[is_first], minlength=pair_count * len(StatementAgreement))
    selected = order[select_top_k_per_group(groups, np.zeros(len(groups)), max_rows)]
    rows = np.column_stack([pair_indices, agreements, path_ids, targets])[selected]
    return ComparedStatements(rows, counts.reshape(pair_count, -1))
