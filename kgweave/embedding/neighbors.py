"""Exact nearest-neighbor search by cosine similarity. It needs no torch."""

from collections.abc import Sequence

import numpy as np

from kgweave.rdf.names import NameIndex
from kgweave.records.embeddings import EmbeddingView
from kgweave.records.lookups import Neighbor
from kgweave.utils.arrays import compute_row_norms, normalize_rows, split_into_blocks


def find_neighbors(
    embeddings: EmbeddingView,
    iri: str,
    *,
    names: NameIndex,
    source_names: Sequence[str],
    top_k: int,
    across_sources: bool,
) -> list[Neighbor]:
    """Return the `top_k` other entities that are most similar to `iri`, the best first.

    With `across_sources`, return only entities that a source other than the first one with `iri`
    has.
    """
    iris, vectors, membership = embeddings
    query_row = iris.index(iri)
    query = normalize_rows(vectors[query_row : query_row + 1])[0]
    blocks = (vectors[rows] for rows in split_into_blocks(len(iris)))
    similarities = np.concatenate([block @ query / compute_row_norms(block) for block in blocks])

    sources, rows = np.arange(len(source_names)), np.arange(len(iris))
    if across_sources:
        sources = np.delete(sources, membership[query_row].argmax())
        rows = np.flatnonzero(membership[:, sources].any(axis=1))
    rows = rows[rows != query_row]
    if len(rows) > top_k:
        rows = rows[similarities[rows] >= np.partition(similarities[rows], -top_k)[-top_k]]
    return [
        Neighbor(
            iri=iris[row],
            label=names.get_label(iris[row]),
            similarity=round(float(similarities[row]), 6),
            source=source_names[sources[membership[row, sources].argmax()]],
        )
        for row in rows[np.argsort(-similarities[rows], kind="stable")[:top_k]]
    ]
