"""The report's tables of classes, properties and axiom violations."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from kgweave.ontology.entity_kinds import EntityKind
from kgweave.rdf.names import NameIndex
from kgweave.rdf.vocabulary import SAME_AS
from kgweave.records.alignment import AlignmentArtifact
from kgweave.records.trace import MatchTrace
from kgweave.report.term_texts import TermTexts
from kgweave.utils.string_columns import concatenate_strings, mark_members, select_strings

_MAX_ROWS = 300
_MAX_VIOLATIONS_PER_AXIOM = 10


def list_schema_links(
    alignment: AlignmentArtifact, trace: MatchTrace, texts: Sequence[TermTexts]
) -> dict[str, Any]:
    """List the links between classes or between properties, the most confident first."""
    table = alignment.link_table
    term_iris = concatenate_strings(
        select_strings(s.graph.terms, np.append(s.kinds, 0)[s.entity_ids] > EntityKind.INDIVIDUAL)
        for s in trace.snapshots
    )
    links = [
        link
        for link in table.take(mark_members(table.subjects, term_iris)).to_links()
        if link.predicate != SAME_AS
    ]
    rows = []
    for link in sorted(links, key=lambda link: -link.confidence)[:_MAX_ROWS]:
        first = trace.find_entity_refs(link.subject)[0].source
        second = trace.find_entity_refs(link.object)[-1].source
        terms = [
            _describe_term(alignment.names, texts[first], link.subject),
            _describe_term(alignment.names, texts[second], link.object),
        ]
        rows.append(
            {"sources": (first, second), "terms": terms, "number": f"{link.confidence:.2f}"}
        )
    return {"total_count": len(links), "rows": rows}


def list_correspondences(
    trace: MatchTrace, names: NameIndex, texts: Sequence[TermTexts]
) -> dict[str, Any]:
    """List those that the linked entities show, with the number of cases that confirm each."""
    correspondences = [
        (round(item.confidence * item.support), sources, item)
        for sources, pair_trace in trace.source_pairs.items()
        for item in pair_trace.candidates.correspondences
        if item.left != item.right
    ]
    rows = [
        {
            "sources": (first, second),
            "terms": [
                _describe_term(names, texts[first], item.left),
                _describe_term(
                    names,
                    texts[second],
                    item.right,
                    " (in the opposite direction)" * item.is_inverse,
                ),
            ],
            "number": f"{count:,}",
        }
        for count, (first, second), item in sorted(correspondences, key=lambda c: -c[0])[:_MAX_ROWS]
    ]
    return {"total_count": len(correspondences), "rows": rows}


def list_violations(trace: MatchTrace, names: NameIndex) -> dict[str, Any]:
    counts: Counter[tuple[int, str]] = Counter()
    rows: list[list[Any]] = []
    for index, source in enumerate(trace.sources):
        for subject, predicate, target, _, axiom, reason in source.violations:
            counts[index, axiom] += 1
            if counts[index, axiom] <= _MAX_VIOLATIONS_PER_AXIOM and len(rows) < _MAX_ROWS:
                left, right = map(names.format_with_label, (subject, target))
                triple = f"{left} {names.shorten_iri(predicate)} {right}"
                labeled_reason = names.shorten_text(reason, with_labels=True)
                rows.append([index, names.shorten_text(axiom), triple, labeled_reason])
    return {"total_count": counts.total(), "rows": rows}


def _describe_term(
    names: NameIndex, texts: TermTexts, path: str, suffix: str = ""
) -> dict[str, Any]:
    name, iri = (
        " / ".join(map(f, path.split(" "))) for f in (texts.format_label, names.shorten_iri)
    )
    return {"name": name + suffix, "iri": iri, "uses": texts.list_uses(path)}
