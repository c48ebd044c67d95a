"""The `embed` command."""

import os
import subprocess

import numpy as np
import pytest
import torch
from support.commands import KGWEAVE_COMMAND, assert_cli_error, read_rdf_vectors
from support.helpers import X

import kgweave


def test_summary_reports_violations_best_epoch_and_skipped_entities(town_directory):
    stdout = (town_directory / "stdout.txt").read_text()
    assert "The ontology refutes 1 of the facts" in stdout
    assert "Kept epoch" in stdout
    assert "Gave no vector to 1 entity with no edge" in stdout


def test_rdf_vectors_equal_embeddings(town_directory):
    rdf_vectors = read_rdf_vectors(town_directory / "out" / "embeddings.nt.gz")
    embeddings = kgweave.load(town_directory / "out").embeddings
    assert rdf_vectors.keys() == embeddings.keys() >= {X + "third", X + "p3", X + "Place"}
    for iri, vector in rdf_vectors.items():
        np.testing.assert_allclose(vector, embeddings[iri], atol=5.1e-5)


@pytest.mark.parametrize("loss", ["softmax", "margin"])
@pytest.mark.parametrize("optimizer", ["adagrad", "adam", "sgd", "momentum"])
def test_loss_and_optimizer_converge_with_defaults(town_directory, loss, optimizer):
    options = {"loss": loss, "optimizer": optimizer, "dim": 16, "model": "transe", "epochs": 150}
    result = kgweave.embed(town_directory / "train.ttl", **options)
    metrics = kgweave.evaluate(result, town_directory / "test.ttl").groups["all"]
    assert metrics.filtered.hits_at_10 >= 0.5


def test_embed_preserves_torch_state_and_is_independent_of_core_count(town_directory, tmp_path):
    source, ontology = town_directory / "train.ttl", town_directory / "ontology.ttl"
    rng_state, thread_count = torch.get_rng_state(), torch.get_num_threads()
    precision = torch.backends.mkldnn.matmul.fp32_precision
    expected = kgweave.embed(source, ontology=ontology, dim=8, epochs=4)
    assert torch.get_rng_state().equal(rng_state)
    assert torch.get_num_threads() == thread_count
    assert torch.backends.mkldnn.matmul.fp32_precision == precision

    options = ["--ontology", ontology, "--dim", "8", "--epochs", "4", "-o", tmp_path / "out"]
    environment = os.environ | {"LOKY_MAX_CPU_COUNT": "1", "HOME": os.devnull}
    subprocess.run([*KGWEAVE_COMMAND, "embed", source, *options], env=environment, check=True)
    np.testing.assert_array_equal(kgweave.load(tmp_path / "out").vectors, expected.vectors)


@pytest.mark.parametrize(
    ("arguments", "exit_code", "message"),
    [
        ("train.ttl --model bert", 2, "transrowl-hrs, "),
        ("train.ttl --dim 0", 2, "dim must be an integer in [1, 2048], got 0"),
        ("train.ttl --model ComplEx --dim 7", 2, "must be even"),
        ("train.ttl --epochs -1", 2, "epochs"),
        ("train.ttl --learning-rate nan", 2, "above 0"),
        ("train.ttl --loss hinge", 2, "softmax, margin"),
        ("ontology.ttl", 1, "no triple between two entities"),
        ("train.ttl --valid train.ttl", 1, "holds out nothing"),
        ("train.ttl --valid ontology.ttl", 1, "ontology.ttl: none of its triples"),
    ],
)
def test_cli_reports_invalid_arguments(town_directory, monkeypatch, arguments, exit_code, message):
    monkeypatch.chdir(town_directory)
    assert_cli_error(["embed", *arguments.split()], exit_code, message)
