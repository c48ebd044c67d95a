"""The `evaluate` command, for the results of `embed`, `align` and `integrate`."""

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from support.commands import align_links, assert_cli_error, run_cli_json
from support.helpers import X, format_citizenships, format_labels, run_cli
from support.vector_spaces import TEST_IDS, TRAIN_IDS, create_links, generate_space, write_links

import kgweave

A, B = "http://a.example/", "http://b.example/"


def test_model_evaluation_accounts_for_every_test_triple(town_directory, turtle):
    extra_triples = """:new :livesIn :town1 , :town2 . :p1 :unknown :p2 . [] a :Town . :p1 :age 7 .
        :A rdfs:subClassOf :B . :p50 a :Person ."""
    test_path = turtle(format_citizenships(range(10)) + extra_triples)
    counts = run_cli_json("evaluate", town_directory / "out", "--test", test_path)
    groups = counts.pop("groups")
    expected = {"triples": 17, "unseen": 4, "unseen_entities": 2, "not_facts": 2, "in_training": 1}
    assert counts == expected
    triple_counts = {name: group["triples"] for name, group in groups.items()}
    assert triple_counts == {"all": 11, "type": 1, "other": 10}
    assert groups["other"]["filtered"]["hits_at_10"] == 1 > groups["other"]["raw"]["hits_at_1"]
    assert groups["other"]["classification"]["accuracy"] >= 0.8


def test_refuted_fraction_counts_top_ten_of_answerable_queries(town_directory, turtle):
    result = kgweave.load(town_directory / "out")
    graph, ids = result.graph, result.graph.entity_ids
    relation = graph.relation_ids[X + "citizenOf"]
    tail_scores = result.model.predict_t(torch.tensor([[ids[X + "p2"], relation]]))[0]
    head_scores = result.model.predict_h(torch.tensor([[relation, ids[X + "land2"]]]))[0]
    head_scores[[ids[f"{X}p{n}"] for n in range(12, 200, 5)]] = -torch.inf  # known triples
    top_tails, top_heads = (s.topk(10).indices.tolist() for s in (tail_scores, head_scores))
    typed_ids = set(graph.stated_types.nonzero()[0].tolist())
    without_citizenship = {ids[f"{X}p{n}"] for n in range(20)} | {ids[A + "p5"]}
    # There are five countries, so at least five of the top ten tails are something else.
    refuted_count = sum(n in typed_ids and "land" not in graph.entities[n] for n in top_tails)
    refuted_count += sum(n in typed_ids - without_citizenship for n in top_heads)

    metrics = kgweave.evaluate(result, turtle(":p2 :citizenOf :land2 .")).groups["all"]
    assert (metrics.refuted, metrics.unanswerable) == (refuted_count / 20, 0)
    metrics = kgweave.evaluate(result, turtle(":p50 :citizenOf :land2 .")).groups["all"]
    assert metrics.unanswerable == 0.5


def test_classification_uses_supplied_negatives_except_true_triples(town_directory, turtle):
    negatives = turtle(":p1 :citizenOf :town1 , :p2 , :Person . :p30 :citizenOf :land0 .")
    result = kgweave.evaluate(town_directory / "out", town_directory / "test.ttl", false=negatives)
    metrics = result.groups["all"].classification
    assert (metrics.negatives, metrics.fpr) == (3, 0)


@pytest.mark.parametrize("filename", ["links.sssom.tsv", "links.rdf", "links.ttl"])
def test_alignment_matches_its_exported_links(example, example_directory, tmp_path, filename):
    run_cli("export", example_directory, tmp_path / filename)
    metrics = run_cli_json("evaluate", example_directory, "--test", tmp_path / filename)
    assert (metrics["f1"], metrics["reference"]) == (1, len(example.links))


