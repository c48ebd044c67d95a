"""The entities and facts of a graph, separated from its axioms and anchors."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kgweave.ontology.entity_kinds import EntityKind
from kgweave.ontology.reasoner import Ontology
from kgweave.rdf.literal_table import NO_LITERALS, LiteralTable
from kgweave.rdf.vocabulary import TYPE
from kgweave.utils.arrays import BoolArray, IntArray, as_int_matrix, find_sorted, select_rows
from kgweave.utils.hashing import hash_texts
from kgweave.utils.mapped_arrays import spill_array
from kgweave.utils.packed_strings import PackedStrings
from kgweave.utils.sparse import SparseMatrix, build_count_matrix
from kgweave.utils.string_columns import (
    concatenate_strings,
    mark_members,
    mark_prefixed,
    select_strings,
)


@dataclass(frozen=True, eq=False)
class KnowledgeGraph:
    """The entities, facts and literals of one source, encoded as IDs, with its ontology."""

    name: str
    ontology: Ontology
    entities: Sequence[str]
    """By entity ID: the terms that the graph uses, then the superclasses that only axioms name."""
    aliases: dict[int, list[str]]
    """By entity ID, the other IRIs that the graph itself declares `owl:sameAs` the entity."""
    local_entity_count: int
    """The count of leading `entities` that occur in the graph."""
    kinds: IntArray
    """By entity ID, the `EntityKind`."""
    range_flags: IntArray
    """By entity ID: 1 for an object property, 2 for a datatype property, 3 for both, else 0."""
    relations: list[str]
    triples: IntArray
    """The facts, shape (n, 3): head, index into `relations`, and tail."""
    schema_relations: list[str]
    schema_triples: IntArray
    """Shape (k, 3): subclass, subproperty, domain, range and existential restriction edges."""
    attribute_names: list[str]
    attributes: IntArray
    """Shape (m, 3): entity ID, index into `attribute_names`, and index into `literals`."""
    literals: LiteralTable
    is_table: bool = False
    """Whether the entities with attributes are the rows of one table."""

    @classmethod
    def from_facts(
        cls,
        name: str,
        ontology: Ontology,
        entities: Sequence[str],
        relations: list[str],
        triples: IntArray,
        classes: IntArray,
        aliases: dict[int, list[str]],
    ) -> "KnowledgeGraph":
        """Build a graph without literals or schema edges, which keeps the caller's IDs.

        `classes` has the entity IDs of the classes. All other entities are individuals.
        """
        kinds = np.full(len(entities), EntityKind.INDIVIDUAL, dtype=np.int8)
        kinds[classes] = EntityKind.CLASS
        return cls(
            name=name,
            ontology=ontology,
            entities=entities,
            aliases=aliases,
            local_entity_count=len(entities),
            kinds=kinds,
            range_flags=np.zeros_like(kinds),
            relations=relations,
            triples=triples,
            schema_relations=[],
            schema_triples=as_int_matrix([], 3),
            attribute_names=[],
            attributes=as_int_matrix([], 3),
            literals=NO_LITERALS,
        )

    def select_facts(self) -> "KnowledgeGraph":
        """Return the subgraph of the facts, their entities and all classes, with new entity IDs.

        An embedding model has no training data for the other entities.
        """
        keep_mask = self.kinds == EntityKind.CLASS
        keep_mask[self.triples[:, ::2]] = True
        new_ids = np.cumsum(keep_mask) - 1
        heads, relations, tails = self.triples.T
        return self.from_facts(
            name=self.name,
            ontology=self.ontology,
            entities=select_strings(self.entities, keep_mask),
            relations=self.relations,
            triples=np.column_stack([new_ids[heads], relations, new_ids[tails]]),
            classes=new_ids[self.classes],
            aliases={
                int(new_ids[entity]): iris
                for entity, iris in self.aliases.items()
                if keep_mask[entity]
            },
        )

    def select_entities(self, keep_mask: BoolArray) -> "KnowledgeGraph":
        """Return the statements between the marked entities, with new IDs in the same order."""
        new_ids = np.cumsum(keep_mask, dtype=np.int32) - 1

        def select_edges(rows: IntArray) -> IntArray:
            heads, relations, tails = rows[keep_mask[rows[:, 0]] & keep_mask[rows[:, 2]]].T
            return np.column_stack([new_ids[heads], relations, new_ids[tails]])

        subjects, attributes, literals = self.attributes[keep_mask[self.attributes[:, 0]]].T
        literals, literal_ids = np.unique(literals, return_inverse=True)
        values, type_ids = self.literals.values, self.literals.type_ids[literals]
        return replace(
            self,
            entities=select_strings(self.entities, keep_mask),
            aliases={int(new_ids[e]): iris for e, iris in self.aliases.items() if keep_mask[e]},
            local_entity_count=int(keep_mask[: self.local_entity_count].sum()),
            kinds=self.kinds[keep_mask],
            range_flags=self.range_flags[keep_mask],
            triples=select_edges(self.triples),
            schema_triples=select_edges(self.schema_triples),
            attributes=np.column_stack([new_ids[subjects], attributes, literal_ids]).astype("i4"),
            literals=LiteralTable(select_strings(values, literals), type_ids, self.literals.types),
        )

    def drop_properties(self, iris: Collection[str]) -> "KnowledgeGraph":
        """Return the graph without the statements of these properties, and with the same IDs."""
        if not iris:
            return self
        triples, attributes = (
            rows[~np.isin(rows[:, 1], [index for index, iri in enumerate(names) if iri in iris])]
            for rows, names in (
                (self.triples, self.relations),
                (self.attributes, self.attribute_names),
            )
        )
        return replace(self, triples=triples, attributes=attributes)

    def __len__(self) -> int:
        return len(self.entities)

    @cached_property
    def entity_ids(self) -> dict[str, int]:
        """The entity ID of each IRI, including aliases."""
        entity_ids = dict(zip(self.entities, range(len(self)), strict=True))
        entity_ids.update((iri, entity) for entity, iris in self.aliases.items() for iri in iris)
        return entity_ids

    def find_entity_ids(self, iris: Iterable[str]) -> dict[str, int]:
        """Return the items of `entity_ids` for `iris`, without building that whole index."""
        iris = set(iris)
        ids = np.flatnonzero(mark_members(self.entities, iris)).tolist() if iris else []
        entity_ids = {self.entities[entity]: entity for entity in ids}
        return entity_ids | {
            iri: entity
            for entity, aliases in self.aliases.items()
            for iri in aliases
            if iri in iris
        }

    @cached_property
    def entity_keys(self) -> IntArray:
        """By entity ID, a hash of its IRI."""
        return spill_array(hash_texts(self.entities))

    @cached_property
    def relation_ids(self) -> dict[str, int]:
        return {iri: relation for relation, iri in enumerate(self.relations)}

    @property
    def type_relation(self) -> int:
        """The relation ID of `rdf:type`, or -1 if it is absent."""
        return self.relation_ids.get(TYPE, -1)

    def get_iris(self, entity: int) -> list[str]:
        """Return the IRI of `entity`, followed by its aliases."""
        return [self.entities[entity], *self.aliases.get(entity, ())]

    def list_iris(self) -> tuple[PackedStrings, IntArray]:
        """Return `entities` followed by all aliases, and the entity ID of each."""
        aliases = [(iri, entity) for entity, iris in self.aliases.items() for iri in iris]
        return (
            concatenate_strings([self.entities, [iri for iri, _ in aliases]]),
            np.append(np.arange(len(self)), np.array([entity for _, entity in aliases], np.int64)),
        )

    @cached_property
    def is_public(self) -> BoolArray:
        """By entity ID, whether results may name it: it is a local entity and not a blank node."""
        mask = ~mark_prefixed(self.entities, "_:")
        mask[self.local_entity_count :] = False
        return mask

    @cached_property
    def classes(self) -> IntArray:
        """The sorted entity IDs of the classes."""
        return np.flatnonzero(self.kinds == EntityKind.CLASS)

    @cached_property
    def superclasses(self) -> SparseMatrix:
        """Shape (entities, entities): 1 where the row is a reflexive subclass of the column."""
        class_ids = self.classes.tolist()
        iris = [self.entities[class_id] for class_id in class_ids]
        known_ids = self.find_entity_ids(self.ontology.find_all_superclasses(iris))
        closure = self.ontology.index_superclasses(known_ids)
        columns = np.concatenate([self.classes[:0], *map(closure.__getitem__, iris)])
        rows = np.repeat(self.classes, [len(closure[iri]) for iri in iris])
        return build_count_matrix(rows, columns, (len(self), len(self)))

    @property
    def edges(self) -> IntArray:
        """The rows of `triples` whose relation is not `rdf:type`."""
        return select_rows(self.triples, self.triples[:, 1] != self.type_relation)

    @cached_property
    def stated_types(self) -> SparseMatrix:
        """Shape (entities, entities): 1 where a fact states that the row has the column as type."""
        type_triples = self.triples[self.triples[:, 1] == self.type_relation]
        return build_count_matrix(type_triples[:, 0], type_triples[:, 2], (len(self), len(self)))

    @cached_property
    def types(self) -> SparseMatrix:
        """Like `stated_types`, with the types that are inherited from superclasses."""
        return (self.stated_types @ self.superclasses).sign().sorted_indices()


def find_shared_iris(graphs: Sequence[KnowledgeGraph]) -> set[str]:
    """Return the IRIs and blank node labels that several of `graphs` have, aliases included."""
    aliases = [[iri for iris in graph.aliases.values() for iri in iris] for graph in graphs]
    groups = [*(graph.entities for graph in graphs), *aliases]
    keys = [*(graph.entity_keys for graph in graphs), *map(hash_texts, aliases)]
    all_keys = np.sort(np.concatenate(keys))
    repeated = all_keys[1:][all_keys[1:] == all_keys[:-1]]
    return {
        iri
        for iris, group_keys in zip(groups, keys, strict=True)
        for iri in select_strings(iris, find_sorted(repeated, group_keys) >= 0)
    }
