"""Initialize a TransR model from TransE, and derive its relation hierarchy by k-means."""

import warnings
from dataclasses import replace
from typing import cast

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from kgweave.embedding.models.factory import create_model
from kgweave.embedding.models.grouped_models import (
    TransE,
    TransR,
    TransROWLHRS,
    TransROWLHRS3,
    TransROWLR,
)
from kgweave.embedding.models.interactions import DistanceInteraction
from kgweave.embedding.models.representations import get_torch_embedding
from kgweave.embedding.training.trainer import Trainer
from kgweave.utils.arrays import FloatArray, IntArray, group_indices


def create_warm_up_trainer(trainer: Trainer) -> Trainer | None:
    """Return a TransE trainer on the same graph and generator, or None unless for a `TransR`."""
    if not isinstance(trainer.model, TransR):
        return None
    graph, settings, rng = trainer.graph, trainer.settings.derive_warm_up_settings(), trainer.rng
    settings = replace(settings, norm=cast(DistanceInteraction, trainer.model.interaction).norm)
    model = create_model(graph, TransE.name, settings, rng)
    target, source = (
        get_torch_embedding(each.entity_representations[0]).weight
        for each in (trainer.model, model)
    )
    if target.shape == source.shape:
        target.data = source.data  # saves memory: the warm-up would overwrite `target` anyway
    # TransROWL^R trains on no entailed triples, and the others depend on the inverse triples.
    has_same_triples = model.use_inverse_triples == trainer.model.use_inverse_triples
    has_same_triples &= not isinstance(trainer.model, TransROWLR)
    index = trainer.batch_sampler.index if has_same_triples else None
    return Trainer(model, graph, settings, rng, triple_index=index)


def initialize_from_warm_up(trainer: Trainer, warm_up_trainer: Trainer) -> None:
    """Copy the vectors of TransE with their optimizer state, and build the hierarchy, if any."""
    model, source_model = trainer.model, warm_up_trainer.model
    assert isinstance(model, TransR)
    for target, source in (
        (model.entity_representations[0], source_model.entity_representations[0]),
        (model.translation_vectors, source_model.relation_representations[0]),
    ):
        trainer.optimizer.copy_embedding(target, source, warm_up_trainer.optimizer)
    if isinstance(model, TransROWLHRS) and model.fixed_clusters is None:
        _cluster_relations(model, trainer)
    if isinstance(model, TransROWLHRS3):
        _split_relations(model, trainer)


def cluster_vectors(vectors: FloatArray, cluster_count: int, rng: np.random.Generator) -> IntArray:
    """Return the (n,) k-means cluster of each of the (n, dim) `vectors`."""
    seed = int(rng.integers(2**31))
    k_means = KMeans(cluster_count, init="random", n_init=1, max_iter=100, random_state=seed)
    # scikit-learn warns if there are fewer distinct vectors than clusters.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return k_means.fit_predict(vectors)


def _cluster_relations(model: TransROWLHRS, trainer: Trainer) -> None:
    translations = model.translation_vectors().detach().numpy()
    cluster_count = trainer.settings.compute_cluster_count(len(translations))
    cluster_ids = cluster_vectors(translations, cluster_count, trainer.rng)
    model.hierarchy.cluster_ids.copy_(torch.from_numpy(cluster_ids))


def _split_relations(model: TransROWLHRS3, trainer: Trainer) -> None:
    """Assign the triples of each large relation to subrelations by their offsets `t - h`."""
    triples, entities = trainer.graph.triples, model.get_entity_vectors().detach().numpy()
    min_triples = max(trainer.settings.min_triples_to_split, model.subrelation_count)
    model.subrelations.is_split.fill_(False)
    for relation, rows in group_indices(triples[:, 1]):
        if len(rows) >= min_triples:
            offsets = entities[triples[rows, 2]] - entities[triples[rows, 0]]
            subrelation_ids = cluster_vectors(offsets, model.subrelation_count, trainer.rng)
            trainer.batch_sampler.subrelation_ids[rows] = subrelation_ids
            model.subrelations.is_split[relation] = True
