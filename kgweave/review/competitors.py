"""Find the strongest competitor of a candidate pair."""

import numpy as np

from kgweave.records.pairs import Pairs
from kgweave.utils.arrays import FloatArray, IntArray


def find_best_competitors(
    queries: Pairs,
    candidates: Pairs,
    scores: FloatArray | IntArray,
    side: int,
    *,
    is_one_source: bool = False,
) -> tuple[IntArray, IntArray]:
    """Find, for each query pair, the best other candidate pair of its entity on `side`.

    Return the indices into `candidates`, and the other entity of each, or -1 if there is no such
    pair. `side` is 0 for left and 1 for right, but within one source the entity may be on either
    side of a candidate. A tie goes to the lower index.
    """
    arcs = Pairs.concatenate(candidates, candidates.flipped) if is_one_source else candidates
    rows = np.flatnonzero(np.isin(arcs[side], queries[side]))
    indices = rows % max(candidates.size, 1)
    order = np.lexsort((indices, -scores[indices], arcs[side][rows]))
    entities, partners, indices = (
        np.append(column[order], [-1, -1])
        for column in (arcs[side][rows], arcs[1 - side][rows], indices)
    )
    best = np.searchsorted(entities[:-2], queries[side])
    best += partners[best] == queries[1 - side]  # skip the query pair itself
    best[entities[best] != queries[side]] = -1
    return indices[best], partners[best]
