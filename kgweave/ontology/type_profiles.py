"""Group entities by the classes that axioms constrain, to check each axiom once per group."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import count, pairwise

import numpy as np

from kgweave.ontology.axioms import ClassUnion
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.utils.arrays import BoolArray

_NO_CLASSES: frozenset[str] = frozenset()


class TypeProfiles:
    """The distinct combinations of types and superclasses among the entities of a graph.

    Only the classes that a disjointness, domain or range axiom names are considered. Each `is_`
    method returns a mask by profile ID; index it with `profile_ids` for a mask by entity ID.

    Attributes:
        profile_ids: By entity ID, the profile ID.
        types: By profile ID, the stated and inherited classes of its entities.
    """

    def __init__(self, graph: KnowledgeGraph) -> None:
        self._ontology = ontology = graph.ontology
        superclasses = {
            class_id: ontology.get_constrained_superclasses(graph.entities[class_id])
            for class_id in graph.classes.tolist()
        }
        type_ids = graph.stated_types.indices.tolist()
        ids_by_profile: dict[tuple[frozenset[str], ...], int] = defaultdict(count().__next__)
        self.profile_ids = np.array(
            [
                ids_by_profile[
                    _NO_CLASSES.union(*(superclasses[type_id] for type_id in type_ids[start:end])),
                    superclasses.get(entity, _NO_CLASSES),
                ]
                for entity, (start, end) in enumerate(pairwise(graph.stated_types.indptr.tolist()))
            ],
            dtype=np.int64,
        )
        self.types = [types for types, _ in ids_by_profile]
        self._profiles_by_type = _build_inverted_index(self.types)
        self._profiles_by_superclass = _build_inverted_index(
            [classes for _, classes in ids_by_profile]
        )

    def __len__(self) -> int:
        return len(self.types)

    def is_instance_of(self, classes: Iterable[str]) -> BoolArray:
        """Mark the profiles of the known instances of at least one of `classes`."""
        return self._mark_profiles(self._profiles_by_type, classes)

    def is_subclass_of(self, classes: Iterable[str]) -> BoolArray:
        """Mark the profiles of the subclasses of at least one of `classes`."""
        return self._mark_profiles(self._profiles_by_superclass, classes)

    def is_outside(self, union: ClassUnion) -> BoolArray:
        """Mark the profiles that are provably in no class of `union`.

        Under the open world assumption, this is stronger than the negation of `is_instance_of`.
        """
        mask = np.ones(len(self), dtype=bool)
        for class_iri in union:
            if not self._ontology.is_unsatisfiable(class_iri):
                mask &= self.is_instance_of(self._ontology.get_excluded_classes(class_iri))
        return mask

    def _mark_profiles(self, index: dict[str, list[int]], classes: Iterable[str]) -> BoolArray:
        mask = np.zeros(len(self), dtype=bool)
        mask[[profile for class_iri in classes for profile in index.get(class_iri, ())]] = True
        return mask


def _build_inverted_index(class_sets: list[frozenset[str]]) -> dict[str, list[int]]:
    """Return by class the indices of the sets that contain it."""
    indices_by_class = defaultdict(list)
    for index, classes in enumerate(class_sets):
        for class_iri in classes:
            indices_by_class[class_iri].append(index)
    return indices_by_class
