"""The axiom violations that `inspect` reports."""

import numpy as np
import pytest
from support.helpers import X

import kgweave

DISJOINT_CLASSES = (
    "[] a owl:AllDisjointClasses ; owl:members ( :A :B :C ) . :A1 rdfs:subClassOf :A ."
)


@pytest.mark.parametrize(
    ("text", "expected_triples", "expected_axiom"),
    [
        (
            ":p rdfs:domain :A1 . :x a :B ; :p :y . :y :p :x .",
            [":x :p :y"],
            "<:p> rdfs:domain <:A1>",
        ),
        (
            ":p rdfs:subPropertyOf :q . :q rdfs:range :B . :y a :A1 . :x :p :y , :z .",
            [":x :p :y"],
            "<:q> rdfs:range <:B>",
        ),
        (
            ":p owl:inverseOf :q . :q rdfs:domain [ owl:unionOf ( :A :B ) ] . "
            ":y a :C . :z a :B . :x :p :y , :z .",
            [":x :p :y"],
            "<:q> rdfs:domain [ owl:unionOf ( <:A> <:B> ) ]",
        ),
        (
            ":p rdfs:range :D . :E owl:complementOf :D . :y a :E . :x :p :y .",
            [":x :p :y"],
            "<:p> rdfs:range <:D>",
        ),
        (
            ":p a owl:FunctionalProperty . :q owl:inverseOf :p . :x :p :y . :z :q :x . "
            ":u :p :v . :v :q :u .",
            [":x :p :y", ":z :q :x"],
            "<:p> a owl:FunctionalProperty",
        ),
        (
            ":p a owl:InverseFunctionalProperty . :x :p :z , :u . :y :p :z .",
            [":x :p :z", ":y :p :z"],
            "<:p> a owl:InverseFunctionalProperty",
        ),
        (
            ":p a owl:AsymmetricProperty . :x :p :y , :z . :y :p :x . :u :p :u .",
            [":x :p :y", ":y :p :x", ":u :p :u"],
            "<:p> a owl:AsymmetricProperty",
        ),
        (
            ":q a owl:IrreflexiveProperty . :p owl:inverseOf :q . :x :p :x , :y .",
            [":x :p :x"],
            "<:q> a owl:IrreflexiveProperty",
        ),
        (
            ':p a owl:FunctionalProperty . :x :p "a" , "b" . :y :p 1 , 01 , 1.0 .',
            [':x :p "a"', ':x :p "b"'],
            "<:p> a owl:FunctionalProperty",
        ),
        (":p a owl:FunctionalProperty . :x :p :y , :z . :y owl:sameAs :z .", [], None),
    ],
)
def test_violations_name_triple_and_axiom(turtle, text, expected_triples, expected_axiom):
    violations = kgweave.inspect(turtle(DISJOINT_CLASSES + text)).violations
    assert {
        (" ".join(violation[:3]).replace(X, ":"), violation.axiom.replace(X, ":"))
        for violation in violations
    } == {(triple, expected_axiom) for triple in expected_triples}


def test_instance_of_unsatisfiable_class_is_one_violation(turtle):
    inspection = kgweave.inspect(
        turtle(DISJOINT_CLASSES + ":Bad rdfs:subClassOf :A , :B . :x a :Bad .")
    )
    assert (inspection.unsatisfiable, len(inspection.violations)) == ([X + "Bad"], 1)


def test_summary_explains_disjointness_violations(turtle):
    inspection = kgweave.inspect(turtle(DISJOINT_CLASSES + ":x a :A1 , :B . :y a :A , :A1 ."))
    assert inspection.summary().endswith(
        "The ontology refutes 2 triples\n\n"
        ":A owl:disjointWith :B: 2 violations\n"
        "  :x rdf:type :A1\n    :x is a :B, which rules out :A\n"
        "  :x rdf:type :B\n    :x is a :A, which rules out :B"
    )


def test_dbpedia_domain_and_range_violation_rate(data):
    directory = data / "complete" / "dbpedia15k"
    inspection = kgweave.inspect(directory / "train.nt.gz", ontology=directory / "ontology.nt.gz")
    refuted_triples = {
        violation[:3]
        for violation in inspection.violations
        if violation.kind in ("domain", "range")
    }
    triple_count, type_triple_count = 117_194, 61_429
    assert inspection.triples == triple_count
    violation_rate = len(refuted_triples) / (triple_count - type_triple_count)
    np.testing.assert_allclose(violation_rate, 0.3, atol=0.02)
