"""`align` on the example, through the Python API and the command line."""

import re
from pathlib import Path

import numpy as np
import pytest
import rdflib
import torch
from support.commands import align_links, assert_cli_error
from support.helpers import EXAMPLE, EXAMPLE_ONTOLOGY, read_sssom_triples, run_cli

import kgweave
from kgweave import UsageError
from kgweave.rdf.vocabulary import EXACT_MATCH, SAME_AS

TRUE_PAIRS = {
    *("a02 5240", "a05 5378", "a06 5402", "a07 5566", "a08 5631", "a09 5789", "a10 5804"),
    *("t01 9001", "t02 9013", "t04 9037", "t05 9049", "t06 9052", "t07 9064", "t08 9076"),
    *("w01 2104", "w02 2217", "w04 2459", "w08 2702", "w09 2856", "w11 3075", "w12 3140"),
    *("w13 3268", "w15 3427", "w17 3583"),
}


@pytest.fixture(autouse=True)
def current_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def get_local_name_pairs(result):
    return {
        " ".join(iri.rsplit("/", 1)[1] for iri in (link.subject, link.object))
        for link in result.links
        if "/record/" in link.subject
    }


def test_example_has_no_false_links(example):
    assert TRUE_PAIRS - {"t06 9052", "t07 9064"} <= get_local_name_pairs(example) <= TRUE_PAIRS


def test_example_without_ontology_has_false_link():
    pairs = get_local_name_pairs(align_links(*EXAMPLE))
    assert "w05 7011" in pairs - TRUE_PAIRS


def test_align_reports_monotonic_progress_without_side_effects(tmp_path):
    rng_state, fractions = torch.get_rng_state(), []
    kgweave.align(*EXAMPLE, progress=lambda stage, fraction: fractions.append(fraction))
    assert np.diff(fractions).min() > -1e-9
    assert [fractions[0], fractions[-1]] == pytest.approx([0, 1])
    assert torch.equal(rng_state, torch.get_rng_state())
    assert list(tmp_path.iterdir()) == []


def test_cli_prints_progress_to_stderr_and_summary_to_stdout(example):
    result = run_cli("align", *EXAMPLE, "--ontology", EXAMPLE_ONTOLOGY)
    assert result.exit_code == 0
    assert re.search(r"Embedding +\[#+\.+\] +\d+% about \d+ s left", result.stderr)
    assert result.stdout.startswith(example.summary() + "\nWrote kgweave-out (report.html")
    lines = Path("kgweave-out/links.nt").read_text().splitlines()
    assert sum("#type>" not in line for line in lines) == len(example.links)


def test_predicate_option_applies_to_all_outputs():
    options = ["--links-only", "--predicate", "skos:exactMatch", "-o", "out"]
    assert " skos:exactMatch)" in run_cli("align", *EXAMPLE, *options).stdout
    assert set(map(str, rdflib.Graph().parse("out/links.nt").predicates())) == {EXACT_MATCH}
    assert {triple[1] for triple in read_sssom_triples("out/links.sssom.tsv")} == {EXACT_MATCH}


def test_align_rejects_invalid_predicate():
    with pytest.raises(UsageError, match="predicate must be a full IRI or a CURIE"):
        align_links(*EXAMPLE, predicate="http://a/b> <c")


def test_align_rejects_source_of_unsupported_type():
    with pytest.raises(UsageError, match="a file, a URL or a graph, not int"):
        kgweave.align(EXAMPLE[0], 7)


@pytest.mark.parametrize(
    ("arguments", "exit_code", "message"),
    [
        ([], 2, "at least two sources"),
        ([EXAMPLE[0]], 2, "given twice"),
        ([EXAMPLE[1], "--min-confidence", "60"], 2, "a number in [0, 1], got 60"),
        ([EXAMPLE[1], "--min-confidence", "nan"], 2, "a number in [0, 1], got nan"),
        ([EXAMPLE[1], "--seed", "-1"], 2, "seed"),
        ([EXAMPLE[1], "--model", "bert"], 2, "transrowl-hrs, transrowl"),
        (["missing.ttl"], 1, "missing.ttl: no such file"),
        (["broken.ttl"], 1, "broken.ttl, line 2: not valid Turtle"),
        (["\x1b[2J.ttl"], 1, r"\x1b[2J.ttl: no such file"),
        (["links.nt"], 1, "links.nt: it describes nothing"),
        ([EXAMPLE[1], "--anchors", EXAMPLE[1]], 1, "shop.jsonld: no anchors in it"),
    ],
)
def test_cli_reports_invalid_arguments(arguments, exit_code, message):
    Path("broken.ttl").write_text("<urn:a> <urn:b> 1 .\n<urn:a> <urn:b> ; .\n")
    Path("links.nt").write_text(f"<urn:a> <{SAME_AS}> <urn:b> .")
    assert_cli_error(["align", EXAMPLE[0], *arguments], exit_code, message)
