"""Compare entities by dense vectors: sentence embeddings of names, and the aligned latent space."""

from collections.abc import Sequence

import numpy as np

from kgweave.matching.blocking.search import Query, search_both_ways, search_dense
from kgweave.matching.comparison.base import Comparator, Comparison, PairBatch
from kgweave.matching.products import compute_dense_dots
from kgweave.records.embeddings import LatentView
from kgweave.records.pairs import Pairs
from kgweave.utils.arrays import FloatArray, normalize_rows, split_into_blocks


class MeaningComparator(Comparator):
    def __init__(self, left: FloatArray, right: FloatArray, top_k: int) -> None:
        """Each matrix has a unit row for each entity with a name, and zeros for the others."""
        self._left, self._right, self._top_k = left, right, top_k
        self._has_name = np.asarray(left.any(axis=1)), np.asarray(right.any(axis=1))

    def search(self, query: Query) -> Pairs:
        named = (
            Pairs(*(ids[mask[ids]] for ids, mask in zip(group, self._has_name, strict=True)))
            for group in query
        )
        return search_both_ways(search_dense, self._left, self._right, Query(*named), self._top_k)

    def compare(self, batch: PairBatch) -> Comparison:
        features = {
            "meaning_known": batch.pairs.is_both_flagged(self._has_name).astype(np.float16),
            "meaning_cosine": compute_dense_dots(self._left, self._right, batch.pairs).clip(0),
        }
        return Comparison(features, {})


class LatentComparator(Comparator):
    """A space that was fitted on a link would confirm it, so each pair is read from another."""

    depends_on_matches = True

    def __init__(self, views: Sequence[LatentView], top_k: int) -> None:
        self._views, self._top_k = views, top_k

    def search(self, query: Query) -> Pairs:
        seekers, targets = query.seekers.left, query.targets.right
        return Pairs.concatenate(
            *(
                search_dense(left, right, np.intersect1d(seekers, held_out), targets, self._top_k)
                for left, right, held_out in self._views
            )
        )

    def compare(self, batch: PairBatch) -> Comparison:
        pairs, cosines = batch.pairs, np.zeros(batch.pairs.size, dtype=np.float32)
        for view in self._views:
            view_rows = np.flatnonzero(np.isin(pairs.left, view.held_out))
            for rows in map(view_rows.__getitem__, split_into_blocks(len(view_rows))):
                left, right = (
                    normalize_rows(matrix[entities[rows]].astype(np.float32))
                    for matrix, entities in zip(view, pairs, strict=False)
                )
                cosines[rows] = np.einsum("ij,ij->i", left, right)
        return Comparison({"latent_cosine": cosines.clip(0)}, {})
