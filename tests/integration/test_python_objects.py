"""The public functions on Python objects, as an ETL job calls them."""

import gzip
import io
import os
import random
import runpy
import subprocess
import sys
import types

import numpy as np
import owlready2
import pandas
import pyoxigraph as ox
import pytest
import rdflib
import torch
from support.documents import CAT_TURTLE, parse_rdflib_graph
from support.helpers import (
    EXAMPLE,
    PREFIXES,
    ROOT,
    TOWN_ONTOLOGY,
    X,
    format_citizenships,
    format_labels,
    generate_town_graph,
    get_link_pairs,
)
from threadpoolctl import threadpool_info

import kgweave
from kgweave import SourceError, Triples, UsageError


def test_inspect_reads_owlready2_ontology():
    ontology = owlready2.World().get_ontology(X + "zoo#")
    with ontology:
        animal = types.new_class("Animal", (owlready2.Thing,))
        types.new_class("Cat", (animal,))("tom")
    inspection = kgweave.inspect(ontology)
    assert (inspection.classes, inspection.axioms["subclass"], inspection.facts) == (2, 1, 1)


def test_equal_labels_in_two_sources_are_not_anchors():
    left, right = [("City:1", "name", "Berlin")], [("City:1", "name", "Tokyo")]
    assert kgweave.align(left, right, links_only=True).run.anchors.shared_iris == 0


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        (7, UsageError, "not int"),
        (CAT_TURTLE, UsageError, "io.StringIO"),
        (pandas.DataFrame({"id": [1, 1], "name": ["A", "B"]}), SourceError, "row 2 repeats"),
        ([("a", "b", "c"), ("a", "b")], SourceError, "item 2 is not a triple"),
        ([("a", "b", object())], SourceError, "item 1 is not a triple"),
        ([("a", "name", "x", "en")], SourceError, "item 1 is not a triple"),
        (ox.parse("<urn:a> <urn:b>", ox.RdfFormat.TURTLE), SourceError, "cannot be read"),
        (
            gzip.GzipFile(fileobj=io.BytesIO(gzip.compress(CAT_TURTLE.encode())[:-9])),
            SourceError,
            "cannot be read",
        ),
        (rdflib.Graph(), SourceError, "no triples"),
    ],
)
def test_invalid_source_raises_typed_error(source, error, message):
    with pytest.raises(error, match=message):
        kgweave.inspect(source)


def test_results_convert_to_rdflib_and_pandas(example):
    links, frame = example.to_rdflib(), example.to_pandas()
    assert {tuple(map(str, triple)) for triple in links} == {link[:3] for link in example.links}
    assert frame["confidence"].tolist() == [link.confidence for link in example.links]
    iri = example.links[0].subject
    assert example.embeddings.to_pandas().loc[iri].tolist() == example.embeddings[iri].tolist()
    assert len(example.embeddings.to_rdflib()) == len(example.embeddings)


def test_align_gives_same_links_for_objects_and_files():
    from_files = kgweave.align(*EXAMPLE, links_only=True)
    from_objects = kgweave.align(*(rdflib.Graph().parse(file) for file in EXAMPLE), links_only=True)
    assert get_link_pairs(from_objects) == get_link_pairs(from_files) != set()


def test_commands_accept_objects_and_preserve_global_state(tmp_path, monkeypatch, capfd):
    def capture_global_state():
        seeds = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
        pools = {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}
        # torch sets this variable whenever one of its optimizers is first used.
        variables = {
            name: value for name, value in os.environ.items() if name != "TORCHINDUCTOR_CACHE_DIR"
        }
        return seeds, torch.get_num_threads(), variables, torch.is_grad_enabled(), pools

    monkeypatch.chdir(tmp_path)
    training, held_out = (
        parse_rdflib_graph(PREFIXES + generate_town_graph()),
        parse_rdflib_graph(PREFIXES + format_citizenships(range(10))),
    )
    other_graph = parse_rdflib_graph((PREFIXES + generate_town_graph()).replace(X, "urn:y:"))
    anchors = {f"{X}p{n}": f"urn:y:p{n}" for n in range(100)}
    before = capture_global_state()
    model = kgweave.embed(
        training,
        ontology=parse_rdflib_graph(PREFIXES + TOWN_ONTOLOGY),
        valid=held_out,
        epochs=1,
        dim=8,
    )
    assert kgweave.evaluate(model, list(held_out)).triples == 10
    assert kgweave.embed(training, model="mure", epochs=1, dim=8).embeddings
    joint = kgweave.integrate(training, other_graph, anchors=anchors, mode="joint", epochs=1)
    assert kgweave.evaluate(joint, pandas.DataFrame([(f"{X}p150", "urn:y:p150")])).links == 1
    assert kgweave.align(
        training, parse_rdflib_graph(PREFIXES + format_labels("a", "Person 7"))
    ).embeddings
    after = capture_global_state()
    assert after[:-1] == before[:-1] and before[-1].items() <= after[-1].items()
    assert capfd.readouterr() == ("", "") and not list(tmp_path.iterdir())


def test_repairs_are_logged_and_not_printed(caplog):
    code = "import kgweave; kgweave.inspect([('http://a/b c', 'urn:p', 1)])"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stderr == b""
    )
    exec(code)
    assert caplog.messages == ["source: repaired 1 invalid IRI: <http://a/b c>"]


def test_etl_example_prints_expected_links(capsys):
    runpy.run_path(str(ROOT / "examples" / "etl.py"), run_name="__main__")
    output = capsys.readouterr().out
    for index in range(5):
        assert f"https://crm.example/c{index},https://erp.example/supplier/{704 - index}," in output


def test_source_names_with_same_default_base_stay_apart():
    sources = (Triples([("1", "name", name)], name=name) for name in ("crm 1", "crm-1"))
    assert kgweave.align(*sources, links_only=True).run.anchors.shared_iris == 0
