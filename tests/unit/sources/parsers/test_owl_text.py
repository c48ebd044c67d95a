import io

import pytest
import rdflib
from rdflib.compare import isomorphic
from support.documents import format_triples
from support.helpers import PREFIXES

from kgweave import SourceError
from kgweave.sources.reader import read_graph

OBO = """format-version: 1.2
ontology: anatomy

[Term]
id: AN:1
name: kidney
comment: 2-{[4-amino]methyl} {source="x"}
xref: KEGG:a b
synonym: "ren" EXACT []
synonym: "nephros" []
is_a: AN:2 {is_inferred=true} ! organ
colour: red
is_obsolete: true"""


def read_as_rdflib(text):
    lines = format_triples(read_graph(io.StringIO(text)))
    return rdflib.Graph().parse(data=" .\n".join([*lines, ""]), format="nt")


def test_functional_syntax_follows_w3c_mapping():
    text = """# A comment with a (
        Prefix(:=<http://x.example/>)
        Ontology(:o Declaration(Class(:A)) SubClassOf(:A ObjectSomeValuesFrom(:p :B))
          AnnotationAssertion(rdfs:label :A "a < \\"b\\" (é"@en) HasKey(:A () (:d))
          DataPropertyAssertion(:d :i "7"^^xsd:integer) ObjectPropertyAssertion(:p :i _:n)
          ClassAssertion(:B _:n) ObjectPropertyAssertion(<http://x.example/123> :i :j))"""
    expected = """:o a owl:Ontology . :A a owl:Class ; rdfs:label 'a < "b" (é'@en ;
        rdfs:subClassOf [ a owl:Restriction ; owl:onProperty :p ; owl:someValuesFrom :B ] ;
        owl:hasKey (:d) . :i :d 7 ; :p [ a :B ] ; :123 :j ."""
    assert isomorphic(read_as_rdflib(text), rdflib.Graph().parse(data=PREFIXES + expected))


def test_manchester_syntax_is_read():
    graph = read_as_rdflib("Prefix: : <urn:x:>\nOntology:\nClass: :A\n  SubClassOf: :B\n")
    assert (rdflib.URIRef("urn:x:A"), rdflib.RDFS.subClassOf, rdflib.URIRef("urn:x:B")) in graph


@pytest.mark.parametrize("line_break", ["\n", "\r\n"])
def test_obo_follows_its_mapping_to_owl(line_break):
    expected = """@prefix obo: <http://purl.obolibrary.org/obo/> .
        @prefix o: <http://www.geneontology.org/formats/oboInOwl#> .
        obo:AN_1 a owl:Class ; rdfs:label "kidney" ; o:hasExactSynonym "ren" ;
            o:hasRelatedSynonym "nephros" ; rdfs:subClassOf obo:AN_2 ; owl:deprecated true ;
            rdfs:comment "2-{[4-amino]methyl}" ; o:hasDbXref "KEGG:a b" ."""
    graph = read_as_rdflib(OBO.replace("\n", line_break))
    assert set(rdflib.Graph().parse(data=PREFIXES + expected)) < set(graph)


def test_unknown_obo_clause_is_reported():
    assert read_graph(io.StringIO(OBO)).diagnostics[0].examples == ["'colour: red' (line 12)"]
    with pytest.raises(SourceError, match="strict mode"):
        read_graph(io.StringIO(OBO), strict=True)
