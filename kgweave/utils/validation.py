"""Validate arguments. Each error names the parameter and the rejected value."""

import math
import os
from collections.abc import Callable, Collection, Iterable, Sequence
from numbers import Integral, Real
from typing import Any

from kgweave.errors import UsageError


def validate_choice(value: object, choices: Collection[str], *, name: str) -> str:
    """Return `value` in lower case, or raise `UsageError` if that is not in `choices`."""
    if str(value).lower() not in choices:
        raise UsageError(f"{name} must be one of {', '.join(choices)}, got {value!r}")
    return str(value).lower()


def validate_integer(value: object, *, name: str, minimum: int, maximum: int) -> int:
    if not (isinstance(value, Integral) and minimum <= int(value) <= maximum):
        raise UsageError(f"{name} must be an integer in [{minimum}, {maximum}], got {value!r}")
    return int(value)


def validate_positive(value: object, *, name: str) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise UsageError(f"{name} must be a finite number above 0, got {value!r}")
    return float(value)


def validate_probability(value: object, *, name: str) -> float:
    if not (isinstance(value, Real) and 0 <= float(value) <= 1):
        raise UsageError(f"{name} must be a number in [0, 1], got {value!r}")
    return float(value)


def validate_paths(value: Any, *, name: str) -> list[str]:
    """Return None, one path or an iterable of paths as a list of strings."""
    if value is None:
        return []
    is_list = isinstance(value, Iterable) and not isinstance(value, str)
    paths: list[Any] = list(value) if is_list else [value]
    for path in paths:
        if not isinstance(path, str | os.PathLike):
            raise UsageError(f"{name} must be a path or a list of paths, got {type(path).__name__}")
    return [os.fspath(path) for path in paths]


def find_source_index(
    selector: object,
    source_names: Sequence[str],
    *,
    name: str,
    first_position: int | None,
    is_alias: Callable[[int], bool] = lambda index: False,
) -> int:
    """Return the 0-based index of the source that `selector` names.

    A string is tried as a name, as a position and as an alias, in that order. An integer is always
    a position.

    Args:
        selector: The user's argument.
        source_names: The name of each source.
        name: The parameter that an error message shows.
        first_position: The position of the first source, or None if positions are not accepted.
        is_alias: Whether `selector` denotes the source with this index in another way.

    Raises:
        UsageError: No source matches, or several do.
    """
    conditions: list[Callable[[int], bool]] = [
        lambda index: not isinstance(selector, int) and str(selector) == source_names[index],
        lambda index: first_position is not None and str(selector) == str(index + first_position),
        is_alias,
    ]
    for condition in conditions:
        if len(indices := list(filter(condition, range(len(source_names))))) == 1:
            return indices[0]
    expected = f"one of {', '.join(source_names)}"
    if first_position is not None:
        last_position = first_position + len(source_names) - 1
        expected = f"a position from {first_position} to {last_position} or {expected}"
    raise UsageError(f"{name} must be {expected}, got {selector}")
