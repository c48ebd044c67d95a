"""Processes that receive a signal, run out of disk space, or compete for one output directory."""

import subprocess
import sys

import pytest
from support.commands import KGWEAVE_COMMAND, read_tree
from support.long_runs import run_align_job, write_job_inputs

import kgweave

FAILING_RUN_SCRIPT = """
import os, resource, signal, sys, time
import kgweave, kgweave.runtime.checkpoints
kgweave.runtime.checkpoints.MIN_RUN_SECONDS = 0
fault, fault_stage, links_only = sys.argv[1:]

def inject_fault(stage, fraction):
    if stage == fault_stage and fault == "DISK_FULL":
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
    elif stage == fault_stage:
        os.kill(os.getpid(), getattr(signal, fault))
        time.sleep(5)

options = {"output": "out", "progress": inject_fault, "links_only": links_only == "True"}
kgweave.align("a.ttl", "b.ttl", anchors="anchors.ttl", **options)
"""


@pytest.fixture(autouse=True)
def current_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_job_inputs()


def run_with_fault(fault, stage, *, links_only):
    """Run the job in a process that fails at `stage`, and return its stderr."""
    command = [sys.executable, "-c", FAILING_RUN_SCRIPT, fault, stage, str(links_only)]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode != 0
    return process.stderr


def test_run_resumed_after_sigkill_equals_uninterrupted_run(tmp_path):
    run_align_job(links_only=True)
    before = read_tree("out")
    run_with_fault("SIGKILL", "Matching again", links_only=False)
    assert read_tree("out") == before
    resumed, expected = run_align_job(), run_align_job(output=None)
    assert "matching 1, embedding 1, embedding 2" in resumed.summary()
    assert resumed.links == expected.links
    assert resumed.embeddings.vectors.tobytes() == expected.embeddings.vectors.tobytes()
    assert {path.name for path in tmp_path.iterdir()} == {"a.ttl", "b.ttl", "anchors.ttl", "out"}


@pytest.mark.parametrize(
    ("fault", "stage", "error_name", "resumed_count"),
    [
        ("SIGINT", "Matching again", "KeyboardInterrupt", 1),
        ("DISK_FULL", "Writing", "OutputError", 4),
    ],
)
def test_failure_preserves_result_and_checkpoints(fault, stage, error_name, resumed_count):
    expected = run_align_job(links_only=True)
    before = read_tree("out")
    assert error_name in run_with_fault(fault, stage, links_only=True)
    assert read_tree("out") == before
    resumed = run_align_job(links_only=True)
    assert (len(resumed.run.resumed), resumed.links) == (resumed_count, expected.links)


def test_concurrent_run_on_same_output_is_rejected():
    processes = []

    def start_second_run(stage, _fraction):
        if stage == "Matching" and not processes:
            command = [*KGWEAVE_COMMAND, "align", "b.ttl", "a.ttl", "-o", "out"]
            processes.append(subprocess.run(command, capture_output=True, text=True))

    result = run_align_job(links_only=True, progress=start_second_run)
    assert processes[0].returncode == 1 and "another run is writing" in processes[0].stderr
    assert len(kgweave.load("out").links) == len(result.links)
