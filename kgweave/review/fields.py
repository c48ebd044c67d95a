"""Read from the trace how the corresponding attributes of a pair compare."""

from collections.abc import Iterator

import numpy as np

from kgweave.rdf.names import NameIndex
from kgweave.records.trace import MAX_SIMILAR_LEVEL, ComparedField, FieldTrace
from kgweave.utils.text import format_count

_DAYS_PER_YEAR = 365.25


def select_fields(trace: FieldTrace, row: int, group: str) -> list[int]:
    """Return the indices of the fields of one pair in the group "agreements" or "conflicts"."""
    levels = trace.levels[row]
    is_similar = levels <= MAX_SIMILAR_LEVEL
    return np.flatnonzero((levels >= 0) & (is_similar == (group == "agreements"))).tolist()


def list_distances(
    trace: FieldTrace, row: int, field_indices: list[int], names: NameIndex
) -> Iterator[str]:
    """Yield a text such as "birthDate: 21.3 years apart" for each unequal date or location."""
    measured = [index for index, field in enumerate(trace.fields) if field.unit]
    for index, distance in zip(measured, trace.distances[row].tolist(), strict=True):
        if index in field_indices and distance > 0:
            field = trace.fields[index]
            yield f"{_format_name(field, names)}: {format_distance(distance, field.unit)} apart"


def format_distance(distance: float, unit: str) -> str:
    """`unit` is "km" or "days"."""
    if unit == "km":
        if distance < 1:
            return f"{1000 * distance:.0f} m"
        return f"{distance:.1f} km" if distance < 100 else f"{distance:,.0f} km"
    if distance < _DAYS_PER_YEAR - 1:
        return format_count(round(distance), "day")
    years = round(distance / _DAYS_PER_YEAR, 1)
    return "1 year" if years == 1 else f"{years:g} years"


def _format_name(field: ComparedField, names: NameIndex) -> str:
    return "location" if field.unit == "km" else names.get_label(field.left_paths[0].split(" ")[-1])
