"""The result of `explain`."""

from kgweave.results import json_schema
from kgweave.results.base import ResultList
from kgweave.review.explanation import PairExplanation, Reason

_SIGN_BY_SECTION = {"For": 1, "Against": -1, "No weight": 0}
_TRIPLE_INDENT = " " * 11


class Explanation(ResultList[PairExplanation]):
    """One item for the two entities that were named, or for one entity and each other source."""

    item_schema = json_schema.PAIR_EXPLANATION

    def __repr__(self) -> str:
        return self.summary()

    def summary(self) -> str:
        """Return the lines that the command prints."""
        return "\n\n\n".join("\n".join(self._format_pair(pair)) for pair in self)

    def _format_pair(self, pair: PairExplanation) -> list[str]:
        names = self.names
        lines = [
            names.format_with_label(pair.subject),
            names.format_with_label(pair.object) if pair.object else f"In {pair.source}",
            names.shorten_text(pair.verdict),
        ]
        for title, sign in _SIGN_BY_SECTION.items():
            if reasons := [r for r in pair.reasons if (r.weight > 0) - (r.weight < 0) == sign]:
                lines += ["", title if pair.log_odds is not None else "What the sources say"]
            for reason in sorted(reasons, key=lambda reason: -abs(reason.weight)):
                lines += self._format_reason(reason)
        if pair.log_odds is not None:
            prior = pair.log_odds - sum(reason.weight for reason in pair.reasons)
            total = f"Log-odds before rivals: {pair.log_odds:+.1f}, from a start of {prior:+.1f}"
            lines += ["", total]
            if not pair.rivals:
                lines.append("Neither had another candidate")
        for competitor in pair.rivals:
            relation = "Best other candidate for"
            if competitor.is_linked:
                relation = "Also linked to" if pair.is_linked else "Linked instead to"
            lines.append(
                f"{relation} {names.shorten_iri(competitor.of)}: "
                f"{names.format_with_label(competitor.iri)}, "
                f"with confidence {competitor.confidence:.2f}"
            )
        return lines

    def _format_reason(self, reason: Reason) -> list[str]:
        weight = f"{reason.weight:+5.1f}" if reason.weight else " " * 5
        details = [" ".join(map(self.names.shorten_term, triple)) for triple in reason.triples]
        if reason.more:
            details.append(f"and {reason.more:,} more")
        return [f"  {weight}  {reason.phrase}", *(_TRIPLE_INDENT + line for line in details)]
