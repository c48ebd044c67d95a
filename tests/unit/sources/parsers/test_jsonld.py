import io
import json
import socket

import pytest
import rdflib
from support.documents import format_triples
from support.helpers import run_cli

from kgweave import SourceError, Triples
from kgweave.sources.reader import read_graph


def test_remote_context_is_not_fetched(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        url = f"http://127.0.0.1:{server.getsockname()[1]}/context"
        (tmp_path / "a.jsonld").write_text(f'{{"@context": "{url}", "@id": "urn:a", "name": "A"}}')
        with pytest.raises(SourceError, match="@context is a URL"):
            read_graph(tmp_path / "a.jsonld")
        with pytest.raises(BlockingIOError):
            server.accept()


def test_undefined_keys_are_dropped_and_reported():
    text = '{"@id": "urn:a", "urn:p": 1, "friend": {"@id": "urn:b", "urn:p": 2}}'
    graph = read_graph(io.StringIO(text))
    assert len(graph) == len(rdflib.Graph().parse(data=text, format="json-ld")) == 1
    assert "1 JSON-LD key that the context does not define: 'friend'" in str(graph.diagnostics[0])


def test_misspelled_keyword_is_reported(tmp_path):
    (path := tmp_path / "a.jsonld").write_text('{"@id": "urn:a", "@Type": "urn:C", "urn:p": 1}')
    assert str(*read_graph(path).diagnostics).endswith("that the context does not define: '@Type'")
    with pytest.raises(SourceError, match="undefined key '@Type'"):
        read_graph(path, strict=True)


def parse_with_rdflib(graph):
    return rdflib.Graph().parse(data=" .\n".join([*format_triples(graph), ""]), format="nt")


@pytest.mark.parametrize("url", ["https://schema.org", "http://schema.org/"])
def test_schema_org_context_is_built_in(url):
    document = {"@context": [url, {"size": "urn:size"}], "id": "urn:a", "type": "Museum", "size": 2}
    document |= {"name": "A", "sameAs": "https://b.example/a", "foundingDate": "1900"}
    expected = """@prefix : <http://schema.org/> . <urn:a> a :Museum ; <urn:size> 2 ; :name "A" ;
        :sameAs <https://b.example/a> ; :foundingDate "1900"^^:Date ."""
    graph = read_graph(io.StringIO(json.dumps(document)))
    assert set(parse_with_rdflib(graph)) == set(rdflib.Graph().parse(data=expected))


def test_contexts_are_read_from_given_files(tmp_path):
    contexts = {
        "https://c.example/main?v=1": {"@context": ["names", {"@import": "more", "b": "urn:b"}]},
        "https://c.example/names": {"@context": {"a": "urn:a"}},
        "https://c.example/more": {"@context": {"b": "urn:overridden", "c": "urn:c"}},
        "https://c.example/loop": {"@context": "loop"},
    }
    files = {url: tmp_path / f"{index}.json" for index, url in enumerate(contexts)}
    for url, path in files.items():
        path.write_text(json.dumps(contexts[url]))
    document = {"@context": "https://c.example/main?v=1", "@id": "urn:s", "a": 1, "b": 2, "c": 3}
    (path := tmp_path / "data.jsonld").write_text(json.dumps(document))
    assert read_graph(Triples(path, contexts=files)).terms == ["urn:a", "urn:b", "urn:c", "urn:s"]
    options = [word for url in files for word in ("--context", f"{url}={files[url]}")]
    assert "3 triples" in run_cli("inspect", path, *options).stdout
    path.write_text('{"@context": "https://c.example/loop"}')
    assert "refers to itself" in run_cli("inspect", path, *options).stderr


def test_each_json_line_has_its_own_blank_nodes():
    line = '{"@id": "urn:%s", "urn:p": {"@id": "_:b0", "urn:q": 1}}\n'
    assert len(read_graph(io.StringIO(line % "a" + "\r\n" + line % "b"))) == 4
