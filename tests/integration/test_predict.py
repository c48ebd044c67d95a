"""The `predict` command."""

import pytest
import rdflib
from support.commands import assert_cli_error, run_cli_json
from support.helpers import X, run_cli

import kgweave


@pytest.fixture(autouse=True)
def current_directory(town_directory, monkeypatch):
    monkeypatch.chdir(town_directory)


@pytest.mark.parametrize(
    "subject", [":p2", X + "p2", f"<{X}p2>", "p2", "Person 2", "undeclared:p2", "custom:2"]
)
def test_subject_accepts_iri_curie_and_label(subject):
    result = run_cli(
        "predict", "out", subject, ":citizenOf", "--prefix", f"custom={X}p", "--top", 1
    )
    title, row = result.stdout.splitlines()
    assert (title, row.split(maxsplit=1)[1]) == (":p2 :citizenOf ?", ":land2  Land 2")


def test_predictions_are_sorted_and_exclude_blank_nodes_and_refuted_triples():
    predictions = kgweave.predict("out", ":p0", ":livesIn", top=1000)
    assert {p.object for p in predictions} == {f"{X}town{n}" for n in range(1, 20)}
    scores = [p.score for p in predictions]
    assert scores == sorted(scores, reverse=True)


def test_keep_refuted_names_violated_axiom():
    predictions = kgweave.predict("out", ":p0", ":livesIn", top=1000, keep_refuted=True)
    axioms = {p.object: p.refuted_by for p in predictions}
    assert axioms[X + "land0"] == f"<{X}livesIn> rdfs:range <{X}Town>"


def test_predictions_exclude_entailed_and_validation_triples():
    result = kgweave.load("out")
    assert not kgweave.predict(result, ":town1", "a")  # `:Place` is entailed
    assert X + "p1" not in {p.object for p in kgweave.predict(result, ":town1", ":homeOf", top=999)}
    assert not kgweave.predict(result, ":p15", ":citizenOf")  # it has a validation triple


def test_cli_explains_empty_result():
    stdout = run_cli("predict", "out", ":p50", ":citizenOf").stdout
    assert "No predictions: the ontology refutes each one. By :citizenOf a owl:Func" in stdout


def test_cli_escapes_control_characters_in_labels():
    stdout = run_cli("predict", "out", ":p0", ":livesIn", "--top", 30).stdout
    assert r":town7   Seven\x1b[2J lines" in stdout


def test_cli_predicts_subjects():
    predictions = run_cli_json("predict", "out", "?", ":citizenOf", ":land2")
    assert {p["subject"] for p in predictions[:2]} == {X + "p2", X + "p7"}


@pytest.mark.parametrize("filename", ["new.ttl", "new.nt"])
def test_output_is_rdf_and_replaces_earlier_predictions(tmp_path, filename):
    for top in (1, 3):
        predictions = kgweave.predict("out", ":p2", ":livesIn", top=top, output=tmp_path / filename)
    graph = rdflib.Graph().parse(tmp_path / filename)
    assert set(map(str, graph.objects(rdflib.URIRef(X + "p2")))) == {p.object for p in predictions}
    statement = graph.value(None, rdflib.URIRef("urn:kgweave:vocab#rank"), rdflib.Literal(1))
    assert str(graph.value(statement, rdflib.RDF.object)) == predictions[0].object


def test_output_does_not_replace_other_files(town_directory):
    path = town_directory / "train.ttl"
    content = path.read_bytes()
    result = run_cli("predict", "out", ":p2", ":livesIn", "-o", path)
    assert (result.exit_code, path.read_bytes()) == (1, content)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (":p2 :livesInn", "did you mean :livesIn?"),
        ("p5 :livesIn", "may be a:p5 or :p5"),
        ("? :livesIn", "exactly one of subject and object must be given"),
        (":p2 :livesIn -o new.csv", ".nt or .ttl"),
    ],
)
def test_cli_reports_invalid_arguments(arguments, message):
    assert_cli_error(["predict", "out", *arguments.split()], 2, message)
