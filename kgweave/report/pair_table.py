"""The report's links and candidates with their evidence, as columns for entity_table.js."""

from typing import Any

import numpy as np

from kgweave.rdf.names import NameIndex
from kgweave.records.feature_groups import STORED_GROUPS
from kgweave.records.trace import ConstraintViolation, MatchTrace
from kgweave.report.selection import Selection
from kgweave.review.explanation import VIOLATION_CAUSES
from kgweave.review.fields import list_distances
from kgweave.review.statements import compare_statements, compute_phrase_numbers
from kgweave.utils.arrays import group_indices

_MAX_EXPLAINED_PAIRS = 12_000
# The factors that convert floats to integers. entity_table.js divides by the same values.
_CONFIDENCE_SCALE = 1000
_ATTRIBUTION_SCALE = 10


def build_pair_table(trace: MatchTrace, names: NameIndex, selection: Selection) -> dict[str, Any]:
    rows = selection.rows
    return {
        "left": selection.entities.searchsorted(rows.left),
        "right": selection.entities.searchsorted(rows.right),
        "confidence": np.floor(rows.confidence * _CONFIDENCE_SCALE).astype(np.int64),
        "provenance": rows.provenance,
        "violations": rows.violations,
        "violation_causes": [VIOLATION_CAUSES.get(value, "") for value in ConstraintViolation],
        "queue": selection.queue,
        "audit": selection.audit,
        **_build_evidence(trace, names, selection),
    }


def _build_evidence(trace: MatchTrace, names: NameIndex, selection: Selection) -> dict[str, Any]:
    """The head of the review queue has evidence, and then the likeliest other pairs."""
    rows, groups, source_count = selection.rows, trace.feature_groups, len(trace.sources)
    priority = rows.confidence.copy()
    priority[selection.queue] = np.linspace(3, 2, len(selection.queue))
    explained = np.flatnonzero(rows.candidate_indices >= 0)
    explained = explained[np.argsort(-priority[explained], kind="stable")[:_MAX_EXPLAINED_PAIRS]]
    attributions, numbers = np.zeros((2, len(explained), len(groups)), dtype=np.int64)
    distances = {}
    left_sources, right_sources = map(selection.get_sources, rows.pairs.take(explained))
    for key, indices in group_indices(left_sources * source_count + right_sources):
        source_pair = divmod(key, source_count)
        candidates = trace.source_pairs[source_pair].candidates
        scored, fields = rows.candidate_indices[explained[indices]], candidates.fields
        sides = compare_statements(trace, source_pair, candidates.pairs.take(scored), 1)
        attributions[indices] = np.round(
            _ATTRIBUTION_SCALE * candidates.attributions[scored].astype(np.float32)
        )
        for column, group in enumerate(groups):
            numbers[indices, column] = compute_phrase_numbers(
                group, candidates.similarities[scored, column], sides
            )
        has_distance = (fields.distances[scored] > 0).any(axis=1)
        for index, row in zip(
            indices[has_distance].tolist(), scored[has_distance].tolist(), strict=True
        ):
            distances[str(index)] = "; ".join(
                list_distances(fields, row, list(range(len(fields.fields))), names)
            )
    owners, columns = np.nonzero(attributions)
    return {
        "explained": explained,
        "attribution_offsets": np.searchsorted(owners, np.arange(len(explained) + 1)),
        "attributions": np.column_stack(
            [columns, attributions[owners, columns], numbers[owners, columns]]
        ).ravel(),
        "distances": distances,
        "phrases": [STORED_GROUPS[group].phrase for group in groups],
    }
