"""Align the tokens of two short texts, to tell a typo from an addition and a substitution."""

from typing import Any, NamedTuple

import numpy as np

from kgweave.matching.comparison.base import LEVEL_COUNT
from kgweave.matching.comparison.lexicon import MAX_TOKENS, TokenTable
from kgweave.matching.products import as_index_array
from kgweave.records.pairs import Pairs
from kgweave.runtime.jit import PREFETCH_DISTANCE, compile_kernel, find_lower_bound, prefetch_item
from kgweave.runtime.parallel import parallel_map, split_into_chunks
from kgweave.utils.arrays import FloatArray, IntArray

# The relations between two tokens that are not equal, which index `TokenAlignment.counts`.
ACRONYM, INITIAL, SYNONYM, TYPO, VARIANT, PREFIX, INFIX = range(7)
_RELATION_COUNT = 7
_MAX_TOKEN_LENGTH = 40
_MIN_STEM_LENGTH = 4


class TokenAlignment(NamedTuple):
    """Each array has a column per pair of texts."""

    unmatched: IntArray
    """Shape (2, n): for each side, a bit for each token that has no counterpart."""
    coverage: FloatArray
    """Shape (2, n): for each side, the weighted fraction of tokens that have a counterpart."""
    shared_weight: FloatArray
    """The total weight of the equal tokens."""
    counts: IntArray
    """Shape (relations, n): how many tokens were matched by each relation."""
    edited_tokens: IntArray
    """Shape (2, n): the IDs of the least similar two tokens matched by their spelling, or 0."""
    edit_fraction: FloatArray
    """The fraction of their characters that differ."""

    def compute_levels(self) -> IntArray:
        """Return 0 for equal tokens, 1 for variant spellings, 2 for additions on one side, and a
        higher level for substitutions, by how much is left in common.
        """
        is_complete = self.unmatched == 0
        steps = np.searchsorted([-0.55, -0.3, -1e-6], -self.coverage.mean(axis=0))
        levels = np.where(is_complete.any(axis=0), 2, 3 + steps)
        # "male" and "female" are not two spellings, although they are only two edits apart.
        is_distant = self.counts[[VARIANT, INFIX]].any(axis=0) & (self.coverage.min(axis=0) < 0.8)
        complete_levels = np.where(is_distant, 4, self.counts.any(axis=0))
        levels = np.where(is_complete.all(axis=0), complete_levels, levels)
        levels[self.coverage.max(axis=0) == 0] = LEVEL_COUNT - 1
        return levels


def align_tokens(lexicon: TokenTable, text_pairs: Pairs) -> TokenAlignment:
    size = text_pairs.size
    alignment = TokenAlignment(
        unmatched=np.zeros((2, size), np.int64),
        coverage=np.zeros((2, size), np.float32),
        shared_weight=np.zeros(size, np.float32),
        counts=np.zeros((_RELATION_COUNT, size), np.int8),
        edited_tokens=np.zeros((2, size), np.int32),
        edit_fraction=np.zeros(size, np.float32),
    )
    texts = *map(as_index_array, text_pairs), lexicon.offsets, lexicon.spellings, lexicon.tokens
    vocabulary = (
        *(lexicon.characters, lexicon.character_offsets, lexicon.letter_masks),
        *(lexicon.weights, lexicon.synonym_keys),
    )

    def align_chunk(chunk: slice) -> None:
        buffer = np.zeros((3, _MAX_TOKEN_LENGTH + 1), np.int64)
        arguments: tuple[Any, ...] = *texts, *vocabulary, buffer, *alignment
        _align_texts(chunk.start, chunk.stop, *arguments)

    parallel_map(align_chunk, split_into_chunks(size))
    return alignment


