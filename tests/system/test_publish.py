"""`publish` into Oxigraph and Virtuoso, and later runs on the same endpoints."""

import runpy
import subprocess
import sys
from types import SimpleNamespace
from urllib.parse import urljoin

import pytest
import rdflib
import requests
from requests.auth import HTTPDigestAuth
from support import servers
from support.commands import KGWEAVE_COMMAND, align_links
from support.helpers import PREFIXES, ROOT, SyntheticDataset, X, get_link_pairs, run_cli
from support.people import format_people, generate_people

import kgweave

PEOPLE = generate_people(300)
GRAPHS = {X + prefix: PREFIXES + format_people(prefix, PEOPLE, prefix) for prefix in "ab"}
SAME_AS = "<http://www.w3.org/2002/07/owl#sameAs>"


@pytest.fixture(scope="module", params=["oxigraph", "virtuoso"])
def store(request, tmp_path_factory):
    """The URL for queries, and those that `publish` can take, with credentials."""
    with getattr(servers, f"run_{request.param}")(tmp_path_factory.mktemp("server"), GRAPHS) as url:
        names, base = ["update", "store"], url
        if request.param == "virtuoso":
            names, base = ["sparql-auth", "sparql-graph-crud-auth"], url.replace("//", "//dba:dba@")
        update_url, graph_store_url = (urljoin(base, name) for name in names)
        yield SimpleNamespace(query=url, update=update_url, graph_store=graph_store_url)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """The directories of results with 300 and with 10 links."""
    directory = tmp_path_factory.mktemp("results")
    (directory / "b.ttl").write_text(GRAPHS[X + "b"])
    for count in (300, 10):
        (directory / "a.ttl").write_text(PREFIXES + format_people("a", PEOPLE[:count], "a"))
        align_links(directory / "a.ttl", directory / "b.ttl", output=directory / str(count))
    return directory / "300", directory / "10"


def count_matches(store, graph, pattern=f"?s {SAME_AS} ?o"):
    query = f"SELECT (COUNT(*) AS ?n) {{ GRAPH {f'<{graph}>' if graph else '?g'} {{ {pattern} }} }}"
    return int(
        requests.post(store.query, {"query": query}, headers={"Accept": "text/csv"})
        .text.split()[1]
        .strip('"')
    )


def run_update(store, update):
    auth = HTTPDigestAuth("dba", "dba")
    requests.post(
        store.update.replace("dba:dba@", ""), {"update": update}, auth=auth
    ).raise_for_status()


@pytest.mark.parametrize("service", ["update", "graph_store"])
def test_second_publication_replaces_the_first(store, results, service):
    graph, url = X + service, getattr(store, service)
    for result, link_count in zip(results, (300, 10), strict=True):
        output = run_cli("publish", result, url, "--graph", graph).stdout
        assert count_matches(store, graph) == link_count
        assert count_matches(store, graph, "?s <urn:kgweave:vocab#confidence> ?o") >= link_count
        assert f"counts {count_matches(store, graph, '?s ?p ?o'):,} triples" in output
        assert "dba:dba" not in output


@pytest.fixture(scope="module")
def embedded_result():
    """Each source lacks some edges of the other."""
    dataset = SyntheticDataset(60)
    return kgweave.align(
        *(rdflib.Graph().parse(data=PREFIXES + dataset.generate_view(p)) for p in "ab")
    )


def test_vectors_and_facts_are_published_on_request(store, embedded_result):
    graph = X + "all"
    for _ in range(2):
        publication = kgweave.publish(
            embedded_result, store.update, graph=graph, vectors=True, facts=True
        )
    assert count_matches(store, graph, "?s <urn:kgweave:vocab#vector> ?o") == len(
        embedded_result.embeddings
    )
    facts = '?s ?p ?o FILTER(REGEX(STR(?p), "example/r[0-9]") && REGEX(STR(?s), "^http"))'
    assert count_matches(store, graph, facts) == publication.facts > 0


@pytest.mark.parametrize("triple", [f"<{X}s> <{X}p> 1", f"<{X}s> {SAME_AS} <{X}o>"])
def test_graph_with_other_triples_is_refused(store, results, triple):
    graph = f"{X}mixed{len(triple)}"
    kgweave.publish(results[1], store.update, graph=graph)
    run_update(store, f"INSERT DATA {{ GRAPH <{graph}> {{ {triple} }} }}")
    for target in (graph, X + "a"):
        triple_count = count_matches(store, target, "?s ?p ?o")
        with pytest.raises(kgweave.OutputError, match="did not publish"):
            kgweave.publish(results[0], store.update, graph=target)
        assert count_matches(store, target, "?s ?p ?o") == triple_count


def test_kill_in_mid_upload_leaves_the_earlier_links(store, results):
    graph, inserts = X + "killed", []
    kgweave.publish(results[1], store.update, graph=graph)
    total_count = count_matches(store, None, "?s ?p ?o")

    def forward_until_third_insert(request):
        inserts.extend([request] * request.body.startswith("update=INSERT"))
        if len(inserts) == 3:
            process.kill()
        headers = {name: request.headers[name] for name in ("Accept", "Content-Type")}
        url = store.query if request.query else store.update.replace("dba:dba@", "")
        response = requests.post(
            url, request.body.encode(), headers=headers, auth=HTTPDigestAuth("dba", "dba")
        )
        return (
            response.status_code,
            {"Content-Type": response.headers.get("Content-Type", "")},
            response.content,
        )

    with servers.run_mock_server(forward_until_third_insert) as proxy:
        process = subprocess.Popen(
            [*KGWEAVE_COMMAND, "publish", results[0], proxy.url, "--graph", graph]
        )
        assert process.wait() == -9
    assert count_matches(store, graph) == 10
    assert count_matches(store, None, "?s ?p ?o") > total_count
    kgweave.publish(results[1], store.update, graph=graph)
    assert count_matches(store, None, "?s ?p ?o") == total_count


@pytest.mark.parametrize("selection", ["classes", "query"])
def test_later_run_ignores_the_published_links(store, results, selection):
    kgweave.publish(results[0], store.update, graph=X + "links")
    sources = []
    for prefix in "ab":
        class_iri = f"http://{prefix}.example/Person"
        pattern = f"?s a <{class_iri}> ; ?p ?o"
        named = f"GRAPH ?h {{ ?s a <{class_iri}> }} GRAPH ?g {{ ?s ?p ?o }}"
        query = f"CONSTRUCT {{ ?s ?p ?o }} WHERE {{ {{ {named} }} UNION {{ {pattern} }} }}"
        options = {"classes": [class_iri]} if selection == "classes" else {"query": query}
        sources.append(kgweave.Endpoint(store.query, **options))
    result = align_links(*sources)
    assert get_link_pairs(result) >= {(f"a:e{n}", f"b:e{n}") for n in range(300)}
    assert [source.triples for source in result.run.sources] == [1500, 1500]


def test_nightly_example_publishes_the_updated_links(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["nightly.py", store.update])
    graph = runpy.run_path(str(ROOT / "examples" / "nightly.py"), run_name="__main__")["GRAPH"]
    patterns = (
        f"<https://crm.example/c{n}> {SAME_AS} <https://erp.example/s{700 - n}>" for n in range(7)
    )
    assert [count_matches(store, graph, pattern) for pattern in patterns] == [0, 1, 1, 1, 1, 1, 1]
