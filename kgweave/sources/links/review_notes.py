"""What a decisions file of the report says beyond its rows: withdrawals, and an audit."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from urllib.parse import unquote

import orjson

from kgweave.errors import SourceError
from kgweave.rdf.iris import IriPair, sort_pair
from kgweave.sources.links.cells import Row

_NOTES = re.compile(r"#other: kgweave=(\S+)")
"""Percent-encoded JSON, which a spreadsheet leaves in one cell."""


@dataclass(frozen=True)
class Audit:
    """A reviewer's answers on a random sample of the links of one run."""

    started: str
    """Of that run."""
    links: int
    """How many links that run had."""
    correct: int
    wrong: int
    unsure: int
    precision: float
    precision_interval: tuple[float, float]
    """The bounds of a 95% interval."""


@dataclass(frozen=True)
class ReviewNotes:
    withdrawn: list[IriPair] = field(default_factory=list)
    """The pairs whose earlier decision no longer holds, each in ascending order."""
    audit: Audit | None = None


def parse_review_notes(name: str, rows: list[Row]) -> ReviewNotes:
    for line, cells in rows:
        if cells and (match := _NOTES.match(cells[0])):
            try:
                content = orjson.loads(unquote(match[1]))
                return ReviewNotes(
                    [sort_pair(str(left), str(right)) for left, right in content["withdrawn"]],
                    _parse_audit(content["audit"]) if content["audit"] else None,
                )
            except (KeyError, TypeError, ValueError):
                cause = "the line #other is not as the report saved it; save the decisions again"
                raise SourceError(name, cause, line) from None
    return ReviewNotes()


def _parse_audit(content: dict[str, Any]) -> Audit:
    lower, upper = map(float, content["precision_interval"])
    return Audit(
        started=datetime.fromisoformat(content["started"]).isoformat(),
        **{key: int(content[key]) for key in ("links", "correct", "wrong", "unsure")},
        precision=float(content["precision"]),
        precision_interval=(lower, upper),
    )
