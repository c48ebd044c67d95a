"""Which entities of a source differ from those of an earlier run, and whether its model fits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kgweave.matching.incremental.source_index import identify_entities
from kgweave.preprocessing.profiles import EntityProfiles
from kgweave.records.changes import EntityCounts
from kgweave.records.statistics import Recording
from kgweave.records.trace import SourceSnapshot
from kgweave.utils.arrays import BoolArray, IntArray, find_unsorted, sort_unique

MAX_CHANGED_FRACTION = 0.5
"""If more of a source has changed, a model says little about it."""

_MIN_NEW_PROPERTY_FRACTION = 0.05


class EntityChanges(NamedTuple):
    new_ids: IntArray
    """By earlier entity ID, the current one, or -1 if the entity was removed."""
    old_ids: IntArray
    """By current entity ID, the earlier one, or -1 if the entity was added."""
    is_changed: BoolArray
    """By current entity ID, whether it was added, or a statement from or to it differs."""
    is_fitted: BoolArray
    """By current entity ID, whether it is as it was when the model was fitted."""
    counts: EntityCounts

    @classmethod
    def from_sources(
        cls,
        old_index: Recording,
        old_snapshot: SourceSnapshot,
        profiles: EntityProfiles,
        snapshot: SourceSnapshot,
    ) -> "EntityChanges":
        keys, fingerprints = identify_entities(profiles, snapshot)
        old_ids = find_unsorted(old_index["entity_keys"], keys)
        new_ids = np.full(len(old_snapshot.kinds), -1)
        new_ids[old_ids[old_ids >= 0]] = np.flatnonzero(old_ids >= 0)
        new_ids[old_snapshot.term_ids < 0] = -1
        is_changed = (old_ids < 0) | (old_index["fingerprints"][old_ids] != fingerprints)
        is_changed |= old_snapshot.kinds[old_ids] != snapshot.kinds
        is_changed |= old_snapshot.is_public[old_ids] != snapshot.is_public
        counts = EntityCounts(
            added=int(np.sum(snapshot.is_public & (old_ids < 0))),
            changed=int(np.sum(snapshot.is_public & is_changed & (old_ids >= 0))),
            removed=int(np.sum(old_snapshot.is_public & (new_ids < 0))),
        )
        return cls(
            new_ids, old_ids, is_changed, old_index["is_fitted"][old_ids] & ~is_changed, counts
        )


def describe_drift(
    changes: Sequence[EntityChanges],
    snapshots: Sequence[SourceSnapshot],
    fitted_properties: Sequence[Sequence[str]],
) -> str | None:
    """Return why the model should be fitted again, if it should. Each argument is by source."""
    for source, snapshot, properties in zip(changes, snapshots, fitted_properties, strict=True):
        entity_count, known = snapshot.is_public.sum(), set(properties)
        if (fraction := 1 - source.is_fitted[snapshot.is_public].mean()) > MAX_CHANGED_FRACTION:
            return f"{fraction:.0%} of {snapshot.name} is new or changed since the fit"
        new_paths = [i for i, path in enumerate(snapshot.paths) if path.predicates[-1] not in known]
        rows = snapshot.statements[np.isin(snapshot.statements[:, 1], new_paths)]
        if len(sort_unique(rows[:, 0])) > _MIN_NEW_PROPERTY_FRACTION * entity_count:
            iri = snapshot.paths[np.bincount(rows[:, 1]).argmax()].predicates[-1]
            return f"{snapshot.name} has properties that the model does not know, such as <{iri}>"
    return None
