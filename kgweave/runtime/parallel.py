"""One thread pool for all parallel work, including nested calls.

Kernels on plain threads compile several times faster than with numba's `parallel` option, which
would also add a pool that competes with those of torch and scikit-learn.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial
from itertools import islice
from operator import call
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from kgweave.runtime.resources import get_thread_count

T = TypeVar("T")
R = TypeVar("R")

MIN_CHUNK_SIZE = 4096

_MAX_CHUNKS = 32


class _ThreadState(threading.local):
    is_in_pool_scope = False
    is_worker = False
    pool: ThreadPoolExecutor | None = None
    """None if the run has one thread."""


_state = _ThreadState()


def parallel_map(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Return `[function(item) for item in items]`, computed on the thread pool.

    `function` may call `parallel_map` itself. The nested call then uses the idle threads.
    """
    items = list(items)
    if not _state.is_in_pool_scope and len(items) > 1:
        with _open_thread_pool():
            return parallel_map(function, items)
    if len(items) < 2 or _state.pool is None:
        return list(map(function, items))
    tasks: list[Callable[[], R]] = [
        partial(copy_context().run, partial(function, item)) for item in items
    ]
    if not _state.is_worker:
        return list(_state.pool.map(call, tasks))
    # A worker that waited for a task that no thread has started could deadlock, so it cancels
    # such tasks and runs them itself.
    futures = {i: _state.pool.submit(lambda k: tasks[k](), i) for i in range(1, len(tasks))}
    try:
        results = {0: tasks[0]()}
        for index, future in reversed(futures.items()):
            if future.cancel():
                results[index] = tasks[index]()
        return [results[i] if i in results else futures[i].result() for i in range(len(items))]
    finally:
        for future in futures.values():
            future.cancel()
        tasks.clear()  # a cancelled future stays in the pool's queue, and would keep them alive


def iterate_parallel(
    function: Callable[[T], R], items: Iterable[T], items_per_thread: int = 1
) -> Iterator[R]:
    """Like `parallel_map`, but in batches, so that few items and results are in memory at once."""
    iterator = iter(items)
    while batch := list(islice(iterator, items_per_thread * get_thread_count())):
        yield from parallel_map(function, batch)


def run_parallel(*tasks: Callable[[], R]) -> list[R]:
    """Call the tasks on the thread pool, and return their results in order."""
    return parallel_map(call, tasks)


def run_in_chunks(kernel: Callable[..., None], item_count: int, *arguments: Any) -> None:
    """Call `kernel(start, stop, *arguments)` in parallel for the chunks of `range(item_count)`."""
    chunks = split_into_chunks(item_count)
    parallel_map(lambda chunk: kernel(chunk.start, chunk.stop, *arguments), chunks)


def split_into_chunks(item_count: int) -> list[slice]:
    """Split `range(item_count)` into enough slices to balance the load, at little overhead."""
    chunk_size = max(MIN_CHUNK_SIZE, -(-item_count // _MAX_CHUNKS))
    starts = range(0, item_count, chunk_size)
    return [slice(start, min(start + chunk_size, item_count)) for start in starts]


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Give BLAS one thread, so that it does not compete with the pool, and keep the pool open."""
    # glibc unmaps each large freed array, and page-faults again for the next one, until it has
    # seen a larger block freed. 32 MB is the maximum of that dynamic threshold.
    np.empty(31 << 20, dtype=np.uint8)
    with threadpool_limits(1), _open_thread_pool():
        yield


@contextmanager
def _open_thread_pool() -> Iterator[None]:
    """Make all `parallel_map` calls in this block share one pool, which matters for short tasks."""
    if _state.is_in_pool_scope:
        yield
        return

    def initialize_worker() -> None:
        _state.pool, _state.is_in_pool_scope, _state.is_worker = pool, True, True

    thread_count = get_thread_count()
    pool = ThreadPoolExecutor(thread_count, initializer=initialize_worker)
    _state.pool, _state.is_in_pool_scope = pool if thread_count > 1 else None, True
    try:
        yield
    finally:
        _state.pool, _state.is_in_pool_scope = None, False
        # After Ctrl-C, each running task stops when it next submits work to the pool.
        pool.shutdown(cancel_futures=True)
