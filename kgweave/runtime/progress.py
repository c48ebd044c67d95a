"""Progress callbacks, and how to divide one among the steps of a task."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from threading import Lock
from typing import TypeVar

T = TypeVar("T")

StageCallback = Callable[[str, float], None]
"""Receives the name of the current stage and the completed fraction of the whole run."""

ProgressCallback = Callable[[float], None]
"""Receives the completed fraction of one task."""


def ignore_progress(fraction: float) -> None:
    """The `ProgressCallback` that does nothing."""


def scale_progress(on_progress: ProgressCallback, start: float, end: float) -> ProgressCallback:
    """Return a callback that maps the interval [0, 1] to [start, end] of `on_progress`."""
    return lambda fraction: on_progress(start + (end - start) * fraction)


def track_items(
    items: Sequence[T], on_progress: ProgressCallback
) -> Iterator[tuple[T, ProgressCallback]]:
    """Yield each item with a callback for its equal fraction of `on_progress`."""
    for index, item in enumerate(items):
        end = (index + 1) / len(items)
        yield item, scale_progress(on_progress, index / len(items), end)
        on_progress(end)


def split_progress(on_progress: ProgressCallback, task_count: int) -> list[ProgressCallback]:
    """Return a thread-safe callback for each of `task_count` concurrent tasks of equal size."""
    fractions, lock = [0.0] * task_count, Lock()

    def report_progress(task_index: int, fraction: float) -> None:
        with lock:
            fractions[task_index] = fraction
            on_progress(sum(fractions) / task_count)

    return [partial(report_progress, task_index) for task_index in range(task_count)]
