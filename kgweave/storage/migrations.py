"""Upgrade what an earlier format version stored to the current layout, in memory."""

from itertools import combinations
from typing import Any

import numpy as np

from kgweave.storage import schema
from kgweave.utils.arrays import NamedArrays

_NEGATIVE_GROUPS_OF_VERSION_1 = ("synonyms", "numbers", "negation", "homophones")
_SETTINGS_OF_VERSION_3: dict[str, dict[str, Any]] = {
    "embedding": {"relation_dim": None, "norm": 2, "cluster_count": None},
    "integration": {"shared_layer": 0, "validation_fraction": 0.0},
}


def migrate_manifest(stored: dict[str, Any], format_version: int, command: str) -> dict[str, Any]:
    """Version 2 added the contradicted anchors and the intervals of the estimate. Version 3 added
    the duplicates, the effects of the decisions, updates, audits, each source's base and columns,
    and some hyperparameters. Version 4 changed only the stored matcher, which may be a field model.
    """
    if format_version > 2:
        return stored
    stored = stored | {"sources": [s | {"base": "", "columns": []} for s in stored["sources"]]}
    settings = stored["settings"]
    stored["settings"] = settings | {
        key: settings[key] | added
        for key, added in _SETTINGS_OF_VERSION_3.items()
        if key in settings
    }
    if command != "align":
        return stored
    stored = stored | {
        "missing_decisions": [],
        "changed_links": None,
        "duplicates": None,
        "update": None,
        "audit": None,
    }
    if format_version > 1:
        return stored
    estimate = stored["estimate"]
    return stored | {
        "anchors": stored["anchors"] | {"contradicted": 0, "contradicted_example": None},
        "estimate": estimate and estimate | {"precision_interval": None, "recall_interval": None},
    }


def migrate_trace(
    arrays: NamedArrays, content: dict[str, Any], format_version: int
) -> tuple[NamedArrays, dict[str, Any]]:
    """Version 2 added the compared fields, and version 3 the row numbers of tables.

    Version 1 also credited a pair with the conflicts of its competitors. Such a group then showed
    as support, with a phrase that was false of the pair, so its weight is removed.
    """
    if format_version > 2:
        return arrays, content
    arrays, groups = dict(arrays), content["grounds"]
    for index in range(len(content[schema.SOURCES_KEY])):
        arrays[f"{schema.SOURCE_PREFIX.format(index)}row_numbers"] = np.zeros(0, np.int32)
    if format_version > 1:
        return arrays, content
    columns = [index for index, key in enumerate(groups) if key in _NEGATIVE_GROUPS_OF_VERSION_1]
    for source_pair in combinations(range(len(content[schema.SOURCES_KEY])), 2):
        prefix = schema.SOURCE_PAIR_PREFIX.format(*source_pair)
        weights = arrays[f"{prefix}weights"] = arrays[f"{prefix}weights"].copy()
        weights[:, columns] = np.minimum(weights[:, columns], 0)
        arrays[f"{prefix}field_levels"] = np.zeros((len(weights), 0), np.int8)
        arrays[f"{prefix}field_distances"] = np.zeros((len(weights), 0), np.float32)
    return arrays, content | {schema.FIELDS_KEY: []}
