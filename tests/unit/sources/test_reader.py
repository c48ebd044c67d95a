import gzip

import pytest

from kgweave import SourceError
from kgweave.sources.reader import read_graph, read_links


def test_directory_is_union_with_distinct_blank_nodes(tmp_path):
    (tmp_path / "more").mkdir()
    (tmp_path / "a.nt").write_text('_:b <urn:p> "1" .\n<urn:a> <urn:p> "3" .')
    (tmp_path / "more" / "b.ttl.gz").write_bytes(
        gzip.compress(b'_:b <urn:p> "1". <urn:a> <urn:p> "3".')
    )
    for name in ("README.md", "package.json", ".hidden.ttl"):
        (tmp_path / name).write_text('{"name": "x"}')
    graph = read_graph(tmp_path)
    assert len(graph) == 3
    assert str(*graph.diagnostics) == (
        "left out 2 files whose ending or content is not that of RDF: README.md and package.json"
    )
    (tmp_path / "truncated.ttl").write_text("<urn:a> <urn:p> ")
    with pytest.raises(SourceError, match=r"truncated\.ttl"):
        read_graph(tmp_path)


def test_directory_skips_empty_file_and_rejects_other_content(tmp_path):
    (tmp_path / "a.nt").write_text('<urn:a> <urn:p> "1" .')
    (tmp_path / "b.nt").touch()
    assert read_graph(tmp_path).diagnostics[0].examples == ["b.nt"]
    (tmp_path / "b.nt").write_text("<html></html>")
    with pytest.raises(SourceError, match="an HTML page"):
        read_graph(tmp_path)


def test_link_directory_has_graph_only_if_it_contains_rdf(tmp_path):
    (tmp_path / "a.csv").write_text("urn:c,urn:d\nurn:a,urn:b\n")
    (tmp_path / "b.tsv").write_text("urn:a\turn:b\n")
    links = read_links(tmp_path)
    assert (links.same, links.graph) == ([("urn:a", "urn:b"), ("urn:c", "urn:d")], None)
    (tmp_path / "c.nt").write_text("<urn:a> <http://www.w3.org/2002/07/owl#sameAs> <urn:e> .")
    links = read_links(tmp_path)
    assert links.same == [("urn:a", "urn:b"), ("urn:a", "urn:e"), ("urn:c", "urn:d")]
    assert (len(links.graph), links.path) == (3, str(tmp_path.resolve()))
