import mmap

import numpy as np
import pytest

from kgweave.utils import mapped_arrays
from kgweave.utils.arrays import encode_keys, sort_keys

RNG = np.random.default_rng(0)
HASHES = RNG.integers(-(2**63), 2**63 - 1, 3000)


@pytest.mark.parametrize(
    "keys",
    [
        RNG.integers(-5, 50, 5000).astype(np.int32),
        RNG.choice(HASHES, 5000),
        RNG.choice(HASHES, 5000).view(np.uint64),
        RNG.choice(HASHES[:9], 5000) + RNG.integers(4, size=5000),  # equal in their high bits
    ],
)
def test_sorted_keys_equal_numpy(keys):
    assert sort_keys(keys)[0].tolist() == np.argsort(keys, stable=True).tolist()
    for actual, expected in zip(encode_keys(keys), np.unique_inverse(keys), strict=True):
        assert actual.tolist() == expected.tolist()


def test_spilled_arrays_keep_their_data_and_leave_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(mapped_arrays, "MIN_MAPPED_BYTES", 1000)
    assert mapped_arrays.spill_array(HASHES) is HASHES
    with mapped_arrays.use_spill_directory(tmp_path):
        spilled = mapped_arrays.spill_array(HASHES)
        allocated = mapped_arrays.allocate_array((100, 30), np.int64)
    allocated[1:] = HASHES[30:].reshape(-1, 30)
    mapped_arrays.release_mapped_pages()
    assert isinstance(spilled.base, mmap.mmap) and isinstance(allocated.base, mmap.mmap)
    assert spilled.tolist() == HASHES.tolist()
    assert allocated.ravel().tolist() == [0] * 30 + HASHES[30:].tolist()
    assert not list(tmp_path.iterdir())
