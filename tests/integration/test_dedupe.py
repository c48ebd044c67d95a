"""`dedupe`, and the other commands on its result."""

import csv
import random
from pathlib import Path

import pytest
import rdflib
from support.commands import assert_cli_error, run_cli_json
from support.helpers import PREFIXES, X, generate_word, get_link_pairs, run_cli
from support.people import format_people, format_person, generate_people, get_clusters

import kgweave
from kgweave.rdf.vocabulary import DIFFERENT_FROM, SAME_AS

A = "http://a.example/"
PEOPLE = generate_people(40)
SOURCE = (
    format_people("a", PEOPLE)
    + format_person("a:copy0", PEOPLE[0])
    + format_person("a:typo0", PEOPLE[0], name=PEOPLE[0]["name"][:-1], street=None)
    + format_person("a:copy1", PEOPLE[1], name=PEOPLE[1]["name"].upper(), birthDate=None)
)
CLUSTERS = [{"a:e0", "a:copy0", "a:typo0"}, {"a:e1", "a:copy1"}]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    path = tmp_path_factory.mktemp("dedupe")
    (path / "people.ttl").write_text(PREFIXES + SOURCE)
    run = run_cli("dedupe", path / "people.ttl", "-o", path / "out")
    assert "holds duplicates: 3 entities are copies" in run.stdout
    return path / "out"


def test_clusters_and_links(directory):
    result = kgweave.load(directory)
    assert get_clusters(result) == CLUSTERS
    assert len(rdflib.Graph().parse(directory / "links.nt")) == len(result.links) == 3
    with (directory / "clusters.tsv").open() as stream:
        header, *rows = csv.reader(stream, delimiter="\t")
    assert header == ["entity", "source", "cluster"]
    assert rows == [list(map(str, member)) for member in result.clusters]
    assert {A + f"e{n}" for n in range(40)} < {row[0] for row in rows}


def test_clusters_outlive_the_evidence_files(directory, tmp_path):
    kgweave.load(directory).save(tmp_path / "copy")
    (tmp_path / "copy" / "evidence.json").unlink()
    assert kgweave.load(tmp_path / "copy").clusters == kgweave.load(directory).clusters
    assert_cli_error(["explain", tmp_path / "copy", "a:e0"], 1, "run dedupe again")


def test_explain(directory):
    for left, right in (("a:e0", "a:copy0"), ("a:typo0", "a:e0"), ("a:copy0", "a:typo0")):
        (pair,) = kgweave.explain(directory, left, right)
        assert pair.is_linked and pair.verdict.startswith("Linked")
        assert "shared values" in {reason.ground for reason in pair.reasons} or pair.log_odds > 0
    for subject, expected in (("a:e1", "copy1"), ("a:copy1", "e1")):
        assert kgweave.explain(directory, subject)[0].object == A + expected
    assert not kgweave.explain(directory, "a:e2", "a:e3")[0].is_linked
    assert_cli_error(["explain", directory, "a:e2", "a:e2"], 2, "are one entity")


def test_merge_and_export(directory, tmp_path):
    graph = kgweave.merge(directory).to_rdflib()
    assert len(set(graph.subjects(rdflib.RDF.type, rdflib.URIRef(X + "Person")))) == 40
    rejection = [(A + "e1", DIFFERENT_FROM, A + "copy1")]
    assert len(kgweave.merge(directory, decisions=rejection).iris) == 2
    assert len(kgweave.merge(directory, decisions=[(A + "e5", SAME_AS, A + "e0")]).iris) == 4
    for filename in ("links.sssom.tsv", "links.rdf", "links.ttl"):
        kgweave.export(directory, tmp_path / filename)
        assert kgweave.evaluate(directory, tmp_path / filename).f1 == 1


def test_evaluate_counts_all_pairs_of_a_cluster(directory, tmp_path):
    """The result has 3 + 1 pairs. The reference has 1 + 3, of which 1 + 1 are found."""
    reference = [("e0", "copy0"), ("e1", "copy1"), ("e1", "e2")]
    path = Path(tmp_path, "reference.nt")
    path.write_text("".join(f"<{A}{a}> <{SAME_AS}> <{A}{b}> .\n" for a, b in reference))
    metrics = run_cli_json("evaluate", directory, "--test", path, "--errors")
    assert [metrics[key] for key in ("links", "right", "reference", "f1")] == [4, 2, 4, 0.5]
    false_link, missed_link = metrics["errors"]
    assert false_link["kind"] == "false" and A + "typo0" in false_link.values()
    assert (missed_link["subject"], missed_link["object"]) == (A + "e1", A + "e2")
    assert missed_link["reason"].startswith("Not linked")


