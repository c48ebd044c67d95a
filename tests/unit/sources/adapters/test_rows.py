import datetime

import numpy as np
import pytest
import rdflib
from support.documents import format_triples, read_triple_strings

from kgweave import SourceError, Triples
from kgweave.rdf.vocabulary import XSD
from kgweave.sources.reader import read_graph


def test_python_values_become_nodes_or_typed_literals():
    rows = [
        ("ann", "knows", "bob"),
        ("bob", "rdfs:label", "Note: Bob"),
        ("bob", "page", "https://bob.example/"),
        ("bob", "age", np.int64(1)),
        ("bob", "alive", True),
        ("bob", "born", datetime.date(1990, 1, 2)),
        ("bob", "height", float("nan")),
        ("St. Mary's", "in", "_:b"),
    ]
    graph = read_graph(Triples(rows, base="urn:x:"))
    assert set(format_triples(graph)) == {
        "<urn:x:ann> <urn:x:knows> <urn:x:bob>",
        '<urn:x:bob> <http://www.w3.org/2000/01/rdf-schema#label> "Note: Bob"',
        "<urn:x:bob> <urn:x:page> <https://bob.example/>",
        f'<urn:x:bob> <urn:x:age> "1"^^<{XSD}integer>',
        f'<urn:x:bob> <urn:x:alive> "true"^^<{XSD}boolean>',
        f'<urn:x:bob> <urn:x:born> "1990-01-02"^^<{XSD}date>',
        "<urn:x:St.%20Mary%27s> <urn:x:in> _:0",
    }
    assert str(*graph.diagnostics) == "left out 1 incomplete row: item 7"


def test_value_equal_to_subject_label_stays_literal():
    assert read_triple_strings(Triples([("Ulm", "name", "Ulm")], base="urn:")) == {
        '<urn:Ulm> <urn:name> "Ulm"'
    }


def test_empty_identifier_counts_as_missing():
    rows = [("", "name", "Alice"), (" ", "name", "Bob"), ("7", "name", ""), ("8", "name", "Di")]
    rows += [("7", "boss", "8"), ("8", "boss", "")]
    graph = read_graph(rows)
    assert (len(graph), graph.diagnostics[0].count) == (3, 3)
    with pytest.raises(SourceError, match="item 1 is not a triple: its subject is a literal"):
        read_graph([(rdflib.Literal("x"), "name", "y")])
