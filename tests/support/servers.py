"""Real SPARQL servers on loopback, and a mock server that can inject faults as their proxy."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qs

import pytest
import requests

VIRTUOSO_INI = """
[Parameters]
ServerPort = 127.0.0.1:{sql_port}
DisableUnixSocket = 1
DirsAllowed = .
CaseMode = 2
[HTTPServer]
ServerPort = 127.0.0.1:{http_port}
ServerThreads = 4
Charset = UTF-8
[SPARQL]
ResultSetMaxRows = 10000
"""


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"the condition is false after {timeout} seconds"
        time.sleep(0.05)


@contextmanager
def run_server_process(command, directory, url):
    """Start `command` in `directory`, and yield `url` once it answers a query."""

    def is_ready():
        assert process.poll() is None, f"{command[0]} exited"
        with suppress(requests.ConnectionError):
            return requests.get(url, {"query": "ASK {}"}, timeout=60).ok

    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=directory, start_new_session=True, **options) as process:
        try:
            wait_until(is_ready)
            yield url
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def run_openrefine(directory):
    """Yield the URL that the name of a command follows."""
    port = find_free_port()
    url = f"http://127.0.0.1:{port}/command/core/"
    command = [
        "openrefine",
        "-i",
        "127.0.0.1",
        "-p",
        str(port),
        "-d",
        directory,
        "-x",
        "refine.headless=true",
    ]
    with run_server_process(command, directory, url + "get-version"):
        yield url


@contextmanager
def run_oxigraph(directory, graphs):
    """Yield the query URL. `graphs` maps a graph IRI, or None for the default graph, to Turtle."""
    address = f"127.0.0.1:{find_free_port()}"
    command = [Path(sys.executable).with_name("oxigraph"), "serve", "--bind", address]
    with run_server_process(command, directory, f"http://{address}/query") as url:
        for graph_iri, turtle in graphs.items():
            requests.post(
                f"http://{address}/store",
                turtle.encode(),
                params={"graph": graph_iri} if graph_iri else "default",
                headers={"Content-Type": "text/turtle"},
            ).raise_for_status()
        yield url


@contextmanager
def run_virtuoso(directory, graphs):
    """Like `run_oxigraph`. Skips the test if Virtuoso is not installed."""
    if not shutil.which("virtuoso-t"):
        pytest.skip("Virtuoso is not installed; .ci/run installs it")
    sql_port, http_port = find_free_port(), find_free_port()
    configuration = VIRTUOSO_INI.format(sql_port=sql_port, http_port=http_port)
    (directory / "virtuoso.ini").write_text(configuration)
    command = ["virtuoso-t", "+foreground", "+configfile", "virtuoso.ini"]
    with run_server_process(command, directory, f"http://127.0.0.1:{http_port}/sparql") as url:
        for index, (graph_iri, turtle) in enumerate(graphs.items()):
            (directory / f"{index}.ttl").write_text(turtle, encoding="utf-8")
            graph_name = graph_iri or "urn:default"
            statement = f"DB.DBA.TTLP(file_to_string_output('{index}.ttl'), '', '{graph_name}');"
            isql = ["isql-vt", f"127.0.0.1:{sql_port}", "dba", "dba", f"exec={statement}"]
            assert b"Error" not in subprocess.run(isql, capture_output=True, check=True).stderr
        yield url


@contextmanager
def run_mock_server(handle_request):
    """Yield a server with the attributes `url` and `requests`, the list of received requests.

    `handle_request` takes a request, and returns a status, headers and a body.
    """

    class RequestHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            query = parse_qs(form).get("query", [""])[0]
            request = SimpleNamespace(
                method=self.command, path=self.path, headers=self.headers, query=query, body=form
            )
            server.requests.append(request)
            status, headers, body = handle_request(request)
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), RequestHandler) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}/sparql"
        server.handle_error = lambda *arguments: None  # a client may disconnect early
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def forward_request(url, request, query=None):
    """Send `query`, or else that of `request`, to `url`. Return the status, headers and body."""
    response = requests.post(
        url, {"query": query or request.query}, headers={"Accept": request.headers["Accept"]}
    )
    headers = {"Content-Type": response.headers["Content-Type"]}
    return response.status_code, headers, response.content
