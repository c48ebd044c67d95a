"""Downloads from Oxigraph and Virtuoso, with pyoxigraph's in-memory store as the oracle."""

import json

import pyoxigraph as ox
import pytest
from support import servers
from support.documents import format_triples
from support.helpers import PREFIXES, X, format_labels, get_link_pairs, run_cli

import kgweave
from kgweave import Endpoint, SourceError, UsageError
from kgweave.rdf.terms import is_blank
from kgweave.sources.reader import read_graph

NAMES = "Ada Lovelace", "Alan Turing", "Grace Hopper", "Edsger Dijkstra"
GRAPHS = {
    None: ":lonely :in :default .",
    X + "many": "\n".join(
        f":n{n} :next :n{n + 1} . :n{n} :has [ :rank {n} ] ."
        if n < 5100
        else f":n{n} :next :n{n + 1} ."
        for n in range(10_500)
    ),
    X + "zoo": """
        :tom a :Cat ; :weight "4.123456789012"^^xsd:double ;
            :says "miaou \\"é\\" 水 🐈\\n"@fr ; :likes :rex ;
            :born [ :in [ :town "Ulm" ] ] .
        :rex a :Dog ; :tricks ( 1 2 3 4 5 6 7 ) . :fish a :Fish ; :lives [ :in "water" ] .
        :n1 :next :n2 .
    """,
    X + "wikibase": """
        @prefix wdt: <http://www.wikidata.org/prop/direct/> .
        :Q1 wdt:P31 :Q5 ; rdfs:label "Ada" . :Q2 wdt:P279 :Q5 .
        :P7 <http://wikiba.se/ontology#directClaim> :directP7 ; rdfs:label "instance of"@en .
        :Q3 :directP7 :Q6 ; rdfs:label "Ulm" . :Q4 :directP8 :Q6 .
    """,
    X + "a": format_labels("a", *NAMES),
    X + "b": format_labels("b", *NAMES[::-1]),
}
GRAPHS = {graph: PREFIXES + text for graph, text in GRAPHS.items()}


@pytest.fixture(scope="module", params=["oxigraph", "virtuoso"])
def url(request, tmp_path_factory):
    with getattr(servers, f"run_{request.param}")(tmp_path_factory.mktemp("server"), GRAPHS) as url:
        yield url


@pytest.fixture(scope="module")
def store():
    store = ox.Store()
    for text in GRAPHS.values():
        store.load(text, ox.RdfFormat.TURTLE)
    return store


def canonicalize_triples(graph):
    """Return the sorted triples, with each blank node replaced by its outgoing triples."""
    triples = [triple.split(" ", 2) for triple in format_triples(graph)]
    properties_by_subject = {}
    for subject, *predicate_and_object in triples:
        properties_by_subject.setdefault(subject, []).append(predicate_and_object)

    def expand_term(term):
        return (
            str(
                sorted(
                    (predicate, expand_term(value))
                    for predicate, value in properties_by_subject.get(term, ())
                )
            )
            if is_blank(term)
            else term
        )

    return sorted(tuple(map(expand_term, triple)) for triple in triples)


def test_full_download_exceeds_row_limit_and_excludes_system_graphs(url, store):
    fractions = []
    assert canonicalize_triples(
        read_graph(url, on_progress=fractions.append)
    ) == canonicalize_triples(read_graph(store))
    assert fractions[-1] == pytest.approx(1) and 0 < fractions[0] < 0.8


def test_max_triples_applies_to_union_of_graphs(url, store):
    with pytest.raises(SourceError, match="the limit"):
        read_graph(Endpoint(url, max_triples=len(store) - 1))


def test_graph_selection_downloads_only_those_graphs(url):
    expected = read_graph(ox.parse(GRAPHS[X + "zoo"] + GRAPHS[X + "a"], ox.RdfFormat.TURTLE))
    assert canonicalize_triples(
        read_graph(Endpoint(url, graphs=[X + "zoo", X + "a"]))
    ) == canonicalize_triples(expected)
    assert len(read_graph(f"{url}?default-graph-uri={X}a")) == len(NAMES)
    both_graphs = Endpoint(f"{url}?default-graph-uri={X}a", graphs=X + "zoo")
    assert canonicalize_triples(read_graph(both_graphs)) == canonicalize_triples(expected)


def test_floats_are_exact_if_server_hides_its_name_and_system_graph(url):
    def handle_request(request):
        query = request.query.replace("GRAPH <http://www.openlinksw", "GRAPH <http://hidden")
        return servers.forward_request(url, request, query)

    with servers.run_mock_server(handle_request) as proxy:
        graph = read_graph(Endpoint(proxy.url, classes=X + "Cat"))
    assert 4.123456789012 in {float(x.value) for x in graph.literals if "double" in x.datatype}


