"""The training stage of `embed`, for kgweave's models and for PyKEEN's stock models."""

from typing import NamedTuple

import numpy as np
from pykeen.models import Model

from kgweave.embedding.known_triples import KnownTriples
from kgweave.embedding.models.conversion import extract_entity_vectors
from kgweave.embedding.pykeen_adapter.stock_training import train_stock_model
from kgweave.embedding.ranking import rank_triples
from kgweave.embedding.settings import MODELS, Settings
from kgweave.embedding.state_dicts import export_state_dict
from kgweave.embedding.training.early_stopping import ValidationResult, Validator
from kgweave.embedding.training.procedure import train_model
from kgweave.errors import UsageError
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.runtime.checkpoints import Checkpoints
from kgweave.runtime.progress import ProgressCallback
from kgweave.runtime.torch_settings import enable_bfloat16_matmul, limit_torch_threads
from kgweave.utils.arrays import FloatArray, IntArray, NamedArrays

_MAX_VALIDATION_TRIPLES = 4000
"""A larger sample would not distinguish two epochs any better."""


class TrainedModel(NamedTuple):
    vectors: FloatArray
    """Shape (entity_count, dim)."""
    weights: NamedArrays
    validation_results: list[ValidationResult]


def run_training(
    graph: KnowledgeGraph,
    valid_triples: IntArray,
    *,
    model_name: str,
    settings: Settings,
    seed: int,
    device: str,
    checkpoints: Checkpoints | None,
    on_progress: ProgressCallback,
) -> TrainedModel:
    """Train a model on `graph`, with early stopping unless the (n, 3) `valid_triples` is empty."""
    rng, sampling_rng = np.random.default_rng(seed).spawn(2)
    validator = (
        _create_validator(graph, valid_triples, sampling_rng) if len(valid_triples) else None
    )
    model: Model
    if model_name in MODELS:
        with limit_torch_threads(), enable_bfloat16_matmul():
            trainer, results = train_model(
                graph,
                model_name,
                settings,
                rng,
                on_progress,
                validator=validator,
                device=device,
                checkpoints=checkpoints,
            )
        model = trainer.model
    elif device.startswith("cuda"):
        raise UsageError(
            f"device must be auto or cpu for the model {model_name}, got {device!r}; "
            "only kgweave's own models use a GPU"
        )
    else:
        model, results = train_stock_model(
            graph, model_name, settings, rng, on_progress, validator=validator
        )
    return TrainedModel(extract_entity_vectors(model), export_state_dict(model), results)


def _create_validator(
    graph: KnowledgeGraph, valid_triples: IntArray, rng: np.random.Generator
) -> Validator:
    """Return a function that computes a model's filtered MRR on a fixed sample."""
    known_triples = KnownTriples(
        np.concatenate([graph.triples, valid_triples]), len(graph.relations)
    )
    sample = rng.permutation(valid_triples)[:_MAX_VALIDATION_TRIPLES]
    return lambda model: float(np.mean(1 / rank_triples(model, sample, known_triples).filtered))
