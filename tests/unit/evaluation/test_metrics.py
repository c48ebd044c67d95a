import numpy as np

from kgweave.evaluation.metrics import ClassificationMetrics, RankMetrics


def test_rank_metrics_equal_hand_computed_values():
    expected = RankMetrics(mr=8, mrr=1.79 / 4, hits_at_1=0.25, hits_at_3=0.5, hits_at_10=0.75)
    assert RankMetrics.from_ranks(np.array([1, 2, 4, 25])) == expected


def test_classification_metrics_equal_hand_computed_values():
    predictions, labels = np.array([[1, 1, 1, 0, 0, 0, 0, 0], [1, 1, 0, 1, 1, 0, 0, 0]], dtype=bool)
    assert ClassificationMetrics.from_predictions(predictions, labels) == ClassificationMetrics(
        negatives=4, accuracy=5 / 8, precision=2 / 3, recall=1 / 2, fpr=1 / 4
    )
