"""Graphs and datasets in the RDF syntaxes."""

import io
from collections.abc import Iterator, Mapping
from typing import IO

import pyoxigraph as ox

from kgweave.rdf.graph import Graph
from kgweave.rdf.graph_columns import format_lines
from kgweave.rdf.vocabulary import STANDARD_PREFIXES
from kgweave.sources.streams import BlockStream

GRAPH_FORMATS = {
    ".ttl": ox.RdfFormat.TURTLE,
    ".nt": ox.RdfFormat.N_TRIPLES,
    ".trig": ox.RdfFormat.TRIG,
    ".nq": ox.RdfFormat.N_QUADS,
    ".jsonld": ox.RdfFormat.JSON_LD,
}


def format_n_quads(graphs: Mapping[str | None, Graph]) -> Iterator[bytes]:
    """Yield blocks of N-Quads. The key of the default graph is None."""
    for graph_iri, graph in graphs.items():
        for lines in format_lines(graph, f" <{graph_iri}> .\n" if graph_iri else " .\n"):
            yield lines.data.tobytes()


def write_graphs(
    stream: IO[bytes],
    graphs: Mapping[str | None, Graph],
    rdf_format: ox.RdfFormat,
    prefixes: dict[str, str],
) -> None:
    if rdf_format in (ox.RdfFormat.N_TRIPLES, ox.RdfFormat.N_QUADS):
        stream.writelines(format_n_quads(graphs))
        return
    valid_prefixes = {
        prefix: namespace
        for prefix, namespace in (STANDARD_PREFIXES | prefixes).items()
        if namespace and _is_turtle_prefix(prefix, namespace)
    }
    n_quads = io.BufferedReader(BlockStream(format_n_quads(graphs)))
    quads = ox.parse(n_quads, ox.RdfFormat.N_QUADS, lenient=True)
    ox.serialize(quads, stream, rdf_format, prefixes=valid_prefixes)


def _is_turtle_prefix(prefix: str, namespace: str) -> bool:
    """XML and JSON-LD allow prefixes and namespaces that Turtle does not."""
    try:
        list(ox.parse(f"@prefix {prefix}: <{namespace}> .", ox.RdfFormat.TURTLE))
    except SyntaxError:
        return False
    return True
