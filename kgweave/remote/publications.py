"""Recognize the graphs that `publish` wrote, so that a download does not take them for data."""

from collections.abc import Iterable, Iterator

from kgweave.rdf.vocabulary import KGWEAVE
from kgweave.remote.queries import PREDICATE, SUBJECT, TRIPLE, GraphPattern, format_iri
from kgweave.remote.sparql_client import SparqlClient

OWN_IRI_PREFIX = "urn:kgweave:"
PUBLICATION = OWN_IRI_PREFIX + "publication"
"""The subject of the triples that describe a published graph from within."""
MARKER = f"<{PUBLICATION}> a <{KGWEAVE}Publication>"


def list_published_graphs(client: SparqlClient) -> list[str]:
    """Return their bracketed IRIs, with those of unfinished uploads."""
    return sorted(
        map(format_iri, client.list_values(GraphPattern(f"GRAPH ?g {{ {MARKER} }}"), "?g"))
    )


def format_exclusion(pattern: str, graphs: Iterable[str]) -> str:
    """Return filters that reject the triple `pattern` if one of the bracketed `graphs` has it."""
    return " ".join(f"FILTER NOT EXISTS {{ GRAPH {graph} {{ {pattern} }} }}" for graph in graphs)


def drop_published_lines(lines: Iterable[bytes], published: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the N-Triples `lines` that are neither `published` nor about kgweave's own nodes."""
    excluded, prefix = set(map(_split_line, published)), f"<{OWN_IRI_PREFIX}".encode()
    for line in lines:
        terms = _split_line(line)
        if terms not in excluded and not any(term.startswith(prefix) for term in terms[:2]):
            yield line


def build_assertion_pattern(graphs: Iterable[str]) -> GraphPattern:
    """Return a pattern for the links and facts in the bracketed `graphs`."""
    pattern = GraphPattern(TRIPLE, " ".join(f"FROM {graph}" for graph in graphs))
    conditions = (f'!STRSTARTS(STR({term}), "{OWN_IRI_PREFIX}")' for term in (SUBJECT, PREDICATE))
    return pattern.add_filter(" && ".join(conditions))


def _split_line(line: bytes) -> tuple[bytes, ...]:
    return tuple(line.rstrip(b". \t\n").split(None, 2))
