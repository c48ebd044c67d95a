"""Links between IRIs, one by one and in columns."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from kgweave.utils.arrays import BoolArray, FloatArray, IntArray
from kgweave.utils.packed_strings import PackedStrings


class Link(NamedTuple):
    """A statement that two IRIs denote the same entity. The subject is from the earlier source."""

    subject: str
    predicate: str
    object: str
    confidence: float
    subject_label: str
    object_label: str
    entailed: bool
    """True if the link follows from anchors and keys, and false if the matcher found it."""


@dataclass(frozen=True, eq=False)
class LinkTable:
    """A column for each field of `Link`. The methods that need pyarrow import it themselves."""

    subjects: PackedStrings
    predicates: PackedStrings
    objects: PackedStrings
    confidence: FloatArray
    subject_labels: PackedStrings
    object_labels: PackedStrings
    is_entailed: BoolArray

    @staticmethod
    def from_links(links: Sequence[Link]) -> "LinkTable":
        def pack_field(name: str) -> PackedStrings:
            return PackedStrings.from_strings([getattr(link, name) for link in links])

        return LinkTable(
            pack_field("subject"),
            pack_field("predicate"),
            pack_field("object"),
            np.array([link.confidence for link in links], float),
            pack_field("subject_label"),
            pack_field("object_label"),
            np.array([link.entailed for link in links], bool),
        )

    @staticmethod
    def concatenate(tables: Sequence["LinkTable"]) -> "LinkTable":
        from kgweave.utils.string_columns import concatenate_strings

        if len(tables) < 2:
            return tables[0] if tables else LinkTable.from_links([])
        columns: list[Any] = [
            np.concatenate(group) if type(group[0]) is np.ndarray else concatenate_strings(group)
            for group in zip(*(table.columns for table in tables), strict=True)
        ]
        return LinkTable(*columns)

    @property
    def columns(self) -> list[Any]:
        return [getattr(self, field.name) for field in fields(self)]

    def __len__(self) -> int:
        return len(self.confidence)

    def __getitem__(self, rows: slice) -> "LinkTable":
        return LinkTable(*(column[rows] for column in self.columns))

    def take(self, selection: IntArray | BoolArray) -> "LinkTable":
        from kgweave.utils.string_columns import select_strings

        columns: list[Any] = [
            c[selection] if type(c) is np.ndarray else select_strings(c, selection).spill_arrays()
            for c in self.columns
        ]
        return LinkTable(*columns)

    def sort_rows(self) -> "LinkTable":
        """Sort by subject, predicate and object."""
        from kgweave.utils.string_ranks import rank_strings

        (subjects,) = rank_strings([self.subjects])
        if (np.diff(subjects) > 0).all():
            return self
        others = (rank_strings([column])[0] for column in (self.objects, self.predicates))
        return self.take(np.lexsort((*others, subjects)))

    def to_links(self) -> list[Link]:
        columns = (c.tolist() if type(c) is np.ndarray else c for c in self.columns)
        return list(map(Link._make, zip(*columns, strict=True)))