def test_alignment_metrics_equal_hand_computed_values(turtle):
    names = "Ada Lovelace", "Alan Turing", "Grace Hopper", "Edsger Dijkstra"
    sources = (
        turtle(format_labels("a", *names, "Ulm", "Oslo")),
        turtle(format_labels("b", *names, "Bonn", "Kiel")),
    )
    result = align_links(*sources, anchors=[(A + "e6", B + "e6")])
    # The links of e1 and e2 are correct, that of e3 is wrong, that of e4 is outside the reference,
    # and that of e6 is an anchor.
    reference = [(B + f"e{b}", A + f"e{a}") for a, b in ((1, 1), (2, 2), (3, 5), (6, 6))]
    metrics = kgweave.evaluate(result, reference)
    assert (metrics.links, metrics.right, metrics.given) == (3, 2, 1)
    assert (metrics.precision, metrics.recall, metrics.f1) == pytest.approx([2 / 3] * 3)
    assert (metrics.all_links.precision, metrics.all_links.f1) == pytest.approx((1 / 2, 4 / 7))
    with pytest.raises(kgweave.SourceError, match="none of its links"):
        kgweave.evaluate(result, [("urn:x", "urn:y")])


def test_alignment_metrics_resolve_aliases_and_ignore_other_sources(turtle):
    alias = 'a:e1 owl:sameAs a:old . a:old rdfs:label "Ada" .'
    a, b, c = (format_labels(prefix, "Ada Lovelace", "Alan Turing") for prefix in "abc")
    result = align_links(turtle(a + alias), turtle(b), turtle(c))
    metrics = kgweave.evaluate(result, [(A + "old", B + "e1"), (A + "e2", B + "e2")])
    assert (metrics.links, metrics.f1, metrics.all_links.links) == (2, 1, 6)


def test_integration_metrics_equal_brute_force_ranks(tmp_path):
    spaces = generate_space("a", 12), generate_space("b", 20, noise=0.7)
    result = kgweave.integrate(*spaces, anchors=create_links("ab", TRAIN_IDS))
    test_links = create_links("ab", TEST_IDS) + create_links("ba", [0, 300])
    test_links += [("urn:a:1", "urn:a:2"), ("urn:a:1", "urn:z")]
    metrics = kgweave.evaluate(result, write_links(tmp_path / "test.nt", test_links))
    assert (metrics.links, metrics.unknown, metrics.in_training) == (103, 2, 1)

    vectors = ([result.embeddings[iri] for iri in space.iris] for space in spaces)
    distances = cdist(*vectors, "cosine")
    ranks = np.array(
        [[(d[n] <= d[n, n]).sum() for n in (0, *TEST_IDS)] for d in (distances, distances.T)]
    )
    mean_ranks = [direction.ranks.mr for direction in metrics.directions]
    assert mean_ranks == pytest.approx(ranks.mean(axis=1), abs=0.02)
    assert metrics.ranks.hits_at_10 == pytest.approx((ranks <= 10).mean())
    assert metrics.ranks.mrr == pytest.approx((1 / ranks).mean(), rel=1e-3)
    assert metrics.ranks.mrr < 0.9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing --test test.ttl", "missing: no such directory"),
        (". --test test.ttl", "not a result directory"),
        ("out --test test.ttl --false test.ttl", "given as true"),
    ],
)
def test_cli_reports_invalid_arguments(town_directory, monkeypatch, arguments, message):
    monkeypatch.chdir(town_directory)
    assert_cli_error(["evaluate", *arguments.split()], 1, message)


def test_errors_are_listed_with_reasons(turtle):
    left = turtle(format_labels("a", "Ada Lovelace", "Alan Turing", "Phone 14"))
    right = turtle(format_labels("b", "Ada Lovelace", "Alan Turing", "Phone 15"))
    result = kgweave.align(left, right, links_only=True)
    reference = [("e1", "e1"), ("e2", "gone"), ("e3", "e3")]
    reference = [(f"http://a.example/{a}", f"http://b.example/{b}") for a, b in reference]
    assert kgweave.evaluate(result, reference).errors is None
    evaluation = kgweave.evaluate(result, reference, errors=True)
    false_link, unknown_link, missed_link = evaluation.errors
    assert (false_link.kind, false_link.object) == ("false", "http://b.example/e2")
    assert "The names are 100% alike" in false_link.reason
    assert unknown_link.reason == "No source has <http://b.example/gone>."
    assert missed_link.confidence < 0.6 and "and 0.6 is needed" in missed_link.reason
    assert 'Missed: a:e3 "Phone 14" and b:e3 "Phone 15"' in evaluation.summary()
