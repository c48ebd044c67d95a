import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from rapidfuzz.distance import OSA
from support.helpers import parse_knowledge_graph

from kgweave.matching.comparison import token_alignment
from kgweave.matching.comparison.base import FREQUENCY_BIN_COUNT
from kgweave.matching.comparison.lexicon import Lexicon
from kgweave.matching.comparison.value_levels import ColumnPair, ColumnView
from kgweave.preprocessing.profiles import build_profiles
from kgweave.records.pairs import Pairs
from kgweave.records.statistics import Statistics

FIRST_PAIR = Pairs(np.array([0]), np.array([0]))


def create_profiles(predicate, *terms):
    graphs = [parse_knowledge_graph(f"a:e {predicate} {term} .") for term in terms]
    profiles = build_profiles(graphs)
    return profiles, Lexicon(*profiles, Statistics())


def align_names(left, right):
    profiles, lexicon = create_profiles("rdfs:label", f'"{left}"', f'"{right}"')
    text_ids = (lexicon.get_name_text_ids(*side)[:1] for side in enumerate(profiles))
    return token_alignment.align_tokens(lexicon, Pairs(*text_ids))


def create_column_pair(left, right):
    profiles, lexicon = create_profiles(":value", left, right)
    views = [
        ColumnView(p.columns[0], p, s) for p, s in zip(profiles, lexicon.text_starts, strict=True)
    ]
    return ColumnPair(*views, views[0].column.value_type, lexicon)


@pytest.mark.parametrize(
    ("left", "right", "level"),
    [
        ("Lovelace, Ada", "Ada Lovelace", 0),
        ("Henry VIII", "Henry 8", 0),
        ("2nd edition", "Second edition", 0),
        ("KX-TG9333", "KXTG 9333", 0),
        ("Ada Lovelace", "Ada Lovelcae", 1),
        ("A. Lovelace", "Ada Lovelace", 1),
        ("Sunset Blvd", "Sunset Boulevard", 1),
        ("ESA", "European Space Agency", 1),
        ("ovary follicle fluid sac", "ovarian follicle fluid sac", 1),
        ("Phone 14", "Phone 14 Pro", 2),
        ("front door mirror housing left", "front door mirror housing right", 3),
        ("Henry VII", "Henry VIII", 4),
        ("male", "female", 4),
        ("date", "state", 6),
        ("Oslo", "Lima", 6),
    ],
)
def test_token_levels(left, right, level):
    assert align_names(left, right).compute_levels().tolist() == [level]
    assert align_names(right, left).compute_levels().tolist() == [level]


@given(st.text("abc", min_size=3, max_size=6), st.text("abc", min_size=3, max_size=6))
def test_typo_is_one_edit_by_rapidfuzz(left, right):
    assume(left != right)
    is_typo = align_names(left, right).counts[token_alignment.TYPO, 0] == 1
    assert is_typo == (OSA.distance(left, right) == 1)


@pytest.mark.parametrize(
    ("left", "right", "level"),
    [
        ('"1984-03-25"', '"25.03.1984"', 0),
        ('"1984-03-04"', '"03/04/1984"', 0),
        ('"1984-03-25"', '"1984"', 1),
        ('"1984-03-25"', '"1984-01-01T00:00:00Z"', 1),
        ('"1984-03-25"', '"1984-03-26"', 2),
        ('"1984-03-25"', '"1985-03-25"', 3),
        ('"1921-03-14"', '"1952-03-14"', 6),
        ("<mailto:ada@corp.example>", '"Ada@corp.example"', 0),
        ("<https://doi.org/10.5555/J.1>", '"doi:10.5555/j.1"', 0),
        ('"3-320-99695-9"', '"978-3-320-99695-6"', 0),
        (", ".join(f'"{letter * 3}"' for letter in "abcdefghz"), '"zzz"', 0),
        ('"555-0148-22"', '"555-0143-22"', 2),
        ('"a place for fire"@en', '"lieu du feu"@fr', -1),
        ('"a place for fire"@en', '"something else"@en', 6),
    ],
)
def test_value_levels(left, right, level):
    outcomes = create_column_pair(left, right).compute_outcomes(FIRST_PAIR)
    assert (outcomes // FREQUENCY_BIN_COUNT).tolist() == [level]


@pytest.mark.parametrize(
    ("left", "right", "distance"),
    [
        ('"1999-12-31"', '"2000-03-01"', 61),
        ('"1999-12-31"', '"2001"', 731),
        ('"POINT(10 0)"', '"POINT(100 0)"', 6371 * np.pi / 2),
    ],
)
def test_distances(left, right, distance):
    assert create_column_pair(left, right).compute_distances(FIRST_PAIR) == pytest.approx(
        [distance]
    )
