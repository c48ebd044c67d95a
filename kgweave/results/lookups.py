"""The results of `predict` and `similar`. Both list the best item first."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from kgweave.rdf.names import NameIndex
from kgweave.records.lookups import Neighbor, PredictedFact, Prediction
from kgweave.results import json_schema
from kgweave.results.base import ResultList
from kgweave.storage.exports import export_predictions
from kgweave.utils.files import FilePath
from kgweave.utils.text import format_count, format_table

if TYPE_CHECKING:
    import pandas

T = TypeVar("T")

_MAX_LISTED_FACTS = 10


class _RankedList(ResultList[T]):
    def to_pandas(self) -> "pandas.DataFrame":
        """Return a data frame with one row per item."""
        import pandas

        return pandas.DataFrame(self.as_dicts())


@dataclass(frozen=True, repr=False)
class Neighbours(_RankedList[Neighbor]):
    """The nearest neighbors of the entity `iri`."""

    item_schema = json_schema.NEIGHBOR

    iri: str

    def summary(self) -> str:
        """Return the lines that the command prints."""
        names, has_several_sources = self.names, len({neighbor.source for neighbor in self}) > 1
        rows = [
            [
                f"{similarity:.3f}",
                names.shorten_iri(iri),
                label,
                source if has_several_sources else "",
            ]
            for iri, label, similarity, source in self
        ]
        title = f"Nearest to {names.shorten_iri(self.iri)} ({names.get_label(self.iri)})"
        return "\n".join([" ".join(title.split()), *format_table(rows, "><<<")])


@dataclass(frozen=True, repr=False)
class Predictions(_RankedList[Prediction]):
    """The most plausible new triples that match `pattern`."""

    item_schema = json_schema.PREDICTION

    pattern: tuple[str | None, str, str | None]
    """Subject, predicate and object. The predicted term is None."""
    why_none: str | None
    """An explanation for the user if there are no predictions."""

    def summary(self) -> str:
        """Return the lines that the command prints."""
        names, predicted_position = self.names, self.pattern.index(None)
        title = _format_pattern(names, self.pattern)
        if self.why_none:
            return f"{title}\nNo predictions: {names.shorten_text(self.why_none)}"
        rows = [
            [
                f"{prediction.score:.3f}",
                names.shorten_iri(prediction[:3][predicted_position]),
                prediction.label,
                _describe_refutation(names, prediction.refuted_by),
            ]
            for prediction in self
        ]
        return "\n".join([title, *format_table(rows, "><<<")])

    def save(self, file: FilePath) -> None:
        """Write the predictions that are not refuted as RDF, each with its rank and score."""
        export_predictions(file, self)


@dataclass(frozen=True, repr=False)
class PredictedFacts(_RankedList[PredictedFact]):
    """The most probable triples that one source of `align` lacks."""

    item_schema = json_schema.PREDICTED_FACT

    source: str
    pattern: tuple[str | None, str, str | None] | None
    """As for `Predictions`, or None if these are all the likely facts of `source`."""
    why_none: str | None
    """An explanation for the user if there are no predictions."""

    def summary(self) -> str:
        """Return the lines that the command prints."""
        names, facts = self.names, self.items
        if self.pattern:
            title, positions = _format_pattern(names, self.pattern), [self.pattern.index(None)]
        else:
            stated_count = sum(bool(fact.stated_by) for fact in facts)
            title = (
                f"{format_count(len(facts), 'likely new fact')} for {self.source}: "
                f"{stated_count:,} stated elsewhere, {len(facts) - stated_count:,} inferred"
            )
            facts, positions = facts[:_MAX_LISTED_FACTS], [0, 1, 2]
        if self.why_none:
            return f"{title}\nNo predictions: {names.shorten_text(self.why_none)}"
        rows = [
            [
                f"{fact.probability:.3f}",
                " ".join(names.shorten_iri(fact[:3][position]) for position in positions),
                fact.label,
                f"stated by {', '.join(fact.stated_by)}" if fact.stated_by else "inferred",
                _describe_refutation(names, fact.refuted_by),
            ]
            for fact in facts
        ]
        return "\n".join([title, *format_table(rows, "><<<<")])

    def save(self, file: FilePath) -> None:
        """Write the facts that are not refuted as RDF, each with its probability and sources."""
        export_predictions(file, self)


def _format_pattern(names: NameIndex, pattern: tuple[str | None, str, str | None]) -> str:
    return " ".join("?" if term is None else names.shorten_iri(term) for term in pattern)


def _describe_refutation(names: NameIndex, axiom: str | None) -> str:
    return f"breaks {names.shorten_text(axiom)}" if axiom else ""
