"""The links that kinds, vocabularies, axioms and the specification rule out."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import count

import numpy as np

from kgweave.matching.constraints.coherence import CoherenceChecker, DisjointClasses
from kgweave.matching.constraints.spec_constraints import SpecConstraints
from kgweave.matching.constraints.vocabularies import Vocabularies
from kgweave.matching.products import compute_sparse_dots
from kgweave.ontology.entity_kinds import EntityKind
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.ontology.reasoner import Role
from kgweave.preprocessing.profiles import EntityProfiles
from kgweave.rdf.iris import IriPair
from kgweave.rdf.literals import list_tolerant_values
from kgweave.records.clusters import MergeRule
from kgweave.records.pairs import EntityRef, Pairs
from kgweave.records.spec import NO_SPEC, Spec
from kgweave.records.trace import ConstraintViolation
from kgweave.utils.arrays import IntArray, as_int_matrix, encode_keys
from kgweave.utils.components import find_components
from kgweave.utils.sparse import SparseMatrix, build_count_matrix

_NO_VALUE = -1


class LinkConstraints:
    def __init__(
        self,
        profiles: Sequence[EntityProfiles],
        graphs: Sequence[KnowledgeGraph],
        stated_links: Sequence[IriPair],
        spec: Spec = NO_SPEC,
    ) -> None:
        """A declared difference also applies to the IRIs that `stated_links` make the same."""
        self._graphs, axioms = graphs, graphs[0].ontology.axioms
        self.spec = SpecConstraints(profiles, spec)
        groups = list(axioms.different)
        components = find_components(stated_links) if groups else []
        synonyms = {iri: iris for iris in components for iri in iris}
        self._different = [_index_different_groups(graph, groups, synonyms) for graph in graphs]
        self._vocabularies = Vocabularies(graphs, stated_links)

        self._coherence = CoherenceChecker(graphs) if axioms.disjoint else None
        class_set_ids: dict[DisjointClasses, int] = defaultdict(count().__next__)
        self._class_set_ids = [
            np.array([class_set_ids[classes] for classes in self._list_disjoint_classes(index)])
            for index in range(len(graphs))
        ]
        self._class_sets = list(class_set_ids)

        value_ids: dict[frozenset[Hashable], int] = defaultdict(count().__next__)
        self._values = [_index_functional_values(graph, value_ids) for graph in graphs]
        reading_ids: dict[Hashable, int] = defaultdict(count().__next__)
        readings = ([reading_ids[reading] for reading in value] for value in value_ids)
        self._readings = as_int_matrix([(ids[0], ids[-1]) for ids in readings], 2)
        self._targets = list(map(_index_functional_targets, graphs))

    def _list_disjoint_classes(self, source: int) -> Iterator[DisjointClasses]:
        if self._coherence:
            for entity in range(len(self._graphs[source])):
                yield self._coherence.get_disjoint_classes(EntityRef(source, entity))

    def find_violations(self, first: int, second: int, pairs: Pairs) -> IntArray:
        """Return a `ConstraintViolation` for each pair of the sources `first` and `second`."""
        left, right = self._graphs[first], self._graphs[second]
        kinds, violations = left.kinds[pairs.left], self.spec.find_violations(first, second, pairs)
        is_distinct_term = self._vocabularies.mark_distinct_terms(first, second, pairs)
        violations[is_distinct_term] = ConstraintViolation.VOCABULARY
        # If two entities are the same, so are their values in a functional role.
        for rows, values in _join_roles(self._values[first], self._values[second], pairs):
            is_equal = self._readings[values.left, :, None] == self._readings[values.right, None]
            violations[rows[~is_equal.any(axis=(1, 2))]] = ConstraintViolation.VALUE
        for rows, targets in _join_roles(self._targets[first], self._targets[second], pairs):
            is_different = self._find_differences(first, second, targets) > 0
            is_different |= self._vocabularies.mark_distinct_terms(first, second, targets)
            violations[rows[is_different]] = ConstraintViolation.TARGET
        if len(left.ontology.axioms):
            rows = np.flatnonzero(kinds != EntityKind.INDIVIDUAL)
            is_related = [
                left.ontology.is_related_but_not_equivalent(left.entities[a], right.entities[b])
                for a, b in np.transpose(pairs.take(rows)).tolist()
            ]
            violations[rows[np.array(is_related, dtype=bool)]] = ConstraintViolation.RELATED
        differences = self._find_differences(first, second, pairs)
        violations[differences > 0] = differences[differences > 0]
        # An object property and a datatype property are never equivalent.
        left_flags, right_flags = left.range_flags[pairs.left], right.range_flags[pairs.right]
        is_other_kind = (left_flags & right_flags == 0) & (left_flags * right_flags != 0)
        is_other_kind |= (kinds != right.kinds[pairs.right]) | (kinds == EntityKind.ONTOLOGY)
        violations[is_other_kind] = ConstraintViolation.KIND
        return violations

    def find_violation(self, left: EntityRef, right: EntityRef) -> ConstraintViolation:
        pair = Pairs(np.array([left.entity]), np.array([right.entity]))
        return ConstraintViolation(self.find_violations(left.source, right.source, pair)[0])

    def create_merge_rule(self, duplicate_groups: Sequence[IntArray] | None = None) -> MergeRule:
        """Allow two entities of one source in a cluster only if they have the same group.

        `duplicate_groups` has an array for each source, by entity ID.
        """
        rule = _GroupRule(self, duplicate_groups)
        return MergeRule(rule.is_allowed, rule.get_signature)

    def compute_signatures(self, source: int) -> IntArray:
        """Return by entity ID a number that is equal for entities with the same violations."""
        graph, entity_ids = self._graphs[source], np.arange(len(self._graphs[source]))
        is_unique = (graph.kinds != EntityKind.INDIVIDUAL) | self._vocabularies.mark_terms(source)
        is_unique |= np.diff(self._different[source][0].indptr) > 0
        own = np.where(is_unique, len(self._class_sets) + 1 + entity_ids, 0)
        if self._coherence:
            own = np.where(is_unique, own, self._class_set_ids[source])
        columns = [own, *self._values[source].values(), *self.spec.list_signature_columns(source)]
        columns += [np.append(own, _NO_VALUE)[ids] for ids in self._targets[source].values()]
        signatures: IntArray = np.zeros(len(graph), dtype=np.int64)
        for column in columns:
            signatures = encode_keys(Pairs(signatures, encode_keys(column)[1]).to_keys())[1]
        return signatures

    @property
    def relates_links(self) -> bool:
        """Whether one link can rule out another, although they have no entity in common."""
        return self._coherence is not None

    def create_cluster_check(self) -> Callable[[Sequence[EntityRef]], bool]:
        """Return a function that accepts a cluster if it agrees with the earlier ones."""
        return self._coherence.copy().try_merge if self._coherence else lambda members: True

    def _find_differences(self, first: int, second: int, pairs: Pairs) -> IntArray:
        """Return `DIFFERENT`, `DISJOINT` or `NONE` for each pair."""
        violations = np.zeros(pairs.size, dtype=np.int8)
        if self._coherence:
            sets, ids = self._class_sets, self._class_set_ids
            keys = ids[first][pairs.left] * len(sets) + ids[second][pairs.right]
            distinct_keys, key_ids = np.unique(keys, return_inverse=True)
            set_pairs = (divmod(key, len(sets)) for key in distinct_keys.tolist())
            is_disjoint = [self._coherence.has_conflict(sets[a] | sets[b]) for a, b in set_pairs]
            violations[np.array(is_disjoint, dtype=bool)[key_ids]] = ConstraintViolation.DISJOINT
        left, right = self._different[first], self._different[second]
        if left[0].nnz:
            groups, members = (
                compute_sparse_dots(a, b, pairs) for a, b in zip(left, right, strict=True)
            )
            violations[groups > members] = ConstraintViolation.DIFFERENT
        return violations


class _GroupRule:
    """The state of a `MergeRule`. Unlike a closure, it can be sent to a cluster."""

    def __init__(self, constraints: LinkConstraints, groups: Sequence[IntArray] | None) -> None:
        self._constraints, self._groups = constraints, groups
        self._signatures: dict[int, IntArray] = {}
        self._is_allowed_by_signatures: dict[Hashable, bool] = {}

    def get_signature(self, ref: EntityRef) -> Hashable:
        if self._groups is None:
            return ref
        return self._groups[ref.source].item(ref.entity), *self._get_violation_key(ref)

    def is_allowed(self, left: EntityRef, right: EntityRef) -> bool:
        if left.source == right.source:
            groups = self._groups[left.source] if self._groups else None
            if groups is None or groups[left.entity] != groups[right.entity]:
                return False
        key = self._get_violation_key(left), self._get_violation_key(right)
        if key not in self._is_allowed_by_signatures:
            self._is_allowed_by_signatures[key] = not self._constraints.find_violation(left, right)
        return self._is_allowed_by_signatures[key]

    def _get_violation_key(self, ref: EntityRef) -> tuple[int, int]:
        if ref.source not in self._signatures:
            self._signatures[ref.source] = self._constraints.compute_signatures(ref.source)
        return ref.source, self._signatures[ref.source].item(ref.entity)


def _join_roles(
    left: dict[Role, IntArray], right: dict[Role, IntArray], pairs: Pairs
) -> Iterator[tuple[IntArray, Pairs]]:
    """Yield for each role of both graphs the rows of `pairs` with two values, and the values."""
    for role in left.keys() & right.keys():
        values = Pairs(left[role][pairs.left], right[role][pairs.right])
        rows = np.flatnonzero(np.minimum(*values) != _NO_VALUE)
        yield rows, values.take(rows)


def _index_functional_values(
    graph: KnowledgeGraph, value_ids: dict[frozenset[Hashable], int]
) -> dict[Role, IntArray]:
    """Return for each functional attribute the ID of each entity's value."""
    blocks = defaultdict(list)
    for attribute, iri in enumerate(graph.attribute_names):
        for role in graph.ontology.get_functional_superroles(Role(iri)):
            rows = graph.attributes[graph.attributes[:, 1] == attribute][:, ::2].tolist()
            values = ((e, list_tolerant_values(graph.literals.values[i])) for e, i in rows)
            blocks[role].append(as_int_matrix([(e, value_ids[v]) for e, v in values if v], 2))
    return {role: _select_single_values(rows, len(graph)) for role, rows in blocks.items()}


