"""Connected components: the transitive closure of a symmetric relation such as `owl:sameAs`."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from itertools import count
from typing import TypeVar

from scipy.sparse.csgraph import connected_components

from kgweave.utils.arrays import IntArray, as_int_matrix
from kgweave.utils.sparse import build_count_matrix

Node = TypeVar("Node", bound=Hashable)


def label_components(edges: IntArray, node_count: int) -> IntArray:
    """Return the component ID of each node, shape (node_count,), for (n, 2) undirected `edges`.

    IDs are consecutive from 0, in the order of each component's lowest node.
    """
    adjacency = build_count_matrix(edges[:, 0], edges[:, 1], (node_count, node_count))
    return connected_components(adjacency, directed=False)[1]


def find_components(edges: Iterable[Iterable[Node]], nodes: Iterable[Node] = ()) -> list[set[Node]]:
    """Return the components of the graph that has these `edges` and these further `nodes`.

    Components are ordered by their first occurrence in `nodes`, then in `edges`.
    """
    node_ids: dict[Node, int] = defaultdict(count().__next__)
    for node in nodes:
        node_ids[node]
    edge_ids = as_int_matrix([node_ids[node] for edge in edges for node in edge], 2)
    components: dict[int, set[Node]] = defaultdict(set)
    for node, label in zip(
        node_ids, label_components(edge_ids, len(node_ids)).tolist(), strict=True
    ):
        components[label].add(node)
    return list(components.values())
