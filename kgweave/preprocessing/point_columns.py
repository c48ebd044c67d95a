"""Combine the latitudes and the longitudes of two columns into points."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kgweave.preprocessing.columns import Column, ValueType, convert_to_cartesian
from kgweave.preprocessing.property_hints import Hint


def combine_coordinates(
    columns: list[Column], get_hints: Callable[[str], set[Hint]]
) -> list[Column]:
    """Add a column of points for each latitude column with a longitude column beside it."""
    latitudes, longitudes = (
        {
            column.path.rpartition(" ")[0]: column
            for column in reversed(columns)
            if column.value_type == ValueType.NUMBER and hint in get_hints(column.path)
        }
        for hint in (Hint.LATITUDE, Hint.LONGITUDE)
    )
    for prefix in sorted(latitudes.keys() & longitudes.keys()):
        parts = latitudes[prefix], longitudes[prefix]
        entities, *rows = np.intersect1d(parts[0].entities, parts[1].entities, return_indices=True)
        indices = [part.value_indices[row] for part, row in zip(parts, rows, strict=True)]
        degrees = np.hstack([part.numbers[i] for part, i in zip(parts, indices, strict=True)])
        points = convert_to_cartesian(degrees)
        is_valid = np.isfinite(points[:, 0])
        if is_valid.any():
            north, east = (index[is_valid] for index in indices)
            point_column = replace(
                parts[0],
                value_type=ValueType.COORDINATE,
                longitude_path=parts[1].path,
                entities=entities[is_valid],
                value_indices=np.arange(len(north), dtype=np.int32),
                text_ids=parts[0].text_ids[north],
                keys=parts[0].keys[north] + 3 * parts[1].keys[east],
                languages=parts[0].languages[north],
                numbers=points[is_valid],
                density=0,
            )
            columns = [replace(c, is_part=True) if c in parts else c for c in columns]
            columns.append(point_column)
    return columns
