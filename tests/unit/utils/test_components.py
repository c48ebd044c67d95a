import networkx as nx
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kgweave.utils.components import find_components, label_components

NODE_COUNT = 12
NODES = st.integers(0, NODE_COUNT - 1)
EDGES = st.lists(st.tuples(NODES, NODES), max_size=12)


def find_expected_components(edges, nodes):
    """networkx yields the components in the order in which their first nodes were added."""
    graph = nx.Graph()
    graph.add_nodes_from(nodes)
    graph.add_edges_from(edges)
    return list(nx.connected_components(graph))


def test_components_are_ordered_by_first_occurrence():
    edges = [("x", "y"), ("b", "a"), ("c", "b"), ("s", "s")]
    assert find_components(edges, ["z", "c"]) == [{"z"}, {"a", "b", "c"}, {"x", "y"}, {"s"}]


@given(EDGES, st.lists(NODES, max_size=4))
def test_find_components_equals_networkx(edges, nodes):
    assert find_components(iter(edges), iter(nodes)) == find_expected_components(edges, nodes)


@given(EDGES)
def test_label_components_equals_networkx(edges):
    components = find_expected_components(edges, range(NODE_COUNT))
    expected = {node: label for label, nodes in enumerate(components) for node in nodes}
    labels = label_components(np.array(edges, dtype=np.int64).reshape(-1, 2), NODE_COUNT)
    assert dict(enumerate(labels.tolist())) == expected
