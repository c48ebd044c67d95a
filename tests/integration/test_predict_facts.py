"""`predict` and `evaluate` on a result of `align`, for two sources with their own vocabularies."""

import random

import pytest
import rdflib
from support.commands import align_links, assert_cli_error, run_cli_json
from support.helpers import generate_word, run_cli

import kgweave
from kgweave import SourceError, UsageError

A, B = "http://a.example/", "http://b.example/"
KGWEAVE = rdflib.Namespace("urn:kgweave:vocab#")
PERSON_COUNT, TOWN_COUNT = 60, 6
COPIED = range(6)
"""Only b.ttl states the birthplace of these persons."""
UNSTATED = range(6, 10)
"""No source does. Like most persons, they live where they were born."""
CONFLICTING = 10
"""b.ttl gives this person another birthplace, and a.ttl declares the property functional."""


def get_town(person):
    return person % TOWN_COUNT


def format_birthplaces(persons):
    return "".join(f"<{A}p{p}> <{A}bornIn> <{A}t{get_town(p)}> .\n" for p in persons)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory, rng = tmp_path_factory.mktemp("facts"), random.Random(0)
    keys = [f"p{i}" for i in range(PERSON_COUNT)] + [f"t{i}" for i in range(TOWN_COUNT)]
    labels = {key: f"{generate_word(rng)} {generate_word(rng)}" for key in keys}
    left, right = (
        "".join(
            f'<{base}{key}> <{rdflib.RDFS.label}> "{label}" .\n' for key, label in labels.items()
        )
        for base in (A, B)
    )
    left += f"<{A}bornIn> a <{rdflib.OWL.FunctionalProperty}> .\n"
    left += format_birthplaces(range(UNSTATED.stop, PERSON_COUNT))
    for person in range(PERSON_COUNT):
        home = get_town(person + (person >= 50))
        left += f"<{A}p{person}> <{A}livesIn> <{A}t{home}> .\n"
        if person not in UNSTATED:  # the inverse of bornIn
            town = get_town(person + (person == CONFLICTING))
            right += f"<{B}t{town}> <{B}P19> <{B}p{person}> .\n"
        right += f"<{B}p{person}> <{B}P551> <{B}t{home}> .\n"
    (directory / "a.ttl").write_text(left)
    (directory / "b.ttl").write_text(right)
    return directory


@pytest.fixture(scope="module")
def result(directory):
    return kgweave.align(directory / "a.ttl", directory / "b.ttl", output=directory / "out")


def test_fact_of_other_source_is_predicted_in_own_iris(result, directory):
    best, second, *_ = kgweave.predict(result, A + "p3", A + "bornIn")
    assert best[:3] == (A + "p3", A + "bornIn", A + "t3")
    assert best.stated_by == (str(directory / "b.ttl"),)
    assert best.probability > 0.8 > 0.2 > second.probability
    assert second.stated_by == ()


def test_fact_that_no_source_states_is_inferred(result):
    for person in UNSTATED:
        best = kgweave.predict(result, f"{A}p{person}", A + "bornIn")[0]
        assert (best.object, best.stated_by) == (f"{A}t{get_town(person)}", ())


def test_subjects_are_predicted(result):
    predictions = kgweave.predict(result, None, A + "bornIn", A + "t1", top=2)
    assert {fact.subject for fact in predictions} == {A + "p1", A + "p7"}


def test_ontology_refutes_second_value_of_functional_property(result):
    arguments = result, f"{A}p{CONFLICTING}", A + "bornIn"
    assert "FunctionalProperty" in kgweave.predict(*arguments).why_none
    best = kgweave.predict(*arguments, keep_refuted=True)[0]
    assert best.object == f"{A}t{get_town(CONFLICTING + 1)}"
    assert "FunctionalProperty" in best.refuted_by


def test_predicate_of_other_source_selects_own_counterpart(result):
    assert kgweave.predict(result, B + "p3", A + "livesIn").pattern == (B + "p3", B + "P551", None)


def test_all_likely_facts_are_written_with_provenance(result, directory):
    output = directory / "facts.ttl"
    summary = run_cli("predict", directory / "out", "--source", "1", "-o", output).stdout
    graph = rdflib.Graph().parse(output)
    facts = {(str(s), str(o)) for s, o in graph.subject_objects(rdflib.URIRef(A + "bornIn"))}
    copied, unstated = (
        {(f"{A}p{person}", f"{A}t{get_town(person)}") for person in persons}
        for persons in (COPIED, UNSTATED)
    )
    assert copied <= facts <= copied | unstated
    assert len(list(graph.objects(None, KGWEAVE.probability))) == len(facts)
    assert list(graph.objects(None, KGWEAVE.statedBy)) == [rdflib.Literal(directory / "b.ttl")] * 6
    assert "6 stated elsewhere" in summary


