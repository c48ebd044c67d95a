"""Compare the clusters of `dedupe` with a reference, by counting pairs without listing them."""

from collections.abc import Sequence

import numpy as np

from kgweave.errors import SourceError
from kgweave.evaluation.metrics import AlignmentMetrics, LinkComparison, LinkMetrics
from kgweave.rdf.iris import IriPair, sort_pair
from kgweave.records.trace import LinkProvenance, MatchTrace
from kgweave.utils.arrays import IntArray, as_int_matrix
from kgweave.utils.components import label_components


def evaluate_duplicates(
    trace: MatchTrace, reference_links: Sequence[IriPair], reference_name: str
) -> LinkComparison:
    """Every two entities of a cluster count as a link, in the result and in the reference.

    The listed errors are fewer: the links of the result that join two clusters of the reference,
    and one link of the reference for every two clusters of the result that it joins.

    Raises:
        SourceError: The reference has no link that could test the result.
    """
    (snapshot,), pair_trace = trace.snapshots, trace.source_pairs[0, 0]
    entity_count = len(snapshot.kinds)
    ids = dict(zip(snapshot.graph.terms, snapshot.entity_ids.tolist(), strict=True))
    iris = sorted({iri for link in reference_links for iri in link})
    unknown_iris = [iri for iri in iris if ids.get(iri, -1) < 0]
    ids |= {iri: entity_count + index for index, iri in enumerate(unknown_iris)}
    edges = as_int_matrix([(ids[left], ids[right]) for left, right in reference_links], 2)
    if not (edges.max(axis=1) < entity_count).any():
        raise SourceError(reference_name, "none of its links joins two entities of the source")

    node_count = entity_count + len(unknown_iris)
    is_public = np.append(snapshot.is_public, np.ones(len(unknown_iris), dtype=bool))
    links = np.column_stack(pair_trace.links)
    is_given = np.isin(pair_trace.link_provenance, (LinkProvenance.ANCHOR, LinkProvenance.REVIEW))
    expected, predicted, given = (
        label_components(rows, node_count)
        for rows in (edges, links[pair_trace.is_asserted], links[is_given])
    )

    def count_pairs(*labels: IntArray) -> int:
        keys = np.ravel_multi_index(labels, [node_count] * len(labels))[is_public]
        sizes = np.unique(keys, return_counts=True)[1]
        return int(sizes @ (sizes - 1) // 2)

    reference_count, given_count = count_pairs(expected), count_pairs(given, expected)
    if reference_count == given_count:
        cause = "all its links were given to the run, so they cannot test it"
        raise SourceError(reference_name, cause)
    is_covered = np.bincount(expected)[expected] > 1
    uncovered = np.where(is_covered, np.arange(node_count), np.argmin(is_covered))
    unknown = np.maximum(np.arange(node_count), entity_count - 1)
    link_count = count_pairs(predicted) - count_pairs(given)
    covered_count = link_count - count_pairs(predicted, uncovered) + count_pairs(given, uncovered)
    correct_count = count_pairs(predicted, expected) - given_count
    recall = correct_count / (reference_count - given_count)
    metrics = AlignmentMetrics(
        **vars(LinkMetrics.from_counts(covered_count, correct_count, recall)),
        reference=reference_count,
        given=given_count,
        unknown=reference_count - count_pairs(expected, unknown),
        all_links=LinkMetrics.from_counts(link_count, correct_count, recall),
    )
    false_links = [
        (trace.get_iri(left), trace.get_iri(right))
        for left, right, _ in trace.iterate_links(LinkProvenance.MATCHER)
        if expected[left.entity] != expected[right.entity]
    ]
    missed_links = {
        (min(clusters), max(clusters)): sort_pair(*link)
        for link, clusters in zip(reference_links, predicted[edges].tolist(), strict=True)
        if clusters[0] != clusters[1]
    }
    return LinkComparison(metrics, sorted(false_links), sorted(missed_links.values()))
