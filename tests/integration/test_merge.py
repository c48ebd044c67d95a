"""The `merge` command."""

import pyoxigraph as ox
import pytest
import rdflib
from rdflib.compare import isomorphic
from support.commands import align_links
from support.helpers import EXAMPLE, PREFIXES, X, format_labels, run_cli
from xopen import xopen

import kgweave
from kgweave import OutputError, UsageError
from kgweave.rdf.vocabulary import DIFFERENT_FROM, SAME_AS

A, B, C = (f"http://{prefix}.example/" for prefix in "abc")
LEFT = format_labels("a", "Ada Lovelace", "Alan Turing") + "a:e1 :knows a:e2 ; :has [ :rank 1 ] ."
RIGHT = (
    format_labels("b", "Ada Lovelace", "Grace Hopper") + "b:e2 :admires b:e1 ; :owns [ :size 2 ] ."
)


def parse_graph(text):
    return rdflib.Graph().parse(data=PREFIXES + text)


@pytest.mark.parametrize(
    ("prefer", "representative", "replaced"), [((), "a:e1", "b:e1"), (2, "b:e1", "a:e1")]
)
def test_cluster_takes_iri_of_preferred_source(turtle, prefer, representative, replaced):
    merged = kgweave.merge(align_links(turtle(LEFT), turtle(RIGHT)), prefer=prefer)
    expected = (LEFT + RIGHT).replace(replaced, representative)
    expected += f"{representative} owl:sameAs {replaced} ."
    assert isomorphic(merged.to_rdflib(), parse_graph(expected))


@pytest.mark.parametrize("filename", ["all.ttl", "all.nt.gz", "all.jsonld", "all.trig", "all.nq"])
def test_output_preserves_all_statements(example, tmp_path, filename):
    extension, path = filename.split(".")[1], tmp_path / filename
    merged = kgweave.merge(example, output=path, named_graphs=extension in ("trig", "nq"))
    with xopen(path, "rb") as stream:
        quads = ox.parse(stream.read(), ox.RdfFormat.from_extension(extension))
    output_triples = {quad.triple for quad in quads}

    def replace_iri(term):
        is_iri = isinstance(term, ox.NamedNode)
        return ox.NamedNode(merged.iris.get(term.value, term.value)) if is_iri else term

    for triple in (quad.triple for source in EXAMPLE for quad in ox.parse(path=source)):
        assert triple in output_triples or ox.Triple(*map(replace_iri, triple)) in output_triples
    links = {(triple.object.value, triple.subject.value) for triple in output_triples}
    assert len(merged.iris) == 31 and merged.iris.items() <= links


def test_named_graphs_separate_sources(turtle):
    dataset = kgweave.merge(align_links(turtle(LEFT), turtle(RIGHT)), named_graphs=True).to_rdflib()
    expected_right = parse_graph(RIGHT.replace("b:e1", "a:e1"))
    assert isomorphic(dataset.graph("urn:kgweave:source:1"), parse_graph(LEFT))
    assert isomorphic(dataset.graph("urn:kgweave:source:2"), expected_right)
    assert next(iter(parse_graph("a:e1 owl:sameAs b:e1 ."))) in dataset.default_graph


def test_new_conflict_of_functional_property_is_reported(turtle, tmp_path):
    left, right = (format_labels(prefix, "Ada", "Alan", "Grace") for prefix in "ab")
    left += "a:e1 :born 1815 ; :n 01815 . a:e2 :born 1912 . a:e3 :born 1, 2 ."
    right += "b:e1 b:year 1816 . b:e2 b:year 1912.0 ."
    anchors = [(A + f"e{n}", B + f"e{n}") for n in (1, 2, 3)] + [(X + "born", B + "year")]
    ontology, directory = turtle("b:year a owl:FunctionalProperty ."), tmp_path / "out"
    align_links(turtle(left), turtle(right), anchors=anchors, ontology=ontology, output=directory)
    ((subject, predicate, values),) = kgweave.merge(directory).conflicts
    assert (subject, predicate) == (A + "e1", X + "born")
    assert [value[1:5] for value in values] == ["1815", "1816"]
    stdout = run_cli("merge", directory, "-o", tmp_path / "all.ttl").stdout
    assert 'a:e1 "Ada" :born "1815"^^xsd:integer, "1816"^^xsd:integer' in stdout


