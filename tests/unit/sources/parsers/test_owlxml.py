import io

import rdflib
from rdflib.compare import isomorphic
from support.documents import format_triples
from support.helpers import PREFIXES

from kgweave.sources.reader import read_graph


def test_owl_xml_follows_w3c_mapping():
    text = """<Ontology xmlns="http://www.w3.org/2002/07/owl#" ontologyIRI="http://x.example/">
      <EquivalentClasses><Class IRI="A"/><Class IRI="B"/><Class IRI="C"/></EquivalentClasses>
      <HasKey><Class IRI="A"/><ObjectProperty IRI="p"/><DataProperty IRI="d"/></HasKey>
      <ObjectPropertyAssertion><ObjectInverseOf><ObjectProperty IRI="p"/></ObjectInverseOf>
        <NamedIndividual IRI="i"/><AnonymousIndividual nodeID="n"/></ObjectPropertyAssertion>
      <DataPropertyAssertion><DataProperty IRI="d"/><AnonymousIndividual nodeID="n"/>
        <Literal xml:lang="en">x</Literal></DataPropertyAssertion>
      <SubClassOf><Annotation><AnnotationProperty abbreviatedIRI="rdfs:comment"/>
        <Literal>why</Literal></Annotation><Class IRI="A"/><Class IRI="D"/></SubClassOf>
      <SubClassOf><Class IRI="D"/><ObjectMinCardinality cardinality="2">
        <ObjectProperty IRI="p"/><Class IRI="B"/></ObjectMinCardinality></SubClassOf>
    </Ontology>"""
    expected = """
        : a owl:Ontology . :A owl:equivalentClass :B ; owl:hasKey (:p :d) ; rdfs:subClassOf :D .
        :B owl:equivalentClass :C . [] :p :i ; :d "x"@en .
        [] a owl:Axiom ; owl:annotatedSource :A ; owl:annotatedProperty rdfs:subClassOf ;
            owl:annotatedTarget :D ; rdfs:comment "why" .
        :D rdfs:subClassOf [ a owl:Restriction ; owl:onProperty :p ; owl:onClass :B ;
            owl:minQualifiedCardinality "2"^^xsd:nonNegativeInteger ] ."""
    actual = "".join(f"{triple} .\n" for triple in format_triples(read_graph(io.StringIO(text))))
    assert isomorphic(
        *(rdflib.Graph().parse(data=turtle) for turtle in (actual, PREFIXES + expected))
    )
