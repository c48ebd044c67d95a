"""OWL and RDFS axioms, and their violations, as plain data."""

from dataclasses import dataclass, field, fields
from typing import NamedTuple

Pair = tuple[str, str]
ClassUnion = frozenset[str]
"""The IRIs of a union of named classes. A single class is a union with one member."""


@dataclass
class Axioms:
    """The stated axioms between named terms. An equivalence is stored as two inclusions."""

    subclass: set[Pair] = field(default_factory=set)
    subproperty: set[Pair] = field(default_factory=set)
    disjoint: set[Pair] = field(default_factory=set)
    inverse: set[Pair] = field(default_factory=set)
    """A symmetric property is its own inverse."""
    functional: set[str] = field(default_factory=set)
    inverse_functional: set[str] = field(default_factory=set)
    asymmetric: set[str] = field(default_factory=set)
    irreflexive: set[str] = field(default_factory=set)
    domain: set[tuple[str, ClassUnion]] = field(default_factory=set)
    range: set[tuple[str, ClassUnion]] = field(default_factory=set)
    keys: set[tuple[str, tuple[str, ...]]] = field(default_factory=set)
    different: set[frozenset[str]] = field(default_factory=set)
    """Groups of pairwise different individuals."""

    def __len__(self) -> int:
        return sum(len(getattr(self, kind.name)) for kind in fields(self))

    @property
    def can_refute(self) -> bool:
        """Whether a triple can violate an axiom. A domain or range needs disjoint classes."""
        return bool(
            self.disjoint
            or self.functional
            or self.inverse_functional
            or self.asymmetric
            or self.irreflexive
        )

    def __or__(self, other: "Axioms") -> "Axioms":
        kinds = (kind.name for kind in fields(self))
        return Axioms(**{kind: getattr(self, kind) | getattr(other, kind) for kind in kinds})


class Violation(NamedTuple):
    """A triple that is inconsistent with the axioms and the other facts."""

    subject: str
    predicate: str
    object: str
    kind: str
    """One of disjoint, domain, range, functional, inverse-functional, asymmetric, irreflexive."""
    axiom: str
    """The violated axiom, in Turtle syntax."""
    reason: str
    """A sentence that says how the subject or the object violates the axiom."""
