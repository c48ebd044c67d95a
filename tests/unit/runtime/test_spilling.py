import weakref

import numpy as np
import pytest
from scipy import sparse

from kgweave.records.pairs import Pairs, ScoredPairs
from kgweave.runtime import spilling
from kgweave.utils.mapped_arrays import is_mapped, release_mapped_pages, use_spill_directory
from kgweave.utils.packed_strings import PackedStrings


@pytest.fixture(autouse=True)
def spill_thresholds(monkeypatch):
    monkeypatch.setattr(spilling, "MIN_TOTAL_BYTES", 5000)
    monkeypatch.setattr(spilling, "MIN_MEMBER_BYTES", 100)


def spill_members(directory, *objects):
    with use_spill_directory(directory):
        spilling.spill_members(*objects)
    release_mapped_pages()


def test_nested_arrays_keep_their_values_and_their_originals_are_freed(tmp_path):
    ids = np.arange(1000)
    reference = weakref.ref(ids)
    members = {
        "strings": PackedStrings.from_strings(["abc"] * 333),
        "scored": ScoredPairs(Pairs(ids, ids), np.full(1000, 0.5)),
        "matrix": sparse.eye_array(500, format="csr"),
    }
    members["cycle"] = [members]
    del ids
    spill_members(tmp_path, members)
    strings, (pairs, probability), matrix, _ = members.values()
    assert reference() is None
    for array in (strings.data, strings.offsets, pairs.left, probability, matrix.indices):
        assert is_mapped(array) and array.flags.aligned and array.flags.writeable
    assert type(pairs) is Pairs and pairs.left is pairs.right
    assert list(strings) == ["abc"] * 333
    assert pairs.left.tolist() == list(range(1000))
    assert (matrix.toarray() == np.eye(500)).all()
    assert not list(tmp_path.iterdir())


def test_only_large_contiguous_numeric_arrays_are_replaced_and_only_once(tmp_path):
    kept = [np.arange(3), np.ones((50, 60)).T, np.array(["text"] * 50, dtype=object)]
    members = [*kept, np.arange(1000)]
    spill_members(tmp_path, members)
    spilled = members[-1]
    spill_members(tmp_path, members)
    assert is_mapped(spilled)
    assert list(map(id, members)) == list(map(id, [*kept, spilled]))


@pytest.mark.parametrize(("length", "has_directory"), [(100, True), (1000, False)])
def test_arrays_stay_if_small_or_without_a_directory(tmp_path, length, has_directory):
    members = [original := np.arange(length)]
    spill_members(tmp_path if has_directory else None, members)
    assert members[0] is original


def test_arrays_stay_if_the_file_cannot_be_written(tmp_path, caplog):
    members = [original := np.arange(1000)]
    spill_members(tmp_path / "missing", members)
    assert members[0] is original
    assert "they stay in memory: No such file or directory" in caplog.text
