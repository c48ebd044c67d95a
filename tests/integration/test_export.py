"""The `export` command. Other libraries read what it writes."""

from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest
import rdflib
from gensim.models import KeyedVectors
from support.commands import align_links, read_rdf_vectors, read_tree
from support.helpers import format_labels, run_cli
from support.vector_spaces import read_vectors_by_iri

import kgweave
from kgweave import OutputError, UsageError
from kgweave.rdf.vocabulary import EXACT_MATCH, KGWEAVE

ALIGNMENT = rdflib.Namespace("http://knowledgeweb.semanticweb.org/heterogeneity/alignment#")


@pytest.fixture(autouse=True)
def current_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_turtle_links_have_confidence_and_provenance(example):
    kgweave.export(example, "links.ttl", predicate="skos:exactMatch")
    graph = rdflib.Graph().parse("links.ttl")
    rows = graph.query(f"""
        SELECT ?a ?b ?confidence (COUNT(?input) AS ?inputs) {{
            ?a skos:exactMatch ?b .
            [] rdf:subject ?a ; rdf:object ?b ; <{KGWEAVE}confidence> ?confidence ;
                prov:wasGeneratedBy/^prov:wasGeneratedBy/prov:wasDerivedFrom ?input
        }} GROUP BY ?a ?b ?confidence""")
    assert {(str(row.a), str(row.b), float(row.confidence), int(row.inputs)) for row in rows} == {
        (link.subject, link.object, round(link.confidence, 4), 3) for link in example.links
    }


def test_alignment_format_is_valid_rdf_xml(turtle):
    iri = "http://a.example/?a&b='c'"
    left, right = f'<{iri}> rdfs:label "Ada Lovelace" .', format_labels("b", "Ada Lovelace")
    result = align_links(turtle(left), turtle(right))
    kgweave.export(result, "links.rdf")
    graph = rdflib.Graph().parse("links.rdf")
    (cell,) = graph.subjects(rdflib.RDF.type, ALIGNMENT.Cell)
    values = [str(graph.value(cell, ALIGNMENT[key])) for key in ("entity1", "entity2", "relation")]
    assert values == [iri, "http://b.example/e1", "="]
    assert float(graph.value(cell, ALIGNMENT.measure)) == round(result.links[0].confidence, 4)


@pytest.mark.parametrize(
    "filename", ["v.vec", "v.bin", "v.npy", "v.npz", "v.parquet", "v.nt", "v.nt.gz"]
)
def test_vectors_round_trip(example, filename):
    kgweave.export(example, filename)
    vectors, tolerance = read_vectors_by_iri(filename), 5.1e-5 if ".nt" in filename else 0
    assert list(vectors) == example.embeddings.iris
    np.testing.assert_allclose(list(vectors.values()), example.embeddings.vectors, atol=tolerance)


def test_other_libraries_read_vectors(example):
    iris, vectors = example.embeddings.iris, example.embeddings.vectors
    for filename in ("v.vec", "v.bin", "v.npy", "v.parquet", "v.nt.gz"):
        kgweave.export(example, filename)
    for filename in ("v.vec", "v.bin"):
        loaded = KeyedVectors.load_word2vec_format(filename, binary=filename == "v.bin")
        assert loaded.index_to_key == iris and (loaded.vectors == vectors).all()
    assert (np.load("v.npy") == vectors).all()
    assert Path("v.iris.txt").read_text().split() == iris
    columns = pyarrow.parquet.read_table("v.parquet").to_pydict()
    assert columns == {"iri": iris, "vector": vectors.tolist()}
    np.testing.assert_allclose(read_rdf_vectors("v.nt.gz")[iris[5]], vectors[5], atol=5.1e-5)


def test_existing_file_requires_replace(example, example_directory):
    Path("v.iris.txt").write_text("user data")
    with pytest.raises(OutputError, match=r"v\.iris\.txt: it exists"):
        kgweave.export(example_directory, "v.npy")
    assert Path("v.iris.txt").read_text() == "user data" and not Path("v.npy").exists()
    kgweave.export(example_directory, "v.npy", replace=True)
    assert list(read_vectors_by_iri("v.npy")) == example.embeddings.iris


def test_export_does_not_replace_file_of_result(example_directory):
    path, before = example_directory / "links.sssom.tsv", read_tree(example_directory)
    with pytest.raises(OutputError, match="part of a result"):
        kgweave.export(example_directory, path, predicate="skos:exactMatch", replace=True)
    assert read_tree(example_directory) == before


def test_export_rejects_misspelled_predicate(example_directory):
    with pytest.raises(UsageError, match=f"did you mean <{EXACT_MATCH}>"):
        kgweave.export(example_directory, "links.ttl", predicate="skos:exactmatch")


def test_cli_reports_that_ntriples_file_holds_vectors(example_directory):
    assert run_cli("export", example_directory, "links.nt").stdout.endswith("links.nt (vectors)\n")


def test_sssom_metadata_is_read_by_sssom_package(example):
    from sssom.parsers import parse_sssom_table

    example.save("out")
    metadata = {"license": "https://creativecommons.org/licenses/by/4.0/", "comment": "a: b\n#c"}
    metadata["mapping_set_id"] = "https://x.example/links"
    entries = [*map("=".join, metadata.items()), "creator_id=orcid:0000-0002-1825-0097"]
    run_cli("export", "out", "x.sssom.tsv", *(f"--metadata={entry}" for entry in entries))
    table = parse_sssom_table("x.sssom.tsv")
    assert metadata.items() <= table.metadata.items() and len(table.df) == len(example.links)
    (creator,) = map(table.converter.expand, table.metadata["creator_id"])
    assert creator == "https://orcid.org/0000-0002-1825-0097"
    for filename, invalid in (("y.sssom.tsv", {"license": "CC BY"}), ("y.ttl", metadata)):
        with pytest.raises(UsageError, match=r"must be an IRI|applies only"):
            kgweave.export(example, filename, metadata=invalid)
