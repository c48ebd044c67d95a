"""Explain from the match trace why two entities were linked, or why not.

The attributes of the records are public, and equal the keys of `explain --json`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from kgweave.rdf.iris import sort_pair
from kgweave.rdf.names import NameIndex
from kgweave.rdf.terms import format_term
from kgweave.records.feature_groups import STORED_GROUPS
from kgweave.records.pairs import EntityRef, Pairs
from kgweave.records.trace import (
    ConstraintViolation,
    LinkProvenance,
    MatchTrace,
    PropertyCategory,
    SourceSnapshot,
)
from kgweave.review.competitors import find_best_competitors
from kgweave.review.fields import list_distances, select_fields
from kgweave.review.statements import (
    AGREEMENTS_BY_GROUP,
    NAMES,
    OTHER_VALUES,
    SAME_VALUES,
    StatementAgreement,
    compare_statements,
    compute_phrase_numbers,
)

_MAX_TRIPLES = 4
_MIN_WEIGHT = 0.05
_LINK_VERDICTS = {
    LinkProvenance.ANCHOR: "Linked by an anchor, a shared IRI or an equal key, and so not weighed.",
    LinkProvenance.REVIEW: "Linked, because you accepted the link.",
    LinkProvenance.BEST_CANDIDATE: "Given as a best candidate only, with confidence {:.2f}.",
    LinkProvenance.MATCHER: "Linked, with confidence {:.2f}.",
}
SHARED_PHRASES = {
    "implied": "Linked through other members of their cluster.",
    "unscored": "neither was among the other's likeliest candidates",
    "inconsistent": (
        "with the surer links, it would join unlike entities, break an axiom, "
        "or imply a rejected link"
    ),
}
"""The report shows these too, as it does `VIOLATION_CAUSES`."""
VIOLATION_CAUSES = {
    ConstraintViolation.KIND: "they are of different kinds, such as a class and an individual",
    ConstraintViolation.DIFFERENT: "they are declared different",
    ConstraintViolation.DISJOINT: "they are in disjoint classes",
    ConstraintViolation.RELATED: "one is declared narrower than the other, or its inverse",
    ConstraintViolation.VALUE: "they have different values of a functional property",
    ConstraintViolation.VOCABULARY: (
        "they are different IRIs of one vocabulary that no source describes"
    ),
    ConstraintViolation.REQUIRED: "they differ in a property that the specification requires",
    ConstraintViolation.CLASS: "one is in none of the classes that the specification names",
    ConstraintViolation.TARGET: (
        "a functional property leads from them to things that cannot be the same"
    ),
}
_STATEMENT_SECTIONS = {
    "Names": NAMES,
    "Classes": [StatementAgreement.TYPE],
    "Values in common": SAME_VALUES,
    "Other values": OTHER_VALUES,
    "Matched neighbours in common": [StatementAgreement.SAME_NEIGHBOR],
    "Other matched neighbours": [StatementAgreement.OTHER_NEIGHBOR],
}


@dataclass(frozen=True)
class Reason:
    """The contribution of one feature group, with the relevant statements."""

    ground: str
    """The key of the feature group."""
    phrase: str
    weight: float
    """The log-odds that the group adds to those of the preceding groups."""
    triples: list[list[str]]
    """Terms in N-Triples syntax. A predicate may be a property path."""
    more: int
    """The number of further values or neighbors that `triples` omits."""


@dataclass(frozen=True)
class Competitor:
    """The link or the best other candidate of one of the two entities."""

    of: str
    """The IRI of that entity."""
    iri: str
    confidence: float
    is_linked: bool


@dataclass(frozen=True)
class PairExplanation:
    subject: str
    object: str | None
    """None if the subject has no candidate in `source`."""
    source: str
    """The name of the object's source."""
    is_linked: bool
    verdict: str
    confidence: float | None
    """None if the pair was not scored."""
    log_odds: float | None
    """The prior log-odds plus the weights of all reasons, before competitors are considered."""
    reasons: list[Reason]
    rivals: list[Competitor]


def explain_pair(
    trace: MatchTrace, names: NameIndex, subject: EntityRef, other: EntityRef
) -> PairExplanation:
    """Explain two entities of different sources, or of the only source."""
    return _PairExplainer(trace, names, subject, other).build_explanation()


