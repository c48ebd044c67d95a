import pytest

from kgweave.matching.settings import MatcherSettings
from kgweave.matching.source_pairs import count_source_pairs


@pytest.mark.parametrize(
    ("entity_counts", "expected"),
    [
        ([10**6], 6),
        ([10**6, 500], 6),
        ([33_000] * 2, 6),
        ([10, 50_000, 10**6], 4),
        ([10**6] * 2, 3),
    ],
)
def test_only_two_large_sources_get_fewer_candidates(entity_counts, expected):
    assert MatcherSettings().limit_candidates(entity_counts, 1).text_candidates == expected


@pytest.mark.parametrize(
    ("source_count", "expected"), [(1, 3000), (2, 3000), (5, 300), (20, 55), (5000, 1)]
)
def test_source_pairs_share_traced_pairs(source_count, expected):
    settings = MatcherSettings().limit_candidates(
        [10] * source_count, count_source_pairs(source_count)
    )
    assert settings.traced_pair_count == expected