def test_decisions_split_and_join(turtle):
    decisions = [(A + "e0", DIFFERENT_FROM, A + "copy0"), (A + "e2", SAME_AS, A + "e3")]
    result = kgweave.dedupe(turtle(SOURCE), decisions=decisions)
    clusters = get_clusters(result)
    assert {"a:e2", "a:e3"} in clusters and CLUSTERS[1] in clusters
    assert not any({"a:e0", "a:copy0"} <= cluster for cluster in clusters)
    assert "you rejected" in kgweave.explain(result, "a:e0", "a:copy0")[0].verdict
    assert "The decisions changed 0 other links" in result.summary()


def test_anchors_are_clustered_and_not_written(turtle):
    result = kgweave.dedupe(turtle(SOURCE), anchors=[(A + "e2", A + "e3")])
    assert {"a:e2", "a:e3"} in get_clusters(result)
    assert len(result.links) == 3


@pytest.mark.parametrize(
    "axioms",
    [
        "a:e0 owl:differentFrom a:copy0 .",
        "a:e0 a :Man . a:copy0 a :Woman . :Man owl:disjointWith :Woman .",
        ":badge a owl:FunctionalProperty . a:e0 :badge 'K' . a:copy0 :badge 'L' .",
    ],
)
def test_no_cluster_breaks_an_axiom(turtle, axioms):
    """`a:typo0` fits both, and the axioms say nothing about it."""
    clusters = get_clusters(kgweave.dedupe(turtle(SOURCE + axioms)))
    assert any("a:typo0" in cluster for cluster in clusters)
    assert not any({"a:e0", "a:copy0"} <= cluster for cluster in clusters)


def test_key_links_unless_values_contradict_it(turtle):
    keyed = ":account a owl:InverseFunctionalProperty . a:e5 :account 'k1' . a:new :account 'k1' ."
    keyed += "a:e6 :account 'k2' . a:e7 :account 'k2' ."
    result = kgweave.dedupe(turtle(SOURCE + keyed))
    assert get_clusters(result) == [*CLUSTERS, {"a:e5", "a:new"}]
    assert "because identifying values conflict" in result.summary()


def test_edges_tell_namesakes_apart(turtle):
    """Each author has two nodes, and shares the name with another author."""
    rng, lines = random.Random(0), []
    for index in range(60):
        name = PEOPLE[index // 2]["name"]
        papers = [f"a:paper{index}_{n}" for n in range(3)]
        lines += [
            f'{paper} :title "{generate_word(rng)} {generate_word(rng)}" .' for paper in papers
        ]
        lines += [f'a:{p}{index} :name "{name}" ; :wrote {", ".join(papers)} .' for p in "ef"]
    clusters = get_clusters(kgweave.dedupe(turtle("\n".join(lines))))
    assert clusters == sorted(({f"a:e{n}", f"a:f{n}"} for n in range(60)), key=min)


def test_households_are_not_merged(turtle):
    rng, people = random.Random(1), []
    for person in generate_people(150):
        family = person["name"].split()[1]
        for _ in range(rng.randint(2, 4)):
            given = generate_word(rng).title()
            mail = f"{given}.{family}@mail.example".lower()
            people.append(person | {"name": f"{given} {family}", "email": mail})
    assert get_clusters(kgweave.dedupe(turtle(format_people("a", people)))) == []


def test_large_cluster_has_linearly_many_links(turtle):
    copies = "".join(format_person(f"a:many{n}", PEOPLE[2]) for n in range(600))
    result = kgweave.dedupe(turtle(SOURCE + copies))
    assert sorted(map(len, get_clusters(result))) == [2, 3, 601]
    assert len(result.links) == 603
    assert len(kgweave.merge(result).iris) == 603


@pytest.mark.parametrize("text", ["a:e0 :name 'Ada' .", "a:e0 :p a:e1 .", ":C a owl:Class ."])
def test_source_without_pairs(turtle, tmp_path, text):
    result = kgweave.dedupe(turtle(text), output=tmp_path / "out")
    assert get_link_pairs(result) == set() and "Found no new links" in result.summary()


def test_lone_duplicate_in_a_large_clean_source_is_found(turtle):
    """The row numbers differ, as they do in any table."""
    people = generate_people(1000)
    people = [person | {"id": n} for n, person in enumerate([*people, people[7]])]
    assert get_clusters(kgweave.dedupe(turtle(format_people("a", people)))) == [{"a:e7", "a:e1000"}]
