"""What the result classes have in common."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self, TypeVar

from kgweave.rdf.names import NameIndex
from kgweave.storage.codecs import RecordSchema

T = TypeVar("T")


class PublicResult:
    """A mixin for a class that adds the user's methods to a plain record of a lower layer."""

    @classmethod
    def from_record(cls, record: Any) -> Self:
        return cls(**{field.name: getattr(record, field.name) for field in fields(record)})


@dataclass(frozen=True, repr=False)
class ResultList(Sequence[T]):
    """A sequence of records, with the names that its summary needs."""

    item_schema: ClassVar[RecordSchema]

    items: list[T]
    names: NameIndex

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: Any) -> Any:
        return self.items[index]

    def __repr__(self) -> str:
        return repr(self.items)

    def as_dicts(self) -> list[dict[str, Any]]:
        """Return what `--json` prints."""
        return list(map(self.item_schema.encode, self.items))
