"""Call the Python API, print its result, and turn an error into one message and an exit status."""

import atexit
import gc
import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from kgweave.cli.terminal import escape_control_characters, format_duration, show_progress
from kgweave.errors import KgweaveError, UsageError


@contextmanager
def translate_errors(memory_advice: str = "") -> Iterator[None]:
    """Exit with status 2 on a `UsageError`, and with 1 on other errors that a user can fix."""
    try:
        yield
    except UsageError as error:
        raise click.UsageError(escape_control_characters(str(error))) from None
    except KgweaveError as error:
        raise click.ClickException(escape_control_characters(str(error))) from None
    except (MemoryError, RuntimeError) as error:
        # torch has no exception type for a failed allocation on the CPU.
        if isinstance(error, RuntimeError) and "can't allocate memory" not in str(error):
            raise
        message = f"out of memory; {memory_advice}" if memory_advice else "out of memory"
        raise click.ClickException(message) from None


def run_long_command(
    command: Callable[..., Any],
    sources: Sequence[Any],
    arguments: dict[str, Any],
    *,
    main_files: Sequence[str],
    memory_advice: str = "",
) -> None:
    """Run a command that writes a result directory, with a progress bar and a summary."""
    start_time = time.perf_counter()
    with translate_errors(memory_advice), show_progress() as progress:
        result = command(*sources, **arguments, progress=progress)
    print_text(result.summary())
    duration = format_duration(time.perf_counter() - start_time)
    print_text(f"Wrote {arguments['output']} ({', '.join(main_files)}) after {duration}")


def print_text(text: str) -> None:
    click.echo(escape_control_characters(text))


def print_result(result: Any, *, as_json: bool, show_all: bool = False) -> None:
    """Print the summary of `result`, with every example if `show_all`, or else its JSON."""
    if as_json:
        value = result.as_dicts() if hasattr(result, "as_dicts") else result.as_dict()
        click.echo(json.dumps(value, indent=2))
    else:
        print_text(result.summary(None) if show_all else result.summary())


@contextmanager
def reduce_gc_frequency() -> Iterator[None]:
    """Imports and runs create millions of objects and few cycles. A collection visits them all."""
    default_thresholds = gc.get_threshold()
    gc.set_threshold(200_000, 50, 50)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*default_thresholds)
