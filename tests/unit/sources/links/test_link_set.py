import pytest
from support.helpers import X, parse_turtle

from kgweave.sources.links.link_set import LinkSet


def test_from_pairs_sorts_and_deduplicates_and_keeps_direction():
    same = [("urn:b", "urn:a"), ("urn:a", "urn:b"), ("urn:b", "urn:a")]
    links = LinkSet.from_pairs("links", same=same, different=[("urn:c", "urn:a")])
    assert links.same == [("urn:a", "urn:b"), ("urn:b", "urn:a")]
    assert len(links) == len(links.to_graph()) == 3
    round_trip = LinkSet.from_graph(links.to_graph())
    assert (round_trip.same, round_trip.different) == (links.same, links.different)


def test_from_graph_selects_links_between_iris_and_keeps_graph():
    graph = parse_turtle(
        ":a skos:exactMatch :b . :c owl:sameAs :d, [] ; owl:differentFrom :a ; a :Firm ."
    )
    links = LinkSet.from_graph(graph)
    assert links.same == [(X + "c", X + "d"), (X + "a", X + "b")]
    assert links.different == [(X + "c", X + "a")]
    assert links.to_graph() is graph and len(links) == 5


@pytest.mark.parametrize("has_graph", [False, True])
def test_expand_curies_merges_duplicates_and_keeps_urns(has_graph):
    same = [("x:a", "urn:b"), (X + "a", "urn:b")]
    links = LinkSet.from_pairs("links", same=same, different=[("x:a", "unknown:c")])
    if has_graph:
        links = LinkSet.from_graph(links.to_graph())
    expanded = links.expand_curies({"x": X, "urn": X})
    assert (expanded.same, expanded.different) == ([(X + "a", "urn:b")], [(X + "a", "unknown:c")])
    assert len(expanded) == 2
