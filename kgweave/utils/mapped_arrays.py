"""Keep large arrays in memory-mapped files, so that a job can be larger than memory."""

import mmap
import os
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any
from weakref import WeakSet

import numpy as np
from numpy.typing import DTypeLike, NDArray

MIN_MAPPED_BYTES = 64_000_000
_ALIGNMENT_BYTES = 64
_RELEASE_INTERVAL_SECONDS = 1

_directory: ContextVar[Path | None] = ContextVar("spill_directory", default=None)
_mappings: WeakSet[mmap.mmap] = WeakSet()
_mappings_lock = threading.Lock()


@contextmanager
def use_spill_directory(directory: Path | None) -> Iterator[None]:
    """Map the large arrays of this block to files in `directory`. None keeps them in memory."""
    token, is_done = _directory.set(directory), threading.Event()

    def release_periodically() -> None:
        while not is_done.wait(_RELEASE_INTERVAL_SECONDS):
            release_mapped_pages()

    if directory is not None:
        threading.Thread(target=release_periodically, daemon=True).start()
    try:
        yield
    finally:
        is_done.set()
        _directory.reset(token)


def allocate_array(shape: int | tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Return zeros. A large array is backed by a file without a name, which goes with it."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    if size < MIN_MAPPED_BYTES or not can_spill():
        return np.zeros(shape, dtype)
    with tempfile.TemporaryFile(dir=_directory.get()) as file:
        os.posix_fallocate(file.fileno(), 0, size)  # or a full disk would raise SIGBUS
        return np.ndarray(shape, dtype, _map_temporary_file(file))


def spill_array(array: NDArray[Any]) -> NDArray[Any]:
    """Return `array`, or a memory-mapped copy if it is large."""
    if array.nbytes < MIN_MAPPED_BYTES or is_mapped(array) or not can_spill():
        return array
    return spill_arrays([array])[0]


def spill_arrays(arrays: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    """Return memory-mapped copies. They share one file, because each mapping holds a descriptor."""
    offsets = []
    with tempfile.TemporaryFile(dir=_directory.get()) as file:
        for array in arrays:
            offsets.append(file.seek(-file.tell() % _ALIGNMENT_BYTES, os.SEEK_CUR))
            file.write(np.ascontiguousarray(array).data)
        file.flush()
        mapping = _map_temporary_file(file)
    return [np.ndarray(a.shape, a.dtype, mapping, o) for a, o in zip(arrays, offsets, strict=True)]


def is_mapped(array: NDArray[Any]) -> bool:
    base = array.base
    return is_mapped(base) if isinstance(base, np.ndarray) else isinstance(base, mmap.mmap)


def can_spill() -> bool:
    return _directory.get() is not None and hasattr(os, "posix_fallocate")


def map_file(path: Path) -> mmap.mmap | bytearray:
    """Return the content of a file, to which changes are not written back.

    Windows cannot replace a mapped file, so there it is always read.
    """
    with path.open("rb") as file:
        if (size := path.stat().st_size) >= MIN_MAPPED_BYTES and os.name == "posix":
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        file.readinto(content := bytearray(size))
        return content


def release_mapped_pages() -> None:
    """Take the pages of all spilled arrays out of the resident set. Their files keep the data."""
    with _mappings_lock:
        mappings = list(_mappings)
    for mapping in mappings:
        mapping.madvise(mmap.MADV_DONTNEED)


def _map_temporary_file(file: IO[bytes]) -> mmap.mmap:
    with _mappings_lock:
        _mappings.add(mapping := mmap.mmap(file.fileno(), 0))
    return mapping
