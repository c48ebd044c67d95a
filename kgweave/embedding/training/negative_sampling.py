"""Draw negatives that, where possible, the ontology refutes.

A side of a triple is 0 for its head and 1 for its tail. Each side has a type constraint: what a
domain, a range or a disjointness axiom requires of an entity there. Constraint 0 allows any entity.
"""

from collections import defaultdict
from enum import IntEnum
from itertools import count
from typing import NamedTuple

import numpy as np

from kgweave.ontology.axioms import ClassUnion
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.ontology.reasoner import Role
from kgweave.ontology.type_profiles import TypeProfiles
from kgweave.utils.arrays import BoolArray, FloatArray, IntArray
from kgweave.utils.sparse import build_count_matrix


class Standing(IntEnum):
    """Whether an entity satisfies the type constraint on one side of a triple."""

    FITS = 0
    UNSEEN = 1
    """The entity is not known to be in the domain or range, but may be."""
    REFUTED = 2
    """The entity is in a class that is disjoint with the required one."""


class _ConstraintIndex(NamedTuple):
    """The type constraints of a graph, evaluated once per type profile."""

    by_relation: IntArray
    """The (relations, 2) constraint on each side of a relation."""
    by_class: IntArray
    """The (entities, 2) constraint on each side of an `rdf:type` triple, by its class."""
    is_functional: BoolArray
    """Shape (relations, 2): whether an entity can occur on that side in only one triple."""
    profile_ids: IntArray
    """The (entities,) type profile of each entity."""
    standings: IntArray
    """The (constraints, profiles) values of `Standing`."""


class NegativeGenerator:
    """Chooses the side of a triple to corrupt, and draws its replacement."""

    def __init__(self, graph: KnowledgeGraph, *, use_axioms: bool) -> None:
        self._graph = graph
        self._index = index = (
            _index_constraints(graph) if use_axioms else _create_empty_index(graph)
        )
        self._tail_probabilities = _compute_tail_probabilities(graph)
        self._tail_probabilities[index.is_functional[:, 1]] = 0
        self._tail_probabilities[index.is_functional[:, 0]] = 1

        # The pool of a constraint has the entities with the worst standing. It is not materialized:
        # each of its profiles is a run in `_entities_by_profile`. A position in the concatenation
        # of all pools, plus the offset of its run, is an index into that array.
        self._entities_by_profile = np.argsort(index.profile_ids, kind="stable")
        profile_sizes = np.bincount(index.profile_ids)
        is_in_pool = index.standings == index.standings.max(axis=1, keepdims=True)
        _, run_profiles = np.nonzero(is_in_pool)
        self._run_stops = np.cumsum(profile_sizes[run_profiles])
        self._run_offsets = np.cumsum(profile_sizes)[run_profiles] - self._run_stops
        self._pool_sizes = is_in_pool @ profile_sizes
        self._pool_starts = np.cumsum(self._pool_sizes) - self._pool_sizes

    @property
    def constraint_count(self) -> int:
        return len(self._index.standings)

    def get_constraints(self, triples: IntArray) -> IntArray:
        """Return the (n, 2) type constraints on the heads and tails of the (n, 3) `triples`."""
        _, relations, tails = triples.T
        is_type = (relations == self._graph.type_relation)[:, None]
        return np.where(is_type, self._index.by_class[tails], self._index.by_relation[relations])

    def get_standings(self, constraints: IntArray, entities: IntArray) -> IntArray:
        """Return the `Standing` of each entity under its constraint. The arguments broadcast."""
        return self._index.standings[constraints, self._index.profile_ids[entities]]

    def sample_sides(self, relations: IntArray, rng: np.random.Generator) -> BoolArray:
        """Return, for each of the (n,) `relations`, True to corrupt the tail or False the head."""
        return rng.random(len(relations)) < self._tail_probabilities[relations]

    def sample_entities(
        self, constraints: IntArray, axiom_fraction: float, rng: np.random.Generator
    ) -> IntArray:
        """Draw one entity for each element of `constraints`.

        With probability `axiom_fraction`, it is drawn from the entities that are refuted or, if
        there are none, unseen. Otherwise it is drawn from all entities.
        """
        entities = rng.integers(len(self._graph), size=constraints.shape)
        if constraints.any():
            uses_pool = (constraints > 0) & (rng.random(constraints.shape) < axiom_fraction)
            pools = constraints[uses_pool]
            offsets = (rng.random(len(pools)) * self._pool_sizes[pools]).astype(np.int64)
            positions = self._pool_starts[pools] + offsets
            runs = np.searchsorted(self._run_stops, positions, side="right")
            entities[uses_pool] = self._entities_by_profile[positions + self._run_offsets[runs]]
        return entities

    def mark_refuted_targets(
        self, targets: IntArray, *, relations: IntArray, sides: IntArray, constraints: IntArray
    ) -> BoolArray:
        """Mark the `targets` that are refuted on their side in the other triples of the relation.

        Such a target violates the type constraint, or already has its one value of a functional
        property. The arguments broadcast.
        """
        violates_constraint = self.get_standings(constraints, targets) == Standing.REFUTED
        return self._index.is_functional[relations, sides] | violates_constraint


