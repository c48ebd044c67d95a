"""Compute what the axioms entail for named classes and properties."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kgweave.ontology.axioms import Axioms, ClassUnion
from kgweave.ontology.hierarchy import Hierarchy
from kgweave.utils.arrays import IntArray, sort_unique


class Role(NamedTuple):
    """A property or its inverse. The range of a role is the domain of its inverse."""

    name: str
    """The IRI of the property."""
    is_inverse: bool = False

    @property
    def inverse(self) -> "Role":
        return Role(self.name, not self.is_inverse)


class Ontology:
    """The closure of a set of axioms. Subsumption and equivalence are reflexive."""

    def __init__(self, axioms: Axioms) -> None:
        self.axioms = axioms
        self._class_hierarchy = Hierarchy(axioms.subclass)

        inclusions = [(Role(left), Role(right)) for left, right in axioms.subproperty]
        for left, right in axioms.inverse:
            inclusions += [(Role(left), Role(right).inverse), (Role(right), Role(left).inverse)]
        inclusions += [(subrole.inverse, superrole.inverse) for subrole, superrole in inclusions]
        self._role_hierarchy = Hierarchy(inclusions)

        self._functional_roles = {Role(iri) for iri in axioms.functional}
        self._functional_roles |= {Role(iri).inverse for iri in axioms.inverse_functional}
        self._stated_domains: dict[Role, set[ClassUnion]] = defaultdict(set)
        for is_inverse, axiom_set in ((False, axioms.domain), (True, axioms.range)):
            for property_iri, union in axiom_set:
                self._stated_domains[Role(property_iri, is_inverse)].add(union)
        self._disjoint_classes: dict[str, set[str]] = defaultdict(set)
        for left, right in axioms.disjoint:
            self._disjoint_classes[left].add(right)
            self._disjoint_classes[right].add(left)

    def find_all_superclasses(self, class_iris: Iterable[str]) -> set[str]:
        """Return `class_iris` and their direct and indirect superclasses."""
        return self._class_hierarchy.find_all_ancestors(class_iris)

    def index_superclasses(self, class_ids: Mapping[str, int]) -> dict[str, IntArray]:
        """Return by class the IDs of those of its superclasses that are in `class_ids`."""
        closure = {iri: np.array([class_id], np.int32) for iri, class_id in class_ids.items()}
        no_ids = np.zeros(0, np.int32)
        for members, parents in self._class_hierarchy.iterate_top_down():
            ids = sort_unique(np.concatenate([closure.get(c, no_ids) for c in members | parents]))
            closure |= dict.fromkeys(members, ids)
        return closure

    def get_constrained_superclasses(self, class_iri: str) -> frozenset[str]:
        """Return the superclasses that a disjointness, a domain or a range names."""
        return self._constrained_superclasses.get(class_iri, frozenset())

    @cached_property
    def _constrained_superclasses(self) -> dict[str, frozenset[str]]:
        """A class shares the set of its only parent, so a long chain takes linear time."""
        unions = (union for _, union in self.axioms.domain | self.axioms.range)
        closure = {
            iri: frozenset([iri]) for iri in set[str]().union(*self.axioms.disjoint, *unions)
        }
        for members, parents in self._class_hierarchy.iterate_top_down() if closure else ():
            if sets := [closure[iri] for iri in members | parents if iri in closure]:
                closure |= dict.fromkeys(members, sets[0].union(*sets) if sets[1:] else sets[0])
        return closure

    def get_disjoint_classes(self, class_iri: str) -> set[str]:
        """Return the classes that an axiom declares disjoint with the class itself."""
        return self._disjoint_classes.get(class_iri, set())

    def get_excluded_classes(self, class_iri: str) -> frozenset[str]:
        """Return the classes that are declared disjoint with the class or with a superclass.

        Their subclasses are disjoint with it too, but are not listed.
        """
        superclasses = self.get_constrained_superclasses(class_iri)
        return frozenset().union(*map(self.get_disjoint_classes, superclasses))

    def is_unsatisfiable(self, class_iri: str) -> bool:
        """Return whether the class has two disjoint superclasses, and so can have no instance."""
        superclasses = self.get_constrained_superclasses(class_iri)
        return not self.get_excluded_classes(class_iri).isdisjoint(superclasses)

    def is_related_but_not_equivalent(self, left: str, right: str) -> bool:
        """Return whether one class or property strictly subsumes the other, or is its inverse."""
        left_role, right_role = Role(left), Role(right)
        equivalent_roles = self.get_equivalent_roles(left_role)
        return (
            self._is_subclass(left, right) != self._is_subclass(right, left)
            or (left_role in self.get_superroles(right_role))
            != (right_role in self.get_superroles(left_role))
            or (right_role.inverse in equivalent_roles and right_role not in equivalent_roles)
        )

    def _is_subclass(self, subclass: str, superclass: str) -> bool:
        class_ids, closure = self._class_closure
        return subclass == superclass or (
            subclass in closure
            and superclass in class_ids
            and class_ids[superclass] in closure[subclass]
        )

    @cached_property
    def _class_closure(self) -> tuple[dict[str, int], dict[str, IntArray]]:
        class_ids = {iri: index for index, iri in enumerate({c for _, c in self.axioms.subclass})}
        return class_ids, self.index_superclasses(class_ids)

    def get_superroles(self, role: Role) -> frozenset[Role]:
        """Return `role` and all roles that it entails through subproperties and inverses."""
        return self._role_hierarchy.get_ancestors(role)

    def get_equivalent_roles(self, role: Role) -> frozenset[Role]:
        """Return `role`, its equivalent properties, and the inverses of its inverse properties."""
        return self._role_hierarchy.get_equivalents(role)

    def get_functional_superroles(self, role: Role) -> frozenset[Role]:
        """Return the superroles that are declared functional. If any is, `role` is functional."""
        return self.get_superroles(role) & self._functional_roles

    def get_stated_domains(self, role: Role) -> set[ClassUnion]:
        """Return the domains that axioms declare for `role` itself."""
        return self._stated_domains.get(role, set())

    def get_domains(self, role: Role) -> frozenset[ClassUnion]:
        """Return the domains of all superroles. Each subject of `role` is in every union."""
        return frozenset().union(*map(self.get_stated_domains, self.get_superroles(role)))
