"""Faults, credentials and snapshots, with a mock server as a proxy in front of Oxigraph."""

import hashlib
import logging
import re
import time
from base64 import b64encode
from itertools import count

import pytest
from requests.utils import parse_dict_header
from support import servers
from support.documents import CHAIN_TRIPLE_COUNT, CHAIN_TURTLE
from support.helpers import run_cli
from support.servers import forward_request, run_mock_server

import kgweave
from kgweave import Endpoint, SourceError
from kgweave.remote import http_client
from kgweave.sources.reader import read_graph

SECRET = "s3cret/word"
FAULTS = {
    "unavailable": lambda status, headers, body: (503, {}, b"busy"),
    "truncated": lambda status, headers, body: (
        200,
        headers | {"Content-Length": len(body)},
        body[:-70],
    ),
    "truncated without length": lambda status, headers, body: (200, headers, body[:-7]),
    "error message in body": lambda status, headers, body: (
        200,
        headers,
        body[:20] + b"\nThe query timed out.",
    ),
    "partial": lambda status, headers, body: (200, headers | {"X-SQL-State": "S1TAT"}, b""),
}


@pytest.fixture(scope="module")
def upstream_url(tmp_path_factory):
    with servers.run_oxigraph(tmp_path_factory.mktemp("server"), {None: CHAIN_TURTLE}) as url:
        yield url


@pytest.fixture(autouse=True)
def retry_delays(monkeypatch):
    delays = []
    monkeypatch.setattr(http_client, "sleep", delays.append)
    return delays


def is_page_request(request):
    return "CONSTRUCT" in request.query


def set_page_limit(request, row_limit):
    return re.sub(r"LIMIT \d+ OFFSET", f"LIMIT {row_limit} OFFSET", request.query)


def has_valid_digest(request, user, password):
    def compute_md5(*parts):
        return hashlib.md5(":".join(parts).encode()).hexdigest()

    scheme, _, parameter_text = request.headers.get("Authorization", "").partition(" ")
    parameters = parse_dict_header(parameter_text)
    return scheme == "Digest" and parameters["response"] == compute_md5(
        compute_md5(user, "r", password),
        "n",
        parameters["nc"],
        parameters["cnonce"],
        "auth",
        compute_md5("POST", request.path),
    )


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("failure_count", [2, 99])
def test_faulty_page_is_retried_up_to_limit(upstream_url, retry_delays, fault, failure_count):
    def handle_request(request):
        response = forward_request(upstream_url, request)
        return (
            FAULTS[fault](*response)
            if is_page_request(request) and len(retry_delays) < failure_count
            else response
        )

    with run_mock_server(handle_request) as server:
        if failure_count == 2:
            assert len(read_graph(server.url)) == CHAIN_TRIPLE_COUNT
        else:
            with pytest.raises(SourceError, match="5 attempts failed"):
                read_graph(server.url)
    assert retry_delays == [0.5, 1, 2, 4][:failure_count]


def test_client_obeys_retry_after_and_sends_user_agent(upstream_url, retry_delays):
    def handle_request(request):
        return (
            forward_request(upstream_url, request)
            if retry_delays
            else (429, {"Retry-After": retry_after}, b"")
        )

    with run_mock_server(handle_request) as server:
        retry_after = "3600"
        with pytest.raises(SourceError, match="Retry-After is 3,600 s"):
            read_graph(server.url)
        retry_after = "17"
        assert (len(read_graph(server.url)), retry_delays) == (CHAIN_TRIPLE_COUNT, [17])
    assert all(request.headers["User-Agent"].startswith("kgweave/") for request in server.requests)


def test_count_timeout_is_not_retried(upstream_url, retry_delays):
    def handle_request(request):
        time.sleep(1.5 * ("COUNT" in request.query and "LIMIT" not in request.query))
        return forward_request(upstream_url, request)

    with (
        run_mock_server(handle_request) as server,
        pytest.raises(SourceError, match=r"in time.*--graph"),
    ):
        read_graph(Endpoint(server.url, timeout=1))
    assert retry_delays == [] and not any(map(is_page_request, server.requests))


