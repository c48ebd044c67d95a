"""Run the independent steps of a command locally or on a Dask cluster, with checkpoints."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from kgweave.errors import ClusterError, UsageError
from kgweave.runtime.checkpoints import Checkpoints
from kgweave.runtime.cluster import ClusterStep, RemoteValue
from kgweave.runtime.parallel import parallel_map
from kgweave.runtime.progress import ProgressCallback, ignore_progress, split_progress

R = TypeVar("R")
S = TypeVar("S")

_WORKER_TIMEOUT_SECONDS = 120
_create_cluster_step: ContextVar[Callable[..., ClusterStep] | None] = ContextVar(
    "create_cluster_step", default=None
)


@dataclass(frozen=True)
class Executor:
    """Runs named steps. A step must have no effect other than its return value.

    Attributes:
        client: A `distributed.Client`, or None to run everything in this process.
        checkpoints: Where the results of steps are saved and restored from, if anywhere.
    """

    client: Any = None
    checkpoints: Checkpoints | None = None

    @property
    def local(self) -> "Executor":
        """This executor without its cluster, for steps whose arguments are too large to send."""
        return replace(self, client=None)

    @property
    def resumed_steps(self) -> list[str]:
        return list(self.checkpoints.resumed_steps) if self.checkpoints else []

    def run_step(self, step: str, function: Callable[[], R]) -> R:
        """Return `function()`, computed in this process or restored from the checkpoint `step`."""
        result: R | None = self.checkpoints.load(step) if self.checkpoints else None
        if result is None:
            result = function()
            if self.checkpoints:
                self.checkpoints.save(step, result)
        return result

    def map_step(
        self,
        step: str,
        function: Callable[..., R],
        tasks: Sequence[tuple[Any, ...]],
        on_progress: ProgressCallback,
        shared_objects: Sequence[object] = (),
    ) -> list[R]:
        """Return `function(*task, task_progress)` for each task, with a checkpoint per task.

        See `ClusterStep` for `shared_objects`.
        """
        callbacks, checkpoints = split_progress(on_progress, len(tasks)), self.checkpoints
        names, start_time = _get_task_names(step, len(tasks)), time.monotonic()
        results: list[Any] = [checkpoints and checkpoints.load(name) for name in names]
        pending = [index for index, result in enumerate(results) if result is None]

        def complete_task(index: int, result: R) -> None:
            results[index] = result
            if checkpoints and checkpoints.is_worthwhile(start_time):
                checkpoints.save(names[index], result)
            callbacks[index](1)

        if self.client and len(tasks) > 1:
            remote_tasks = {index: (*tasks[index], ignore_progress) for index in pending}
            cluster_step = ClusterStep(self.client, step, shared_objects)
            for index, result in cluster_step.map_tasks(function, remote_tasks):
                complete_task(index, result)
            return results
        # A single task gains nothing from a remote worker, but its `map_chunks` calls do.
        token = _create_cluster_step.set(self.client and partial(ClusterStep, self.client, step))
        try:
            parallel_map(lambda i: complete_task(i, function(*tasks[i], callbacks[i])), pending)
        finally:
            _create_cluster_step.reset(token)
        return results

    def map_resident_step(
        self,
        step: str,
        function: Callable[..., R],
        tasks: Sequence[tuple[Any, ...]],
        on_progress: ProgressCallback,
        shared_objects: Sequence[object],
        summarize: Callable[[R], S],
    ) -> list[tuple[S, R | RemoteValue]]:
        """Like `map_step`, with the summary of each result. One that a worker computes stays on the
        cluster, as an argument for a later step, and has no checkpoint.
        """
        if not (self.client and len(tasks) > 1):
            return [(summarize(r), r) for r in self.map_step(step, function, tasks, on_progress)]
        remote_tasks, results = {i: (*task, ignore_progress) for i, task in enumerate(tasks)}, {}
        cluster_step = ClusterStep(self.client, step, shared_objects)
        for index, result in cluster_step.map_tasks(function, remote_tasks, summarize):
            results[index] = result
            on_progress(len(results) / len(tasks))
        return [results[index] for index in range(len(tasks))]


def map_chunks(
    function: Callable[..., R], shared_arguments: tuple[Any, ...], chunks: Sequence[Any]
) -> list[R]:
    """Return `function(*shared_arguments, chunk)` for each chunk.

    The chunks run on the cluster if the enclosing step has one, and else on the thread pool.
    """
    create_step = _create_cluster_step.get()
    if create_step is None or len(chunks) < 2:
        return parallel_map(partial(function, *shared_arguments), chunks)
    tasks = {index: (*shared_arguments, chunk) for index, chunk in enumerate(chunks)}
    results = dict(create_step(shared_arguments).map_tasks(function, tasks))
    return [results[index] for index in range(len(chunks))]


@contextmanager
def open_executor(scheduler: Any) -> Iterator[Executor]:
    """Yield an executor for None, a scheduler address, or a `Client`, which is left open."""
    if scheduler is None:
        yield Executor()
        return
    try:
        import distributed
    except ImportError:
        raise UsageError("scheduler requires Dask: pip install 'kgweave[cluster]'") from None
    owns_client = not isinstance(scheduler, distributed.Client)
    try:
        client = distributed.Client(scheduler, set_as_default=False) if owns_client else scheduler
    except (OSError, TypeError, ValueError) as error:
        raise ClusterError(f"cannot reach the scheduler {scheduler}: {error}") from None
    try:
        try:
            client.wait_for_workers(1, _WORKER_TIMEOUT_SECONDS)
        except TimeoutError:
            raise ClusterError(
                f"no worker joined the scheduler {scheduler} within {_WORKER_TIMEOUT_SECONDS} s"
            ) from None
        yield Executor(client)
    finally:
        if owns_client:
            client.close()


def _get_task_names(step: str, task_count: int) -> list[str]:
    return [f"{step} {index + 1}" for index in range(task_count)]
