"""The texts of two graphs as sequences of token IDs, with the statistics of each token."""

from functools import cached_property

import numpy as np

from kgweave.preprocessing.names import NameRole
from kgweave.preprocessing.profiles import EntityProfiles
from kgweave.preprocessing.text_features import split_words
from kgweave.records.pairs import Pairs
from kgweave.records.statistics import Statistics
from kgweave.utils.arrays import BoolArray, IntArray, expand_ranges, sort_unique
from kgweave.utils.hashing import hash_segments
from kgweave.utils.mapped_arrays import spill_array
from kgweave.utils.packed_strings import PackedStrings
from kgweave.utils.sparse import (
    SparseMatrix,
    build_count_matrix,
    normalize_sparse_rows,
    replace_data,
)
from kgweave.utils.string_columns import (
    concatenate_strings,
    encode_strings,
    mark_members,
    select_strings,
    truncate_ascii,
)

MAX_TOKENS = 32
"""Token alignment reads this many tokens of a text, so that a bit mask can mark them."""

_MAX_TEXT_LENGTH = 1000
_ORDINAL_SUFFIXES = ("st", "nd", "rd", "th")
_ROMAN_UNITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
_CARDINALS = "one two three four five six seven eight nine ten eleven twelve"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth"
_NUMERALS = {
    word: str(value)
    for words in (
        [tens * "x" + units for tens in range(4) for units in _ROMAN_UNITS][1:],
        _CARDINALS.split(),
        _ORDINALS.split(),
    )
    for value, word in enumerate(words, 1)
}


class TokenTable:
    """A token is a run of letters or of digits. A text ID counts through the texts of both graphs.

    Attributes:
        text_starts: For each graph, the text ID of its first text.
        offsets: By text ID, where its tokens start in `spellings` and `tokens`.
        spellings: The token IDs of all texts, as written.
        tokens: Likewise, but equal for the spellings of one number: 3, 03, III and three.
        characters: The bytes of all tokens, in order of their IDs.
        character_offsets: By token ID, where its bytes start.
        is_number: By token ID.
        letter_masks: By token ID, a bit for each letter that it has.
        weights: By token ID. Here they are all 1.
        synonym_keys: The sorted keys of the pairs of synonymous tokens, of which none are known.
    """

    def __init__(self, left_texts: PackedStrings, right_texts: PackedStrings) -> None:
        """If both are the same object, they share their text IDs."""
        is_shared = left_texts is right_texts
        self.text_starts = 0, 0 if is_shared else len(left_texts)
        texts = left_texts if is_shared else concatenate_strings([left_texts, right_texts])
        texts = truncate_ascii(texts, _MAX_TEXT_LENGTH)
        words, positions, is_attached = split_words(texts)
        distinct, spellings = encode_strings(words)
        mask = ~(is_attached & mark_members(distinct, _ORDINAL_SUFFIXES)[spellings])
        self.spellings, self._is_attached = spellings[mask], is_attached[mask]
        self._text_positions, self._token_positions = spill_array(texts.offsets), positions[mask]
        self.offsets = spill_array(np.searchsorted(self._token_positions, self._text_positions))

        initials = distinct.data[distinct.offsets[:-1]]
        is_variant = mark_members(distinct, _NUMERALS) | (initials == ord("0"))
        variants = select_strings(distinct, is_variant)
        numbers = [_NUMERALS.get(word) or word.lstrip("0") or "0" for word in variants]
        # The final token keeps the vocabulary from being empty.
        vocabulary, token_ids = encode_strings(concatenate_strings([distinct, numbers, ["0"]]))
        canonical_ids = np.arange(len(distinct), dtype=np.int32)
        canonical_ids[is_variant] = token_ids[len(distinct) : -1]
        self.tokens = canonical_ids[self.spellings]
        self.characters, self.character_offsets = vocabulary.data.copy(), vocabulary.offsets.copy()
        self.is_number = self.characters[self.character_offsets[:-1]] <= ord("9")
        letter_bits = np.int32(1) << (self.characters & 31)
        self.letter_masks = np.bitwise_or.reduceat(letter_bits, self.character_offsets[:-1])
        self.weights = np.ones(len(vocabulary), np.float32)
        self.synonym_keys: IntArray = np.full(1, -1)

    @cached_property
    def text_counts(self) -> SparseMatrix:
        """Shape (texts, tokens)."""
        shape = len(self.offsets) - 1, len(self.is_number)
        text_ids = np.repeat(np.arange(shape[0], dtype=np.int32), np.diff(self.offsets))
        return build_count_matrix(text_ids, self.tokens, shape)

    @cached_property
    def text_vectors(self) -> SparseMatrix:
        """By text ID, the unit vector of its weighted tokens."""
        counts = self.text_counts
        return normalize_sparse_rows(replace_data(counts, self.weights[counts.indices]))


