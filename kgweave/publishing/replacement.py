"""Replace the content of a named graph in one step, and only if kgweave wrote it."""

import secrets
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from kgweave.errors import KgweaveError, OutputError
from kgweave.publishing.store import Store
from kgweave.rdf.vocabulary import KGWEAVE, OWL, RDF, TYPE, VOID, XSD
from kgweave.remote.publications import MARKER, OWN_IRI_PREFIX, PUBLICATION, list_published_graphs
from kgweave.remote.queries import OBJECT, PREDICATE, SUBJECT, TRIPLE, GraphPattern
from kgweave.runtime.progress import ProgressCallback
from kgweave.utils.hashing import hash_texts

_DECLARED_TYPES = ", ".join(
    f"<{OWL}{name}>" for name in ("Class", "ObjectProperty", "DatatypeProperty")
)


def replace_graph(
    store: Store,
    graph: str,
    lines: Iterable[bytes],
    command: str,
    expected_count: int,
    on_progress: ProgressCallback,
) -> int:
    """Upload to a staging graph, count it, and move it onto `graph`. Return the triple count.

    Args:
        store: The triple store.
        graph: The IRI of the named graph.
        lines: Distinct N-Triples lines without blank nodes.
        command: That of the result.
        expected_count: About how many `lines` there are, for `on_progress`.
        on_progress: Receives the uploaded fraction.

    Raises:
        OutputError: The graph holds other data, or the store lost some triples.
    """
    _check_ownership(store, graph, command)
    prefix = f"{OWN_IRI_PREFIX}staging:{int(hash_texts([graph])[0]) % (1 << 64):016x}:"
    staging = prefix + secrets.token_hex(8)
    store.run_update(f"INSERT DATA {{ GRAPH <{staging}> {{ {MARKER} }} }}")
    try:
        for leftover in list_published_graphs(store.queries):
            if leftover.startswith(f"<{prefix}") and leftover != f"<{staging}>":
                store.run_update(f"DROP SILENT GRAPH {leftover}")
        remaining, triple_count = iter(lines), 1
        while batch := list(islice(remaining, store.batch_size)):
            store.insert_triples(staging, batch)
            triple_count += len(batch)
            on_progress(min(triple_count / max(expected_count, 1), 1))
        triple_count += 3
        description = {
            f"{VOID}triples": f'"{triple_count}"^^<{XSD}integer>',
            f"{KGWEAVE}command": f'"{command}"',
            f"{KGWEAVE}upload": f"<{staging}>",
        }
        store.insert_triples(
            staging, [f"<{PUBLICATION}> <{p}> {o} .\n".encode() for p, o in description.items()]
        )
        if (actual_count := _count_triples(store, staging)) != triple_count:
            raise OutputError(
                f"the store kept {actual_count:,} of {triple_count:,} triples, "
                f"so <{graph}> was left as it was"
            )
        _check_ownership(store, graph, command)  # the upload may have taken long
    except (KgweaveError, KeyboardInterrupt):
        with suppress(KgweaveError):
            store.run_update_once(f"DROP SILENT GRAPH <{staging}>")
        raise
    # A second MOVE would replace the graph with the staging graph that the first one emptied.
    failure = store.run_update_once(f"MOVE GRAPH <{staging}> TO GRAPH <{graph}>")
    is_moved = store.queries.has_solution(
        _build_pattern(graph, f"<{PUBLICATION}> <{KGWEAVE}upload> <{staging}>")
    )
    if not is_moved or (actual_count := _count_triples(store, graph)) != triple_count:
        cause = failure or (
            f"it has {actual_count:,} of {triple_count:,} triples"
            if is_moved
            else "it is unchanged"
        )
        raise OutputError(f"the replacement of <{graph}> is not confirmed: {cause}; publish again")
    return triple_count


def _check_ownership(store: Store, graph: str, command: str) -> None:
    if not (triple_count := _count_triples(store, graph)):
        return
    description = {
        name: store.queries.list_values(
            _build_pattern(graph, f"<{PUBLICATION}> <{iri}> ?kgV"), "?kgV"
        )
        for name, iri in (("count", VOID + "triples"), ("command", KGWEAVE + "command"))
    }
    statement = (
        f"?kgT <{RDF}subject> {SUBJECT} ; <{RDF}predicate> {PREDICATE} ; <{RDF}object> {OBJECT}"
    )
    foreign = (
        f'{TRIPLE} FILTER(isBlank({SUBJECT}) || !STRSTARTS(STR({SUBJECT}), "{OWN_IRI_PREFIX}")) '
        f"FILTER({PREDICATE} != <{KGWEAVE}vector>) "
        f"FILTER(!({PREDICATE} = <{TYPE}> && {OBJECT} IN ({_DECLARED_TYPES}))) "
        f"FILTER NOT EXISTS {{ {statement} }}"
    )
    has_surplus = triple_count > max(
        map(int, filter(str.isdecimal, description["count"])), default=0
    )
    if has_surplus or store.queries.has_solution(_build_pattern(graph, foreign)):
        raise OutputError(
            f"<{graph}> holds triples that kgweave did not publish, and would lose them; "
            "choose another graph"
        )
    if command == "link" and description["command"] != [command]:
        raise OutputError(
            f"<{graph}> holds the links of a whole run, and a result of link has only those "
            "of its records; choose another graph"
        )


def _count_triples(store: Store, graph: str) -> int:
    return store.queries.count_solutions(_build_pattern(graph, TRIPLE))


def _build_pattern(graph: str, text: str) -> GraphPattern:
    return GraphPattern(text, f"FROM <{graph}>")
