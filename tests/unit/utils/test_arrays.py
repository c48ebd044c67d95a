import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from kgweave.utils.arrays import select_top_k_per_group

# Few distinct scores, so that ties are frequent.
SCORES = st.sampled_from([-np.inf, -1.0, 0.0, 0.5, np.inf])


def test_top_k_breaks_ties_by_lower_index():
    groups, scores = np.array([2, 0, 2, 2, 2]), np.array([0.5, -3, 0.9, 0.5, 0.5])
    assert np.flatnonzero(select_top_k_per_group(groups, scores, 2)).tolist() == [0, 1, 2]


@given(st.lists(st.tuples(st.integers(0, 3), SCORES), max_size=30), st.integers(0, 5))
@example([(index % 2, index % 3 / 2) for index in range(40)] + [(3, 0.0)], 12)
def test_top_k_equals_stable_sort(rows, top_k):
    groups = np.array([group for group, _ in rows], dtype=np.int64)
    scores = np.array([score for _, score in rows])
    ranking = sorted(range(len(rows)), key=lambda index: -scores[index])
    expected = {
        index
        for group in set(groups)
        for index in [i for i in ranking if groups[i] == group][:top_k]
    }
    mask = select_top_k_per_group(groups, scores, top_k)
    assert mask.tolist() == [index in expected for index in range(len(rows))]
