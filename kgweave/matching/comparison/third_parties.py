"""Compare two entities by what they are the same as elsewhere: in other sources, or outside."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count

import numpy as np

from kgweave.matching.blocking.search import Query
from kgweave.matching.comparison.base import Comparator, Comparison, PairBatch
from kgweave.matching.products import compute_sparse_dots, get_entries
from kgweave.rdf.iris import get_namespace
from kgweave.records.pairs import Pairs, ScoredPairs
from kgweave.utils.arrays import as_int_matrix, compute_log1p
from kgweave.utils.sparse import SparseMatrix, build_count_matrix

ExternalLinks = list[tuple[int, str]]
"""An entity ID, and the canonical form of an IRI outside all sources that it is the same as."""


def list_third_source_matches(
    matches: Mapping[tuple[int, int], ScoredPairs], entity_counts: Sequence[int]
) -> dict[tuple[int, int], list[tuple[SparseMatrix, SparseMatrix]]]:
    """Return the argument of `ThirdSourceComparator` for each pair of sources in `matches`."""
    matrices = {
        (a, b): build_count_matrix(*pairs, (entity_counts[a], entity_counts[b]), probability)
        for (a, b), (pairs, probability) in matches.items()
    }
    matrices |= {pair[::-1]: matrix.T.tocsr() for pair, matrix in matrices.items()}
    return {
        (first, second): [
            (matrices[first, third], matrices[second, third])
            for third in range(len(entity_counts))
            if {(first, third), (second, third)} <= matrices.keys()
        ]
        for first, second in matches
    }


class ThirdSourceComparator(Comparator):
    depends_on_matches = True

    def __init__(self, matches: Sequence[tuple[SparseMatrix, SparseMatrix]]) -> None:
        """For each other source, the match probabilities of the left and the right entities."""
        self._matches = matches
        self._support = SparseMatrix(sum(left @ right.T for left, right in matches))

    def search(self, query: Query) -> Pairs:
        return Pairs(*self._support.nonzero())

    def compare(self, batch: PairBatch) -> Comparison:
        pairs = batch.pairs
        support = get_entries(self._support, pairs)
        both_matched = sum(
            left.sum(axis=1)[pairs.left] * right.sum(axis=1)[pairs.right]
            for left, right in self._matches
        )
        conflict = np.maximum(both_matched - support, 0)
        return Comparison(
            {"third_support": compute_log1p(support), "third_conflict": compute_log1p(conflict)}, {}
        )


class ExternalLinkComparator(Comparator):
    """Two IRIs of one outside namespace are different things, and so are the entities they name."""

    def __init__(self, links: Sequence[ExternalLinks], entity_counts: Sequence[int]) -> None:
        self._matrices = []
        for get_key in (str, get_namespace):
            key_ids: dict[str, int] = defaultdict(count().__next__)
            rows = [as_int_matrix([(e, key_ids[get_key(i)]) for e, i in side], 2) for side in links]
            self._matrices.append(
                [
                    build_count_matrix(side[:, 0], side[:, 1], (entity_count, len(key_ids)))
                    for side, entity_count in zip(rows, entity_counts, strict=True)
                ]
            )

    def compare(self, batch: PairBatch) -> Comparison:
        iris, namespaces = (compute_sparse_dots(a, b, batch.pairs) for a, b in self._matrices)
        return Comparison({"external_conflict": ((namespaces > 0) & (iris == 0)).astype("f2")}, {})
