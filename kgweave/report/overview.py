"""The report's data about the run as a whole."""

from importlib.metadata import version
from typing import Any

import numpy as np

from kgweave.records.alignment import AlignmentArtifact
from kgweave.records.trace import MatchTrace
from kgweave.report.selection import Selection
from kgweave.review.queue import ReviewQueue
from kgweave.serializers.summaries import (
    format_anchor_usage,
    list_anchor_warnings,
    list_changed_links,
    list_diagnostics,
    list_duplicates,
)
from kgweave.utils.arrays import FloatArray, IntArray
from kgweave.utils.text import replace_surrogates

_DOUBTFUL_CONFIDENCE = 0.9
_BIN_COUNT = 100
_MAX_POINTS = 4000
_MAX_POINT_LABEL_LENGTH = 80


def build_overview(
    alignment: AlignmentArtifact,
    trace: MatchTrace,
    queue: ReviewQueue,
    selection: Selection,
    link_confidence: FloatArray,
) -> dict[str, Any]:
    run = alignment.run
    diagnostics = [*list_diagnostics(run), *list_anchor_warnings(run)]
    diagnostics += [
        *(list_duplicates(run) if any(run.duplicates or ()) else ()),
        *list_changed_links(run),
    ]
    if alignment.why_no_links:
        diagnostics.append(f"No new links: {alignment.why_no_links}")
    is_unlinked = selection.is_public & (selection.cluster_sizes == 1)
    unlinked_counts = [int(mask.sum()) for mask in np.split(is_unlinked, selection.offsets[1:-1])]
    near_misses = queue.confidence[~queue.is_linked & (queue.confidence > 0)]
    return {
        "version": version("kgweave"),
        "start_time": run.started,
        "sources": [
            {
                "name": snapshot.name,
                "triples": source.triples,
                "entities": source.entities,
                "unlinked": count,
            }
            for snapshot, source, count in zip(
                trace.snapshots, run.sources, unlinked_counts, strict=True
            )
        ],
        "is_complete": selection.is_complete,
        "anchor_usage": format_anchor_usage(run),
        "diagnostics": list(map(replace_surrogates, diagnostics)),
        "link_count": len(alignment.link_table),
        "doubtful_confidence": _DOUBTFUL_CONFIDENCE,
        "doubtful_count": int(
            np.sum((queue.confidence > 0) & (queue.confidence < _DOUBTFUL_CONFIDENCE))
        ),
        "threshold": trace.threshold,
        "estimate": run.estimate,
        "precision_recall_curve": list(map(list, trace.estimates)),
        "link_histogram": _count_by_percent(link_confidence),
        "near_miss_histogram": _count_by_percent(near_misses),
        "projection": _project_embeddings(alignment, trace),
        "has_axioms": bool(run.axioms),
        "refuted_anchor_count": run.anchors.refuted,
    }


def _count_by_percent(confidence: FloatArray) -> IntArray:
    """Bin k counts the values from k percent up to the next bin."""
    bins = np.searchsorted(np.arange(1, _BIN_COUNT) / _BIN_COUNT, confidence, "right")
    return np.bincount(bins, minlength=_BIN_COUNT)


def _project_embeddings(alignment: AlignmentArtifact, trace: MatchTrace) -> dict[str, Any] | None:
    """Project a sample of the vectors onto their first two principal components.

    The two entities of a link are either both in the sample or both absent.
    """
    if (embeddings := alignment.embeddings) is None:
        return None
    rng, sampling_rate = np.random.default_rng(0), min(_MAX_POINTS / len(embeddings), 1)
    masks = [rng.random(len(snapshot.kinds)) < sampling_rate for snapshot in trace.snapshots]
    for (first, second), pair_trace in trace.source_pairs.items():
        links = pair_trace.links.take(pair_trace.is_asserted)
        masks[second][links.right] = masks[first][links.left]
    sample = [
        (index, snapshot.get_iri(entity))
        for index, snapshot in enumerate(trace.snapshots)
        for entity in np.flatnonzero(masks[index] & snapshot.is_public).tolist()
    ]
    sample = [sample[index] for index in rng.permutation(len(sample))]
    vectors = np.array([embeddings[iri] for _, iri in sample], dtype=np.float64)
    vectors -= vectors.mean(axis=0)
    coordinates = vectors @ np.linalg.eigh(vectors.T @ vectors)[1][:, :-3:-1]
    points = [
        [*point, source, alignment.names.get_label(iri)[:_MAX_POINT_LABEL_LENGTH]]
        for point, (source, iri) in zip(coordinates.round(3).tolist(), sample, strict=True)
    ]
    return {"total_count": len(embeddings), "points": points}
