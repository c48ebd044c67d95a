"""Apply the text functions of `rdf/literals.py` to a whole column of lexical forms."""

from string import ascii_lowercase, digits, printable
from typing import NamedTuple

import numpy as np

from kgweave.rdf.literals import (
    FEW_WORDS,
    PLACEHOLDER,
    compute_comparison_key,
    compute_comparison_text,
    normalize_text,
)
from kgweave.rdf.quantities import ISO_DATE_PATTERN
from kgweave.utils.arrays import IntArray
from kgweave.utils.hashing import hash_texts
from kgweave.utils.packed_strings import PackedStrings
from kgweave.utils.string_columns import (
    convert_strings,
    delete_bytes,
    mark_bytes,
    match_strings,
    remove_spaces,
    select_strings,
)

_WORD_BYTES = bytes(
    code if chr(code) in ascii_lowercase + digits else ord(" ")
    for code in bytes(range(256)).lower()
)
_PLAIN_CHARACTERS = printable.replace("+", "").replace("#", "")
_SPECIAL_TEXT = rf"^({PLACEHOLDER.pattern}|\d+ \d+ [\dx ]+)$"
"""A placeholder, or possibly grouped digits."""
_SPECIAL_KEY = rf"^({PLACEHOLDER.pattern}|{FEW_WORDS.pattern}|0\d+|\d+ \d+)$"
"""A placeholder, words to sort, or possibly a decimal that is not canonical."""


class ValueTexts(NamedTuple):
    texts: PackedStrings
    """The results of `compute_comparison_text`."""
    hashes: IntArray
    """Of the results of `compute_comparison_key`."""


def normalize_texts(forms: PackedStrings) -> PackedStrings:
    """Return `normalize_text` of each of `forms`."""
    forms = convert_strings(forms, mark_bytes(forms, _PLAIN_CHARACTERS), normalize_text)
    data = np.frombuffer(forms.data.tobytes().translate(_WORD_BYTES), np.uint8)
    is_space = data == ord(" ")
    is_redundant = is_space & np.roll(is_space, 1)
    starts = forms.offsets[:-1][forms.lengths > 0]
    is_redundant[starts] = is_space[starts]
    texts = delete_bytes(PackedStrings(data, forms.offsets), is_redundant)
    ends, is_trailing = texts.offsets[1:][texts.lengths > 0] - 1, np.zeros(len(texts.data), bool)
    is_trailing[ends] = texts.data[ends] == ord(" ")
    return delete_bytes(texts, is_trailing)


def prepare_values(forms: PackedStrings) -> ValueTexts:
    """The patterns mark a superset of the values that have more than their normalized text."""
    normalized = normalize_texts(forms)
    # Normalization drops the sign of a number, and transliterates the digits of other scripts.
    is_signed = match_strings(forms, r"^\s*-|[^ -~]")
    is_special = match_strings(normalized, _SPECIAL_TEXT)
    is_special[is_special] = ~match_strings(select_strings(forms, is_special), ISO_DATE_PATTERN)
    texts = convert_strings(
        normalized,
        is_special | is_signed,
        compute_comparison_text,
        forms,
        normalized,
    )
    keys = convert_strings(
        remove_spaces(normalized),
        match_strings(normalized, _SPECIAL_KEY) | is_signed,
        compute_comparison_key,
        forms,
        normalized,
    )
    return ValueTexts(texts, hash_texts(keys))
