"""The `explain` command."""

import pytest
from scipy.special import expit
from support.commands import align_links, run_cli_json
from support.helpers import EXAMPLE, SyntheticDataset, format_labels, run_cli, shorten_iri

import kgweave

BIRTH_DATE = "<http://schema.org/birthDate>"


def get_reasons_by_group(explanation):
    return {reason.ground: reason for reason in explanation.reasons}


def compute_prior_log_odds(explanation):
    """Return the part of the log-odds that no reason accounts for."""
    return explanation.log_odds - sum(reason.weight for reason in explanation.reasons)


def explain_date_conflict(turtle, predicate, right_name="Ada Lovelace"):
    """Explain a pair with different dates, and a control pair with equal names and no dates."""
    left = format_labels("a", "Ada Lovelace", "Alan Turing") + f' a:e1 {predicate} "1815-12-10" .'
    right = format_labels("b", right_name, "Alan Turing") + f' b:e1 {predicate} "1971-03-04" .'
    result = align_links(turtle(left), turtle(right))
    return [kgweave.explain(result, f"a:e{n}", f"b:e{n}")[0] for n in (1, 2)]


def test_link_is_explained_by_names_values_and_neighbors(example):
    (explanation,) = kgweave.explain(example, "Kafka, Franz")
    (link,) = (link for link in example.links if link.subject == explanation.subject)
    assert explanation.is_linked
    assert (explanation.object, explanation.confidence) == (link.object, link.confidence)
    reasons = get_reasons_by_group(explanation)
    assert min(reasons[group].weight for group in ("names", "agreements", "neighbours")) > 0
    assert [triple[2] for triple in reasons["names"].triples] == ['"Kafka, Franz"', '"Franz Kafka"']
    edges = [
        [term.replace("https://schema", "http://schema") for term in triple]
        for triple in reasons["neighbours"].triples
    ]
    item_iri = "<https://shop.example/item/3427>"
    assert [item_iri, "<http://schema.org/author>", f"<{link.object}>"] in edges


def test_date_conflict_is_explained_with_its_distance(turtle):
    conflict, control = explain_date_conflict(turtle, BIRTH_DATE)
    for explanation in (conflict, control):
        assert explanation.confidence == pytest.approx(expit(explanation.log_odds), abs=0.02)
    assert control.is_linked
    assert not conflict.is_linked and "0.6 is needed" in conflict.verdict
    reasons = get_reasons_by_group(conflict)
    assert reasons["conflicts"].weight < -1 < 1 < reasons["names"].weight
    assert reasons["conflicts"].phrase.endswith("(birthDate: 155.2 years apart)")
    assert [triple[2] for triple in reasons["conflicts"].triples] == [
        '"1815-12-10"',
        '"1971-03-04"',
    ]
    assert "conflicts" not in get_reasons_by_group(control)


def test_locations_are_explained_with_their_distance(turtle):
    """One degree of latitude is 111.2 km."""
    left = format_labels("a", "Springfield") + " a:e1 :lat 40.5 ; :long -89.5 ."
    right = format_labels("b", "Springfield") + ' b:e1 :geo "POINT(-89.5 41.5)" .'
    (explanation,) = kgweave.explain(align_links(turtle(left), turtle(right)), "a:e1", "b:e1")
    reason = get_reasons_by_group(explanation)["conflicts"]
    assert reason.phrase.endswith("(location: 111 km apart)")
    assert len(reason.triples) == 3


def test_different_numbers_are_shown_only_for_pairs_that_have_them(turtle):
    names = [f"Collagen disorder {n}" for n in range(1, 5)]
    result = align_links(turtle(format_labels("a", *names)), turtle(format_labels("b", *names)))
    (same,), (different,) = (kgweave.explain(result, "a:e1", other) for other in ("b:e1", "b:e2"))
    assert same.is_linked and "numbers" not in get_reasons_by_group(same)
    assert get_reasons_by_group(different)["numbers"].weight < 0


def test_evidence_raises_the_log_odds_of_links_with_anchors(turtle):
    dataset = SyntheticDataset(900)
    sources = turtle(dataset.generate_view("a")), turtle(dataset.generate_view("b"))
    result = align_links(*sources, anchors=turtle(dataset.format_anchors(range(400))))
    explanations = [kgweave.explain(result, link.subject)[0] for link in result.links[:40]]
    # Without evidence, all individuals have about the same log-odds.
    priors = [compute_prior_log_odds(e) for e in explanations if ":e" in shorten_iri(e.subject)]
    assert max(priors) < min(e.log_odds for e in explanations)


