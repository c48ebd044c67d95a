import gzip

import pytest
from support.documents import CHAIN_TRIPLE_COUNT, CHAIN_TURTLE
from support.servers import run_mock_server

from kgweave import Endpoint, SourceError
from kgweave.sources.download import save_snapshot
from kgweave.sources.parsers.document import Document
from kgweave.sources.reader import read_graph


@pytest.mark.parametrize("path", ["/dump.ttl.gz", "/download"])
def test_dump_is_downloaded_with_get(path):
    def handle_request(request):
        return (
            (200, {}, gzip.compress(CHAIN_TURTLE.encode()))
            if request.method == "GET"
            else (405, {}, b"")
        )

    with run_mock_server(handle_request) as server:
        assert len(read_graph(server.url.replace("/sparql", path))) == CHAIN_TRIPLE_COUNT


def test_service_description_is_not_read_as_data():
    description = b"[] a <http://www.w3.org/ns/sparql-service-description#Service> ."
    with (
        run_mock_server(
            lambda request: (200, {}, description) if request.method == "GET" else (403, {}, b"")
        ) as server,
        pytest.raises(SourceError, match="403"),
    ):
        read_graph(server.url)


def test_snapshot_has_stable_name_and_private_mode_and_replaces_previous(tmp_path):
    directory = tmp_path / "snapshots"
    endpoint = Endpoint(
        "https://data.example/sparql",
        graphs="urn:g",
        classes="urn:C",
        user="ann",
        snapshots=directory,
    )
    for name in ("old.nt", "new.ttl"):
        (tmp_path / name).write_text(name)
        save_snapshot(Document.from_path(str(tmp_path / name)), endpoint)
    (snapshot,) = directory.iterdir()
    assert snapshot.name == "data-example-402bcaab141d71b6.ttl"
    assert (snapshot.read_text(), snapshot.stat().st_mode & 0o777) == ("new.ttl", 0o600)


@pytest.mark.parametrize(
    ("media_type", "body"),
    [
        ("application/ld+json", b'{"@id": "urn:head", "urn:p": "results"}'),
        ("application/json", b'{"@context": {"head": "urn:p"}, "@id": "urn:a", "head": 1}'),
        (
            "application/xml",
            b'<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
            b'<head xmlns="urn:x:" r:about="urn:a"/></r:RDF>',
        ),
    ],
)
def test_dump_that_answers_any_request_is_not_taken_for_endpoint(media_type, body):
    with run_mock_server(lambda request: (200, {"Content-Type": media_type}, body)) as server:
        assert len(read_graph(server.url)) == 1