def explain_best_candidate(
    trace: MatchTrace, names: NameIndex, subject: EntityRef, source: int
) -> PairExplanation:
    """Explain the link of `subject` to `source`, or else its best candidate there."""
    side, is_one_source = int(subject.source > source), subject.source == source
    pair_trace = trace.source_pairs[min(subject.source, source), max(subject.source, source)]
    candidates = pair_trace.candidates
    query = Pairs(np.array([subject.entity]), np.array([-1]))
    for pairs, scores in (
        (pair_trace.links, pair_trace.link_confidence - ~pair_trace.is_asserted),
        (candidates.pairs, candidates.confidence),
        (candidates.excluded_pairs, candidates.constraint_violations),
    ):
        _, (partner,) = find_best_competitors(
            query.flipped if side else query, pairs, scores, side, is_one_source=is_one_source
        )
        if partner >= 0:
            return explain_pair(trace, names, subject, EntityRef(source, int(partner)))
    return PairExplanation(
        subject=trace.get_iri(subject),
        object=None,
        source=trace.snapshots[source].name,
        is_linked=False,
        verdict="Not linked: nothing there that is still unlinked has enough in common with it.",
        confidence=None,
        log_odds=None,
        reasons=[],
        rivals=[],
    )


class _PairExplainer:
    """Side 0 is the entity of the earlier source, whichever of the two is the subject."""

    def __init__(
        self, trace: MatchTrace, names: NameIndex, subject: EntityRef, other: EntityRef
    ) -> None:
        self._names = names
        self._trace, self._subject, self._other = trace, subject, other
        self._refs = left, right = min(subject, other), max(subject, other)
        self._is_one_source = left.source == right.source
        self._iris = trace.get_iri(left), trace.get_iri(right)
        self._pair = Pairs(np.array([left.entity]), np.array([right.entity]))
        self._pair_trace = trace.source_pairs[left.source, right.source]
        self._candidates = self._pair_trace.candidates
        self._sides = compare_statements(
            trace, (left.source, right.source), self._pair, _MAX_TRIPLES
        )

    def build_explanation(self) -> PairExplanation:
        candidates, pair_trace = self._candidates, self._pair_trace
        row, link_index = self._find_pair(candidates.pairs), self._find_pair(pair_trace.links)
        confidence = None if row is None else float(candidates.confidence[row])
        competitors = [c for side in (0, 1) if (c := self._find_competitor(side))]
        is_implied = link_index is None and self._is_in_one_cluster(competitors)
        if is_implied:
            verdict = SHARED_PHRASES["implied"]
        elif link_index is None:
            verdict = f"Not linked: {self._explain_missing_link(confidence, competitors)}."
        else:
            is_below_threshold = (confidence or 0) < self._trace.threshold
            confidence = float(pair_trace.link_confidence[link_index])
            provenance = pair_trace.link_provenance[link_index]
            verdict = _LINK_VERDICTS[provenance].format(confidence)
            if provenance == LinkProvenance.MATCHER and is_below_threshold:
                has_third_source = len(self._trace.sources) > 2
                others = "their links to a third source" if has_third_source else "other links"
                verdict += f" The link follows from {others}."
        return PairExplanation(
            subject=self._trace.get_iri(self._subject),
            object=self._trace.get_iri(self._other),
            source=self._trace.snapshots[self._other.source].name,
            is_linked=is_implied or link_index is not None,
            verdict=verdict,
            confidence=confidence,
            log_odds=None if row is None else float(candidates.log_odds[row]),
            reasons=list(self._list_statements() if row is None else self._list_reasons(row)),
            rivals=competitors,
        )

    def _is_in_one_cluster(self, competitors: list[Competitor]) -> bool:
        if sum(competitor.is_linked for competitor in competitors) < 2:
            return False
        left, right = (self._trace.cluster_labels[source][entity] for source, entity in self._refs)
        return bool(left == right)

    def _find_pair(self, pairs: Pairs) -> int | None:
        indices = np.flatnonzero(pairs.to_keys() == self._pair.to_keys())
        return int(indices[0]) if len(indices) else None

    def _explain_missing_link(self, confidence: float | None, competitors: list[Competitor]) -> str:
        trace, threshold = self._trace, self._trace.threshold
        if self._find_pair(self._pair_trace.rejected_pairs) is not None:
            return "you rejected the link"
        if trace.decisions.get(sort_pair(*self._iris)):
            return "you accepted the link, but it goes against a rejection, or joins unlike things"
        if any(ref.entity in trace.sources[ref.source].ambiguous_entities for ref in self._refs):
            return (
                "anchors join one of them to several entities of one source, so nothing is derived"
            )
        if len(set(map(trace.get_kind, self._refs))) > 1:
            return VIOLATION_CAUSES[ConstraintViolation.KIND]
        if (index := self._find_pair(self._candidates.excluded_pairs)) is not None:
            return VIOLATION_CAUSES[self._candidates.constraint_violations[index]]
        other_links = [
            f"<{competitor.of}> is named in both sources, and so its own counterpart"
            if competitor.of == competitor.iri
            else f"<{competitor.of}> is linked to <{competitor.iri}>"
            for competitor in competitors
            if competitor.is_linked and not self._is_one_source
        ]
        if confidence is None:
            return "; ".join([*other_links, SHARED_PHRASES["unscored"]])
        if confidence < (threshold or 1):
            cause = f"the confidence is {np.floor(confidence * 100) / 100:.2f}"
            if threshold:
                cause += f", and {threshold:g} is needed"
            return "; ".join([cause, *other_links])
        if self._is_one_source or not other_links:
            return SHARED_PHRASES["inconsistent"]
        return "; ".join(other_links)

    def _find_competitor(self, side: int) -> Competitor | None:
        pair_trace, is_asserted = self._pair_trace, self._pair_trace.is_asserted
        for pairs, scores, is_linked in (
            (pair_trace.links.take(is_asserted), pair_trace.link_confidence[is_asserted], True),
            (self._candidates.pairs, self._candidates.confidence, False),
        ):
            (best,), (partner,) = find_best_competitors(
                self._pair, pairs, scores, side, is_one_source=self._is_one_source
            )
            if best >= 0:
                iri = self._trace.get_iri(EntityRef(self._refs[1 - side].source, partner))
                return Competitor(self._iris[side], iri, float(scores[best]), is_linked)
        return None

    def _list_reasons(self, row: int) -> Iterator[Reason]:
        """Yield the feature groups of a scored pair. Only "vitals" repeats earlier statements."""
        listed: set[StatementAgreement] = set()
        for column, group in enumerate(self._trace.feature_groups):
            weight = float(self._candidates.attributions[row, column])
            weight = round(weight, 2) if abs(weight) >= _MIN_WEIGHT else 0
            if group in ("agreements", "conflicts"):
                yield from self._explain_fields(row, group, weight)
                continue
            agreements = AGREEMENTS_BY_GROUP.get(group, [])
            triples, omitted_count = self._select_triples(
                [a for a in agreements if a not in listed or group == "vitals"]
            )
            if weight or (group == "names" and triples):
                listed.update(agreements)
                similarities = self._candidates.similarities[[row], column]
                numbers = compute_phrase_numbers(group, similarities, self._sides)
                phrase = STORED_GROUPS[group].phrase
                if weight > 0 and not numbers[0]:  # the support is from uncertain matches or IRIs
                    phrase = phrase.removesuffix(": {}")
                yield Reason(group, phrase.format(numbers[0]), weight, triples, omitted_count)

    def _explain_fields(self, row: int, group: str, weight: float) -> Iterator[Reason]:
        """Yield the attributes that agree or that conflict, if there are any, with distances."""
        field_trace = self._candidates.fields
        if not (indices := select_fields(field_trace, row, group)):
            return
        phrase = STORED_GROUPS[group].phrase
        if distances := list(list_distances(field_trace, row, indices, self._names)):
            phrase += f" ({'; '.join(distances)})"
        triples, omitted_count = list[list[str]](), 0
        for index, side in product(indices, (0, 1)):
            field = field_trace.fields[index]
            paths = field.right_paths if side else field.left_paths
            snapshot = self._trace.snapshots[self._refs[side].source]
            rows = [
                (path_id, target)
                for path_id, target in snapshot.list_statements(self._refs[side].entity)
                if snapshot.paths[path_id].category != PropertyCategory.INVERSE_EDGE
                and " ".join(snapshot.paths[path_id].predicates) in paths
            ]
            new_triples = (
                _format_triple(snapshot, self._iris[side], *r) for r in rows[:_MAX_TRIPLES]
            )
            triples += [triple for triple in new_triples if triple not in triples]
            omitted_count += len(rows[_MAX_TRIPLES:])
        yield Reason(group, phrase, weight, triples, omitted_count)

    def _list_statements(self) -> Iterator[Reason]:
        """Yield what the sources state about a pair that was not scored."""
        for title, agreements in _STATEMENT_SECTIONS.items():
            triples, omitted_count = self._select_triples(agreements)
            if triples:
                yield Reason(title.lower(), title, 0, triples, omitted_count)

    def _select_triples(self, agreements: list[StatementAgreement]) -> tuple[list[list[str]], int]:
        """Return the triples with these agreements on both sides, and the number omitted."""
        triples, omitted_count = list[list[str]](), 0
        for ref, iri, (rows, counts) in zip(self._refs, self._iris, self._sides, strict=True):
            rows = rows[np.isin(rows[:, 1], agreements)]
            snapshot = self._trace.snapshots[ref.source]
            triples += [_format_triple(snapshot, iri, *row) for row in rows[:, 2:].tolist()]
            omitted_count += max(int(counts[0, agreements].sum()) - len(rows), 0)
        return triples, omitted_count


def _format_triple(snapshot: SourceSnapshot, iri: str, path_id: int, target: int) -> list[str]:
    category, predicates = snapshot.paths[path_id]
    is_literal = category <= PropertyCategory.VALUE
    value = snapshot.graph.get_literal(target) if is_literal else snapshot.get_iri(target)
    triple = [format_term(iri), "/".join(map(format_term, predicates)), format_term(value)]
    return triple[::-1] if category == PropertyCategory.INVERSE_EDGE else triple
