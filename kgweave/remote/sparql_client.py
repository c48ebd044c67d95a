"""A SPARQL client that accepts only complete responses."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from typing import Any, cast

import ijson
import pyoxigraph as ox
from SPARQLWrapper import POST, SPARQLWrapper

from kgweave.errors import SourceError
from kgweave.remote.http_client import HttpClient, TransientError
from kgweave.remote.queries import GraphPattern

Solution = dict[str, dict[str, Any]]
"""The term of each bound variable, by its name, as in SPARQL's JSON results."""

SELECTION_HINT = (
    "Select fewer triples with --graph, --class or --query (in Python, Endpoint), let align fetch "
    "only candidates with --lookup, or use a dump"
)

_ACCEPT_SOLUTIONS = "application/sparql-results+json, application/sparql-results+xml;q=0.8"
_ACCEPT_TRIPLES = (
    "application/n-triples, text/plain;q=0.9, text/turtle;q=0.5, application/rdf+xml;q=0.3"
)
_N_TRIPLES_MEDIA_TYPES = ("application/n-triples", "text/plain", "text/ntriples")
_HEAD_SIZE = 4096
_RESULT_START = re.compile(
    rb'\s*\{\s*"(head|results)"\s*:\s*\{|.*?<(\w+:)?sparql\s[^>]*/sparql-results#', re.DOTALL
)
_TRUNCATED_RESPONSE = "the response is truncated"


class NotSparqlError(SourceError):
    """The response has a successful status, but is not a SPARQL query result."""


