"""Translate the graphs, classes or query of an `Endpoint` into patterns, and download them."""

import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from typing import IO
from urllib.parse import parse_qsl, urlsplit

from kgweave.errors import UsageError
from kgweave.rdf.vocabulary import OWL, XSD
from kgweave.remote.construct_download import download_construct
from kgweave.remote.construct_query import ConstructQuery
from kgweave.remote.credentials import GRAPH_PARAMETERS
from kgweave.remote.endpoint import Endpoint, LookupEndpoint
from kgweave.remote.http_client import HttpStatusError
from kgweave.remote.lookup import Lookup
from kgweave.remote.paging import check_triple_limit
from kgweave.remote.publications import (
    MARKER,
    build_assertion_pattern,
    drop_published_lines,
    format_exclusion,
    list_published_graphs,
)
from kgweave.remote.queries import (
    SUBJECT,
    TRIPLE,
    GraphPattern,
    GraphScope,
    format_description_pattern,
    format_iri,
    format_union,
)
from kgweave.remote.sparql_client import SparqlClient
from kgweave.remote.triple_download import download_triples
from kgweave.remote.typing_predicates import find_typing_predicates
from kgweave.runtime.progress import ProgressCallback, ignore_progress

SERVICE_DESCRIPTION = "http://www.w3.org/ns/sparql-service-description#"

_VIRTUOSO_SCHEMA_GRAPH = "http://www.openlinksw.com/schemas/virtrdf#"
_VIRTUOSO_SYSTEM_GRAPHS = (
    _VIRTUOSO_SCHEMA_GRAPH,
    OWL,
    "http://www.w3.org/ns/ldp#",
    "http://localhost:8890/DAV/",
    "http://localhost:8890/DAV",
    "urn:activitystreams-owl:map",
    "urn:core:services:sparql",
)
_GRAPH_VARIABLE = re.compile(r"\bGRAPH\s*[?$]", re.IGNORECASE)
_PROBE_NUMBER = 1.23456789
_MAX_BLANK_NODE_DEPTH = 3
"""For deeper descriptions, all blank nodes are downloaded, and the unreachable ones removed."""


def list_selected_graphs(endpoint: Endpoint) -> list[str]:
    """Return the sorted, bracketed IRIs of `endpoint.graphs` and of the graphs in the URL."""
    parameters = parse_qsl(urlsplit(endpoint.url).query)
    url_graphs = [value for name, value in parameters if name in GRAPH_PARAMETERS]
    return _format_iris([*_format_iris(endpoint.graphs), *url_graphs])


def list_selected_classes(endpoint: Endpoint) -> list[str]:
    """Return the sorted, bracketed IRIs of `endpoint.classes`."""
    return _format_iris(endpoint.classes)


