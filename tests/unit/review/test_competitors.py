import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgweave.records.pairs import Pairs
from kgweave.review.competitors import find_best_competitors

PAIRS = st.tuples(st.integers(0, 3), st.integers(0, 3))


def create_pairs(rows):
    return Pairs(*np.array(list(rows), dtype=np.int64).reshape(-1, 2).T)


def test_best_competitors_equal_hand_computed_indices():
    candidates = create_pairs([(0, 0), (0, 1), (0, 2), (1, 2)])
    scores = np.array([0.2, 0.9, 0.2, 0.5])
    # The partner -1 equals no candidate, and so asks for the best candidate of the entity.
    queries = create_pairs([(0, 1), (0, 2), (1, 2), (0, -1), (7, -1)])
    indices, partners = find_best_competitors(queries, candidates, scores, side=0)
    assert indices.tolist() == partners.tolist() == [0, 1, -1, 1, -1]


def test_competitor_within_one_source_may_be_on_either_side():
    candidates, queries = create_pairs([(0, 1), (1, 2), (1, 3)]), create_pairs([(1, 2)])
    scores = np.array([0.8, 0.9, 0.2])
    indices, partners = find_best_competitors(queries, candidates, scores, 0, is_one_source=True)
    assert (indices.tolist(), partners.tolist()) == ([0], [0])


@pytest.mark.parametrize("side", [0, 1])
@given(queries=st.lists(PAIRS), scores_by_pair=st.dictionaries(PAIRS, st.integers(0, 2)))
def test_best_competitors_equal_brute_force_search(side, queries, scores_by_pair):
    candidates, scores = list(scores_by_pair), list(scores_by_pair.values())

    def find_expected_index(query):
        indices = [i for i, c in enumerate(candidates) if c[side] == query[side] and c != query]
        return max(indices, key=scores.__getitem__, default=-1)  # the first of equal maxima

    indices, _ = find_best_competitors(
        create_pairs(queries), create_pairs(candidates), np.array(scores), side
    )
    assert indices.tolist() == list(map(find_expected_index, queries))
