"""The functions on whole columns give the results of those on single strings."""

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from kgweave.preprocessing.columns import ValueType, parse_numbers
from kgweave.preprocessing.value_texts import normalize_texts, prepare_values
from kgweave.rdf.identifiers import POSSIBLE_IDENTIFIER_PATTERN, canonicalize_identifier
from kgweave.rdf.literals import compute_comparison_key, compute_comparison_text, normalize_text
from kgweave.utils.hashing import hash_texts
from kgweave.utils.packed_strings import PackedStrings
from kgweave.utils.string_columns import match_strings

PIECES = [
    *[
        "0",
        "1",
        "12",
        "007",
        "1985",
        "-",
        ".",
        ",",
        "+",
        "#",
        "(",
        ")",
        "/",
        "x",
        "X",
        "Ann",
        "lee",
        "é",
        "٣",
        "n/a",
        "NULL",
    ],
    " ",
    "\t",
    "\0",
]
FORMS = st.lists(st.lists(st.sampled_from(PIECES), max_size=7).map("".join), max_size=12)


@settings(max_examples=300)
@given(FORMS)
@example(["1985-03-14", "1985-13-41", "(020) 555-12", "-0.50", "Lee, Ann", "C++", " ", ""])
def test_prepared_values_equal_those_of_each_form(forms):
    normalized, packed = list(map(normalize_text, forms)), PackedStrings.from_strings(forms)
    texts, hashes = prepare_values(packed)
    assert list(normalize_texts(packed)) == normalized
    assert list(texts) == list(map(compute_comparison_text, forms, normalized))
    assert hashes.tolist() == hash_texts(map(compute_comparison_key, forms, normalized)).tolist()


def test_hashes_are_those_of_stored_results():
    assert hash_texts(["", "ann"]).tolist() == [0, -4007432583074206648]


def test_iso_and_other_spellings_give_the_same_numbers():
    forms = ["1985-03-14", "14 March 1985", "1985-01-01", "1.1.1985", "1970-01-01", "c. 1850"]
    dates = parse_numbers(PackedStrings.from_strings(forms), ValueType.DATE)
    expected = [[1985, 3, 14]] * 2 + [[1985, 0, 0]] * 2 + [[np.nan] * 3, [1850, 0, 0]]
    np.testing.assert_array_equal(dates, expected)
    forms = ["-1250.5", "-1,250.5", "many"]
    numbers = parse_numbers(PackedStrings.from_strings(forms), ValueType.NUMBER)
    np.testing.assert_array_equal(numbers[:, 0], [-1250.5, -1250.5, np.nan])


def test_pattern_marks_each_kind_of_identifier():
    forms = ["10.1000/a", "0000-0002-1825-009X", "a@b.example", "a%40b.example", "tel:1"]
    forms += ["ISBN 0-306-40615-2", "www.example.org"]
    assert all(map(canonicalize_identifier, forms))
    assert match_strings(forms, POSSIBLE_IDENTIFIER_PATTERN).all()
