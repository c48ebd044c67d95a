"""The literals of a graph in columns, which saves one object for each."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from operator import itemgetter
from typing import Any, Self

import numpy as np

from kgweave.rdf.terms import Literal
from kgweave.utils.arrays import IntArray


@dataclass(frozen=True, eq=False)
class LiteralTable(Sequence[Literal]):
    values: Sequence[str]
    """The lexical forms."""
    type_ids: IntArray
    """For each literal, an index into `types`."""
    types: list[tuple[str, str]]
    """Each distinct combination of datatype and language."""

    @classmethod
    def from_literals(cls, literals: Sequence[Literal]) -> Self:
        ids_by_type: dict[tuple[str, str], int] = defaultdict(count().__next__)
        type_ids = map(ids_by_type.__getitem__, map(itemgetter(1, 2), literals))
        values = list(map(itemgetter(0), literals))
        return cls(values, np.fromiter(type_ids, np.int32, len(values)), list(ids_by_type))

    def append_table(self, other: "LiteralTable") -> "LiteralTable":
        """Return these literals followed by those of `other`, which may repeat some."""
        type_ids = np.append(self.type_ids, other.type_ids + len(self.types))
        return LiteralTable([*self.values, *other.values], type_ids, self.types + other.types)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Any) -> Any:
        return tuple.__new__(Literal, (self.values[index], *self.types[self.type_ids[index]]))

    def __iter__(self) -> Iterator[Literal]:
        for value, type_id in zip(self.values, self.type_ids.tolist(), strict=True):
            yield tuple.__new__(Literal, (value, *self.types[type_id]))


NO_LITERALS = LiteralTable.from_literals([])
