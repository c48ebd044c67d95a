"""Convert rows of Python values, or of rdflib and pyoxigraph terms, to triples."""

import datetime
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from functools import cache
from typing import Any
from urllib.parse import quote
from uuid import UUID

import numpy as np
import pyoxigraph as ox

from kgweave.errors import SourceError
from kgweave.rdf.diagnostics import Diagnostics
from kgweave.rdf.iris import expand_curie, is_iri
from kgweave.rdf.terms import is_blank
from kgweave.rdf.vocabulary import STANDARD_PREFIXES, XSD
from kgweave.sources.repair import TermRepairer

_KNOWN_SCHEMES = r"[a-z][a-z0-9+.-]*://|urn:|mailto:|tag:|tel:|doi:|_:"
_NODE_PREFIX = re.compile(rf"{_KNOWN_SCHEMES}|(?:{'|'.join(STANDARD_PREFIXES)}):")
_TEMPORAL_DATATYPES = {
    datetime.datetime: XSD + "dateTime",
    datetime.date: XSD + "date",
    datetime.time: XSD + "time",
}


class NodeLabel(tuple[Any]):
    """A 1-tuple that marks its value as the label of a node."""


class AttributeValue(tuple[Any]):
    """A 1-tuple that marks its value as a literal, unless it is an IRI."""


def get_libraries(value: object) -> frozenset[str]:
    """Return the top-level packages that define the class of `value` and its base classes."""
    return _get_class_libraries(type(value))  # type: ignore[arg-type]


def is_missing(value: object) -> bool:
    """Return whether `value` is None, NaN, NaT or pandas' NA."""
    value = value[0] if type(value) is AttributeValue else value
    return value is None or (not isinstance(value, str) and str(value) in ("nan", "NaT", "<NA>"))