@pytest.mark.parametrize(
    ("class_name", "instance"), [("Cat", "tom"), ("Dog", "rex"), ("Q5", "Q1"), ("Q6", "Q3")]
)
def test_class_selection_includes_blank_node_descriptions(url, store, class_name, instance):
    expected = read_graph(store.query(f"DESCRIBE <{X}{instance}>"))
    assert canonicalize_triples(
        read_graph(Endpoint(url, classes=X + class_name))
    ) == canonicalize_triples(expected)


@pytest.mark.parametrize(
    "query",
    [
        "CONSTRUCT { ?b :before ?a ; a :Node } FROM :many WHERE { ?a :next ?b } # } the end",
        "construct FROM :zoo where { ?cat a :Cat ; :weight ?w }",
        'CONSTRUCT { ?a :is [ :kind ?k ; :with ?b ; :mark "}#" ] } FROM :zoo '
        "{ ?a a ?k OPTIONAL { ?a :likes ?b } }",
        "CONSTRUCT { ?a :is ?k } FROM :zoo WHERE { ?a a ?k } ORDER BY ?k LIMIT 2",
        "CONSTRUCT { ?a :has [ :weight ?w ; :says ?t ] } FROM :zoo { ?a :weight ?w ; :says ?t }",
        "CONSTRUCT { ?s ?p ?o . ?o :kind ?k } FROM :zoo { ?s a :Cat ; ?p ?o OPTIONAL { ?o a ?k } }",
        "CONSTRUCT { [] :about ?o . ?o ?q ?v } FROM :zoo { ?s :lives ?o . ?o ?q ?v }",
        "CONSTRUCT { ?a :has ?b . ?b :rank ?r ; :then ?c } FROM :many "
        "{ ?a :next ?c OPTIONAL { ?a :has ?b . ?b :rank ?r } }",
        "CONSTRUCT { :zoo :has :cats } FROM :zoo { ?a a :Cat }",
    ],
)
def test_construct_query_matches_local_evaluation(url, query):
    store = ox.Store()
    for graph in (X + "many", X + "zoo"):
        store.load(GRAPHS[graph], ox.RdfFormat.TURTLE, to_graph=ox.NamedNode(graph))
    query = f"PREFIX : <{X}>\n{query}"
    assert canonicalize_triples(read_graph(Endpoint(url, query=query))) == canonicalize_triples(
        read_graph(store.query(query))
    )


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"graphs": X + "typo"}, SourceError, "has no graph"),
        ({"classes": X + "Typo"}, SourceError, "no instance of"),
        ({"max_triples": 1000}, SourceError, r"selection has 20,7\d\d triples.*--graph, --class"),
        ({"query": "CONSTRUCT WHERE { ?s <urn:none> ?o }"}, SourceError, "returned no triples"),
        ({"query": "CONSTRUCT { ?s ?p ?o } WHERE { ?s ?p }"}, SourceError, "responded with 400"),
        (
            {"query": "CONSTRUCT { ?s ?p ?b } { ?s ?p ?o BIND(BNODE() AS ?b) }"},
            UsageError,
            "each time",
        ),
        ({"classes": X + "rex"}, SourceError, r"no instance of.*object of <.*likes>"),
        (
            {
                "query": f"CONSTRUCT {{ ?s ?p ?o, 1, 2 }} FROM <{X}a> {{ ?s ?p ?o }}",
                "max_triples": 5,
            },
            SourceError,
            "selection has 12 triples",
        ),
        ({"query": "DROP ALL"}, UsageError, "must be a SPARQL CONSTRUCT"),
        ({"graphs": f"{X}a> FROM <{X}b"}, UsageError, "valid IRI"),
        ({"classes": f"{X}a\\u003E"}, UsageError, "valid IRI"),
    ],
)
def test_invalid_selection_reports_cause(url, options, error, message):
    with pytest.raises(error, match=message):
        read_graph(Endpoint(url, **options))


def test_align_accepts_two_graphs_of_one_endpoint(url, tmp_path):
    graphs = "--graph", f"1={X}a", "--graph", f"2={X}b"
    result = run_cli("align", url, url, *graphs, "--links-only", "-o", tmp_path / "out")
    assert f"Read {url} (graph <{X}b>): 4 triples" in result.stdout
    assert len((tmp_path / "out" / "links.nt").read_text().splitlines()) == 4
    assert (
        json.loads(run_cli("inspect", url, "--class", X + "Fish", "--json").stdout)["triples"] == 3
    )


def test_align_accepts_endpoint_and_file(url, turtle):
    result = kgweave.align(Endpoint(url, graphs=X + "a"), turtle(GRAPHS[X + "b"]), links_only=True)
    assert get_link_pairs(result) == {(f"a:e{n}", f"b:e{5 - n}") for n in range(1, 5)}
