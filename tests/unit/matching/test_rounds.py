import numpy as np
import pytest

from kgweave.matching.comparison.base import PairBatch
from kgweave.matching.rounds import select_traced_pairs
from kgweave.records.pairs import Pairs, ScoredPairs


@pytest.mark.parametrize(
    ("extra_count", "expected"),
    [(0, []), (1, [0, 1, 2, 4, 8]), (2, [0, 1, 2, 4, 7, 8]), (9, list(range(9)))],
)
def test_trace_has_best_pairs_plausible_seconds_and_likeliest_others(extra_count, expected):
    probability = np.array([[0.9, 0.01, 3e-6], [1e-9, 0.9, 1e-8], [1e-7, 2e-6, 0.9]])
    scored = ScoredPairs(Pairs(*np.indices((3, 3)).reshape(2, -1)), probability.ravel())
    assert np.flatnonzero(select_traced_pairs(scored, extra_count)).tolist() == expected


def test_cache_computes_only_new_pairs_in_blocks(monkeypatch):
    monkeypatch.setattr("kgweave.matching.comparison.base._PAIRS_PER_BLOCK", 2)
    pairs = Pairs(np.arange(5), np.arange(5))
    batch = PairBatch(pairs, None, np.array([-1, 1, -1, 0, -1]), np.zeros(5))
    columns = batch.update_cache({"x": np.array([70, 80])}, lambda p: {"x": p.left + p.right})
    assert columns["x"].tolist() == [0, 80, 4, 70, 8]
