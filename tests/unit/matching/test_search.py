import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from kgweave.matching.blocking.search import search_dense, search_sparse
from kgweave.matching.products import compute_sparse_dots
from kgweave.records.pairs import Pairs
from kgweave.runtime.resources import use_threads
from kgweave.utils.arrays import normalize_rows


def create_random_matrix(density, seed):
    return sparse.random_array((20, 60), density=density, rng=seed, format="csr", dtype="f4")


@given(st.integers(0, 100), st.sampled_from([0.01, 0.1, 0.9]))
def test_sparse_kernels_match_dense_product(seed, density):
    left, right = create_random_matrix(density, seed), create_random_matrix(0.1, seed + 1)
    expected = left.toarray() @ right.toarray().T
    pairs = Pairs(*np.indices(expected.shape).reshape(2, -1))
    np.testing.assert_allclose(compute_sparse_dots(left, right, pairs), expected.ravel(), atol=1e-5)
    np.testing.assert_allclose(
        compute_sparse_dots(right, left, pairs.flipped), expected.ravel(), atol=1e-5
    )
    best = search_sparse(left, right, np.arange(20), np.arange(20), 1)
    nonzero_rows = np.flatnonzero(expected.max(axis=1))
    assert best.left.tolist() == nonzero_rows.tolist()
    assert best.right.tolist() == expected.argmax(axis=1)[nonzero_rows].tolist()


def test_approximate_search_matches_exact_search(rng, monkeypatch):
    centers = rng.standard_normal((200, 32))
    left = normalize_rows(
        centers[rng.integers(200, size=4000)] + 0.5 * rng.standard_normal((4000, 32))
    )
    right = normalize_rows(left + 0.03 * rng.standard_normal(left.shape))
    entity_ids = Pairs(np.arange(500, 4000), np.arange(500, 4000))
    exact_pairs = search_dense(left, right, *entity_ids, 1)
    monkeypatch.setattr("kgweave.matching.blocking.search.MAX_EXACT_SEARCH_SIZE", 100)
    assert search_dense(left, right, *entity_ids, 1).isin(exact_pairs).mean() > 0.98


def test_each_worker_limits_faiss_to_one_thread(rng, monkeypatch):
    import faiss

    from kgweave.matching.blocking import search

    search_index, thread_counts = faiss.IndexIVFFlat.search, set()

    def record_thread_count(*arguments):
        thread_counts.add(faiss.omp_get_max_threads())
        return search_index(*arguments)

    monkeypatch.setattr(faiss.IndexIVFFlat, "search", record_thread_count)
    monkeypatch.setattr(search, "_QUERIES_PER_BLOCK", 500)
    vectors, rows = rng.normal(size=(2000, 4)), np.arange(2000)
    with use_threads(2):
        search._search_inverted_file(vectors, vectors, rows, rows, 1)
    assert thread_counts == {1}


def test_sparse_dots_tell_apart_columns_with_equal_hashes():
    columns = [0, 1 << 16, 1 << 17]
    left, right = (
        sparse.csr_array((np.float32(data), columns * 2, [0, *stops]), shape=(len(stops), 1 << 18))
        for data, stops in (([1, 2, 3, 4, 5, 6], [3, 4, 6]), ([1, 10, 100, 1, 10, 100], [3, 5, 6]))
    )
    pairs = Pairs(np.repeat([0, 1, 2], 3), np.tile([0, 1, 2], 3))
    expected = [321, 21, 300, 4, 4, 0, 650, 50, 600]
    assert compute_sparse_dots(left, right, pairs).tolist() == expected
