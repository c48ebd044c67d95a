"""The skeleton of the commands that write a result directory: lock, threads, checkpoints, save."""

import hashlib
import shutil
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np

from kgweave.commands.arguments import validate_threads
from kgweave.runtime.checkpoints import Checkpoints
from kgweave.runtime.executor import Executor, open_executor
from kgweave.runtime.progress import StageCallback
from kgweave.runtime.resources import use_threads
from kgweave.runtime.stages import StageTracker
from kgweave.storage.manifest import get_versions
from kgweave.storage.output import lock_output_directory
from kgweave.storage.schema import WRITING_STAGE
from kgweave.utils.files import FilePath
from kgweave.utils.mapped_arrays import use_spill_directory


class _Saveable(Protocol):
    def save(self, folder: FilePath) -> None: ...


R = TypeVar("R", bound=_Saveable)


@dataclass(frozen=True)
class RunContext:
    stages: StageTracker
    executor: Executor
    checkpoint_directory: Path | None
    """None if the run has no output directory."""
    start_time: float
    """As `time.monotonic()` gives it."""

    def enable_checkpoints(
        self, *, values: object, arrays: Iterable[Any], shared_objects: Sequence[object]
    ) -> "RunContext":
        """Return a context whose executor saves and restores checkpoints, if it can.

        `repr(values)` and the content of `arrays` must distinguish this run from every other. The
        `shared_objects` are left out of the checkpoints that refer to them.
        """
        if self.checkpoint_directory is None:
            return self
        code_version = list_modification_times(Path(__file__).parents[1], "*.py")
        digest = hashlib.sha256(ascii((values, get_versions(), code_version)).encode())
        for array in map(np.ascontiguousarray, arrays):
            digest.update(repr(array.shape).encode())
            digest.update(array.data)
        checkpoints = Checkpoints(
            self.checkpoint_directory, digest.hexdigest()[:32], shared_objects, self.start_time
        )
        return replace(self, executor=replace(self.executor, checkpoints=checkpoints))

    def get_run_fields(self) -> dict[str, Any]:
        """Return the fields of `Run` that describe the execution so far."""
        return {
            "started": self.stages.start_time,
            "seconds": dict(self.stages.seconds),
            "resumed": self.executor.resumed_steps,
        }


def run_command(
    run_stages: Callable[[RunContext], R],
    *,
    stage_weights: Mapping[str, float],
    input_paths: Sequence[Path],
    output: FilePath | None,
    threads: object,
    progress: StageCallback | None,
    scheduler: Any = None,
) -> R:
    """Lock `output`, call `run_stages`, save its result there, and delete the checkpoints.

    `stage_weights` has the typical relative duration of each stage, and ends with `WRITING_STAGE`.
    """
    thread_count, stages = validate_threads(threads), StageTracker(stage_weights, progress)
    lock = nullcontext() if output is None else lock_output_directory(output, input_paths)
    with lock as work_directory, use_threads(thread_count), open_executor(scheduler) as executor:
        checkpoint_directory = work_directory and work_directory / "checkpoints"
        with use_spill_directory(work_directory):
            context = RunContext(stages, executor, checkpoint_directory, time.monotonic())
            result = run_stages(context)
            with stages.track_stage(WRITING_STAGE):
                if output is not None:
                    result.save(output)
        if checkpoint_directory:
            shutil.rmtree(checkpoint_directory, ignore_errors=True)
    return result


def list_modification_times(directory: Path, pattern: str = "*") -> list[tuple[str, int]]:
    """Return a fingerprint of the files under `directory`, which is empty if it does not exist."""
    paths = sorted(path for path in directory.rglob(pattern) if path.is_file())
    return [(path.name, path.stat().st_mtime_ns) for path in paths]