def test_directory_and_saved_copy_predict_like_result_in_memory(result, directory, tmp_path):
    expected = kgweave.predict(result, A + "p7", A + "bornIn").as_dicts()
    assert run_cli_json("predict", directory / "out", A + "p7", A + "bornIn", "--json") == expected
    kgweave.load(directory / "out").save(tmp_path / "copy")
    assert kgweave.predict(tmp_path / "copy", A + "p7", A + "bornIn").as_dicts() == expected


def test_evaluate_separates_stated_from_unstated_facts(result, directory, tmp_path):
    test = tmp_path / "test.nt"
    test.write_text(format_birthplaces([*COPIED, *UNSTATED, 20, PERSON_COUNT]))
    (metrics,) = kgweave.evaluate(directory / "out", test).sources
    assert (metrics.source, metrics.triples, metrics.in_training) == (
        str(directory / "a.ttl"),
        12,
        1,
    )
    rankings = metrics.rankings
    assert [rankings[key].triples for key in ("all", "stated", "unstated")] == [10, 6, 4]
    assert rankings["all"].tail.mrr == 1
    # Copying ranks a stated fact first, and ties an unstated one with every entity.
    entity_count = len(result.completion.mappings[0].nodes)
    assert rankings["copy_only"].tail.mr == pytest.approx((6 + 4 * (entity_count + 1) / 2) / 10)
    assert "stated by no source" in run_cli("evaluate", directory / "out", "--test", test).stdout


def test_evaluate_refuses_triples_about_no_source(result, turtle):
    with pytest.raises(SourceError, match="no new triple between two entities of one source"):
        kgweave.evaluate(result, turtle(":x :y :z ."))


@pytest.fixture
def untrained_result(directory, tmp_path):
    """The directory of a run without embeddings, which has not predicted yet."""
    align_links(directory / "a.ttl", directory / "b.ttl", output=tmp_path / "out")
    return tmp_path / "out"


def list_stages(result):
    """Predict the copied facts, and return the stages that this went through."""
    stages = set()
    facts = kgweave.predict(result, source=1, progress=lambda stage, _: stages.add(stage))
    assert {f"{A}p{person}" for person in COPIED} <= {fact.subject for fact in facts}
    return stages


def test_only_the_first_prediction_trains_the_model(untrained_result, directory):
    in_memory = kgweave.load(untrained_result)
    for result in (untrained_result, in_memory):
        assert list_stages(result) == {"Learning facts"}
        assert list_stages(result) == set()
    assert list_stages(kgweave.load(untrained_result)) == set()
    assert list(kgweave.predict(in_memory, source=1)) == list(
        kgweave.predict(untrained_result, source=1)
    )
    (untrained_result / "completion.safetensors").unlink()
    assert list_stages(untrained_result) == {"Learning facts"}
    align_links(directory / "a.ttl", directory / "b.ttl", output=untrained_result)
    assert not list(untrained_result.glob("completion.*"))
    assert [path.name for path in untrained_result.parent.iterdir()] == ["out"]


def test_evaluate_ranks_facts_for_a_run_without_embeddings(untrained_result, turtle):
    (metrics,) = kgweave.evaluate(untrained_result, turtle(format_birthplaces(COPIED))).sources
    assert metrics.rankings["all"].tail.mrr == 1


def test_model_is_not_added_to_a_result_that_was_replaced_meanwhile(
    untrained_result, directory, caplog
):
    def replace_result(stage, fraction):
        if fraction == 1:
            align_links(directory / "b.ttl", directory / "a.ttl", output=untrained_result)

    assert len(kgweave.predict(untrained_result, source=1, progress=replace_result)) >= len(COPIED)
    assert "another run has changed this result" in caplog.text
    assert kgweave.load(untrained_result).completion is None


def test_model_has_the_hyperparameters_of_the_run(directory):
    sources = directory / "a.ttl", directory / "b.ttl"
    result = kgweave.align(*sources, model="transr", hyperparameters={"relation_dim": 24})
    list_stages(result)
    assert result.completion.model_name == "transr"
    assert result.completion.settings["relation_dim"] == 24


def test_result_without_facts_names_the_cause(directory, turtle, tmp_path):
    sources = (turtle(f'<{base}x> <{rdflib.RDFS.label}> "Prague" .') for base in (A, B))
    output = tmp_path / "labels"
    align_links(*sources, output=output)
    assert_cli_error(["predict", output, "--source", "1"], 1, "no source has a triple between")
    with pytest.raises(UsageError, match="a result of dedupe predicts no facts"):
        kgweave.predict(kgweave.dedupe(directory / "a.ttl"), source=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "give a pattern"),
        ({"subject": A + "p1"}, "needs a predicate"),
        ({"source": 3}, "source must be"),
        ({"source": 1, "min_probability": 0}, "at least 0.01"),
        ({"source": 2, "subject": A + "p1", "predicate": B + "P551"}, "b.ttl"),
    ],
)
def test_invalid_arguments_are_refused(result, arguments, message):
    with pytest.raises(UsageError, match=message):
        kgweave.predict(result, **arguments)