def test_unstable_page_order_falls_back_to_sorting_or_fails(upstream_url):
    def handle_request(request):
        query = set_page_limit(request, 20)
        if "ORDER BY" not in query or is_lossy:
            query = re.sub(r"OFFSET \d+", "OFFSET 0", query)
        return forward_request(upstream_url, request, query)

    with run_mock_server(handle_request) as server:
        is_lossy = False
        assert len(read_graph(server.url)) == CHAIN_TRIPLE_COUNT
        is_lossy = True
        with pytest.raises(SourceError, match=r"counts 30 triples .* but returns only 20"):
            read_graph(server.url)


def test_response_scoped_blank_labels_are_not_merged(upstream_url):
    def handle_request(request):
        status, headers, body = forward_request(
            upstream_url, request, set_page_limit(request, row_limit)
        )
        labels = {}
        return (
            status,
            headers,
            re.sub(
                rb"_:\w+", lambda match: labels.setdefault(match[0], b"_:b%d" % len(labels)), body
            ),
        )

    with run_mock_server(handle_request) as server:
        row_limit = 60
        assert len(read_graph(server.url)) == CHAIN_TRIPLE_COUNT
        row_limit = 25
        with pytest.raises(SourceError, match="change their labels"):
            read_graph(server.url)


def test_concurrent_modification_raises(upstream_url):
    def handle_request(request):
        status, headers, body = forward_request(upstream_url, request)
        if "COUNT" in request.query and "LIMIT" not in request.query:
            body = re.sub(rb'"value":"\d+"', b'"value":"%d"' % next(counts), body)
        return status, headers, body

    counts = count(70)
    with (
        run_mock_server(handle_request) as server,
        pytest.raises(SourceError, match="changed while"),
    ):
        read_graph(server.url)


@pytest.mark.parametrize("scheme", ["Basic", "Digest", "Bearer"])
@pytest.mark.parametrize("credential_source", ["api", "environment"])
def test_credentials_are_sent_only_to_their_origin(
    upstream_url, monkeypatch, caplog, tmp_path, scheme, credential_source
):
    basic_auth = b64encode(f"ann:{SECRET}".encode()).decode()

    def handle_request(request):
        authorization = request.headers.get("Authorization")
        if (
            has_valid_digest(request, "ann", SECRET)
            if scheme == "Digest"
            else authorization in (f"Basic {basic_auth}", f"Bearer {SECRET}")
        ):
            return forward_request(upstream_url, request)
        return 401, {"WWW-Authenticate": f'{scheme} realm="r", nonce="n", qop="auth"'}, b""

    caplog.set_level(logging.DEBUG)
    credentials = {"token": SECRET} if scheme == "Bearer" else {"user": "ann", "password": SECRET}
    with (
        run_mock_server(handle_request) as server,
        run_mock_server(lambda request: forward_request(upstream_url, request)) as other_server,
    ):
        with pytest.raises(SourceError, match=r"401.*KGWEAVE_TOKEN"):
            read_graph(server.url)
        source = Endpoint(server.url, **credentials)
        if credential_source == "environment":
            source = server.url
            for name, value in (credentials | {"host": server.url}).items():
                monkeypatch.setenv(f"KGWEAVE_{name.upper()}_2", value)
        kgweave.align(source, other_server.url, links_only=True, output=tmp_path / "out")
    assert not any("Authorization" in request.headers for request in other_server.requests)
    assert scheme == "Basic" or not any(
        basic_auth in str(request.headers) for request in server.requests
    )
    output_text = "".join(path.read_text(errors="ignore") for path in (tmp_path / "out").iterdir())
    assert "s3cret" not in output_text + caplog.text + repr(source)


def test_redirect_keeps_query_and_drops_credentials(upstream_url):
    with (
        run_mock_server(lambda request: forward_request(upstream_url, request)) as other_server,
        run_mock_server(lambda request: (302, {"Location": other_server.url}, b"")) as server,
    ):
        assert len(read_graph(Endpoint(server.url, token=SECRET))) == CHAIN_TRIPLE_COUNT
    assert all("Authorization" in request.headers for request in server.requests)
    assert not any("Authorization" in request.headers for request in other_server.requests)


