import numpy as np
import pytest

from kgweave.embedding.known_triples import KnownTriples


@pytest.mark.parametrize(("row_count", "column_count"), [(120, 1), (12, 5), (1, 200), (1, 0)])
def test_mark_true_candidates_with_hubs_and_unanswered_queries(rng, row_count, column_count):
    triples = np.column_stack([rng.zipf(1.5, 2000) % 60, [0] * 2000, rng.integers(600, size=2000)])
    heads = rng.zipf(1.3, 120) % 90
    group_candidates = rng.integers(600, size=(row_count, column_count))
    shard_candidates = rng.integers(600, size=(1, 7))
    triple_set = set(map(tuple, triples.tolist()))
    expected = [
        [
            (head, 0, tail) in triple_set
            for tail in (*group_candidates[index * row_count // 120], *shard_candidates[0])
        ]
        for index, head in enumerate(heads)
    ]
    known_triples = KnownTriples(triples, relation_count=1)
    ranges = known_triples.find_target_ranges(heads, 0, predict_tail=True)
    mask = known_triples.mark_true_candidates(ranges, group_candidates, shard_candidates)
    assert mask.tolist() == expected
