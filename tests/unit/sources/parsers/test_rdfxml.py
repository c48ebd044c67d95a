import io

import pytest
from support.documents import RDF_XML_START

import kgweave
from kgweave import SourceError
from kgweave.rdf.terms import is_blank
from kgweave.sources.reader import read_graph


def test_external_entity_is_not_resolved(tmp_path):
    secret = tmp_path / "secret.txt"
    secret.write_text("hidden")
    doctype = f'<!DOCTYPE r [<!ENTITY s SYSTEM "{secret.as_uri()}">]>'.encode()
    body = b'<A rdf:about="urn:a"><note>&s;</note></A></rdf:RDF>'
    (tmp_path / "a.rdf").write_bytes(doctype + RDF_XML_START + body)
    with pytest.raises(SourceError, match="Entity 's'"):
        read_graph(tmp_path / "a.rdf")


def test_chunked_parsing_keeps_triples_and_line_numbers(tmp_path):
    rows = [b'<A rdf:about="urn:a%d"><p rdf:nodeID="n"/><q><B/></q></A>\n' % n for n in range(9000)]
    (path := tmp_path / "a.rdf").write_bytes(RDF_XML_START + b"".join(rows) + b"</rdf:RDF>")
    graph = read_graph(path)
    assert (len(graph), sum(map(is_blank, graph.terms))) == (4 * 9000, 9001)
    path.write_bytes(RDF_XML_START + b"".join(rows) + b'<A rdf:about="urn:a b"/></rdf:RDF>')
    with pytest.raises(SourceError, match="line 9002"):
        read_graph(path, strict=True)


@pytest.mark.parametrize("strict", [False, True])
def test_empty_language_parse_type_and_declared_encoding_are_supported(strict):
    text = f"""<?xml version="1.0" encoding="ISO-8859-1"?>{RDF_XML_START.decode()}
        <A rdf:about="urn:a" xml:lang="en" xmlns:z="http://x/köln#"><z:p xml:lang="">Köln</z:p>
        <q rdf:parseType="Literal"/><r rdf:parseType="Other">x</r></A></rdf:RDF>"""
    graph = read_graph(io.StringIO(text), strict=strict)
    assert "http://x/köln#p" in graph.terms
    assert {(value, datatype.partition("#")[2]) for value, datatype, _ in graph.literals} == {
        ("Köln", "string"),
        ("", "XMLLiteral"),
        ("x", "XMLLiteral"),
    }


def test_invalid_rdf_id_is_repaired():
    text = RDF_XML_START + b'<A rdf:ID="1 b"><p rdf:resource="#1%20b"/></A></rdf:RDF>'
    graph = read_graph(kgweave.Triples(io.BytesIO(text), base="http://a/"))
    assert graph.get_term_pairs("urn:x:p") == [("http://a/#1%20b",) * 2] and graph.diagnostics
