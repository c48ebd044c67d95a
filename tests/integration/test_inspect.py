"""The statistics and the options of `inspect`."""

from support.commands import assert_cli_error, run_cli_json


def test_statistics_count_distinct_triples(turtle):
    text = ':a :p :b , :b ; a :C ; rdfs:label "a"@en ; owl:sameAs b:a . :p rdfs:range :C .'
    counts = run_cli_json("inspect", turtle(text))
    assert (counts["triples"], counts["facts"], counts["anchors"]) == (5, 2, 1)
    assert (counts["classes"], counts["languages"], counts["axioms"]["range"]) == (1, {"en": 1}, 1)


def test_cli_reports_unknown_reasoner(turtle, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments = ["inspect", turtle(":a :p :b ."), "--reasoner", "pellet"]
    assert_cli_error(arguments, 2, "built-in, hermit")
