"""`align` on sources that hold duplicates."""

from functools import partial

import pytest
from support.commands import align_links, assert_cli_error
from support.helpers import align_to_pairs, get_link_pairs, select_individuals, shorten_iri
from support.people import format_people, format_person, generate_people, get_clusters

import kgweave
from kgweave.commands.align_stages import AlignOptions
from kgweave.matching.settings import MatcherSettings

PEOPLE = generate_people(40)
CLEAN_LINKS = {(f"a:e{n}", f"b:e{n}") for n in range(40)}
COPIES = format_person("b:e0x", PEOPLE[0]) + format_person("b:e0y", PEOPLE[0], street=None)
COPY_LINKS = {("a:e0", "b:e0x"), ("a:e0", "b:e0y")}


@pytest.fixture
def sources(turtle):
    return turtle(format_people("a", PEOPLE)), turtle(format_people("b", PEOPLE) + COPIES)


def test_every_copy_is_linked(sources):
    result = kgweave.align(*sources)
    assert get_link_pairs(result) == CLEAN_LINKS | COPY_LINKS
    assert result.run.duplicates == [0, 2]
    assert f"{sources[1]} holds duplicates: 2 entities are copies" in result.summary()
    assert {"a:e0", "b:e0", "b:e0x", "b:e0y"} in get_clusters(result)
    assert len(kgweave.merge(result).iris) == 42
    assert "Also linked to" in kgweave.explain(result, "a:e0", "b:e0y").summary()
    neighbors = kgweave.similar(result, "a:e0", top=3, across=True)
    assert {("a:e0", shorten_iri(n.iri)) for n in neighbors} == {("a:e0", "b:e0"), *COPY_LINKS}


def test_one_to_one_links_no_further_copy(sources):
    result = align_links(*sources, cardinality="one-to-one")
    assert len([pair for pair in get_link_pairs(result) if pair[0] == "a:e0"]) <= 1
    assert "duplicates" not in result.summary()


def test_clean_sources_have_the_one_to_one_links(turtle):
    sources = turtle(format_people("a", PEOPLE)), turtle(format_people("b", PEOPLE))
    result = align_links(*sources)
    assert result.links == align_links(*sources, cardinality="one-to-one").links
    assert "Found no duplicates" in result.summary()


def test_copies_in_three_sources(turtle, sources):
    third = turtle(format_people("c", PEOPLE) + format_person("c:e0x", PEOPLE[0]))
    result = align_links(*sources, third)
    assert {"a:e0", "b:e0", "b:e0x", "b:e0y", "c:e0", "c:e0x"} in get_clusters(result)
    assert len([link for link in result.links if "/e0" in link.subject]) == 3 + 2 + 3 * 2


@pytest.mark.parametrize("anchored", [["e0"], ["e0", "e0x"]])
def test_copy_of_an_anchored_entity_is_linked(sources, anchored):
    anchors = [("http://a.example/e0", f"http://b.example/{name}") for name in anchored]
    result = align_links(*sources, anchors=anchors)
    assert {"a:e0", "b:e0", "b:e0x", "b:e0y"} in get_clusters(result)
    assert "Derived no links" not in result.summary()


def test_all_entities_search_for_copies_once_the_sample_has_some(turtle, monkeypatch):
    settings = MatcherSettings(copy_sample_size=3, duplicate_sample_size=3)
    options = partial(AlignOptions, matcher_settings=settings)
    monkeypatch.setattr("kgweave.commands.align.AlignOptions", options)
    copies = "".join(format_person(f"b:e{n}x", PEOPLE[n]) for n in range(20))
    sources = turtle(format_people("a", PEOPLE)), turtle(format_people("b", PEOPLE) + copies)
    anchors = [(f"http://a.example/e{n}", f"http://b.example/e{n}") for n in range(20)]
    links = get_link_pairs(align_links(*sources, anchors=anchors))
    assert {(f"a:e{n}", f"b:e{n}x") for n in range(20)} <= links


def test_namesakes_that_only_their_own_source_tells_apart_are_no_copies(turtle):
    left = turtle(format_people("a", [{"name": person["name"]} for person in PEOPLE]))
    people = [person | {"email": None} for person in [*PEOPLE, *generate_people(1, seed=9)]]
    namesake = format_person("b:e0x", people.pop(), name=PEOPLE[0]["name"])
    right = turtle(format_people("b", people) + namesake)
    assert select_individuals(align_to_pairs(left, right)) == CLEAN_LINKS - {("a:e0", "b:e0")}
    links = select_individuals(align_to_pairs(left, right, cardinality="many-to-many"))
    assert links == CLEAN_LINKS | {("a:e0", "b:e0x")}


def test_copies_that_are_declared_different_share_no_cluster(turtle, sources):
    axioms = turtle("b:e0 owl:differentFrom b:e0x .")
    clusters = get_clusters(align_links(*sources, ontology=axioms))
    assert not any({"b:e0", "b:e0x"} <= cluster for cluster in clusters)


def test_invalid_cardinality(sources):
    assert_cli_error(["align", *sources, "--cardinality", "1:n"], 2, "cardinality must be one of")