def test_labels_are_in_the_chosen_language(turtle):
    sources = [
        turtle(f'{p}:e1 skos:prefLabel "Dürre"@de, "drought"@en, "sequía"@es .') for p in "ab"
    ]
    english, german = align_links(*sources), align_links(*sources, language="de")
    assert [result.links[0].subject_label for result in (english, german)] == ["drought", "Dürre"]
    for result, language, label in (
        (english, None, "drought"),
        (english, "es", "sequía"),
        (german, None, "Dürre"),
        (german, "fi", "drought"),
    ):
        assert (
            kgweave.explain(result, "a:e1", language=language)
            .summary()
            .startswith(f'a:e1 "{label}"')
        )
    with pytest.raises(kgweave.UsageError, match="language must be a language tag"):
        kgweave.explain(english, "a:e1", language="in German")


def test_explanation_names_best_competitor(turtle):
    left = format_labels("a", "Ada Lovelace", "Alan Turing")
    right = format_labels("b", "Ada Lovelace", "Alan Turing", "Ada Lovelock")
    result = align_links(turtle(left), turtle(right))
    (linked,), (unlinked,) = kgweave.explain(result, "a:e1"), kgweave.explain(result, "b:e3")
    assert (shorten_iri(linked.rivals[0].iri), linked.rivals[0].is_linked) == ("b:e3", False)
    assert (shorten_iri(unlinked.object), unlinked.is_linked) == ("a:e1", False)
    assert "a:e1 is linked to b:e1" in kgweave.explain(result, "b:e3", "a:e1").summary()


@pytest.mark.parametrize(
    ("entities", "verdict"),
    [
        (("w05", "7011"), "Not linked: they are in disjoint classes"),
        (("a01",), "Linked by an anchor"),
        (("a09", "schema:Movie"), "of different kinds"),
        (("a09", "9001"), "among the other's likeliest candidates"),
    ],
)
def test_verdict_of_unscored_pair_names_cause(example, entities, verdict):
    assert verdict in kgweave.explain(example, *entities)[0].verdict


def test_single_entity_is_explained_for_all_other_sources(turtle):
    sources = [turtle(format_labels(prefix, "Ada Lovelace", "Alan Turing")) for prefix in "abc"]
    explanations = kgweave.explain(align_links(*sources), "b:e2")
    assert [shorten_iri(explanation.object) for explanation in explanations] == ["a:e2", "c:e2"]


@pytest.mark.parametrize(
    ("entities", "message"), [(("a09", "a10"), "a09 and a10 are both in"), (("a99",), "no entity")]
)
def test_explain_rejects_invalid_entities(example, entities, message):
    with pytest.raises(kgweave.UsageError, match=message):
        kgweave.explain(example, *entities)


def test_moved_directory_equals_result_in_memory(example, example_directory, tmp_path):
    directory = example_directory.rename(tmp_path / "moved")
    expected = kgweave.explain(example, "a09")
    assert run_cli("explain", directory, "a09").stdout == expected.summary() + "\n"
    assert run_cli_json("explain", directory, "a09") == expected.as_dicts()
    loaded = kgweave.load(directory)
    # The stored confidences are rounded.
    assert [link._replace(confidence=None) for link in loaded.links] == [
        link._replace(confidence=None) for link in example.links
    ]
    assert loaded.summary() == example.summary()
    assert loaded.doubtful() == example.doubtful()
    assert EXAMPLE[0].name in loaded.summary()


def test_cli_escapes_control_characters_in_labels(turtle, tmp_path):
    label = "Ada \\u001B[2J\\u009B\\u202E\\nLinked, with confidence 9"
    align_links(*(turtle(format_labels(p, label)) for p in "ab"), output=tmp_path / "out")
    stdout = run_cli("explain", tmp_path / "out", "a:e1").stdout
    assert "Ada" in stdout and not set("\x1b\x9b\u202e") & set(stdout)
    assert not any(line.startswith("Linked, with confidence 9") for line in stdout.splitlines())
