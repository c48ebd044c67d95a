"""The embeddings that `align` computes."""

import random
from datetime import date, timedelta

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression
from support.helpers import (
    EXAMPLE,
    EXAMPLE_ONTOLOGY,
    SyntheticDataset,
    compute_f1,
    generate_word,
    get_link_pairs,
    run_cli,
    select_individuals,
    shorten_iri,
)

import kgweave
from kgweave.embedding.settings import MODELS


def compute_hits_at_1(embeddings, true_pairs):
    """Return the fraction of pairs whose right entity is the nearest one in source b."""
    vectors = {shorten_iri(iri): vector for iri, vector in embeddings.items()}
    targets = [iri for iri in vectors if iri.startswith("b:")]
    matrix = np.array([vectors[iri] for iri in targets])
    return np.mean([targets[np.argmax(matrix @ vectors[a])] == b for a, b in true_pairs])


@pytest.mark.parametrize(
    ("has_text", "has_edges", "anchor_count"),
    [(False, True, 300), (True, False, 0)],
)
def test_counterparts_are_linked_and_nearest(turtle, has_text, has_edges, anchor_count):
    dataset = SyntheticDataset(1000)
    views = (
        dataset.generate_view("a", range(900), text=has_text, edges=has_edges),
        dataset.generate_view("b", range(1000), text=has_text, edges=has_edges),
    )
    anchors = turtle(dataset.format_anchors(range(anchor_count))) if anchor_count else None
    result = kgweave.align(*map(turtle, views), anchors=anchors)
    embedded = set(map(shorten_iri, result.embeddings))
    expected = {p for p in dataset.get_true_pairs(range(anchor_count, 900)) if set(p) <= embedded}
    assert len(expected) > 0.98 * (900 - anchor_count)
    assert compute_f1(select_individuals(get_link_pairs(result)), expected) > 0.97
    assert compute_hits_at_1(result.embeddings, expected) > 0.95
    np.testing.assert_allclose(np.linalg.norm(result.embeddings.vectors, axis=1), 1, atol=1e-5)


@pytest.mark.parametrize("model", MODELS)
def test_model_embeds_minimal_graphs(turtle, model):
    sources = 'a:e1 rdfs:label "Lisbon" .', 'b:e7 rdfs:label "Lisbon" ; b:in b:e8 .', "c:e1 a c:T ."
    result = kgweave.align(*map(turtle, sources), model=model)
    embedded = set(map(shorten_iri, result.embeddings))
    assert get_link_pairs(result) == {("a:e1", "b:e7")}
    assert embedded == {"a:e1", "b:e7", "b:e8", "b:in", "c:e1", "c:T"}
    assert compute_hits_at_1(result.embeddings, get_link_pairs(result)) == 1


def test_vectors_depend_on_seed(example):
    result = kgweave.align(*EXAMPLE, ontology=EXAMPLE_ONTOLOGY, seed=1)
    assert not np.allclose(result.embeddings.vectors, example.embeddings.vectors)


def test_pretrained_space_replaces_training_of_source(example, tmp_path):
    pretrained = kgweave.embed(EXAMPLE[0], model="complex", dim=6, epochs=20)
    kgweave.export(pretrained, space_path := tmp_path / "pretrained.vec")
    result = kgweave.align(*EXAMPLE, spaces={EXAMPLE[0]: space_path})
    assert len(get_link_pairs(result) & get_link_pairs(example)) >= 18
    source_model, iri = result.model.sources[0], "https://library.example/record/a09"
    assert not source_model.weights
    input_vector = source_model.context[source_model.entities.index(iri), -6:]
    assert cdist([input_vector], [pretrained.embeddings[iri]], "cosine") < 1e-5
    assert result.run.space_files[0].name.endswith("pretrained.vec")
    result.save(tmp_path / "out")
    kgweave.export(tmp_path / "out", tmp_path / "all.npy")
    assert len(np.load(tmp_path / "all.npy")) == len(result.embeddings)

    mismatch = run_cli("align", *EXAMPLE, "--space", EXAMPLE[1], space_path, "-o", tmp_path / "o")
    assert mismatch.exit_code == 1 and "it has none of the IRIs of" in mismatch.stderr


@pytest.mark.parametrize(
    "format_value",
    [
        lambda prefix, x: f"{prefix}:{'price' if prefix == 'a' else 'cost'} {2**x:.4f}",
        lambda prefix, x: f'{prefix}:p7 "{date(1900, 1, 1) + timedelta(3650 * x)}"',
        lambda prefix, x: f"{prefix}:lat {5 * x:.4f} ; {prefix}:long {10 * x:.4f}",
    ],
    ids=["number", "date", "coordinate"],
)
def test_classifier_trained_on_one_source_applies_to_unlinked_entities(turtle, format_value):
    """Only the value reveals the class, and the last 50 entities of b have no counterpart."""
    rng = random.Random(0)
    names = [f"{generate_word(rng)} {generate_word(rng)}" for _ in range(250)]
    values = [rng.uniform(1, 9) for _ in names]
    sources = [
        "".join(f'{p}:e{i} rdfs:label "{names[i]}" ; {format_value(p, values[i])} .' for i in ids)
        for p, ids in (("a", range(200)), ("b", range(250)))
    ]
    embeddings = kgweave.align(*map(turtle, sources)).embeddings
    vectors = {shorten_iri(iri): vector for iri, vector in embeddings.items()}
    labels = np.array(values) > 5
    classifier = LogisticRegression().fit([vectors[f"a:e{i}"] for i in range(200)], labels[:200])
    assert classifier.score([vectors[f"b:e{i}"] for i in range(200, 250)], labels[200:]) >= 0.85
