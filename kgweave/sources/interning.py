"""Dictionary-encode a stream of pyoxigraph statements as a `Graph`."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from itertools import count
from typing import Any

import pyoxigraph as ox

from kgweave.rdf.graph import Graph
from kgweave.rdf.terms import STRING, Literal
from kgweave.sources.repair import TermRepairer

Statement = ox.Quad | ox.Triple

EMPTY_LANGUAGE_TAG = "x-kgweave"
"""The placeholder for xml:lang="", which pyoxigraph would treat as a language tag."""


def intern_statements(
    name: str, statements: Iterable[Statement], repairer: TermRepairer | None = None
) -> Graph:
    """Return the union of the default graph and all named graphs of `statements`.

    Pass a `repairer` if the parser did not validate the terms. It sees each distinct term once.
    """
    return intern_and_count(name, statements, repairer)[0]


def intern_and_count(
    name: str, statements: Iterable[Statement], repairer: TermRepairer | None
) -> tuple[Graph, int]:
    """Like `intern`, but also return the number of statements, including duplicates."""
    nodes, literals, edges, attributes = _assign_term_ids(statements)
    repair_iri = repairer.repair_iri if repairer else str
    repair_language_tag = repairer.repair_language_tag if repairer else str
    # The parser gives anonymous nodes random labels, which would make runs nondeterministic.
    blank_labels: dict[Any, str] = defaultdict(map("_:{}".format, count()).__next__)
    triple_terms = {}
    create_tuple = tuple.__new__  # faster than the constructor of a named tuple

    @cache
    def convert_literal_type(
        datatype: ox.NamedNode, language: str | None, direction: Any
    ) -> tuple[str, str]:
        if language and language != EMPTY_LANGUAGE_TAG:
            language = repair_language_tag(language)
        return format_literal_type(repair_iri(datatype.value), language, direction)

    def convert_literal(term: ox.Literal) -> Literal:
        return create_tuple(
            Literal,
            (term.value, *convert_literal_type(term.datatype, term.language, term.direction)),
        )

    def convert_nested_term(term: Any) -> Any:
        if type(term) is ox.Triple:
            return tuple(map(convert_nested_term, term))
        return convert_literal(term) if type(term) is ox.Literal else convert_node(term)

    def convert_node(term: Any) -> str:
        if type(term) is ox.NamedNode:
            return repair_iri(term.value)
        if type(term) is ox.Triple:
            triple_terms[blank_labels[term]] = convert_nested_term(term)
        return blank_labels[term]

    # Converting in place frees each pyoxigraph term as soon as its replacement exists.
    for terms, convert_term in ((nodes, convert_node), (literals, convert_literal)):
        for index, term in enumerate(terms):
            terms[index] = convert_term(term)
    graph = Graph.from_rows(name, nodes, literals, edges, attributes)
    return replace(graph, triple_terms=triple_terms), (len(edges) + len(attributes)) // 3


def format_literal_type(datatype: str, language: str | None, direction: Any) -> tuple[str, str]:
    """Return the last two fields of a `Literal`, from those of pyoxigraph's."""
    if language in ("", EMPTY_LANGUAGE_TAG):
        return STRING, ""
    return datatype, f"{language}--{direction.value}" if direction else language or ""


def _assign_term_ids(
    statements: Iterable[Statement],
) -> "tuple[list[Any], list[Any], array[int], array[int]]":
    """Return the distinct nodes and literals, and the flattened ID rows of edges and attributes."""
    node_ids: dict[Any, int] = defaultdict(count().__next__)
    literal_ids: dict[Any, int] = defaultdict(count().__next__)
    edges, attributes, literal_type = array("i"), array("i"), ox.Literal
    add_edge, add_attribute = edges.fromlist, attributes.fromlist
    previous_subject, subject_id = None, 0
    for statement in statements:
        if (subject := statement.subject) != previous_subject:  # most files are grouped by subject
            previous_subject, subject_id = subject, node_ids[subject]
        target = statement.object
        if type(target) is literal_type:
            add_attribute([subject_id, node_ids[statement.predicate], literal_ids[target]])
        else:
            add_edge([subject_id, node_ids[statement.predicate], node_ids[target]])
    return list(node_ids), list(literal_ids), edges, attributes
