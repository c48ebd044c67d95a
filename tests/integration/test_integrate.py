"""`integrate` and `translate` on fixed vectors."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from support.commands import assert_cli_error, list_imported_packages, run_cli_json
from support.helpers import run_cli
from support.vector_spaces import TEST_IDS, TRAIN_IDS, create_links, generate_space, write_links

import kgweave

A, B, C = generate_space("a", 12), generate_space("b", 20), generate_space("c", 16)
AB_ANCHORS, CB_ANCHORS = create_links("ab", TRAIN_IDS), create_links("cb", TRAIN_IDS)


@pytest.fixture(autouse=True)
def current_directory(tmp_path, monkeypatch):
    """The three spaces, anchors and test links as files."""
    monkeypatch.chdir(tmp_path)
    for space in (A, B, C):
        np.savez(f"{space.name}.npz", vectors=space.vectors, iris=space.iris)
    write_links(tmp_path / "ab.nt", [*AB_ANCHORS, ("urn:a:0x", "urn:b:missing")])
    write_links(tmp_path / "cb.nt", CB_ANCHORS)
    write_links(tmp_path / "few.nt", AB_ANCHORS[:9])
    write_links(tmp_path / "test.nt", create_links("ab", TEST_IDS) + create_links("ca", TEST_IDS))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"distance": "euclidean"},
        {"loss": "paper", "dim": 256},
        {"loss": "paper", "distance": "cosine"},
        {"layers": [1, 3, 2], "activation": ["tanh", "gelu", "sigmoid"], "dim": 10},
        {"method": "projection"},
        {"method": "orthogonal", "distance": "euclidean"},
        {"method": "latent-orthogonal"},
    ],
    ids=str,
)
def test_method_aligns_spaces_transitively_and_reloads(options):
    result = kgweave.integrate(A, B, C, anchors=AB_ANCHORS + CB_ANCHORS, output="out", **options)
    metrics = kgweave.evaluate(result, "test.nt")
    assert metrics.ranks.mrr > 0.9 and len(metrics.directions) == 4

    loaded = kgweave.load("out")
    assert kgweave.evaluate(loaded, "test.nt") == metrics
    expected = [result.embeddings[iri] for iri in C.iris]
    np.testing.assert_allclose(loaded.encode(C.vectors, "c"), expected, atol=1e-4)
    translated = loaded.translate(A.vectors[300:], "a", 2)
    assert np.mean(cdist(translated, C.vectors, "cosine").argmin(axis=1) == TEST_IDS) > 0.9


def test_translate_reconstructs_counterpart_and_validates_shape():
    result = kgweave.integrate(A, B, anchors=AB_ANCHORS)
    for query in (A.vectors[350], "urn:a:350"):
        error = result.translate(query, "a", "b") - B.vectors[350]
        assert np.linalg.norm(error) < 0.15 * np.linalg.norm(B.vectors[350])
    latent = kgweave.translate(result, {"urn:new": A.vectors[7]}, "a")["urn:new"]
    np.testing.assert_allclose(latent, result.encode(["urn:a:7"], "a")[0], atol=1e-5)
    for invalid_vectors in (A.vectors[0], [[1.0] * 20, [1.0]], np.ones((2, 20, 1))):
        with pytest.raises(kgweave.UsageError, match="rows of 20 finite numbers for the space b"):
            result.encode(invalid_vectors, "b")


def test_integrate_rejects_constant_space():
    with pytest.raises(kgweave.SourceError, match="all its vectors are the same"):
        kgweave.integrate(A, (B.vectors * 0, B.iris), anchors=AB_ANCHORS)


def test_two_layers_outperform_linear_map_on_nonlinear_space():
    nonlinear_space = generate_space(
        "b", 20, noise=0.01, distort=lambda x: np.hstack([x[:, :2], abs(x[:, 2:]) * 2])
    )

    def compute_hits_at_1(layers):
        result = kgweave.integrate(
            A, nonlinear_space, anchors=AB_ANCHORS, layers=layers, epochs=1500
        )
        return kgweave.evaluate(result, "test.nt").ranks.hits_at_1

    assert compute_hits_at_1(layers=2) > compute_hits_at_1(layers=1) + 0.3


def test_cli_extends_result_that_other_commands_then_use():
    stdout = run_cli("integrate", "a.npz", "b.npz", "--anchors", "ab.nt", "-o", "out").stdout
    assert "Read b.npz: 400 vectors of 20 dimensions, 300 with an anchor\n" in stdout
    assert "Ignored 1 anchor whose ends are not in two of the spaces, such as <urn:a:0x>" in stdout
    before = kgweave.load("out")

    run_cli(
        "integrate", "c.npz", "--extend", "out", "--anchors", "cb.nt", "--layers", 2, "-o", "out"
    )
    after = kgweave.load("out")
    assert all((after.embeddings[iri] == vector).all() for iri, vector in before.embeddings.items())
    assert all((after.weights[name] == array).all() for name, array in before.weights.items())
    assert kgweave.evaluate(after, create_links("ac", range(290, 310))).in_training == 10
    metrics = run_cli_json("evaluate", "out", "--test", "test.nt")
    assert metrics["unknown"] == 0 and metrics["ranks"]["hits_at_1"] > 0.9

    neighbors = run_cli_json("similar", "out", "urn:c:333", "--across", "--top", 2)
    expected = {("urn:a:333", "a.npz"), ("urn:b:333", "b.npz")}
    assert {(neighbor["iri"], neighbor["source"]) for neighbor in neighbors} == expected
    run_cli("translate", "out", "c.npz", "--from", "c.npz", "--to", 0, "-o", "translated.npy")
    assert cdist(np.load("translated.npy")[[333]], A.vectors).argmin() == 333
    run_cli("export", "out", "all.npz")
    np.testing.assert_array_equal(np.load("all.npz")["vectors"], after.embeddings.vectors)


def test_extend_preserves_vectors_of_shared_iris():
    previous = kgweave.integrate(A, B, anchors=AB_ANCHORS)
    overlapping_space = kgweave.Space(C.vectors, A.iris[:300] + C.iris[300:], name="c")
    new_spaces = overlapping_space, generate_space("d", 9)
    result = kgweave.integrate(*new_spaces, anchors=create_links("cd", TEST_IDS), extend=previous)
    np.testing.assert_array_equal(result.embeddings.vectors[:800], previous.embeddings.vectors)
    assert kgweave.similar(result, "urn:d:7", across=True)[0].iri.endswith(":7")


def test_pretrained_mode_does_not_import_pykeen():
    packages = list_imported_packages("integrate", "a.npz", "b.npz", "--anchors", "ab.nt")
    assert packages & {"torch", "pykeen", "sklearn"} == {"torch"}


@pytest.mark.parametrize(
    ("arguments", "exit_code", "message"),
    [
        ("a.npz --anchors ab.nt", 2, "at least two spaces"),
        ("a.npz ./a.npz --anchors ab.nt", 2, "given twice"),
        ("a.npz b.npz c.npz --anchors ab.nt", 1, "c.npz: no anchor leads from here to a.npz or b"),
        ("a.npz b.npz", 1, "b.npz: no anchor leads"),
        ("a.npz b.npz c.npz --anchors few.nt --anchors cb.nt", 1, "a.npz: too few anchors: 9"),
        ("a.npz missing.vec --anchors ab.nt", 1, "missing.vec: no such file"),
    ],
)
def test_cli_reports_invalid_inputs(arguments, exit_code, message):
    assert_cli_error(["integrate", *arguments.split()], exit_code, message)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--method magic", "fedcoder, projection"),
        ("--method identity --mode pretrained", "method identity requires mode joint"),
        ("--mode fine-tune", "a.npz cannot be trained"),
        ("--method projection --layers 2", "layers and activation require method fedcoder"),
        ("--layers 1 --layers 2 --layers 3", "each of the 2"),
        ("--base c.npz urn:x:", "c.npz is not among the spaces"),
    ],
)
def test_cli_reports_invalid_options(options, message):
    arguments = ["integrate", "a.npz", "b.npz", "--anchors", "ab.nt", *options.split()]
    assert_cli_error(arguments, 2, message)
