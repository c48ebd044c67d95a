"""The model names and their hyperparameters. docs/models.md defines the Greek letters."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

LOSSES = ("softmax", "margin")
STOCK_LOSS = "own"
"""The value of `Settings.loss` that selects the default loss of a stock PyKEEN model."""
LEARNING_RATES = {"adagrad": 1.0, "adam": 0.02, "sgd": 0.03, "momentum": 0.005}
AXIOM_MODES = ("all", "negatives", "terms", "none")


@dataclass(frozen=True)
class Settings:
    """The hyperparameters of an embedding model and of its training."""

    dim: int = 100
    relation_dim: int | None = None
    """The dimension into which a model with matrices projects. By default, `dim`."""
    norm: int = 2
    """The p of the p-norm in the score of a distance-based model: 1 or 2."""
    warm_up_epochs: int = 10
    """The epochs of TransE that give a TransR model its initial vectors and its clusters."""
    epochs: int = 30
    min_steps: int = 200
    """Gives more epochs to a small graph, whose epoch has only one or two batches."""
    validation_count: int = 10
    """How many times a run with validation triples ranks them."""
    patience: int = 3
    """Training stops after this many validations without an improvement."""
    axioms: str = "all"
    """What the axioms are used for: one of `AXIOM_MODES`."""

    optimizer: str = "adagrad"
    learning_rate: float = LEARNING_RATES["adagrad"]
    final_learning_rate_factor: float = 0.1
    """The learning rate decays linearly to this fraction of its initial value."""
    momentum: float = 0.9
    max_gradient_norm: float = 8.0
    """SGD and momentum clip the gradient of each row to this norm."""
    initial_accumulator_value: float = 1e4
    """Adagrad's initial sum of squares for a pretrained model, in the rows that inherit no sum.

    It shortens the first steps, which would otherwise undo the pretraining.
    """

    group_size: int = 64
    """The number of triples of one relation that share their negatives."""
    batch_size: int = 2048
    shard_count: int = 2
    """The number of parts of a batch that can be processed in parallel."""
    loss: str = "softmax"
    negatives_per_group: int = 192
    """Applies to the softmax loss. The margin loss has one negative per triple."""
    negatives_per_shard: int = 512
    """Further negatives that all groups share. Only a model without matrices can afford them."""
    axiom_negative_fraction: float = 0.25
    """The fraction of a group's negatives that is drawn to violate an axiom.

    The others are uniform, and train the model to distinguish the instances of one class.
    """
    in_batch_negative_fraction: float = 1 / 3
    """The maximum fraction of a group's negatives that are refuted targets of its other triples."""
    softmax_scale: float = 8.0
    """The factor from scores to logits: the inverse of the temperature."""
    sampling_correction: float = 0.0
    """At 1, the softmax over the sampled negatives estimates the softmax over all entities."""
    margin: float = 1.0
    """gamma"""

    subclass_slack: float = 0.0
    """beta"""
    inverse_weight: float = 1.0
    """lambda 1"""
    equivalent_property_weight: float = 1.0
    """lambda 2"""
    equivalent_class_weight: float = 0.1
    """lambda 3"""
    subclass_weight: float = 0.01
    """lambda 4"""
    tying_weight: float = 0.1
    """mu 1 to mu 6"""
    cluster_penalty: float = 1e-5
    """lambda c"""
    relation_penalty: float = 1e-4
    """lambda r"""
    subrelation_penalty: float = 1e-3
    """lambda s"""
    projection_penalty: float = 1.0
    """The weight of the amount by which the squared norm of a projected entity exceeds 1."""
    n3_penalty: float = 0.0
    """The weight of the cubed 3-norms of a triple's vectors, in models without a norm bound."""
    entity_dropout: float = 0.0
    """The probability that the entity of a query is replaced by the zero vector.

    A rare entity lies near the origin, so it then gets the most frequent targets of a relation.
    """
    dropout: float = 0.0
    """The dropout probability for the coordinates of a query vector, with the softmax loss."""
    relations_per_cluster: int = 2
    cluster_count: int | None = None
    """Overrides `relations_per_cluster`."""
    min_triples_to_split: int = 500
    """A relation with fewer triples has no subrelations."""
    reciprocal: bool = False
    """Whether each relation has a second vector, for head prediction."""

    @property
    def groups_per_batch(self) -> int:
        return max(1, self.batch_size // self.group_size)

    @property
    def uses_axiom_negatives(self) -> bool:
        return self.axioms in ("all", "negatives")

    @property
    def uses_axiom_terms(self) -> bool:
        return self.axioms in ("all", "terms")

    def compute_cluster_count(self, relation_count: int) -> int:
        count = self.cluster_count or relation_count // self.relations_per_cluster
        return max(1, min(count, relation_count))

    def derive_warm_up_settings(self) -> "Settings":
        """Return the settings for the TransE warm-up of a model that has these settings.

        With negatives per shard, small groups cost little and converge in fewer epochs.
        """
        if self.loss == "margin" or not self.negatives_per_shard:
            return self
        return replace(self, **_SMALL_GROUPS)


class ModelSpec(NamedTuple):
    """The class of a model, and where its defaults differ from those of `Settings`."""

    class_name: str
    """A class in `kgweave.embedding.models.grouped_models`."""
    defaults: Mapping[str, Any]
    learning_rates: Mapping[str, float] = LEARNING_RATES
    """The default learning rate for each optimizer."""
    own_settings: tuple[str, ...] = ()
    """The settings that it has, of those that only some models have."""


_SMALL_GROUPS: dict[str, Any] = {"group_size": 4, "negatives_per_group": 1}
_PROJECTION_DEFAULTS: dict[str, Any] = {"entity_dropout": 0.05}
_VECTOR_DEFAULTS = {"axioms": "none", "warm_up_epochs": 0, "epochs": 20, "dim": 256} | _SMALL_GROUPS
_DISTANCE_DEFAULTS = _VECTOR_DEFAULTS | {"softmax_scale": 10.0, "reciprocal": True}
_BILINEAR_DEFAULTS = _VECTOR_DEFAULTS | {
    "optimizer": "adam",
    "softmax_scale": 1.0,
    "sampling_correction": 1.0,
    "negatives_per_shard": 1024,
    "final_learning_rate_factor": 0.02,
    "n3_penalty": 0.07,
    "dropout": 0.4,
    "max_gradient_norm": 0.1,
    "reciprocal": True,
}
_BILINEAR_LEARNING_RATES = {"adagrad": 4.0, "adam": 0.012, "sgd": 5.0, "momentum": 1.0}

_DISTANCE_SPEC = partial(ModelSpec, own_settings=("norm",))
_PROJECTION_SPEC = partial(ModelSpec, own_settings=("norm", "relation_dim"))
_HIERARCHY_SPEC = partial(ModelSpec, own_settings=("norm", "relation_dim", "cluster_count"))

MODELS = {
    "transrowl-hrs": _HIERARCHY_SPEC("TransROWLHRS", _PROJECTION_DEFAULTS),
    "transrowl-hrs3": _HIERARCHY_SPEC("TransROWLHRS3", _PROJECTION_DEFAULTS),
    "transrowl": _PROJECTION_SPEC("TransROWL", _PROJECTION_DEFAULTS),
    "transrowl-r": _PROJECTION_SPEC("TransROWLR", _PROJECTION_DEFAULTS),
    "transr": _PROJECTION_SPEC("TransR", _PROJECTION_DEFAULTS | {"axioms": "none"}),
    "transe": _DISTANCE_SPEC("TransE", _DISTANCE_DEFAULTS),
    "distmult": ModelSpec("DistMult", _BILINEAR_DEFAULTS, _BILINEAR_LEARNING_RATES),
    "complex": ModelSpec("ComplEx", _BILINEAR_DEFAULTS, _BILINEAR_LEARNING_RATES),
    "rotate": _DISTANCE_SPEC("RotatE", _DISTANCE_DEFAULTS),
}

_MARGIN_LOSS_DEFAULTS = {
    "warm_up_epochs": 100,
    "epochs": 100,
    "group_size": 64,
    "batch_size": 32768,
    "shard_count": 8,
    "margin": 0.5,
    "axiom_negative_fraction": 0.5,
    "reciprocal": False,
}

_COMPLETION_TRIPLE_BUDGET = 2_500_000
_MAX_COMPLETION_EPOCHS = 18

_STOCK_DEFAULTS = {
    "axioms": "none",
    "warm_up_epochs": 0,
    "epochs": 50,
    "optimizer": "adam",
    "loss": STOCK_LOSS,
}
_STOCK_LEARNING_RATES = {"adagrad": 0.1, "adam": 0.003, "sgd": 1.0, "momentum": 0.1}
"""These differ from `LEARNING_RATES` because PyKEEN's losses are means and kgweave's are sums."""


def resolve_settings(model_name: str, **overrides: Any) -> Settings:
    """Return the default settings of a model, updated with the `overrides` that are not None.

    A `model_name` that is not in `MODELS` denotes a stock PyKEEN model.
    """
    overrides = {name: value for name, value in overrides.items() if value is not None}
    spec = MODELS.get(model_name)
    defaults: dict[str, Any] = dict(spec.defaults if spec else _STOCK_DEFAULTS)
    if overrides.get("loss") == "margin":
        has_warm_up = defaults.get("warm_up_epochs") != 0
        defaults |= _MARGIN_LOSS_DEFAULTS
        if not has_warm_up:
            defaults["warm_up_epochs"] = 0
    optimizer = (defaults | overrides).get("optimizer", Settings.optimizer)
    learning_rates = spec.learning_rates if spec else _STOCK_LEARNING_RATES
    defaults["learning_rate"] = learning_rates[optimizer]
    settings = Settings(**defaults | overrides)
    if settings.norm == 1:  # the ratio of the two norms, for a Gaussian vector
        ratio = math.sqrt(2 / math.pi * (settings.relation_dim or settings.dim))
        scaled: dict[str, Any] = {
            "softmax_scale": settings.softmax_scale / ratio,
            "margin": settings.margin * ratio,
        }
        return Settings(**defaults | scaled | overrides)
    return settings


def resolve_align_settings(model_name: str, **overrides: Any) -> Settings:
    """Return the settings for `align`, which trains briefly because links gain little from more."""
    if overrides.get("loss") == "margin":  # one negative per triple needs all its epochs
        return resolve_settings(model_name, dim=100, **overrides)
    warm_up_epochs = 4 if resolve_settings(model_name).warm_up_epochs else 0
    return resolve_settings(
        model_name,
        dim=100,
        warm_up_epochs=warm_up_epochs,
        epochs=6 - warm_up_epochs,
        min_steps=40,
        group_size=32,
        shard_count=1,
        negatives_per_group=32,
        axiom_negative_fraction=0.5,
        negatives_per_shard=0,
        entity_dropout=0.0,
        final_learning_rate_factor=1.0,
        **overrides,
    )


def resolve_completion_settings(model_name: str, triple_count: int, **overrides: Any) -> Settings:
    """Return the settings for the fused graph of `align`. A larger graph gets fewer epochs."""
    epochs = min(max(_COMPLETION_TRIPLE_BUDGET // max(triple_count, 1), 2), _MAX_COMPLETION_EPOCHS)
    warm_up_epochs = epochs * 2 // 3 if resolve_settings(model_name).warm_up_epochs else 0
    return resolve_settings(
        model_name,
        dim=100,
        warm_up_epochs=warm_up_epochs,
        epochs=epochs - warm_up_epochs,
        min_steps=20,
        **overrides,
    )
