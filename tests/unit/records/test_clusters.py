from itertools import combinations

import networkx as nx
from hypothesis import given
from hypothesis import strategies as st

from kgweave.records.clusters import MAX_COMPLETE_CLUSTER_SIZE, Clusters, MergeRule
from kgweave.records.pairs import EntityRef

REFS = st.builds(EntityRef, st.integers(0, 2), st.integers(0, 5))


def is_allowed(left, right):
    """No cluster may have both an entity with the remainder 1 and one with the remainder 2."""
    return {left.entity % 3, right.entity % 3} != {1, 2}


@given(st.lists(st.tuples(REFS, REFS).map(sorted)))
def test_signatures_give_the_clusters_of_a_check_on_all_pairs(links):
    clusters, graph = Clusters(MergeRule(is_allowed, lambda ref: ref.entity % 3)), nx.Graph()
    for left, right in links:
        if left == right or not is_allowed(left, right):
            continue
        if clusters.propose_merge(left, right):
            clusters.add_link(left, right, 1.0)
        graph.add_nodes_from((left, right))
        members = nx.node_connected_component(graph, left) | nx.node_connected_component(
            graph, right
        )
        if all(is_allowed(*pair) for pair in combinations(members, 2)):
            graph.add_edge(left, right)
    expected = {tuple(sorted(nodes)) for nodes in nx.connected_components(graph) if len(nodes) > 1}
    assert set(clusters) == expected


def test_large_cluster_of_two_sources_has_linearly_many_links():
    clusters, size = Clusters(MergeRule(lambda *_: True, lambda ref: 0)), 2000
    for entity in range(size):
        for link in ((0, entity), (entity, 0)):
            pair = EntityRef(0, link[0]), EntityRef(1, link[1])
            if clusters.propose_merge(*pair):
                clusters.add_link(*pair, 0.9)
    assert list(map(len, clusters)) == [2 * size]
    assert len(clusters.confidence) < 2 * size + MAX_COMPLETE_CLUSTER_SIZE**2 / 4
