"""Result directories of each format version keep opening, and the stored names do not change.

Commit ac031ce wrote `format-1/` and the JSON files beside it. Never regenerate any fixture.
"""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import rdflib
from safetensors.numpy import load_file
from support.commands import assert_cli_error, read_rdf_vectors, read_tree, run_cli_json
from support.helpers import EXAMPLE, EXAMPLE_ONTOLOGY, run_cli

import kgweave
from kgweave.records.feature_groups import STORED_GROUPS

FIXTURES = Path(__file__).parent / "fixtures"
RESULT_NAMES = ("align", "align-links-only", "embed", "integrate")
RECORDED_JSON = json.loads((FIXTURES / "json-output.json").read_bytes())
MIGRATED_SETTINGS = {
    "embedding": {"relation_dim": None, "norm": 2, "cluster_count": None},
    "integration": {"shared_layer": 0, "validation_fraction": 0},
}
ADDED_SETTINGS = (
    *("/language", "/matcher", "/cardinality", "/reasoner"),
    *(f"/{group}/{key}" for group, keys in MIGRATED_SETTINGS.items() for key in keys),
)
KEYS_OF_VERSION_3 = ["missing_decisions", "changed_links", "duplicates", "update", "audit"]
LATER_KEYS = {"/anchors/contradicted", "/anchors/contradicted_example"}
LATER_KEYS |= {"/files/clusters.tsv", "/checksums/clusters.tsv", "/sources/base"}
LATER_KEYS |= {f"/{key}" for key in KEYS_OF_VERSION_3}
LATER_KEYS |= {
    f"/settings/{group}/{key}" for group, keys in MIGRATED_SETTINGS.items() for key in keys
}
KAFKA = "https://library.example/record/a09"


