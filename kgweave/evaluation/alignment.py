"""Compare the links of `align` with a reference alignment."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kgweave.errors import SourceError
from kgweave.evaluation.metrics import AlignmentMetrics, LinkComparison, LinkMetrics
from kgweave.rdf.iris import IriPair, sort_pair
from kgweave.records.alignment import AlignmentArtifact
from kgweave.records.trace import LinkProvenance, MatchTrace
from kgweave.utils.components import find_components

_UndirectedLink = frozenset[str]


class _Entity(NamedTuple):
    source: int
    canonical_iri: str


def evaluate_alignment(
    alignment: AlignmentArtifact, reference_links: Sequence[IriPair], reference_name: str
) -> LinkComparison:
    """Compute precision, recall and F1. Links that the inputs state are neither right nor wrong.

    Raises:
        SourceError: The reference has no link that could test the result, or the run had anchors,
            and the evidence files that list them were removed.
    """
    trace, run = alignment.trace, alignment.run
    if trace is None and run.anchors.stated > run.accepted:
        cause = (
            "its evidence files, which list the anchors of the run, are missing; run align again"
        )
        raise SourceError("the result", cause)
    entities = _index_entities(trace) if trace else {}

    def normalize_links(links: Iterable[Sequence[str]]) -> set[_UndirectedLink]:
        normalized = (
            frozenset(entities[iri].canonical_iri if iri in entities else iri for iri in link)
            for link in links
        )
        return {link for link in normalized if len(link) == 2}

    def get_sources(iris: Iterable[str]) -> frozenset[int | None]:
        return frozenset(entities[iri].source if iri in entities else None for iri in iris)

    reference = normalize_links(reference_links)
    links = normalize_links((link.subject, link.object) for link in alignment.links)
    input_links = normalize_links(alignment.accepted_links)
    unknown_count = 0
    if trace:
        anchors = trace.iterate_links(LinkProvenance.ANCHOR)
        input_links = normalize_links((trace.get_iri(a), trace.get_iri(b)) for a, b, _ in anchors)
        input_links -= links
        input_links |= normalize_links(iris for iris in trace.decisions if trace.decisions[iris])
        unknown_count = sum(None in get_sources(link) for link in reference)
        if unknown_count == len(reference):
            cause = "none of its links joins two entities of the result's sources"
            raise SourceError(reference_name, cause)
    expected, links = reference - input_links, links - input_links
    if not expected:
        cause = "all its links were given to the run, so they cannot test it"
        raise SourceError(reference_name, cause)

    clusters = find_components(reference)
    cluster_ids = {iri: index for index, cluster in enumerate(clusters) for iri in cluster}
    false_links = {
        (a, b) for a, b in map(sorted, links) if cluster_ids.get(a, -1) != cluster_ids.get(b)
    }
    correct_count = len(links) - len(false_links)
    # A reference for two of the sources says nothing about links to a third.
    covered_sources = set(map(get_sources, clusters))
    covered = {
        link
        for link in links
        if any(iri in cluster_ids for iri in link)
        and any(get_sources(link) <= sources for sources in covered_sources)
    }
    recall = len(expected & links) / len(expected)
    metrics = AlignmentMetrics(
        **vars(LinkMetrics.from_counts(len(covered), correct_count, recall)),
        reference=len(reference),
        given=len(reference) - len(expected),
        unknown=unknown_count,
        all_links=LinkMetrics.from_counts(len(links), correct_count, recall),
    )
    return LinkComparison(
        metrics,
        false_links=sorted(link for link in false_links if frozenset(link) in covered),
        missed_links=sorted(sort_pair(*link) for link in expected - links),
    )


def _index_entities(trace: MatchTrace) -> dict[str, _Entity]:
    """Map each IRI to its first source, and to the IRI that represents its aliases there."""
    entities: dict[str, _Entity] = {}
    for index, snapshot in reversed(list(enumerate(trace.snapshots))):
        terms, term_ids = list(snapshot.graph.terms), snapshot.term_ids.tolist()
        entities |= {
            iri: _Entity(index, terms[term_ids[entity]])
            for iri, entity in zip(terms, snapshot.entity_ids.tolist(), strict=True)
            if entity >= 0
        }
    return entities