def _index_functional_targets(graph: KnowledgeGraph) -> dict[Role, IntArray]:
    """Return for each functional role between entities the target of each entity."""
    blocks = defaultdict(list)
    for relation, iri in enumerate(graph.relations):
        for is_inverse in (False, True):
            for role in graph.ontology.get_functional_superroles(Role(iri, is_inverse)):
                rows = graph.triples[graph.triples[:, 1] == relation]
                blocks[role].append(rows[:, ::-2] if is_inverse else rows[:, ::2])
    return {role: _select_single_values(rows, len(graph)) for role, rows in blocks.items()}


def _select_single_values(blocks: list[IntArray], entity_count: int) -> IntArray:
    """Return each entity's value. One that has two violates the axiom already, and gets none."""
    entities, values = np.concatenate(blocks).T
    single_values = np.full(entity_count, _NO_VALUE)
    single_values[entities] = values
    single_values[entities[single_values[entities] != values]] = _NO_VALUE
    return single_values


def _index_different_groups(
    graph: KnowledgeGraph, groups: list[frozenset[str]], synonyms: dict[str, set[str]]
) -> tuple[SparseMatrix, SparseMatrix]:
    """Return the groups that each entity is in, and which members of them it is.

    Two entities differ if they share more groups than members.
    """
    members = [(group_id, iri) for group_id, group in enumerate(groups) for iri in group]
    rows = {
        (graph.entity_ids[synonym], group_id, member_id)
        for member_id, (group_id, iri) in enumerate(members)
        for synonym in synonyms.get(iri, (iri,))
        if synonym in graph.entity_ids
    }
    entities, *columns = as_int_matrix(list(rows), 3).T
    by_group, by_member = (
        build_count_matrix(entities, c, (len(graph), len(members))) for c in columns
    )
    return by_group, by_member
