"""The stage of `integrate` that fits a mapper on fixed spaces."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from kgweave.embedding.state_dicts import export_state_dict
from kgweave.integration.anchors import Anchors
from kgweave.integration.artifact import IntegrationArtifact
from kgweave.integration.fedcoder import FedCoder
from kgweave.integration.input_spaces import InputSpace
from kgweave.integration.input_transform import InputTransform
from kgweave.integration.mapper import SpaceMapper
from kgweave.integration.methods import extend_mapper, initialize_mapper
from kgweave.integration.options import IntegrateOptions
from kgweave.integration.training import fit_mapper
from kgweave.integration.training_space import TrainingSpace
from kgweave.integration.validation import AnchorValidator, split_anchors
from kgweave.runtime.parallel import parallel_map
from kgweave.runtime.progress import ProgressCallback
from kgweave.runtime.torch_settings import enable_bfloat16_matmul, limit_torch_threads
from kgweave.utils.arrays import FloatArray, NamedArrays


class FittedMapper(NamedTuple):
    weights: NamedArrays
    input_transforms: Sequence[InputTransform]
    """One per new space, as is `latent`."""
    latent: list[FloatArray]


@limit_torch_threads()
def fit_spaces(
    spaces: Sequence[InputSpace],
    anchors: Anchors,
    options: IntegrateOptions,
    rng: np.random.Generator,
    on_progress: ProgressCallback,
    *,
    previous: IntegrationArtifact | None,
    joint_mapper: SpaceMapper | None,
) -> FittedMapper:
    """Fit a mapper on `spaces`, and encode their entities.

    Args:
        spaces: The new spaces. In `anchors`, their indices follow those of `previous`.
        anchors: The anchors between all spaces.
        options: The method and its settings.
        rng: The source of randomness.
        on_progress: Receives the completed fraction.
        previous: A result to extend. Its encoders and decoders do not change.
        joint_mapper: The mapper of the joint training, if any. A baseline is kept as it is.
            FedCoder is fitted again, because only now can it be given the final neighbors.
    """
    settings, is_fedcoder = options.integration_settings, options.method == "fedcoder"
    mapper = None if is_fedcoder else joint_mapper

    def fit_input_transform(space: InputSpace) -> tuple[InputTransform, FloatArray]:
        if mapper is not None:
            return InputTransform(1.0), space.vectors
        edges = space.edges if is_fedcoder and not options.vectors_only else None
        return InputTransform.fit_transform(space.vectors, edges)

    input_transforms, inputs = zip(*parallel_map(fit_input_transform, spaces), strict=True)
    new_spaces = list(map(TrainingSpace, inputs))
    previous_latent = [space.latent for space in previous.spaces] if previous else []
    if previous:
        assert isinstance(previous.mapper, FedCoder)
        mapper = extend_mapper(
            previous.mapper,
            latent_vectors=previous_latent,
            new_spaces=new_spaces,
            anchors=anchors,
            shapes=options.shapes,
            settings=settings,
            rng=rng,
            on_progress=on_progress,
        )
    elif mapper is None:
        mapper = _fit_new_mapper(new_spaces, anchors, options, rng, on_progress)
    latent = [
        space.encode_entities(mapper, index)
        for index, space in enumerate(new_spaces, len(previous_latent))
    ]
    return FittedMapper(export_state_dict(mapper), input_transforms, latent)


def _fit_new_mapper(
    spaces: Sequence[TrainingSpace],
    anchors: Anchors,
    options: IntegrateOptions,
    rng: np.random.Generator,
    on_progress: ProgressCallback,
) -> SpaceMapper:
    settings = options.integration_settings
    anchors, held_out = split_anchors(anchors, settings.validation_fraction, rng)
    mapper = initialize_mapper(spaces, anchors, options.shapes, settings, rng)
    validator = AnchorValidator(mapper, spaces, held_out, settings.distance)
    with enable_bfloat16_matmul(), ExitStack() as stack:
        if settings.shared_layer and isinstance(mapper, FedCoder):
            stack.enter_context(mapper.share_last_layer(settings.latent_dim))
        fit_mapper(
            mapper, spaces, anchors, settings, rng, on_progress, should_stop=validator.should_stop
        )
        validator.early_stopping.restore_best_weights(mapper)
    return mapper