@pytest.fixture
def work_directory(tmp_path, monkeypatch):
    """The current directory, with copies of the stored results and of their inputs."""
    shutil.copytree(FIXTURES / "format-1", tmp_path, dirs_exist_ok=True)
    for path in (EXAMPLE[0], EXAMPLE_ONTOLOGY, FIXTURES / "violations.ttl"):
        shutil.copy(path, tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def read_manifest(directory):
    return json.loads(Path(directory, "manifest.json").read_bytes())


def write_manifest(directory, manifest):
    Path(directory, "manifest.json").write_text(json.dumps(manifest))


def approximate_floats(value):
    if isinstance(value, dict):
        return {key: approximate_floats(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(approximate_floats, value))
    return pytest.approx(value, abs=1e-4) if isinstance(value, float) else value


def list_keys(value, path=""):
    """Return the path of every key in a JSON value."""
    if isinstance(value, list):
        return {key for item in value for key in list_keys(item, path)}
    if isinstance(value, dict):
        return {path}.union(*(list_keys(item, f"{path}/{key}") for key, item in value.items()))
    return {path}


@pytest.mark.parametrize("command", RECORDED_JSON)
def test_json_output(work_directory, command):
    output = run_cli_json(*command.split())
    assert output == approximate_floats(RECORDED_JSON[command])


@pytest.mark.parametrize("name", ["align", "embed", "integrate"])
def test_load_and_export_vectors(work_directory, name):
    expected = read_rdf_vectors(f"{name}/embeddings.nt.gz")
    embeddings = kgweave.load(name).embeddings
    assert sorted(embeddings) == sorted(expected)
    np.testing.assert_allclose(embeddings.vectors, [expected[i] for i in embeddings], atol=6e-5)
    assert run_cli("export", name, "exported.nt.gz").exit_code == 0
    assert read_rdf_vectors("exported.nt.gz") == expected


@pytest.mark.parametrize("name", ["align", "align-links-only"])
def test_load_and_export_links(work_directory, name):
    result = kgweave.load(name)
    assert set(result.to_rdflib()) == set(rdflib.Graph().parse(f"{name}/links.nt"))
    (link,) = (link for link in result.links if link.subject == KAFKA)
    assert (link.subject_label, link.object_label) == ("Kafka, Franz", "Franz Kafka")
    assert "23 new links" in result.summary()
    assert run_cli("export", name, "exported.sssom.tsv").exit_code == 0
    exported, stored = (
        [line for line in Path(path).read_text().splitlines() if "tool_version" not in line]
        for path in ("exported.sssom.tsv", f"{name}/links.sssom.tsv")
    )
    assert exported == stored


def test_restored_model(work_directory):
    result, expected = kgweave.load("embed"), read_rdf_vectors("embed/embeddings.nt.gz")
    entity_ids = [result.triples_factory.entity_to_id[iri] for iri in expected]
    vectors = result.model.entity_representations[0]().detach()[entity_ids]
    np.testing.assert_allclose(vectors, list(expected.values()), atol=6e-5)


def test_translate_with_restored_mapper(work_directory):
    space = kgweave.load("integrate").spaces[1]
    np.savez("shop.npz", iris=list(space.rows), vectors=space.vectors)
    assert (
        run_cli("translate", "integrate", "shop.npz", "--from", 1, "-o", "x.nt.gz").exit_code == 0
    )
    translated, stored = map(read_rdf_vectors, ("x.nt.gz", "integrate/embeddings.nt.gz"))
    shop_iris = [iri for iri in translated if iri not in kgweave.load("embed").embeddings]
    assert len(shop_iris) > 30
    for iri in shop_iris:
        np.testing.assert_allclose(translated[iri], stored[iri], atol=2e-4)


def test_stored_results_as_spaces(work_directory):
    extended = kgweave.integrate("align", extend="integrate", epochs=1)
    assert [space.name for space in extended.spaces][2:] == ["align"]
    np.testing.assert_array_equal(
        extended.embeddings[KAFKA], kgweave.load("integrate").embeddings[KAFKA]
    )
    spaces = {EXAMPLE[0]: "embed", EXAMPLE[1]: "integrate"}
    assert len(kgweave.align(*EXAMPLE, spaces=spaces).run.space_files) == 2


@pytest.mark.parametrize("name", RESULT_NAMES)
def test_save_writes_the_stored_layout(work_directory, name):
    kgweave.load(name).save("copy")
    filenames = {path.name for path in Path("copy").iterdir()} - {"clusters.tsv"}
    assert filenames == {path.name for path in Path(name).iterdir()}
    for stored in Path(name).iterdir():
        copy = Path("copy", stored.name)
        if stored.name == "manifest.json":
            manifests = [json.loads(path.read_bytes()) for path in (copy, stored)]
            assert list_keys(manifests[0]) - LATER_KEYS == list_keys(manifests[1])
            expected = manifests[1]["settings"]
            for key in expected.keys() & MIGRATED_SETTINGS:
                expected[key] |= MIGRATED_SETTINGS[key]
            assert manifests[0]["settings"] == expected
        elif stored.suffix == ".json":
            added = {"fields": []} if stored.name == "evidence.json" else {}
            assert json.loads(copy.read_bytes()) == json.loads(stored.read_bytes()) | added
        elif stored.suffix == ".safetensors":
            arrays = {
                k: v for k, v in load_file(copy).items() if not re.search("field_|row_numbers", k)
            }
            np.testing.assert_equal(arrays, load_file(stored))


def test_new_manifests_have_the_stored_keys_and_stage_names(tmp_path, example):
    library = kgweave.embed(EXAMPLE[0], dim=4, epochs=1)
    shop = kgweave.embed(EXAMPLE[1], model="transe", dim=4, epochs=1)
    results = {
        "align": example,
        "align-links-only": kgweave.align(*EXAMPLE, links_only=True),
        "embed": library,
        "integrate": kgweave.integrate(library, shop, anchors=example.links, epochs=1),
    }
    for name, result in results.items():
        result.save(tmp_path / name)
        new, stored = read_manifest(tmp_path / name), read_manifest(FIXTURES / "format-1" / name)
        assert [key for key in new if key not in KEYS_OF_VERSION_3] == list(stored)
        added_keys = list_keys(new["settings"]) ^ list_keys(stored["settings"])
        assert all(key.startswith(ADDED_SETTINGS) for key in added_keys)
        assert list(new["seconds"]) == list(stored["seconds"])


def test_feature_groups_have_the_stored_keys():
    evidence = json.loads((FIXTURES / "format-1" / "align" / "evidence.json").read_bytes())
    assert STORED_GROUPS.keys() >= set(evidence["grounds"])


def test_weight_names(example):
    """The attribute names of the torch modules are the keys of `model.safetensors`."""
    expected = json.loads((FIXTURES / "weight-names.json").read_bytes())
    models, methods = list(expected)[:9], list(expected)[9:]
    results = {name: kgweave.embed(EXAMPLE[0], model=name, dim=4, epochs=1) for name in models}
    spaces = results["transe"], kgweave.embed(EXAMPLE[1], model="transe", dim=4, epochs=1)
    for name in methods:
        results[name] = kgweave.integrate(*spaces, anchors=example.links, method=name, epochs=1)
    assert {name: sorted(result.weights) for name, result in results.items()} == expected


def test_example_keeps_the_links_of_version_1():
    expected = kgweave.load(FIXTURES / "format-1" / "align-links-only").links
    links = kgweave.align(*EXAMPLE, ontology=EXAMPLE_ONTOLOGY, links_only=True).links
    assert {link[:3] for link in links} >= {link[:3] for link in expected}


def test_version_2_opens_and_explains():
    directory = FIXTURES / "format-2" / "align-links-only"
    assert set(kgweave.load(directory).to_rdflib()) == set(
        rdflib.Graph().parse(directory / "links.nt")
    )
    expected = json.loads((FIXTURES / "format-2" / "explain.json").read_bytes())
    assert run_cli_json("explain", directory, KAFKA) == approximate_floats(expected)


@pytest.mark.parametrize("version", [1, 2])
def test_earlier_result_has_clusters(version):
    result = kgweave.load(FIXTURES / f"format-{version}" / "align-links-only")
    cluster_by_iri = {member.entity: member.cluster for member in result.clusters}
    assert all(cluster_by_iri[link.subject] == cluster_by_iri[link.object] for link in result.links)
    assert len(set(cluster_by_iri.values())) > len(cluster_by_iri) / 2
    assert (result.spec, result.run.duplicates) == (None, None)


def test_version_1_is_saved_as_current_version(work_directory):
    kgweave.load("align").save("saved")
    assert read_manifest("saved")["format_version"] == 4
    assert kgweave.explain("saved", KAFKA).as_dicts() == kgweave.explain("align", KAFKA).as_dicts()


@pytest.mark.parametrize("edits_manifest", [False, True])
@pytest.mark.parametrize(
    "filenames",
    [["evidence.json"], ["evidence.safetensors"], ["evidence.json", "evidence.safetensors"]],
    ids=" ".join,
)
def test_result_without_evidence_files(work_directory, filenames, edits_manifest):
    complete_result = kgweave.load("align")
    expected_neighbors = run_cli_json("similar", "align", KAFKA)
    manifest = read_manifest("align")
    for filename in filenames:
        Path("align", filename).unlink()
        del manifest["files"][filename], manifest["checksums"][filename]
    if edits_manifest:
        write_manifest("align", manifest)

    result = kgweave.load("align")
    assert result.links == complete_result.links
    assert "23 new links" in result.summary()
    assert run_cli_json("similar", "align", KAFKA) == expected_neighbors
    for filename in ("exported.sssom.tsv", "exported.ttl", "exported.rdf", "exported.nt.gz"):
        assert run_cli("export", "align", filename).exit_code == 0
    assert read_rdf_vectors("exported.nt.gz") == read_rdf_vectors("align/embeddings.nt.gz")
    assert_cli_error(["evaluate", "align", "--test", "exported.ttl"], 1, "anchors of the run")
    for filename in ("exported.sssom.tsv", "exported.ttl", "exported.rdf"):
        metrics = kgweave.evaluate(complete_result, filename)
        assert (metrics.f1, metrics.reference) == (1, len(result.links))

    message = "align: it lacks evidence.safetensors or evidence.json; run align again"
    assert_cli_error(["explain", "align", KAFKA], 1, message)
    assert_cli_error(["merge", "align", "-o", "merged.ttl"], 1, message)
    assert not Path("merged.ttl").exists()

    assert run_cli("align", *EXAMPLE, "--links-only", "-o", "align").exit_code == 0
    assert kgweave.explain("align", KAFKA)[0].is_linked


def test_export_without_evidence_files_preserves_justifications(work_directory):
    """The link of `KAFKA` is an accepted review decision, which `links.sssom.tsv` records."""
    Path("align", "evidence.json").unlink()
    kgweave.export("align", "exported.sssom.tsv")
    exported, stored = (
        [line for line in Path(path).read_text().splitlines() if not line.startswith("#")]
        for path in ("exported.sssom.tsv", "align/links.sssom.tsv")
    )
    assert exported == stored


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("format_version", 5, "a later kgweave wrote this result, in format version 5; upgrade"),
        ("verb", None, "manifest.json lacks the key 'verb'; remove the directory"),
        ("checksums", None, "manifest.json lacks the key 'checksums'; remove the directory"),
    ],
)
def test_unsupported_manifest_is_rejected(work_directory, key, value, message):
    """The value None removes the key."""
    manifest = read_manifest("align") | {key: value}
    if value is None:
        del manifest[key]
    write_manifest("align", manifest)
    before = read_tree(work_directory)
    with pytest.raises(kgweave.SourceError, match=message):
        kgweave.load("align")
    for arguments in (
        ["similar", "align", KAFKA],
        ["explain", "align", KAFKA],
        ["evaluate", "align", "--test", "align-links-only/links.nt"],
        ["export", "align", "exported.ttl"],
        ["merge", "align", "-o", "merged.ttl"],
        ["integrate", "align", "embed"],
        ["align", *EXAMPLE, "--links-only", "-o", "align"],
    ):
        assert_cli_error(arguments, 1, f"align: {message}")
    assert read_tree(work_directory) == before


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("verb", "unknown", "a later kgweave wrote this result"),
        ("sources", None, "manifest.json lacks the key 'sources'"),
        ("format_version", None, "manifest.json lacks the key 'format_version'"),
    ],
)
def test_malformed_manifest(work_directory, key, value, message):
    manifest = read_manifest("align") | {key: value}
    write_manifest("align", {k: v for k, v in manifest.items() if k != key or value})
    assert_cli_error(["explain", "align", KAFKA], 1, message)


