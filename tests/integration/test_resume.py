"""Commands resume from their checkpoints after an interruption within the process."""

import shutil
from functools import partial
from pathlib import Path

import pytest
from support.commands import read_tree
from support.helpers import (
    PREFIXES,
    TOWN_ONTOLOGY,
    SyntheticDataset,
    format_citizenships,
    generate_town_graph,
    run_cli,
)
from support.long_runs import ENTITY_COUNT, run_align_job, write_job_inputs

import kgweave
from kgweave import OutputError
from kgweave.matching import rounds
from kgweave.runtime import checkpoints, spilling
from kgweave.utils import mapped_arrays

WORK_DIRECTORY = Path(".out.kgweave")


@pytest.fixture(autouse=True)
def current_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_job_inputs()


@pytest.fixture
def interrupt_run(monkeypatch):
    """A function that runs a command until `stage`, with a checkpoint at every opportunity."""

    def run_until(command, stage, min_fraction=0, **options):
        def raise_interrupt(current_stage, fraction):
            if current_stage == stage and fraction >= min_fraction:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            command(**options, progress=raise_interrupt)

    monkeypatch.setattr(checkpoints, "MIN_RUN_SECONDS", 0)
    monkeypatch.setattr(checkpoints, "SAVE_INTERVAL_FACTOR", 0)
    return run_until


@pytest.mark.parametrize("change", ["seed", "input", None])
def test_align_resumes_only_with_same_inputs_and_settings(interrupt_run, change):
    interrupt_run(run_align_job, "Writing", links_only=True)
    if change == "input":
        Path("b.ttl").write_text(Path("b.ttl").read_text().replace("year 19", "year 18"))
    result = run_align_job(links_only=True, seed=1 if change == "seed" else 0)
    assert bool(result.run.resumed) == (change is None)


@pytest.mark.parametrize(
    ("stage", "fraction", "resumed_step"),
    [
        ("Training", 0.2, "the first epochs"),  # during the warm-up
        ("Training", 0.8, "the first epochs"),
        ("Writing", 0, "training"),
    ],
)
def test_resumed_embed_equals_uninterrupted_run(
    turtle, interrupt_run, stage, fraction, resumed_step
):
    source = turtle(TOWN_ONTOLOGY + generate_town_graph())
    valid_path = turtle(format_citizenships(range(10)))
    embed = partial(kgweave.embed, source, valid=valid_path, dim=16, epochs=9, optimizer="adam")
    interrupt_run(embed, stage, fraction, output="out")
    resumed, expected = embed(output="out"), embed()
    assert f"interrupted run: {resumed_step}" in resumed.summary()
    assert resumed.run.checks == expected.run.checks
    assert resumed.vectors.tobytes() == expected.vectors.tobytes()


def test_embed_restarts_after_change_of_options(turtle, interrupt_run):
    embed = partial(kgweave.embed, turtle(generate_town_graph()), dim=8, epochs=2, output="out")
    for overrides in ({"seed": 1}, {"dim": 10}, {"ontology": turtle(TOWN_ONTOLOGY)}):
        interrupt_run(embed, "Writing")
        assert not embed(**overrides).run.resumed


def test_integrate_resumes_unless_anchors_change(interrupt_run):
    spaces = [kgweave.embed(name, dim=8, epochs=1, model="transe") for name in ("a.ttl", "b.ttl")]
    integrate = partial(
        kgweave.integrate, *spaces, anchors="anchors.ttl", mode="fine-tune", epochs=1
    )
    interrupt_run(integrate, "Integrating", output="out")
    interrupt_run(integrate, "Writing", output="out")
    resumed = integrate(output="out")
    assert "interrupted run: training, integrating" in resumed.summary()
    assert resumed.embeddings.vectors.tobytes() == integrate().embeddings.vectors.tobytes()

    interrupt_run(integrate, "Integrating", output="out")
    other_anchors = SyntheticDataset(ENTITY_COUNT).format_anchors(range(1, 61))
    Path("anchors.ttl").write_text(PREFIXES + other_anchors)
    assert not integrate(output="out").run.resumed


def test_checkpoints_deleted_during_run_do_not_change_the_result(monkeypatch):
    def delete_checkpoints(stage, _fraction):
        if stage == "Integrating":
            shutil.rmtree(WORK_DIRECTORY / "checkpoints", ignore_errors=True)

    monkeypatch.setattr(checkpoints, "MIN_RUN_SECONDS", 0)
    assert run_align_job(progress=delete_checkpoints).links == run_align_job(output=None).links


def test_spilled_run_equals_run_in_memory(monkeypatch):
    expected = run_align_job(output=None)
    monkeypatch.setattr(mapped_arrays, "MIN_MAPPED_BYTES", 5000)
    monkeypatch.setattr(spilling, "MIN_TOTAL_BYTES", 0)
    monkeypatch.setattr(spilling, "MIN_MEMBER_BYTES", 1)
    monkeypatch.setattr(rounds, "LARGE_BATCH_SIZE", 0)
    run_align_job(previous=expected, refit=True)
    assert not mapped_arrays.is_mapped(expected.trace.source_pairs[0, 1].candidates.log_odds)
    result = run_align_job()
    assert mapped_arrays.is_mapped(result.trace.source_pairs[0, 1].candidates.log_odds)
    assert result.links == expected.links
    assert result.embeddings.vectors.tobytes() == expected.embeddings.vectors.tobytes()


def test_backup_is_restored_after_crash_between_renames():
    run_align_job(links_only=True)
    before = read_tree("out")
    WORK_DIRECTORY.mkdir(0o700)
    Path("out").rename(WORK_DIRECTORY / ".kgweave-old")
    assert run_cli("align", "a.ttl", "missing.ttl", "-o", "out").exit_code == 1
    assert read_tree("out") == before


def test_world_writable_work_directory_is_rejected():
    (WORK_DIRECTORY / "checkpoints").mkdir(parents=True)
    WORK_DIRECTORY.chmod(0o777)
    with pytest.raises(OutputError, match="other users can write to this work directory"):
        run_align_job(links_only=True)
