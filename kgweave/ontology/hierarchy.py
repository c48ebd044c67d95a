"""The reflexive transitive closure of inclusions, such as subclass axioms."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Hierarchy(Generic[T]):
    """It is computed on demand. Without inclusions it does not import networkx, to save 0.15 s."""

    def __init__(self, inclusions: Iterable[tuple[T, T]]) -> None:
        self._parents: dict[T, list[T]] = {}
        for node, parent in inclusions:
            self._parents.setdefault(node, []).append(parent)
        self._ancestors: dict[T, frozenset[T]] = {}

    def get_ancestors(self, node: T) -> frozenset[T]:
        """Return `node` and all nodes that include it."""
        if node not in self._ancestors:
            self._ancestors[node] = frozenset(self.find_all_ancestors([node]))
        return self._ancestors[node]

    def find_all_ancestors(self, nodes: Iterable[T]) -> set[T]:
        """Return the union of `get_ancestors` over `nodes`, in linear time."""
        ancestors = set(nodes)
        if not (children := [node for node in ancestors if node in self._parents]):
            return ancestors
        import networkx as nx

        return ancestors.union(*nx.bfs_layers(self._graph, children))

    def iterate_top_down(self) -> Iterator[tuple[set[T], set[T]]]:
        """Yield each set of equivalent nodes with its direct ancestors, which come before it."""
        if not self._parents:
            return
        import networkx as nx

        for members in nx.strongly_connected_components(self._graph):  # in Tarjan's order
            yield members, {p for member in members for p in self._graph[member]} - members

    def get_equivalents(self, node: T) -> frozenset[T]:
        """Return `node` and all nodes on a cycle with it."""
        ancestors = self.get_ancestors(node)
        return frozenset(other for other in ancestors if node in self.get_ancestors(other))

    @cached_property
    def _graph(self) -> Any:
        import networkx as nx

        return nx.from_dict_of_lists(self._parents, nx.DiGraph)
