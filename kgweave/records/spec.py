"""A link specification: what the user knows about the data, or what a run has inferred."""

from typing import Any, NamedTuple

FIELD_TYPES = ("name", "text", "prose", "identifier", "date", "number", "coordinate")
"""All but the first are the names of `ValueType`."""

SpecDocument = dict[str, Any]
"""The public form, as in a YAML file."""


class FieldSpec(NamedTuple):
    """Properties that correspond."""

    properties: tuple[str, ...]
    """Each is an IRI, or several with spaces between them."""
    type_name: str | None = None
    is_required: bool = False


class Spec(NamedTuple):
    """All IRIs are absolute."""

    classes: tuple[str, ...] = ()
    ignored_properties: tuple[str, ...] = ()
    fields: tuple[FieldSpec, ...] = ()
    keys: tuple[tuple[str, ...], ...] = ()

    def list_declared_paths(self) -> set[str]:
        """Return the properties of all fields and keys."""
        return {path for field in self.fields for path in field.properties}.union(*self.keys)

    def list_type_names(self) -> dict[str, str]:
        return {path: f.type_name for f in self.fields for path in f.properties if f.type_name}

    def list_equivalents(self, path: str) -> set[str]:
        """Return `path`, and the paths that a field has beside it."""
        return {path}.union(*(f.properties for f in self.fields if path in f.properties))

    def to_document(self) -> SpecDocument:
        fields = [
            {"properties": list(properties)}
            | ({"type": type_name} if type_name else {})
            | ({"required": True} if is_required else {})
            for properties, type_name, is_required in self.fields
        ]
        return {
            "classes": list(self.classes),
            "ignore": list(self.ignored_properties),
            "fields": fields,
            "keys": list(map(list, self.keys)),
        }


NO_SPEC = Spec()