@compile_kernel
def _align_texts(
    start: int,
    stop: int,
    left_texts: IntArray,
    right_texts: IntArray,
    offsets: IntArray,
    spellings: IntArray,
    tokens: IntArray,
    characters: IntArray,
    character_offsets: IntArray,
    letter_masks: IntArray,
    weights: FloatArray,
    synonym_keys: IntArray,
    buffer: IntArray,
    unmatched: IntArray,
    coverage: FloatArray,
    shared_weight: FloatArray,
    counts: IntArray,
    edited_tokens: IntArray,
    edit_fraction: FloatArray,
) -> None:
    for k in range(start, stop):
        for texts in (left_texts, right_texts):
            prefetch_item(offsets, texts[min(k + 3 * PREFETCH_DISTANCE, stop - 1)])
            first = offsets[texts[min(k + 2 * PREFETCH_DISTANCE, stop - 1)]]
            prefetch_item(tokens, first)
            prefetch_item(spellings, first)
            text = texts[min(k + PREFETCH_DISTANCE, stop - 1)]
            for i in range(offsets[text], min(offsets[text + 1], offsets[text] + MAX_TOKENS)):
                prefetch_item(character_offsets, spellings[i])
                prefetch_item(letter_masks, spellings[i])
                prefetch_item(weights, tokens[i])
            text = texts[min(k + PREFETCH_DISTANCE // 2, stop - 1)]
            for i in range(offsets[text], min(offsets[text + 1], offsets[text] + MAX_TOKENS)):
                prefetch_item(characters, character_offsets[spellings[i]])
        a, b = offsets[left_texts[k]], offsets[right_texts[k]]
        a_count = min(offsets[left_texts[k] + 1] - a, MAX_TOKENS)
        b_count = min(offsets[right_texts[k] + 1] - b, MAX_TOKENS)
        a_open, b_open = (1 << a_count) - 1, (1 << b_count) - 1
        for i in range(a_count):
            for j in range(b_count):
                if tokens[a + i] == tokens[b + j]:
                    if a_open >> i & b_open >> j & 1:
                        shared_weight[k] += weights[tokens[a + i]]
                    a_open &= ~(1 << i)
                    b_open &= ~(1 << j)

        # One token may stand for a run of tokens. Swapping twice handles both directions.
        for _ in range(2):
            for i in range(a_count):
                if a_open >> i & 1 and b_open:
                    run, is_acronym = _find_run(
                        spellings[a + i],
                        spellings,
                        b,
                        b_count,
                        b_open,
                        characters,
                        character_offsets,
                    )
                    if run:
                        a_open, b_open = a_open & ~(1 << i), b_open & ~run
                        counts[ACRONYM, k] += is_acronym
                        shared_weight[k] += weights[tokens[a + i]] * (1 - is_acronym)
            a, b, a_count, b_count, a_open, b_open = b, a, b_count, a_count, b_open, a_open

        a_loss = b_loss = 0.0
        for i in range(a_count):
            best_j, best_relation, best_similarity = 0, 0, 0.0
            for j in range(b_count):
                if a_open >> i & b_open >> j & 1:
                    x, y = spellings[a + i], spellings[b + j]
                    key = np.int64(x) << 32 | y
                    index = find_lower_bound(synonym_keys, 0, len(synonym_keys) - 1, key)
                    if synonym_keys[index] == key:
                        relation, similarity = SYNONYM, 0.85
                    elif tokens[a + i] != x and tokens[b + j] != y:  # two different numerals
                        continue
                    else:
                        relation, similarity = _relate_tokens(
                            x, y, characters, character_offsets, letter_masks, buffer
                        )
                    if similarity > best_similarity:
                        best_j, best_relation, best_similarity = j, relation, similarity
            if best_similarity > 0:
                a_open, b_open = a_open & ~(1 << i), b_open & ~(1 << best_j)
                a_loss += weights[tokens[a + i]] * (1 - best_similarity)
                b_loss += weights[tokens[b + best_j]] * (1 - best_similarity)
                counts[best_relation, k] += 1
                if best_relation >= TYPO and 1 - best_similarity > edit_fraction[k]:
                    edit_fraction[k] = 1 - best_similarity
                    edited_tokens[0, k], edited_tokens[1, k] = tokens[a + i], tokens[b + best_j]

        for side in range(2):
            total = 0.0
            for i in range(a_count):
                total += weights[tokens[a + i]]
                a_loss += weights[tokens[a + i]] * (a_open >> i & 1)
            unmatched[side, k] = a_open
            if a_open != (1 << a_count) - 1:
                coverage[side, k] = 1 - a_loss / total
            a, a_count, a_open, a_loss = b, b_count, b_open, b_loss


@compile_kernel
def _find_run(
    token: int,
    spellings: IntArray,
    text_start: int,
    token_count: int,
    open_mask: int,
    characters: IntArray,
    offsets: IntArray,
) -> tuple[int, int]:
    """Return the mask of a run of tokens that `token` concatenates or abbreviates, or 0, and
    whether it is an acronym. An acronym may skip short words.
    """
    start, end = offsets[token], offsets[token + 1]
    for first in range(token_count - 1):
        if characters[offsets[spellings[text_start + first]]] != characters[start]:
            continue
        for is_acronym in range(2):
            position, run = start, 0
            for j in range(first, token_count):
                source = offsets[spellings[text_start + j]]
                length = offsets[spellings[text_start + j] + 1] - source
                needed = 1 if is_acronym else length
                limit = min(needed, end - position)
                equal = _count_equal_characters(characters, position, source, limit)
                if equal == needed:
                    position += needed
                elif not is_acronym or length > 3:
                    break
                run |= 1 << j
                if position == end:
                    is_valid = run & open_mask == run and characters[start] > 57
                    if j > first and (is_valid or (run & open_mask and not is_acronym)):
                        return run, is_acronym
                    break
    return 0, 0


@compile_kernel
def _relate_tokens(
    x: int, y: int, characters: IntArray, offsets: IntArray, letter_masks: IntArray, rows: IntArray
) -> tuple[int, float]:
    """Return the relation between two different tokens, and a similarity that is 0 for none."""
    if offsets[x + 1] - offsets[x] > offsets[y + 1] - offsets[y]:
        x, y = y, x
    short, long = offsets[x], offsets[y]
    short_length, long_length = offsets[x + 1] - short, offsets[y + 1] - long
    if characters[short] <= 57 or characters[long] <= 57 or long_length > _MAX_TOKEN_LENGTH:
        return 0, 0.0  # digits are never similar
    has_same_initial = characters[short] == characters[long]
    if short_length == 1:
        return INITIAL, 0.6 if has_same_initial and long_length > 2 else 0.0

    absent_letters = letter_masks[x] & ~letter_masks[y]
    max_edits = min((long_length + 1) // 3, 4) if short_length > 2 else 0
    # An edit adds one letter at most, and removes one unless it makes up for the lengths.
    removed_letters, added_letters = absent_letters, letter_masks[y] & ~letter_masks[x]
    for edit in range(max_edits):
        if edit >= long_length - short_length:
            removed_letters &= removed_letters - 1
        added_letters &= added_letters - 1
    if long_length - short_length <= max_edits and not removed_letters | added_letters:
        for j in range(long_length + 1):  # the optimal string alignment distance
            rows[0, j] = j
        for i in range(1, short_length + 1):
            current, previous, older = i % 3, (i + 2) % 3, (i + 1) % 3
            rows[current, 0] = i
            for j in range(1, long_length + 1):
                cost = rows[previous, j - 1] + (
                    characters[short + i - 1] != characters[long + j - 1]
                )
                cost = min(cost, rows[previous, j] + 1, rows[current, j - 1] + 1)
                if (
                    min(i, j) > 1
                    and characters[short + i - 1] == characters[long + j - 2]
                    and characters[short + i - 2] == characters[long + j - 1]
                ):
                    cost = min(cost, rows[older, j - 2] + 1)
                rows[current, j] = cost
        edits = rows[short_length % 3, long_length]
        if edits == 1:
            return TYPO, 1 - 1 / long_length
        edits += not has_same_initial  # "date" and "state" are no variants of one word
    else:
        edits = long_length

    if not absent_letters:
        similarity = 0.3 + 0.5 * short_length / long_length
        for shift in range(long_length - short_length + 1 if short_length > 3 else 1):
            if (
                _count_equal_characters(characters, short, long + shift, short_length)
                == short_length
            ):
                return INFIX if shift else PREFIX, similarity
        position = 0
        for j in range(long_length):  # a contraction, such as "blvd"
            position += (
                position < short_length and characters[short + position] == characters[long + j]
            )
        if has_same_initial and position == short_length <= 4 and edits > max_edits:
            return PREFIX, 0.4
    if edits <= max_edits:
        return VARIANT, 1 - edits / long_length
    # Two endings of one stem, as in "larynx" and "laryngeal".
    stem_length = _count_equal_characters(characters, short, long, short_length)
    has_stem = stem_length >= max(_MIN_STEM_LENGTH, short_length - 2, long_length - 6)
    return VARIANT, stem_length / long_length if has_stem else 0.0


@compile_kernel
def _count_equal_characters(characters: IntArray, first: int, second: int, limit: int) -> int:
    """Return the length of the common prefix at the positions `first` and `second`."""
    count = 0
    while count < limit and characters[first + count] == characters[second + count]:
        count += 1
    return count
