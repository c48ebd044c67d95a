"""Validate the JSON that clients send."""

import math
from typing import Any, NamedTuple

import orjson

MAX_QUERIES = 1000
"""Per request."""
MAX_EXTENSION_CELLS = 100_000
MAX_LIMIT = 100

_DEFAULT_LIMIT = 5
_MAX_VALUES = 200
_MAX_TEXT_LENGTH = 10_000


class RequestError(Exception):
    """The request is invalid, or too large. The message is for the client."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


class PropertyValue(NamedTuple):
    property_id: str
    text: str
    is_entity: bool
    """Whether `text` is the ID of an entity."""


class Query(NamedTuple):
    name: str
    types: tuple[str, ...]
    needs_all_types: bool
    values: tuple[PropertyValue, ...]
    limit: int


def parse_queries(text: str | bytes) -> dict[str, Query]:
    batch = _check_type(_parse_json(text, "queries"), dict, "queries")
    if len(batch) > MAX_QUERIES:
        raise RequestError(f"a batch may have {MAX_QUERIES} queries, got {len(batch)}", 413)
    return {key: _parse_query(_check_type(query, dict, "a query")) for key, query in batch.items()}


def parse_extension(text: str | bytes) -> tuple[list[str], list[str]]:
    """Return the IDs of the entities and of the properties."""
    request = _check_type(_parse_json(text, "extend"), dict, "extend")
    ids = [_check_text(item, "an id") for item in _check_type(request.get("ids"), list, "ids")]
    properties = [
        _check_text(_check_type(item, dict, "a property").get("id"), "a property's id")
        for item in _check_type(request.get("properties"), list, "properties")
    ]
    if len(ids) * len(properties) > MAX_EXTENSION_CELLS:
        raise RequestError(f"ids times properties may be {MAX_EXTENSION_CELLS} at most", 413)
    return ids, properties


def parse_count(value: object, name: str, default: int) -> int:
    """Accept a number, or its digits in a URL."""
    if isinstance(value, str) and value.isascii() and value.isdecimal() and len(value) < 10:
        return int(value)
    if value is None or value == "":
        return default
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < math.inf:
        raise RequestError(f"{name} must be a number from 0 up")
    return int(value)


def _parse_query(query: dict[str, Any]) -> Query:
    values = [
        _parse_value(_check_text(item.get("pid"), "pid"), value)
        for item in _check_type(query.get("properties") or [], list, "properties")
        for value in _to_list(_check_type(item, dict, "a property").get("v"))
    ]
    types = [_check_text(item, "type") for item in _to_list(query.get("type"))]
    if len(values) + len(types) > _MAX_VALUES:
        raise RequestError(f"a query may have {_MAX_VALUES} values and types", 413)
    if "query" not in query and not values:
        raise RequestError("a query needs the key query or properties")
    name = query.get("query")
    return Query(
        name="" if name is None else _check_text(name, "query").strip(),
        types=tuple(filter(None, types)),
        needs_all_types=query.get("type_strict") == "all",
        values=tuple(value for value in values if value.text),
        limit=min(parse_count(query.get("limit"), "limit", 0) or _DEFAULT_LIMIT, MAX_LIMIT),
    )


def _parse_value(property_id: str, value: object) -> PropertyValue:
    if isinstance(value, dict):
        return PropertyValue(property_id, _check_text(value.get("id"), "the id of v"), True)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = str(value).lower() if isinstance(value, int | float) else _check_text(value, "v")
    return PropertyValue(property_id, text.strip(), False)


def _parse_json(text: str | bytes, name: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise RequestError(f"{name} is not valid JSON: {error}") from None


def _to_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _check_type(value: Any, expected: type, name: str) -> Any:
    if not isinstance(value, expected):
        kind = {"dict": "an object", "list": "an array", "str": "a string"}[expected.__name__]
        raise RequestError(f"{name} must be {kind}")
    return value


def _check_text(value: object, name: str) -> str:
    if len(text := _check_type(value, str, name)) > _MAX_TEXT_LENGTH:
        raise RequestError(f"{name} may have {_MAX_TEXT_LENGTH} characters at most", 413)
    return text
