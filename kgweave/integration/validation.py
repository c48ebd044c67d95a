"""Hold out anchors, and stop training a mapper when it no longer ranks them better."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from kgweave.embedding.settings import Settings
from kgweave.embedding.training.early_stopping import EarlyStopping
from kgweave.integration.anchors import Anchors
from kgweave.integration.mapper import SpaceMapper
from kgweave.integration.training_space import TrainingSpace

_MAX_ANCHORS_PER_PAIR = 2000


def split_anchors(
    anchors: Anchors, fraction: float, rng: np.random.Generator
) -> tuple[Anchors, Anchors]:
    """Return the training anchors and the held-out ones, which a pair of spaces may lack."""
    training, held_out = dict(anchors), {}
    for pair, rows in anchors.items():
        if count := min(int(fraction * len(rows)), _MAX_ANCHORS_PER_PAIR):
            held_out[pair], training[pair] = np.split(rng.permutation(rows), [count])
    return training, held_out


class AnchorValidator:
    """Ranks the counterpart of each held-out anchor among those of the others."""

    def __init__(
        self, mapper: SpaceMapper, spaces: Sequence[TrainingSpace], held_out: Anchors, distance: str
    ) -> None:
        self._mapper, self._spaces, self._held_out = mapper, spaces, held_out
        self._distance, self.early_stopping = distance, EarlyStopping(Settings())

    def should_stop(self, step: int, step_count: int) -> bool:
        if not (self._held_out and self.early_stopping.is_due(step, step_count)):
            return False
        self.early_stopping.record_result(self._mapper, step, self.compute_mrr())
        return self.early_stopping.should_stop

    @torch.no_grad()
    def compute_mrr(self) -> float:
        ranks = []
        for pair, rows in self._held_out.items():
            left, right = (
                self._mapper.encode(index, self._spaces[index].get_vectors(entities))
                for index, entities in zip(pair, rows.T, strict=True)
            )
            if self._distance == "cosine":
                left, right = functional.normalize(left), functional.normalize(right)
            distances = torch.cdist(left, right)
            ranks.append((distances <= distances.diagonal()[:, None]).sum(dim=1))
        return float((1 / torch.cat(ranks)).mean())
