"""How a result differs from the previous one that it updates."""

from dataclasses import dataclass
from typing import NamedTuple

IriTriple = tuple[str, str, str]


@dataclass(frozen=True)
class EntityCounts:
    added: int
    changed: int
    removed: int


@dataclass(frozen=True, kw_only=True)
class Update:
    """The attributes are public, and equal the keys of `manifest.json`."""

    previous_started: str
    entities: list[EntityCounts]
    """For each source. Empty if the previous result has no model to compare them with."""
    refit_reason: str | None
    """Why the model was fitted again, or None if it was carried over."""
    drift: str | None
    """Why the next run should fit it again, if it should."""
    next_cluster: int
    """No earlier result has used this cluster ID or a higher one."""


class ClusterChange(NamedTuple):
    """Some entities of the cluster `previous` are now in `cluster`."""

    change: str
    """It is "merge" if `cluster` has entities of several previous clusters, or "split" if those of
    `previous` are in several. A pair that is both has two rows."""
    previous: int
    cluster: int


class Changes(NamedTuple):
    """The triples are those of `links.nt`, and sorted."""

    added: list[IriTriple]
    removed: list[IriTriple]
    clusters: list[ClusterChange]
