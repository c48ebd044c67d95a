"""RDF documents that the tests of `kgweave.sources` share."""

import rdflib

from kgweave.rdf.graph_columns import format_lines
from kgweave.sources.reader import read_graph
from support.helpers import PREFIXES

OTTER_TURTLE = (
    PREFIXES
    + """
    :otter a :Animal ; :eats :trout, :crab ; :legs 4 ;
        rdfs:label "Otter"@en, "Loutre d'Europe"@fr, "水獺"@zh ; :note "two\\nlines \\"quoted\\"" .
    """
)
RDF_XML_START = (
    b'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="urn:x:">\n'
)
CHAIN_TURTLE = PREFIXES + "".join(
    f":n{n} :next :n{n + 1} ; :has [ :rank {n} ] ." for n in range(30)
)
CHAIN_TRIPLE_COUNT = 90
CAT_TURTLE = PREFIXES + ':tom a :Cat ; :name "Tom"@en, "nan" ; :legs 4 ; :born [ :in :ulm ] .'


def parse_rdflib_graph(text=CAT_TURTLE):
    return rdflib.Graph().parse(data=text)


def read_triple_strings(source):
    return set(format_triples(read_graph(source)))


def format_triples(graph):
    """Return each triple in N-Triples syntax, without the final dot."""
    return [line for lines in format_lines(graph, "") for line in lines]
