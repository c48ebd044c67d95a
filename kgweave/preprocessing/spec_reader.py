"""Read a link specification, and resolve its names against the sources."""

import os
import re
import reprlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from kgweave.errors import KgweaveError, SourceError, UsageError
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.preprocessing.profiles import EntityProfiles
from kgweave.rdf.names import NameIndex
from kgweave.records.spec import FIELD_TYPES, FieldSpec, Spec

_SECTIONS = ("prefixes", "classes", "ignore", "fields", "keys")
_FIELD_KEYS = ("properties", "type", "required")


class _Loader(yaml.SafeLoader):  # type: ignore[misc]
    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        """PyYAML would keep only the last value of a repeated key."""
        names = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in names[:index]:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} occurs twice", key.start_mark)
        return super().construct_mapping(node, deep)


@dataclass(frozen=True)
class SpecArgument:
    """A specification whose structure is valid, with its names as the user wrote them."""

    path: Path | None
    """None for an object."""
    document: Any

    @classmethod
    def from_argument(cls, argument: object) -> "SpecArgument":
        """Accept None, a mapping, or the path of a YAML or JSON file."""
        if isinstance(argument, str | os.PathLike):
            spec = cls(Path(argument), _read_yaml(Path(argument)) or {})
        elif argument is None or isinstance(argument, Mapping):
            spec = cls(None, argument or {})
        else:
            raise UsageError(f"spec must be a path or a mapping, got {type(argument).__name__}")
        spec._parse(None, None, {})
        return spec

    @property
    def local_paths(self) -> list[Path]:
        return [self.path] if self.path else []

    def resolve_names(self, graphs: Sequence[KnowledgeGraph], prefixes: dict[str, str]) -> Spec:
        """Each name must denote a class or a property that some source has."""
        classes = {graph.entities[c] for graph in graphs for c in graph.classes.tolist()}
        properties = {iri for g in graphs for iri in (*g.attribute_names, *g.relations)}
        return self._parse(classes, properties, prefixes)

    def resolve_ignored(
        self, graphs: Sequence[KnowledgeGraph], prefixes: dict[str, str]
    ) -> list[str]:
        """Return the ignored properties of `graphs`. The other entries may name those of others."""
        ignored: list[str] = []
        for name in _to_list(self.document.get("ignore") or []):
            document = {"prefixes": self.document.get("prefixes"), "ignore": [name]}
            with suppress(KgweaveError):  # `resolve_names` reports a name that no source has
                ignored += (
                    SpecArgument(None, document).resolve_names(graphs, prefixes).ignored_properties
                )
        return ignored

    def check_values(self, spec: Spec, profiles: Sequence[EntityProfiles]) -> None:
        """Refuse an entry that would have no effect, because no value of a property is usable."""
        paths = {path for p in profiles for column in p.columns for path in column.paths}
        entries = [
            *(
                ("fields", i, field.properties, field.type_name)
                for i, field in enumerate(spec.fields)
            ),
            *(("keys", i, key, None) for i, key in enumerate(spec.keys)),
        ]
        for section, index, properties, type_name in entries:
            for path in properties:
                if path not in paths:
                    cause = f"no value of <{path}> can be compared"
                    cause += f" as {type_name}" if type_name else ""
                    raise self._create_error(f"{section}, entry {index + 1}", cause)

    def _parse(
        self,
        classes: Collection[str] | None,
        properties: Collection[str] | None,
        prefixes: dict[str, str],
    ) -> Spec:
        """Without `classes` and `properties`, check only the structure."""
        document = self._check_mapping(self.document, "the top level", _SECTIONS)
        own_prefixes = self._check_mapping(document.get("prefixes") or {}, "prefixes")
        for prefix, namespace in own_prefixes.items():
            self._check_text(namespace, f"prefixes, entry {prefix}")
        names = NameIndex({}, prefixes | dict(own_prefixes))

        def resolve_term(value: object, entry: str, role: str = "property") -> str:
            text, known = self._check_text(value, entry), classes if role == "class" else properties
            steps = re.split(r"\s+", text.strip()) if role == "property" else [text]
            try:
                iris = (names.resolve_iri(s, known or (), role, owner="the data") for s in steps)
                return text if known is None else " ".join(iris)
            except UsageError as error:
                raise self._create_error(entry, str(error)) from None

        def resolve_paths(value: object, entry: str) -> tuple[str, ...]:
            if not (paths := tuple(resolve_term(item, entry) for item in _to_list(value))):
                raise self._create_error(entry, "it names no property")
            for path in paths if properties else ():
                if not set(ignored).isdisjoint(path.split(" ")):
                    raise self._create_error(entry, f"<{path}> is also under ignore")
            return paths

        def list_entries(section: str) -> Iterator[tuple[Any, str]]:
            for position, value in enumerate(_to_list(document.get(section)), 1):
                yield value, f"{section}, entry {position}"

        ignored = tuple(resolve_term(*entry, "predicate") for entry in list_entries("ignore"))
        fields, type_by_path = [], dict[str, str]()
        for value, entry in list_entries("fields"):
            field = self._check_mapping(value, entry, _FIELD_KEYS)
            paths = resolve_paths(field.get("properties"), entry)
            type_name, is_required = field.get("type"), field.get("required", False)
            if type_name not in (None, *FIELD_TYPES):
                cause = f"type must be one of {', '.join(FIELD_TYPES)}"
                raise self._create_error(entry, f"{cause}, got {reprlib.repr(type_name)}")
            if not isinstance(is_required, bool):
                cause = f"required must be true or false, got {reprlib.repr(is_required)}"
                raise self._create_error(entry, cause)
            for path in paths if type_name else ():
                if type_by_path.setdefault(path, str(type_name)) != type_name:
                    cause = f"an earlier entry gives {path} the type {type_by_path[path]}"
                    raise self._create_error(entry, cause)
            fields.append(FieldSpec(paths, type_name, is_required))
        return Spec(
            classes=tuple(resolve_term(*entry, "class") for entry in list_entries("classes")),
            ignored_properties=ignored,
            fields=tuple(fields),
            keys=tuple(resolve_paths(*entry) for entry in list_entries("keys")),
        )

    def _check_mapping(
        self, value: object, entry: str, keys: Sequence[str] = ()
    ) -> Mapping[str, Any]:
        if not isinstance(value, Mapping):
            expected = f"a mapping with keys from {', '.join(keys)}" if keys else "a mapping"
            raise self._create_error(entry, f"expected {expected}, got {reprlib.repr(value)}")
        for key in value:
            if keys and key not in keys:
                raise self._create_error(entry, f"{key!r} is none of {', '.join(keys)}")
        return value

    def _check_text(self, value: object, entry: str) -> str:
        if not (isinstance(value, str) and value.strip()):
            raise self._create_error(
                entry, f"expected an IRI or a CURIE, got {reprlib.repr(value)}"
            )
        return value

    def _create_error(self, entry: str, cause: str) -> KgweaveError:
        if self.path is None:
            return UsageError(f"spec: {entry}: {cause}")
        return SourceError(str(self.path), f"{entry}: {cause}")


def _to_list(value: object) -> list[Any]:
    """One item needs no brackets."""
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


def _read_yaml(path: Path) -> Any:
    try:
        return yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise SourceError(str(path), f"it cannot be read: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1
        raise SourceError(str(path), f"invalid YAML: {error.problem}", line) from None
    except yaml.YAMLError:
        raise SourceError(str(path), "it is not UTF-8 or UTF-16 text") from None
