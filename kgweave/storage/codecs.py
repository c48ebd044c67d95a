"""The building blocks with which `schema` maps records to stored values and back."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from kgweave.utils.arrays import add_prefix, select_by_prefix


def _keep_value(value: Any) -> Any:
    return value


class Codec(NamedTuple):
    encode: Callable[[Any], Any] = _keep_value
    decode: Callable[[Any], Any] = _keep_value


class Field(NamedTuple):
    """One stored key.

    A key that ends in a dot is a prefix: its codec encodes to several arrays, stored side by side.
    """

    key: str
    attribute: str = ""
    """The name in the code, if it differs from `key`."""
    codec: Codec = Codec()


class RecordSchema:
    """Maps the attributes of a record to the keys of a JSON object or of a file of arrays."""

    def __init__(self, *fields: str | Field) -> None:
        """A string is a key whose attribute has the same name, and whose value needs no codec."""
        self.fields = [
            field._replace(attribute=field.attribute or field.key)
            for field in (Field(item) if isinstance(item, str) else item for item in fields)
        ]

    def encode(self, record: object) -> dict[str, Any]:
        stored: dict[str, Any] = {}
        for key, attribute, codec in self.fields:
            value = codec.encode(getattr(record, attribute))
            stored |= add_prefix(key, value) if key.endswith(".") else {key: value}
        return stored

    def decode(self, stored: Mapping[str, Any]) -> dict[str, Any]:
        """Return the keyword arguments of the record's constructor. Other keys are ignored."""
        return {
            attribute: codec.decode(
                select_by_prefix(key, stored) if key.endswith(".") else stored[key]
            )
            for key, attribute, codec in self.fields
        }

    def to_attribute_names(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Rename the keys of `values` that are stored keys, and keep the others."""
        attributes = {field.key: field.attribute for field in self.fields}
        return {attributes.get(key, key): value for key, value in values.items()}

    def to_codec(self, record_type: Callable[..., Any] = dict) -> Codec:
        return Codec(self.encode, lambda stored: record_type(**self.decode(stored)))


def create_row_codec(record_type: Callable[..., Any], *attributes: str) -> Codec:
    """Store a record as a JSON array of these attributes."""
    return Codec(
        lambda record: [getattr(record, attribute) for attribute in attributes],
        lambda row: record_type(**dict(zip(attributes, row, strict=True))),
    )


def create_list_codec(item: Codec) -> Codec:
    return Codec(
        lambda values: list(map(item.encode, values)), lambda values: list(map(item.decode, values))
    )


def create_dict_codec(item: Codec) -> Codec:
    return Codec(
        lambda values: {key: item.encode(value) for key, value in values.items()},
        lambda values: {key: item.decode(value) for key, value in values.items()},
    )


def create_optional_codec(item: Codec) -> Codec:
    return Codec(
        lambda value: None if value is None else item.encode(value),
        lambda value: None if value is None else item.decode(value),
    )
