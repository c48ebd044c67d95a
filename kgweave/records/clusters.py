"""Clusters of entities, from any number of sources, that denote the same real-world entity."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import combinations, product
from typing import NamedTuple

from kgweave.records.pairs import EntityPair, EntityRef
from kgweave.utils.arrays import IntArray, as_int_matrix

Cluster = tuple[EntityRef, ...]
"""Sorted by source."""

MAX_COMPLETE_CLUSTER_SIZE = 100
"""In a larger cluster, not every two entities of different sources get a link of their own."""


class MergeRule(NamedTuple):
    """Which entities may be in one cluster."""

    is_allowed: Callable[[EntityRef, EntityRef], bool]
    """Receives two entities in ascending order, which may be of one source."""
    get_signature: Callable[[EntityRef], Hashable] = lambda member: member
    """`is_allowed` does not tell entities with equal signatures apart, and allows any two."""


def has_distinct_sources(cluster: Sequence[EntityRef]) -> bool:
    return len({member.source for member in cluster}) == len(cluster)


class Clusters:
    """The transitive closure of a set of links. Time and memory are linear in a cluster's size.

    Attributes:
        confidence: That of each added link, and of each implied link between two sources.
    """

    def __init__(self, rule: MergeRule) -> None:
        self._rule = rule
        self._members: dict[EntityRef, list[EntityRef]] = {}
        """The members of a cluster share one list."""
        self._representatives: dict[EntityRef, list[EntityRef]] = {}
        """By the first item of such a list, a member of each signature, once that was needed."""
        self.confidence: dict[EntityPair, float] = {}

    def copy(self, rule: MergeRule | None = None) -> "Clusters":
        clone = Clusters(rule or self._rule)
        for members in map(list, self):
            clone._members |= dict.fromkeys(members, members)
        clone.confidence = dict(self.confidence)
        return clone

    def get_cluster(self, member: EntityRef) -> Cluster:
        """Return the cluster of `member`, which is a singleton if it has no link."""
        return tuple(sorted(self._members.get(member, (member,))))

    def are_joined(self, left: EntityRef, right: EntityRef) -> bool:
        return self._members.get(left, left) is self._members.get(right)

    def __iter__(self) -> Iterator[Cluster]:
        """Iterate over the clusters, without the singletons."""
        items = self._members.items()
        return (tuple(sorted(members)) for member, members in items if member == members[0])

    def list_edges(self, offsets: IntArray) -> IntArray:
        """Return the (n, 2) nodes that connect each cluster. Source k starts at `offsets[k]`."""
        rows = as_int_matrix([(*c[0], *member) for c in self for member in c[1:]], 4)
        return offsets[rows[:, ::2]] + rows[:, 1::2]

    def add_cluster(self, members: Iterable[EntityRef], *, has_links: bool = True) -> None:
        """Add a cluster that the inputs state, without checking it. It includes those of `members`.

        Without `has_links`, it occupies its members, but no link between them is derived.
        """
        cluster = sorted(members)
        self._members |= dict.fromkeys(cluster, cluster)
        for member in cluster if self._representatives else ():
            self._representatives.pop(member, None)
        if has_links:
            self.confidence |= dict.fromkeys(_list_links(cluster), 1.0)

    def propose_merge(self, left: EntityRef, right: EntityRef) -> list[EntityRef] | None:
        """Return a member of each signature in the cluster that a link would create, or None if
        the link is redundant or would imply a forbidden one.
        """
        if left not in self._members and right not in self._members:  # the common case
            is_allowed = left.source != right.source or self._rule.is_allowed(left, right)
            return [left, right] if is_allowed else None
        if self.are_joined(left, right):
            return None
        groups = self._get_representatives(left), self._get_representatives(right)
        if all(self._rule.is_allowed(*sorted(pair)) for pair in product(*groups)):
            return groups[0] + groups[1]
        return None

    def add_link(self, left: EntityRef, right: EntityRef, confidence: float) -> None:
        """Add a link that `propose_merge` accepts. `left` is the lower of the two.

        Each implied link gets the minimum confidence of the links on its path.
        """
        groups = [self._members.get(member) or [member] for member in (left, right)]
        size = len(groups[0]) + len(groups[1])
        if left.source != right.source and 2 < size <= MAX_COMPLETE_CLUSTER_SIZE:
            for first, second in product(*groups):
                if first.source != second.source:
                    steps = _sort_pair(first, left), _sort_pair(second, right)
                    path = [confidence, *(self.confidence.get(step, 1.0) for step in steps)]
                    self.confidence[_sort_pair(first, second)] = min(path)
        self.confidence[left, right] = confidence
        smaller, larger = sorted(groups, key=len)
        known = [self._representatives.pop(group[0], group) for group in groups]
        if size > 2:
            self._representatives[larger[0]] = self._select_distinct(known[0] + known[1])
        larger += smaller
        self._members |= dict.fromkeys([larger[0], *smaller], larger)

    def _get_representatives(self, member: EntityRef) -> list[EntityRef]:
        members = self._members.get(member, [member])
        if len(members) > 2 and members[0] not in self._representatives:
            self._representatives[members[0]] = self._select_distinct(members)
        return self._representatives.get(members[0], members)

    def _select_distinct(self, members: list[EntityRef]) -> list[EntityRef]:
        return list({self._rule.get_signature(member): member for member in members}.values())


def _sort_pair(left: EntityRef, right: EntityRef) -> EntityPair:
    return (left, right) if left < right else (right, left)


def _list_links(cluster: list[EntityRef]) -> Iterator[EntityPair]:
    """Yield the links between the sources of a sorted cluster, or a star if it has only one."""
    first, last = cluster[0], cluster[-1]
    if first.source == last.source:
        return ((first, member) for member in cluster[1:])
    if len(cluster) > MAX_COMPLETE_CLUSTER_SIZE:
        return ((m, last) if m.source == first.source else (first, m) for m in cluster)
    return (pair for pair in combinations(cluster, 2) if pair[0].source != pair[1].source)
