"""Review decisions as an input of `align`."""

import random

import pytest
from support.commands import align_links
from support.helpers import (
    SyntheticDataset,
    align_to_pairs,
    format_labels,
    generate_word,
    get_link_pairs,
)

import kgweave
from kgweave.rdf.vocabulary import DIFFERENT_FROM, SAME_AS

A, B, C = (f"http://{prefix}.example/" for prefix in "abc")


def accept_link(left, right):
    return A + left, SAME_AS, B + right


def reject_link(left, right):
    return A + left, DIFFERENT_FROM, B + right


@pytest.fixture
def two_sources(turtle):
    """`a:e1` has one clear match, `a:e2` has two tied candidates, and `a:e3` has none."""
    return (
        turtle(format_labels("a", "Ada Lovelace", "Grace Hopper", "Ulm")),
        turtle(format_labels("b", "Ada Lovelace", "Grace Hopper", "Bonn", "Grace Hopper")),
    )


@pytest.fixture
def three_sources(turtle):
    return [turtle(format_labels(prefix, "Ada Lovelace", "Alan Turing")) for prefix in "abc"]


def test_decisions_override_matcher(two_sources, tmp_path):
    decisions = [reject_link("e1", "e1"), accept_link("e3", "e3")]
    assert align_to_pairs(*two_sources) == {("a:e1", "b:e1")}
    result = align_links(*two_sources, decisions=decisions, output=tmp_path / "out")
    assert get_link_pairs(result) == {("a:e3", "b:e3")}
    assert "2 decisions (1 accepted, 1 rejected)" in result.summary()
    sssom_text = (tmp_path / "out/links.sssom.tsv").read_text()
    assert "\tsemapv:ManualMappingCuration\t1.0000" in sssom_text
    best_candidates = align_to_pairs(*two_sources, decisions=decisions, min_confidence=0)
    assert ("a:e1", "b:e1") not in best_candidates
    assert "you rejected" in kgweave.explain(result, "a:e1", "b:e1")[0].verdict
    assert "you accepted" in kgweave.explain(result, "a:e3")[0].verdict


def test_rejection_breaks_tie_and_later_review_overrides_it(two_sources):
    first_review, second_review = [reject_link("e2", "e2")], [accept_link("e2", "e2")]
    assert align_links(*two_sources).doubtful(1)[0][0] == A + "e2"
    assert ("a:e2", "b:e4") in align_to_pairs(*two_sources, decisions=first_review)
    assert ("a:e2", "b:e2") in align_to_pairs(*two_sources, decisions=[first_review, second_review])


def test_rejected_link_is_not_implied_through_third_source(three_sources):
    pairs = align_to_pairs(*three_sources, decisions=[reject_link("e1", "e1")])
    assert len({pair for pair in pairs if pair[0].endswith("e1")}) == 1
    assert ("a:e1", "b:e1") not in pairs


def test_accepted_link_overrides_one_to_one_constraint(turtle, two_sources):
    result = align_links(*two_sources, decisions=[accept_link("e2", "e2"), accept_link("e2", "e4")])
    assert {("a:e2", "b:e2"), ("a:e2", "b:e4")} < get_link_pairs(result)
    representatives = kgweave.merge(result).iris
    assert representatives[B + "e4"] == representatives[B + "e2"]
    # `b:e1` occurs in both sources, and is therefore already linked to itself.
    left = turtle(format_labels("a", "Ada Lovelace") + "a:e1 rdfs:seeAlso b:e1 .")
    pairs = align_to_pairs(left, two_sources[1], decisions=[accept_link("e1", "e1")])
    assert ("a:e1", "b:e1") in pairs


def test_contradictory_decisions_are_ignored_and_reported(three_sources):
    decisions = [
        accept_link("e1", "e1"),
        (B + "e1", SAME_AS, C + "e1"),
        (A + "e1", DIFFERENT_FROM, C + "e1"),
    ]
    result = align_links(*three_sources, decisions=decisions)
    assert not any(subject.endswith("e1") for subject, _ in get_link_pairs(result))
    assert "Ignored 2 decisions" in result.summary()
    assert "against a rejection" in kgweave.explain(result, "a:e1", "b:e1")[0].verdict


def test_decisions_generalize_to_unreviewed_pairs(turtle):
    """A name with an extra word denotes a different entity, and only the decisions show that."""
    rng = random.Random(0)
    left_names = [f"{generate_word(rng)} {generate_word(rng)}" for _ in range(400)]
    right_names = [
        f"{name} {generate_word(rng)}" if n % 2 else name for n, name in enumerate(left_names, 1)
    ]
    sources = turtle(format_labels("a", *left_names)), turtle(format_labels("b", *right_names))
    decisions = [(reject_link if n % 2 else accept_link)(f"e{n}", f"e{n}") for n in range(1, 101)]
    false_pairs = {(f"a:e{n}", f"b:e{n}") for n in range(101, 401, 2)}
    true_pairs = {(f"a:e{n}", f"b:e{n}") for n in range(102, 401, 2)}

    result = align_links(*sources, decisions=decisions)
    assert len(false_pairs & align_to_pairs(*sources)) > 100
    assert len(false_pairs & get_link_pairs(result)) < 15
    assert true_pairs <= get_link_pairs(result)
    reasons = kgweave.explain(result, "a:e101")[0].reasons
    (feedback,) = (reason for reason in reasons if reason.ground == "decisions")
    assert feedback.weight < -1


def test_few_decisions_act_locally(turtle):
    """The count in the summary equals the difference from a run without the decisions."""
    dataset = SyntheticDataset(300)
    copied, rejected = dataset.get_curie("b", 0), [dataset.get_curie(p, 1)[2:] for p in "ab"]
    copy = f'b:copy b:name "{dataset.names[0]}" ; b:year {dataset.years[0]} .'
    sources = turtle(dataset.generate_view("a")), turtle(dataset.generate_view("b") + copy)
    original = dataset.get_curie("a", 0)[2:]
    decisions = [accept_link(original, right) for right in (copied[2:], "copy")]
    result = align_links(*sources, decisions=[*decisions, reject_link(*rejected)])
    before, after = align_to_pairs(*sources), get_link_pairs(result)
    reviewed = {f"a:{original}", f"a:{rejected[0]}"}
    assert {left for left, _ in before ^ after} <= reviewed
    assert {(f"a:{original}", copied), (f"a:{original}", "b:copy")} < after
    assert "The decisions changed 0 other links" in result.summary()
    assert "Derived no links" not in result.summary()


def test_summary_counts_the_other_links_that_decisions_changed(turtle):
    """The reviewer's link is the only evidence for the nodes at the other end of an edge."""
    dataset = SyntheticDataset(120)
    sources = [turtle(dataset.generate_view(prefix, text=False)) for prefix in "ab"]
    decisions = [accept_link(*(dataset.get_curie(p, n)[2:] for p in "ab")) for n in range(15)]
    result = align_links(*sources, decisions=decisions)
    added = get_link_pairs(result) - align_to_pairs(*sources)
    assert result.run.changed_links.added == len(added) - len(decisions) > 50


@pytest.mark.parametrize("decide", [accept_link, reject_link])
def test_decision_on_a_removed_record_is_reported_as_that(two_sources, decide):
    decisions = [decide("e1", "gone")]
    result = align_links(*two_sources, decisions=decisions)
    message = f"1 decision on a record that no longer exists in any source: <{A}e1> and <{B}gone>"
    assert message in result.summary()
    assert "Ignored 1 anchor" not in result.summary()
    assert message in kgweave.merge(align_links(*two_sources), decisions=decisions).summary()
