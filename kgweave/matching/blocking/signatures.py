"""Join two large tables on keys that tolerate a typo.

A key is the value of one field together with the start or the end of another. A record's signature
has a short hash of each of those parts, so most chance pairs are dropped without reading a value.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kgweave.matching.settings import MatcherSettings
from kgweave.preprocessing.columns import Column
from kgweave.preprocessing.profiles import EntityProfiles
from kgweave.records.pairs import Pairs
from kgweave.runtime.jit import compile_kernel, prefetch_item
from kgweave.runtime.parallel import parallel_map, run_in_chunks, run_parallel
from kgweave.utils.arrays import BoolArray, IntArray, encode_keys
from kgweave.utils.hashing import combine_hashes
from kgweave.utils.mapped_arrays import allocate_array
from kgweave.utils.string_columns import remove_spaces, select_strings
from kgweave.utils.string_ranks import read_words

_PREFETCH_BLOCK_DISTANCE = 4
_PART_COUNT = 3
"""The whole value, its start and its end."""
_HASH_COUNT = 1 << 16
_MAX_PART_LENGTH = 8
_STEPS_PER_NAT = 4
_TYPO_COST, _CONFLICT_COST, _SCORE_MARGIN = 6, 8, 8
"""In steps. A pair may fall short of the information that identifies a record by the margin."""

FieldColumns = tuple[Column, Column]


class _Signatures(NamedTuple):
    """Each array has shape (entities, fields * `_PART_COUNT`)."""

    hashes: IntArray
    """0 for a missing value."""
    weights: IntArray
    """The information of each part, in steps."""


def join_on_signatures(
    sides: Sequence[EntityProfiles],
    fields: Sequence[FieldColumns],
    is_record: tuple[BoolArray, BoolArray],
    settings: MatcherSettings,
) -> Pairs:
    """Return the sorted pairs of each left record with its most similar right ones.

    Of several values in a field, only the first counts.
    """
    part_lengths = [_choose_part_length(sides[0], left) for left, _ in fields]
    left, right = parallel_map(
        lambda side: _build_signatures(sides[side], [f[side] for f in fields], part_lengths), (0, 1)
    )
    shape = len(is_record[0]), settings.keyed_candidates
    partners, scores = allocate_array(shape, np.int32), allocate_array(shape, np.int16)
    min_score = int(_STEPS_PER_NAT * np.log(min(mask.sum() for mask in is_record))) - _SCORE_MARGIN
    for index, columns in enumerate(fields):
        keys, key_ids = encode_keys(np.concatenate([column.keys for column in columns]))
        ids_by_side = np.split(key_ids, [len(columns[0].keys)])
        (left_entities, left_offsets), (right_entities, right_offsets) = parallel_map(
            lambda side: _sort_into_blocks(*side),
            zip(columns, ids_by_side, is_record, [len(keys)] * 2, strict=True),
        )
        rows = run_parallel(
            partial(left.hashes.take, left_entities, 0),
            partial(left.weights.take, left_entities, 0),
            partial(right.hashes.take, right_entities, 0),
        )
        blocks = left_entities, left_offsets, right_entities, right_offsets
        limits = index * _PART_COUNT, settings.max_key_block_size, min_score
        run_in_chunks(_join_chunk, len(keys), *blocks, *rows, *limits, partners, scores)
        del rows, blocks
    entities, ranks = np.nonzero(scores)
    return Pairs.union(Pairs(entities, partners[entities, ranks]))


def _choose_part_length(profiles: EntityProfiles, column: Column) -> int:
    """Half of a short value, so that one edit leaves either the start or the end intact."""
    sample = column.value_indices[:: 1 + len(column.value_indices) // 1000]
    texts = remove_spaces(select_strings(profiles.value_texts, column.text_ids[sample]))
    return int(np.clip(np.quantile(texts.lengths, 0.3) // 2, 1, _MAX_PART_LENGTH))


def _select_first_values(column: Column) -> tuple[IntArray, IntArray]:
    is_first = np.diff(column.entities, prepend=-1) > 0
    if is_first.all():
        return column.entities, column.value_indices
    return column.entities[is_first], column.value_indices[is_first]


def _build_signatures(
    profiles: EntityProfiles, columns: Sequence[Column], part_lengths: Sequence[int]
) -> _Signatures:
    shape = len(profiles.graph), len(columns), _PART_COUNT
    hashes, weights = allocate_array(shape, np.uint16), allocate_array(shape, np.uint8)
    for index, (column, part_length) in enumerate(zip(columns, part_lengths, strict=True)):
        texts = remove_spaces(select_strings(profiles.value_texts, column.text_ids))
        lengths = np.minimum(texts.lengths, part_length)
        words = (read_words(texts, start, lengths) for start in (0, texts.lengths - lengths))
        keys = [column.keys, *(combine_hashes(word.byteswap().view("i8"), 0) for word in words)]
        value_hashes = np.column_stack([(key >> 48).astype(np.uint16).clip(1) for key in keys])
        entities, value_indices = _select_first_values(column)
        uses = np.bincount(value_indices, minlength=len(texts))
        counts = [column.value_counts, *(np.bincount(h, uses)[h] for h in value_hashes.T[1:])]
        information = -np.log(np.column_stack(counts).clip(1) / len(entities), dtype=np.float32)
        value_weights = _STEPS_PER_NAT * information - np.array([0, _TYPO_COST, _TYPO_COST], "f4")
        # The last row is for the entities without a value.
        rows = np.full(shape[0], len(texts), np.int32)
        rows[entities] = value_indices
        for table, values in ((hashes, value_hashes), (weights, value_weights.clip(0))):
            table[:, index] = np.pad(values.astype(table.dtype), ((0, 1), (0, 0))).take(rows, 0)
    return _Signatures(hashes.reshape(shape[0], -1), weights.reshape(shape[0], -1))


def _sort_into_blocks(
    column: Column, key_ids: IntArray, is_record: BoolArray, key_count: int
) -> tuple[IntArray, IntArray]:
    """Return the records in order of their key, and where those of each key start."""
    entities, value_indices = _select_first_values(column)
    ids, entities = Pairs.union(Pairs(key_ids[value_indices], entities).take(is_record[entities]))
    return entities, np.append(0, np.cumsum(np.bincount(ids, minlength=key_count)))


def _join_chunk(start: int, stop: int, *arguments: Any) -> None:
    """The buffers are allocated here, because doing so in the kernel compiles slowly."""
    max_block_size = np.diff(arguments[3][start : stop + 1]).max()
    heads, counts = np.zeros((2, _HASH_COUNT), np.int32)
    arguments += heads, counts, np.empty(max_block_size, np.int32)
    _join_blocks(start, stop, *arguments)


@compile_kernel
def _join_blocks(
    start: int,
    stop: int,
    left_entities: IntArray,
    left_offsets: IntArray,
    right_entities: IntArray,
    right_offsets: IntArray,
    left_hashes: IntArray,
    left_weights: IntArray,
    right_hashes: IntArray,
    block_part: int,
    max_block_size: int,
    min_score: int,
    partners: IntArray,
    scores: IntArray,
    heads: IntArray,
    counts: IntArray,
    successors: IntArray,
) -> None:
    """A large block is joined on each part of the other fields, through a chained hash table.

    A small one is joined on `block_part`, in which all its records agree.
    """
    width = left_hashes.shape[1]
    for block in range(start, stop):
        first, end = right_offsets[block], right_offsets[block + 1]
        if first == end or left_offsets[block] == left_offsets[block + 1]:
            continue
        is_small = end - first <= max_block_size
        ahead = min(block + _PREFETCH_BLOCK_DISTANCE, stop - 1)
        for i in range(left_offsets[ahead], left_offsets[ahead + 1]):
            prefetch_item(scores, left_entities[i] * scores.shape[1])
            prefetch_item(partners, left_entities[i] * scores.shape[1])
        for part in range(width):
            is_own_field = block_part <= part < block_part + _PART_COUNT
            if (part != block_part) if is_small else is_own_field:
                continue
            for j in range(first, end):
                key = right_hashes[j, part]
                successors[j - first], heads[key] = heads[key], j
                counts[key] += key > 0
            for i in range(left_offsets[block], left_offsets[block + 1]):
                key = left_hashes[i, part]
                j = heads[key]
                for _ in range(counts[key] if counts[key] <= max_block_size else 0):
                    # An equal value has an equal start and end, so its pair needs only one visit.
                    whole = part - part % _PART_COUNT
                    if part == whole or left_hashes[i, whole] != right_hashes[j, whole]:
                        score = 0
                        for p in range(0, width, _PART_COUNT):
                            if left_hashes[i, p] == right_hashes[j, p]:
                                score += left_weights[i, p]
                            elif left_hashes[i, p + 1] == right_hashes[j, p + 1]:
                                score += left_weights[i, p + 1]
                            elif left_hashes[i, p + 2] == right_hashes[j, p + 2]:
                                score += left_weights[i, p + 2]
                            elif left_hashes[i, p] and right_hashes[j, p]:
                                score -= _CONFLICT_COST
                        if score >= min_score:
                            _insert_partner(
                                partners, scores, left_entities[i], right_entities[j], score
                            )
                    j = successors[j - first]
            for j in range(first, end):
                counts[right_hashes[j, part]] = 0


@compile_kernel
def _insert_partner(
    partners: IntArray, scores: IntArray, entity: int, partner: int, score: int
) -> None:
    """Replace the partner with the lowest score, unless this one is present or scores no higher."""
    lowest = 0
    for rank in range(scores.shape[1]):
        if scores[entity, rank] == score and partners[entity, rank] == partner:
            return
        if scores[entity, rank] < scores[entity, lowest]:
            lowest = rank
    if score > scores[entity, lowest]:
        partners[entity, lowest], scores[entity, lowest] = partner, score
