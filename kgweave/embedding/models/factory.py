"""Construct a model by name: one of `MODELS`, or a stock model, which is any other of PyKEEN's."""

import inspect
import re
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any

import numpy as np
import torch
from pykeen.models import Model, model_resolver
from pykeen.triples import KGInfo
from pykeen.utils import NoRandomSeedNecessary

from kgweave.embedding.models import grouped_models
from kgweave.embedding.models.conversion import build_triples_factory
from kgweave.embedding.models.grouped_models import GroupedModel, TransR, TransROWLHRS
from kgweave.embedding.settings import MODELS, STOCK_LOSS, Settings
from kgweave.embedding.state_dicts import import_state_dict
from kgweave.errors import UsageError
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.utils.arrays import NamedArrays

_TORCH_RNG_LOCK = Lock()
_MAX_MATRIX_BYTES = 4e9
_MODELS_WITH_INVERSE_TRIPLES = ("compgcn", "conve", "nodepiece")
_PYKEEN_LOSSES = {STOCK_LOSS: None, "margin": "marginranking", "softmax": "crossentropy"}
_UNSUPPORTED_NAME_PATTERN = re.compile(
    "inductive|literal|baseline|cooccurrence|fixed|marginal|soft"
)


def list_stock_models() -> list[str]:
    """Return the sorted names of the stock models that train on the triples of one graph alone."""
    names = set(model_resolver.lookup_dict) - set(MODELS)
    return sorted(name for name in names if not _UNSUPPORTED_NAME_PATTERN.search(name))


def create_model(
    graph: KnowledgeGraph, model_name: str, settings: Settings, rng: np.random.Generator
) -> GroupedModel:
    """Return an untrained instance of `MODELS[model_name]` for `graph`.

    Raises:
        UsageError: The projection matrices would exceed `_MAX_MATRIX_BYTES`.
    """
    model_class = getattr(grouped_models, MODELS[model_name].class_name)
    relation_count, relation_dim = len(graph.relations), settings.relation_dim or settings.dim
    kwargs = {"relation_dim": relation_dim} if issubclass(model_class, TransR) else {}
    if issubclass(model_class, TransROWLHRS):
        kwargs["cluster_count"] = settings.compute_cluster_count(relation_count)
    matrix_bytes = 4 * relation_count * settings.dim * relation_dim
    if issubclass(model_class, TransR) and matrix_bytes > _MAX_MATRIX_BYTES:
        raise UsageError(
            f"{relation_count:,} matrices of dimension {settings.dim} would take "
            f"{matrix_bytes / 1e9:.0f} GB; use a lower dim, or a model without matrices, "
            "such as transe"
        )
    with fork_torch_rng(rng):
        return model_class(
            **kwargs,
            triples_factory=KGInfo(
                len(graph), relation_count, create_inverse_triples=settings.reciprocal
            ),
            embedding_dim=settings.dim,
            scoring_fct_norm=settings.norm,
            # With a seed, PyKEEN would reseed the caller's global generators.
            random_seed=NoRandomSeedNecessary,
        )


def create_stock_model(
    graph: KnowledgeGraph, model_name: str, settings: Settings, rng: np.random.Generator
) -> Model:
    """Return an untrained instance of the stock model `model_name` for `graph`."""
    model_class = model_resolver.lookup(model_name)
    kwargs: dict[str, Any] = {
        "triples_factory": build_triples_factory(
            graph, create_inverse_triples=model_name in _MODELS_WITH_INVERSE_TRIPLES
        ),
        "loss": _PYKEEN_LOSSES[settings.loss],
        "random_seed": NoRandomSeedNecessary,
    }
    if "embedding_dim" in inspect.signature(model_class).parameters:
        kwargs["embedding_dim"] = settings.dim
    try:
        with fork_torch_rng(rng):
            return model_class(**kwargs)
    except (ValueError, ImportError) as error:
        raise UsageError(
            f"PyKEEN cannot create the model {model_name} for this graph: {error}"
        ) from None


def restore_model(
    graph: KnowledgeGraph, model_name: str, settings: Settings, weights: NamedArrays
) -> Model:
    """Return the model that has the exported state dict `weights`, in evaluation mode."""
    create = create_model if model_name in MODELS else create_stock_model
    model = create(graph, model_name, settings, np.random.default_rng(0))
    import_state_dict(model, weights)
    return model.eval()


@contextmanager
def fork_torch_rng(rng: np.random.Generator) -> Iterator[None]:
    """Seed torch's global generator from `rng` for this block, and restore it afterwards.

    PyKEEN draws from that generator. All threads share it, so the block holds a lock.
    """
    with _TORCH_RNG_LOCK, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        yield
