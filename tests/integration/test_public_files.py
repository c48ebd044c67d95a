"""Published ontologies and alignments, and files with common defects."""

import pytest
from support.documents import format_triples

import kgweave
from kgweave import SourceError, Triples
from kgweave.commands.spaces import read_space
from kgweave.rdf.diagnostics import Diagnostics
from kgweave.rdf.vocabulary import OWL, TYPE
from kgweave.sources.parsers.document import Document, parse_statements
from kgweave.sources.reader import read_graph, read_links


@pytest.mark.parametrize(
    ("name", "triple_count", "summary_text"),
    [
        ("bom-crlf.TTL", 3, "No repairs"),
        ("bad-iris.nt", 5, "North Bay> (line 2) and <http://example.org/wiki#a#b> (line 4)"),
        ("relative-iris.ttl", 3, "No repairs"),
        ("entities.owl", 3, "No repairs"),
        ("latin1.rdf", 2, "No repairs"),
        ("really-turtle.owl", 3, "No repairs"),
        ("really-owlxml.owl", 4, "1 axiom (1 subclass)"),
        ("imports.owl", 3, "<http://127.0.0.1:28999/upper.owl>"),
        ("language-tags.rdf", 3, "3 literals with a language"),
        ("ill-typed.ttl", 6, "No repairs"),
        ("graphs.nq", 3, "No repairs"),
        ("one.nt.zip", 3, "No repairs"),
        ("parts.zip", 3, "README.txt"),
        ("inline.ndjsonld", 6, "No repairs"),
        ("schemaorg.jsonld", 6, "No repairs"),
        ("alignment.rdf", 2, "2 anchors"),
    ],
)
def test_inspect_reads_irregular_files(data, name, triple_count, summary_text):
    inspection = kgweave.inspect(data / "awkward" / name)
    assert inspection.triples == triple_count
    assert summary_text in inspection.summary()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("bad-iris.nt", "line 2.*North Bay"),
        ("language-tags.rdf", "en_US"),
        ("remote-context.jsonld", "http://127.0.0.1:28999/context.jsonld.*remote context"),
        ("cut-short.rdf", "ends early"),
    ],
)
def test_strict_mode_rejects_invalid_files(data, name, message):
    with pytest.raises(SourceError, match=message):
        read_graph(data / "awkward" / name, strict=True)


def test_irregular_terms_keep_their_values(data):
    def read_file(name, **options):
        return read_graph(Triples(data / "awkward" / name, **options))

    assert read_file("latin1.rdf").literals[0].value == "Café Müller"
    assert "http://example.org/zoo#Otter" in read_file("entities.owl").terms
    assert {"yes", "007", "7"} < {literal.value for literal in read_file("ill-typed.ttl").literals}
    assert "http://example.org/onto/Person" in read_file("slash-base.owx").terms
    assert "http://a/parts/washer" in read_file("relative-iris.ttl", base="http://a/b").terms


@pytest.mark.parametrize(
    ("name", "triple_count"),
    {
        "dbpedia.owl": 28880,
        "pizza.owl": 2332,
        "family.rdf": 304,
        "wine.rdf": 3256,
        "foaf.rdf": 466,
        "prov-o.ttl": 1146,
        "schemaorg.ttl": 17949,
        "schemaorg.jsonld": 17949,
    }.items(),
)
def test_published_ontologies_have_expected_triple_count(data, name, triple_count):
    assert len(read_graph(data / "ontologies" / f"{name}.gz")) == triple_count


def test_owl_xml_matches_equivalent_rdf_xml(data):
    path = data / "ontologies" / "family.owx.gz"
    owl_xml_graph, rdf_xml_graph = (
        read_graph(path),
        read_graph(data / "ontologies" / "family.rdf.gz"),
    )

    def select_ground_triples(graph):
        return {
            triple
            for triple in format_triples(graph)
            if "_:" not in triple and f"{TYPE}> <http://www.w3" not in triple
        }

    def get_predicates(graph):
        return {
            graph.terms[predicate] for predicate in [*graph.edges[:, 1], *graph.attributes[:, 1]]
        }

    # The two published files differ in their declarations, and in a few axioms.
    (extra_triple,) = select_ground_triples(owl_xml_graph) ^ select_ground_triples(rdf_xml_graph)
    assert "Woman" in extra_triple and get_predicates(owl_xml_graph) ^ get_predicates(
        rdf_xml_graph
    ) == {OWL + "disjointWith"}


@pytest.mark.parametrize("name", ["oaei_anatomy", "oaei_doremus", "oaei_restaurant"])
def test_published_alignments_match_test_links(data, name):
    directory = data / "align" / name
    links = read_links(directory / "reference.rdf.gz").same
    expected_links = parse_statements(
        Document.from_path(str(directory / "test.nt.gz")), {}, Diagnostics(), strict=True
    )
    assert set(map(frozenset, links)) == {
        frozenset((quad.subject.value, quad.object.value)) for quad in expected_links
    }
    graphs = [
        read_graph(path)
        for path in directory.iterdir()
        if not path.name.startswith(("test", "reference"))
    ]
    assert {iri for link in links for iri in link} <= {
        term for graph in graphs for term in graph.terms
    }


@pytest.mark.parametrize("name", ["mixed.txt", "mixed.bin"])
def test_vector_keys_with_spaces_are_counted(data, name):
    space = read_space(data / "awkward" / "vector-keys" / name, "space")
    assert (len(space.rows), space.skipped_keys) == (30, ["leaf", "leaf margin", "stage 2", "root"])
