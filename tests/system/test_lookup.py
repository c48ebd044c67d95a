"""`lookup` against Oxigraph and Virtuoso, with a run on the whole store as the oracle."""

import pytest
from support import servers
from support.commands import align_links
from support.helpers import PREFIXES, get_link_pairs, run_cli, select_individuals
from support.people import format_person, generate_people

import kgweave
from kgweave.remote import http_client, lookup
from kgweave.remote.queries import OBJECT

PEOPLE = generate_people(1500)
QUOTED_NAME = r"Ann \"Q\" O'Neil } #"
STORE = PREFIXES + "".join(
    f'b:e{n} a b:Person ; rdfs:label "{QUOTED_NAME if n == 1 else p["name"]}"@en ; '
    f'b:code "K{n * 7919 % 10007}-{n % 7}X" ; b:born "{p["birthDate"]}" ; '
    f'b:home [ b:street "{p["street"]}" ] .\n'
    for n, p in enumerate(PEOPLE)
)


@pytest.fixture(scope="module", params=["oxigraph", "virtuoso"])
def url(request, tmp_path_factory):
    with getattr(servers, f"run_{request.param}")(
        tmp_path_factory.mktemp("server"), {None: STORE}
    ) as url:
        yield url


@pytest.fixture
def local_path(turtle):
    """e0 has a typo in its name, so only its code finds it. e1 has only its name."""
    people = [p | {"code": f"K{n * 7919 % 10007}-{n % 7}X"} for n, p in enumerate(PEOPLE[:40])]
    people[0]["name"] += "x"
    people[1] |= {"name": QUOTED_NAME, "code": None}
    return turtle("".join(format_person(f"a:e{n}", p, "a") for n, p in enumerate(people)))


def test_lookup_finds_the_links_of_a_whole_download(url, local_path, turtle, caplog):
    result = align_links(local_path, url, lookup=True)
    expected = select_individuals(get_link_pairs(align_links(local_path, turtle(STORE))))
    assert select_individuals(get_link_pairs(result)) == expected
    assert len(expected) == 40
    assert result.run.sources[1].triples == 40 * 6
    assert "of the local sources to http://127.0.0.1" in caplog.text


def test_refusal_of_a_large_endpoint_names_the_option(url, local_path, tmp_path):
    result = run_cli("align", local_path, url, "--max-triples", 100, "-o", tmp_path / "out")
    assert (result.exit_code, "--lookup" in result.stderr) == (1, True)


def test_lookup_waits_for_a_rate_limit_and_resumes(url, local_path, tmp_path, monkeypatch):
    delays, options = [], {"lookup": True, "output": tmp_path / "out"}
    monkeypatch.setattr(http_client, "sleep", delays.append)
    monkeypatch.setattr(lookup, "BATCH_SIZE", 30)
    failures = iter([(429, {"Retry-After": "7"}, b""), (403, {}, b"")])

    def fail_on_descriptions(request):
        failure = next(failures, None) if "VALUES ?kgN" in request.query else None
        return failure or servers.forward_request(url, request)

    def count_searches():
        return sum(f"VALUES {OBJECT}" in request.query for request in proxy.requests)

    with servers.run_mock_server(fail_on_descriptions) as proxy:
        with pytest.raises(kgweave.SourceError, match="403"):
            align_links(local_path, proxy.url, **options)
        search_count = count_searches()
        result = align_links(local_path, proxy.url, **options)
    assert (delays, len(select_individuals(get_link_pairs(result)))) == ([7], 40)
    assert count_searches() == search_count > 1
