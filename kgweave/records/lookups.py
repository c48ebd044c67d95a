"""The items that `predict` and `similar` return."""

from typing import NamedTuple


class Prediction(NamedTuple):
    subject: str
    predicate: str
    object: str
    score: float
    """Higher is more plausible. Scores are comparable only within one query."""
    label: str
    """The label of the predicted entity."""
    refuted_by: str | None
    """An axiom that the triple violates."""


class PredictedFact(NamedTuple):
    """A triple that one source of `align` lacks, in the IRIs of that source."""

    subject: str
    predicate: str
    object: str
    probability: float
    label: str
    """The label of the predicted entity."""
    refuted_by: str | None
    """An axiom that the triple violates."""
    stated_by: tuple[str, ...]
    """The other sources that state the triple in their own IRIs. Empty if the model inferred it."""


class Neighbor(NamedTuple):
    iri: str
    label: str
    similarity: float
    """The cosine similarity to the query entity."""
    source: str
    """The name of the graph or space that has the entity."""
