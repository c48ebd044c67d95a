"""A dictionary-encoded RDF graph."""

from __future__ import annotations

import sys
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress, islice
from operator import ne
from typing import Any, TypeVar

import numpy as np

from kgweave.rdf.diagnostics import Diagnostic
from kgweave.rdf.literal_table import LiteralTable
from kgweave.rdf.terms import Literal, TripleTerm, is_blank
from kgweave.rdf.vocabulary import TYPE
from kgweave.utils.arrays import IntArray, sort_unique_rows

T = TypeVar("T", str, Literal)


@dataclass(frozen=True, eq=False)
class Graph:
    """Sorted distinct triples over sorted terms, so that the order of the input has no effect."""

    name: str
    terms: Sequence[str]
    """IRIs, and blank nodes as `_:label`. A term ID is an index into them."""
    literals: LiteralTable
    edges: IntArray
    """Shape (n, 3): the term IDs of subject, predicate and object."""
    attributes: IntArray
    """Shape (m, 3): the term IDs of subject and predicate, and an index into `literals`."""
    triple_terms: dict[str, TripleTerm] = field(default_factory=dict)
    """RDF 1.2 triple terms, by the blank node that represents each in `terms`."""
    prefixes: dict[str, str] = field(default_factory=dict)
    """The namespace of each prefix that the source declares."""
    diagnostics: list[Diagnostic] = field(default_factory=list)
    path: str = ""
    """The absolute path of the file or directory. Empty for other sources."""
    sha256: str = ""
    base: str = ""
    """The IRI against which its relative IRIs and its IDs were resolved."""
    columns: list[str] = field(default_factory=list)
    """For a table, the IRIs of its columns."""
    row_numbers: IntArray = field(default_factory=lambda: np.zeros(0, np.int32))
    """For one table, by term ID: the number of the term's row, from 1, or else 0."""

    @classmethod
    def from_rows(
        cls,
        name: str,
        terms: Sequence[str],
        literals: Sequence[Literal],
        edges: Any,
        attributes: Any,
    ) -> Graph:
        """Build a graph from terms, literals and rows that may be unsorted and may repeat."""
        (terms, term_ids), (literals, literal_ids) = _encode_values(terms), _encode_values(literals)
        edges, attributes = (
            np.asarray(rows, dtype=np.int32).reshape(-1, 3) for rows in (edges, attributes)
        )
        attributes = np.column_stack([term_ids[attributes[:, :2]], literal_ids[attributes[:, 2]]])
        edges, attributes = sort_unique_rows(term_ids[edges]), sort_unique_rows(attributes)
        return cls(name, terms, LiteralTable.from_literals(literals), edges, attributes)

    @classmethod
    def from_iri_triples(cls, name: str, triples: Iterable[tuple[str, str, str]]) -> Graph:
        terms = [term for triple in triples for term in triple]
        return cls.from_rows(name, terms, [], range(len(terms)), [])

    @classmethod
    def union(cls, name: str, graphs: Sequence[Graph], distinct_blanks: bool = True) -> Graph:
        """Combine `graphs`. With `distinct_blanks`, no two of them share a blank node."""
        if distinct_blanks:
            graphs = [graph.relabel_blank_nodes(index) for index, graph in enumerate(graphs)]
        terms: list[str] = []
        literals: list[Literal] = []
        edges, attributes = [], []
        for graph in graphs:
            edges.append(graph.edges + len(terms))
            attributes.append(graph.attributes + np.array([len(terms), len(terms), len(literals)]))
            terms += graph.terms
            literals += graph.literals
        return replace(
            cls.from_rows(name, terms, literals, np.vstack(edges), np.vstack(attributes)),
            triple_terms={
                label: triple for graph in graphs for label, triple in graph.triple_terms.items()
            },
            prefixes=merge_prefixes(graphs),
            columns=[iri for graph in graphs for iri in graph.columns],
        )

    def relabel_blank_nodes(self, graph_index: int) -> Graph:
        """Return a copy whose blank node labels are unique to `graph_index`."""
        return self.rename_terms(
            lambda term: scope_blank_node(graph_index, term) if is_blank(term) else term
        )

    def rename_terms(self, rename: Callable[[str], str]) -> Graph:
        """Return a copy with `rename` applied to each IRI and blank node. Names may collide."""
        terms, term_ids = _encode_values(list(map(rename, self.terms)))
        attributes = np.column_stack([term_ids[self.attributes[:, :2]], self.attributes[:, 2]])
        return replace(
            self,
            terms=terms,
            row_numbers=self.row_numbers[:0],
            edges=sort_unique_rows(term_ids[self.edges]),
            attributes=sort_unique_rows(attributes),
            triple_terms=self.rename_triple_terms(rename),
        )

    def rename_triple_terms(self, rename: Callable[[str], str]) -> dict[str, TripleTerm]:
        def rename_nested(term: Any) -> Any:
            if type(term) is tuple:
                return tuple(map(rename_nested, term))
            return rename(term) if isinstance(term, str) else term

        return {rename(label): rename_nested(triple) for label, triple in self.triple_terms.items()}

    def __len__(self) -> int:
        return len(self.edges) + len(self.attributes)

    @cached_property
    def term_ids(self) -> dict[str, int]:
        """For many look-ups. `find_term_id` needs no index."""
        return {term: term_id for term_id, term in enumerate(self.terms)}

    def find_term_id(self, term: str) -> int:
        """Return the ID of `term`, or -1 if it is absent."""
        index = bisect_left(self.terms, term)
        return index if index < len(self.terms) and self.terms[index] == term else -1

    def find_prefix_range(self, prefix: str) -> slice:
        """Return the IDs of the terms that start with `prefix`."""
        start = bisect_left(self.terms, prefix)
        return slice(start, bisect_left(self.terms, prefix + chr(sys.maxunicode), start))

    def get_edges(self, predicate: str) -> IntArray:
        """Return the subject and object IDs of the edges with `predicate`, shape (n, 2)."""
        if (predicate_id := self.find_term_id(predicate)) < 0:
            return self.edges[:0, ::2]
        return self.edges[self.edges[:, 1] == predicate_id][:, ::2]

    def get_term_pairs(self, *predicates: str) -> list[tuple[str, str]]:
        """Return the subject and object of each edge with one of `predicates`."""
        return [
            (self.terms[subject], self.terms[target])
            for predicate in predicates
            for subject, target in self.get_edges(predicate).tolist()
        ]

    def get_iri_pairs(self, *predicates: str) -> list[tuple[str, str]]:
        """Like `get_term_pairs`, without the pairs that have a blank node."""
        return [pair for pair in self.get_term_pairs(*predicates) if not any(map(is_blank, pair))]

    def get_instances(self, class_iri: str) -> list[str]:
        """Return the terms whose stated `rdf:type` is `class_iri`."""
        edges = self.get_edges(TYPE)
        subjects = edges[edges[:, 1] == self.find_term_id(class_iri), 0]
        return [self.terms[subject] for subject in subjects]


def scope_blank_node(graph_index: int, label: str) -> str:
    """Return a label that no blank node of another graph gets."""
    return f"_:g{graph_index}n{label[2:]}"


def merge_prefixes(graphs: Iterable[Graph]) -> dict[str, str]:
    """Return the prefixes of all `graphs`. A later declaration overrides an earlier one."""
    return {prefix: namespace for graph in graphs for prefix, namespace in graph.prefixes.items()}


def _encode_values(values: Sequence[T]) -> tuple[list[T], IntArray]:
    """Return the sorted distinct values, and the index of each of `values` among them."""
    # Strings compare several times faster than tuples.
    keys = values if not values or isinstance(values[0], str) else list(map("\0".join, values))
    order = sorted(range(len(values)), key=keys.__getitem__)
    del keys
    sorted_values: list[Any] = list(map(values.__getitem__, order))
    is_first = [True, *map(ne, sorted_values, islice(sorted_values, 1, None))][: len(values)]
    value_ids = np.empty(len(values), dtype=np.int32)
    value_ids[order] = np.cumsum(is_first) - 1
    return list(compress(sorted_values, is_first)), value_ids
