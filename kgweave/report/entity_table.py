"""The report's entities with their statements, as columns for entity_table.js."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from kgweave.ontology.entity_kinds import EntityKind
from kgweave.records.pairs import Pairs
from kgweave.records.trace import MatchTrace, PropertyCategory, SourcePairTrace, SourceSnapshot
from kgweave.report.selection import Selection
from kgweave.report.term_texts import TermTexts
from kgweave.utils.arrays import IntArray, expand_ranges, select_top_k_per_group
from kgweave.utils.text import truncate_text

_MAX_SCANNED_STATEMENTS = 1000
_STATEMENT_BUDGET = 400_000
_STATEMENT_LIMITS = 100, 40, 20, 12
_TEXT_BUDGET = 5_000_000
_TEXT_LIMITS = 5000, 1000, 240, 100


def build_entity_table(
    trace: MatchTrace, selection: Selection, texts: Sequence[TermTexts]
) -> dict[str, Any]:
    """Return the columns of each source. The page numbers the entities across the sources."""
    bounds = selection.entities.searchsorted(selection.offsets)
    cluster_ids = np.unique(selection.cluster_labels[selection.entities], return_inverse=True)[1]
    sources = []
    for source, (start, stop) in enumerate(pairwise(bounds)):
        snapshot, members = trace.snapshots[source], selection.entities[start:stop]
        entities = members - selection.offsets[source]
        iris = snapshot.graph.terms.take(snapshot.term_ids[entities])
        is_term = snapshot.kinds[entities] != EntityKind.INDIVIDUAL
        budget_fraction = len(entities) / max(len(selection.entities), 1)
        sources.append(
            {
                "iris": iris,
                "labels": list(map(texts[source].format_label, iris)),
                "clusters": cluster_ids[start:stop],
                "cluster_sizes": selection.cluster_sizes[members],
                "is_listed": selection.is_listed[members].astype(np.int8),
                "ambiguous": np.flatnonzero(
                    np.isin(entities, trace.sources[source].ambiguous_entities)
                ),
                "uses": {
                    str(i): texts[source].list_uses(iris[i])
                    for i in np.flatnonzero(is_term).tolist()
                },
                "paths": [
                    [path.category, texts[source].format_path(path)] for path in snapshot.paths
                ],
                **_build_statements(
                    trace, selection, source, entities, texts[source], budget_fraction
                ),
            }
        )
    aligned_paths = {
        f"{first} {second}": list(
            _align_paths(trace.snapshots[first], trace.snapshots[second], pair_trace)
        )
        for (first, second), pair_trace in trace.source_pairs.items()
        if first != second
    }
    return {"sources": sources, "aligned_paths": aligned_paths}


def _build_statements(
    trace: MatchTrace,
    selection: Selection,
    source: int,
    entities: IntArray,
    texts: TermTexts,
    budget_fraction: float,
) -> dict[str, Any]:
    """Equal literals have one even key, and linked entities one odd key. Others have 0."""
    snapshot = trace.snapshots[source]
    subjects = snapshot.statements[:, 0]
    starts, stops = (
        subjects.searchsorted(entities.astype(subjects.dtype), side) for side in ("left", "right")
    )
    limit = _fit_limit(stops - starts, _STATEMENT_BUDGET * budget_fraction, _STATEMENT_LIMITS)
    owners, rows = expand_ranges(starts, np.minimum(stops, starts + _MAX_SCANNED_STATEMENTS))
    _, paths, targets = snapshot.statements[rows].T.astype(np.int64)
    categories = snapshot.path_categories[paths]
    is_literal = categories <= PropertyCategory.VALUE
    keys, neighbors = (
        np.zeros(len(rows), np.int64),
        targets[~is_literal] + selection.offsets[source],
    )
    keys[is_literal] = 2 * trace.sources[source].value_ids[targets[is_literal]]
    keys[~is_literal] = (2 * selection.cluster_labels[neighbors] + 1) * (
        (selection.cluster_sizes[neighbors] > 1) | (len(trace.sources) == 1)
    )

    # Each property gets a turn. Sorting by key makes two linked entities keep the same values.
    runs = np.cumsum(np.diff(Pairs(owners, paths).to_keys(), prepend=-1) != 0)
    ranks = np.empty(len(rows), np.int64)
    order = np.argsort(Pairs(runs, (keys - 1) % (1 << 32)).to_keys(), kind="stable")
    ranks[order] = np.arange(len(rows)) - runs.searchsorted(runs)
    mask = select_top_k_per_group(
        owners, -1.0 * (ranks * len(PropertyCategory) + categories), limit
    )

    values, first_rows, value_ids = np.unique(
        (2 * targets + is_literal)[mask], return_index=True, return_inverse=True
    )
    value_texts = np.empty(len(values), dtype=object)
    literals, lexical_forms = values[values % 2 == 1] // 2, snapshot.graph.lexical_forms
    lengths = lexical_forms.offsets[literals + 1] - lexical_forms.offsets[literals]
    max_length = _fit_limit(lengths, _TEXT_BUDGET * budget_fraction, _TEXT_LIMITS)
    value_texts[values % 2 == 1] = [
        truncate_text(text, max_length) for text in lexical_forms.take(literals)
    ]
    value_texts[values % 2 == 0] = list(
        map(texts.format_entity, (values[values % 2 == 0] // 2).tolist())
    )
    return {
        "statement_counts": stops - starts,
        "statement_offsets": owners[mask].searchsorted(np.arange(len(entities) + 1)),
        "statements": np.column_stack([paths[mask], value_ids]).ravel(),
        "value_texts": value_texts.tolist(),
        "value_keys": keys[mask][first_rows],
    }


def _fit_limit(sizes: IntArray, budget: float, limits: Sequence[int]) -> int:
    """Return the first of `limits` with which the total of `sizes` is in `budget`, or the last."""
    return next((n for n in limits if sizes.clip(max=n).sum() <= budget), limits[-1])


def _align_paths(
    left: SourceSnapshot, right: SourceSnapshot, trace: SourcePairTrace
) -> Iterator[tuple[int, int]]:
    """Yield the indices of corresponding paths, the best supported first."""

    def index_paths(snapshot: SourceSnapshot) -> dict[tuple[str, bool], list[int]]:
        indices: dict[tuple[str, bool], list[int]] = {}
        for index in np.flatnonzero(np.bincount(snapshot.statements[:, 1])).tolist():
            category, predicates = snapshot.paths[index]
            key = " ".join(predicates), category == PropertyCategory.INVERSE_EDGE
            indices.setdefault(key, []).append(index)
        return indices

    left_indices, right_indices = index_paths(left), index_paths(right)
    rows = [
        (a, b, False)
        for left_paths, right_paths, _ in trace.candidates.fields.fields
        for a, b in zip(left_paths, right_paths * len(left_paths), strict=False)
    ]
    correspondences = sorted(
        trace.candidates.correspondences, key=lambda c: -c.confidence * c.support
    )
    rows += [(c.left, c.right, c.is_inverse) for c in correspondences]
    rows += [(path, path, False) for path, is_inverse in left_indices if not is_inverse]
    for left_path, right_path, is_inverse in dict.fromkeys(rows):
        for is_reversed in (False, True):
            for a in left_indices.get((left_path, is_reversed), ()):
                yield from (
                    (a, b) for b in right_indices.get((right_path, is_reversed != is_inverse), ())
                )
