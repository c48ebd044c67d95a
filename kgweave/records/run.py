"""What a run read and did. The attributes are public, and equal the keys of `manifest.json`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kgweave.records.changes import Update
from kgweave.sources.links.review_notes import Audit


@dataclass(frozen=True)
class InputRecord:
    name: str
    """As the user gave it."""
    path: str
    """The absolute path of the file or directory. Empty for other inputs."""
    sha256: str
    triples: int
    notes: list[str] = field(default_factory=list, kw_only=True)
    """The reader's diagnostics, as text."""


@dataclass(frozen=True)
class SourceRecord(InputRecord):
    entities: int
    base: str = field(default="", kw_only=True)
    """The base of its relative IRIs and IDs. Empty for vectors, and before format version 3."""
    columns: list[str] = field(default_factory=list, kw_only=True)
    """For a table, the IRIs of its columns."""


@dataclass(frozen=True, kw_only=True)
class Run:
    started: str
    """In ISO 8601 and UTC."""
    sources: list[SourceRecord]
    anchor_files: list[InputRecord] = field(default_factory=list)
    ontology_files: list[InputRecord] = field(default_factory=list)
    valid_files: list[InputRecord] = field(default_factory=list)
    space_files: list[InputRecord] = field(default_factory=list)
    settings: dict[str, Any]
    """Under their stored names."""
    seconds: dict[str, float]
    """The duration of each stage."""
    resumed: list[str] = field(default_factory=list)
    """The steps that were restored from the checkpoints of an interrupted run."""

    @property
    def inputs(self) -> list[InputRecord]:
        return [
            *self.sources,
            *self.anchor_files,
            *self.ontology_files,
            *self.valid_files,
            *self.space_files,
        ]

    @property
    def input_paths(self) -> list[Path]:
        return [Path(record.path) for record in self.inputs if record.path]


@dataclass(frozen=True)
class AnchorCounts:
    """How many links between sources were known before matching, and which were problematic."""

    stated: int
    shared_iris: int
    equal_keys: int
    unknown: int
    """Links in anchor files with an IRI that no source has."""
    unknown_example: str | None
    ambiguous: int
    """Clusters of stated links that have several entities of one source."""
    ambiguous_example: str | None
    denied: int
    """Anchors that were ignored, because their entities are also declared different."""
    denied_example: list[str] | None
    refuted: int
    """Anchors that were used although they violate an axiom."""
    refuted_example: list[str] | None
    contradicted: int
    """Links from a key or an outside IRI that were dropped, because identifying values conflict."""
    contradicted_example: list[str] | None


MIN_ANCHORS_FOR_ESTIMATE = 25
"""With fewer stated anchors, none is held out."""


@dataclass(frozen=True)
class Estimate:
    """The precision and recall of the matcher on held-out anchors."""

    held_out: int
    precision: float | None
    """None if no held-out entity was linked."""
    recall: float
    precision_interval: tuple[float, float] | None
    """The bounds of a 95% interval, as is `recall_interval`. None in format version 1."""
    recall_interval: tuple[float, float] | None


@dataclass(frozen=True)
class ChangedLinks:
    """How the links of the entities that were not reviewed differ from those without decisions."""

    added: int
    removed: int


@dataclass(frozen=True, kw_only=True)
class AlignRun(Run):
    """A run of `align`, `dedupe` or `link`."""

    command: str
    axioms: int
    anchors: AnchorCounts
    estimate: Estimate | None
    accepted: int
    """The number of accepted review decisions that applied."""
    rejected: int
    unused_decisions: list[list[str]]
    missing_decisions: list[list[str]]
    """Those of `unused_decisions` with an IRI that no source has."""
    changed_links: ChangedLinks | None
    """None without decisions, and before format version 3."""
    duplicates: list[int] | None
    """For each source, how many of its entities are further copies of one in their cluster. None
    if the run did not look for them."""
    update: Update | None = None
    """None unless the run had a previous result."""
    audit: Audit | None = None
    """Of an earlier run. None unless a decisions file had one."""


@dataclass(frozen=True, kw_only=True)
class EmbedRun(Run):
    axioms: int
    facts: int
    """The number of triples between two entities, which are the training data."""
    violations: int
    """The number of those triples that the ontology refutes."""
    without_facts: int
    """The number of entities that have no such triple, and therefore no vector."""
    checks: list[dict[str, float]]
    """The `epoch` and the filtered `mrr` of each validation."""


@dataclass(frozen=True, kw_only=True)
class IntegrateRun(Run):
    anchors: list[int]
    """For each space, the number of its entities that have an anchor."""
    unused_anchors: int
    """The number of links that do not join two of the spaces."""
    unused_example: list[str]
    skipped_keys: dict[str, list[Any]]
    """For each space with keys that are not IRIs: their number, and an example."""
