"""`integrate` on spaces whose graphs are known: neighbor features, fine-tuning, joint training."""

from functools import partial

import numpy as np
import pytest
from support.helpers import PREFIXES, SyntheticDataset

import kgweave
from kgweave.embedding.settings import resolve_settings


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    """Two graphs, their results `a` and `b` of `embed`, anchors, and test links."""
    directory, dataset = tmp_path_factory.mktemp("graphs"), SyntheticDataset(300)
    documents = {prefix: dataset.generate_view(prefix, text=False) for prefix in "ab"}
    documents["anchors"] = dataset.format_anchors(range(60, 300))
    documents["test"] = dataset.format_anchors(range(60))
    for name, text in documents.items():
        (directory / f"{name}.ttl").write_text(PREFIXES + text)
    for name, model in (("a", "transe"), ("b", "complex")):
        source = directory / f"{name}.ttl"
        kgweave.embed(source, model=model, dim=32, epochs=60, output=directory / name)
    return directory


@pytest.fixture(autouse=True)
def current_directory(input_directory, monkeypatch):
    monkeypatch.chdir(input_directory)


def integrate_spaces(*spaces, **options):
    return kgweave.integrate(*spaces, anchors="anchors.ttl", **options)


def compute_hits_at_10(result):
    """A random ranking reaches 0.03."""
    return kgweave.evaluate(result, "test.ttl").ranks.hits_at_10


def test_neighbor_features_improve_ranking():
    baseline, result = integrate_spaces("a", "b", vectors_only=True), integrate_spaces("a", "b")
    assert compute_hits_at_10(result) > compute_hits_at_10(baseline) + 0.05
    # `encode` has no neighbors, and still approximates the stored latent vector.
    inputs = kgweave.load("a").embeddings
    latent = np.array([result.embeddings[iri] for iri in inputs])
    assert np.mean(np.sum(result.encode(inputs.vectors, 0) * latent, axis=1)) > 0.7


def test_fine_tuning_updates_vectors_without_mutating_input():
    input_result = kgweave.load("a")
    input_vectors = input_result.vectors.copy()
    result = integrate_spaces(input_result, "b", mode="fine-tune")
    assert compute_hits_at_10(result) > 0.3
    assert not np.allclose(result.spaces[0].vectors, input_vectors, atol=1e-3)
    np.testing.assert_array_equal(input_result.model.get_entity_vectors().detach(), input_vectors)
    with pytest.raises(kgweave.UsageError, match="was retrained"):
        result.encode(input_vectors, 0)


@pytest.mark.parametrize("method", ["projection", "translation"])
def test_baseline_converges_in_joint_mode(method, monkeypatch):
    small_settings = partial(resolve_settings, dim=32, negatives_per_shard=64)
    monkeypatch.setattr("kgweave.commands.integrate.resolve_settings", small_settings)
    # Without a map between the spaces, both graphs need the same model.
    result = integrate_spaces("a", "b", mode="joint", method=method, model="transe")
    assert compute_hits_at_10(result) > 0.2


def test_joint_mode_trains_different_models(monkeypatch):
    few_negatives = partial(resolve_settings, negatives_per_shard=64, min_steps=80)
    monkeypatch.setattr("kgweave.commands.integrate.resolve_settings", few_negatives)
    result = integrate_spaces("a.ttl", "b", mode="joint", model=["transrowl-hrs", "rotate"])
    assert compute_hits_at_10(result) > 0.5
    assert [space.vectors.shape[1] for space in result.spaces] == [100, 256]
