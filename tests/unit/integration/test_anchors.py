from support.space_mappers import create_dense_anchors

from kgweave.integration.anchors import resolve_anchors, select_spanning_pairs


def test_resolve_anchors_follows_chains_and_shared_iris():
    rows_by_iri = [{"a": 0, "same": 1}, {"b": 0, "b2": 1}, {"same": 0, "c": 1}]
    links = [("a", "hub"), ("b", "hub"), ("c", "b2"), ("unknown1", "unknown2"), ("b", "b")]
    anchors, unused_links = resolve_anchors(rows_by_iri, links)
    expected = {(0, 1): [[0, 0]], (0, 2): [[1, 0]], (1, 2): [[1, 1]]}
    assert {pair: rows.tolist() for pair, rows in anchors.items()} == expected
    assert unused_links == [("unknown1", "unknown2")]


def test_select_spanning_pairs_keeps_bridge_within_limit():
    space_count = 12
    pairs = select_spanning_pairs(create_dense_anchors(space_count), space_count)
    assert len(pairs) == 2 * space_count
    assert (0, space_count - 1) in pairs
