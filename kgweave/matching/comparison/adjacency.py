"""A graph as arcs from entities to targets, which are other entities or values."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from kgweave.matching.products import get_entries
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.ontology.reasoner import Role
from kgweave.preprocessing.profiles import EntityProfiles
from kgweave.records.pairs import Pairs
from kgweave.records.statistics import Statistics
from kgweave.utils.arrays import FloatArray, IntArray, expand_ranges, sort_unique, sort_unique_rows
from kgweave.utils.hashing import combine_hashes, hash_texts
from kgweave.utils.sparse import SparseMatrix, build_count_matrix, replace_data, scale_rows


@dataclass(frozen=True, eq=False)
class AdjacencyIndex:
    """The first three arrays have one item per arc.

    A *role-target* is a role together with a target, such as "born in Paris".
    """

    entities: IntArray
    role_ids: IntArray
    targets: IntArray
    roles: list[Role]
    """Equivalent roles, in any graph, have the same item here."""
    entity_count: int
    target_keys: IntArray
    """By target, a hash."""
    statistics: Statistics

    @classmethod
    def from_edges(cls, graph: KnowledgeGraph, statistics: Statistics) -> "AdjacencyIndex":
        """Index every edge in both directions, except for `rdf:type`."""
        schema_edges = graph.schema_triples + np.array([0, len(graph.relations), 0])
        edges = np.concatenate([graph.edges, schema_edges])
        edges = edges[edges[:, 0] != edges[:, 2]]
        iris = [*graph.relations, *graph.schema_relations]
        roles = [Role(iri, is_inverse) for is_inverse in (False, True) for iri in iris]
        rows = np.concatenate([edges, edges[:, ::-1] + np.array([0, len(iris), 0])])
        return cls._from_rows(graph, rows, roles, graph.entity_keys, statistics)

    @classmethod
    def from_values(
        cls,
        profiles: EntityProfiles,
        joint_ids: IntArray,
        joint_keys: IntArray,
        statistics: Statistics,
    ) -> "AdjacencyIndex":
        """Index the values other than names, by the results of `assign_value_ids`."""
        paths, triples = profiles.property_paths, profiles.select_details()
        rows = np.column_stack([triples[:, :2], joint_ids[triples[:, 2]]])
        return cls._from_rows(profiles.graph, rows, list(map(Role, paths)), joint_keys, statistics)

    @classmethod
    def _from_rows(
        cls,
        graph: KnowledgeGraph,
        rows: IntArray,
        roles: list[Role],
        target_keys: IntArray,
        statistics: Statistics,
    ) -> "AdjacencyIndex":
        representatives = [min(graph.ontology.get_equivalent_roles(role)) for role in roles]
        role_ids = {role: index for index, role in enumerate(dict.fromkeys(representatives))}
        rows = rows.astype(np.int64)
        rows[:, 1] = np.array([role_ids[r] for r in representatives], dtype=np.int64)[rows[:, 1]]
        entities, arc_roles, targets = np.ascontiguousarray(sort_unique_rows(rows).T, np.int32)
        return cls(
            entities, arc_roles, targets, list(role_ids), len(graph), target_keys, statistics
        )

    @property
    def target_count(self) -> int:
        return len(self.target_keys)

    @cached_property
    def role_keys(self) -> IntArray:
        """By role ID, a hash."""
        return hash_texts(f"{is_inverse:d}{name}" for name, is_inverse in self.roles)

    def _count_arcs(self, columns: IntArray, column_count: int) -> SparseMatrix:
        return build_count_matrix(self.entities, columns, (self.entity_count, column_count))

    @cached_property
    def neighbors(self) -> SparseMatrix:
        """Shape (entities, targets): 1 where there is an arc."""
        return self._count_arcs(self.targets, self.target_count).sign()

    @cached_property
    def degrees(self) -> IntArray:
        return np.diff(self.neighbors.indptr)

    @cached_property
    def subject_count(self) -> int:
        is_forward = np.array([not role.is_inverse for role in self.roles])
        return self.statistics.keep_value(
            "subjects", lambda: len(sort_unique(self.entities[is_forward[self.role_ids]]))
        )

    @cached_property
    def target_frequencies(self) -> IntArray:
        """By target, the number of entities that point to it."""
        counts = np.bincount(self.neighbors.indices, minlength=self.target_count).astype(np.int32)
        return self.statistics.keep_counts("targets", self.target_keys, counts, minimum=2)

    @cached_property
    def role_counts(self) -> SparseMatrix:
        """Shape (entities, roles)."""
        return self._count_arcs(self.role_ids, len(self.roles))

    @cached_property
    def _role_target_index(self) -> SparseMatrix:
        """Shape (targets, roles): the role-target ID plus 1."""
        shape = self.target_count, len(self.roles)
        return _enumerate_entries(build_count_matrix(self.targets, self.role_ids, shape))

    @cached_property
    def role_target_ids(self) -> IntArray:
        """For each arc."""
        return self.find_role_targets(self.role_ids, self.targets)

    @cached_property
    def role_targets(self) -> SparseMatrix:
        """Shape (entities, role-targets): 1 where there is an arc."""
        return self._count_arcs(self.role_target_ids, self._role_target_index.nnz)

    @cached_property
    def role_target_frequencies(self) -> FloatArray:
        """By role-target ID. The last item is 1, for the ID -1."""
        counts = np.bincount(self.role_target_ids)
        keys = np.empty(len(counts), np.int64)
        role_keys, target_keys = self.role_keys[self.role_ids], self.target_keys[self.targets]
        keys[self.role_target_ids] = combine_hashes(role_keys, target_keys)
        counts = self.statistics.keep_counts("role-targets", keys, counts, minimum=2)
        return np.append(counts, 1).astype(np.float32)

    def build_search_vectors(self) -> SparseMatrix:
        """Return a row per entity with its role-targets, followed by its neighbors."""
        vectors = sparse.hstack([self.role_targets, self.neighbors], format="csr")
        return scale_rows(vectors, np.maximum(self.degrees, 1) ** -0.25)

    @cached_property
    def _roles_by_edge(self) -> tuple[SparseMatrix, IntArray, IntArray]:
        """Each edge's ID from 1, the offset of its roles, and the roles of all edges."""
        edge_ids = _enumerate_entries(self.neighbors)
        arc_edges = get_entries(edge_ids, Pairs(self.entities, self.targets))
        offsets = np.append(0, np.cumsum(np.bincount(arc_edges, minlength=edge_ids.nnz + 1)))
        return edge_ids, offsets.astype(np.int32), self.role_ids[np.argsort(arc_edges, stable=True)]

    def find_roles_between(self, pairs: Pairs) -> tuple[IntArray, IntArray]:
        """Return the index into `pairs` and the role ID of each arc from an entity to a target."""
        edge_ids, offsets, role_ids = self._roles_by_edge
        edges = get_entries(edge_ids, pairs)
        rows, arcs = expand_ranges(offsets[edges], offsets[edges + 1])
        return rows, role_ids[arcs]

    def find_role_targets(self, role_ids: IntArray, targets: IntArray) -> IntArray:
        """Return the ID of each role-target, or -1 if no entity has it."""
        return get_entries(self._role_target_index, Pairs(targets, role_ids)) - 1


def _enumerate_entries(matrix: SparseMatrix) -> SparseMatrix:
    return replace_data(matrix, np.arange(1, matrix.nnz + 1, dtype=np.int32))