def download_selection(
    client: SparqlClient, endpoint: Endpoint, output: IO[bytes], on_progress: ProgressCallback
) -> None:
    """Write the triples that `endpoint` selects to the seekable stream `output`, as N-Triples.

    Raises:
        UsageError: The query is invalid, or incompatible with the graphs or classes.
        SourceError: A graph or class is empty, or the download is too large or incomplete.
    """
    graphs, classes = list_selected_graphs(endpoint), list_selected_classes(endpoint)
    query = None if endpoint.query is None else ConstructQuery.from_text(endpoint.query)
    if query and (classes or (graphs and query.pattern.dataset.strip())):
        raise UsageError(
            "--query cannot be combined with --class, nor with --graph if it has a FROM clause"
        )
    for graph in graphs:
        if not client.has_solution(GraphPattern(TRIPLE, f"FROM {graph}")):
            raise client.http.create_error(f"the endpoint has no graph {graph}, or it is empty")
    dataset = " ".join(f"FROM {graph}" for graph in graphs)
    rounds_floats = _is_rounding_floats(client)
    download = partial(
        download_triples,
        client,
        max_triples=endpoint.max_triples,
        server_rounds_floats=rounds_floats,
    )
    if query:
        if graphs:
            dataset = " ".join([dataset, *(f"FROM NAMED {graph}" for graph in graphs)])
            query = replace(query, pattern=replace(query.pattern, dataset=dataset))
        download_construct(
            client,
            query,
            output,
            max_triples=endpoint.max_triples,
            server_rounds_floats=rounds_floats,
            on_progress=on_progress,
        )
        is_unrestricted = not query.pattern.dataset.strip() and _has_named_graphs(client)
        published = list_published_graphs(client) if is_unrestricted else []
        if published and _can_see_publications(client, endpoint.query or ""):
            pattern, assertions = build_assertion_pattern(published), io.BytesIO()
            download(
                pattern,
                assertions,
                solution_count=client.count_solutions(pattern),
                on_progress=ignore_progress,
            )
            _filter_lines(
                output, partial(drop_published_lines, published=assertions.getvalue().splitlines())
            )
        return

    scopes: list[GraphScope] = [_scope_to_default_graph]
    if not graphs and _has_named_graphs(client):
        scopes = _find_dataset_scopes(client, is_virtuoso=rounds_floats or _has_virtrdf(client))
    if isinstance(endpoint, LookupEndpoint):
        typings = _list_typings(client, classes, _unite_scopes(scopes), dataset)
        lookup = Lookup(client, endpoint, _unite_scopes(scopes), dataset, typings, rounds_floats)
        lookup.download_candidates(output, on_progress)
        return
    patterns, requires_pruning = [scope(TRIPLE) for scope in scopes], False
    if classes:
        patterns, requires_pruning = _build_class_patterns(client, classes, scopes, dataset)
    branches = [GraphPattern(pattern, dataset) for pattern in patterns]

    # Large servers answer a COUNT without DISTINCT or UNION from their indexes.
    solution_count = 0
    for branch in branches:
        branch_count = client.count_solutions(branch)
        check_triple_limit(client, branch_count, endpoint.max_triples)
        solution_count += branch_count
    pattern = replace(branches[0], text=format_union(branch.text for branch in branches))
    download(pattern, output, solution_count=solution_count, on_progress=on_progress)
    if requires_pruning:
        _filter_lines(output, _select_reachable_triples)


def _filter_lines(output: IO[bytes], select: Callable[[IO[bytes]], Iterable[bytes]]) -> None:
    output.seek(0)
    lines = list(select(output))
    output.seek(0)
    output.truncate()
    output.writelines(lines)


def _can_see_publications(client: SparqlClient, query: str) -> bool:
    """A query sees a named graph through a variable, or if the default graph is the union."""
    return bool(_GRAPH_VARIABLE.search(query)) or client.has_solution(GraphPattern(MARKER))


def _format_iris(iris: str | Sequence[str]) -> list[str]:
    return sorted(set(map(format_iri, [iris] if isinstance(iris, str) else iris)))


def _is_rounding_floats(client: SparqlClient) -> bool:
    """Virtuoso rounds to six digits. Its name may be hidden, so its behavior is tested."""
    literal = f'"{_PROBE_NUMBER}"^^<{XSD}double>'
    return float(client.evaluate_expression(literal, GraphPattern(""))) != _PROBE_NUMBER


def _has_virtrdf(client: SparqlClient) -> bool:
    return client.has_solution(GraphPattern(f"GRAPH <{_VIRTUOSO_SCHEMA_GRAPH}> {{ {TRIPLE} }}"))


def _has_named_graphs(client: SparqlClient) -> bool:
    try:
        return client.has_solution(GraphPattern(f"GRAPH ?kgG {{ {TRIPLE} }}"))
    except HttpStatusError as error:  # a store without quad support may reject GRAPH
        server_message = error.server_message.lower()
        if error.status in (400, 500) and ("quad" in server_message or "graph" in server_message):
            return False
        raise


