"""Validate the metadata that a user gives for an SSSOM mapping set."""

import re
from collections.abc import Mapping

from kgweave.errors import UsageError
from kgweave.rdf.iris import expand_curie, is_iri, strip_brackets

SssomMetadata = dict[str, str | list[str]]

_IRI_KEYS = ("mapping_set_id", "license", "mapping_provider", "issue_tracker")
_TEXT_KEYS = ("mapping_set_title", "mapping_set_description", "mapping_set_version", "comment")
_LIST_KEYS = ("creator_id", "creator_label", "see_also")
_KEYS = (*_IRI_KEYS, *_TEXT_KEYS, *_LIST_KEYS, "publication_date")
_PREFIXES = {"orcid": "https://orcid.org/", "ror": "https://ror.org/"}
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def validate_sssom_metadata(metadata: object) -> SssomMetadata:
    """Return `metadata` with full IRIs, and with a list for each key that may have several values.

    Raises:
        UsageError: A key is unknown, or a value does not have the form that SSSOM requires.
    """
    if not isinstance(metadata, Mapping):
        raise UsageError(f"metadata must be a mapping, got {type(metadata).__name__}")
    result: SssomMetadata = {}
    for key, value in metadata.items():
        if key not in _KEYS:
            raise UsageError(f"a key of metadata must be one of {', '.join(_KEYS)}, got {key!r}")
        values = list(map(str, value if isinstance(value, list | tuple) else [value]))
        if len(values) != 1 and key not in _LIST_KEYS:
            raise UsageError(f"{key} must have one value, got {len(values)}")
        if key in (*_IRI_KEYS, "creator_id", "see_also"):
            values = [expand_curie(strip_brackets(text), _PREFIXES) for text in values]
            if invalid_iris := [text for text in values if not is_iri(text)]:
                raise UsageError(f"{key} must be an IRI, got {invalid_iris[0]!r}")
        if key == "publication_date" and not _DATE.fullmatch(values[0]):
            raise UsageError(f"{key} must have the form YYYY-MM-DD, got {values[0]!r}")
        result[key] = values if key in _LIST_KEYS else values[0]
    return result
