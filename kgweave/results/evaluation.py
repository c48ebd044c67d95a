"""The results of `evaluate`."""

from dataclasses import astuple, dataclass, field
from typing import Any

from kgweave.evaluation.metrics import (
    AlignmentMetrics,
    FactMetrics,
    IntegrationMetrics,
    LinkMetrics,
    ModelMetrics,
    RankMetrics,
)
from kgweave.rdf.names import NameIndex
from kgweave.results import json_schema
from kgweave.results.base import PublicResult
from kgweave.review.link_errors import LinkError
from kgweave.utils.text import format_count, format_table

_RANK_HEADINGS = ("MR", "MRR", "Hits@1", "Hits@3", "Hits@10")
_GROUP_TITLES = {"all": "all", "type": "rdf:type", "other": "other"}
_RANKING_TITLES = {
    "all": "all",
    "stated": "stated by another source",
    "unstated": "stated by no source",
    "model_only": "all, by the model alone",
    "copy_only": "all, by copying alone",
}


class Evaluation(ModelMetrics, PublicResult):
    """How well a result of `embed` predicts test triples."""

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return json_schema.MODEL_EVALUATION.encode(self)

    def summary(self) -> str:
        """Return the lines that the command prints."""
        ranked_count = self.groups["all"].triples
        lines = [f"Ranked {ranked_count:,} of {format_count(self.triples, 'test triple')}"]
        if self.unseen:
            lines.append(
                f"Left out {self.unseen:,} with an entity or relation unseen in training "
                f"({format_count(self.unseen_entities, 'unseen entity', 'unseen entities')})"
            )
        if self.not_facts:
            lines.append(f"Left out {self.not_facts:,} with a literal or an axiom")
        if self.in_training:
            lines.append(f"The model was trained on {self.in_training:,} of the ranked triples")
        groups = self.groups if len(self.groups) > 2 else {"all": self.groups["all"]}
        ranking = [["Ranking", "", "Triples", *_RANK_HEADINGS]]
        classification = [
            ["Classification", "Accuracy", "Precision", "Recall", "FPR", "Refuted in top 10"]
        ]
        for key, group in groups.items():
            title = _GROUP_TITLES[key]
            ranking.append(
                [title, "filtered", f"{group.triples:,}", *_format_ranks(group.filtered)]
            )
            ranking.append(["", "raw", "", *_format_ranks(group.raw)])
            fractions = *astuple(group.classification)[1:], group.refuted
            classification.append([title, *(_format_fraction(value, 3) for value in fractions)])
        lines += ["", *format_table(ranking, "<<>>>>>>")]
        return "\n".join([*lines, "", *format_table(classification, "<>>>>>")])


class LinkEvaluation(IntegrationMetrics, PublicResult):
    """How close a result of `integrate` puts the two entities of each test link."""

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return json_schema.INTEGRATION_EVALUATION.encode(self)

    def summary(self) -> str:
        """Return the lines that the command prints."""
        ranked_count = self.links - self.unknown
        lines = [f"Ranked {ranked_count:,} of {format_count(self.links, 'test link')}, both ways"]
        if self.unknown:
            lines.append(f"Left out {self.unknown:,} whose ends are not in two of the spaces")
        if self.in_training:
            lines.append(f"The anchors state or imply {self.in_training:,} of the ranked links")
        rows = [
            ["From", "To", "Links", *_RANK_HEADINGS],
            ["all", "", "", *_format_ranks(self.ranks)],
        ]
        rows += [
            [item.source, item.target, f"{item.links:,}", *_format_ranks(item.ranks)]
            for item in self.directions
        ]
        return "\n".join([*lines, "", *format_table(rows, "<<>>>>>>")])


@dataclass(frozen=True)
class AlignmentEvaluation(AlignmentMetrics):
    """How the links of `align` or `dedupe` compare with a reference."""

    errors: list[LinkError] | None = field(repr=False)
    """The false links and then the missed ones, or None unless they were asked for."""
    names: NameIndex = field(repr=False, compare=False)

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        content = json_schema.ALIGNMENT_EVALUATION.encode(self)
        if self.errors is not None:
            content[json_schema.LINK_ERRORS_KEY] = list(
                map(json_schema.LINK_ERROR.encode, self.errors)
            )
        return content

    def summary(self) -> str:
        """Return the lines that the command prints."""
        lines = [f"The reference has {format_count(self.reference, 'link')}"]
        if self.given:
            lines.append(f"Left out {self.given:,} that the run was given")
        if self.unknown:
            lines.append(f"Counted {self.unknown:,} as missed that name an IRI which no source has")
        rows = [
            ["", "Links", "Right", "Precision", "Recall", "F1"],
            ["With an end in the reference", *_format_link_metrics(self)],
            ["All, if the reference is complete", *_format_link_metrics(self.all_links)],
        ]
        lines += ["", *format_table(rows, "<>>>>>")]
        for error in self.errors or ():
            subject, target = map(self.names.format_with_label, (error.subject, error.object))
            lines += ["", f"{error.kind.title()}: {subject} and {target}"]
            lines.append(f"  {self.names.shorten_text(error.reason)}")
        return "\n".join(lines)


@dataclass(frozen=True)
class FactEvaluation:
    """How well a result of `align` predicts test triples."""

    sources: list[FactMetrics]

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return json_schema.FACT_EVALUATION.encode(self)

    def summary(self) -> str:
        """Return the lines that the command prints."""
        lines = []
        for item in self.sources:
            ranked_count, total = (
                item.rankings["all"].triples,
                format_count(item.triples, "test triple"),
            )
            lines += ["", f"Ranked {ranked_count:,} of {total} among the entities of {item.source}"]
            if item.in_training:
                lines.append(f"Left out {item.in_training:,} that the source has")
            rows = [["Filtered ranks", "", "Triples", *_RANK_HEADINGS]]
            for key, ranks in item.rankings.items():
                rows.append(
                    [_RANKING_TITLES[key], "tail", f"{ranks.triples:,}", *_format_ranks(ranks.tail)]
                )
                rows.append(["", "head", "", *_format_ranks(ranks.head)])
            lines += ["", *format_table(rows, "<<>>>>>>")]
        return "\n".join(lines[1:])


def _format_ranks(metrics: RankMetrics) -> list[str]:
    return [f"{metrics.mr:,.1f}", *(_format_fraction(value, 3) for value in astuple(metrics)[1:])]


def _format_link_metrics(metrics: LinkMetrics) -> list[str]:
    fractions = (_format_fraction(v, 4) for v in (metrics.precision, metrics.recall, metrics.f1))
    return [f"{metrics.links:,}", f"{metrics.right:,}", *fractions]


def _format_fraction(value: float | None, decimals: int) -> str:
    return "-" if value is None else f"{value:.{decimals}f}"
