"""The output of `merge`, as plain data."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from kgweave.rdf.graph import Graph
from kgweave.rdf.iris import IriPair
from kgweave.rdf.names import NameIndex
from kgweave.utils.packed_strings import PackedMapping


class Conflict(NamedTuple):
    """A functional property that has more values for an entity than in any single source."""

    subject: str
    predicate: str
    values: list[str]
    """In N-Triples syntax."""


@dataclass(frozen=True, eq=False, repr=False)
class MergeArtifact:
    graphs: dict[str | None, Graph]
    """By graph IRI. The key of the default graph is None."""
    replacements: PackedMapping
    """The items of `iris`."""
    conflicts: list[Conflict]
    unused_decisions: list[IriPair]
    missing_decisions: list[IriPair]
    """Those of `unused_decisions` with an IRI that no source has."""
    still_stated: list[IriPair]
    """Rejected links that a source states. They merge nothing, but their triples remain."""
    sources: list[str]
    """The source names, in order of priority."""
    names: NameIndex

    @cached_property
    def iris(self) -> dict[str, str]:
        """The representative of each IRI that was replaced."""
        return dict(self.replacements.items())

    @property
    def triple_count(self) -> int:
        return sum(map(len, self.graphs.values()))

    @property
    def replaced_count(self) -> int:
        return len(self.replacements)
