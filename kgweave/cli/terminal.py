"""Progress output and safe printing."""

import math
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from kgweave.runtime.progress import StageCallback

_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_BAR_WIDTH = 20
_LOG_INTERVAL_SECONDS = 30
_MIN_FRACTION_FOR_ESTIMATE = 0.05


def escape_control_characters(text: str) -> str:
    """Escape what a terminal would interpret, because messages quote the user's files."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def format_duration(seconds: float) -> str:
    minutes, remainder = divmod(math.ceil(seconds), 60)
    return f"{minutes} min {remainder} s" if minutes else f"{remainder} s"


def format_remaining_time(elapsed_seconds: float, fraction: float) -> str:
    """Extrapolate from the completed `fraction`. Return "" while that is too small to tell."""
    if fraction < _MIN_FRACTION_FOR_ESTIMATE:
        return ""
    return f"about {format_duration(elapsed_seconds * (1 - fraction) / fraction)} left"


@contextmanager
def show_progress() -> Iterator[StageCallback]:
    """Yield a callback that writes to stderr: a live bar in a terminal, and lines in a log."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TaskProgressColumn

    console, start_time = Console(stderr=True), time.monotonic()
    if not console.is_interactive:
        yield _ProgressLogger(start_time)
        return
    columns = SpinnerColumn(), "{task.description:<14}", BarColumn(), TaskProgressColumn()
    with Progress(*columns, "{task.fields[remaining]}", console=console, transient=True) as bar:
        task = bar.add_task("Starting", total=1, remaining="")

        def update_bar(stage: str, fraction: float) -> None:
            remaining = format_remaining_time(time.monotonic() - start_time, fraction)
            bar.update(task, description=stage, completed=fraction, remaining=remaining)

        yield update_bar


class _ProgressLogger:
    """Prints one line per stage, and further lines at intervals during a long stage."""

    def __init__(self, start_time: float) -> None:
        self._start_time = self._last_print_time = start_time
        self._stage = ""

    def __call__(self, stage: str, fraction: float) -> None:
        now = time.monotonic()
        if stage != self._stage or now - self._last_print_time > _LOG_INTERVAL_SECONDS:
            self._stage, self._last_print_time = stage, now
            bar = ("#" * round(fraction * _BAR_WIDTH)).ljust(_BAR_WIDTH, ".")
            remaining = format_remaining_time(now - self._start_time, fraction)
            line = f"{stage:<14} [{bar}] {fraction:4.0%} {remaining}"
            print(line.rstrip(), file=sys.stderr, flush=True)