def test_unknown_settings_are_ignored(work_directory):
    expected = run_cli("predict", "embed", KAFKA, "book:wrote").stdout
    manifest = read_manifest("embed")
    manifest["settings"]["future"] = manifest["settings"]["embedding"]["future"] = 1
    write_manifest("embed", manifest)
    assert run_cli("predict", "embed", KAFKA, "book:wrote").stdout == expected != ""


def test_format_1_result_predicts_facts_and_stays_unchanged(work_directory):
    before = read_tree(work_directory)
    predictions = kgweave.predict("align", source=2, min_probability=0.01)
    assert len(predictions) > 0 and read_tree(work_directory) == before


def test_format_3_result_of_table_opens(tmp_path):
    directory = FIXTURES / "format-3" / "dedupe"
    result = kgweave.load(directory)
    assert result.run.sources[0].base == "kgweave://people/" and len(result.links) == 1
    assert kgweave.explain(directory, "people:007")[0].is_linked
    kgweave.export(directory, tmp_path / "clusters.csv")
    assert ",007,people.csv,2," in (tmp_path / "clusters.csv").read_text()


def test_format_4_result_of_keyed_tables_links_new_records():
    result = kgweave.load(FIXTURES / "format-4" / "keyed")
    expected = json.loads((FIXTURES / "format-4" / "link.json").read_bytes())
    (link,) = kgweave.link(result, expected["record"]).links
    assert [link.object, link.confidence] == approximate_floats(expected["link"])
    assert "pair 0-1/is keyed" in result.matcher
    assert kgweave.explain(result, link.object)[0].is_linked
