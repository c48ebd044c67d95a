"""Operations on all of many strings at once. Arrow runs them without the GIL.

A function that is defined for one string stays the only definition: `convert_strings` applies it to
the few strings that a pattern marks, and leaves the others as they are.
"""

from collections.abc import Callable, Iterable, Sequence
from string import ascii_letters, digits
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgweave.utils.arrays import BoolArray, FloatArray, IntArray
from kgweave.utils.arrow import to_arrow, to_numpy
from kgweave.utils.packed_strings import PackedStrings


def to_arrow_strings(strings: Iterable[str]) -> Any:
    packed = PackedStrings.from_strings(strings)
    offsets, data = pa.py_buffer(packed.offsets), pa.py_buffer(packed.data)
    return pa.LargeStringArray.from_buffers(len(packed), offsets, data)


def from_arrow_strings(array: Any) -> PackedStrings:
    """`array` has the type `large_string`, and no nulls."""
    if not len(array):
        return PackedStrings.from_strings([])
    _, offset_buffer, data = array.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64)[array.offset :][: len(array) + 1]
    content = np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]
    return PackedStrings(content, offsets - offsets[0] if offsets[0] else offsets)


def select_strings(strings: Sequence[str], selection: IntArray | BoolArray) -> PackedStrings:
    """Select by index or by mask."""
    function = pc.filter if selection.dtype == bool else pc.take
    return from_arrow_strings(function(to_arrow_strings(strings), to_arrow(selection)))


def concatenate_strings(groups: Iterable[Sequence[str]]) -> PackedStrings:
    filled = [group for group in groups if len(group)] or [[]]
    if len(filled) == 1:
        return PackedStrings.from_strings(filled[0])
    return from_arrow_strings(pa.concat_arrays(list(map(to_arrow_strings, filled))))


def match_strings(strings: Sequence[str], pattern: str) -> BoolArray:
    """Mark the strings in which the RE2 `pattern` occurs."""
    return to_numpy(pc.match_substring_regex(to_arrow_strings(strings), pattern))


def has_character(strings: PackedStrings, character: str) -> bool:
    """Return whether any string has the ASCII `character`, much faster than a pattern."""
    return bool((strings.data == ord(character)).any())


def replace_matches(strings: Sequence[str], pattern: str, replacement: str) -> PackedStrings:
    """Like `re.sub`, with an RE2 `pattern`."""
    array = pc.replace_substring_regex(to_arrow_strings(strings), pattern, replacement)
    return from_arrow_strings(array)


def mark_prefixed(strings: Sequence[str], *prefixes: str) -> BoolArray:
    array = to_arrow_strings(strings)
    return np.asarray(np.any([to_numpy(pc.starts_with(array, p)) for p in prefixes], axis=0))


def mark_members(strings: Sequence[str], members: Iterable[str]) -> BoolArray:
    return to_numpy(pc.is_in(to_arrow_strings(strings), to_arrow_strings(members)))


def mark_bytes(strings: PackedStrings, expected: str) -> BoolArray:
    """Mark the strings that have a byte other than the ASCII characters of `expected`.

    This is several times faster than a pattern if few have one.
    """
    table = bytes(chr(code) not in expected for code in range(256))
    positions = np.flatnonzero(np.frombuffer(strings.data.tobytes().translate(table), bool))
    mask = np.zeros(len(strings), dtype=bool)
    mask[strings.offsets.searchsorted(positions, "right") - 1] = True
    return mask


def replace_strings(
    strings: Sequence[str], mask: BoolArray, replacements: Iterable[str]
) -> PackedStrings:
    """Put `replacements`, in order, in place of the marked strings."""
    if not mask.any():
        return PackedStrings.from_strings(strings)
    arrays = to_arrow_strings(strings), to_arrow(mask), to_arrow_strings(replacements)
    return from_arrow_strings(pc.replace_with_mask(*arrays))


