import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgweave.utils.packed_strings import PackedMapping, PackedStrings

# Characters of 1 to 4 bytes. The alphabet is small, so that strings repeat and share suffixes.
STRINGS = st.text("a\0é水😀", max_size=2)


def test_layout_is_utf8_with_byte_offsets():
    packed = PackedStrings.from_strings(["ab", "", "é"])
    assert (packed.data.tobytes(), packed.offsets.tolist()) == (b"ab\xc3\xa9", [0, 2, 2, 4])
    assert (packed[-1], packed[-3]) == ("é", "ab")


@given(st.lists(STRINGS))
def test_access_equals_list(strings):
    packed = PackedStrings.from_strings(iter(strings))
    assert list(packed) == [packed[index] for index in range(len(packed))] == strings
    with pytest.raises(IndexError):
        packed[len(strings)]


@given(st.lists(STRINGS), STRINGS)
def test_linear_search_equals_list(strings, query):
    packed = PackedStrings.from_strings(strings)
    assert (query in packed) == (query in strings)
    assert list(map(packed.index, strings)) == list(map(strings.index, strings))


@pytest.mark.parametrize("key", ["b", "", "\ud800", None, 0])
def test_missing_or_invalid_key_is_not_contained(key):
    assert key not in PackedStrings.from_strings(["a", "ab", "水"])


def test_index_of_missing_key_raises_value_error():
    with pytest.raises(ValueError):
        PackedStrings.from_strings(["a"]).index("b")


@given(st.sets(STRINGS).map(sorted), STRINGS)
def test_binary_search_equals_list(strings, query):
    packed = PackedStrings.from_strings(strings)
    for key in (query, *strings):
        assert packed.search_sorted(key) == (strings.index(key) if key in strings else None)


@given(st.dictionaries(STRINGS, STRINGS), STRINGS)
def test_packed_mapping_equals_dict(mapping, query):
    packed = PackedMapping.from_mapping(mapping)
    assert len(packed) == len(mapping)
    assert dict(packed.items()) == {key: packed[key] for key in packed} == mapping
    assert packed.get(query) == mapping.get(query)
