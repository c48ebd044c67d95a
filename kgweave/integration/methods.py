"""Create the mapper of each integration method: initialized, extended by spaces, or restored."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import networkx as nx
import numpy as np
import torch
from torch import nn

from kgweave.embedding.state_dicts import import_state_dict
from kgweave.integration.anchors import (
    Anchors,
    build_space_graph,
    parse_pair_key,
    select_spanning_pairs,
)
from kgweave.integration.baselines import (
    LatentOrthogonalMapper,
    ProjectionMapper,
    TranslationMapper,
)
from kgweave.integration.fedcoder import FedCoder
from kgweave.integration.initialization import (
    estimate_moments,
    find_nearest_orthogonal,
    initialize_fedcoder,
    sample_anchor_vectors,
    solve_procrustes,
    solve_ridge_regression,
)
from kgweave.integration.mapper import SpaceMapper, create_linear_layer
from kgweave.integration.settings import JOINT_ONLY_METHODS, IntegrationSettings, NetworkShape
from kgweave.integration.training import fit_mapper
from kgweave.integration.training_space import TrainingSpace
from kgweave.runtime.progress import ProgressCallback
from kgweave.utils.arrays import FloatArray

_PROJECTION_RIDGE = 0.01
_LATENT_ORTHOGONAL_RIDGE = 100
"""With this much regularization, each encoder from CCA is almost a scaled rotation."""


def initialize_mapper(
    spaces: Sequence[TrainingSpace],
    anchors: Anchors,
    shapes: Sequence[NetworkShape],
    settings: IntegrationSettings,
    rng: np.random.Generator,
) -> SpaceMapper:
    """Return the mapper of `settings.method`, with closed-form initial weights.

    `shapes` has the architecture for each space, and applies only to FedCoder.
    """
    method = settings.method
    if method in JOINT_ONLY_METHODS:
        dim = spaces[0].get_vectors(np.arange(1)).shape[1]
        return TranslationMapper(len(spaces), dim, is_trainable=method == "translation")
    if method in ("projection", "orthogonal"):
        return _initialize_projections(spaces, anchors, rng, is_orthogonal=method == "orthogonal")

    pairs = select_spanning_pairs(anchors, len(spaces))
    if method == "latent-orthogonal":
        cca_settings = replace(settings, ridge=_LATENT_ORTHOGONAL_RIDGE)
        encoders = initialize_fedcoder(spaces, anchors, cca_settings, rng, pairs=pairs).encoders
        weights = [encoder.get_parameter("weight").data for encoder in encoders]
        return LatentOrthogonalMapper([find_nearest_orthogonal(weight) for weight in weights])
    mapper = initialize_fedcoder(spaces, anchors, settings, rng, pairs=pairs)
    for space_index, shape in enumerate(shapes):
        mapper.expand_layers(space_index, shape)
    return mapper


def _initialize_projections(
    spaces: Sequence[TrainingSpace],
    anchors: Anchors,
    rng: np.random.Generator,
    *,
    is_orthogonal: bool,
) -> ProjectionMapper:
    matrices = {}
    for pair, vectors in sample_anchor_vectors(spaces, anchors, anchors.keys(), rng).items():
        for direction, (inputs, outputs) in ((pair, vectors), (pair[::-1], vectors[::-1])):
            matrices[direction] = (
                find_nearest_orthogonal(outputs.T @ inputs)
                if is_orthogonal
                else solve_ridge_regression(inputs, outputs, _PROJECTION_RIDGE)
            )
    return ProjectionMapper(matrices, is_orthogonal=is_orthogonal)


def extend_mapper(
    mapper: FedCoder,
    latent_vectors: Sequence[FloatArray],
    new_spaces: Sequence[TrainingSpace],
    anchors: Anchors,
    shapes: Sequence[NetworkShape],
    settings: IntegrationSettings,
    rng: np.random.Generator,
    on_progress: ProgressCallback,
) -> FedCoder:
    """Return `mapper` plus trained encoders and decoders for `new_spaces`. Its own stay fixed.

    Args:
        mapper: The trained mapper of the existing spaces.
        latent_vectors: The (entities, latent_dim) vectors of each existing space.
        new_spaces: The spaces to add. Their indices follow those of the existing spaces.
        anchors: The anchors between all spaces.
        shapes: The architecture for each new space.
        settings: The hyperparameters.
        rng: The generator for all random draws.
        on_progress: Receives the completed fraction of the training steps.
    """
    existing_count = len(latent_vectors)
    # Each existing space takes part as its latent vectors, with the identity as its encoder.
    spaces = [*map(TrainingSpace, latent_vectors), *new_spaces]
    extension = FedCoder([nn.Identity()] * len(spaces), [nn.Identity()] * len(spaces))
    anchors = {pair: rows for pair, rows in anchors.items() if max(pair) >= existing_count}

    # In breadth-first order, each new space has anchors to a space that already has an encoder.
    initialized = set(range(existing_count))
    levels = list(nx.bfs_layers(build_space_graph(anchors, len(spaces)), initialized))
    for index in chain.from_iterable(levels[1:]):
        pairs = [pair for pair in anchors if index in pair and sum(pair) - index in initialized]
        inputs, targets = [], []
        for pair, vectors in sample_anchor_vectors(spaces, anchors, pairs, rng).items():
            side = pair.index(index)
            inputs.append(vectors[side])
            targets.append(extension.encode(pair[1 - side], vectors[1 - side]).detach())
        extension.encoders[index], extension.decoders[index] = solve_procrustes(
            estimate_moments(spaces[index], rng), torch.cat(inputs), torch.cat(targets), settings
        )
        extension.expand_layers(index, shapes[index - existing_count])
        initialized.add(index)

    fit_mapper(extension, spaces, anchors, settings, rng, on_progress)
    return FedCoder(
        [*mapper.encoders, *extension.encoders[existing_count:]],
        [*mapper.decoders, *extension.decoders[existing_count:]],
    )


def restore_mapper(
    weights: Mapping[str, Any],
    input_dims: Sequence[int],
    shapes: Sequence[NetworkShape],
    settings: IntegrationSettings,
) -> SpaceMapper:
    """Return the mapper of `settings.method` that has the exported state dict `weights`.

    `input_dims` and `shapes` have the dimension of the encoder input and the architecture of each
    space.
    """
    method, latent_dim = settings.method, settings.latent_dim
    mapper: SpaceMapper
    if method in JOINT_ONLY_METHODS:
        is_trainable = method == "translation"
        mapper = TranslationMapper(len(input_dims), input_dims[0], is_trainable=is_trainable)
    elif method == "latent-orthogonal":
        mapper = LatentOrthogonalMapper([torch.zeros(latent_dim, dim) for dim in input_dims])
    elif method == "fedcoder":
        mapper = FedCoder(
            [_create_zero_layer(dim, latent_dim) for dim in input_dims],
            [_create_zero_layer(latent_dim, dim) for dim in input_dims],
        )
        for space_index, shape in enumerate(shapes):
            mapper.expand_layers(space_index, shape)
    else:
        matrices = {
            parse_pair_key(name.removeprefix("matrices.")): torch.from_numpy(matrix)
            for name, matrix in weights.items()
        }
        mapper = ProjectionMapper(matrices, is_orthogonal=method == "orthogonal")
    import_state_dict(mapper, weights)
    return mapper


def _create_zero_layer(input_dim: int, output_dim: int) -> nn.Linear:
    return create_linear_layer(torch.zeros(output_dim, input_dim), torch.zeros(output_dim))
