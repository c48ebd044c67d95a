"""Build SPARQL graph patterns whose solutions are the triples to download."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kgweave.errors import UsageError
from kgweave.rdf.iris import is_iri, strip_brackets
from kgweave.rdf.vocabulary import XSD

SUBJECT, PREDICATE, OBJECT = "?kgS", "?kgP", "?kgO"
TRIPLE = f"{SUBJECT} {PREDICATE} {OBJECT}"
DIRECT_CLAIM = "<http://wikiba.se/ontology#directClaim>"
"""Links a property entity of a Wikibase to the predicate of its direct statements."""
FLOAT_DATATYPES = f"(<{XSD}double>, <{XSD}float>)"

GraphScope = Callable[[str], str]
"""Wraps a triple pattern so that it matches in the graphs that contain the data."""


@dataclass(frozen=True)
class GraphPattern:
    """The content of a WHERE clause, with the other clauses that its queries require."""

    text: str
    dataset: str = ""
    """The FROM and FROM NAMED clauses."""
    prologue: str = ""
    """The PREFIX and BASE declarations."""
    count_expression: str = "*"
    """The argument of COUNT."""

    def add_filter(self, condition: str) -> "GraphPattern":
        """Return a copy that has only the solutions that satisfy `condition`."""
        return replace(self, text=f"{self.text} FILTER({condition})")

    def select_distinct(
        self, variables: Sequence[str], *, is_sorted: bool = False
    ) -> "GraphPattern":
        """Return a subquery with one solution per distinct value of `variables`.

        Virtuoso sorts past its row limit only in a subquery.
        """
        projection = " ".join(variables)
        modifier = f"ORDER BY {projection}" if is_sorted else ""
        subquery = f"SELECT DISTINCT {projection} WHERE {{ {self.text} }} {modifier}"
        # If Virtuoso can prove that nothing matches, DISTINCT returns one row without bindings.
        return replace(self, text=f"{{ {subquery} }}", count_expression=variables[0])

    def select_blank_nodes(self, variables: Sequence[str]) -> "GraphPattern":
        """Return a pattern with one solution per distinct blank node in any of `variables`."""
        branches = format_union(
            f"{self.text} FILTER(isBlank({variable})) BIND({variable} AS ?kgB)"
            for variable in variables
        )
        return replace(self, text=branches).select_distinct(["?kgB"])

    def build_query(self, query_form: str, modifier: str = "") -> str:
        """Return a complete query, such as for the `query_form` "SELECT *"."""
        return f"{self.prologue}\n{query_form} {self.dataset} WHERE {{ {self.text} }} {modifier}"


def format_iri(text: str) -> str:
    """Return the IRI `text` in angle brackets, or raise `UsageError` if it is invalid.

    This prevents query injection: a valid IRI contains neither `>` nor a backslash.
    """
    if not isinstance(text, str) or not is_iri(iri := strip_brackets(text)):
        raise UsageError(f"{text!r} is not an absolute, valid IRI")
    return f"<{iri}>"


def format_union(patterns: Iterable[str]) -> str:
    return " UNION ".join(f"{{ {pattern} }}" for pattern in patterns)


def format_description_pattern(typings: list[str], scope: GraphScope, depth: int) -> str:
    """Return a pattern for the triples of the nodes `depth` blank nodes away from an instance.

    Each of `typings` is a predicate followed by a class.
    """
    nodes = [*(f"?kgN{step}" for step in range(depth)), SUBJECT]
    clauses = [format_union(scope(f"{nodes[0]} {typing}") for typing in typings)]
    for step in range(depth):
        edge = scope(f"{nodes[step]} ?kgE{step} {nodes[step + 1]}")
        clauses.append(f"{edge} FILTER(isBlank({nodes[step + 1]}))")
    return " ".join([*clauses, scope(TRIPLE)])


def shorten_float(lexical_form: str, datatype: str) -> str:
    """Virtuoso writes an `xsd:float` as text with the digits of a double. Remove the extra ones."""
    if datatype == XSD + "float" and np.isfinite(value := np.float32(lexical_form)):
        return str(value)
    return lexical_form
