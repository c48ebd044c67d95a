import numpy as np

from kgweave.matching.scoring.feedback import _subtract_competitors
from kgweave.records.pairs import Pairs, ScoredPairs


def test_features_are_relative_to_competing_candidates():
    """Pairs 0 and 1 share an entity. If pair 0 is false, pair 1 has probability 0.2 / 0.4."""
    pairs = Pairs(np.array([0, 0, 1]), np.array([0, 1, 2]))
    candidates = ScoredPairs(pairs, np.array([0.6, 0.2, 0.9]))
    differences = _subtract_competitors(np.array([[3.0], [2.0], [5.0]]), candidates)
    np.testing.assert_allclose(differences[:, 0], [3 - 2 * 0.2 / 0.4, 2 - 3 * 0.6 / 0.8, 5])
