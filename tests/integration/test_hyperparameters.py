"""The hyperparameters that `embed`, `integrate` and `align` take by name."""

import numpy as np
import pytest
import torch
from pykeen.nn.modules import TransRInteraction
from support.commands import assert_cli_error
from support.helpers import EXAMPLE, get_link_pairs, run_cli
from support.vector_spaces import TEST_IDS, TRAIN_IDS, create_links, generate_space

import kgweave
from kgweave.integration.validation import AnchorValidator

SPACES = generate_space("a", 12), generate_space("b", 20)


@pytest.mark.parametrize("relation_dim", [5, 12])
def test_l1_norm_and_relation_dim_score_like_pykeen_after_reload(tmp_path, relation_dim):
    options = [
        "--set",
        "norm=1",
        "--set",
        f"relation_dim={relation_dim}",
        "--set",
        "cluster-count=2",
    ]
    run_cli("embed", EXAMPLE[0], "--dim", 8, "--epochs", 30, *options, "-o", tmp_path / "out")
    result = kgweave.load(tmp_path / "out")
    model, triples = result.model, torch.from_numpy(result.graph.triples).long()
    assert len(model.hierarchy.cluster_vectors()) == 2
    translations, matrices = model.get_relation_parameters(triples[:, 1])
    assert matrices.shape[1:] == (8, relation_dim)
    heads, tails = model.get_entity_vectors(triples[:, ::2].T)
    oracle = TransRInteraction(p=1, power_norm=False, max_projection_norm=1e9)
    expected = oracle(heads, (translations, matrices), tails)
    torch.testing.assert_close(model.score_hrt(triples)[:, 0], expected, atol=1e-4, rtol=0)
    assert kgweave.evaluate(result, EXAMPLE[0]).groups["all"].filtered.mrr > 0.4


def test_weight_changes_the_vectors():
    first, second = (
        kgweave.embed(EXAMPLE[0], dim=8, epochs=3, hyperparameters={"relation_penalty": weight})
        for weight in (0, 100)
    )
    norms = [result.model.hierarchy.relation_vectors().norm() for result in (first, second)]
    assert norms[1] < norms[0]


def test_align_trains_with_the_losses_of_the_papers(example):
    result = kgweave.align(
        *EXAMPLE, loss="paper", hyperparameters={"autoencoder_weight": 0.5, "margin": 1}
    )
    embedding, integration = (result.run.settings[key] for key in ("embedding", "integration"))
    assert (embedding["loss"], embedding["margin"]) == ("margin", 1)
    assert (integration["loss"], integration["autoencoder_weight"]) == ("paper", 0.5)
    pairs = [(link.subject, link.object) for link in result.links]
    assert len(get_link_pairs(result) & get_link_pairs(example)) >= 18
    left, right = (
        np.array([result.embeddings[i] for i in iris]) for iris in zip(*pairs, strict=True)
    )
    assert (left @ right.T).argmax(axis=1).tolist() == list(range(len(pairs)))


@pytest.mark.parametrize("layers", [1, 2])
def test_shared_layer_is_folded_into_the_stored_encoders(tmp_path, layers):
    options = {"anchors": create_links("ab", TRAIN_IDS), "layers": layers}
    plain = kgweave.integrate(*SPACES, **options)
    kgweave.integrate(
        *SPACES, **options, hyperparameters={"shared_layer": 1}, output=tmp_path / "out"
    )
    shared = kgweave.load(tmp_path / "out")
    assert shared.weights.keys() == plain.weights.keys()
    assert not np.allclose(shared.embeddings.vectors, plain.embeddings.vectors, atol=1e-3)
    assert kgweave.evaluate(shared, create_links("ab", TEST_IDS)).ranks.mrr > 0.9


def test_training_stops_after_three_validations_without_improvement(monkeypatch):
    compute_mrr, scores = AnchorValidator.compute_mrr, []

    def record_mrr(validator):
        scores.append(compute_mrr(validator))
        return scores[-1]

    monkeypatch.setattr(AnchorValidator, "compute_mrr", record_mrr)
    anchors = create_links("ab", TRAIN_IDS)
    kgweave.integrate(*SPACES, anchors=anchors, hyperparameters={"validation_fraction": 0.1})
    assert scores == [1, 1, 1, 1]  # the closed-form start already ranks these spaces perfectly


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "norm"], "expected NAME=NUMBER"),
        (["--set", "norm=3"], "norm must be an integer in"),
        (["--set", "margin=nan"], "margin must be a number in"),
        (["--set", "lambda=1"], "a hyperparameter must be"),
        (["--set", "norm=1", "--model", "distmult"], "norm requires one of the models"),
    ],
)
def test_invalid_hyperparameter_is_refused(options, message):
    assert_cli_error(["embed", EXAMPLE[0], *options], 2, message)
