"""Whether links, alone or together, would put something into two disjoint classes."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from copy import copy
from itertools import pairwise

import numpy as np

from kgweave.ontology.entity_kinds import EntityKind
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.ontology.reasoner import Role
from kgweave.records.pairs import EntityRef
from kgweave.utils.arrays import sort_unique_rows

DisjointClasses = frozenset[str]
"""Of the classes that something is in, those that a disjointness axiom names."""


class CoherenceChecker:
    """A hierarchy of sets, which grows with each link that it accepts.

    A set is a class, the domain of a role, or the intersection of several of those. What
    the inputs themselves make contradictory is ignored, so that it blocks no link.
    """

    def __init__(self, graphs: Sequence[KnowledgeGraph]) -> None:
        import networkx as nx  # deferred, because most jobs have no disjoint classes

        self._graphs, self._ontology = graphs, graphs[0].ontology
        axioms = self._ontology.axioms
        self._disjoint_with: dict[str, set[str]] = defaultdict(set)
        for first, second in axioms.disjoint:
            self._disjoint_with[first].add(second)
        self._subsets = nx.DiGraph(
            [(superclass, subclass) for subclass, superclass in axioms.subclass]
        )
        self._classes: dict[Hashable, DisjointClasses] = defaultdict(frozenset)
        self._individual_sets = [_list_individual_sets(graph) for graph in graphs]

        iris = {iri for iri, _ in axioms.domain | axioms.range}
        iris |= {iri for pair in axioms.subproperty | axioms.inverse for iri in pair}
        for role in (Role(iri, is_inverse) for iri in iris for is_inverse in (False, True)):
            domains = [
                iri
                for union in self._ontology.get_domains(role)
                if len(union) == 1
                for iri in union
            ]
            self._subsets.add_edges_from(
                (superset, role) for superset in (*domains, *self._ontology.get_superroles(role))
            )
        for iri in {iri for pair in axioms.disjoint for iri in pair}:
            self._classes |= self._propagate([iri], frozenset({iri}))
        for sets in {sets for graph in self._individual_sets for sets in graph.values()}:
            self._add_intersection(sets)

    def copy(self) -> "CoherenceChecker":
        clone = copy(self)
        clone._subsets, clone._classes = self._subsets.copy(), copy(self._classes)
        return clone

    def get_disjoint_classes(self, member: EntityRef) -> DisjointClasses:
        """Empty for a property, whose domain and range only `try_merge` looks at."""
        graph = self._graphs[member.source]
        if graph.kinds[member.entity] == EntityKind.CLASS:
            classes = self._classes[graph.entities[member.entity]]
        else:
            classes = self._classes[self._individual_sets[member.source].get(member.entity)]
        return frozenset() if self.has_conflict(classes) else classes

    def has_conflict(self, classes: DisjointClasses) -> bool:
        return any(not classes.isdisjoint(self._disjoint_with.get(iri, ())) for iri in classes)

    def try_merge(self, members: Sequence[EntityRef]) -> bool:
        """Record that these are one thing, unless that makes a contradiction."""
        kind = self._graphs[members[0].source].kinds[members[0].entity]
        if kind == EntityKind.INDIVIDUAL:
            if self.has_conflict(frozenset().union(*map(self.get_disjoint_classes, members))):
                return False
            sets = (self._individual_sets[graph].get(entity, ()) for graph, entity in members)
            self._add_intersection(frozenset().union(*sets))
            return True
        iris = [self._graphs[graph].entities[entity] for graph, entity in members]
        groups: list[Sequence[Hashable]] = [iris]
        if kind == EntityKind.PROPERTY:
            groups = [[Role(iri, is_inverse) for iri in iris] for is_inverse in (False, True)]
        changed: dict[Hashable, DisjointClasses] = {}
        for group in groups:
            for node, classes in self._propagate(group, self._collect_classes(group)).items():
                changed[node] = classes | changed.get(node, classes)
        if any(
            self.has_conflict(new) and not self.has_conflict(self._classes[n])
            for n, new in changed.items()
        ):
            return False
        self._classes |= changed
        for group in groups:
            self._subsets.add_edges_from(pairwise([*group, *group[:1]]))
        return True

    def _collect_classes(self, nodes: Iterable[Hashable]) -> DisjointClasses:
        return frozenset().union(*(self._classes[node] for node in nodes))

    def _add_intersection(self, sets: frozenset[Hashable]) -> None:
        if sets not in self._subsets:
            self._subsets.add_edges_from((superset, sets) for superset in sets)
            self._classes[sets] = self._collect_classes(sets)

    def _propagate(
        self, starts: Iterable[Hashable], classes: DisjointClasses
    ) -> dict[Hashable, DisjointClasses]:
        """Return the nodes whose classes change if `starts` and their subsets gain `classes`."""
        changed: dict[Hashable, DisjointClasses] = {}
        pending = list(starts)
        while pending:
            node = pending.pop()
            if node not in changed and not classes <= self._classes[node]:
                changed[node] = self._classes[node] | classes
                pending += self._subsets.succ.get(node, ())
        return changed


def _list_individual_sets(graph: KnowledgeGraph) -> dict[int, frozenset[Hashable]]:
    """Return the stated classes of each individual, and the roles that start from it."""
    sets: dict[int, list[Hashable]] = defaultdict(list)
    for entity, stated in np.transpose(graph.stated_types.nonzero()).tolist():
        sets[entity].append(graph.entities[stated])
    for rows, iris, is_inverse in (
        (graph.triples[:, :2], graph.relations, False),
        (graph.triples[:, :0:-1], graph.relations, True),
        (graph.attributes[:, :2], graph.attribute_names, False),
    ):
        roles = [Role(iri, is_inverse) for iri in iris]
        for entity, role in sort_unique_rows(rows).tolist():
            sets[entity].append(roles[role])
    individual = graph.kinds == EntityKind.INDIVIDUAL
    return {
        entity: frozenset(memberships) for entity, memberships in sets.items() if individual[entity]
    }