class RowConverter:
    """Converts the rows of one source. `base` is prepended to each label that is not an IRI."""

    def __init__(self, name: str, base: str, diagnostics: Diagnostics) -> None:
        self._name = name
        self._base = base
        self._diagnostics = diagnostics
        self._repairer = TermRepairer(base, diagnostics)
        self._node_cache: dict[Any, Any] = {}

    def convert_rows(self, rows: list[Any]) -> Iterator[ox.Triple]:
        """Yield a triple for each complete row, and report the rows with a missing value.

        Raises:
            SourceError: A row is neither a triple nor a quad.
        """
        complete_rows = []
        for row_number, row in enumerate(rows, 1):
            is_row = isinstance(row, Iterable) and not isinstance(row, str | Mapping)
            cells = tuple(row) if is_row else ()
            is_quad = len(cells) == 4 and (
                cells[3] is None or _is_rdf_term(cells[3]) or is_node_reference(str(cells[3]))
            )
            if len(cells) != 3 and not is_quad:
                raise self._create_row_error(row_number, repr(row)[:80])
            labels = cells[: 3 if type(cells[2]) is NodeLabel else 2]
            if any(map(is_missing, cells[:3])) or any(map(_is_empty_label, labels)):
                self._diagnostics.add("row", f"item {row_number}")
            else:
                subject, predicate = self._convert_node(cells[0]), self._convert_node(cells[1])
                complete_rows.append((subject, predicate, _to_builtin(cells[2]), row_number))
        object_properties = self._infer_object_properties(complete_rows)
        for subject, predicate, value, row_number in complete_rows:
            is_label = type(value) in (str, int) and (predicate, type(value)) in object_properties
            if is_label and _is_empty_label(value):
                self._diagnostics.add("row", f"item {row_number}")
                continue
            if isinstance(subject, ox.Literal) or not isinstance(predicate, ox.NamedNode):
                cause = "its subject is a literal, or its predicate is not an IRI"
                raise self._create_row_error(row_number, cause)
            try:
                target = self._convert_node(value) if is_label else self._convert_value(value)
                yield ox.Triple(subject, predicate, target)
            except (TypeError, ValueError) as error:
                raise self._create_row_error(row_number, str(error)) from None

    def _create_row_error(self, row_number: int, cause: str) -> SourceError:
        return SourceError(self._name, f"item {row_number} is not a triple: {cause}")

    def _infer_object_properties(self, rows: list[Any]) -> set[tuple[Any, type]]:
        """Return each predicate and value type whose values are mostly subjects of other rows.

        An age may equal some subject's ID by chance, so integers are labels only if all values
        are integers.
        """
        if all(type(row[2]) is int for row in rows):
            subjects = {row[0] for row in rows}
            has_integer_ids = any(self._node_cache.get(str(row[2])) in subjects for row in rows)
            return {(row[1], int) for row in rows if has_integer_ids}
        votes: Counter[tuple[Any, type]] = Counter()
        for subject, predicate, value, _ in rows:
            if type(value) is str and not _is_empty_label(value):
                is_other_node = self._node_cache.get(value, subject) != subject
                votes[predicate, str] += 1 if is_other_node else -1
        return {key for key, margin in votes.items() if margin >= 0}

    def _convert_node(self, value: Any) -> Any:
        """Return the same pyoxigraph term for all equal labels or library terms."""
        value = _to_builtin(value[0] if type(value) is NodeLabel else value)
        if type(value) is float and value.is_integer():  # a NaN turns integer columns into floats
            value = int(value)
        key = value if _is_rdf_term(value) else str(value)
        if key not in self._node_cache:
            convert_key = self._convert_rdf_term if _is_rdf_term(key) else self._convert_label
            self._node_cache[key] = convert_key(key)
        return self._node_cache[key]

    def _convert_label(self, label: str) -> Any:
        if is_blank(label):
            return ox.BlankNode()
        if not (is_node_reference(label) or _NODE_PREFIX.match(label)):
            return ox.NamedNode(self._base + quote(label, safe="/:"))
        iri = expand_curie(label[1:-1] if label[0] == "<" else label)
        return ox.NamedNode(self._repairer.repair_iri(iri))

    def _convert_rdf_term(self, term: Any) -> Any:
        if "pyoxigraph" in get_libraries(term):
            return term
        if hasattr(term, "datatype"):
            if term.language:
                language = self._repairer.repair_language_tag(term.language)
                return ox.Literal(str(term), language=language)
            datatype = term.datatype and ox.NamedNode(self._repairer.repair_iri(str(term.datatype)))
            return ox.Literal(str(term), datatype=datatype)
        if type(term).__name__ == "BNode":
            return ox.BlankNode()
        if not isinstance(term, str) or type(term).__name__ == "Variable":
            raise SourceError(self._name, f"{repr(term)[:80]} is not an RDF term")
        return ox.NamedNode(self._repairer.repair_iri(str(term)))

    def _convert_value(self, value: Any) -> Any:
        """Return a node for a term or an IRI, or else a literal with the value's datatype."""
        value = _to_builtin(value[0]) if type(value) is AttributeValue else value
        if (
            type(value) is NodeLabel
            or _is_rdf_term(value)
            or (isinstance(value, str) and is_node_reference(value))
        ):
            return self._convert_node(value)
        if isinstance(value, str | bool | float):
            return ox.Literal(value)
        if isinstance(value, int):
            return ox.Literal(str(value), datatype=ox.NamedNode(XSD + "integer"))
        if isinstance(value, Decimal):
            return ox.Literal(format(value, "f"), datatype=ox.NamedNode(XSD + "decimal"))
        for temporal_type, datatype in _TEMPORAL_DATATYPES.items():
            if isinstance(value, temporal_type):
                lexical_form = value.isoformat()  # type: ignore[attr-defined]
                return ox.Literal(lexical_form, datatype=ox.NamedNode(datatype))
        raise TypeError(f"a value of type {type(value).__name__} is neither a node nor a literal")


@cache
def _get_class_libraries(value_type: type) -> frozenset[str]:
    return frozenset(base.__module__.partition(".")[0] for base in value_type.__mro__)


def _is_rdf_term(value: object) -> bool:
    return not get_libraries(value).isdisjoint(("rdflib", "pyoxigraph"))


def _is_empty_label(label: object) -> bool:
    """Return whether `label` is blank, which is how databases and CSV represent a missing ID."""
    label = _to_builtin(label[0] if type(label) is NodeLabel else label)
    return type(label) is str and not label.strip()


def is_node_reference(text: str) -> bool:
    """Return whether `text` has the form of an IRI, a standard CURIE or a blank node label."""
    if text[:1] + text[-1:] == "<>":
        return is_iri(text[1:-1])
    return bool(_NODE_PREFIX.match(text)) and " " not in text


def _to_builtin(value: Any) -> Any:
    """Convert a NumPy scalar to the corresponding Python value, and a UUID to a string."""
    if isinstance(value, np.datetime64) and isinstance(value.item(), int):
        value = value.astype("datetime64[us]")  # `datetime` cannot represent nanoseconds
    if isinstance(value, np.generic):
        return value.item()
    return str(value) if isinstance(value, UUID) else value
