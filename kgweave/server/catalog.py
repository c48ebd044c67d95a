"""The entities, classes and properties of the served source, as the API describes them."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, islice, takewhile
from typing import Any

import numpy as np

from kgweave.matching.incremental.source_index import SourceIndex
from kgweave.ontology.entity_kinds import EntityKind
from kgweave.ontology.reasoner import Ontology
from kgweave.rdf.iris import get_local_name
from kgweave.rdf.literals import normalize_text
from kgweave.rdf.names import NameIndex
from kgweave.rdf.terms import is_blank
from kgweave.records.trace import PropertyCategory
from kgweave.utils.hashing import hash_texts

Item = dict[str, Any]
"""A JSON object."""

_MAX_STATEMENTS = 2000
_MAX_DESCRIBED_VALUES = 4
_MAX_DESCRIPTION_LENGTH = 200
_MAX_ENTITIES_FOR_WORD_SEARCH = 200_000


class Catalog:
    """The ID of an entity or a class is its IRI. That of a property is a path of IRIs.

    Attributes:
        properties: By ID, each property that some entity has. The most frequent is first.
        name_properties: The IDs of those that give names.
    """

    def __init__(self, index: SourceIndex, names: NameIndex, ontology: Ontology) -> None:
        self._index, self._snapshot, self._names, self._ontology = (
            index,
            index.snapshot,
            names,
            ontology,
        )
        self._path_ids = [" ".join(path.predicates) for path in self._snapshot.paths]
        counts = np.bincount(self._snapshot.statements[:, 1], minlength=len(self._path_ids))
        counts[self._snapshot.path_categories == PropertyCategory.INVERSE_EDGE] = 0
        used = np.argsort(-counts, stable=True)[: np.count_nonzero(counts)].tolist()
        self.properties = {
            self._path_ids[path]: self._describe_property(self._path_ids[path]) for path in used
        }
        self.name_properties = {
            self._path_ids[p]
            for p in used
            if self._snapshot.paths[p].category == PropertyCategory.NAME
        }

    @cached_property
    def types(self) -> list[Item]:
        """The classes that have instances, the largest first."""
        statements = self._snapshot.statements
        is_type = (self._snapshot.path_categories == PropertyCategory.TYPE)[statements[:, 1]]
        classes, counts = np.unique(statements[is_type, 2], return_counts=True)
        iris = map(self._snapshot.get_iri, classes[np.argsort(-counts, stable=True)].tolist())
        return [self.describe_term(iri) for iri in iris if not is_blank(iri)]

    def find_entity(self, iri: str) -> int | None:
        (entity,) = self._index.find_entities(hash_texts([iri])).tolist()
        return entity if entity >= 0 and self._snapshot.is_public[entity] else None

    def resolve_property(self, text: str) -> str:
        """Accept a name instead of an ID, as clients without a suggest service send it."""
        return (
            text
            if text in self.properties
            else self._property_ids_by_name.get(normalize_text(text), text)
        )

    def describe_term(self, iri: str) -> Item:
        return {"id": iri, "name": self._names.get_label(iri)}

    def describe_entity(self, entity: int) -> Item:
        """Return its ID, name and types, and some of its values as a description."""
        types, values = [], list[str]()
        for path, target in self._list_statements(entity):
            category = self._snapshot.paths[path].category
            if category == PropertyCategory.TYPE:
                types.append(self.describe_term(self._snapshot.get_iri(target)))
            elif (
                PropertyCategory.NAME < category <= PropertyCategory.VALUE
                and len(values) < _MAX_DESCRIBED_VALUES
            ):
                values.append(self._snapshot.graph.lexical_forms[target])
        description = ", ".join(values)[:_MAX_DESCRIPTION_LENGTH]
        return self.describe_term(self._snapshot.get_iri(entity)) | {
            "type": types,
            "description": description,
        }

    def has_types(self, item: Item, class_iris: Sequence[str], *, needs_all: bool) -> bool:
        """`item` is a result of `describe_entity`."""
        if not class_iris:
            return True
        stated = [class_item["id"] for class_item in item["type"]]
        classes = self._ontology.find_all_superclasses(stated).union(stated)
        return (all if needs_all else any)(iri in classes for iri in class_iris)

    def list_values(self, entity: int) -> dict[str, list[Item]]:
        """Return by property ID the cells of a data extension."""
        snapshot, cells = self._snapshot, defaultdict(list)
        for path, target in self._list_statements(entity):
            if snapshot.paths[path].category <= PropertyCategory.VALUE:
                cells[self._path_ids[path]].append({"str": snapshot.graph.lexical_forms[target]})
            elif (
                snapshot.paths[path].category != PropertyCategory.INVERSE_EDGE
                and snapshot.is_public[target]
            ):
                cells[self._path_ids[path]].append(self.describe_term(snapshot.get_iri(target)))
        return cells

    def list_properties(self, class_iri: str) -> list[Item]:
        """Return those that instances of the class have, or all if it has none."""
        subjects, paths, targets = self._snapshot.statements.T
        is_type = (self._snapshot.path_categories == PropertyCategory.TYPE)[paths]
        instances = subjects[is_type & (targets == self.find_entity(class_iri))]
        used = {
            self._path_ids[path] for path in np.unique(paths[np.isin(subjects, instances)]).tolist()
        }
        return [item for key, item in self.properties.items() if key in used or not used]

    def suggest_entities(self, prefix: str) -> Iterator[Item]:
        """Yield the entity with the IRI `prefix`, and those with it at the start of a word."""
        exact, key = self.find_entity(prefix), normalize_text(prefix)
        rows = (
            islice(self._name_table, bisect_left(self._name_table, (key, 0)), None) if key else ()
        )
        seen = set()
        matches = (entity for _, entity in takewhile(lambda row: row[0].startswith(key), rows))
        for entity in chain([] if exact is None else [exact], matches):
            if entity not in seen:
                seen.add(entity)
                item = self.describe_entity(entity)
                yield {"notable": item.pop("type")} | item

    def _list_statements(self, entity: int) -> list[list[int]]:
        return self._index.select_statements(np.array([entity]), _MAX_STATEMENTS)[:, 1:].tolist()

    def _describe_property(self, path: str) -> Item:
        return {"id": path, "name": " / ".join(map(self._names.get_label, path.split(" ")))}

    @cached_property
    def _property_ids_by_name(self) -> dict[str, str]:
        return {
            normalize_text(text): key
            for key, item in reversed(self.properties.items())
            for text in (item["name"], get_local_name(key))
        }

    @cached_property
    def _name_table(self) -> list[tuple[str, int]]:
        """Each name from each of its words on, with its entity. A large source has only names."""
        snapshot = self._snapshot
        entities = np.flatnonzero(snapshot.is_public & (snapshot.kinds != EntityKind.PROPERTY))
        labels = map(self._names.get_label, snapshot.graph.terms.take(snapshot.term_ids[entities]))
        max_words = 8 if len(entities) <= _MAX_ENTITIES_FOR_WORD_SEARCH else 1
        return sorted(
            (" ".join(words[start:]), entity)
            for entity, words in zip(
                entities.tolist(), map(str.split, map(normalize_text, labels)), strict=True
            )
            for start in range(min(len(words), max_words))
        )


def filter_items(items: Sequence[Item], prefix: str) -> Iterator[Item]:
    """Yield the classes or properties whose ID is `prefix`, or whose name contains it."""
    key = normalize_text(prefix)
    return (item for item in items if item["id"] == prefix or key in normalize_text(item["name"]))
