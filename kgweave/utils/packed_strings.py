"""Strings in two flat arrays, which take a fraction of the memory and load without decoding.

The layout is that of Arrow's `large_string`. `utils/string_columns.py` has the operations on all
strings at once. They are apart, because importing pyarrow would double the time of a look-up.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kgweave.utils.arrays import IntArray, split_into_blocks
from kgweave.utils.mapped_arrays import spill_array


@dataclass(frozen=True, eq=False)
class PackedStrings(Sequence[str]):
    """String k is `data[offsets[k]:offsets[k + 1]]` in UTF-8, and is decoded on access."""

    data: NDArray[np.uint8]
    offsets: IntArray
    """They start at 0, and end at the length of `data`."""

    @staticmethod
    def from_strings(strings: Iterable[str]) -> "PackedStrings":
        """Return `strings` itself if it is packed already."""
        if isinstance(strings, PackedStrings):
            return strings
        texts = strings if isinstance(strings, list) else list(strings)
        data = (joined := "".join(texts)).encode()
        lengths = map(len, texts if len(data) == len(joined) else map(str.encode, texts))
        offsets = np.fromiter(chain([0], lengths), np.int64, len(texts) + 1).cumsum()
        return PackedStrings(np.frombuffer(data, np.uint8), offsets)

    def spill_arrays(self) -> "PackedStrings":
        """See `spill_array`."""
        return PackedStrings(spill_array(self.data), spill_array(self.offsets))

    @property
    def lengths(self) -> IntArray:
        """In bytes."""
        return np.diff(self.offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | PackedStrings) and list(self) == list(other)

    def __getitem__(self, index: Any) -> Any:
        """A slice must have the step 1, and shares the bytes."""
        if isinstance(index, slice):
            start, stop, _ = index.indices(len(self))
            offsets = self.offsets[start : max(start, stop) + 1]
            return PackedStrings(self.data[offsets[0] : offsets[-1]], offsets - offsets[0])
        index, get_offset = index + len(self) if index < 0 else index, self.offsets.item
        return self.data[get_offset(index) : get_offset(index + 1)].tobytes().decode()

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(self._iterate_blocks(is_decoded=True))

    def iterate_bytes(self) -> Iterator[bytes]:
        return chain.from_iterable(self._iterate_blocks(is_decoded=False))

    def _iterate_blocks(self, *, is_decoded: bool) -> Iterator[list[Any]]:
        """Splitting at a separator is twice as fast as slicing."""
        for block in map(self.__getitem__, split_into_blocks(len(self))):
            if block.data.all():
                content = np.insert(block.data, block.offsets[1:-1], 0).tobytes()
                yield content.decode().split("\0") if is_decoded else content.split(b"\0")
            else:
                items = [block.data[a:b].tobytes() for a, b in pairwise(block.offsets)]
                yield list(map(bytes.decode, items)) if is_decoded else items

    def take(self, indices: IntArray) -> list[str]:
        buffer, starts, stops = self.data.data, self.offsets[indices], self.offsets[indices + 1]
        return [
            str(buffer[a:b], "utf-8") for a, b in zip(starts.tolist(), stops.tolist(), strict=True)
        ]

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and len(self._find_indices(key)) > 0

    def index(self, key: Any, *_: Any) -> int:
        return int(self._find_indices(key).min())

    def search_sorted(self, key: str) -> int | None:
        """Return the index of `key` by binary search, or None. The strings must be sorted."""
        data = self.data.data
        offsets = self.offsets.data
        encoded = key.encode(errors="surrogatepass")

        def get_bytes(index: int) -> bytes:
            return data[offsets[index] : offsets[index + 1]].tobytes()

        index = bisect_left(range(len(self)), encoded, key=get_bytes)
        return index if index < len(self) and get_bytes(index) == encoded else None

    def _find_indices(self, key: str) -> IntArray:
        """Compare from the last byte backwards, because IRIs differ most at their ends."""
        encoded = key.encode(errors="surrogatepass")
        indices = np.flatnonzero(self.lengths == len(encoded))
        for position, byte in reversed([*enumerate(encoded)]):
            indices = indices[self.data[self.offsets[indices] + position] == byte]
        return indices


@dataclass(frozen=True, eq=False)
class PackedMapping(Mapping[str, str]):
    """A mapping by binary search, which is faster than building a dict for a few look-ups."""

    sorted_keys: PackedStrings
    sorted_values: PackedStrings
    """In the order of `sorted_keys`."""

    @staticmethod
    def from_mapping(mapping: Mapping[str, str]) -> "PackedMapping":
        if isinstance(mapping, PackedMapping):
            return mapping
        keys = sorted(mapping)
        values = map(mapping.__getitem__, keys)
        return PackedMapping(PackedStrings.from_strings(keys), PackedStrings.from_strings(values))

    def __len__(self) -> int:
        return len(self.sorted_keys)

    def __iter__(self) -> Iterator[str]:
        return iter(self.sorted_keys)

    def __getitem__(self, key: str) -> str:
        if (index := self.sorted_keys.search_sorted(key)) is None:
            raise KeyError(key)
        return str(self.sorted_values[index])

    def items(self) -> Any:
        return zip(self.sorted_keys, self.sorted_values, strict=True)
