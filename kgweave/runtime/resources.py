"""The number of threads and the amount of memory that a run may use."""

import ctypes
import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from kgweave.utils.mapped_arrays import release_mapped_pages

CGROUP_DIRECTORY = Path("/sys/fs/cgroup")

_thread_count: ContextVar[int | None] = ContextVar("thread_count", default=None)


def get_thread_count() -> int:
    """Return the count that `use_threads` set, or else the number of available cores.

    joblib accounts for CPU affinity, container quotas and `LOKY_MAX_CPU_COUNT`.
    """
    if thread_count := _thread_count.get():
        return thread_count
    import joblib  # deferred: commands that start no threads save 80 ms

    return joblib.cpu_count()


@contextmanager
def use_threads(thread_count: int | None) -> Iterator[None]:
    """Set the size of the thread pools that start in this block. None keeps the current size."""
    token = _thread_count.set(thread_count or get_thread_count())
    try:
        yield
    finally:
        _thread_count.reset(token)


def get_memory_limit() -> float:
    """Return the physical memory in bytes, or the container's limit if that is lower."""
    limits = [math.inf]
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for filename in ("memory.max", "memory/memory.limit_in_bytes"):  # cgroups v2 and v1
        with suppress(OSError, ValueError):
            limits.append(int((CGROUP_DIRECTORY / filename).read_text()))
    return min(limits)


def release_free_memory() -> None:
    """Return freed heap memory to the operating system.

    glibc keeps what a thread frees in that thread's arena, where no large array can reuse it.
    """
    release_mapped_pages()
    if pyarrow := sys.modules.get("pyarrow"):
        pyarrow.default_memory_pool().release_unused()
    with suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)
