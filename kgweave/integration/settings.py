"""The method names and their hyperparameters. docs/models.md defines the Greek letters."""

from dataclasses import dataclass
from typing import NamedTuple

METHODS = ("fedcoder", "projection", "orthogonal", "latent-orthogonal", "identity", "translation")
JOINT_ONLY_METHODS = ("identity", "translation")
MODES = ("pretrained", "fine-tune", "joint")
REQUIRED_MODES = dict.fromkeys(JOINT_ONLY_METHODS, "joint") | {
    "orthogonal": "pretrained",
    "latent-orthogonal": "pretrained",
}
"""The mode of each method that supports only one."""
DISTANCES = ("cosine", "euclidean")
LOSSES = ("contrastive", "paper")
ACTIVATIONS = {
    "relu": "ReLU",
    "leaky-relu": "LeakyReLU",
    "gelu": "GELU",
    "silu": "SiLU",
    "tanh": "Tanh",
    "sigmoid": "Sigmoid",
    "none": "Identity",
}
"""The class in `torch.nn` of each activation function."""

JOINT_ONLY_DEFAULTS = {"distance": "euclidean", "integration_weight": 10.0}
"""The defaults for `JOINT_ONLY_METHODS`.

These have no matrix, so only the anchor loss can rotate the spaces. One long shift would bring all
cosine similarities close to 1.
"""
PAPER_LOSS_DEFAULTS = {"distance": "euclidean", "autoencoder_weight": 0.01}
"""The defaults for `loss="paper"`."""

_MARGINS = {"cosine": 7.0, "euclidean": 24.0}
_DISTANCE_SCALES = {"cosine": 20.0, "euclidean": 24.0}


class NetworkShape(NamedTuple):
    """The architecture of both the encoder and the decoder of one space."""

    layer_count: int = 1
    activation: str = "none"


@dataclass(frozen=True)
class IntegrationSettings:
    """The hyperparameters of a `SpaceMapper` and of its training."""

    method: str = METHODS[0]
    latent_dim: int = 256
    distance: str = DISTANCES[0]
    loss: str = LOSSES[0]
    epochs: int = 12
    """The number of passes over the anchors."""
    joint_epochs: int = 6
    """The number of passes over the anchors when the embedding models are fine-tuned too."""
    min_steps: int = 100
    batch_size: int = 1024
    ridge: float = 0.5
    """The regularization of the initial CCA, relative to the mean variance of a space."""
    learning_rate: float = 0.002
    joint_learning_rate: float = 0.001
    adversarial_temperature: float = 1.0
    """How strongly the contrastive loss prefers close negatives. At 0, it weights all equally."""
    relative_distance_weight: float = 4.0
    """The weight of the distance between the two vectors of an anchor, in the contrastive loss."""
    negatives_per_anchor: int = 16
    """Applies to the paper's loss."""
    autoencoder_weight: float = 0.1
    """FedCoder's lambda."""
    orthogonality_weight: float = 0.1
    """The baselines' lambda."""
    integration_weight: float = 0.1
    """The weight of an anchor relative to a triple, in joint training."""
    shared_layer: int = 0
    """With 1, all of FedCoder's encoders end in one linear layer while they are trained."""
    validation_fraction: float = 0.0
    """The fraction of the anchors that is held out for early stopping."""
    steps_per_graph_batch: int = 1
    """In joint training, each graph trains on a batch of its triples once in this many steps."""

    @property
    def margin(self) -> float:
        """The margin gamma of the integration loss."""
        return _MARGINS[self.distance]

    @property
    def distance_scale(self) -> float:
        """The factor on distances in the loss. Latent vectors have a norm of about 1."""
        return _DISTANCE_SCALES[self.distance]


ALIGN_SETTINGS = IntegrationSettings(
    latent_dim=128,
    epochs=3,
    joint_epochs=4,
    min_steps=40,
    batch_size=512,
    ridge=0.1,
    relative_distance_weight=0,
    integration_weight=10,
    steps_per_graph_batch=2,
)
"""The brief training that `align` uses."""
