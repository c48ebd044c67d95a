"""The commands on tables, from reading to an export with the user's IDs."""

import csv
from pathlib import Path

import pandas as pd
import pytest
from support.commands import align_links, assert_cli_error
from support.helpers import run_cli
from support.people import format_people, generate_people
from support.servers import run_mock_server

import kgweave

PEOPLE = generate_people(30)
IDS = ["=1+1", "a b;=2", *(f"{n:03}" for n in range(2, 30))]


@pytest.fixture(autouse=True)
def current_directory(tmp_path, monkeypatch):
    """Both tables have the same IDs, for different people."""
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(PEOPLE).assign(id=IDS).to_csv("crm.csv", index=False)
    pd.DataFrame(PEOPLE[::-1]).assign(id=IDS).to_parquet("erp.parquet")


def test_export_has_own_ids_and_is_safe_in_spreadsheet():
    run_cli("align", "crm.csv", "erp.parquet", "--links-only", "-o", "out")
    for filename in ("links.parquet", "out.csv", "clusters.parquet"):
        run_cli("export", "out", filename)
    links = pd.read_parquet("links.parquet")
    assert set(zip(links.subject_id, links.object_id, strict=True)) == set(
        zip(IDS, IDS[::-1], strict=True)
    )
    assert set(links.subject_row + links.object_row) == {32}  # only the CSV file has a header row
    clusters = pd.read_parquet("clusters.parquet")
    assert (
        clusters.groupby("cluster").source.agg(tuple).tolist() == [("crm.csv", "erp.parquet")] * 30
    )
    with Path("out.csv").open(newline="") as stream:
        assert {"'=1+1", "a b;'=2", "002"} < {row["subject_id"] for row in csv.DictReader(stream)}
    assert kgweave.evaluate("out", "out.csv").recall == 1


def test_table_links_to_rdf_graph_and_merges(turtle):
    result = align_links("crm.csv", turtle(format_people("b", PEOPLE)))
    assert sum("sameAs" in link.predicate for link in result.links) == len(PEOPLE)
    (explanation,) = kgweave.explain(result, "crm:002", "b:e2")
    assert explanation.is_linked
    assert kgweave.merge(result).iris["http://b.example/e2"] == "kgweave://crm/002"


def test_anchors_may_use_prefixes_of_tables():
    Path("anchors.csv").write_text("crm:002,erp:027\n")
    assert align_links("crm.csv", "erp.parquet", anchors="anchors.csv").run.anchors.stated == 1


def test_dedupe_exports_row_numbers_of_table_without_ids():
    kgweave.export(kgweave.dedupe([*PEOPLE, PEOPLE[4]]), "out.csv", table="clusters")
    rows = pd.read_csv("out.csv").groupby("cluster").row.agg(sorted)
    assert [group for group in rows if len(group) > 1] == [[5, 31]]


@pytest.mark.parametrize(
    ("options", "exit_code", "message"),
    [
        (["--base", "https://x.example/"], 1, "have the same base"),
        (["--id-column", "2=key"], 1, "erp.parquet: no column is called 'key'"),
        (["--header-row", "first"], 2, "--header-row must be an integer"),
    ],
)
def test_invalid_options_are_reported(options, exit_code, message):
    assert_cli_error(["align", "crm.csv", "erp.parquet", *options], exit_code, message)


def test_table_is_read_from_url():
    content = Path("crm.csv").read_bytes()
    with run_mock_server(lambda request: (200, {"Content-Type": "text/csv"}, content)) as server:
        assert f"{server.url}#002" in {
            member.entity for member in kgweave.dedupe(server.url).clusters
        }
