"""`GroupedTrainingLoop` in PyKEEN's pipelines."""

import pytest
import torch
from pykeen.hpo import hpo_pipeline
from pykeen.pipeline import pipeline
from support.embedding_models import create_town_factory
from support.helpers import TOWN_ONTOLOGY

from kgweave.pykeen import AxiomNegativeSampler, GroupedTrainingLoop, TransROWLHRS, knowledge


@pytest.fixture
def arguments(turtle):
    """The keyword arguments of `pipeline`."""
    training, testing = create_town_factory().split(0.9, random_state=0)
    return {
        "training": training,
        "testing": testing,
        "validation": testing,
        "model": TransROWLHRS,
        "model_kwargs": {"embedding_dim": 16},
        "training_loop": GroupedTrainingLoop,
        "training_loop_kwargs": {
            "knowledge": knowledge(training, turtle(TOWN_ONTOLOGY)),
            "settings": {"min_steps": 0, "warm_up_epochs": 5},
        },
        "training_kwargs": {"num_epochs": 3, "batch_size": 256, "use_tqdm": False},
        "evaluation_kwargs": {"batch_size": 64, "use_tqdm": False},
    }


@pytest.mark.parametrize("loop", ["grouped", "slcwa"])
def test_hpo_pipeline(arguments, loop, monkeypatch):
    # `hpo_pipeline` has no parameter for the seeds of its trials, and draws each from the system.
    monkeypatch.setattr("pykeen.pipeline.api.random_non_negative_int", lambda: 0)
    if loop == "slcwa":
        graph = arguments.pop("training_loop_kwargs")["knowledge"]
        arguments |= {
            "training_loop": "slcwa",
            "negative_sampler": AxiomNegativeSampler,
            "negative_sampler_kwargs": {"knowledge": graph, "num_negs_per_pos": 4},
            "optimizer_kwargs": {"lr": 0.01},
        }
        arguments["training_kwargs"] |= {"pin_memory": False, "num_epochs": 4, "batch_size": 64}
    del arguments["model_kwargs"]
    ranges = {"embedding_dim": {"type": int, "low": 8, "high": 32, "q": 8}}
    study = hpo_pipeline(
        n_trials=2, model_kwargs_ranges=ranges, sampler_kwargs={"seed": 0}, **arguments
    ).study
    assert [trial.state.name for trial in study.trials] == ["COMPLETE"] * 2
    assert study.best_value > 0.1
    assert "model.embedding_dim" in study.best_params


@pytest.fixture
def adagrad_arguments(arguments):
    return arguments | {
        "loss": "crossentropy",
        "optimizer": "adagrad",
        "optimizer_kwargs": {"lr": 1.0},
        "random_seed": 0,
    }


def test_loop_supports_stoppers_and_checkpoints(adagrad_arguments, tmp_path):
    stopper = {"stopper": "early", "stopper_kwargs": {"frequency": 1, "patience": 9}}
    training_kwargs = adagrad_arguments["training_kwargs"]
    training_kwargs |= {"checkpoint_name": "run.pt", "checkpoint_directory": tmp_path}
    first = pipeline(**adagrad_arguments, **stopper)
    assert len(first.stopper.results) == 3
    assert len(set(first.model.hierarchy.cluster_ids.tolist())) == first.model.num_relations // 2

    training_kwargs["num_epochs"] = 5
    resumed = pipeline(**adagrad_arguments, **stopper)
    assert resumed.losses[: len(first.losses)] == first.losses
    assert len(resumed.losses) > len(first.losses)
    assert resumed.get_metric("hits@10") > 0.5


def test_loop_applies_scheduler(adagrad_arguments):
    adagrad_arguments["training_kwargs"]["num_epochs"] = 5
    result = pipeline(
        **adagrad_arguments,
        lr_scheduler="constant",
        lr_scheduler_kwargs={"factor": 1e-12, "total_iters": 9},
    )
    matrices = result.model.relation_representations[1]()
    torch.testing.assert_close(matrices, torch.eye(16).expand_as(matrices))


def test_settings_accept_stored_keys_and_field_names(adagrad_arguments):
    def compute_losses(**settings):
        adagrad_arguments["training_loop_kwargs"]["settings"] = settings
        return pipeline(**adagrad_arguments).losses

    expected = compute_losses(min_steps=0, initial_accumulator_value=1.0, entity_dropout=0.5)
    assert compute_losses(fewest_steps=0, caution=1.0, blank_share=0.5) == expected
    assert compute_losses(fewest_steps=0) != expected
    with pytest.raises(TypeError, match="no_such_field"):
        compute_losses(no_such_field=1)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"loss": "softplus"}, "marginranking"),
        ({"optimizer": "adamw"}, "SGD, Adagrad or Adam"),
        ({"model": "mure"}, "models of kgweave.pykeen"),
    ],
)
def test_loop_rejects_unsupported_components(arguments, overrides, message):
    with pytest.raises(ValueError, match=message):
        pipeline(**arguments | overrides, random_seed=0)
