import math
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgweave.matching.clustering.assignment import (
    assign_one_to_one,
    compute_margins,
    select_best_per_entity,
)
from kgweave.records.pairs import Pairs, ScoredPairs


def create_pairs(edges):
    return Pairs.from_matrix(np.array(edges))


def compute_exact_marginals(edges, log_odds):
    """Return the probability of each edge, by enumerating all one-to-one matchings."""
    edge_weights, total_weight = np.zeros(len(edges)), 0
    for edge_count in range(len(edges) + 1):
        for indices in map(list, combinations(range(len(edges)), edge_count)):
            if all(len({edges[index][side] for index in indices}) == edge_count for side in (0, 1)):
                weight = math.exp(sum(log_odds[index] for index in indices))
                edge_weights[indices] += weight
                total_weight += weight
    return edge_weights / total_weight


@given(st.lists(st.floats(-6, 6), min_size=6, max_size=6))
def test_one_to_one_is_exact_without_cycles(log_odds):
    edges = [(0, 0), (0, 1), (1, 1), (1, 2), (2, 1), (3, 3)]
    probability = assign_one_to_one(create_pairs(edges), np.array(log_odds)).probability
    np.testing.assert_allclose(probability, compute_exact_marginals(edges, log_odds), atol=1e-6)


def test_one_to_one_does_not_amplify_small_margin_in_cycle():
    edges, log_odds = [(0, 0), (0, 1), (1, 0), (1, 1)], [10.2, 10, 10, 10.2]
    probability = assign_one_to_one(create_pairs(edges), np.array(log_odds)).probability
    assert probability[0] == pytest.approx(compute_exact_marginals(edges, log_odds)[0], abs=0.01)


def test_margins_subtract_best_other_score_in_group():
    groups, scores = np.array([0, 0, 0, 1, 2, 2]), np.array([5.0, 3, 1, 4, 2, 2])
    assert compute_margins(groups, scores).tolist() == [2, -2, -4, 4, 0, 0]


def test_select_best_per_entity_covers_entities_of_both_graphs():
    edges = [(0, 0), (1, 0), (1, 1), (2, 0), (2, 1)]
    best = select_best_per_entity(
        ScoredPairs(create_pairs(edges), np.array([0.9, 0.5, 0.4, 0.1, 0.2]))
    )
    assert list(zip(*best.pairs, strict=True)) == [(0, 0), (1, 0), (1, 1), (2, 1)]
