import pytest
from support.servers import run_mock_server

from kgweave import Endpoint, SourceError, UsageError
from kgweave.sources.reader import read_graph

SECRET = "s3cret/word"


def test_parse_error_redacts_token():
    with (
        run_mock_server(
            lambda request: (200, {}, f"bad {request.headers['Authorization']}".encode())
        ) as server,
        pytest.raises(SourceError, match=r"bad Bearer \*\*\*"),
    ):
        read_graph(Endpoint(server.url + ".nt", token=SECRET))


def test_environment_credentials_require_host(monkeypatch):
    monkeypatch.setenv("KGWEAVE_TOKEN", SECRET)
    with (
        run_mock_server(lambda request: (500, {}, b"")) as server,
        pytest.raises(UsageError, match="KGWEAVE_HOST"),
    ):
        read_graph(server.url)
    assert server.requests == []
