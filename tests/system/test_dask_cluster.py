"""`align` on a Dask scheduler and workers in their own processes, on loopback."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import dask
import pytest
from distributed import Client, get_task_stream
from support.commands import KGWEAVE_COMMAND
from support.long_runs import run_align_job, write_job_inputs
from support.servers import find_free_port

import kgweave


@pytest.fixture(autouse=True)
def current_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_job_inputs()


@contextmanager
def start_process(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def scheduler_address(tmp_path_factory):
    """A cluster with two workers, in another directory because workers do not share the user's."""
    directory, port = tmp_path_factory.mktemp("cluster"), str(find_free_port())
    address = f"tcp://127.0.0.1:{port}"
    options = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    worker = ["distributed.cli.dask_worker", address, "--no-nanny", "--nthreads", "1", "--name"]
    scheduler = ["distributed.cli.dask_scheduler", "--port", port]
    with ExitStack() as stack:
        for arguments in (scheduler, [*worker, "w1"], [*worker, "w2"]):
            command = [sys.executable, "-m", *arguments, *options]
            stack.enter_context(start_process(command, cwd=directory, stderr=subprocess.DEVNULL))
        yield address


def wait_for_embedding_task(client, process):
    """Return the address of a worker that runs an embedding task of `process`."""
    while True:
        assert process.poll() is None
        for worker_address, task_keys in client.processing().items():
            if "embedding" in str(task_keys):
                return worker_address
        time.sleep(0.02)


def test_cluster_result_equals_local_result_despite_killed_worker(scheduler_address, monkeypatch):
    expected = run_align_job(output=None)
    command = [*KGWEAVE_COMMAND, "align", "a.ttl", "b.ttl", "--anchors", "anchors.ttl", "-o", "out"]
    with Client(scheduler_address, timeout=60, set_as_default=False) as client:
        client.wait_for_workers(2, 60)
        worker_pids = client.run(os.getpid)
        with start_process([*command, "--scheduler", scheduler_address]) as process:
            os.kill(worker_pids[wait_for_embedding_task(client, process)], signal.SIGKILL)
            assert process.wait(180) == 0

        # The matching of a single source pair is distributed in chunks.
        monkeypatch.setattr("kgweave.runtime.parallel.MIN_CHUNK_SIZE", 100)
        with get_task_stream(client) as task_stream:
            chunked = run_align_job(output=None, links_only=True, scheduler=client)
        assert sum("kgweave-matching" in task["key"] for task in task_stream.data) > 10
        assert chunked.links == run_align_job(output=None, links_only=True).links

    result = kgweave.load("out")
    assert [link[:3] for link in result.links] == [link[:3] for link in expected.links]
    assert result.embeddings.vectors == pytest.approx(expected.embeddings.vectors, abs=1e-4)
    assert json.loads(Path("out/manifest.json").read_text())["sources"][0]["name"] == "a.ttl"


def test_unreachable_scheduler_raises_cluster_error():
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}),
        pytest.raises(kgweave.ClusterError, match="cannot reach"),
    ):
        run_align_job(scheduler=f"tcp://127.0.0.1:{find_free_port()}")
