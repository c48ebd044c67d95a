"""Move the arrays of a large object into a memory-mapped file, while the object stays usable."""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kgweave.runtime.resources import release_free_memory
from kgweave.utils.mapped_arrays import can_spill, is_mapped, spill_arrays

MIN_TOTAL_BYTES = 1_000_000_000
"""The arrays of smaller objects stay in memory, where they are faster to read."""
MIN_MEMBER_BYTES = 1_000_000

_OWN_MODULES = "kgweave.", "scipy.sparse."
_MAX_CONTAINER_LENGTH = 2000
"""A longer list or dict has an item per entity or term, and holds no large array."""

logger = logging.getLogger(__name__)


def spill_members(*objects: object) -> None:
    """Replace the arrays that `objects` refer to, directly or not, by memory-mapped copies.

    This searches kgweave's own objects, containers and sparse matrices. A copy shares no memory
    with a view of its original, so neither may be written to afterwards.
    """
    if can_spill() and _replace_members(objects):
        release_free_memory()


def _replace_members(objects: tuple[object, ...]) -> bool:
    """Return whether any array was replaced."""
    members: dict[int, NDArray[Any]] = {}
    _convert_arrays(objects, lambda array: members.setdefault(id(array), array), {})
    selected = {key: array for key, array in members.items() if _is_spillable(array)}
    if not selected or sum(array.nbytes for array in members.values()) < MIN_TOTAL_BYTES:
        return False
    try:
        copies = dict(zip(selected, spill_arrays(list(selected.values())), strict=True))
    except OSError as error:
        logger.warning("cannot move arrays to disk, so they stay in memory: %s", error.strerror)
        return False
    _convert_arrays(objects, lambda array: copies.get(id(array), array), {})
    return True


def _is_spillable(array: NDArray[Any]) -> bool:
    """A copy of a strided array would have another layout, and so another numba signature."""
    is_plain = array.flags.c_contiguous and not array.dtype.hasobject
    return is_plain and array.nbytes >= MIN_MEMBER_BYTES and not is_mapped(array)


def _convert_arrays(
    value: Any, convert: Callable[[NDArray[Any]], NDArray[Any]], visited: dict[int, tuple[Any, Any]]
) -> Any:
    """Return `value` with converted arrays. A tuple is rebuilt, and all else is changed in place.

    `visited` has each original, which keeps its ID unique, and its result.
    """
    if type(value) is np.ndarray:
        return convert(value)
    if id(value) in visited:
        return visited[id(value)][1]
    visited[id(value)] = value, value
    if isinstance(value, tuple | list | dict):
        if len(value) > _MAX_CONTAINER_LENGTH:
            return value
        # `list` takes a snapshot, because another thread may add a cached property.
        items = list(value.items() if isinstance(value, dict) else enumerate(value))
        converted = ((key, item, _convert_arrays(item, convert, visited)) for key, item in items)
        changes = {key: new for key, old, new in converted if new is not old}
        if not isinstance(value, tuple):
            for key, new in changes.items():
                value[key] = new
        elif changes:
            new_items = (changes.get(key, item) for key, item in items)
            visited[id(value)] = value, tuple.__new__(type(value), new_items)
    elif type(value).__module__.startswith(_OWN_MODULES) and hasattr(value, "__dict__"):
        _convert_arrays(vars(value), convert, visited)
    return visited[id(value)][1]
