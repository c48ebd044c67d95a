"""Sort strings by code point, several times faster than Arrow's comparison sort."""

from collections.abc import Sequence
from itertools import pairwise, takewhile
from operator import eq
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgweave.utils.arrays import IntArray
from kgweave.utils.arrow import to_arrow, to_numpy
from kgweave.utils.packed_strings import PackedStrings
from kgweave.utils.string_columns import (
    concatenate_strings,
    from_arrow_strings,
    select_strings,
    to_arrow_strings,
)

_WORD_SIZE = 8
_MIN_RADIX_SIZE = 1000
_BYTE_MASKS = np.array([2**64 - 2 ** (64 - 8 * n) for n in range(_WORD_SIZE + 1)], np.uint64)
"""Item n keeps the first n bytes of a big-endian word."""


def sort_strings(groups: Sequence[Sequence[str]]) -> tuple[PackedStrings, list[IntArray]]:
    """Return the sorted distinct strings, and for each group the indices of its own among them."""
    groups = list(map(PackedStrings.from_strings, groups))
    if (ranks := _rank_ordered_groups(groups)) is not None:
        return concatenate_strings(sorted(filter(len, groups), key=lambda group: group[0])), ranks
    strings = to_arrow_strings(concatenate_strings(groups))
    order = _argsort_strings(strings)
    sorted_strings, is_first = strings.take(to_arrow(order)), np.ones(len(order), dtype=bool)
    is_first[1:] = to_numpy(pc.not_equal(sorted_strings[1:], sorted_strings[:-1]))
    all_ranks = np.empty(len(order), np.int32)
    all_ranks[order] = np.cumsum(is_first, dtype=np.int32) - 1
    distinct = from_arrow_strings(sorted_strings)
    return (
        distinct if is_first.all() else select_strings(distinct, is_first),
        np.split(all_ranks, np.cumsum([*map(len, groups)])[:-1]),
    )


def rank_strings(groups: Sequence[Sequence[str]]) -> list[IntArray]:
    """Return only the indices of `sort_strings`."""
    return _rank_ordered_groups(groups) or sort_strings(groups)[1]


def find_sorted_strings(sorted_strings: Sequence[str], strings: Sequence[str]) -> IntArray:
    """Return the index of each of `strings` among the distinct `sorted_strings`, or -1."""
    known, sought = to_arrow_strings(sorted_strings), to_arrow_strings(strings)
    if known.equals(sought):
        return np.arange(len(known), dtype=np.int32)
    return to_numpy(pc.index_in(sought, known).fill_null(to_arrow(np.full(1, -1, np.int32))[0]))


def read_words(strings: PackedStrings, starts: IntArray | int, lengths: IntArray) -> Any:
    """Return up to `_WORD_SIZE` bytes of each string from `starts`, as a left-aligned uint64."""
    padded = np.concatenate([strings.data, np.zeros(_WORD_SIZE, np.uint8)])
    words: Any = np.ndarray(len(padded) - _WORD_SIZE + 1, ">u8", padded.data, strides=(1,))
    return words[strings.offsets[:-1] + starts] & _BYTE_MASKS[np.minimum(lengths, _WORD_SIZE)]


def _rank_ordered_groups(groups: Sequence[Sequence[str]]) -> list[IntArray] | None:
    """Return None unless each group ascends strictly, in a range that no other one overlaps."""
    order = sorted(range(len(groups)), key=lambda index: list(groups[index][:1]))
    filled = [groups[index] for index in order if len(groups[index])]
    if any(first[-1] >= second[0] for first, second in pairwise(filled)):
        return None
    for strings in map(to_arrow_strings, filled):
        for sample in (strings[:_MIN_RADIX_SIZE], strings):
            if not to_numpy(pc.less(sample[:-1], sample[1:])).all():
                return None
    starts = dict(zip(order, np.cumsum([0, *(len(groups[i]) for i in order)]), strict=False))
    return [np.arange(starts[i], starts[i] + len(g), dtype="i4") for i, g in enumerate(groups)]


def _argsort_strings(strings: Any) -> IntArray:
    """Sort by the first word after the common prefix, as integers, and then break the ties."""
    if len(strings) < _MIN_RADIX_SIZE:
        return to_numpy(pc.sort_indices(strings)).astype(np.int64)
    extremes = pc.min_max(strings.cast(pa.large_binary())).as_py()
    prefix_length = sum(takewhile(bool, map(eq, extremes["min"], extremes["max"])))
    packed = from_arrow_strings(strings)
    keys = read_words(packed, prefix_length, packed.lengths - prefix_length)
    order = np.argsort(keys)
    keys = keys[order]
    bounds = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1], [True]]))
    sizes = np.diff(bounds)
    is_large = (sizes >= _MIN_RADIX_SIZE) & (sizes < len(order))
    for start, stop in zip(bounds[:-1][is_large], bounds[1:][is_large], strict=True):
        indices = order[start:stop]
        order[start:stop] = indices[_argsort_strings(strings.take(to_arrow(indices)))]
    is_tied = np.repeat((sizes > 1) & ~is_large, sizes)
    indices = order[is_tied]
    order[is_tied] = indices[to_numpy(pc.sort_indices(strings.take(to_arrow(indices))))]
    return order
