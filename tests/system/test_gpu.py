"""Training on a CUDA GPU. Without one, only the mocked out-of-memory case runs."""

from functools import partial

import pytest
import torch
from support.embedding_models import create_town_trainer
from support.helpers import (
    EXAMPLE,
    TOWN_ONTOLOGY,
    format_citizenships,
    generate_town_graph,
    get_link_pairs,
)

import kgweave
from kgweave import TrainingError
from kgweave.embedding.settings import MODELS
from kgweave.embedding.training import procedure
from kgweave.embedding.training.optimizers import OPTIMIZERS
from kgweave.embedding.training.trainer import Trainer

requires_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")
CONFIGURATIONS = [
    *((model_name, {"loss": loss}) for model_name in MODELS for loss in ("softmax", "margin")),
    *(("transrowl-hrs", {"optimizer": name}) for name in ("adam", "sgd", "momentum")),
]


@requires_gpu
@pytest.mark.parametrize(("model_name", "overrides"), CONFIGURATIONS)
def test_gpu_losses_match_cpu(model_name, overrides):
    cpu_trainer, gpu_trainer = (create_town_trainer(model_name, **overrides) for _ in range(2))
    gpu_trainer.move_to_device("cuda")
    expected = [cpu_trainer.step() for _ in range(5)]
    assert [gpu_trainer.step() for _ in range(5)] == pytest.approx(expected, rel=0.02)


@requires_gpu
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_gpu_training_is_deterministic_across_thread_counts(turtle, optimizer):
    source = turtle(TOWN_ONTOLOGY + generate_town_graph())
    valid = turtle(format_citizenships(range(10)))
    embed = partial(kgweave.embed, source, valid=valid, dim=16, optimizer=optimizer, device="cuda")
    first, second = embed(threads=1), embed(threads=4)
    assert first.vectors.tobytes() == second.vectors.tobytes()
    assert first.model.device.type == "cpu"


@requires_gpu
def test_align_uses_gpu_on_request_with_same_links():
    torch.cuda.reset_peak_memory_stats()
    initial_peak, rng_state = torch.cuda.max_memory_allocated(), torch.cuda.get_rng_state()
    cpu_result = kgweave.align(*EXAMPLE)
    assert torch.cuda.max_memory_allocated() == initial_peak
    assert get_link_pairs(kgweave.align(*EXAMPLE, device="auto")) == get_link_pairs(cpu_result)
    assert torch.cuda.max_memory_allocated() > initial_peak
    assert torch.cuda.get_rng_state().equal(rng_state)


@pytest.fixture(params=["mocked", pytest.param("real", marks=requires_gpu)])
def gpu_out_of_memory(request, monkeypatch):
    def fail_after_one_step(trainer, device):
        if device != "cpu":
            trainer.step()
            raise torch.OutOfMemoryError("CUDA out of memory.\nFurther details")

    if request.param == "mocked":
        monkeypatch.setattr(procedure, "resolve_device", lambda name: name.replace("auto", "cuda"))
        monkeypatch.setattr(Trainer, "move_to_device", fail_after_one_step)
        yield
    else:
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction(0.0)
        yield
        torch.cuda.set_per_process_memory_fraction(1.0)


def test_out_of_memory_falls_back_to_cpu_only_for_auto(gpu_out_of_memory, turtle, caplog):
    embed = partial(kgweave.embed, turtle(TOWN_ONTOLOGY + generate_town_graph()), epochs=1)
    assert embed().vectors.tobytes() == embed(device="cpu").vectors.tobytes()
    assert "falling back to the CPU" in caplog.text
    with pytest.raises(TrainingError, match=r"CUDA out of memory.*--device cpu"):
        embed(device="cuda")
