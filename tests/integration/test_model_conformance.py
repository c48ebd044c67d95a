"""The requirements for every model in `MODELS`, with PyKEEN as the reference implementation."""

import numpy as np
import pytest
import torch
from pykeen.evaluation import RankBasedEvaluator
from pykeen.evaluation.ranks import Ranks
from pykeen.nn import modules
from pykeen.pipeline import pipeline
from pykeen.predict import predict_target, predict_triples
from support.helpers import PREFIXES, TOWN_ONTOLOGY, X, format_citizenships, generate_town_graph

import kgweave
from kgweave.embedding.known_triples import KnownTriples
from kgweave.embedding.ranking import rank_triples, score_triples
from kgweave.embedding.settings import MODELS
from kgweave.pykeen import AxiomNegativeSampler, GroupedTrainingLoop, knowledge


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    directory = tmp_path_factory.mktemp("towns")
    documents = {
        "train": generate_town_graph(),
        "ontology": TOWN_ONTOLOGY,
        "test": format_citizenships(range(10)),
    }
    for name, document in documents.items():
        (directory / f"{name}.ttl").write_text(PREFIXES + document)
    return {name: directory / f"{name}.ttl" for name in documents}


@pytest.fixture(scope="module", params=MODELS)
def result(request, paths):
    options = {"model": request.param, "dim": 32, "epochs": 120, "axioms": "all"}
    return kgweave.embed(paths["train"], ontology=paths["ontology"], **options)


def test_rank_metrics_match_pykeen(result, paths):
    metrics = kgweave.evaluate(result, paths["test"]).groups["all"]
    factory = result.triples_factory
    labeled_triples = [[f"{X}p{i}", X + "citizenOf", f"{X}land{i % 5}"] for i in range(10)]
    test_triples = factory.map_triples(np.array(labeled_triples))
    expected = RankBasedEvaluator().evaluate(
        result.model,
        test_triples,
        batch_size=10,
        use_tqdm=False,
        additional_filter_triples=[factory.mapped_triples],
    )
    for name in ("mr", "mrr", "hits_at_1", "hits_at_3", "hits_at_10"):
        assert getattr(metrics.filtered, name) == pytest.approx(expected.get_metric(name), 1e-5)
    raw_ranks = []
    for target, column in (("head", 0), ("tail", 2)):
        scores = result.model.predict(test_triples, target)
        true_scores = scores.gather(1, test_triples[:, [column]])
        raw_ranks.append(Ranks.from_scores(true_scores, scores).realistic)
    assert metrics.raw.mr == pytest.approx(torch.cat(raw_ranks).mean().item())


def test_model_predicts_held_out_triples(result):
    top_objects = [
        kgweave.predict(result, f":p{i}", ":citizenOf", keep_refuted=True)[0].object
        for i in range(10)
    ]
    assert sum(iri == f"{X}land{i % 5}" for i, iri in enumerate(top_objects)) >= 9


def test_tied_ranks_match_pykeen(result):
    model = type(result.model)(
        triples_factory=result.triples_factory, embedding_dim=4, random_seed=0
    )
    entity_vectors = next(model.parameters()).data
    entity_vectors[:] = torch.eye(4)[torch.arange(len(entity_vectors)) % 3] / 2
    triples = result.graph.triples[::9]
    evaluator = RankBasedEvaluator(clear_on_finalize=False)
    evaluator.evaluate(
        model,
        torch.from_numpy(triples),
        batch_size=100,
        use_tqdm=False,
        additional_filter_triples=[result.triples_factory.mapped_triples],
    )
    expected = [np.concatenate(evaluator.ranks[side, "realistic"]) for side in ("head", "tail")]
    known_triples = KnownTriples(result.graph.triples, len(result.graph.relations))
    np.testing.assert_array_equal(rank_triples(model, triples, known_triples).filtered.T, expected)


def test_prediction_scores_match_pykeen(result):
    predictions = kgweave.predict(result, None, ":livesIn", ":town3", top=5, keep_refuted=True)
    expected = predict_target(
        result.model,
        relation=X + "livesIn",
        tail=X + "town3",
        triples_factory=result.triples_factory,
    ).df.set_index("head_label")["score"]
    np.testing.assert_allclose(
        [prediction.score for prediction in predictions],
        expected[[prediction.subject for prediction in predictions]],
        atol=1e-4,
    )


def test_triple_scores_match_pykeen(result):
    triples = result.triples_factory.mapped_triples
    expected = predict_triples(result.model, triples=triples, batch_size=64).scores
    np.testing.assert_allclose(
        score_triples(result.model, result.graph.triples), expected, atol=1e-5
    )


def test_interaction_matches_pykeen(result):
    model, model_name = result.model, result.run.settings["model"]
    triples = torch.from_numpy(result.graph.triples[::7])
    h, t = model.get_entity_vectors(triples[:, 0]), model.get_entity_vectors(triples[:, 2])
    r = model.get_relation_parameters(triples[:, 1])

    def view_as_complex(vectors):
        return torch.view_as_complex(vectors.reshape(len(vectors), -1, 2))

    if model_name == "transe":
        expected = modules.TransEInteraction(p=2)(h, r, t)
    elif model_name == "distmult":
        expected = modules.DistMultInteraction()(h, r, t)
    elif model_name == "complex":
        expected = modules.ComplExInteraction()(*map(view_as_complex, (h, r, t)))
    elif model_name == "rotate":
        rotation = torch.exp(1j * r)
        expected = modules.RotatEInteraction()(view_as_complex(h), rotation, view_as_complex(t))
    else:  # no relation of this graph is large enough for subrelations
        reference = modules.TransRInteraction(p=2, power_norm=False, max_projection_norm=1e3)
        expected = reference(h, r[:2], t)
    torch.testing.assert_close(model.score_hrt(triples)[:, 0], expected)

    inverse = model.interaction.orient_relation(r, -torch.ones(len(h), 1))
    torch.testing.assert_close(model.interaction(t, inverse, h), expected)


def test_saved_model_round_trips(result, paths, tmp_path):
    result.save(tmp_path / "out")
    loaded = kgweave.load((tmp_path / "out").rename(tmp_path / "moved"))
    assert kgweave.evaluate(loaded, paths["test"]) == kgweave.evaluate(result, paths["test"])
    np.testing.assert_array_equal(loaded.embeddings.vectors, result.embeddings.vectors)
    assert loaded.summary() == result.summary()


@pytest.mark.parametrize("loop", ["grouped", "slcwa"])
def test_pykeen_pipeline_trains_model(result, paths, loop):
    factory = result.triples_factory
    graph = knowledge(factory, paths["ontology"])
    if loop == "grouped":
        loop_kwargs = {"knowledge": graph, "settings": {"min_steps": 0, "warm_up_epochs": 2}}
        components = {"training_loop": GroupedTrainingLoop, "training_loop_kwargs": loop_kwargs}
    else:
        components = {
            "negative_sampler": AxiomNegativeSampler,
            "negative_sampler_kwargs": {"knowledge": graph},
        }
    pipeline_result = pipeline(
        training=factory,
        testing=factory.clone_and_exchange_triples(factory.mapped_triples[::20]),
        model=type(result.model),
        model_kwargs={"embedding_dim": 16},
        optimizer_kwargs={"lr": 0.03},
        training_kwargs={"num_epochs": 3, "batch_size": 64, "pin_memory": False},
        evaluation_kwargs={"batch_size": 64},
        use_tqdm=False,
        random_seed=0,
        **components,
    )
    # Random scores give 1.
    assert pipeline_result.get_metric("adjusted_arithmetic_mean_rank") < 0.5
