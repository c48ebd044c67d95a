"""Evaluation metrics. The attributes are public, and equal the keys of `evaluate --json`."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from kgweave.utils.arrays import BoolArray, FloatArray


def compute_fraction(flags: BoolArray) -> float | None:
    """Return the fraction of true values, or None if `flags` is empty."""
    return float(flags.mean()) if flags.size else None


@dataclass(frozen=True)
class RankMetrics:
    mr: float
    mrr: float
    hits_at_1: float
    hits_at_3: float
    hits_at_10: float

    @classmethod
    def from_ranks(cls, ranks: FloatArray) -> Self:
        """`ranks` start at 1, and may have any shape."""
        values = ranks, 1 / ranks, ranks <= 1, ranks <= 3, ranks <= 10
        return cls(*(float(np.mean(value)) for value in values))


@dataclass(frozen=True)
class ClassificationMetrics:
    """A metric is None if its denominator is 0."""

    negatives: int
    accuracy: float | None
    precision: float | None
    recall: float | None
    fpr: float | None

    @classmethod
    def from_predictions(cls, predictions: BoolArray, labels: BoolArray) -> Self:
        return cls(
            negatives=int((~labels).sum()),
            accuracy=compute_fraction(predictions == labels),
            precision=compute_fraction(labels[predictions]),
            recall=compute_fraction(predictions[labels]),
            fpr=compute_fraction(predictions[~labels]),
        )


@dataclass(frozen=True)
class TripleMetrics:
    """The metrics on one group of test triples."""

    triples: int
    raw: RankMetrics
    filtered: RankMetrics
    classification: ClassificationMetrics
    refuted: float | None
    """The fraction of the top 10 predictions that the ontology refutes, in answerable queries."""
    unanswerable: float
    """The fraction of the queries for which the ontology refutes every prediction."""


@dataclass(frozen=True)
class ModelMetrics:
    """How well an embedding model predicts test triples."""

    triples: int
    unseen: int
    """Triples that were not ranked, because training lacked one of their terms."""
    unseen_entities: int
    not_facts: int
    """Triples that were not ranked, because they are axioms or have a literal."""
    in_training: int
    """Triples that were ranked although the model was trained on them."""
    groups: dict[str, TripleMetrics]
    """For "all", "type" and "other", if the test has triples in that group."""


@dataclass(frozen=True)
class DirectionMetrics:
    """The ranks of the counterparts of one space's entities, among all entities of another."""

    source: str
    target: str
    links: int
    ranks: RankMetrics


@dataclass(frozen=True)
class IntegrationMetrics:
    """How close an integration puts the two entities of each test link."""

    links: int
    unknown: int
    """Links that were not ranked, because they do not join two of the spaces."""
    in_training: int
    """Links that were ranked although the anchors state or imply them."""
    ranks: RankMetrics
    """Over both directions of all links."""
    directions: list[DirectionMetrics]


@dataclass(frozen=True)
class LinkMetrics:
    links: int
    right: int
    """The number of correct links."""
    precision: float | None
    """None if there is no link."""
    recall: float
    f1: float

    @classmethod
    def from_counts(cls, link_count: int, correct_count: int, recall: float) -> Self:
        precision = correct_count / link_count if link_count else None
        f1 = 2 * precision * recall / (precision + recall) if precision else 0.0
        return cls(link_count, correct_count, precision, recall, f1)


@dataclass(frozen=True)
class AlignmentMetrics(LinkMetrics):
    """The metrics of those links of `align` that have an entity in the reference."""

    reference: int
    given: int
    """Reference links that the run had as anchors or decisions. They do not count."""
    unknown: int
    """Reference links with an IRI that no source has. They count as missed."""
    all_links: LinkMetrics
    """The metrics if the reference is complete, so that every other link is wrong."""


class LinkComparison(NamedTuple):
    metrics: AlignmentMetrics
    false_links: list[tuple[str, str]]
    """Sorted, as is `missed_links`."""
    missed_links: list[tuple[str, str]]


@dataclass(frozen=True)
class FactRanks:
    """The filtered ranks of some test triples, among the entities of one source."""

    triples: int
    head: RankMetrics
    tail: RankMetrics


@dataclass(frozen=True)
class FactMetrics:
    """How well `align` predicts the test triples that are about one source."""

    source: str
    triples: int
    """All test triples, including those with a literal or a term that the source lacks."""
    in_training: int
    """Those that the source has already. They are not ranked."""
    rankings: dict[str, FactRanks]
    """`all`, and its parts `stated` (by another source) and `unstated` unless they are empty. Then
    all triples again, ranked by one kind of evidence: `model_only` and `copy_only`.
    """
