"""Run one job locally, and then on Dask workers while every process has half of that memory."""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
from distributed import Client, LocalCluster
from generator import generate_graphs
from harness import measure_kgweave, print_header, print_row

POLL_INTERVAL_SECONDS = 0.1


def start_worker(address: str, memory_limit: float, directory: str) -> subprocess.Popen[bytes]:
    """A worker spills the results that it holds to its disk, as it nears `memory_limit`."""
    command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--no-nanny"]
    command += ["--nthreads", "1", "--memory-limit", str(int(memory_limit)), "--no-dashboard"]
    command += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
    settings = {"PAUSE": "False", "TARGET": "0.01", "SPILL": "0.3"}
    environment = {f"DASK_DISTRIBUTED__WORKER__MEMORY__{k}": v for k, v in settings.items()}
    environment |= psutil.Process().environ()
    return subprocess.Popen(command, cwd=directory, env=environment, stderr=subprocess.DEVNULL)


def run_on_cluster(
    arguments: list[object], worker_count: int, memory_limit: float, kill_seconds: float | None
) -> list[str]:
    """Return the time, and the peak memory of the caller, the scheduler and the largest worker.

    Exit if a process exceeds `memory_limit`. One worker is killed after `kill_seconds`.
    """
    with ExitStack() as stack:
        directory = stack.enter_context(tempfile.TemporaryDirectory())
        cluster = stack.enter_context(
            LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None)
        )
        address = cluster.scheduler_address
        workers = [start_worker(address, memory_limit, directory) for _ in range(worker_count)]
        for worker in workers:
            stack.callback(worker.kill)
        stack.enter_context(Client(address)).wait_for_workers(worker_count)
        command = [sys.executable, "-m", "kgweave", *map(str, arguments), "--scheduler", address]
        caller = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        stack.callback(caller.kill)
        processes = [psutil.Process(p.pid) for p in (caller, psutil.Process(), *workers)]
        start_time, peaks = time.perf_counter(), [0] * len(processes)
        while caller.poll() is None:
            peaks = [
                max(peak, p.memory_info().rss) for peak, p in zip(peaks, processes, strict=True)
            ]
            if max(peaks) > memory_limit:
                sys.exit(f"a process exceeded {memory_limit:.0f} bytes; the peaks are {peaks}")
            if kill_seconds is not None and time.perf_counter() - start_time > kill_seconds:
                psutil.Process(workers[0].pid).kill()
                kill_seconds = None
            time.sleep(POLL_INTERVAL_SECONDS)
        if caller.returncode:
            sys.exit(caller.returncode)
        gigabytes = (f"{peak / 1e9:.2f}" for peak in (*peaks[:2], max(peaks[2:])))
        return [f"{time.perf_counter() - start_time:.0f}", *gigabytes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entities", type=int, default=10_000, help="per source")
    parser.add_argument("--sources", type=int, default=7)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    print_header(
        "Run", "Time, s", "Caller, GB", "Scheduler, GB", "Largest worker, GB", "Same links"
    )
    with tempfile.TemporaryDirectory() as name:
        graphs = generate_graphs(Path(name), options.entities, options.sources)
        output = Path(name, "out")
        arguments = ["align", *graphs, "--links-only", "-o", output]
        local = measure_kgweave(*arguments)
        expected = (output / "links.nt").read_bytes()
        print_row("Local", f"{local.seconds:.0f}", f"{local.peak_gigabytes:.2f}", "", "", "")
        for title, kill_seconds in (("Cluster", None), ("One worker killed", local.seconds / 2)):
            worker_count = options.workers + (kill_seconds is not None)
            cells = run_on_cluster(
                arguments, worker_count, local.peak_gigabytes * 1e9 / 2, kill_seconds
            )
            print_row(
                title, *cells, "yes" if (output / "links.nt").read_bytes() == expected else "no"
            )


if __name__ == "__main__":
    main()
