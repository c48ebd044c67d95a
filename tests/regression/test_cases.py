"""Small pairs of graphs, each with one situation that misleads a matcher.

`cases/cases.tsv` describes them. The data is invented or common knowledge, and the expected
outcomes are model-labelled. Pairs that `expected.tsv` does not list are not judged.
"""

import csv
from pathlib import Path

import pytest

import kgweave

CASES = Path(__file__).parent / "cases"


def read_table(path):
    with path.open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream, delimiter="\t"))


@pytest.mark.parametrize("name", [row["case"] for row in read_table(CASES / "cases.tsv")])
def test_case_has_no_false_and_no_missed_link(name):
    result = kgweave.align(CASES / name / "a.ttl", CASES / name / "b.ttl", links_only=True)
    links = {frozenset((link.subject, link.object)) for link in result.links}
    errors = [
        row
        for row in read_table(CASES / name / "expected.tsv")
        if (frozenset((row["subject"], row["object"])) in links) != (row["outcome"] == "link")
    ]
    assert errors == []
