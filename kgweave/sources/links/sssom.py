"""Parse SSSOM, as a table or as JSON."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kgweave.errors import SourceError
from kgweave.rdf.diagnostics import Diagnostics
from kgweave.rdf.iris import expand_curie
from kgweave.rdf.vocabulary import DIFFERENT_FROM, IDENTITY, SAME_AS, STANDARD_PREFIXES
from kgweave.sources.links.cells import (
    RawLink,
    Row,
    check_extra_columns,
    clean_cell,
    is_confident,
    parse_confidence,
)
from kgweave.sources.parsers.document import Document
from kgweave.sources.parsers.json_text import load_json_documents
from kgweave.sources.streams import get_stem

_REQUIRED_COLUMNS = {"subject_id", "predicate_id", "object_id"}
_STANDARD_COLUMN = re.compile(
    r"(subject|object)_(id|label|category|type|source|source_version|match_field|preprocessing)"
    r"|predicate_(id|label|modifier|type)|(author|reviewer|creator)_(id|label)|reviewer_agreement"
    r"|mapping_(justification|provider|source|cardinality|date|tool(_id|_version)?|set_\w+)"
    r"|(semantic_)?similarity_(score|measure)|(publication|review)_date|curation_rule(_text)?"
    r"|match_(string|type)|record_id|cardinality_scope|issue_tracker_item"
    r"|confidence|license|see_also|other|comment|derived_from"
)
_JSON_FORM = re.compile(
    rb'\s*\{(?=.*"(mapping_set_id|subject_id)"\s*:)(?=.*"mappings"\s*:\s*\[)', re.DOTALL
)


def find_sssom_header(rows: list[Row]) -> int | None:
    """Return the index of the first row that names the required columns of SSSOM, or None."""
    for index, (_, cells) in enumerate(rows):
        if {clean_cell(cell).lower() for cell in cells} >= _REQUIRED_COLUMNS:
            return index
    return None


def parse_sssom(
    name: str, rows: list[Row], header_index: int, diagnostics: Diagnostics, path: Path | None
) -> Iterator[RawLink]:
    """Yield the links below `rows[header_index]`, and report the rows that state none.

    The metadata is above the header, or in a file beside `path`. A CURIE whose prefix it does not
    declare is left for `LinkSet.expand_curies`.

    Raises:
        SourceError: The metadata or a row is malformed, or an unknown column may deny a row.
    """
    text = "\n".join(cells[0][1:] for _, cells in rows[:header_index] if cells[0].startswith("#"))
    metadata = _load_yaml(name, text)
    if path and (metadata_path := _find_metadata_file(path)):
        external = _load_yaml(str(metadata_path), metadata_path.read_bytes())
        curie_map = _parse_metadata(external)[0] | _parse_metadata(metadata)[0]
        metadata = external | metadata | {"curie_map": curie_map}
    return _parse_rows(name, rows[header_index:], metadata, diagnostics)


def is_sssom_json(head: bytes) -> bool:
    return bool(_JSON_FORM.match(head))


def parse_sssom_json(document: Document, diagnostics: Diagnostics) -> Iterator[RawLink]:
    """Like `parse_sssom`, for the JSON form. A line number is the position of a mapping."""
    content: Any = load_json_documents(document.name, document.read_bytes(), "JSON").get(1)
    match content:
        case {"mappings": list(mappings)} if all(isinstance(m, dict) for m in mappings):
            headers = list(dict.fromkeys(key for mapping in mappings for key in mapping))
        case _:
            raise SourceError(document.name, "not valid SSSOM: mappings must be a list of objects")
    cells = [["" if m.get(key) is None else str(m[key]) for key in headers] for m in mappings]
    # The sssom package writes the prefixes as a JSON-LD context.
    context = content.get("@context") if isinstance(content.get("@context"), dict) else {}
    curie_map = {
        prefix: value.get("@id") if isinstance(value, dict) else value
        for prefix, value in context.items()
    }
    rows = list(enumerate([headers, *cells]))
    return _parse_rows(document.name, rows, {"curie_map": curie_map} | content, diagnostics)


def _parse_rows(
    name: str, rows: list[Row], metadata: dict[str, Any], diagnostics: Diagnostics
) -> Iterator[RawLink]:
    """The first of `rows` is the header."""
    declared_prefixes, extension_columns = _parse_metadata(metadata)
    prefixes = STANDARD_PREFIXES | declared_prefixes
    headers = [clean_cell(cell).lower() for cell in rows[0][1]]
    rows = [(line, cells) for line, cells in rows[1:] if cells and not cells[0].startswith("#")]
    check_extra_columns(
        name,
        headers,
        rows,
        lambda header: _STANDARD_COLUMN.fullmatch(header) or header in extension_columns,
        diagnostics,
    )
    for line, cells in rows:
        row = dict(zip(headers, map(clean_cell, cells), strict=False))
        modifier = row.get("predicate_modifier", "").lower()
        if modifier not in ("", "not") or any(cells[len(headers) :]):
            raise SourceError(name, "not valid SSSOM: this row does not fit the header", line)
        subject_id, object_id = row.get("subject_id", ""), row.get("object_id", "")
        predicate_id = row.get("predicate_id", "")
        stated_predicate = expand_curie(predicate_id, prefixes)
        predicate = _choose_predicate(
            is_negative=(stated_predicate == DIFFERENT_FROM) != bool(modifier),
            agreement=parse_confidence(name, row.get("reviewer_agreement", ""), line),
            has_confidence=is_confident(name, row.get("confidence", ""), line),
        )
        if not (subject_id and object_id and predicate_id):
            diagnostics.add("row", repr(" ".join(cells).strip()), line)
        elif (
            stated_predicate not in (*IDENTITY, DIFFERENT_FROM)
            or "sssom:NoTermFound" in (subject_id, object_id)
            or not predicate
        ):
            diagnostics.add("mapping", f"{subject_id} {predicate_id} {object_id}", line)
        else:
            left, right = expand_curie(subject_id, prefixes), expand_curie(object_id, prefixes)
            yield RawLink(line, left, predicate, right)


def _choose_predicate(*, is_negative: bool, agreement: float, has_confidence: bool) -> str | None:
    """Return `SAME_AS`, `DIFFERENT_FROM`, or None for a mapping that is to be skipped.

    Low confidence never allows a link, so it does not cancel a negative mapping.
    """
    if agreement < 0:
        return None if is_negative else DIFFERENT_FROM
    if is_negative:
        return DIFFERENT_FROM
    return SAME_AS if has_confidence and agreement > 0 else None


def _find_metadata_file(path: Path) -> Path | None:
    """External metadata has the name of the table, with the extension of YAML."""
    candidates = (path.with_name(get_stem(path.name) + suffix) for suffix in (".yml", ".yaml"))
    return next(filter(Path.is_file, candidates), None)


def _load_yaml(name: str, text: str | bytes) -> dict[str, Any]:
    import yaml

    try:
        metadata = yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        cause = getattr(error, "problem", error)
        raise SourceError(name, f"not valid SSSOM: the metadata is not YAML: {cause}") from None
    return metadata if isinstance(metadata, dict) else {}


def _parse_metadata(metadata: dict[str, Any]) -> tuple[dict[str, str], set[str]]:
    """Return the `curie_map` and the extension columns."""
    prefixes, extension_columns = {}, set()
    match metadata:
        case {"curie_map": dict(curie_map)}:
            prefixes = {prefix: str(namespace) for prefix, namespace in curie_map.items()}
    match metadata:
        case {"extension_definitions": list(definitions)}:
            extension_columns = {
                str(definition.get("slot_name")).lower()
                for definition in definitions
                if isinstance(definition, dict)
            }
    return prefixes, extension_columns
