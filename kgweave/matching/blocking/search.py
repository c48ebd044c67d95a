"""Top-k search by inner product, for sparse and for dense rows."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kgweave.matching.products import CsrArrays, get_csr_arrays
from kgweave.records.pairs import NO_PAIRS, Pairs
from kgweave.runtime.executor import map_chunks
from kgweave.runtime.jit import compile_kernel, prefetch_item, prefetch_range
from kgweave.runtime.parallel import (
    limit_blas_threads,
    parallel_map,
    run_parallel,
    split_into_chunks,
)
from kgweave.utils.arrays import FloatArray, IntArray
from kgweave.utils.sparse import SparseMatrix

POSTINGS_PER_QUERY = 3000
"""The budget of one sparse query. It keeps hubs and common words from making search quadratic."""
MAX_EXACT_SEARCH_SIZE = 15_000

_PREFETCHED_POSTINGS = 32
_PROBED_CELLS = 16
_QUERIES_PER_BLOCK = 4096
_SCORES_PER_BLOCK = 1 << 22
_MIN_REMOTE_VISITS = 100
"""With fewer visits to each posting, sending the postings to a cluster outlasts the search."""


class Query(NamedTuple):
    """Entity IDs, in the fields `left` and `right`, which need not have the same length."""

    seekers: Pairs
    """The entities that search for candidates."""
    targets: Pairs
    """The entities that they may find."""


def search_both_ways(
    search: Callable[[Any, Any, IntArray, IntArray, int], Pairs],
    left: Any,
    right: Any,
    query: Query,
    top_k: int,
) -> Pairs:
    """Call `search_sparse` or `search_dense` for the seekers of each side."""
    (left_seekers, right_seekers), (left_targets, right_targets) = query
    forward, backward = run_parallel(
        lambda: search(left, right, left_seekers, right_targets, top_k),
        lambda: search(right, left, right_seekers, left_targets, top_k),
    )
    return Pairs.concatenate(forward, backward.flipped)


def search_sparse(
    queries: SparseMatrix,
    targets: SparseMatrix,
    query_rows: IntArray,
    target_rows: IntArray,
    top_k: int,
) -> Pairs:
    """Pair each of `query_rows` with approximately its `top_k` best of `target_rows`."""
    if not (len(query_rows) and queries.nnz):
        return NO_PAIRS
    results = search_postings(queries, targets[target_rows].T.tocsr(), query_rows, top_k)
    return Pairs(results.left, target_rows[results.right])


def search_postings(
    queries: SparseMatrix, postings: SparseMatrix, query_rows: IntArray, top_k: int
) -> Pairs:
    """Like `search_sparse`, with the targets as the columns of `postings`."""
    if not postings.nnz:
        return NO_PAIRS
    chunks = split_into_chunks(len(query_rows))
    blocks = [get_csr_arrays(queries[query_rows[chunk]]) for chunk in chunks]
    arguments = get_csr_arrays(postings), postings.shape[1], top_k
    if len(query_rows) * POSTINGS_PER_QUERY > _MIN_REMOTE_VISITS * postings.nnz:
        results = np.concatenate(map_chunks(_search_block, arguments, blocks))
    else:
        results = np.concatenate(parallel_map(partial(_search_block, *arguments), blocks))
    rows, ranks = np.nonzero(results >= 0)
    return Pairs(query_rows[rows], results[rows, ranks].astype(np.int64))


def _search_block(
    postings: CsrArrays, target_count: int, top_k: int, queries: CsrArrays
) -> IntArray:
    results = np.full((len(queries[0]) - 1, top_k), -1, dtype=np.int32)
    scores, best_scores = (np.zeros(size, np.float32) for size in (target_count, top_k))
    visited = np.empty(POSTINGS_PER_QUERY + 1, np.int32)
    _search_postings(*queries, *postings, scores, visited, best_scores, results)
    return results


def search_dense(
    queries: IntArray | FloatArray,
    targets: IntArray | FloatArray,
    query_rows: IntArray,
    target_rows: IntArray,
    top_k: int,
) -> Pairs:
    """Like `search_sparse`. It is exact up to `MAX_EXACT_SEARCH_SIZE` rows on the smaller side."""
    if not len(target_rows):
        return NO_PAIRS
    if min(len(query_rows), len(target_rows)) > MAX_EXACT_SEARCH_SIZE:
        return _search_inverted_file(queries, targets, query_rows, target_rows, top_k)
    columns = targets[target_rows].astype(np.float32).T
    block_size = max(1, _SCORES_PER_BLOCK // len(target_rows))

    def search_block(start: int) -> Pairs:
        rows, results = query_rows[start : start + block_size], []
        dots = queries[rows].astype(np.float32) @ columns
        for _ in range(top_k):
            best = dots.argmax(axis=1)
            results.append(Pairs(rows, target_rows[best]))
            dots[np.arange(len(rows)), best] = -np.inf
        return Pairs.concatenate(*results)

    starts = range(0, len(query_rows), block_size)
    return Pairs.concatenate(NO_PAIRS, *parallel_map(search_block, starts))


def _search_inverted_file(
    queries: IntArray | FloatArray,
    targets: IntArray | FloatArray,
    query_rows: IntArray,
    target_rows: IntArray,
    top_k: int,
) -> Pairs:
    import faiss

    matrix, cell_count = targets[target_rows].astype(np.float32), int(len(target_rows) ** 0.5)
    description = f"IVF{cell_count},Flat"
    index: Any = faiss.index_factory(matrix.shape[1], description, faiss.METRIC_INNER_PRODUCT)
    index.cp.max_points_per_centroid, index.nprobe = 64, _PROBED_CELLS

    def search_block(start: int) -> Pairs:
        rows = query_rows[start : start + _QUERIES_PER_BLOCK]
        faiss.omp_set_num_threads(1)  # OpenMP's limit is per thread
        results = index.search(queries[rows].astype(np.float32), top_k)[1].ravel()
        return Pairs(np.repeat(rows, top_k), target_rows[results]).take(results >= 0)

    with limit_blas_threads():  # again, for the libraries that faiss has loaded
        index.train(matrix)
        index.add(matrix)
        starts = range(0, len(query_rows), _QUERIES_PER_BLOCK)
        return Pairs.concatenate(*parallel_map(search_block, starts))


@compile_kernel
def _search_postings(
    query_offsets: IntArray,
    query_columns: IntArray,
    query_data: FloatArray,
    posting_offsets: IntArray,
    posting_targets: IntArray,
    posting_data: FloatArray,
    scores: FloatArray,
    visited: IntArray,
    best_scores: FloatArray,
    results: IntArray,
) -> None:
    """`scores`, `visited` and `best_scores` are buffers. Allocating them here compiles slowly."""
    last = len(best_scores) - 1
    query_count = len(results)
    for query in range(query_count):
        # Prefetch the postings of the next query, and the offsets of those of the one after it.
        following, end = query_offsets[query + 1], query_offsets[min(query + 2, query_count)]
        for index in range(end, query_offsets[min(query + 3, query_count)]):
            prefetch_item(posting_offsets, query_columns[index])
        for index in range(following, end):
            first = posting_offsets[query_columns[index]]
            length = posting_offsets[query_columns[index] + 1] - first
            if length <= POSTINGS_PER_QUERY // 4:
                prefetch_stop = first + min(length, _PREFETCHED_POSTINGS)
                prefetch_range(posting_targets, first, prefetch_stop)
                prefetch_range(posting_data, first, prefetch_stop)
        # Visit rare columns first, in bands of posting length, until the budget is spent.
        budget, visited_count, min_length, max_length = POSTINGS_PER_QUERY, 0, 1, 16
        while min_length <= budget:
            for index in range(query_offsets[query], query_offsets[query + 1]):
                column = query_columns[index]
                first, end = posting_offsets[column], posting_offsets[column + 1]
                if min_length <= end - first <= min(max_length, budget):
                    budget -= end - first
                    weight = query_data[index]
                    # numba checks each signed index for a negative value.
                    for posting in range(np.uint64(first), np.uint64(end)):
                        target = np.uint32(posting_targets[posting])
                        score = scores[target]
                        visited[np.uint64(visited_count)] = target
                        visited_count += score == 0
                        scores[target] = score + weight * posting_data[posting]
            min_length, max_length = max_length + 1, max_length * 2
        for rank in range(last + 1):
            best_scores[rank] = 0
        for index in range(visited_count):
            target = np.uint32(visited[index])
            score, scores[target] = scores[target], np.float32(0)
            if score > best_scores[last]:
                rank = last
                while rank and score > best_scores[rank - 1]:
                    best_scores[rank] = best_scores[rank - 1]
                    results[query, rank] = results[query, rank - 1]
                    rank -= 1
                best_scores[rank], results[query, rank] = score, target
