"""`serve` in its own process, with the JSON schemas of the API and OpenRefine as oracles."""

import json
import shutil
import subprocess
from contextlib import contextmanager

import jsonschema
import pytest
import referencing
import requests
from support.commands import KGWEAVE_COMMAND, align_links, assert_cli_error
from support.helpers import PREFIXES
from support.people import format_people, format_person, generate_people
from support.servers import run_openrefine, wait_until

import kgweave

PEOPLE = generate_people(130)
MARKUP = "<img src=x onerror=alert(1)>"
ORIGIN = "http://127.0.0.1:3333"
B = "http://b.example/"


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("serve")
    (directory / "a.ttl").write_text(PREFIXES + format_people("a", PEOPLE[:100], "a"))
    marked = format_person("b:marked", PEOPLE[129], "b", name=MARKUP, street=MARKUP)
    (directory / "b.ttl").write_text(PREFIXES + format_people("b", PEOPLE[:120], "b") + marked)
    align_links(directory / "a.ttl", directory / "b.ttl", output=directory / "out")
    return directory / "out"


@contextmanager
def run_service(*arguments):
    command = [*KGWEAVE_COMMAND, "serve", *arguments, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[1].rstrip(";")
        finally:
            process.kill()


@pytest.fixture(scope="module")
def url(directory):
    with run_service(directory, "--allow-origin", ORIGIN) as url:
        yield url


def build_query(person):
    values = [{"pid": B + key, "v": value} for key, value in person.items() if key != "name"]
    return {"query": person["name"], "type": B + "Person", "properties": values}


def send_queries(url, *queries):
    reply = requests.post(url, {"queries": json.dumps(dict(enumerate(queries)))}).json()
    return [reply[str(index)]["result"] for index in range(len(queries))]


def test_match_is_true_only_where_link_links(url, directory):
    people = [PEOPLE[110], PEOPLE[3], PEOPLE[125], PEOPLE[125] | {"name": PEOPLE[110]["name"]}]
    results = send_queries(url, *map(build_query, people))
    matches = [[item["id"] for item in items if item["match"]] for items in results]
    assert matches == [[B + "e110"], [B + "e3"], [], []]
    assert matches == [[k.object for k in kgweave.link(directory, p).links] for p in people]


def test_type_and_limit_restrict_the_candidates(url):
    query = {"query": PEOPLE[110]["name"], "limit": 1}
    untyped, mistyped = send_queries(url, query, query | {"type": B + "Town"})
    assert ([item["id"] for item in untyped], mistyped) == ([B + "e110"], [])


@pytest.mark.parametrize(
    ("path", "parameters", "schema", "expected"),
    [
        ("", {}, "manifest", B + "Person"),
        ("", {"queries": {"q": build_query(PEOPLE[7])}}, "reconciliation-result-batch", B + "e7"),
        (
            "",
            {"extend": {"ids": [B + "e7", B + "absent"], "properties": [{"id": B + "email"}]}},
            "data-extension-response",
            PEOPLE[7]["email"],
        ),
        ("/properties", {"type": B + "Person"}, "data-extension-property-proposal", B + "email"),
        (
            "/suggest/entity",
            {"prefix": PEOPLE[7]["name"][9:15]},
            "suggest-entities-response",
            B + "e7",
        ),
        ("/suggest/type", {"prefix": "pers"}, "suggest-types-response", B + "Person"),
        ("/suggest/property", {"prefix": "birth"}, "suggest-properties-response", B + "birthDate"),
    ],
)
def test_reply_is_valid(url, data, path, parameters, schema, expected):
    schemas = {p.stem: json.loads(p.read_text()) for p in (data / "reconciliation").glob("*.json")}
    registry = referencing.Registry().with_resources(
        (s["$id"], referencing.jsonschema.DRAFT7.create_resource(s))
        for s in schemas.values()
        if "$id" in s
    )
    encoded = {key: v if isinstance(v, str) else json.dumps(v) for key, v in parameters.items()}
    response = requests.get(url + path, encoded)
    jsonschema.Draft7Validator(schemas[schema], registry=registry).validate(response.json())
    assert f'"{expected}"' in response.text


def test_label_stays_text_in_a_preview(url):
    page = requests.get(url + "/preview", {"id": B + "marked"}).text
    assert ("<img" in page, "&lt;img" in page) == (False, True)


@pytest.mark.parametrize(
    ("form", "status"),
    [
        ({"queries": "{"}, 400),
        ({"queries": '{"q": {"query": 5}}'}, 400),
        ({"extend": "[]"}, 400),
        ({"queries": json.dumps({n: {"query": "a"} for n in range(5000)})}, 413),
        ({"queries": json.dumps({"q": {"query": "a" * 200_000}})}, 413),
        ({"queries": " " * (5 << 20)}, 413),
    ],
)
def test_invalid_or_oversized_request_is_refused(url, form, status):
    response = requests.post(url, form)
    assert (response.status_code, list(response.json())) == (status, ["error"])


def test_only_an_allowed_origin_reads_the_data(url):
    allowed = requests.get(url, headers={"Origin": ORIGIN})
    assert allowed.headers["Access-Control-Allow-Origin"] == ORIGIN
    for headers in ({"Origin": "https://other.example"}, {"Host": "rebound.example"}):
        assert requests.get(url, headers=headers).status_code == 403
    jsonp = requests.get(url, {"callback": "leak"})
    assert ("leak" in jsonp.text, jsonp.headers["X-Content-Type-Options"]) == (False, "nosniff")


def test_token_is_required_once_set(directory):
    with run_service(directory, "--token", "secret-token") as url:
        assert requests.get(url).status_code == requests.get(url + "?token=x").status_code == 401
        manifest = requests.get(url, headers={"Authorization": "Bearer secret-token"}).json()
        assert requests.get(manifest["preview"]["url"].replace("{{id}}", B + "e1")).ok


def test_other_address_than_loopback_needs_a_token(directory):
    assert_cli_error(["serve", directory, "--host", "0.0.0.0"], 2, "needs a token")


@pytest.mark.skipif(not shutil.which("openrefine"), reason="OpenRefine is not installed")
def test_openrefine_reconciles_and_extends_a_column(url, tmp_path):
    table = "name,email\n" + "".join(f"{p['name']},{p['email']}\n" for p in PEOPLE[118:121])
    service = {"identifierSpace": B, "schemaSpace": B}
    common = {"engineConfig": {"facets": [], "mode": "row-based"}}
    config = service | {
        "mode": "standard-service",
        "service": url,
        "type": {"id": B + "Person", "name": "Person"},
        "autoMatch": True,
        "columnDetails": [{"column": "email", "propertyName": "email", "propertyID": B + "email"}],
    }
    extension = service | {
        "op": "core/extend-reconciled-data",
        "endpoint": url,
        "baseColumnName": "name",
        "columnInsertIndex": 2,
        "extension": {"properties": [{"id": B + "street", "name": "street"}]},
    }
    operations = [
        common | {"op": "core/recon", "columnName": "name", "config": config},
        common | extension,
    ]
    with run_openrefine(tmp_path) as commands:
        token = {"csrf_token": requests.get(commands + "get-csrf-token").json()["token"]}
        created = requests.post(
            commands + "create-project-from-upload",
            {"format": "text/line-based/*sv", "options": '{"separator": ","}'},
            params=token,
            files={"project-file": ("people.csv", table)},
            allow_redirects=False,
        )
        project = token | {"project": created.headers["Location"].rpartition("=")[2]}
        requests.post(
            commands + "apply-operations", {"operations": json.dumps(operations)}, params=project
        )
        wait_until(
            lambda: not requests.get(commands + "get-processes", project).json()["processes"]
        )
        rows = requests.get(commands + "get-rows", project).json()["rows"]
    streets = [[cell["v"] for cell in row["cells"][2:] if cell] for row in rows]
    assert streets == [[PEOPLE[118]["street"]], [PEOPLE[119]["street"]], []]
