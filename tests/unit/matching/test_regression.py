import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from kgweave.matching.scoring.regression import fit_offset_regression


def test_weighted_regression_without_offsets_matches_scikit_learn(rng):
    features, weights = rng.standard_normal((300, 4)), rng.random(300)
    labels = features @ [2, -1, 0, 0.5] + rng.logistic(size=300) > 0
    reference = LogisticRegression(fit_intercept=False, tol=1e-8).fit(features, labels, weights)
    coefficients = fit_offset_regression(features, np.zeros(300), labels, weights)
    assert coefficients == pytest.approx(reference.coef_[0], abs=0.02)


def test_intercept_corrects_offsets():
    """One label in four is true, where the offsets claim log-odds of 2."""
    labels = np.arange(40_000) % 4 == 0
    (intercept,) = fit_offset_regression(np.ones((40_000, 1)), np.full(40_000, 2.0), labels)
    assert intercept == pytest.approx(np.log(1 / 3) - 2, abs=0.01)
