"""`previous` keeps what did not change, and lists what did."""

import numpy as np
import pytest
import rdflib
from support.commands import align_links
from support.helpers import PREFIXES, get_link_pairs, run_cli, select_individuals, shorten_iri
from support.people import format_people, format_person, generate_people, get_clusters

import kgweave

PEOPLE = generate_people(130)
CHANGED = {"a:e0", "b:e0", "a:e1", "b:e1", "a:e100", "b:e100"}


def write_night(directory, night):
    """In night 1, `a` loses e0 and gains e100, and its e1 has another street."""
    records = {n: PEOPLE[n] for n in range(night, 100 + night)}
    records[1] = records[1] | ({"street": "1 New Road"} if night else {})
    texts = {
        "a": "".join(format_person(f"a:e{n}", person, "a") for n, person in records.items()),
        "b": format_people("b", PEOPLE[:120], "b"),
    }
    for prefix, text in texts.items():
        (directory / f"{prefix}.ttl").write_text(PREFIXES + text)
    return [directory / "a.ttl", directory / "b.ttl"]


def get_cluster_ids(result):
    return {shorten_iri(member.entity): member.cluster for member in result.clusters}


def test_unchanged_entities_keep_their_links_confidences_clusters_and_vectors(tmp_path):
    first = kgweave.align(*write_night(tmp_path, 0))
    second = kgweave.align(*write_night(tmp_path, 1), previous=first)
    assert select_individuals(get_link_pairs(second)) == {
        (f"a:e{n}", f"b:e{n}") for n in range(1, 101)
    }
    earlier, later = (
        {link for link in result.links if shorten_iri(link.subject) not in CHANGED}
        for result in (first, second)
    )
    assert earlier == later
    earlier_ids, later_ids = map(get_cluster_ids, (first, second))
    assert later_ids.pop("a:e100") == earlier_ids["b:e100"]
    assert later_ids.items() < earlier_ids.items()
    for iri in (link.subject for link in later):
        np.testing.assert_array_equal(first.embeddings[iri], second.embeddings[iri])


def test_sparql_update_turns_the_earlier_links_into_the_later_ones(tmp_path):
    output, options = tmp_path / "out", ["--links-only", "-o", tmp_path / "out"]
    run_cli("align", *write_night(tmp_path, 0), *options)
    graph = rdflib.Graph().parse(output / "links.nt")
    run_cli("align", *write_night(tmp_path, 1), *options, "--previous", output)
    graph.update((output / "changes.ru").read_text())
    assert set(graph) == set(rdflib.Graph().parse(output / "links.nt"))
    for name, local_name in (("added.nt", "e100"), ("removed.nt", "e0")):
        pairs = rdflib.Graph().parse(output / name).subject_objects(rdflib.OWL.sameAs)
        assert [shorten_iri(subject) for subject, _ in pairs] == [f"a:{local_name}"]
    counts = kgweave.load(output).run.update.entities[0]
    assert (counts.added, counts.changed, counts.removed) == (1, 1, 1)


def test_decisions_are_carried_until_a_later_one_replaces_them(tmp_path, turtle):
    rejection, acceptance = (turtle(f"a:e5 owl:{p} b:e5 .") for p in ("differentFrom", "sameAs"))
    first = align_links(*write_night(tmp_path, 0), decisions=rejection)
    second = align_links(*write_night(tmp_path, 1), previous=first)
    third = align_links(*write_night(tmp_path, 1), previous=second, decisions=acceptance)
    assert [("a:e5", "b:e5") in get_link_pairs(r) for r in (first, second, third)] == [0, 0, 1]


def test_dedupe_lists_a_merge_and_a_split(tmp_path):
    def dedupe_copies(copies, previous=None):
        text = "".join(format_person(f"b:e{n}", PEOPLE[index]) for n, index in copies.items())
        (tmp_path / "a.ttl").write_text(PREFIXES + format_people("a", PEOPLE[:80]) + text)
        return kgweave.dedupe(tmp_path / "a.ttl", previous=previous)

    copies = {n: n for n in range(10)}
    first = dedupe_copies(copies | {20: 120})
    second = dedupe_copies(copies | {0: 121, 20: 20}, first)
    assert {"a:e20", "b:e20"} in get_clusters(second)
    earlier, later = map(get_cluster_ids, (first, second))
    assert (later["a:e0"], later["a:e20"]) == (earlier["a:e0"], earlier["a:e20"])
    assert later["b:e0"] > max(earlier.values())
    assert set(second.changes.clusters) == {
        ("split", earlier["a:e0"], later["a:e0"]),
        ("merge", earlier["a:e20"], later["a:e20"]),
        ("split", earlier["b:e0"], later["b:e0"]),
        ("merge", earlier["b:e20"], later["a:e20"]),
    }


@pytest.mark.parametrize(
    ("new_count", "expected"), [(30, "model does not know"), (130, "new or changed")]
)
def test_summary_reports_drift_or_a_refit(tmp_path, new_count, expected):
    first = align_links(*(paths := write_night(tmp_path, 0)))
    assert expected not in align_links(*paths, previous=first).summary()
    with paths[0].open("a") as file:
        file.write(format_people("c", generate_people(new_count, seed=1), "c"))
    assert expected in align_links(*paths, previous=first).summary()
