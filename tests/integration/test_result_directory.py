"""The content of a result directory, its verification, and its atomic replacement."""

import csv
import dataclasses
import errno
import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import rdflib
import torch
from pykeen.triples import KGInfo
from safetensors.torch import load_file
from support.commands import VECTOR_PREDICATE, align_links, parse_gzipped_ntriples, read_tree
from support.helpers import EXAMPLE, ROOT, get_link_pairs, read_sssom_triples

import kgweave
from kgweave import Link, OutputError, SourceError
from kgweave.embedding.models.grouped_models import TransROWLHRS
from kgweave.records.link_table import LinkTable

IRI_COLUMNS = "subject_id", "predicate_id", "object_id"


def read_sssom_rows(directory):
    """Parse `links.sssom.tsv` with the csv module, and expand its CURIEs."""
    lines = (directory / "links.sssom.tsv").read_text(encoding="utf-8").splitlines()
    prefixes = dict(line[3:].split(": ") for line in lines if line.startswith("#  "))
    rows = list(csv.DictReader((line for line in lines if line[0] != "#"), delimiter="\t"))
    for row in rows:
        for column in IRI_COLUMNS:
            prefix, local_name = row[column].split(":", 1)
            row[column] = json.loads(prefixes[prefix]) + local_name
    return rows


def test_ntriples_and_sssom_files_hold_the_links(example, example_directory):
    expected = {link[:3] for link in example.links}
    graph = rdflib.Graph().parse(example_directory / "links.nt")
    declared = set(graph.subjects(rdflib.RDF.type))
    graph.remove((None, rdflib.RDF.type, None))
    assert {tuple(map(str, triple)) for triple in graph} == expected
    assert declared == {
        term
        for subject, predicate, target in graph
        for term in (subject, target)
        if predicate != rdflib.OWL.sameAs
    }
    rows = read_sssom_rows(example_directory)
    assert {tuple(row[column] for column in IRI_COLUMNS) for row in rows} == expected
    labels = {(row["subject_label"], row["object_label"]) for row in rows}
    assert ("Kafka, Franz", "Franz Kafka") in labels


def test_sssom_package_validates_links(example, example_directory):
    triples = read_sssom_triples(example_directory / "links.sssom.tsv")
    assert triples == {link[:3] for link in example.links}


def test_sssom_file_preserves_non_ascii_iris(turtle, tmp_path):
    text = '{0}:Köln rdfs:label "Köln" . {0}:北京 rdfs:label "北京" . {0}:Bonn rdfs:label "Bonn" .'
    result = align_links(*(turtle(text.format(prefix)) for prefix in "ab"), output=tmp_path / "out")
    sssom_path = tmp_path / "out" / "links.sssom.tsv"
    assert len(result.links) == 3
    assert read_sssom_triples(sssom_path) == {link[:3] for link in result.links}
    assert get_link_pairs(kgweave.load(tmp_path / "out")) == get_link_pairs(result)
    assert kgweave.evaluate(result, sssom_path).f1 == 1


def test_sssom_file_escapes_formulas_and_control_characters(example, tmp_path):
    same_as, object_label = str(rdflib.OWL.sameAs), '\t@"a"\r\n#b\x1b'
    link = Link("http://a.example/é/x/", same_as, "urn:isbn:1#", 1, "=1+1", object_label, False)
    dataclasses.replace(example, link_table=LinkTable.from_links([link])).save(tmp_path / "out")
    (row,) = read_sssom_rows(tmp_path / "out")
    assert (row["subject_label"], row["object_label"]) == ("'=1+1", '\'@"a" #b')
    assert (row["subject_id"], row["object_id"]) == (link.subject, link.object)


def test_rdf_embeddings_hold_the_vectors_in_defined_vocabulary(example, example_directory):
    graph = parse_gzipped_ntriples(example_directory / "embeddings.nt.gz")
    literals = {str(iri): literal for iri, literal in graph.subject_objects(VECTOR_PREDICATE)}
    assert literals.keys() == example.embeddings.keys()
    for iri, literal in literals.items():
        assert literal.datatype == rdflib.RDF.JSON
        np.testing.assert_allclose(json.loads(literal), example.embeddings[iri], atol=5.1e-5)
    used = {term for triple in graph for term in triple if term.startswith("urn:kgweave:vocab#")}
    defined = set(rdflib.Graph().parse(ROOT / "ontologies" / "kgweave.ttl").subjects())
    suffixes = "", "#Prediction", "#rank", "#score", "#confidence", "#justification"
    suffixes += "#probability", "#statedBy", "#Publication", "#command", "#upload"
    used_by_other_files = {rdflib.URIRef(f"urn:kgweave:vocab{suffix}") for suffix in suffixes}
    assert used == defined - used_by_other_files


