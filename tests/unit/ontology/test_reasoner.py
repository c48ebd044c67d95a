import gzip

import pytest
import rdflib
from hypothesis import given, settings
from support.helpers import X, parse_turtle
from support.owl_oracle import add_entailments, compute_entailed_triples, create_axiom_strategy

from kgweave.ontology.axiom_reader import read_axioms
from kgweave.ontology.reasoner import Ontology, Role
from kgweave.rdf.vocabulary import TYPE
from kgweave.sources.reader import read_graph


def parse_ontology(text):
    return Ontology(read_axioms([parse_turtle(text)]))


@settings(max_examples=15)
@given(
    create_axiom_strategy(["rdfs:subPropertyOf", "owl:equivalentProperty", "owl:inverseOf"], "p")
)
def test_superroles_and_domains_match_owlrl(schema):
    text = schema + ":p1 rdfs:domain :D . :p2 rdfs:range :R . :from :p0 :to ."
    ontology, closure = parse_ontology(text), compute_entailed_triples(text, X)
    is_inverse = {(X + "from", X + "to"): False, (X + "to", X + "from"): True}
    assert ontology.get_superroles(Role(X + "p0")) == {
        Role(relation, is_inverse[head, tail])
        for head, relation, tail in closure
        if (head, tail) in is_inverse
    }
    assert set().union(*ontology.get_domains(Role(X + "p0"))) == {
        tail for head, relation, tail in closure if (head, relation) == (X + "from", TYPE)
    }


def test_excluded_classes_inherit_every_form_of_disjointness():
    ontology = parse_ontology("""
        :Cat rdfs:subClassOf :Animal , [ owl:complementOf :Dog ] .
        :Plant owl:disjointWith :Animal .
        [] a owl:AllDisjointClasses ; owl:members ( :Animal :Rock :Idea ) .
        :Pet owl:disjointUnionOf ( :Cat :Fish ) .
    """)
    expected = {X + name for name in ("Dog", "Plant", "Rock", "Idea", "Fish")}
    assert ontology.get_excluded_classes(X + "Cat") == expected
    assert ontology.get_excluded_classes(X + "Pet") == set()


def test_functional_superroles_follow_subproperties_and_inverses():
    ontology = parse_ontology("""
        :mother a owl:FunctionalProperty ; owl:inverseOf :motherOf .
        :birthMother rdfs:subPropertyOf :mother .
    """)
    assert ontology.get_functional_superroles(Role(X + "birthMother"))
    assert ontology.get_functional_superroles(Role(X + "motherOf", is_inverse=True))
    assert not ontology.get_functional_superroles(Role(X + "motherOf"))


def compute_probe_closure(path, classes, properties):
    """Return the closure of an ontology with one instance per class and one edge per property."""
    syntax = "turtle" if ".ttl" in path.suffixes else "xml"
    graph = rdflib.Graph().parse(data=gzip.decompress(path.read_bytes()), format=syntax)
    # The built-in reasoner does not support restrictions, chains or individuals.
    for predicate in ("onProperty", "propertyChainAxiom", "oneOf", "hasKey"):
        graph.remove((None, rdflib.OWL[predicate], None))
    for characteristic in ("FunctionalProperty", "InverseFunctionalProperty"):
        graph.remove((None, None, rdflib.OWL[characteristic]))
    for iri in classes:
        graph.add((rdflib.URIRef(f"urn:in:{iri}"), rdflib.RDF.type, rdflib.URIRef(iri)))
    for iri in properties:
        graph.add(tuple(map(rdflib.URIRef, (f"urn:from:{iri}", iri, f"urn:to:{iri}"))))
    return add_entailments(graph)


@pytest.mark.parametrize("name", ["family.rdf", "foaf.rdf", "prov-o.ttl", "pizza.owl"])
def test_entailments_of_public_ontologies_match_owlrl(data, name):
    path = data / "ontologies" / f"{name}.gz"
    ontology = Ontology(read_axioms([read_graph(path)]))
    axioms = ontology.axioms
    classes = {iri for pair in axioms.subclass for iri in pair}
    properties = {iri for pair in axioms.subproperty | axioms.inverse for iri in pair}
    properties |= {iri for iri, _ in axioms.domain | axioms.range}
    closure = compute_probe_closure(path, classes, properties)

    def get_entailed_types(iri):
        return set(map(str, closure.objects(rdflib.URIRef(iri), rdflib.RDF.type))) & classes

    def filter_roles(roles):
        return {role for role in roles if role.name in properties}

    for iri in classes:
        assert ontology.find_all_superclasses([iri]) == get_entailed_types(f"urn:in:{iri}")
    for iri in properties:
        head, tail = rdflib.URIRef(f"urn:from:{iri}"), rdflib.URIRef(f"urn:to:{iri}")
        expected_roles = {Role(str(predicate)) for predicate in closure.predicates(head, tail)}
        expected_roles |= {
            Role(str(predicate), is_inverse=True) for predicate in closure.predicates(tail, head)
        }
        assert filter_roles(ontology.get_superroles(Role(iri))) == filter_roles(expected_roles)
        for role, subject in ((Role(iri), head), (Role(iri).inverse, tail)):
            unions = ontology.get_domains(role)
            domains = [domain for union in unions if len(union) == 1 for domain in union]
            inferred_types = ontology.find_all_superclasses(domains) & classes
            assert inferred_types <= get_entailed_types(subject)
            if all(len(union) == 1 for union in unions):
                assert inferred_types == get_entailed_types(subject)


@given(create_axiom_strategy(["rdfs:subClassOf", "owl:equivalentClass", "owl:disjointWith"], "C"))
def test_closures_of_all_classes_agree_with_search_from_each(text):
    ontology = parse_ontology(text)
    classes = sorted(
        {iri for pair in ontology.axioms.subclass | ontology.axioms.disjoint for iri in pair}
    )
    disjoint_classes = set().union(*ontology.axioms.disjoint)
    closure = ontology.index_superclasses({iri: index for index, iri in enumerate(classes)})
    for iri in classes:
        expected = ontology.find_all_superclasses([iri])
        assert {classes[index] for index in closure[iri]} == expected
        assert ontology.get_constrained_superclasses(iri) == expected & disjoint_classes
