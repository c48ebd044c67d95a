import numpy as np
import pytest
import torch
from scipy.stats import binomtest
from scorer_training import FEATURE_NAMES, Network, train_network
from train_scorer import record_job

from kgweave.matching.scoring.adapter import Choices, fit_adapter
from kgweave.matching.scoring.columns import InputColumns, stack_varying_columns
from kgweave.matching.scoring.estimate import HoldoutScores, compute_estimate
from kgweave.matching.scoring.features import ALL_FEATURES, DUPLICATE_FEATURES, FEATURES
from kgweave.matching.scoring.model import Encoding
from kgweave.matching.scoring.network import DUPLICATE_WEIGHTS_PATH, WEIGHTS_PATH, load_scorer
from kgweave.matching.scoring.outcomes import CELL_FEATURE_COUNT, Cells
from kgweave.matching.settings import MatcherSettings
from kgweave.records.feature_groups import FEATURE_GROUPS


def test_packaged_weights_are_for_current_features():
    assert load_scorer().feature_names == list(FEATURES)
    assert load_scorer(DUPLICATE_WEIGHTS_PATH).feature_names == [*FEATURES, *DUPLICATE_FEATURES]
    assert len(load_scorer().weights["cell.weight"]) == CELL_FEATURE_COUNT
    groups = {feature.group for feature in ALL_FEATURES.values()}
    assert groups - {None} == FEATURE_GROUPS.keys() - {"agreements", "decisions"}


@pytest.mark.parametrize("path", [WEIGHTS_PATH, DUPLICATE_WEIGHTS_PATH])
def test_packaged_scorer_is_monotone(rng, path):
    scorer = load_scorer(path)
    columns = {name: rng.random(200) for name in scorer.feature_names + scorer.pooled_names}
    log_odds = scorer.predict_log_odds(InputColumns.from_arrays(columns))
    for name in scorer.feature_names:
        changed = InputColumns.from_arrays(columns | {name: columns[name] + 0.5})
        change = scorer.predict_log_odds(changed) - log_odds
        assert (ALL_FEATURES[name].direction * change > -1e-4).all(), name


def test_training_lowers_loss_and_exports_same_function(rng, monkeypatch):
    examples = [example for seed in (1, 3, 4) for example in record_job(seed, load_scorer(), 2)]
    network = Network()
    assert train_network(network, examples, 12, rng) > 1.2 * train_network(
        network, examples, 60, rng
    )

    monkeypatch.setattr(network, "_noise", np.zeros(len(FEATURES), np.float32))
    example, scorer = examples[0], network.export_scorer()
    cells = Cells(example.cell_features.astype("f4"), example.cell_levels, example.cell_incidence)
    matrix = np.hstack([example.features, scorer.pool_cells(cells)], dtype=np.float32)
    names = [FEATURE_NAMES[i] for i in example.feature_ids] + scorer.pooled_names
    inputs = InputColumns.from_arrays(dict(zip(names, matrix.T, strict=True)))
    log_odds = scorer.predict_log_odds(inputs)
    with torch.no_grad():
        np.testing.assert_allclose(log_odds, network([example], rng).numpy().T, atol=1e-3)


def test_constant_columns_count_like_varying_ones():
    first = {"a": np.float16([1, 2, 1]), "b": np.broadcast_to(3.0, 3), "c": np.float16([5, 5, 5])}
    second = {"a": np.float16([7]), "b": np.array([4]), "c": np.float16([5])}
    parts = [InputColumns.from_arrays(columns) for columns in (first, second)]

    assert parts[0].to_matrix().tolist() == [[1, 3, 5], [2, 3, 5], [1, 3, 5]]
    weights = parts[0].select_weights(["c", "unknown", "a"], np.float32([[10], [99], [1]]))
    [(_, products)] = parts[0].apply_linear_layer(weights, np.float32([100]))
    assert products.tolist() == [[151, 152, 151]]
    names, matrix = stack_varying_columns(parts)
    assert (names, matrix.tolist()) == (["a", "b"], [[1, 1, 3], [1, 2, 3], [1, 1, 3], [1, 7, 4]])


@pytest.mark.parametrize("offset", [0, 12])
def test_adapter_learns_only_what_the_scorer_lacks(rng, offset):
    """Of two options, the one with the higher feature is true. `offset` is the scorer's lead."""
    matrix = rng.standard_normal((2000, 1), dtype=np.float32)
    rows = np.arange(2000).reshape(1000, 2)
    is_true = matrix[rows, 0] > matrix[rows[:, ::-1], 0]
    offsets = np.where(is_true, offset, -offset).astype(np.float32)
    matrix = np.hstack([np.ones_like(matrix), matrix])
    choices = Choices(["x"], matrix, rows, offsets, is_true, np.ones(1000), np.arange(1000))
    adapter = fit_adapter(choices, np.ones(1000, bool), MatcherSettings(), rng)
    inputs = InputColumns.from_arrays({"x": np.float32([-1, 1])})
    low, high = adapter.predict(Encoding(inputs, *np.zeros((2, 2))))
    assert abs(high - low) < 0.3 if offset else high - low > 4


def test_estimate_has_exact_binomial_intervals():
    """30 of 40 anchors are found, and 10 false links of weight 0.5 reach the threshold."""
    scores = HoldoutScores(40, np.full(30, 0.9), np.array([0.7] * 10 + [0.1]), np.full(11, 0.5))
    estimate = compute_estimate([scores], np.zeros(0), 0.6)
    assert (estimate.recall, estimate.precision) == (0.75, round(30 / 35, 4))
    assert estimate.recall_interval == pytest.approx(binomtest(30, 40).proportion_ci(), abs=1e-4)
    assert estimate.precision_interval == pytest.approx(binomtest(30, 35).proportion_ci(), abs=1e-4)
