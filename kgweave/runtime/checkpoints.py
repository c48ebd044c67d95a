"""Checkpoints of the completed steps of a run, so that it can resume after an interruption."""

import logging
import pickle
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kgweave.runtime.pickling import dump_value, load_value
from kgweave.utils.files import write_atomically

MIN_RUN_SECONDS = 10.0
"""A run saves no checkpoint before it has lasted this long."""
SAVE_INTERVAL_FACTOR = 50
"""Within a step, the interval between two saves is this multiple of the last save's duration."""

logger = logging.getLogger(__name__)


class Checkpoints:
    """Pickles in a directory that only this user can write to. A completed run deletes them.

    Attributes:
        resumed_steps: The names of the steps that `load` has restored.
    """

    def __init__(
        self, root: Path, fingerprint: str, shared_objects: Sequence[object], start_time: float
    ) -> None:
        """Use the subdirectory `fingerprint` of `root`, and delete those of other runs.

        Args:
            root: The private directory for the checkpoints of one output directory.
            fingerprint: A digest of all inputs and settings.
            shared_objects: Objects that every run rebuilds. A pickle refers to them by index.
            start_time: The `time.monotonic()` at which the run started.
        """
        self._directory, self._shared_objects = root / fingerprint, list(shared_objects)
        self._first_save_time = self._next_save_time = start_time + MIN_RUN_SECONDS
        self.resumed_steps: list[str] = []
        for directory in root.iterdir() if root.exists() else ():
            if directory != self._directory:
                shutil.rmtree(directory, ignore_errors=True)

    @property
    def is_due(self) -> bool:
        """Whether a step that is still running should save its intermediate state."""
        return time.monotonic() >= self._next_save_time

    def is_worthwhile(self, start_time: float) -> bool:
        """Return whether a step that began at `start_time` takes too long to simply repeat."""
        return time.monotonic() - start_time >= MIN_RUN_SECONDS

    def load(self, step: str) -> Any:
        """Return the saved value of `step`, or None if there is no readable one."""
        try:
            with (self._directory / step).open("rb") as stream:
                value = load_value(stream, self._shared_objects)
        except (OSError, EOFError, pickle.UnpicklingError):
            return None
        self.resumed_steps.append(step)
        return value

    def save(self, step: str, value: object) -> None:
        """Save `value`, unless the run is still short. A failure is logged, and not raised."""
        if (start_time := time.monotonic()) < self._first_save_time:
            return
        try:
            self._directory.mkdir(parents=True, exist_ok=True)
            with write_atomically(self._directory / step) as stream:
                dump_value(value, stream, self._shared_objects)
        except OSError as error:
            logger.warning("cannot save the checkpoint of step %r: %s", step, error.strerror)
        end_time = time.monotonic()
        interval = max(MIN_RUN_SECONDS, SAVE_INTERVAL_FACTOR * (end_time - start_time))
        self._next_save_time = end_time + interval
