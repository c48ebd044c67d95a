"""The links that the user's specification rules out, and those that its keys give."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import product

import numpy as np

from kgweave.matching.products import compute_sparse_dots
from kgweave.ontology.entity_kinds import EntityKind
from kgweave.preprocessing.columns import Column, ValueType
from kgweave.preprocessing.profiles import EntityProfiles
from kgweave.records.pairs import Pairs
from kgweave.records.spec import Spec
from kgweave.records.trace import ConstraintViolation
from kgweave.utils.arrays import BoolArray, IntArray, as_int_matrix, group_indices
from kgweave.utils.sparse import SparseMatrix, build_count_matrix

_EQUAL, _ONLY_YEAR, _ANY_YEAR = range(3)


class SpecConstraints:
    """The classes, the required fields and the keys of a specification.

    Attributes:
    is_selected: For each source and entity ID, whether it is in a class that is to be linked. In a
        source that uses none of those classes, all individuals are.
    """

    def __init__(self, profiles: Sequence[EntityProfiles], spec: Spec) -> None:
        self._profiles, self._spec = profiles, spec
        self.is_selected = [_mark_instances(source, spec.classes) for source in profiles]
        self._required = [
            _index_values(
                [_select_columns(source, field.properties) for source in profiles], profiles
            )
            for field in spec.fields
            if field.is_required
        ]

    def find_violations(self, first: int, second: int, pairs: Pairs) -> IntArray:
        """Two entities outside the classes may match, because that is evidence for the others."""
        violations = np.zeros(pairs.size, dtype=np.int8)
        for matrices in self._required:
            left, right = matrices[first], matrices[second]
            has_values = pairs.is_both_flagged(
                (np.diff(left[_EQUAL].indptr) > 0, np.diff(right[_EQUAL].indptr) > 0)
            )
            shared_counts = sum(
                compute_sparse_dots(left[a], right[b], pairs)
                for a, b in ((_EQUAL, _EQUAL), (_ONLY_YEAR, _ANY_YEAR), (_ANY_YEAR, _ONLY_YEAR))
            )
            violations[has_values & (shared_counts == 0)] = ConstraintViolation.REQUIRED
        is_mixed = self.is_selected[first][pairs.left] != self.is_selected[second][pairs.right]
        violations[is_mixed] = ConstraintViolation.CLASS
        return violations

    def list_signature_columns(self, source: int) -> list[IntArray]:
        """Return arrays by entity ID. Two entities that agree in all have the same violations."""
        matrices = [by_source[source][_EQUAL] for by_source in self._required]
        rng = np.random.default_rng(0)
        hashes = [m.astype(np.int64) @ rng.integers(1 << 48, size=m.shape[1]) for m in matrices]
        return [self.is_selected[source].astype(np.int64), *hashes]

    def list_keys(self, source: int) -> Iterator[tuple[int, Hashable]]:
        """Yield each entity ID with each of its keys."""
        for key_index, paths in enumerate(self._spec.keys):
            parts = []
            for path in paths:
                columns = _select_columns(self._profiles[source], self._spec.list_equivalents(path))
                entities, values = _list_values(columns, _EQUAL).T
                parts.append({e: values[rows].tolist() for e, rows in group_indices(entities)})
            for entity in parts[0]:
                for combination in product(*(part.get(entity, ()) for part in parts)):
                    yield entity, (key_index, combination)


def _mark_instances(profiles: EntityProfiles, classes: Sequence[str]) -> BoolArray:
    graph = profiles.graph
    if not classes:
        return np.ones(len(graph), dtype=bool)
    class_ids = [graph.entity_ids[iri] for iri in classes if iri in graph.entity_ids]
    is_individual = graph.kinds == EntityKind.INDIVIDUAL
    return graph.types[:, class_ids].sum(axis=1) > 0 if class_ids else is_individual


def _select_columns(profiles: EntityProfiles, paths: Sequence[str] | set[str]) -> list[Column]:
    return [c for c in profiles.columns if c.path in paths and not c.longitude_path]


def _list_values(columns: list[Column], part: int) -> IntArray:
    """Return rows of an entity ID and a key, or a year."""
    blocks = [as_int_matrix([], 2)]
    for column in columns:
        if part == _EQUAL:
            blocks.append(np.column_stack([column.entities, column.keys[column.value_indices]]))
        elif column.value_type == ValueType.DATE:
            dates = column.numbers[column.value_indices].astype(np.int64)
            mask = (dates[:, 1] == 0) | (part == _ANY_YEAR)
            blocks.append(np.column_stack([column.entities, dates[:, 0]])[mask])
    return np.concatenate(blocks)


def _index_values(
    columns: list[list[Column]], profiles: Sequence[EntityProfiles]
) -> list[list[SparseMatrix]]:
    """Return for each source three matrices with a row per entity, and the same columns."""
    rows = [[_list_values(source, part) for part in range(3)] for source in columns]
    keys = np.unique(np.concatenate([block[:, 1] for blocks in rows for block in blocks]))
    return [
        [
            build_count_matrix(b[:, 0], np.searchsorted(keys, b[:, 1]), (len(p.graph), len(keys)))
            for b in blocks
        ]
        for p, blocks in zip(profiles, rows, strict=True)
    ]
