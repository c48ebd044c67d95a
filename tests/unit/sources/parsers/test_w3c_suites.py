"""The W3C's RDF 1.1 test suites."""

import tarfile
from dataclasses import replace

import pyoxigraph as ox
import pytest
from support.documents import format_triples

from kgweave import SourceError
from kgweave.rdf.vocabulary import TYPE
from kgweave.sources.parsers.document import Document, parse_document
from kgweave.sources.parsers.syntax import EmptyFileError

MANIFEST = "http://www.w3.org/2001/sw/DataAccess/tests/test-manifest#"
CASE_COUNTS = {
    "rdf-n-triples": 70,
    "rdf-n-quads": 87,
    "rdf-turtle": 313,
    "rdf-trig": 356,
    "rdf-xml": 166,
}
TOLERATED_ERRORS = {
    "nq-syntax-bad-uri-01": "graph names are discarded",
    "error1": "duplicate rdf:ID",
}


@pytest.fixture(scope="module")
def suites_directory(data, tmp_path_factory):
    directory = tmp_path_factory.mktemp("w3c")
    with tarfile.open(data / "w3c-rdf11.tar.gz") as archive:
        archive.extractall(directory, filter="data")
    return directory / "w3c-rdf11"


def canonicalize_triples(triples):
    dataset = ox.Dataset(ox.Quad(*tuple(triple)[:3]) for triple in triples)
    dataset.canonicalize(ox.CanonicalizationAlgorithm.UNSTABLE)
    return set(dataset)


def convert_to_quads(graph):
    return ox.parse(
        "".join(f"{triple} .\n" for triple in format_triples(graph)), ox.RdfFormat.N_TRIPLES
    )


def load_cases(directory):
    base = f"https://w3c.github.io/rdf-tests/rdf/rdf11/{directory.name}/"
    properties_by_subject = {}
    for quad in ox.parse(path=directory / "manifest.ttl", base_iri=base):
        properties_by_subject.setdefault(quad.subject, {})[quad.predicate.value] = quad.object.value
    for case in properties_by_subject.values():
        if action := case.get(MANIFEST + "action"):
            expected_path = case.get(MANIFEST + "result")
            path = str(directory / action.removeprefix(base))
            document = replace(Document.from_path(path), base=action)
            yield (
                document,
                "Negative" in case[TYPE],
                expected_path and directory / expected_path.removeprefix(base),
            )


def run_case(document, is_negative, expected_path, strict):
    try:
        graph = parse_document(document, strict=strict)
    except EmptyFileError:  # the suites accept an empty file, but kgweave does not
        return True
    except SourceError:
        return is_negative
    if is_negative:
        return not strict and (bool(graph.diagnostics) or document.path.stem in TOLERATED_ERRORS)
    if not expected_path:
        return True
    expected = canonicalize_triples(ox.parse(path=expected_path))
    return canonicalize_triples(convert_to_quads(graph)) == expected


@pytest.mark.parametrize("strict", [True, False])
@pytest.mark.parametrize("suite", CASE_COUNTS)
def test_parser_passes_w3c_suite(suites_directory, suite, strict):
    outcomes = {
        case[0].path.name: run_case(*case, strict) for case in load_cases(suites_directory / suite)
    }
    assert [name for name, has_passed in outcomes.items() if not has_passed] == []
    assert len(list(load_cases(suites_directory / suite))) == CASE_COUNTS[suite]
