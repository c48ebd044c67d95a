"""FedCoder (Baumgartner et al. 2022): an encoder and a decoder per space, and one latent space."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from kgweave.integration.losses import compute_integration_loss
from kgweave.integration.mapper import SpaceBatch, SpaceMapper, create_linear_layer
from kgweave.integration.settings import ACTIVATIONS, IntegrationSettings, NetworkShape


class FedCoder(SpaceMapper):
    """Translates from space i to space j with encoder i and decoder j."""

    def __init__(self, encoders: Sequence[nn.Module], decoders: Sequence[nn.Module]) -> None:
        super().__init__()
        self.encoders, self.decoders = nn.ModuleList(encoders), nn.ModuleList(decoders)
        self.shared_layer: nn.Module = nn.Identity()

    def encode(self, space_index: int, vectors: Tensor) -> Tensor:
        return self.shared_layer(self.encoders[space_index](vectors))

    def decode(self, space_index: int, latent: Tensor) -> Tensor:
        return self.decoders[space_index](latent)

    def compute_anchor_loss(
        self, left: SpaceBatch, right: SpaceBatch, settings: IntegrationSettings
    ) -> Tensor:
        return compute_integration_loss(self, left, right, settings)

    def compute_space_loss(
        self, space_index: int, vectors: Tensor, settings: IntegrationSettings
    ) -> Tensor:
        """Return the autoencoder loss: the mean of `λ ‖e - dec(enc(e))‖`."""
        errors = (vectors - self.translate(space_index, space_index, vectors)).norm(dim=-1)
        return settings.autoencoder_weight * errors.mean()

    @contextmanager
    def share_last_layer(self, latent_dim: int) -> Iterator[None]:
        """Within the block, all encoders end in one linear layer, which starts as the identity.

        On exit, it is multiplied into the last layer of each encoder, which must be linear.
        """
        shared = self.shared_layer = _create_identity_layer(latent_dim)
        yield
        for encoder in self.encoders:
            *_, last = encoder.modules()
            assert isinstance(last, nn.Linear)
            last.weight.data, last.bias.data = (
                shared.weight.data @ last.weight.data,
                shared(last.bias).data,
            )
        self.shared_layer = nn.Identity()

    def expand_layers(self, space_index: int, shape: NetworkShape) -> None:
        """Replace the linear encoder and decoder of a space by networks of this `shape`.

        With several layers, they initially compute almost the same functions. With one layer, the
        activation follows the encoder.
        """
        encoder, decoder = self.encoders[space_index], self.decoders[space_index]
        assert isinstance(encoder, nn.Linear) and isinstance(decoder, nn.Linear)
        activation = getattr(nn, ACTIVATIONS[shape.activation])()
        if shape.layer_count > 1:
            identity = _create_identity_layer(encoder.out_features)
            self.encoders[space_index] = _build_mlp(
                encoder, identity, shape.layer_count, activation
            )
            self.decoders[space_index] = _build_mlp(
                identity, decoder, shape.layer_count, activation
            )
        elif shape.activation != "none":
            self.encoders[space_index] = nn.Sequential(encoder, activation)


def _create_identity_layer(dim: int) -> nn.Linear:
    return create_linear_layer(torch.eye(dim), torch.zeros(dim))


def _build_mlp(
    first: nn.Linear, last: nn.Linear, layer_count: int, activation: nn.Module
) -> nn.Sequential:
    """Return a network of `layer_count` linear layers that approximates `last(first(x))`.

    Each hidden layer holds x and -x, and `h(x) - h(-x)` is about linear for each activation h. This
    is the looks-linear initialization.
    """
    epsilon = torch.tensor(0.01)
    identity = torch.eye(first.out_features)
    split = torch.cat([identity, -identity])
    merge = split.T * epsilon / (activation(epsilon) - activation(-epsilon))
    input_layer = create_linear_layer(split @ first.weight, split @ first.bias)
    layers: list[nn.Module] = [input_layer, activation]
    for _ in range(layer_count - 2):
        layers += [create_linear_layer(split @ merge, torch.zeros(len(split))), activation]
    return nn.Sequential(*layers, create_linear_layer(last.weight @ merge, last.bias))
