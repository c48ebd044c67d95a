import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage

from kgweave.matching.clustering.linkage import label_clusters
from kgweave.records.pairs import NO_PAIRS, Pairs


def to_partition(labels):
    return {frozenset(np.flatnonzero(labels == label).tolist()) for label in labels}


def create_scored(rows):
    left, right, log_odds = np.array(rows).T
    return Pairs(left, right), log_odds.astype(float)


@pytest.mark.parametrize("seed", range(10))
def test_complete_graph_equals_scipy_average_linkage(seed):
    pairs = Pairs(*np.triu_indices(14, 1))
    log_odds = np.random.default_rng(seed).uniform(-5, 5, pairs.size)
    expected = fcluster(linkage(5 - log_odds, "average"), 4, "distance")
    labels = label_clusters(pairs, log_odds, NO_PAIRS, 14, 1)
    assert to_partition(labels) == to_partition(expected)


def test_bridge_does_not_join_two_groups():
    rows = [(0, 1, 9), (2, 3, 9), (1, 4, 5), (4, 2, 4), (0, 3, -4), (1, 2, -4)]
    labels = label_clusters(*create_scored(rows), NO_PAIRS, 6, 0)
    assert to_partition(labels) == set(map(frozenset, [{0, 1, 4}, {2, 3}, {5}]))
    assert set(labels) == {0, 1, 2}


def test_anchors_are_joined_whatever_their_score():
    scored, anchors = create_scored([(0, 1, -9), (1, 2, 2)]), Pairs(np.array([0]), np.array([1]))
    assert to_partition(label_clusters(*scored, anchors, 3, 0)) == {frozenset({0, 1, 2})}
