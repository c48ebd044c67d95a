"""Numbers, dates, coordinates and categories as vectors that mean the same in every source."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kgweave.preprocessing.columns import Column, ValueType
from kgweave.preprocessing.profiles import EntityProfiles
from kgweave.records.trace import MatchTrace
from kgweave.utils.arrays import FloatArray, normalize_rows, split_into_blocks
from kgweave.utils.components import find_components

VALUE_DIM = 128
VALUE_ENCODINGS = "value encodings"
"""The name under which a run records the result of `fit_value_encodings`."""
_VECTOR_NORM = 1.5
"""Relative to that of a text vector."""
_MAX_FREQUENCY = 48
"""In radians per median deviation of the values. It sets the finest difference that counts."""
_MIN_CATEGORY_SIZE = 5
"""A text column is categorical if its distinct values occur this often on average."""
_DAYS_PER_UNIT = (365.25, 30.44, 1)

_SourceColumn = tuple[int, Column]


class ValueEncoding(NamedTuple):
    """How the values of some corresponding columns become vectors. All fields are JSON values."""

    columns: list[tuple[int, str]]
    """The source index and `Column.name` of each."""
    linear_range: float
    """See `Column.scale`."""
    frequencies: list[list[float]]
    """Shape (coordinates of a point, VALUE_DIM / 2)."""


def fit_value_encodings(
    profiles: Sequence[EntityProfiles], trace: MatchTrace, rng: np.random.Generator
) -> list[ValueEncoding]:
    """Corresponding columns share their frequencies. A column without a counterpart is left out,
    because it would only reveal the source.
    """
    encodings = []
    for group in _group_columns(profiles, trace):
        columns = [column for _, column in group]
        linear_range = columns[0].scale[0] if columns[0].value_type == ValueType.NUMBER else 1
        points = np.concatenate([_to_points(c, linear_range)[c.value_indices] for c in columns])
        deviation = (
            1 if columns[0].value_type == ValueType.TEXT else _compute_median_deviation(points)
        )
        scales = np.geomspace(1, _MAX_FREQUENCY, VALUE_DIM // 2) / deviation
        frequencies = rng.standard_normal((points.shape[1], len(scales))) * rng.permutation(scales)
        names = [(source, column.name) for source, column in group]
        encodings.append(ValueEncoding(names, linear_range, frequencies.tolist()))
    return encodings


def compute_value_vectors(
    profiles: EntityProfiles, source: int, encodings: Sequence[ValueEncoding]
) -> FloatArray:
    """Return a float16 matrix of shape (entities, VALUE_DIM), with no columns without `encodings`.

    An entity's vector is the normalized sum of the random Fourier features of its values, so near
    values give similar vectors.
    """
    vectors = np.zeros((len(profiles.graph), VALUE_DIM if encodings else 0), np.float16)
    columns = {(source, column.name): column for column in profiles.columns}
    for names, linear_range, frequencies in encodings:
        for column in filter(None, (columns.get((index, name)) for index, name in names)):
            points = _to_points(column, linear_range)
            for rows in split_into_blocks(len(column.entities)):
                entities, starts, counts = np.unique(
                    column.entities[rows], return_index=True, return_counts=True
                )
                angles = points[column.value_indices[rows]] @ np.array(frequencies)
                features = np.hstack([np.cos(angles), np.sin(angles)])
                vectors[entities] += np.add.reduceat(features, starts) / counts[:, None]
    for rows in split_into_blocks(len(vectors)):
        vectors[rows] = normalize_rows(vectors[rows].astype(np.float32)) * _VECTOR_NORM
    return vectors


def _group_columns(
    profiles: Sequence[EntityProfiles], trace: MatchTrace
) -> Iterator[list[_SourceColumn]]:
    """Yield the columns that the matcher compared with each other, directly or through others."""
    columns: dict[tuple[int, str], Column] = {
        (source, column.path): column
        for source, profile in enumerate(profiles)
        for column in profile.columns
        if _is_encoded(column)
    }
    pairs = [
        ((first, field.left_paths[0]), (second, field.right_paths[0]))
        for (first, second), pair_trace in trace.source_pairs.items()
        for field in pair_trace.candidates.fields.fields
    ]
    pairs = [
        (left, right)
        for left, right in pairs
        if {left, right} <= columns.keys() and columns[left].value_type == columns[right].value_type
    ]
    for keys in sorted(map(sorted, find_components(pairs))):
        yield [(key[0], columns[key]) for key in keys]


def _is_encoded(column: Column) -> bool:
    if column.is_name or column.is_part or column.is_serial or column.is_neighbor_name:
        return False
    if column.value_type == ValueType.TEXT:
        return len(column.entities) >= _MIN_CATEGORY_SIZE * len(column.keys)
    return column.value_type in (ValueType.NUMBER, ValueType.DATE, ValueType.COORDINATE)


def _to_points(column: Column, linear_range: float) -> FloatArray:
    """Return a point per distinct value."""
    if column.value_type == ValueType.TEXT:  # hashes are so far apart that features are unrelated
        return (column.keys % (1 << 30)).astype(float)[:, None]
    numbers = column.numbers.astype(float)
    if column.value_type == ValueType.DATE:
        return (numbers @ _DAYS_PER_UNIT)[:, None]
    return np.arcsinh(numbers / linear_range) if column.value_type == ValueType.NUMBER else numbers


def _compute_median_deviation(points: FloatArray) -> float:
    """The median ignores placeholders such as the year 9999."""
    distances = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    return float(np.median(distances[distances > 0])) if distances.any() else 1
