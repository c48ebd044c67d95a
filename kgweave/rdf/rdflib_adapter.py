"""Convert N-Quads to rdflib's graphs."""

from collections import defaultdict
from typing import Any, cast

import pyoxigraph as ox
import rdflib

from kgweave.errors import UsageError
from kgweave.rdf.terms import STRING


def convert_to_rdflib(n_quads: bytes, *, as_dataset: bool = False) -> rdflib.Graph:
    """Parse `n_quads` into a `Graph` or a `Dataset`, and keep each lexical form.

    rdflib's own parsers would normalize 1 and 01 to one literal.
    """
    blank_nodes: defaultdict[str, rdflib.BNode] = defaultdict(rdflib.BNode)

    def convert_term(term: Any) -> Any:
        if isinstance(term, ox.Triple) or getattr(term, "direction", None):
            raise UsageError(
                "rdflib cannot hold the triple terms or text directions of RDF 1.2; "
                "call save() instead of to_rdflib()"
            )
        if isinstance(term, ox.Literal):
            is_plain = term.language or term.datatype.value == STRING
            datatype = None if is_plain else convert_term(term.datatype)
            return rdflib.Literal(term.value, term.language, datatype, normalize=False)
        if isinstance(term, ox.BlankNode):
            return blank_nodes[term.value]
        return rdflib.URIRef(term.value)

    graph: Any = rdflib.Dataset() if as_dataset else rdflib.Graph()
    for *triple, graph_name in ox.parse(n_quads, ox.RdfFormat.N_QUADS, lenient=True):
        terms = triple if isinstance(graph_name, ox.DefaultGraph) else [*triple, graph_name]
        graph.add(tuple(map(convert_term, terms)))
    return cast(rdflib.Graph, graph)
