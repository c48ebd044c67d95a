"""Report the progress of a whole run, and time its stages."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from itertools import accumulate, pairwise

from kgweave.runtime.progress import (
    ProgressCallback,
    StageCallback,
    ignore_progress,
    scale_progress,
)
from kgweave.runtime.resources import release_free_memory

_LONG_STAGE_SECONDS = 20


class StageTracker:
    """Maps the progress of each stage to the progress of the run.

    Attributes:
        start_time: When the run started, in ISO 8601 and UTC.
        seconds: The duration of each completed stage.
    """

    def __init__(self, weights: Mapping[str, float], progress: StageCallback | None) -> None:
        """`weights` lists the stages in order, each with its typical relative duration."""
        total_weight = sum(weights.values())
        bounds = [weight / total_weight for weight in accumulate(weights.values(), initial=0)]
        self._intervals = dict(zip(weights, pairwise(bounds), strict=True))
        self._progress = progress
        self.start_time = datetime.now(UTC).isoformat(timespec="seconds")
        self.seconds: dict[str, float] = {}

    @contextmanager
    def track_stage(self, name: str) -> Iterator[ProgressCallback]:
        """Time the block as the stage `name`, and yield the callback for its progress."""
        run_callback = partial(self._progress, name) if self._progress else ignore_progress
        on_progress = scale_progress(run_callback, *self._intervals[name])
        start_time = time.perf_counter()
        on_progress(0)
        yield on_progress
        on_progress(1)
        self.seconds[name] = round(time.perf_counter() - start_time, 3)
        if self.seconds[name] > _LONG_STAGE_SECONDS:
            release_free_memory()
