"""The option `reasoner="hermit"`."""

import gzip
import shutil

import pytest
import rdflib
from support.commands import align_links
from support.helpers import X, format_labels

import kgweave
from kgweave.preprocessing.inputs import build_ontology
from kgweave.sources.reader import read_graph

requires_java = pytest.mark.skipif(not shutil.which("java"), reason="HermiT requires Java")
PIZZA = "http://www.co-ode.org/ontologies/pizza/pizza.owl#"
WINE = "http://www.w3.org/TR/2003/PR-owl-guide-20031209/wine#"
PARENT_ONTOLOGY = """
    :Person a owl:Class . :Rock a owl:Class ; owl:disjointWith :Person .
    :child a owl:ObjectProperty .
    :Parent a owl:Class ; owl:equivalentClass [ a owl:Restriction ; owl:onProperty :child ;
        owl:someValuesFrom :Person ] .
    :Mother a owl:Class ; rdfs:subClassOf [ a owl:Restriction ; owl:onProperty :child ;
        owl:someValuesFrom :Person ] .
"""


def infer_superclasses(path, class_iri, reasoner):
    return build_ontology([read_graph(path)], reasoner).find_all_superclasses([class_iri])


@requires_java
def test_hermit_classifies_pizza(data):
    path = data / "ontologies" / "pizza.owl.gz"
    margherita, vegetarian = PIZZA + "Margherita", PIZZA + "VegetarianPizza"
    assert vegetarian not in infer_superclasses(path, margherita, "built-in")
    assert vegetarian in infer_superclasses(path, margherita, "hermit")
    inspection = kgweave.inspect(path, reasoner="hermit")
    assert inspection.unsatisfiable == [PIZZA + "CheeseyVegetableTopping", PIZZA + "IceCream"]


@requires_java
def test_hermit_classifies_wine_through_nominals(data, tmp_path):
    graph = rdflib.Graph().parse(
        data=gzip.decompress((data / "ontologies" / "wine.rdf.gz").read_bytes()), format="xml"
    )
    chianti, italian, path = WINE + "Chianti", WINE + "ItalianWine", tmp_path / "wine.nt"
    # This copy of the ontology includes its inferred axioms.
    graph.remove((rdflib.URIRef(chianti), None, rdflib.URIRef(italian)))
    graph.serialize(path, format="nt", encoding="utf-8")
    assert italian not in infer_superclasses(path, chianti, "built-in")
    assert italian in infer_superclasses(path, chianti, "hermit")


@requires_java
def test_hermit_ignores_inconsistent_facts_and_imports(turtle):
    imported_iri = turtle(":Mother rdfs:subClassOf :Rock .").as_uri()
    imports = f":o a owl:Ontology ; owl:imports <{imported_iri}> ."
    facts = ":ann a :Mother . :odd a :Person , :Rock ; :child :ann ."
    source = turtle(PARENT_ONTOLOGY + imports + facts)
    result = kgweave.embed(source, reasoner="hermit", epochs=1, dim=4)
    superclasses = result.graph.ontology.find_all_superclasses([X + "Mother"])
    assert superclasses == {X + "Mother", X + "Parent"}


@requires_java
def test_hermit_rejects_inconsistent_axioms(turtle):
    source = turtle(PARENT_ONTOLOGY + "owl:Thing rdfs:subClassOf :Person , :Rock .")
    with pytest.raises(kgweave.ReasonerError, match="contradict"):
        kgweave.inspect(source, reasoner="hermit")


def test_hermit_reports_missing_java(turtle, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(kgweave.ReasonerError, match="HermiT needs Java"):
        kgweave.inspect(turtle(PARENT_ONTOLOGY), reasoner="hermit")


@requires_java
def test_align_keeps_apart_what_only_hermit_finds_disjoint(turtle):
    ontology = turtle(PARENT_ONTOLOGY + ":Parent owl:disjointWith :Rock .")
    sources = [
        turtle(format_labels(prefix, "Ada Lovelace") + f" {prefix}:e1 a :{class_name} .")
        for prefix, class_name in (("a", "Mother"), ("b", "Rock"))
    ]
    verdicts = (
        kgweave.explain(align_links(*sources, ontology=ontology, reasoner=name), "a:e1", "b:e1")[
            0
        ].verdict
        for name in ("built-in", "hermit")
    )
    assert ["disjoint classes" in verdict for verdict in verdicts] == [False, True]
