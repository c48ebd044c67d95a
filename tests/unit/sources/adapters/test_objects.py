import io

import networkx as nx
import numpy as np
import pandas
import pyoxigraph as ox
import pytest
import rdflib
from pykeen.triples import TriplesFactory
from rdflib.compare import isomorphic
from rdflib.extras.external_graph_libs import (
    rdflib_to_networkx_digraph,
    rdflib_to_networkx_multidigraph,
)
from support.documents import CAT_TURTLE, parse_rdflib_graph, read_triple_strings

from kgweave import Triples
from kgweave.sources.reader import read_graph


def create_rdflib_dataset():
    dataset = rdflib.Dataset()
    for index, triple in enumerate(parse_rdflib_graph()):
        dataset.graph(rdflib.URIRef(f"urn:g{index}")).add(triple)
    return dataset


def create_oxigraph_store():
    store = ox.Store()
    store.load(CAT_TURTLE, ox.RdfFormat.TURTLE, to_graph=ox.NamedNode("urn:g"))
    return store


@pytest.mark.parametrize(
    "create_source",
    [
        parse_rdflib_graph,
        create_rdflib_dataset,
        create_oxigraph_store,
        lambda: ox.parse(CAT_TURTLE, ox.RdfFormat.TURTLE),
        lambda: (triple for triple in parse_rdflib_graph()),
        lambda: parse_rdflib_graph().query("CONSTRUCT WHERE { ?s ?p ?o }"),
        lambda: pandas.DataFrame(list(parse_rdflib_graph()), dtype=object),
        lambda: pandas.DataFrame(
            [row[::-1] for row in parse_rdflib_graph()], columns=["O", "P", "S"], dtype=object
        ),
        lambda: rdflib_to_networkx_multidigraph(parse_rdflib_graph()),
        lambda: rdflib_to_networkx_digraph(parse_rdflib_graph()),
        lambda: io.StringIO(CAT_TURTLE),
        lambda: io.BytesIO(CAT_TURTLE.encode()),
    ],
)
def test_library_objects_give_isomorphic_graphs(create_source):
    text = "".join(f"{triple} .\n" for triple in read_triple_strings(create_source()))
    assert isomorphic(rdflib.Graph().parse(data=text, format="nt"), parse_rdflib_graph())


def test_pykeen_and_networkx_edge_labels_become_nodes():
    factory = TriplesFactory.from_labeled_triples(
        np.array([["uk", "ally", "usa"]]), create_inverse_triples=True
    )
    assert read_triple_strings(Triples(factory, base="urn:")) == {"<urn:uk> <urn:ally> <urn:usa>"}
    networkx_graph = nx.Graph([(1, 2, {"relation": "road", "km": 7})])
    networkx_graph.add_node(1, name="Ulm")
    assert read_triple_strings(Triples(networkx_graph, base="urn:")) == {
        "<urn:1> <urn:road> <urn:2>",
        "<urn:2> <urn:road> <urn:1>",
        '<urn:1> <urn:name> "Ulm"',
    }
    assert "1 attribute that no triple can hold: 'km'" in str(
        *read_graph(networkx_graph).diagnostics
    )


@pytest.mark.parametrize(
    "source",
    [
        pandas.DataFrame({"source": [1, 2], "target": [2, 1], "type": ["to", "to"]}),
        pandas.DataFrame([(1, "to", 2), (2, "to", 1)]).itertuples(),
        pandas.DataFrame([(1, "to", 2), (2, "to", 1)]).to_records(index=False),
    ],
)
def test_pandas_integer_ids_become_nodes(source):
    assert read_triple_strings(Triples(source, base="urn:")) == {
        "<urn:1> <urn:to> <urn:2>",
        "<urn:2> <urn:to> <urn:1>",
    }
