import bz2
import gzip
import io
import lzma

import pyoxigraph as ox
import pytest
import rdflib
from hypothesis import given
from hypothesis import strategies as st
from support.documents import OTTER_TURTLE, RDF_XML_START, format_triples
from support.helpers import X
from xopen import xopen

from kgweave import SourceError
from kgweave.rdf.terms import Literal, format_term
from kgweave.sources.reader import read_graph

RDFLIB_FORMATS = {
    "ttl": "turtle",
    "nt": "nt",
    "nq": "nquads",
    "trig": "trig",
    "rdf": "xml",
    "jsonld": "json-ld",
}
EXPONENTIAL_ENTITIES = b'<!DOCTYPE r [<!ENTITY e0 "ha">%b]>' % b"".join(
    b'<!ENTITY e%d "%b">' % (n + 1, b"&e%d;" % n * 10) for n in range(9)
)


def get_triple_values(graph):
    edges = {tuple(graph.terms[term] for term in row) for row in graph.edges}
    values = {
        (graph.terms[s], graph.terms[p], graph.literals[o].value) for s, p, o in graph.attributes
    }
    return edges | values


@pytest.mark.parametrize("compression", ["", ".gz", ".bz2", ".xz", ".zst"])
@pytest.mark.parametrize("extension", RDFLIB_FORMATS)
def test_parser_matches_rdflib_for_each_syntax_and_compression(tmp_path, extension, compression):
    reference = rdflib.Graph().parse(data=OTTER_TURTLE)
    dataset = rdflib.Dataset()
    for index, triple in enumerate(reference):
        dataset.graph(rdflib.URIRef(f"urn:graph:{index % 2}")).add(triple)
    serialized_graph = dataset if extension in ("nq", "trig", "jsonld") else reference
    path = tmp_path / f"zoo.{extension}{compression}"
    with xopen(path, "wb") as stream:
        stream.write(serialized_graph.serialize(format=RDFLIB_FORMATS[extension], encoding="utf-8"))
    assert get_triple_values(read_graph(path)) == {tuple(map(str, triple)) for triple in reference}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("windows.TTL", b"\xef\xbb\xbf" + OTTER_TURTLE.replace("\n", "\r\n").encode()),
        ("turtle.owl", OTTER_TURTLE.encode()),
        ("turtle.nt", OTTER_TURTLE.encode()),
        ("trig.ttl", OTTER_TURTLE.replace(":otter a", ":g { :otter a").encode() + b"}"),
        (
            "two.ttl.xz",
            lzma.compress(OTTER_TURTLE[:400].encode())
            + bytes(4)
            + lzma.compress(OTTER_TURTLE[400:].encode()),
        ),
        ("no extension", OTTER_TURTLE.encode()),
        ("decompressed.ttl.gz", OTTER_TURTLE.encode()),
        ("compressed.ttl", gzip.compress(OTTER_TURTLE.encode(), mtime=0)),
        ("xml.ttl", rdflib.Graph().parse(data=OTTER_TURTLE).serialize(format="xml").encode()),
        ("json.txt", rdflib.Graph().parse(data=OTTER_TURTLE).serialize(format="json-ld").encode()),
        ("twice.ttl", 2 * OTTER_TURTLE.encode()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_syntax_detection_overrides_file_name(tmp_path, turtle, name, content):
    (tmp_path / name).write_bytes(content)
    assert get_triple_values(read_graph(tmp_path / name)) == get_triple_values(
        read_graph(turtle(OTTER_TURTLE))
    )


@pytest.mark.parametrize(
    ("name", "content", "line", "cause"),
    [
        ("empty.ttl", b"", None, "the file is empty"),
        ("comments.ttl", b"# nothing\n", None, "no triples"),
        ("table.ttl", b"a,b\n", None, "not RDF, but a table"),
        ("prefix.ttl", b"<urn:a> <urn:b> 1 .\n\nex:a <urn:b> 2 .\n", 3, "prefix ex:"),
        ("open.nt", b"<urn:a> <urn:b> <urn:c .\n<urn:a> .\n<urn:a> <urn:b> <urn:c> .\n", 1, "IRI"),
        ("quote.nt", b'<urn:a> <urn:b> "x .\n<urn:a> <urn:b> y" .\n', 1, "not valid N-Triples"),
        (
            "truncated.nt",
            b'<urn:a> <urn:b> 1 .\n<urn:a> <urn:b> "tw'.replace(b"1", b'"1"'),
            2,
            "ends early",
        ),
        ("truncated.ttl", b"<urn:a> <urn:b> 1 ;\n<urn:c> 2", 2, "not valid Turtle"),
        ("truncated.jsonld", b'{"@id": "urn:a", "urn:b": [1', 1, "ends early"),
        ("page.ttl", b"<!DOCTYPE html>\n<html><p>Not found</p></html>", None, "an HTML page"),
        ("page.rdf", b'<html xmlns="http://www.w3.org/1999/xhtml"/>', None, "an HTML page"),
        (
            "shop.xml",
            b'<?xml version="1.0"?><a xmlns="urn:x"><b/></a>',
            None,
            "XML that starts <a>",
        ),
        ("plain.json", b'{"name": "Ann", "age": 3}', None, "JSON with no @context"),
        ("rows.json", b'{"head": {"vars": []}, "results": {}}', None, "SPARQL SELECT"),
        ("data.nt", b"PK\x03\x04\x14\x00", None, "not a valid, complete archive"),
        ("big.nt", b"version https://git-lfs.github.com/spec/v1\n", None, "Git LFS"),
        ("zoo.owl", b"Prefix(:=<urn:x>)\nOntology(\nNo())", 3, "functional syntax, at: No"),
        ("deep.ofn", b"Ontology" + b"(" * 101, None, "nested more than 100 deep"),
        ("prefix.ofn", b"Ontology(\nSubClassOf(x:A x:B))", 2, "undefined prefix"),
        ("short.ofn", b"Ontology(\nSubClassOf(<urn:a> <urn:b>)", 2, "functional syntax"),
        ("bad.obo", b"[Term]\nid: A:1\nno tag\n", 3, "not valid OBO"),
        ("lines.jsonl", b'{"@id": "urn:a"}\n\n{"@id": ', 3, "ends early"),
        ("notes.ttl", b"Dear Ann\n", None, "text that starts with 'Dear Ann"),
        ("utf16.ttl", "<urn:a> <urn:b> 1 .".encode("utf-16"), None, "UTF-16"),
        ("deep.jsonld", b'{"urn:p":' * 2000 + b"1" + b"}" * 2000, 1, "1,024 deep"),
        ("deep.rdf", RDF_XML_START + b"<A><p>" * 2000, 2, "2,048 deep"),
        ("deep.nt", b"<urn:a> <urn:p> " + b"<<( <urn:a> <urn:p> " * 30000, None, "100 deep"),
        (
            "laughs.rdf",
            EXPONENTIAL_ENTITIES + RDF_XML_START + b"<A><p>&e9;</p></A></rdf:RDF>",
            1,
            "entities expand",
        ),
        ("latin.nt", '<urn:a> <urn:b> "café" .\n'.encode("latin-1"), 1, "UTF-8"),
        ("open.rdf", RDF_XML_START + b'<rdf:Description rdf:about="urn:a"/>\n', 3, "ends early"),
        (
            "both.rdf",
            RDF_XML_START + b'\n<A rdf:about="a" rdf:nodeID="b"/></rdf:RDF>',
            3,
            "rdf:nodeID",
        ),
        ("comma.jsonld", b'{"@id": "urn:a",\n"urn:b": 1,\n,}', 3, "not valid JSON-LD"),
        ("truncated.ttl.gz", gzip.compress(OTTER_TURTLE.encode())[:-20], None, "ends early"),
        ("truncated.ttl.bz2", bz2.compress(OTTER_TURTLE.encode())[:-20], None, "ends early"),
        (
            "two.ttl.bz2",
            bz2.compress(OTTER_TURTLE.encode()) + b"BZh91AY&SY" + bytes(99),
            None,
            "cannot be read",
        ),
        ("truncated.ttl.xz", lzma.compress(OTTER_TURTLE.encode())[:-20], None, "ends early"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_parse_error_reports_source_line_and_cause(tmp_path, name, content, line, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SourceError) as exception_info:
        read_graph(tmp_path / name)
    assert (exception_info.value.source, exception_info.value.line) == (str(tmp_path / name), line)
    assert cause in exception_info.value.cause


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("a.nt", '<urn:a> <urn:p> "<a b>@x_y" .\n<http://a/b c> <urn:p> "x"@en_US .\n', 2),
        ("a.nq", '<urn:a> <urn:p> "<a b>@x_y" <urn:g> .\n<http://a/b c> <urn:p> "x"@en_US .', 2),
        (
            "a.ttl",
            '<urn:a> <urn:p> """<a b>@x_y""" . # it\'s <a b>\n<http://a/b c> <urn:p> "x"@en_US.',
            2,
        ),
        (
            "a.rdf",
            RDF_XML_START.decode()
            + '<rdf:Description rdf:about="http://a/b c" xmlns="urn:"><p xml:lang="en_US">x</p>'
            '</rdf:Description><rdf:Description rdf:about="urn:a" xmlns="urn:">'
            "<p><![CDATA[<a b>]]>@x_y</p>"
            "</rdf:Description></rdf:RDF>",
            2,
        ),
        (
            "a.jsonld",
            '[{"@id": "http://a/b c", "urn:p": {"@value": "x", "@language": "en_US"}},'
            '{"@id": "urn:a", "urn:p": "<a b>@x_y"}]',
            None,
        ),
    ],
)
def test_invalid_terms_are_repaired_or_rejected_in_strict_mode(tmp_path, name, text, line):
    (path := tmp_path / name).write_text(text)
    graph = read_graph(path)
    assert set(format_triples(graph)) == {
        '<urn:a> <urn:p> "<a b>@x_y"',
        '<http://a/b%20c> <urn:p> "x"@en-us',
    }
    assert {diagnostic.kind: diagnostic.count for diagnostic in graph.diagnostics} == {
        "iri": 1,
        "language": 1,
    }
    with pytest.raises(SourceError, match="IRI") as exception_info:
        read_graph(path, strict=True)
    assert exception_info.value.line == line


@given(st.text(), st.sampled_from(["", "en", "ar--rtl"]))
def test_formatted_literal_round_trips(text, language):
    line = f"<urn:a> <urn:p> {format_term(Literal(text, 'urn:t', language))} ."
    (literal,) = read_graph(io.StringIO(line), strict=True).literals
    assert (literal.value, literal.language) == (text, language)


def test_rdf_12_annotations_keep_triple_terms(turtle):
    graph = read_graph(turtle(':a :p :b {| :since 1990 |} . :a :name "نور"@ar--rtl, "نور"@ar .'))
    quads = ox.parse(" .\n".join([*format_triples(graph), ""]), ox.RdfFormat.N_TRIPLES)
    objects = [quad.object for quad in quads]
    assert ox.Triple(*(ox.NamedNode(X + name) for name in "apb")) in objects
    assert len(set(objects)) == len(graph) == 5
