import gzip
import io
import tarfile
import zipfile

import pytest
from support.documents import format_triples

from kgweave import SourceError
from kgweave.sources import archives
from kgweave.sources.reader import read_graph

FILES = {
    "dump/a.nt": b'_:b <urn:p> "1" .\n<urn:a> <urn:p> "3" .',
    "dump/more/b.ttl.gz": gzip.compress(b'_:b <urn:p> "1" . <#it> <urn:p> "4" .'),
    "dump/README.txt": b"Read me",
    "dump/.hidden.nt": b"not RDF",
    "dump/out/manifest.json": b'{"format": "kgweave-result"}',
    "dump/out/links.nt": b"<urn:a> <urn:b> <urn:c> .",
}


def create_archive(extension, files):
    buffer = io.BytesIO()
    if extension.startswith(".zip"):
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
    else:
        with tarfile.open(fileobj=buffer, mode="w") as archive:
            for name, content in files.items():
                (member := tarfile.TarInfo(name)).size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return gzip.compress(buffer.getvalue()) if extension.endswith("gz") else buffer.getvalue()


def read_archive(directory, extension, files, byte_count=None):
    (path := directory / f"data{extension}").write_bytes(
        create_archive(extension, files)[:byte_count]
    )
    return read_graph(path)


@pytest.mark.parametrize("extension", [".zip", ".zip.gz", ".tar", ".tar.gz", ".tgz"])
def test_archive_equals_extracted_directory(tmp_path, extension):
    for name, content in FILES.items():
        (path := tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    graph, expected = read_archive(tmp_path, extension, FILES), read_graph(tmp_path / "data")
    assert list(format_triples(graph)) == list(format_triples(expected)) and len(graph) == 4
    assert graph.diagnostics == expected.diagnostics
    assert "kgweave://data/dump/more/b.ttl.gz#it" in graph.terms


@pytest.mark.parametrize("extension", [".zip", ".tar"])
def test_member_name_is_never_a_path(tmp_path, extension):
    names = ("../outside.nt", f"{tmp_path}/absolute.nt")
    assert len(read_archive(tmp_path, extension, dict.fromkeys(names, FILES["dump/a.nt"]))) == 3
    assert [path.name for path in tmp_path.iterdir()] == [f"data{extension}"]


@pytest.mark.parametrize(
    ("extension", "byte_count"),
    [(".zip", 300), (".tar", 530), (".tar", 1024), (".tar", 1100), (".tgz", -9)],
)
def test_truncated_archive_is_refused(tmp_path, extension, byte_count):
    with pytest.raises(SourceError, match=r"complete archive|ends early"):
        read_archive(tmp_path, extension, FILES, byte_count)


@pytest.mark.parametrize("extension", [".zip", ".tgz"])
def test_expansion_is_limited(tmp_path, monkeypatch, extension):
    monkeypatch.setattr(archives, "_MIN_EXPANSION_LIMIT", 1000)
    with pytest.raises(SourceError, match="expands to more than 200 times"):
        read_archive(tmp_path, extension, {"a.nt": b" " * 10**6})


def test_error_names_member(tmp_path):
    with pytest.raises(SourceError, match=r"data\.zip/b\.ttl, line 1"):
        read_archive(tmp_path, ".zip", {"a.nt": FILES["dump/a.nt"], "b.ttl": b"<urn:a> <urn:p> ."})


def test_tables_with_equal_columns_are_parts_of_one(tmp_path):
    files = {"0.csv": b"id,name\n1,Ada\n", "1.csv": b"name,id\nAlan,2\n", "README.txt": b"a,b"}
    assert read_archive(tmp_path, ".zip", files).terms[:2] == [
        "kgweave://data/1",
        "kgweave://data/2",
    ]
    graph = read_archive(tmp_path, ".zip", files | {"towns.csv": b"id,town\n1,Ulm\n"})
    assert {"kgweave://data/0/1", "kgweave://data/towns/1"} < set(graph.terms)
    with pytest.raises(
        SourceError, match=r"row 2 of .*2\.csv repeats the ID '1' of row 2 of .*0\.csv"
    ):
        read_archive(tmp_path, ".zip", files | {"2.csv": files["0.csv"]})


def test_tables_beside_rdf_are_reported_and_not_read(tmp_path):
    graph = read_archive(
        tmp_path, ".zip", {"a.nt": FILES["dump/a.nt"], "b.csv": b"id,name\n1,Ada\n"}
    )
    assert (len(graph), graph.diagnostics[0].examples) == (2, ["b.csv"])