class Lexicon(TokenTable):
    """The tokens of all values and names, with their statistics.

    Attributes:
        token_keys: By token ID, a hash of its bytes.
        number_masks: By text ID, a bit for each token that is a number.
        code_masks: By text ID, a bit for each token of a word with letters and digits, as "x200".
        name_counts: For each graph, shape (entities, tokens): the counts in names.
        entity_counts: Likewise, in names and other values.
        frequencies: Shape (2, tokens): for each graph, the number of entities with the token.
        weights: By token ID, its inverse document frequency.
        synonym_keys: For the token pairs that the synonyms of an entity exchange.
    """

    def __init__(self, left: EntityProfiles, right: EntityProfiles, statistics: Statistics) -> None:
        super().__init__(left.texts, right.texts)
        self.token_keys = hash_segments(self.characters, self.character_offsets)
        self.number_masks = self._pack_bits(self.is_number[self.tokens])
        is_attached = self._is_attached
        self.code_masks = self._pack_bits(is_attached | np.append(is_attached[1:], False))
        self.name_counts, self.entity_counts = [], []
        for profiles, start in zip((left, right), self.text_starts, strict=True):
            counts = self.text_counts[start : start + len(profiles.texts)]
            self.name_counts.append(profiles.name_incidence @ counts)
            incidence = profiles.name_incidence + profiles.detail_incidence
            self.entity_counts.append((incidence @ counts).sorted_indices())
        keys = self.token_keys
        self.frequencies = np.array(
            [
                statistics.keep_counts(
                    f"frequencies {side}", keys, np.bincount(counts.indices, minlength=len(keys))
                )
                for side, counts in enumerate(self.entity_counts)
            ]
        )
        entity_count = statistics.keep_value(
            "entities", lambda: int(left.has_text.sum() + right.has_text.sum() + 1)
        )
        total_frequencies = np.maximum(self.frequencies.sum(axis=0), 1)
        self.weights = np.log1p(entity_count / total_frequencies).astype(np.float32)

        def count_synonyms() -> SparseMatrix:
            swaps = Pairs.concatenate(self._find_synonyms(0, left), self._find_synonyms(1, right))
            return build_count_matrix(*swaps, (len(keys), len(keys)))

        synonyms = statistics.keep_matrix("synonyms", keys, keys, count_synonyms)
        rows = np.repeat(np.arange(len(keys)), np.diff(synonyms.indptr))
        self.synonym_keys = sort_unique(np.append(Pairs(rows, synonyms.indices).to_keys(), -1))

    def get_name_text_ids(self, side: int, profiles: EntityProfiles) -> IntArray:
        start = self.text_starts[side] + profiles.first_name_text_id
        return np.arange(start, start + len(profiles.names.texts))

    def mask_tokens_after(self, text_ids: IntArray, positions: IntArray) -> IntArray:
        """Return for each text a bit for each token at or after a character position."""
        positions = self._text_positions[text_ids] + positions
        counts = np.searchsorted(self._token_positions, positions) - self.offsets[text_ids]
        return np.int64(-1) << np.minimum(counts, MAX_TOKENS)

    def list_tokens(self, text_ids: IntArray) -> tuple[IntArray, IntArray, IntArray]:
        """Return three arrays: the index into `text_ids`, the bit, and the ID of each token."""
        starts = self.offsets[text_ids]
        stops = np.minimum(self.offsets[text_ids + 1], starts + MAX_TOKENS)
        rows, indices = expand_ranges(starts, stops)
        return rows, np.int64(1) << (indices - starts[rows]), self.tokens[indices]

    def _pack_bits(self, flags: BoolArray) -> IntArray:
        indices = np.flatnonzero(flags)
        text_ids = np.searchsorted(self.offsets, indices, "right") - 1
        ranks = indices - self.offsets[text_ids]
        bits = np.where(ranks < MAX_TOKENS, 2.0 ** np.minimum(ranks, MAX_TOKENS), 0)
        return np.bincount(text_ids, bits, len(self.offsets) - 1).astype(np.int64)

    def _find_synonyms(self, side: int, profiles: EntityProfiles) -> Pairs:
        """Return the token pairs, such as "liver" and "hepatic", by which a name of
        several words differs from the primary name of its entity.
        """
        names = profiles.names
        others = np.flatnonzero(names.roles == NameRole.ALTERNATIVE)
        primaries = names.offsets[names.entity_ids[others]]
        text_ids = self.get_name_text_ids(side, profiles)
        first, second = (self.text_counts[text_ids[ids]].sign() for ids in (primaries, others))
        lost: SparseMatrix = (first - second).maximum(0)
        gained: SparseMatrix = (second - first).maximum(0)
        mask = (lost.sum(axis=1) == 1) & (gained.sum(axis=1) == 1) & (first.sum(axis=1) > 1)
        swaps = Pairs(lost[mask].nonzero()[1], gained[mask].nonzero()[1])
        swaps = swaps.take(~swaps.is_either_flagged((self.is_number, self.is_number)))
        return Pairs.concatenate(swaps, swaps.flipped)
