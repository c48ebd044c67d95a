import pytest
import torch
from support.space_mappers import create_identity_fedcoder

from kgweave.integration.fedcoder import FedCoder
from kgweave.integration.mapper import create_linear_layer
from kgweave.integration.settings import ACTIVATIONS, IntegrationSettings, NetworkShape


def test_space_loss_is_mean_reconstruction_error():
    first_axis = torch.tensor([[1.0, 0, 0]])
    mapper = FedCoder(
        encoders=[create_linear_layer(first_axis, torch.zeros(1))],
        decoders=[create_linear_layer(first_axis.T, torch.zeros(3))],
    )
    vectors = torch.tensor([[7.0, 3, 4], [1, 0, 1]])
    loss = mapper.compute_space_loss(0, vectors, IntegrationSettings())
    assert loss.item() == pytest.approx(0.1 * (5 + 1) / 2)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_expand_layers_preserves_linear_map(activation):
    mapper = create_identity_fedcoder(space_count=1, dim=64)
    mapper.expand_layers(0, NetworkShape(3, activation))
    assert sum(isinstance(layer, torch.nn.Linear) for layer in mapper.encoders[0]) == 3
    vectors = torch.linspace(-0.1, 0.1, 128).view(2, 64)
    torch.testing.assert_close(mapper.translate(0, 0, vectors), vectors, atol=2e-3, rtol=0)
