from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from kgweave.utils import string_ranks

PREFIXES = st.sampled_from(["", "http://x.example/", "http://x.example/long/path/"])
TEXTS = st.builds(str.__add__, PREFIXES, st.text("a\0é\U0001f408\uffff", max_size=10))
GROUPS = st.lists(TEXTS) | st.sets(TEXTS, max_size=3).map(sorted)


@given(st.lists(GROUPS, min_size=1, max_size=3))
def test_ranks_equal_those_of_sorted(groups):
    with patch.object(string_ranks, "_MIN_RADIX_SIZE", 3):
        distinct, ranks = string_ranks.sort_strings(groups)
    assert list(distinct) == sorted(set().union(*groups))
    assert [distinct.take(indices) for indices in ranks] == groups
    assert [distinct.search_sorted(text) for text in distinct] == list(range(len(distinct)))
