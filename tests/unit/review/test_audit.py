import numpy as np
import pytest

from kgweave.review.audit import draw_audit_sample


def test_each_round_has_one_link_of_each_tenth(rng):
    ranks = rng.permutation(5000)
    sample = draw_audit_sample(ranks / 5000, rng)
    assert len(set(sample)) == 500
    assert (np.sort(ranks[sample].reshape(-1, 10) // 500) == np.arange(10)).all()


@pytest.mark.parametrize("link_count", [0, 3, 27, 500])
def test_few_links_are_all_drawn(rng, link_count):
    assert sorted(draw_audit_sample(rng.random(link_count), rng)) == list(range(link_count))
