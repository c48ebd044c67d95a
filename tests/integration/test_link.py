"""`link` matches new records with a stored model. A whole run is the oracle."""

import numpy as np
import pytest
from support.commands import align_links, assert_cli_error, read_tree
from support.helpers import PREFIXES, ROOT, get_link_pairs, run_cli
from support.people import format_people, format_person, generate_people

import kgweave

PEOPLE = generate_people(130)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """`out` aligns the first 100 people of `a` with the first 120 of `b`."""
    directory = tmp_path_factory.mktemp("link")
    for prefix, count in (("a", 100), ("b", 120)):
        text = PREFIXES + format_people(prefix, PEOPLE[:count], prefix)
        (directory / f"{prefix}.ttl").write_text(text)
    align_links(directory / "a.ttl", directory / "b.ttl", output=directory / "out")
    return directory


def test_new_records_get_the_links_of_a_whole_run(directory, turtle, tmp_path):
    records = "".join(format_person(f"a:e{n}", PEOPLE[n], "a") for n in range(100, 130))
    whole = align_links(turtle(format_people("a", PEOPLE, "a")), directory / "b.ttl")
    before = read_tree(directory / "out")
    result = run_cli("link", directory / "out", turtle(records), "-o", tmp_path / "linked")
    expected = {(f"a:e{n}", f"b:e{n}") for n in range(100, 120)}
    assert result.exit_code == 0
    assert get_link_pairs(kgweave.load(tmp_path / "linked")) == expected <= get_link_pairs(whole)
    assert read_tree(directory / "out") == before


def test_dict_gets_the_cluster_of_its_counterpart(directory):
    result = kgweave.load(directory / "out")
    linked = kgweave.link(result, PEOPLE[110] | {"street": None})
    (link,), (member,) = linked.links, linked.clusters
    assert (link.object, link.confidence > 0.9) == ("http://b.example/e110", True)
    assert member.cluster == next(m.cluster for m in result.clusters if m.entity == link.object)


@pytest.mark.parametrize("record", [PEOPLE[125], PEOPLE[125] | {"name": PEOPLE[110]["name"]}])
def test_stranger_or_namesake_gets_no_link_and_a_new_cluster(directory, record):
    linked = kgweave.link(directory / "out", record)
    assert not linked.links
    assert linked.clusters[0].cluster > max(
        m.cluster for m in kgweave.load(directory / "out").clusters
    )


def test_record_joins_its_duplicates_in_a_result_of_dedupe(turtle):
    copies = format_people("a", PEOPLE[:60]) + format_people("b", PEOPLE[:10])
    result = kgweave.dedupe(turtle(copies))
    clusters = {member.entity: member.cluster for member in result.clusters}
    (member,) = kgweave.link(result, PEOPLE[3]).clusters
    assert member.cluster == clusters["http://a.example/e3"] == clusters["http://b.example/e3"]


def test_record_gets_a_vector_nearest_to_its_counterpart(example):
    linked = kgweave.link(example, {"heading": "Kafka, Franz", "born": 1883})
    stored, (vector,) = example.embeddings, linked.embeddings.vectors
    rows = np.flatnonzero([iri.startswith("https://shop.") for iri in stored.iris])
    similarities = stored.vectors[rows] @ vector / np.linalg.norm(stored.vectors[rows], axis=1)
    assert stored.iris[rows[similarities.argmax()]] == linked.links[0].object


def test_result_without_a_model_asks_to_align_again(turtle, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old = next((ROOT / "tests/regression/fixtures").glob("*1*/align*"))
    assert_cli_error(["link", old, turtle(format_person("a:x", PEOPLE[0]))], 1, "run align again")


def test_output_must_not_replace_the_result(directory):
    with pytest.raises(kgweave.UsageError, match="output must differ"):
        kgweave.link(directory / "out", PEOPLE[0], output=directory / "out")