def _find_dataset_scopes(client: SparqlClient, *, is_virtuoso: bool) -> list[GraphScope]:
    """Return scopes that together cover all user data of a server with named graphs."""
    published = list_published_graphs(client)
    if is_virtuoso:  # its default graph is the union of all graphs, including the system graphs
        return [_create_named_graph_scope(_find_virtuoso_system_graphs(client) + published)]
    named_graph_scope = _create_named_graph_scope(published)
    if not client.has_solution(GraphPattern(TRIPLE)):
        return [named_graph_scope]
    if published and client.has_solution(GraphPattern(MARKER)):  # the default graph is the union
        return [
            lambda pattern: f"{pattern} . {format_exclusion(pattern, published)}",
            named_graph_scope,
        ]
    return [_scope_to_default_graph, named_graph_scope]


def _unite_scopes(scopes: list[GraphScope]) -> GraphScope:
    return lambda pattern: format_union(scope(pattern) for scope in scopes)


def _list_typings(
    client: SparqlClient, classes: list[str], scope: GraphScope, dataset: str
) -> list[str]:
    """Return each class after each predicate that states its instances."""
    return [
        f"{predicate} {class_iri}"
        for class_iri in classes
        for predicate in find_typing_predicates(client, class_iri, scope, dataset)
    ]


def _find_virtuoso_system_graphs(client: SparqlClient) -> list[str]:
    """Return the fixed system graphs, and those that are named after the configured host."""
    services = GraphPattern(f"GRAPH ?g {{ ?g a <{SERVICE_DESCRIPTION}Service> }}")
    service_graphs = client.list_values(services, "?g")
    webdav_graphs = [graph.removesuffix("sparql") + "DAV/" for graph in service_graphs]
    return _format_iris([*_VIRTUOSO_SYSTEM_GRAPHS, *service_graphs, *webdav_graphs])


def _scope_to_default_graph(pattern: str) -> str:
    return f"{pattern} ."


def _create_named_graph_scope(excluded_graphs: list[str]) -> GraphScope:
    """Return a scope that uses a new graph variable for each pattern."""
    variable_indices = count()

    def scope_to_named_graphs(pattern: str) -> str:
        variable = f"?kgG{next(variable_indices)}"
        exclusion = f"FILTER({variable} NOT IN ({', '.join(excluded_graphs)}))"
        return f"GRAPH {variable} {{ {pattern} }} {exclusion if excluded_graphs else ''}"

    return scope_to_named_graphs


def _build_class_patterns(
    client: SparqlClient, classes: list[str], scopes: list[GraphScope], dataset: str
) -> tuple[list[str], bool]:
    """Return patterns for the instances' descriptions, and whether they match other triples too."""
    scope_to_all = _unite_scopes(scopes)
    typings = _list_typings(client, classes, scope_to_all, dataset)
    patterns = [format_description_pattern(typings, scope_to_all, depth=0)]
    while True:
        next_pattern = format_description_pattern(typings, scope_to_all, depth=len(patterns))
        if not client.has_solution(GraphPattern(next_pattern, dataset)):
            return patterns, False
        if len(patterns) > _MAX_BLANK_NODE_DEPTH:
            return [patterns[0], f"{scope_to_all(TRIPLE)} FILTER(isBlank({SUBJECT}))"], True
        patterns.append(next_pattern)


def _select_reachable_triples(lines: Iterable[bytes]) -> list[bytes]:
    """Return the N-Triples lines whose subject is an IRI or is reachable from one."""
    reachable: list[bytes] = []
    lines_by_blank_node: dict[bytes, list[bytes]] = defaultdict(list)
    for line in lines:
        if line.startswith(b"_:"):
            lines_by_blank_node[line.split(None, 1)[0]].append(line)
        else:
            reachable.append(line)
    for line in reachable:  # breadth-first search: the list is also the queue
        reachable += lines_by_blank_node.pop(line.split(None, 2)[2].rstrip(b". \t\n"), ())
    return reachable
