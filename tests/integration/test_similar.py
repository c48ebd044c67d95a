"""The `similar` command."""

import pytest
import torch
from support.commands import assert_cli_error, run_cli_json
from support.helpers import X, format_labels, shorten_iri

import kgweave


def test_neighbors_have_highest_cosine_similarity(town_directory):
    embeddings = kgweave.load(town_directory / "out").embeddings
    cosines = torch.cosine_similarity(
        torch.tensor(embeddings.vectors), torch.tensor(embeddings[X + "p42"])
    )
    expected = cosines.topk(5).values[1:].tolist()
    neighbors = run_cli_json("similar", town_directory / "out", ":p42", "--top", 4)
    assert [neighbor["similarity"] for neighbor in neighbors] == pytest.approx(expected, abs=1e-3)
    assert all(int(neighbor["label"].split()[1]) % 5 == 2 for neighbor in neighbors)


def test_across_searches_other_sources(example, example_directory):
    for result in (example, example_directory):
        neighbors = kgweave.similar(result, "Kafka, Franz", across=True)
        assert neighbors[0][:2] == ("https://shop.example/item/5789", "Franz Kafka")
        assert all(neighbor.source.endswith("shop.jsonld") for neighbor in neighbors)


def test_across_assigns_aliases_to_their_source(turtle, tmp_path):
    names = "Ada Lovelace", "Alan Turing"
    alias = "{0}:alias rdfs:label 'Ada' ; owl:sameAs {0}:e1 ."
    sources = [turtle(format_labels(prefix, *names) + alias.format(prefix)) for prefix in "ab"]
    for result in (kgweave.align(*sources, output=tmp_path / "out"), tmp_path / "out"):
        neighbors = kgweave.similar(result, "a:alias", across=True)
        assert {shorten_iri(neighbor.iri) for neighbor in neighbors} == {"b:e1", "b:alias", "b:e2"}
        assert {neighbor.source for neighbor in neighbors} == {str(sources[1])}


@pytest.mark.parametrize(
    ("arguments", "message"), [(":hermit", "has no entity :hermit"), (":p2 --across", "one source")]
)
def test_cli_reports_invalid_arguments(town_directory, monkeypatch, arguments, message):
    monkeypatch.chdir(town_directory)
    assert_cli_error(["similar", "out", *arguments.split()], 2, message)
