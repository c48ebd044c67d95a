"""Statistics of whole sources, which a run records so that later records can reuse them.

The code that profiles and compares entities passes each statistic through a `Statistics` object.
While fitting, that returns what was computed. With the recording of an earlier run, it returns
what that run computed, so a few records get the features that they would have among all.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from copy import copy
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from kgweave.utils.arrays import IntArray, find_ranges, find_sorted, find_unsorted
from kgweave.utils.hashing import hash_texts
from kgweave.utils.sparse import SparseMatrix, build_count_matrix

T = TypeVar("T")

Recording = Mapping[str, Any]
"""By name, an array or a JSON value. A table has an array for each field of `_Table`."""


class _Table(NamedTuple):
    keys: IntArray
    values: NDArray[Any]
    columns: IntArray | None = None
    """For the entries of a matrix, whose row keys repeat."""


class Statistics:
    """Each `keep_` method records or replays the statistic `name`.

    Keys are hashes, because the IDs of a few records differ from those in a whole source. Threads
    may share an object if they use different names.
    """

    def __init__(self, recording: Recording | None = None) -> None:
        self._recording, self._prefix = recording, ""
        self._entries: dict[str, Any] = {}

    @property
    def is_replaying(self) -> bool:
        return self._recording is not None

    def create_scope(self, name: object) -> Self:
        """Return a view whose names do not collide with those of other scopes."""
        scope = copy(self)
        scope._prefix = f"{self._prefix}{name}/"
        return scope

    def get_value(self, name: str) -> Any:
        """Return the replayed value, or None."""
        return (self._recording or {}).get(self._prefix + name)

    def keep_value(self, name: str, compute: Callable[[], T]) -> T:
        """For an array or a JSON value. It is computed if the recording lacks it."""
        name = self._prefix + name
        if self._recording is not None and name in self._recording:
            return self._recording[name]
        self._entries[name] = value = compute()
        return value

    def keep_counts(self, name: str, keys: IntArray, counts: IntArray, minimum: int = 1) -> Any:
        """Return the higher of each count and the recorded one. Those below `minimum` are not
        recorded, which saves space where the records themselves give at least that count.
        """
        if (table := self._get_table(name)) is None:
            mask = counts >= minimum
            self._entries[self._prefix + name] = _Table(keys[mask], counts[mask].astype(np.int32))
            return counts
        return np.maximum(counts, _gather_rows(table, keys, 0))

    def keep_counter(self, name: str, counter: Counter[str]) -> Counter[str]:
        """Like `keep_counts`, for texts. A count of 1 is not recorded."""
        texts = list(counter) if self.is_replaying else [t for t, n in counter.items() if n > 1]
        counts = np.array([counter[text] for text in texts], np.int64)
        counts = self.keep_counts(name, hash_texts(texts), counts)
        if not self.is_replaying:
            return counter
        return Counter(dict(zip(texts, counts.tolist(), strict=True)))

    def keep_rows(
        self, name: str, keys: IntArray, compute: Callable[[], NDArray[Any]], default: Any = 0
    ) -> NDArray[Any]:
        """For an array with a row per key. A new key gets `default`, which may have a row each."""
        if (table := self._get_table(name)) is not None:
            return _gather_rows(table, keys, default)
        self._entries[self._prefix + name] = _Table(keys, rows := compute())
        return rows

    def keep_matrix(
        self,
        name: str,
        row_keys: IntArray,
        column_keys: IntArray,
        compute: Callable[[], SparseMatrix],
    ) -> SparseMatrix:
        """For a sparse matrix. A new key has no entries."""
        if (table := self._get_table(name)) is None:
            entries = (matrix := compute()).tocoo()
            self._entries[self._prefix + name] = _Table(
                row_keys[entries.row], entries.data, column_keys[entries.col]
            )
            return matrix
        assert table.columns is not None
        rows, items = find_ranges(table.keys, row_keys)
        columns = find_unsorted(column_keys, table.columns[items])
        mask, shape = columns >= 0, (len(row_keys), len(column_keys))
        return build_count_matrix(rows[mask], columns[mask], shape, table.values[items[mask]])

    def export_recording(self) -> Recording:
        """Return what was replayed, or else what all scopes have recorded."""
        if self._recording is not None:
            return self._recording
        recording = {}
        for name, entry in sorted(self._entries.items()):
            if not isinstance(entry, _Table):
                recording[name] = entry
                continue
            order = np.argsort(entry.keys)
            if entry.columns is None:
                order = order[np.diff(entry.keys[order], prepend=entry.keys[order[:1]] - 1) != 0]
            fields = entry._asdict().items()
            recording |= {f"{name}#{key}": a[order] for key, a in fields if a is not None}
        return recording

    def _get_table(self, name: str) -> _Table | None:
        name, recording = self._prefix + name, self._recording
        if recording is None or f"{name}#keys" not in recording:
            return None
        keys, values = recording[f"{name}#keys"], recording[f"{name}#values"]
        return _Table(keys, values, recording.get(f"{name}#columns"))


def _gather_rows(table: _Table, keys: IntArray, default: Any) -> NDArray[Any]:
    indices = find_sorted(table.keys, keys)
    rows = np.empty((len(keys), *table.values.shape[1:]), table.values.dtype)
    rows[:] = default
    rows[indices >= 0] = table.values[indices[indices >= 0]]
    return rows