def test_best_candidates_and_rejected_links_are_not_merged(turtle):
    sources = [
        turtle(format_labels(prefix, "Ada Lovelace", name))
        for prefix, name in zip("abc", ("Ann Lee", "Ann Ross", "Bo"), strict=True)
    ]
    result = align_links(*sources, min_confidence=0)
    assert len(result.links) > 3
    assert kgweave.merge(result).iris == {B + "e1": A + "e1", C + "e1": A + "e1"}
    decisions = [(A + "e1", DIFFERENT_FROM, B + "e1"), (A + "e2", SAME_AS, B + "e2")]
    representatives = kgweave.merge(result, decisions=decisions).iris
    assert representatives[B + "e2"] == A + "e2" and B + "e1" not in representatives


def test_later_decisions_do_not_imply_link_rejected_in_align(turtle):
    sources = [turtle(format_labels(prefix, "Ada Lovelace", "Alan Turing")) for prefix in "abc"]
    result = align_links(*sources, decisions=[(A + "e1", DIFFERENT_FROM, C + "e1")])
    merged = kgweave.merge(result, decisions=[(B + "e1", C + "e1"), (A + "typo", B + "e2")])
    assert merged.iris[C + "e1"] == B + "e1" and B + "e1" not in merged.iris
    assert "Ignored 1 decision" in merged.summary()
    assert merged.unused_decisions == [(A + "typo", B + "e2")]


@pytest.mark.parametrize("accepted", [[(1, 2)], [(1, 2), (2, 3)], [(3, 2), (1, 3)]])
def test_accepted_links_between_shared_iris_form_one_cluster(turtle, accepted):
    names = "Ada Lovelace", "Alan Turing", "Grace Hopper"
    sources = turtle(format_labels("a", *names)), turtle(format_labels("a", *names, "Kurt Goedel"))
    decisions = [(f"{A}e{left}", f"{A}e{right}") for left, right in accepted]
    merged = kgweave.merge(align_links(*sources), decisions=decisions)
    assert merged.iris == {iri: A + "e1" for pair in decisions for iri in pair if iri != A + "e1"}


def test_rejected_link_stated_in_source_is_reported(turtle):
    result = align_links(turtle(LEFT + "a:e1 owl:sameAs b:e1 ."), turtle(RIGHT))
    merged = kgweave.merge(result, decisions=[(A + "e1", DIFFERENT_FROM, B + "e1")])
    assert (merged.iris, merged.still_stated) == ({}, [(A + "e1", B + "e1")])


def test_aliases_are_replaced_inside_triple_terms(turtle, tmp_path):
    right = RIGHT + "b:e1 owl:sameAs b:old . b:old :age 36 {| :by b:e2 |} ."
    kgweave.merge(align_links(turtle(LEFT), turtle(right)), output=tmp_path / "all.nt")
    objects = [quad.object for quad in ox.parse(path=tmp_path / "all.nt")]
    assert ox.Triple(ox.NamedNode(A + "e1"), ox.NamedNode(X + "age"), ox.Literal(36)) in objects


def test_existing_file_is_preserved_on_error(example, tmp_path):
    (path := tmp_path / "all.ttl").write_text("user data")
    with pytest.raises(OutputError, match="it exists"):
        kgweave.merge(example, output=path)
    with pytest.raises(UsageError, match=r"\.trig \.nq"):
        kgweave.merge(example, output=path, named_graphs=True, replace=True)
    assert path.read_text() == "user data"


def test_prefer_rejects_unknown_source(example):
    message = r"prefer must be a position from 1 to 2 or one of .*shop\.jsonld, got other\.ttl"
    with pytest.raises(UsageError, match=message):
        kgweave.merge(example, prefer="other.ttl")


def test_to_rdflib_preserves_lexical_forms(turtle):
    merged = kgweave.merge(align_links(turtle(LEFT + "a:e1 :code 1 , 01 ."), turtle(RIGHT)))
    codes = merged.to_rdflib().objects(None, rdflib.URIRef(X + "code"))
    assert sorted(map(str, codes)) == ["01", "1"]


def test_to_rdflib_rejects_triple_terms(turtle):
    left = turtle(LEFT + "a:e1 :likes a:e2 {| :since 1950 |} .")
    merged = kgweave.merge(align_links(left, turtle(RIGHT)))
    with pytest.raises(UsageError, match="rdflib cannot hold the triple terms"):
        merged.to_rdflib()
