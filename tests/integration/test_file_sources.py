"""Commands on files, pipes and local imports."""

import json
import os
import subprocess
import sys

import pyoxigraph as ox
import pytest
from support.documents import OTTER_TURTLE
from support.helpers import PREFIXES, X, run_cli

import kgweave
from kgweave.rdf.vocabulary import RDFS


def test_inspect_reads_standard_input_and_pipes():
    inspect_command = f"{sys.executable} -m kgweave inspect --json"
    for command in (f"gzip | {inspect_command} -", f"{inspect_command} <(cat)"):
        result = subprocess.run(
            ["bash", "-c", command], input=OTTER_TURTLE.encode(), capture_output=True
        )
        assert json.loads(result.stdout)["triples"] == 8


def test_inspect_resolves_imports_only_from_search_path(tmp_path, turtle):
    source = turtle(":zoo a owl:Ontology ; owl:imports :upper . :tom a :Cat, :Town .")
    (import_directory := tmp_path / "imports").mkdir()
    (import_directory / "1.ttl").write_text(
        PREFIXES + ":upper a owl:Ontology ; owl:imports :top, :zoo ."
    )
    (import_directory / "2.ttl").write_text(
        PREFIXES + ":t owl:versionIRI :top . :Cat owl:disjointWith :Town ."
    )
    (import_directory / "3.ttl").write_text(
        PREFIXES + ":other a owl:Ontology . :Cat rdfs:subClassOf :Pet ."
    )
    unresolved = kgweave.inspect(source)
    resolved = kgweave.inspect(source, imports=import_directory)
    assert f"did not load 1 owl:imports target (see --imports): <{X}upper>" in unresolved.summary()
    assert (sum(unresolved.axioms.values()), sum(resolved.axioms.values())) == (0, 1)
    assert resolved.repairs == []
    assert resolved.violations


def test_align_reports_repairs_and_writes_valid_iris(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.nt").write_text(
            f'<http://{name}/North Bay> <{RDFS}label> "North Bay" .'
        )
    files = tmp_path / "a.nt", tmp_path / "b.nt"
    result = run_cli("align", *files, "--links-only", "--min-confidence", 0, "-o", tmp_path / "out")
    assert "a.nt, repaired 1 invalid IRI: <http://a/North Bay> (line 1)" in result.stdout
    (link,) = ox.parse(path=tmp_path / "out" / "links.nt")
    assert link.subject.value == "http://a/North%20Bay"
    assert run_cli("align", *files, "--strict", "-o", tmp_path / "out").exit_code == 1


@pytest.mark.parametrize("name", ["ann:SECRET@host.example/query", "host.example/q?key=SECRET"])
def test_schemeless_url_error_omits_secret(name):
    result = run_cli("inspect", name)
    assert "start a URL with http://" in result.stderr and "SECRET" not in result.output


def test_inspect_on_file_does_not_import_requests(turtle):
    code = "import sys, kgweave; kgweave.inspect(sys.argv[1]); assert 'requests' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, turtle(":a :p :b .")], check=True)


def test_linking_csv_files_does_not_import_pandas(tmp_path):
    """pyarrow imports it to convert any Python value, which takes as long as a small job."""
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    paths[0].write_text("id;name;born;size\n1 a; Ada King ;10.12.1815;1,65\n2;Alan Turing;;NULL\n")
    paths[1].write_text("name,page\nAda King,http://example.org/ada\nAlan Turing,\n")
    code = (
        "import sys, kgweave; kgweave.align(*sys.argv[1:3], links_only=True, output=sys.argv[3]); "
        "assert 'pandas' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, *paths, tmp_path / "out"], check=True)


def test_output_is_escaped_if_stdout_has_legacy_encoding(turtle):
    source = turtle(":水 a :A, :B . :A owl:disjointWith :B .")
    command = [sys.executable, "-m", "kgweave", "inspect", source]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert rb"\u6c34" in subprocess.run(command, env=environment, capture_output=True).stdout


def write_relative_sources(directory, *filenames):
    for filename in filenames:
        (path := directory / filename).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(
            '@prefix : <#> . :ada :name "Ada Lovelace" . <../alan> :name "Alan Turing" .'
        )
        yield path


@pytest.mark.parametrize(
    ("filenames", "expected_bases"),
    [
        (("a.ttl", "b.ttl"), ("a", "b")),
        (("a.ttl", "a.trig"), ("a.ttl", "a.trig")),
        (("new/a.ttl", "2020/a.ttl"), ("a-2", "a-1")),
    ],
)
def test_default_base_reveals_no_directory(tmp_path, filenames, expected_bases):
    sources = write_relative_sources(tmp_path / "private", *filenames)
    result = kgweave.align(*sources, links_only=True, output=tmp_path / "out")
    assert tuple(f"kgweave://{base}/#ada" for base in expected_bases) in {
        (link.subject, link.object) for link in result.links
    }
    for filename in ("links.ttl", "links.rdf", "links.csv", "clusters.csv", "links.sssom.tsv"):
        kgweave.export(result, tmp_path / "out" / f"exported-{filename}")
    kgweave.merge(result, named_graphs=True, output=tmp_path / "out" / "exported.trig")
    for path in (*tmp_path.glob("out/exported*"), *tmp_path.glob("out/links*")):
        assert "private" not in path.read_text()


@pytest.mark.parametrize("base_options", [[], ["--base", "1=https://a.example/"]])
def test_reference_to_another_input_file_is_resolved(tmp_path, base_options):
    sources = write_relative_sources(tmp_path, "a.ttl", "my data/b.ttl")
    anchors = tmp_path / "anchors.ttl"
    anchors.write_text(PREFIXES + "<a.ttl#ada> owl:sameAs <my%20data/b.ttl#ada> .")
    options = "--anchors", anchors, "--links-only", "-o", tmp_path / "out", *base_options
    assert "(1 stated)" in run_cli("align", *sources, *options).stdout


def test_relative_import_is_resolved(tmp_path):
    (tmp_path / "a.ttl").write_text(
        PREFIXES + "<> owl:imports <b.ttl> . <#tom> a <b.ttl#Cat>, :Town ."
    )
    (tmp_path / "b.ttl").write_text(PREFIXES + "<#Cat> owl:disjointWith :Town .")
    assert kgweave.inspect(tmp_path / "a.ttl", imports=tmp_path).violations


def test_held_out_triples_share_default_base_of_training_source(tmp_path):
    lines = [f"<n{n}> <next> <n{(n + step) % 20}> .\n" for n in range(20) for step in (1, 2)]
    (tmp_path / "train.nt").write_text("".join(lines[2:]))
    (tmp_path / "test.nt").write_text("".join(lines[:2]))
    result = kgweave.embed(tmp_path / "train.nt", valid=tmp_path / "test.nt", epochs=1, dim=4)
    assert kgweave.evaluate(result, tmp_path / "test.nt").triples == 2
