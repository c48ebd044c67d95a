"""The links of `align` are consistent with the axioms, according to owlrl."""

import pytest
import rdflib
from support.helpers import align_to_pairs, format_labels, get_link_pairs
from support.owl_oracle import is_consistent

import kgweave


def load_linked_graph(paths, links):
    graph = rdflib.Graph()
    for path in paths:
        graph.parse(path)
    for link in links:
        graph.add(tuple(map(rdflib.URIRef, link[:3])))
    return graph


@pytest.mark.parametrize(
    ("left_text", "right_text"),
    [
        (
            "a:e1 :orbits a:x1 . :orbits rdfs:domain :Planet .",
            "b:e1 a :Element . :Element owl:disjointWith :Planet .",
        ),
        (
            "a:x1 :circledBy a:e1 . :circledBy owl:inverseOf :orbits . :orbits rdfs:domain :P .",
            "b:x2 :contains b:e1 . :contains rdfs:range :E . :E owl:disjointWith :P .",
        ),
        (
            "a:e1 :foundBy :x1 . :foundBy a owl:FunctionalProperty .",
            "b:e1 :foundBy :x2 . :x1 owl:differentFrom :x2 .",
        ),
        (
            "a:e1 a a:Planet . a:Planet owl:disjointWith a:Element . a:e2 a a:Element .",
            "b:e1 a b:Element . b:e2 a b:Element .",
        ),
        (
            "a:e1 a a:Moon . a:Moon rdfs:subClassOf a:Body .",
            "b:Moon owl:disjointWith b:Body . b:Moon a owl:Class . b:Body a owl:Class .",
        ),
    ],
    ids=["domain", "range and inverse", "functional", "with a class link", "two class links"],
)
def test_links_preserve_consistency(turtle, left_text, right_text):
    sources = (
        turtle(format_labels("a", "Mercury", "Iron") + left_text),
        turtle(format_labels("b", "Mercury", "Iron") + right_text),
    )
    result = kgweave.align(*sources, links_only=True)
    assert ("a:e2", "b:e2") in get_link_pairs(result)
    assert is_consistent(load_linked_graph(sources, result.links))

    predicates = {"e1": "sameAs"} | dict.fromkeys(("Element", "Moon", "Body"), "equivalentClass")
    name_based_links = [
        (f"http://a.example/{name}", rdflib.OWL[predicate], f"http://b.example/{name}")
        for name, predicate in predicates.items()
    ]
    assert not is_consistent(load_linked_graph(sources, name_based_links))


@pytest.mark.parametrize(
    ("left_value", "right_value", "expect_link"),
    [
        ("80", "81", False),
        ('"A+"', '"A-"', False),
        ('"张"', '"章"', False),
        ('"2020-01-01T10:00:00Z"', '"2020-01-01T11:00:00Z"', False),
        ('"2020-01-01T10:00:00Z"', '"2020-01-01T11:00:00+01:00"', True),
        ("1000", "1.0e3", True),
        ("true", '"1"^^xsd:boolean', True),
        ('"PT60M"', '"PT1H"', True),
        ('"AB-12"', '"ab 12"', True),
    ],
)
def test_functional_attribute_requires_equal_values(turtle, left_value, right_value, expect_link):
    left = format_labels("a", "Mercury") + f"a:e1 :code {left_value} ."
    left += " :code a owl:FunctionalProperty ."
    right = format_labels("b", "Mercury") + f"b:e1 :code {right_value} ."
    links = align_to_pairs(turtle(left), turtle(right), min_confidence=0)
    assert (("a:e1", "b:e1") in links) == expect_link


def test_existing_inconsistency_does_not_block_link(turtle):
    left = format_labels("a", "Mercury")
    left += "a:e1 a :Planet , :Element . :Planet owl:disjointWith :Element ."
    assert align_to_pairs(turtle(left), turtle(format_labels("b", "Mercury"))) == {("a:e1", "b:e1")}


@pytest.mark.parametrize(
    ("left_text", "right_text"),
    [
        ("a:term a owl:ObjectProperty .", "b:term a owl:DatatypeProperty ."),
        ("a:term a owl:Class .", "b:term a owl:Class ; rdfs:subClassOf a:term ."),
        ("a:term a owl:ObjectProperty .", "b:term a owl:ObjectProperty ; owl:inverseOf a:term ."),
    ],
)
def test_incompatible_or_related_terms_are_not_linked(turtle, left_text, right_text):
    left, right = format_labels("a", "Iron") + left_text, format_labels("b", "Iron") + right_text
    assert align_to_pairs(turtle(left), turtle(right)) == {("a:e1", "b:e1")}


def test_conflict_resolution_drops_one_link_instead_of_several(turtle):
    names = "Poster", "Abstract", "Tutorial"
    left = "a:Paper a owl:Class ."
    left += "".join(f"a:{name} rdfs:subClassOf a:Paper ." for name in names)
    right = "b:Paper a owl:Class ."
    right += "".join(f"b:{name}s a owl:Class ; owl:disjointWith b:Paper ." for name in names)
    expected = {(f"a:{name}", f"b:{name}s") for name in names}
    assert align_to_pairs(turtle(left), turtle(right)) == expected
