"""How `align` treats IRIs that the sources only point to, and links that are only derived."""

import pytest
from support.commands import align_links
from support.helpers import SyntheticDataset, align_to_pairs, format_labels, get_link_pairs

import kgweave

NAMES = "Ada Lovelace", "Alan Turing", "Marie Curie", "Jane Austen", "Frida Kahlo"
ALL_PAIRS = {(f"a:e{n}", f"b:e{n}") for n in range(1, 6)}


def format_people(prefix, extra):
    dates = "\n".join(f'{prefix}:e{n} {prefix}:p1 "18{n}5-0{n}-17" .' for n in range(2, 6))
    return f"{format_labels(prefix, *NAMES)}\n{dates}\n{extra}"


def select_people(pairs):
    return {pair for pair in pairs if ":e" in pair[0]}


def test_terms_of_one_vocabulary_are_never_linked(turtle):
    left, right = (
        turtle(format_people(p, f"{p}:e1 :status <https://terms.example/{term}> ."))
        for p, term in (("a", "Member"), ("b", "Members"))
    )
    result = align_links(left, right, min_confidence=0)
    assert not [link for link in result.links if "terms.example" in link.subject]
    (explanation,) = kgweave.explain(
        result, "https://terms.example/Member", "https://terms.example/Members"
    )
    assert "different IRIs of one vocabulary" in explanation.verdict


def test_reference_to_an_iri_leaves_its_counterpart_free(turtle):
    right = turtle(format_people("b", "b:e1 :knows a:e2 ."))
    assert select_people(align_to_pairs(turtle(format_people("a", "")), right)) == ALL_PAIRS


@pytest.mark.parametrize(
    "statement",
    [
        "{0}:e1 owl:sameAs <https://hub.example/1> .",
        ":code a owl:InverseFunctionalProperty . {0}:e1 :code 'X1' .",
    ],
    ids=["outside IRI", "key"],
)
@pytest.mark.parametrize(("right_date", "is_linked"), [("1815-12-11", True), ("1971-03-04", False)])
def test_derived_link_is_dropped_if_identifying_values_conflict(
    turtle, statement, right_date, is_linked
):
    """The property has an opaque name, so only the other matches show that it identifies."""
    others = [
        f'{{0}}:x{n} rdfs:label "{name}" ; {{0}}:p1 "{1900 + n}-0{2 + n % 7}-1{n % 9}" .'
        for n, name in enumerate(SyntheticDataset(40).names)
    ]
    template = " ".join([statement, *others])
    left, right = (
        turtle(format_people(p, f'{template.format(p)} {p}:e1 {p}:p1 "{date}" .'))
        for p, date in (("a", "1815-12-10"), ("b", right_date))
    )
    result = align_links(left, right)
    assert (("a:e1", "b:e1") in get_link_pairs(result)) == is_linked
    assert result.run.anchors.contradicted == (not is_linked)
    assert ("identifying values conflict" in result.summary()) != is_linked
    assert kgweave.explain(result, "a:e1", "b:e1")[0].is_linked == is_linked


def test_stated_link_survives_conflicting_values(turtle):
    left = turtle(format_people("a", 'a:e1 owl:sameAs b:e1 ; a:p1 "1815-12-10" .'))
    result = align_links(left, turtle(format_people("b", 'b:e1 b:p1 "1971-03-04" .')))
    assert kgweave.explain(result, "a:e1", "b:e1")[0].is_linked
