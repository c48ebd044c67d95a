"""A graph in flat arrays, which takes a fraction of the memory and loads without decoding."""

from dataclasses import dataclass
from typing import Self

from kgweave.rdf.graph import Graph
from kgweave.rdf.literal_table import LiteralTable
from kgweave.rdf.terms import Literal, TripleTerm
from kgweave.utils.arrays import IntArray
from kgweave.utils.packed_strings import PackedStrings


@dataclass(frozen=True, eq=False)
class PackedGraph:
    """The triples of a `Graph`, with the same term and literal IDs."""

    terms: PackedStrings
    lexical_forms: PackedStrings
    literal_type_ids: IntArray
    """For each literal, an index into `literal_types`."""
    literal_types: list[tuple[str, str]]
    """Each distinct combination of datatype and language."""
    edges: IntArray
    attributes: IntArray
    triple_terms: dict[str, TripleTerm]
    row_numbers: IntArray

    @classmethod
    def from_graph(cls, graph: Graph) -> Self:
        return cls(
            terms=PackedStrings.from_strings(graph.terms),
            lexical_forms=PackedStrings.from_strings(graph.literals.values),
            literal_type_ids=graph.literals.type_ids,
            literal_types=graph.literals.types,
            row_numbers=graph.row_numbers,
            edges=graph.edges,
            attributes=graph.attributes,
            triple_terms=graph.triple_terms,
        )

    def get_literal(self, literal_id: int) -> Literal:
        literal_type = self.literal_types[self.literal_type_ids[literal_id]]
        return Literal(self.lexical_forms[literal_id], *literal_type)

    def to_graph(self, name: str) -> Graph:
        literals = LiteralTable(self.lexical_forms, self.literal_type_ids, self.literal_types)
        return Graph(name, self.terms, literals, self.edges, self.attributes, self.triple_terms)
