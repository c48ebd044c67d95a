"""A space as the input of a mapper: fixed features, vectors of an embedding model, or both."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from kgweave.integration.mapper import SpaceMapper
from kgweave.utils.arrays import FloatArray, IntArray, split_into_blocks

if TYPE_CHECKING:  # spaces without a model must not import PyKEEN
    from kgweave.embedding.models.grouped_models import GroupedModel
    from kgweave.embedding.training.trainer import Trainer


@dataclass(frozen=True, eq=False)
class TrainingSpace:
    """The input vector of an entity is its row of `fixed_features`, then its vector in `model`."""

    fixed_features: FloatArray
    """Shape (entities, features), possibly with no columns."""
    model: "GroupedModel | None" = None
    trainer: "Trainer | None" = None
    """The trainer of `model`. Only joint training needs it, so it can be dropped afterwards."""

    def __post_init__(self) -> None:
        if self.trainer is not None and self.trainer.model is not self.model:
            raise ValueError("model must be trainer.model if trainer is not None")

    def __len__(self) -> int:
        return len(self.fixed_features)

    def get_vectors(self, entities: IntArray, *, requires_grad: bool = False) -> Tensor:
        """Return the float32 (n, dim) input vectors of the (n,) `entities`."""
        ids = torch.from_numpy(np.ascontiguousarray(entities))
        features = torch.from_numpy(self.fixed_features).index_select(0, ids).float()
        if self.model is None:
            return features
        with torch.set_grad_enabled(requires_grad):
            return torch.cat([features, self.model.get_entity_vectors(ids)], dim=1)

    @torch.no_grad()
    def encode_entities(
        self, mapper: SpaceMapper, space_index: int, rows: slice = slice(None)
    ) -> FloatArray:
        """Return the (n, latent_dim) latent vectors of `rows`, with the encoder `space_index`."""
        entities = np.arange(*rows.indices(len(self)))
        blocks = [
            mapper.encode(space_index, self.get_vectors(entities[block]))
            for block in split_into_blocks(len(entities))
        ]
        return torch.cat(blocks).numpy()
