"""The query, update and Graph Store services of one triple store."""

import posixpath
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from urllib.parse import quote, urlencode, urlsplit

from kgweave.errors import SourceError
from kgweave.remote.endpoint import Endpoint
from kgweave.remote.http_client import HttpClient, HttpStatusError, TransientError
from kgweave.remote.queries import GraphPattern
from kgweave.remote.sparql_client import NotSparqlError, SparqlClient

_GRAPH_STORE_NAMES = ("store", "data", "service", "sparql-graph-crud", "sparql-graph-crud-auth")
_QUERY_PATHS = (".", "../query", "../sparql-auth", "../sparql", "..", "../..", "query")
_UPDATE_PATHS = (
    ".",
    "../update",
    "../sparql-auth",
    "statements",
    "../../statements",
    "update",
    "..",
)
"""Relative to the given path, as Oxigraph, Fuseki, Virtuoso and RDF4J arrange their services."""
_TRIPLES_PER_UPDATE = 1000
"""Virtuoso compiles an update to SQL, and fails on a few thousand triples."""
_TRIPLES_PER_DOCUMENT = 100_000


class Store:
    """Use it as a context manager.

    Attributes:
        queries: The client of the query service.
        batch_size: The number of triples that `insert_triples` should get at most.
    """

    def __init__(self, name: str, endpoint: Endpoint, update_url: str | None) -> None:
        """`endpoint` may be any of the services. The others are sought beside it."""
        self._name, self._endpoint, self._update_url = name, endpoint, update_url
        self._stack = ExitStack()
        self._uses_graph_store = (
            posixpath.basename(urlsplit(endpoint.url).path.rstrip("/")) in _GRAPH_STORE_NAMES
        )
        self.batch_size = _TRIPLES_PER_DOCUMENT if self._uses_graph_store else _TRIPLES_PER_UPDATE
        self._updates: HttpClient | None = None
        with ExitStack() as stack:
            stack.push(self._stack)
            self.queries = self._find_query_service()
            stack.pop_all()

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._stack.close()

    def run_update(self, update: str) -> None:
        """Run an `update` that may be repeated. The first one finds the update service."""
        errors: list[HttpStatusError] = []
        for client in [self._updates] if self._updates else self._list_update_clients():
            try:
                client.call_with_retry(partial(_post_update, client, update))
            except HttpStatusError as error:
                errors.append(error)
            else:
                self._updates = client
                return
        if self._updates or self._update_url:
            raise errors[0]
        # A refusal says more than the other paths' "not found".
        refusal = next((e for e in errors if e.status in (401, 403, 500)), errors[0])
        raise SourceError(
            self._name,
            f"no SPARQL Update service accepts the request: {refusal.cause}. "
            "If it is elsewhere, give --update-url",
        )

    def run_update_once(self, update: str) -> str | None:
        """Return the cause if the outcome of `update`, which must not be repeated, is unknown."""
        assert self._updates is not None
        try:
            _post_update(self._updates, update)
        except TransientError as error:
            return self._updates.create_error(str(error)).cause
        return None

    def insert_triples(self, graph: str, lines: Sequence[bytes]) -> None:
        """Add N-Triples `lines` without blank nodes to the graph with the IRI `graph`."""
        if not self._uses_graph_store:
            self.run_update(f"INSERT DATA {{ GRAPH <{graph}> {{\n{b''.join(lines).decode()}}} }}")
            return
        parts = urlsplit(self._endpoint.url)
        query = "&".join(filter(None, [parts.query, f"graph={quote(graph, safe='')}"]))
        with HttpClient(
            self._name, replace(self._endpoint, url=parts._replace(query=query).geturl())
        ) as client:
            # N-Triples is Turtle, which more servers accept.
            client.call_with_retry(partial(client.post_content, b"".join(lines), "text/turtle"))

    def _find_query_service(self) -> SparqlClient:
        errors: list[SourceError] = []
        for client in map(SparqlClient, self._list_clients(_QUERY_PATHS)):
            try:
                client.evaluate_expression("1", GraphPattern(""))
            except (HttpStatusError, NotSparqlError) as error:
                errors.append(error)
            else:
                return client
        raise next((e for e in errors if getattr(e, "status", 0) in (401, 403)), errors[0])

    def _list_update_clients(self) -> Iterator[HttpClient]:
        if self._update_url is None:
            yield from self._list_clients(_UPDATE_PATHS)
            return
        update_parts, endpoint_parts = urlsplit(self._update_url), urlsplit(self._endpoint.url)
        endpoint_origin = endpoint_parts.scheme, endpoint_parts.netloc.rpartition("@")[2]
        if (update_parts.scheme, update_parts.netloc) == endpoint_origin:
            url = update_parts._replace(netloc=endpoint_parts.netloc).geturl()
            endpoint = replace(self._endpoint, url=url)
        else:  # the credentials belong to one origin
            endpoint = Endpoint(
                self._update_url, timeout=self._endpoint.timeout, contact=self._endpoint.contact
            )
        yield self._stack.enter_context(HttpClient(self._name, endpoint))

    def _list_clients(self, relative_paths: Sequence[str]) -> Iterator[HttpClient]:
        parts = urlsplit(self._endpoint.url)
        for relative_path in relative_paths[self._uses_graph_store :]:
            path = (
                parts.path
                if relative_path == "."
                else posixpath.normpath(posixpath.join(parts.path or "/", relative_path))
            )
            endpoint = replace(self._endpoint, url=parts._replace(path=path).geturl())
            yield self._stack.enter_context(HttpClient(self._name, endpoint))


def _post_update(client: HttpClient, update: str) -> None:
    client.post_content(urlencode({"update": update}).encode(), "application/x-www-form-urlencoded")
