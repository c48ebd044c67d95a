"""The columnar reader of N-Triples agrees with pyoxigraph's strict parser, or declines."""

import io
from unittest.mock import patch

import pyoxigraph as ox
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.documents import format_triples

from kgweave.sources.interning import intern_statements
from kgweave.sources.parsers import ntriples

IRIS = [
    "<http://x.example/a>",
    "<http://x.example/é%20#b>",
    "<urn:x:1>",
    r"<http://x.example/\u0061>",
]
NODES = [*IRIS, "_:b", "_:a1"]
LITERALS = [
    *('""', '"a b"', '"a b"@EN', '"a b"@en', '"a b"@ar--rtl', r'"a\u0020b"', r'"say \"a\" ."'),
    *('"1"^^<http://www.w3.org/2001/XMLSchema#int>', '"1"^^<urn:x:1>', '"1"', '"é\t\0"'),
    '"a b"^^<http://www.w3.org/2001/XMLSchema#string>',
]
TRIPLES = st.tuples(*map(st.sampled_from, (NODES, IRIS, NODES + LITERALS))).map(" ".join)
LINES = TRIPLES.map("{} .".format) | st.sampled_from(["", "# a comment"])


def read_both_ways(content):
    with patch.object(ntriples, "_BLOCK_SIZE", 100):
        actual = ntriples.read_plain_ntriples("graph", io.BytesIO(content))
    try:
        return actual, intern_statements("graph", ox.parse(content, ox.RdfFormat.N_TRIPLES))
    except SyntaxError:
        return actual, None


@given(TRIPLES, st.lists(LINES, max_size=12), st.sampled_from(["\n", "\r\n"]))
def test_graph_equals_that_of_pyoxigraph(triple, lines, newline):
    actual, expected = read_both_ways(newline.join([*lines, f"{triple} ."]).encode())
    assert list(format_triples(actual)) == list(format_triples(expected))
    assert (actual.terms, list(actual.literals)) == (expected.terms, list(expected.literals))


@settings(max_examples=400)
@given(TRIPLES, st.integers(0, 120), st.sampled_from([*'<>"\\ \t\r\n#.@^%[_', "", "\udcff"]))
def test_damaged_line_is_declined_or_read_like_pyoxigraph(triple, position, character):
    line = f"{triple} .\n"
    position %= len(line)
    line = line[:position] + character + line[position + 1 :]
    actual, expected = read_both_ways(line.encode(errors="surrogateescape"))
    if actual is not None:
        assert list(format_triples(actual)) == list(format_triples(expected))


@pytest.mark.parametrize(
    "line",
    [
        "<a:s> <a:p> <a:o> <a:g> .",
        "<a:s>.#x <a:p> <a:o> .",
        '"a" <a:p> <a:o> .',
        "<a:s> _:p <a:o> .",
        "# comment\r<a:s> <a:p> <a:lost> .",
    ],
)
def test_other_lines_are_declined(line):
    assert read_both_ways(f"<a:s> <a:p> <a:o> .\n{line}\n".encode())[0] is None
