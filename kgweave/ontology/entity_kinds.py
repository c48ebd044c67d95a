"""The kinds of entities. Only entities of the same kind can be linked."""

from enum import IntEnum

from kgweave.rdf.vocabulary import EQUIVALENT_CLASS, EQUIVALENT_PROPERTY, SAME_AS


class EntityKind(IntEnum):
    """The values are stored in result directories."""

    INDIVIDUAL = 0
    CLASS = 1
    PROPERTY = 2
    ONTOLOGY = 3


def get_identity_predicate(kind: int) -> str:
    """Return the OWL predicate that states that two entities of this kind are the same."""
    predicates: dict[int, str] = {
        EntityKind.CLASS: EQUIVALENT_CLASS,
        EntityKind.PROPERTY: EQUIVALENT_PROPERTY,
    }
    return predicates.get(kind, SAME_AS)