def convert_strings(
    strings: Sequence[str], mask: BoolArray, convert: Callable[..., str], *inputs: Sequence[str]
) -> PackedStrings:
    """Replace each marked string with `convert` of its items in `inputs`, or else of itself."""
    arguments = (select_strings(column, mask) for column in inputs or [strings])
    return replace_strings(strings, mask, map(convert, *arguments))


def remove_spaces(strings: PackedStrings) -> PackedStrings:
    return delete_bytes(strings, strings.data == ord(" "))


def delete_bytes(strings: PackedStrings, mask: BoolArray) -> PackedStrings:
    """`mask` has an item for each byte of `strings.data`."""
    if not len(positions := np.flatnonzero(mask)):
        return strings
    offsets = strings.offsets - positions.searchsorted(strings.offsets)
    return PackedStrings(strings.data[~mask], offsets)


def truncate_ascii(strings: PackedStrings, max_length: int) -> PackedStrings:
    return convert_strings(strings, strings.lengths > max_length, lambda text: text[:max_length])


def join_columns(*parts: Sequence[str] | str) -> PackedStrings:
    """Concatenate the parts of each row. A single string is a part of all rows."""
    arguments = [
        to_arrow_strings([part])[0] if isinstance(part, str) else to_arrow_strings(part)
        for part in (*parts, "")
    ]
    return from_arrow_strings(pc.binary_join_element_wise(*arguments))


def join_groups(strings: Sequence[str], offsets: IntArray, separator: str) -> PackedStrings:
    """Join each `strings[offsets[k] : offsets[k + 1]]`."""
    groups = pa.LargeListArray.from_arrays(to_arrow(offsets), to_arrow_strings(strings))
    return from_arrow_strings(pc.binary_join(groups, to_arrow_strings([separator])[0]))


def format_integers(values: IntArray) -> PackedStrings:
    return from_arrow_strings(to_arrow(values).cast(pa.large_string()))


def parse_floats(strings: Sequence[str]) -> FloatArray:
    return to_numpy(to_arrow_strings(strings).cast(pa.float64()))


def encode_strings(strings: Sequence[str]) -> tuple[PackedStrings, IntArray]:
    """Return the distinct strings in order of their first occurrence, and the index of each."""
    return encode_arrow_strings(to_arrow_strings(strings))


def encode_arrow_strings(array: Any) -> tuple[PackedStrings, IntArray]:
    """Like `encode_strings`. `array` may be chunked, and is as in `from_arrow_strings`."""
    encoded = array.dictionary_encode()
    if isinstance(encoded, pa.ChunkedArray):  # its chunks share one dictionary
        indices = np.concatenate([to_numpy(chunk.indices) for chunk in encoded.chunks])
        return from_arrow_strings(encoded.chunks[-1].dictionary), indices
    return from_arrow_strings(encoded.dictionary), to_numpy(encoded.indices)


def slice_strings(strings: PackedStrings, starts: IntArray | int, stops: IntArray) -> PackedStrings:
    """Return `string[start:stop]` of each, in bytes. Both must lie within the string."""
    offsets = np.repeat(strings.offsets, 2)
    offsets[1:-1:2] += starts
    offsets[2::2] = strings.offsets[:-1] + stops
    return select_strings(PackedStrings(strings.data, offsets), np.arange(1, 2 * len(strings), 2))


def group_by_stem(strings: Sequence[str]) -> tuple[IntArray, IntArray]:
    """Group the strings that differ only in a final run of ASCII letters, digits, `_` and `-`.

    Return the index of the first string of each group, in ascending order, and the group of each.
    Whether there is such a run counts as a difference.
    """
    packed = PackedStrings.from_strings(strings)
    array = pc.ascii_rtrim(to_arrow_strings(packed), f"{ascii_letters}{digits}_-")
    stems = from_arrow_strings(array)
    keys = 2 * encode_strings(stems)[1] + (stems.lengths < packed.lengths)
    groups = to_numpy(to_arrow(keys).dictionary_encode().indices)
    return np.flatnonzero(np.diff(np.maximum.accumulate(groups), prepend=-1)), groups
