import threading

import pytest

from kgweave.runtime.parallel import parallel_map
from kgweave.runtime.resources import use_threads


@pytest.mark.parametrize("thread_count", [1, 3])
def test_nested_parallel_map_uses_requested_thread_count(thread_count):
    barrier = threading.Barrier(thread_count, timeout=20)

    def get_thread_id(_index):
        barrier.wait()
        return threading.get_ident()

    def collect_thread_ids(task_count):
        return parallel_map(get_thread_id, range(task_count))

    with use_threads(thread_count):
        thread_ids, _ = parallel_map(collect_thread_ids, [thread_count, 0])
    assert len(set(thread_ids)) == thread_count