def test_stored_weights_reproduce_embeddings(example, example_directory):
    weights = load_file(example_directory / "model.safetensors")
    source = json.loads((example_directory / "model.json").read_bytes())["sources"][0]
    state_dict = {
        key.removeprefix("source0."): tensor
        for key, tensor in weights.items()
        if key.startswith("source0.")
    }
    model = TransROWLHRS(
        triples_factory=KGInfo(len(source["entities"]), len(source["relations"]), False),
        clusters=state_dict["relation_representations.0.cluster_of"].tolist(),
        random_seed=0,
    )
    model.load_state_dict(state_dict)
    inputs = torch.cat([weights["context0"].float(), model.get_entity_vectors().detach()], dim=1)
    latent = inputs @ weights["fedcoder.encoders.0.weight"].T + weights["fedcoder.encoders.0.bias"]
    iri = "https://library.example/record/a09"
    vector = latent[source["entities"].index(iri)]
    np.testing.assert_allclose(vector / vector.norm(), example.embeddings[iri], atol=2e-3)


def test_manifest_identifies_inputs_and_settings(example_directory):
    manifest = json.loads((example_directory / "manifest.json").read_bytes())
    digests = [hashlib.sha256(path.read_bytes()).hexdigest() for path in EXAMPLE]
    assert [source["sha256"] for source in manifest["sources"]] == digests
    assert (manifest["format_version"], manifest["settings"]["seed"]) == (4, 0)
    assert manifest["versions"]["torch"] == torch.__version__
    assert {"Reading", "Embedding", "Writing"} <= manifest["seconds"].keys()


def test_load_rejects_truncated_file_and_later_format(town_directory, tmp_path):
    directory = shutil.copytree(town_directory / "out", tmp_path / "copy")
    model_path, manifest_path = directory / "model.safetensors", directory / "manifest.json"
    model_path.write_bytes(model_path.read_bytes()[:-4])
    with pytest.raises(SourceError, match=r"model\.safetensors was changed"):
        kgweave.load(directory)
    manifest = json.loads(manifest_path.read_bytes()) | {"format_version": 99}
    manifest_path.write_text(json.dumps(manifest))
    with pytest.raises(SourceError, match="a later kgweave"):
        kgweave.similar(directory, ":p2")


def test_save_replaces_all_files_and_preserves_permissions(example, example_directory):
    (example_directory / ".DS_Store").write_text("")
    example_directory.chmod(0o700)
    dataclasses.replace(example, embeddings=None, model=None).save(example_directory)
    assert {path.name for path in example_directory.parent.rglob("*")} == {
        *("out", "links.nt", "links.sssom.tsv", "manifest.json", "report.html"),
        *("names.json", "names.safetensors", "evidence.json", "evidence.safetensors"),
        *("clusters.tsv", "spec.yaml", "matcher.json", "matcher.safetensors"),
    }
    assert example_directory.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize(
    ("filename", "message"),
    [
        ("notes.txt", "did not write notes.txt"),
        ("links.nt", "links.nt was changed"),
        ("manifest.json", "did not write"),
    ],
)
def test_save_rejects_directory_with_user_data(example, example_directory, filename, message):
    (example_directory / filename).write_text('{"files": {}}')
    before = read_tree(example_directory.parent)
    with pytest.raises(OutputError, match=message):
        example.save(example_directory)
    assert read_tree(example_directory.parent) == before


@pytest.mark.parametrize("output", ["file", "file/inside", "."])
def test_invalid_output_is_rejected_before_first_stage(tmp_path, monkeypatch, output):
    monkeypatch.chdir(tmp_path)
    Path("file").write_text("user data")
    stages = []
    with pytest.raises(OutputError):
        kgweave.align(*EXAMPLE, output=output, progress=lambda stage, _: stages.append(stage))
    assert (stages, read_tree(tmp_path)) == ([], {"file": b"user data"})


def test_output_directory_must_not_contain_input(example_directory):
    with pytest.raises(OutputError, match=r"the input links\.nt is in this directory"):
        kgweave.align(*EXAMPLE, anchors=example_directory / "links.nt", output=example_directory)


def test_save_follows_symlink(example, example_directory):
    (symlink := example_directory.with_name("latest")).symlink_to(example_directory)
    dataclasses.replace(example, link_table=example.link_table[:0]).save(symlink)
    assert symlink.is_symlink()
    assert (example_directory / "links.nt").read_text() == ""


@pytest.mark.parametrize(
    ("error", "expected_error"),
    [(OSError(errno.ENOSPC, "No space left"), OutputError), (KeyboardInterrupt, KeyboardInterrupt)],
)
@pytest.mark.parametrize("method_name", ["write_bytes", "rename"])
def test_failed_save_preserves_previous_result(
    example, example_directory, monkeypatch, method_name, error, expected_error
):
    before, original_method = read_tree(example_directory.parent), getattr(Path, method_name)

    def fail_in_staging_directory(path, argument):
        if ".kgweave-new" in str(path):
            raise error
        return original_method(path, argument)

    monkeypatch.setattr(Path, method_name, fail_in_staging_directory)
    with pytest.raises(expected_error):
        dataclasses.replace(example, link_table=example.link_table[:0]).save(example_directory)
    assert read_tree(example_directory.parent) == before
