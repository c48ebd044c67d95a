"""Find the triples that an ontology refutes, given the facts of a graph, and the violated axioms.

The unique name assumption applies: two IRIs differ unless the graph declares them `owl:sameAs`.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kgweave.ontology.axioms import ClassUnion, Violation
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.ontology.reasoner import Role
from kgweave.ontology.type_profiles import TypeProfiles
from kgweave.rdf.terms import format_term
from kgweave.utils.arrays import BoolArray, IntArray, as_int_matrix, group_indices
from kgweave.utils.sparse import SparseMatrix, build_count_matrix


class _AxiomViolations(NamedTuple):
    """The result of checking n triples of one relation against one axiom."""

    is_violated: BoolArray
    """Shape (n,)."""
    kind: str
    axiom: str
    focus_entities: IntArray
    """Shape (n,): the head or tail that `Violation.reason` refers to."""
    required_classes: ClassUnion = frozenset()
    """The focus entity would have to be an instance of one of these."""


_REASON_BY_KIND = {
    "functional": "has another value for it",
    "inverse-functional": "is its value for something else too",
    "asymmetric": "would stand at both ends of one pair",
    "irreflexive": "would stand in it to itself",
}


class ConsistencyChecker:
    """Checks triples against the axioms and the facts of one graph.

    `triples` has shape (n, 3), with the graph's IDs of head, relation and tail. Each triple is
    checked independently of the others, and need not be a fact.
    """

    def __init__(self, graph: KnowledgeGraph) -> None:
        self._graph, self._ontology = graph, graph.ontology
        self._profiles = TypeProfiles(graph)
        self._adjacency_by_role: dict[Role, SparseMatrix] = {}

    def is_refuted(self, triples: IntArray) -> BoolArray:
        """Mark the triples that violate at least one axiom, shape (n,)."""
        mask = np.zeros(len(triples), dtype=bool)
        for rows, violations in self._check_triples(triples):
            mask[rows] |= violations.is_violated
        return mask

    def iterate_violations(self, triples: IntArray) -> Iterator[tuple[int, Violation]]:
        """Yield the row index and a `Violation` for each axiom that a triple violates."""
        entities, relations = self._graph.entities, self._graph.relations
        for rows, violations in self._check_triples(triples):
            kind, axiom = violations.kind, violations.axiom
            reason_by_profile: dict[int, str] = {}
            focus_rows = np.column_stack([rows, violations.focus_entities])
            for row, entity in focus_rows[violations.is_violated].tolist():
                profile = self._profiles.profile_ids[entity]
                if profile not in reason_by_profile:
                    reason_by_profile[profile] = self._format_reason(profile, violations)
                head, relation, tail = triples[row].tolist()
                reason = f"{format_term(entities[entity])} {reason_by_profile[profile]}"
                terms = entities[head], relations[relation], entities[tail]
                yield row, Violation(*terms, kind=kind, axiom=axiom, reason=reason)

    def is_entailed(self, relation: int, heads: IntArray, tails: IntArray) -> BoolArray:
        """Mark the triples that are facts, or follow by subclasses, subproperties and inverses.

        `heads`, `tails` and the returned mask have shape (n,).
        """
        if relation == self._graph.type_relation:
            return self._graph.types[heads, tails] > 0
        return self._get_adjacency(Role(self._graph.relations[relation]))[heads, tails] > 0

    def is_unanswerable(
        self, relation: int, predict_tail: bool, query_entities: IntArray
    ) -> BoolArray:
        """Mark the queries whose entity alone refutes every new target.

        That entity is the head if `predict_tail`, and else the tail. It is outside the domain,
        or has a value for a functional role. `query_entities` and the mask have shape (n,).
        """
        role = Role(self._graph.relations[relation], is_inverse=not predict_tail)
        mask = np.zeros(len(query_entities), dtype=bool)
        for union in self._ontology.get_domains(role):
            mask |= self._profiles.is_outside(union)[self._profiles.profile_ids[query_entities]]
        for superrole in self._ontology.get_functional_superroles(role):
            mask |= np.diff(self._get_adjacency(superrole).indptr)[query_entities] > 0
        return mask

    def _check_triples(self, triples: IntArray) -> Iterator[tuple[IntArray, _AxiomViolations]]:
        """Yield for each applicable axiom the indices of the checked rows, and the result."""
        for relation, rows in group_indices(triples[:, 1]):
            heads, _, tails = triples[rows].T
            role = Role(self._graph.relations[relation])
            for direction, columns in ((role, (heads, tails)), (role.inverse, (tails, heads))):
                for violations in self._check_role(direction, *columns):
                    yield rows, violations
            if relation == self._graph.type_relation:
                for class_id, indices in group_indices(tails):
                    iri = self._graph.entities[class_id]
                    for superclass in sorted(self._ontology.get_constrained_superclasses(iri)):
                        for violations in self._check_class(superclass, heads[indices]):
                            yield rows[indices], violations

    def _check_class(self, class_iri: str, instances: IntArray) -> Iterator[_AxiomViolations]:
        """Check `instances` against the disjointness axioms that name `class_iri`."""
        profile_ids = self._profiles.profile_ids[instances]
        instance_types = set[str]().union(
            *(self._profiles.types[profile] for profile in set(profile_ids.tolist()))
        )
        disjoint_classes = self._ontology.get_disjoint_classes(class_iri)
        for disjoint_class in sorted(disjoint_classes & instance_types):
            yield _AxiomViolations(
                is_violated=self._profiles.is_instance_of([disjoint_class])[profile_ids],
                kind="disjoint",
                axiom="<{}> owl:disjointWith <{}>".format(*sorted((class_iri, disjoint_class))),
                focus_entities=instances,
                required_classes=frozenset([class_iri]),
            )

    def _check_role(
        self, role: Role, sources: IntArray, targets: IntArray
    ) -> Iterator[_AxiomViolations]:
        """Check the edges from `sources` to `targets` against the axioms of each superrole."""
        axioms, profiles = self._ontology.axioms, self._profiles
        for superrole in sorted(self._ontology.get_superroles(role)):
            iri, is_inverse = superrole
            kind = "range" if is_inverse else "domain"
            for union in sorted(self._ontology.get_stated_domains(superrole), key=sorted):
                yield _AxiomViolations(
                    is_violated=profiles.is_outside(union)[profiles.profile_ids[sources]],
                    kind=kind,
                    axiom=f"<{iri}> rdfs:{kind} {_format_union(union)}",
                    focus_entities=sources,
                    required_classes=union,
                )
            masks: dict[str, BoolArray] = {}
            if iri in (axioms.inverse_functional if is_inverse else axioms.functional):
                adjacency = self._get_adjacency(superrole)
                kind = "inverse-functional" if is_inverse else "functional"
                masks[kind] = np.diff(adjacency.indptr)[sources] > adjacency[sources, targets]
            if iri in axioms.asymmetric and not is_inverse:
                has_reverse_edge = self._get_adjacency(superrole)[targets, sources] > 0
                masks["asymmetric"] = (sources == targets) | has_reverse_edge
            if iri in axioms.irreflexive and not is_inverse:
                masks["irreflexive"] = sources == targets
            for kind, mask in masks.items():
                yield _AxiomViolations(mask, kind, _format_characteristic(iri, kind), sources)

    @cached_property
    def _edges_by_role(self) -> dict[Role, list[IntArray]]:
        """By role, an (n, 2) matrix of sources and targets for each subrole that has facts."""
        edges_by_role = defaultdict(list)
        for relation, rows in group_indices(self._graph.triples[:, 1]):
            edges = self._graph.triples[rows, ::2]
            for superrole in self._ontology.get_superroles(Role(self._graph.relations[relation])):
                edges_by_role[superrole].append(edges)
                edges_by_role[superrole.inverse].append(edges[:, ::-1])
        return edges_by_role

    def _get_adjacency(self, role: Role) -> SparseMatrix:
        """Return the cached binary (entities, entities) matrix of the role's entailed edges."""
        if role not in self._adjacency_by_role:
            sources, targets = np.concatenate([as_int_matrix([], 2), *self._edges_by_role[role]]).T
            shape = len(self._graph), len(self._graph)
            self._adjacency_by_role[role] = build_count_matrix(sources, targets, shape).sign()
        return self._adjacency_by_role[role]

    def _format_reason(self, profile: int, violations: _AxiomViolations) -> str:
        """Return `Violation.reason`, without its subject, for an entity of this type profile."""
        if violations.kind in _REASON_BY_KIND:
            return _REASON_BY_KIND[violations.kind]
        types, clauses = self._profiles.types[profile], []
        for class_iri in sorted(violations.required_classes):
            conflicting_types = types & self._ontology.get_excluded_classes(class_iri)
            clauses.append(
                f"is a <{min(conflicting_types)}>, which rules out <{class_iri}>"
                if conflicting_types
                else f"cannot be a <{class_iri}>, which can have no instance"
            )
        return ", and ".join(clauses)


def _format_union(union: ClassUnion) -> str:
    members = " ".join(f"<{iri}>" for iri in sorted(union))
    return members if len(union) == 1 else f"[ owl:unionOf ( {members} ) ]"


def _format_characteristic(property_iri: str, kind: str) -> str:
    return f"<{property_iri}> a owl:{kind.title().replace('-', '')}Property"
