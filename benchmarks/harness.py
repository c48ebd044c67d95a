"""Argument parsing, process measurement and table output, shared by the benchmarks."""

import argparse
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")

# On Linux a child inherits its parent's peak RSS, so a small intermediate process measures it.
_MEASURE_SCRIPT = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "usage = resource.getrusage(resource.RUSAGE_CHILDREN); "
    "print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)"
)
_RSS_UNITS_PER_GIGABYTE = 1e9 if sys.platform == "darwin" else 1e9 / 1024


class Measurement(NamedTuple):
    stdout_lines: list[str]
    seconds: float
    cpu_seconds: float
    peak_gigabytes: float


def measure_python(*arguments: object, executable: str = sys.executable) -> Measurement:
    """Run Python with `arguments` in a new process. Exit with its stderr if it fails."""
    start_time = time.perf_counter()
    command = [sys.executable, "-c", _MEASURE_SCRIPT, executable, *map(str, arguments)]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    if process.returncode:
        sys.exit(process.stderr)
    *lines, usage_line = process.stdout.splitlines()
    cpu_seconds, peak_rss = map(float, usage_line.split())
    seconds = time.perf_counter() - start_time
    return Measurement(lines, seconds, cpu_seconds, peak_rss / _RSS_UNITS_PER_GIGABYTE)


def measure_kgweave(*arguments: object) -> Measurement:
    """Run the kgweave command line with `arguments` in a new process."""
    return measure_python("-m", "kgweave", *arguments)


@contextmanager
def run_oxigraph(*arguments: object) -> Iterator[tuple[str, int]]:
    """Yield the root URL and the process ID of a server on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    command = [Path(sys.executable).with_name("oxigraph"), "serve", "--bind", address]
    with subprocess.Popen([*command, *map(str, arguments)], stderr=subprocess.DEVNULL) as server:
        try:
            time.sleep(2)
            yield f"http://{address}", server.pid
        finally:
            server.kill()


def map_in_processes(function: Callable[..., T], tasks: Iterable[tuple[Any, ...]]) -> Iterator[T]:
    """Yield `function(*task)` for each task, computed in single-threaded processes.

    For runs that are not timed, this has a higher throughput than multithreaded runs in sequence.
    """
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"
    try:
        with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
            yield from pool.map(function, *zip(*tasks, strict=True))
    finally:
        del os.environ["LOKY_MAX_CPU_COUNT"]


def create_parser(description: str | None, default_sets: Sequence[str]) -> argparse.ArgumentParser:
    """Return a parser for the positional arguments `DATA [SET...]`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="directory with one subdirectory per dataset")
    parser.add_argument("sets", nargs="*", default=default_sets, help="names of the datasets")
    return parser


def print_row(*cells: object) -> None:
    """Print one row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*titles: str) -> None:
    print_row(*titles)
    print_row(*["---"] * len(titles))
