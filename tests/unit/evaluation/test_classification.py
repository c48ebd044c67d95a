import numpy as np

from kgweave.evaluation.classification import fit_thresholds


def test_thresholds_equal_hand_computed_values():
    """Relation 2 has no examples, and gets the threshold that is best for all triples."""
    relations, scores = np.array([0, 0, 0, 1, 1, 1]), np.array([1.0, 2, 4, 5, 9, 7])
    labels = np.array([0, 0, 1, 0, 1, 1], dtype=bool)
    assert fit_thresholds(relations, scores, labels, 3).tolist() == [3, 6, 3]