def _create_empty_index(graph: KnowledgeGraph) -> _ConstraintIndex:
    """Return an index in which every side has constraint 0."""
    return _ConstraintIndex(
        by_relation=np.zeros((len(graph.relations), 2), dtype=np.int64),
        by_class=np.zeros((len(graph), 2), dtype=np.int64),
        is_functional=np.zeros((len(graph.relations), 2), dtype=bool),
        profile_ids=np.zeros(len(graph), dtype=np.int64),
        standings=np.zeros((1, 1), dtype=np.int8),
    )


def _index_constraints(graph: KnowledgeGraph) -> _ConstraintIndex:
    ontology, profiles, index = graph.ontology, TypeProfiles(graph), _create_empty_index(graph)
    standings: list[IntArray] = [np.zeros(len(profiles), dtype=np.int8)]

    # One constraint per distinct set of domains. The range is the domain of the inverse role.
    ids_by_domains: dict[frozenset[ClassUnion], int] = defaultdict(count(1).__next__)
    for relation, iri in enumerate(graph.relations):
        for side, role in enumerate((Role(iri), Role(iri).inverse)):
            index.is_functional[relation, side] = bool(ontology.get_functional_superroles(role))
            if domains := ontology.get_domains(role):
                index.by_relation[relation, side] = ids_by_domains[domains]
    for domains in ids_by_domains:
        fits = np.all([profiles.is_instance_of(union) for union in domains], axis=0)
        is_refuted = np.any([profiles.is_outside(union) for union in domains], axis=0)
        standings.append(np.where(is_refuted, Standing.REFUTED, ~fits * Standing.UNSEEN))

    # Two constraints per distinct set of disjoint classes: for the instance, then for the class.
    ids_by_disjoint: dict[frozenset[str], int] = defaultdict(count(len(standings), 2).__next__)
    for class_id in graph.classes.tolist():
        if disjoint_classes := ontology.get_excluded_classes(graph.entities[class_id]):
            head_constraint = ids_by_disjoint[disjoint_classes]
            index.by_class[class_id] = head_constraint, head_constraint + 1
    for disjoint_classes in ids_by_disjoint:
        standings.append(profiles.is_instance_of(disjoint_classes) * Standing.REFUTED)
        standings.append(profiles.is_subclass_of(disjoint_classes) * Standing.REFUTED)
    return index._replace(
        profile_ids=profiles.profile_ids, standings=np.array(standings, dtype=np.int8)
    )


def _compute_tail_probabilities(graph: KnowledgeGraph) -> FloatArray:
    """Return `hpt / (hpt + tph)` for each relation, from its heads per tail and tails per head.

    This Bernoulli sampling prefers to corrupt the side that has fewer true values.
    """
    heads, relations, tails = graph.triples.T
    shape = (len(graph.relations), len(graph))
    head_counts, tail_counts = (
        np.diff(build_count_matrix(relations, entities, shape).indptr)
        for entities in (heads, tails)
    )
    return head_counts / np.maximum(head_counts + tail_counts, 1)
