"""Conflicts and agreements between attributes that the run itself has found to correspond."""

import numpy as np

from kgweave.matching.comparison.base import (
    FREQUENCY_BIN_COUNT,
    MAX_AGREEMENT_LEVEL,
    MIN_CONFLICT_LEVEL,
    FieldType,
)
from kgweave.matching.scoring.candidates import Candidates
from kgweave.records.trace import MAX_SIMILAR_LEVEL
from kgweave.utils.arrays import BoolArray, FloatArray

_MIN_AGREEMENT_RATE = 0.7
_EXCLUSIVENESS = (1, 1, 0.5, 0, 0)
"""By frequency bin."""
_MAX_EXCLUSIVE_COUNT = 4
_MIN_UNIQUENESS = 0.8
_MIN_DIFFERENT_LEVELS = {FieldType.IDENTIFIER: 1, FieldType.DATE: 4}
_IDENTIFYING_TYPES = (FieldType.DATE, FieldType.IDENTIFIER, FieldType.COORDINATE)


def mark_functional_conflicts(candidates: Candidates, reliable_fields: BoolArray) -> BoolArray:
    """Mark the pairs with unrelated values in equivalent properties, if one is functional."""
    is_functional = np.array(
        [bool(field.traits.get("is_functional")) for field in candidates.fields]
    )
    return _mark_conflicts(candidates, is_functional & reliable_fields)


def mark_identifying_conflicts(candidates: Candidates, reliable_fields: BoolArray) -> BoolArray:
    """Mark the pairs with unrelated dates, identifiers or locations that matches usually share."""
    is_identifying = np.array(
        [field.field_type in _IDENTIFYING_TYPES for field in candidates.fields]
    )
    is_hinted = np.array([bool(field.traits.get("is_identifying")) for field in candidates.fields])
    return _mark_conflicts(candidates, is_identifying & (is_hinted | reliable_fields))


def mark_different_identities(candidates: Candidates) -> BoolArray:
    """Mark the pairs that differ in a registered identifier, or by more than a slip in a life date.

    Identifiers are issued in sequence, so those of two things are often one edit apart.
    """
    mask = np.zeros(candidates.pairs.size, dtype=bool)
    for field, outcomes in zip(candidates.fields, candidates.outcomes, strict=True):
        if field.traits.get("is_identifying") and field.field_type in _MIN_DIFFERENT_LEVELS:
            mask |= outcomes >= _MIN_DIFFERENT_LEVELS[field.field_type] * FREQUENCY_BIN_COUNT
    return mask


def mark_equal_identifiers(candidates: Candidates) -> BoolArray:
    """Only a column of distinct values counts, in which most entities have one.

    Many records can refer to one external IRI, and two parents to the same children.
    """
    is_identifier = np.array(
        [
            field.field_type == FieldType.IDENTIFIER
            and field.traits["uniqueness_min"] > _MIN_UNIQUENESS
            and field.traits["values_per_entity"] < np.log(2)
            for field in candidates.fields
        ],
        bool,
    )
    return np.asarray((candidates.outcomes[is_identifier] // FREQUENCY_BIN_COUNT == 0).any(axis=0))


def count_exclusive_agreements(candidates: Candidates) -> FloatArray:
    """Count the attributes with an equal value that hardly any other record has, less those that
    conflict. An equal identifier counts twice, as does a conflict in an identifying type.

    The count is 0 unless the names are equal or variants of each other, and no life date or
    registered identifier differs. Row numbers do not count either way.
    """
    counts = np.zeros(candidates.pairs.size, dtype=np.float32)
    is_eligible = np.ones(candidates.pairs.size, dtype=bool)
    for field, outcomes in zip(candidates.fields, candidates.outcomes, strict=True):
        levels = outcomes // FREQUENCY_BIN_COUNT
        if field.field_type == FieldType.NAME_TOKENS:
            is_eligible &= (levels >= 0) & (levels <= MAX_AGREEMENT_LEVEL)
        elif field.group == "fields" and not (field.is_name or field.is_serial):
            rarity = np.append(_EXCLUSIVENESS, 0)[np.where(levels == 0, outcomes, -1)]
            counts += rarity * (1 + (field.field_type == FieldType.IDENTIFIER))
            if field.field_type in _IDENTIFYING_TYPES:
                counts -= 2 * (levels > MAX_AGREEMENT_LEVEL)
            else:
                counts -= levels > MAX_SIMILAR_LEVEL
            if field.traits["is_identifying"]:
                is_eligible &= levels <= MAX_AGREEMENT_LEVEL
    return counts.clip(0, _MAX_EXCLUSIVE_COUNT) * is_eligible


def mark_reliable_fields(counts: FloatArray) -> BoolArray:
    """Mark the fields in which most matches agree. `counts` has shape (fields, levels)."""
    return counts[:, : MAX_SIMILAR_LEVEL + 1].sum(axis=1) > _MIN_AGREEMENT_RATE * (
        counts.sum(axis=1) + 1
    )


def _mark_conflicts(candidates: Candidates, field_mask: BoolArray) -> BoolArray:
    is_conflict = candidates.outcomes[field_mask] >= MIN_CONFLICT_LEVEL * FREQUENCY_BIN_COUNT
    return np.asarray(is_conflict.any(axis=0))