def test_snapshot_is_reused_only_on_request_and_for_same_selection(upstream_url, tmp_path):
    with run_mock_server(lambda request: forward_request(upstream_url, request)) as server:
        arguments = "inspect", server.url, "--snapshots", tmp_path / "snapshots"
        run_cli(*arguments)
        request_count = len(server.requests)
        assert (
            "reused" not in run_cli(*arguments).stdout and len(server.requests) == 2 * request_count
        )
        assert f"{CHAIN_TRIPLE_COUNT} triples" in (
            stdout := run_cli(*arguments, "--reuse-snapshot").stdout
        )
        assert "reused 1 snapshot" in stdout and len(server.requests) == 2 * request_count
        (snapshot,) = (tmp_path / "snapshots").iterdir()
        assert len(read_graph(snapshot)) == CHAIN_TRIPLE_COUNT
        (query := tmp_path / "q.rq").write_text("CONSTRUCT WHERE { ?s <http://x.example/next> ?o }")
        assert "30 triples" in run_cli(*arguments, "--reuse-snapshot", "--query", query).stdout


def test_server_without_quad_support_is_read_from_default_graph(upstream_url):
    def handle_request(request):
        if "GRAPH" in request.query:
            return 400, {}, error_body
        return forward_request(upstream_url, request)

    with run_mock_server(handle_request) as server:
        error_body = b"Use of quads is not supported"
        assert len(read_graph(server.url)) == CHAIN_TRIPLE_COUNT
        error_body = b"Syntax error"
        with pytest.raises(SourceError, match="400 Bad Request: Syntax error"):
            read_graph(server.url)


NO_ROWS = 200, {"Content-Type": "application/json"}, b'{"head":{},"results":{"bindings":[]}}'


@pytest.mark.parametrize("query", [None, "CONSTRUCT WHERE { ?s ?p ?o }"])
def test_response_without_rows_never_gives_partial_graph(upstream_url, query):
    """GraphDB answers a query that timed out with no rows. Each request fails like that in turn."""

    def handle_request(request):
        if len(server.requests) != failing_position:
            return forward_request(upstream_url, request)
        return (200, {"Content-Type": "text/plain"}, b"") if is_page_request(request) else NO_ROWS

    with run_mock_server(handle_request) as server:
        failing_position = 0
        read_graph(Endpoint(server.url, query=query))
        for failing_position in range(1, len(server.requests) + 1):  # noqa: B007
            server.requests.clear()
            try:
                assert len(read_graph(Endpoint(server.url, query=query))) == CHAIN_TRIPLE_COUNT
            except SourceError as error:
                assert "COUNT" in server.requests[-1].query and "no rows" in str(error)


def test_user_query_is_evaluated_twice(upstream_url):
    query = "CONSTRUCT { ?s ?p ?o . ?o <urn:from> ?s . [] <urn:of> ?s } { ?s ?p ?o #marker\n }"
    with run_mock_server(lambda request: forward_request(upstream_url, request)) as server:
        assert len(read_graph(Endpoint(server.url, query=query))) > 2 * CHAIN_TRIPLE_COUNT
    assert sum(request.query.count("#marker") for request in server.requests) == 2


def test_user_query_accepts_xml_results(upstream_url):
    def handle_request(request):
        request.headers.replace_header("Accept", "application/sparql-results+xml")
        return forward_request(upstream_url, request)

    with run_mock_server(handle_request) as server:
        source = Endpoint(server.url, query="CONSTRUCT WHERE { ?s ?p ?o }")
        assert len(read_graph(source)) == CHAIN_TRIPLE_COUNT


@pytest.mark.parametrize(
    "body",
    [
        b"SPARQL-QUERY: queryStr="
        + b"?a ?b ?c . " * 3000
        + b"java.util.concurrent.TimeoutException",
        b'{"requestId": "1", "code": "TimeLimitExceededException"}',
    ],
    ids=["blazegraph", "neptune"],
)
def test_server_timeout_leads_to_smaller_page(upstream_url, retry_delays, body):
    def handle_request(request):
        if is_page_request(request) and not retry_delays:
            return 500, {}, body
        return forward_request(upstream_url, request)

    with run_mock_server(handle_request) as server:
        assert len(read_graph(server.url)) == CHAIN_TRIPLE_COUNT
    queries = [request.query for request in filter(is_page_request, server.requests)]
    assert "LIMIT 50000 " in queries[0] and "LIMIT 12500 " in queries[1]


def test_contact_is_sent_in_user_agent(upstream_url):
    with run_mock_server(lambda request: forward_request(upstream_url, request)) as server:
        run_cli("inspect", server.url, "--contact", "ann@mail.example")
        assert run_cli("inspect", server.url, "--contact", "a\nX-Other: 1").exit_code == 2
    assert all("(ann@mail.example)" in request.headers["User-Agent"] for request in server.requests)
