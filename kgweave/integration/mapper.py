"""The interface of FedCoder and its baselines."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from kgweave.integration.settings import IntegrationSettings


class SpaceBatch(NamedTuple):
    """The input vectors that one of two spaces contributes to a batch of anchors."""

    space_index: int
    anchor_vectors: Tensor
    """Shape (anchors, dim). Row k of both spaces belongs to the same anchor."""
    random_vectors: Tensor
    """The (samples, dim) vectors of random entities."""


class SpaceMapper(nn.Module, ABC):
    """Maps several spaces into one latent space, and back."""

    is_pairwise = False
    """Whether each pair of spaces has separate parameters, so that a step must train every pair."""

    @abstractmethod
    def encode(self, space_index: int, vectors: Tensor) -> Tensor:
        """Map the (n, dim) input vectors of a space to (n, latent_dim) latent vectors."""

    @abstractmethod
    def decode(self, space_index: int, latent: Tensor) -> Tensor:
        """Map (n, latent_dim) latent vectors to the (n, dim) input vectors of a space."""

    def translate(self, source: int, target: int, vectors: Tensor) -> Tensor:
        """Map input vectors of the space `source` to input vectors of the space `target`."""
        return self.decode(target, self.encode(source, vectors))

    @abstractmethod
    def compute_anchor_loss(
        self, left: SpaceBatch, right: SpaceBatch, settings: IntegrationSettings
    ) -> Tensor:
        """Return the mean loss of a batch of anchors between two spaces."""

    def compute_space_loss(
        self, space_index: int, vectors: Tensor, settings: IntegrationSettings
    ) -> Tensor:
        """Return the regularizer that keeps a space from collapsing, on a sample of its vectors."""
        return torch.zeros(())


def create_linear_layer(weight: Tensor, bias: Tensor) -> nn.Linear:
    """Return a layer with copies of the (out, in) `weight` and the (out,) `bias`."""
    # On the meta device, the default initialization draws nothing from torch's global generator.
    layer = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
    layer.weight = nn.Parameter(weight.detach().clone(memory_format=torch.contiguous_format))
    layer.bias = nn.Parameter(bias.detach().clone())
    return layer