class SparqlClient(SPARQLWrapper):
    """Builds requests with SPARQLWrapper, and sends them through an `HttpClient`.

    SPARQLWrapper's own transport forwards credentials on redirects, and installs a global opener
    for digest authentication.
    """

    def __init__(self, http: HttpClient) -> None:
        super().__init__(http.url)
        self.http = http
        self.setMethod(POST)  # form-encoded POST is the only method that all servers accept
        self.setOnlyConneg(True)

    def list_values(self, pattern: GraphPattern, variable: str) -> list[str]:
        """Return the distinct values of `variable`, which must be few. They are counted first."""
        pattern = pattern.select_distinct([variable])
        expected_count = self.count_solutions(pattern)

        def request_values() -> list[str]:
            values = self._select_once(pattern.build_query(f"SELECT {variable}"), variable)
            if len(values) < expected_count:
                raise TransientError(_TRUNCATED_RESPONSE)
            return values

        return self.http.call_with_retry(request_values) if expected_count else []

    def evaluate_expression(self, expression: str, pattern: GraphPattern) -> str:
        """Return the value of an aggregate or a constant, with retries."""
        return self.http.call_with_retry(lambda: self._evaluate_once(expression, pattern))

    def has_solution(self, pattern: GraphPattern) -> bool:
        subquery = f"{{ SELECT (1 AS ?kgOne) WHERE {{ {pattern.text} }} LIMIT 1 }}"
        return self.evaluate_expression("COUNT(*)", replace(pattern, text=subquery)) != "0"

    def count_solutions(self, pattern: GraphPattern) -> int:
        """Count the solutions of `pattern`. Transient errors are retried, except for a timeout."""

        def request_count() -> int:
            try:
                return int(self._evaluate_once(f"COUNT({pattern.count_expression})", pattern))
            except TransientError as error:
                if error.is_timeout:
                    raise self.http.create_error(
                        f"the server cannot count the triples in time: {error}. {SELECTION_HINT}"
                    ) from None
                raise

        return self.http.call_with_retry(request_count)

    def construct_once(self, query: str) -> list[bytes]:
        """Run a CONSTRUCT without retries, and return its triples as N-Triples lines."""
        with self._send_query(query, _ACCEPT_TRIPLES) as (blocks, media_type):
            body = b"".join(blocks)
        if media_type not in _N_TRIPLES_MEDIA_TYPES:
            body = self._convert_to_n_triples(body, media_type)
        lines = [line for line in map(bytes.strip, body.split(b"\n")) if line and line[:1] != b"#"]
        # After a timeout, some servers append an error message, and others stop within a line.
        has_only_triples = all(
            line.endswith(b".") and line.startswith((b"<", b"_:")) for line in lines
        )
        is_terminated = (
            not lines or body.endswith(b"\n") or lines[-1].endswith((b" .", b"\t.", b'".'))
        )
        if not (has_only_triples and is_terminated):
            raise TransientError(_TRUNCATED_RESPONSE, is_timeout=True)
        return lines

    def iterate_solutions(self, query: str) -> Iterator[Solution]:
        """Run a SELECT without retries, and yield its solutions as they arrive."""
        with self._send_query(query, _ACCEPT_SOLUTIONS) as (blocks, media_type):
            head = b""
            while len(head) < _HEAD_SIZE and (block := next(blocks, b"")):
                head += block
            is_rdf = any(name in media_type for name in ("html", "rdf", "ld+json"))
            if is_rdf or not (media_type.endswith(("json", "xml")) and _RESULT_START.match(head)):
                raise NotSparqlError(
                    self.http.name,
                    f"the response to a query is not a SPARQL result: "
                    f"its content type is {media_type or 'missing'}",
                )
            solutions, blocks = ijson.sendable_list(), chain([head], blocks)
            parser = ijson.items_coro(solutions, "results.bindings.item")
            try:
                if media_type.endswith("xml"):
                    results = ox.parse_query_results(b"".join(blocks), ox.QueryResultsFormat.XML)
                    blocks = iter([results.serialize(format=ox.QueryResultsFormat.JSON) or b""])
                for block in blocks:
                    parser.send(block)
                    yield from solutions
                    solutions.clear()
                parser.close()
            except (SyntaxError, ijson.JSONError):
                raise TransientError(_TRUNCATED_RESPONSE, is_timeout=True) from None

    def _select_once(self, query: str, variable: str) -> list[str]:
        solutions = self.iterate_solutions(query)
        return [row[variable[1:]]["value"] for row in solutions if variable[1:] in row]

    def _evaluate_once(self, expression: str, pattern: GraphPattern) -> str:
        """Such a query always has one row, so a response without rows is a failure.

        GraphDB responds like that after a timeout.
        """
        query = pattern.build_query(f"SELECT ({expression} AS ?kgValue)")
        if not (values := self._select_once(query, "?kgValue")):
            message = "the server returned no rows for a query that always has one"
            raise TransientError(message, is_timeout=True)
        return values[0]

    @contextmanager
    def _send_query(self, query: str, accept: str) -> Iterator[tuple[Iterator[bytes], str]]:
        """Yield the blocks of the body and the lowercase media type of the response to `query`."""
        self.setQuery(query)
        self.queryType = "SELECT"  # comments can make SPARQLWrapper classify a query as an update
        request = self._createRequest()
        headers = {"Accept": accept, "Content-Type": request.get_header("Content-type", "")}
        with self.http.open_response(headers, cast(bytes, request.data)) as response:
            if sql_state := response.headers.get("X-SQL-State"):  # Virtuoso times out with 200
                message = f"the server returned a partial result ({sql_state})"
                raise TransientError(message, is_timeout=True)
            content_type = response.headers.get("Content-Type", "")
            yield response.iter_content(1 << 16), content_type.partition(";")[0].strip().lower()

    def _convert_to_n_triples(self, body: bytes, media_type: str) -> bytes:
        if not (syntax := ox.RdfFormat.from_media_type(media_type)):
            raise self.http.create_error(
                f"the response to a CONSTRUCT is not RDF: "
                f"its content type is {media_type or 'missing'}"
            )
        output = io.BytesIO()
        try:
            quads = ox.parse(body, syntax, base_iri=self.http.url.partition("?")[0], lenient=True)
            ox.serialize((quad.triple for quad in quads), output, ox.RdfFormat.N_TRIPLES)
        except SyntaxError:
            raise TransientError(_TRUNCATED_RESPONSE, is_timeout=True) from None
        return output.getvalue()
