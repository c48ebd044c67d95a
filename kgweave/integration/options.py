"""The options of `integrate`, and which of them can be combined."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from kgweave.embedding.settings import MODELS
from kgweave.errors import UsageError
from kgweave.integration.settings import (
    ACTIVATIONS,
    DISTANCES,
    JOINT_ONLY_DEFAULTS,
    JOINT_ONLY_METHODS,
    LOSSES,
    METHODS,
    MODES,
    PAPER_LOSS_DEFAULTS,
    REQUIRED_MODES,
    IntegrationSettings,
    NetworkShape,
)
from kgweave.utils.validation import validate_choice, validate_integer

_MAX_LAYERS = 16
_LATENT_METHODS = ("fedcoder", "latent-orthogonal")


@dataclass(frozen=True)
class IntegrateOptions:
    mode: str
    integration_settings: IntegrationSettings
    dim: int | None
    """The dimension of the common space, unless it is to be derived from the inputs."""
    shapes: list[NetworkShape]
    """One per new space, as is `models`."""
    models: list[str | None]
    vectors_only: bool
    seed: int

    @property
    def method(self) -> str:
        return self.integration_settings.method

    @property
    def distance(self) -> str:
        return self.integration_settings.distance

    @classmethod
    def from_arguments(
        cls,
        *,
        space_count: int,
        previous_settings: IntegrationSettings | None,
        method: object,
        mode: object,
        model: object,
        dim: int | None,
        layers: object,
        activation: object,
        distance: object,
        loss: object,
        epochs: int | None,
        hyperparameters: dict[str, Any],
        vectors_only: bool,
        seed: int,
    ) -> Self:
        """Validate the arguments of `integrate`. `previous_settings` are those of `extend`."""
        overrides: dict[str, Any] = {
            name: validate_choice(value, choices, name=name)
            for name, value, choices in (
                ("method", method, METHODS),
                ("distance", distance, DISTANCES),
                ("loss", loss, LOSSES),
            )
            if value is not None
        }
        overrides |= hyperparameters
        if dim is not None:
            overrides["latent_dim"] = dim
        settings = previous_settings or _resolve_settings(overrides)
        if epochs is not None:
            settings = replace(settings, epochs=epochs)
        layer_counts = _broadcast_argument(layers, space_count, name="layers")
        activations = _broadcast_argument(activation, space_count, name="activation")
        options = cls(
            mode=validate_choice(
                mode or REQUIRED_MODES.get(settings.method, MODES[0]), MODES, name="mode"
            ),
            integration_settings=settings,
            dim=dim,
            shapes=list(map(_validate_shape, layer_counts, activations)),
            models=[
                value and validate_choice(value, MODELS, name="model")
                for value in _broadcast_argument(model, space_count, name="model")
            ],
            vectors_only=vectors_only,
            seed=seed,
        )
        if previous_settings:
            options._check_extension(overrides)
        options._check_combination(overrides)
        return options

    def resolve_latent_dim(self, dims: Sequence[int]) -> Self:
        """Return the options with the latent dimension for input spaces of dimensions `dims`."""
        settings = self.integration_settings
        if self.method in JOINT_ONLY_METHODS and len(set(dims)) > 1:
            raise UsageError(f"method {self.method} requires spaces of one dimension, got {dims}")
        if self.method == "fedcoder":
            # A direction that only one space has would add nothing but noise to the others.
            default_dim = min(settings.latent_dim, sorted(dims)[-2])
        else:
            default_dim = max(dims) if self.method == "latent-orthogonal" else dims[0]
        settings = replace(settings, latent_dim=self.dim or default_dim)
        return replace(self, integration_settings=settings)

    def _check_extension(self, overrides: dict[str, Any]) -> None:
        if self.method != "fedcoder":
            raise UsageError(f"extend requires a result of method fedcoder, got {self.method}")
        for attribute, value in overrides.items():
            if value != (previous := getattr(self.integration_settings, attribute)):
                name = "dim" if attribute == "latent_dim" else attribute
                raise UsageError(f"extend keeps the result's {name}, {previous}, got {value}")
        if self.mode != "pretrained":
            raise UsageError(f"extend moves no vector, so mode must be pretrained, got {self.mode}")

    def _check_combination(self, overrides: dict[str, Any]) -> None:
        method, mode = self.method, self.mode
        if mode != (required_mode := REQUIRED_MODES.get(method, mode)):
            raise UsageError(f"method {method} requires mode {required_mode}, got {mode}")
        if method != "fedcoder" and set(self.shapes) != {NetworkShape()}:
            raise UsageError(f"layers and activation require method fedcoder, got {method}")
        if method not in _LATENT_METHODS and overrides.keys() & {"latent_dim", "loss"}:
            raise UsageError(f"dim and loss require a method with a latent space, got {method}")
        if method != "fedcoder" and overrides.keys() & {"autoencoder_weight", "shared_layer"}:
            raise UsageError(
                f"autoencoder_weight and shared_layer require method fedcoder, got {method}"
            )
        if method != "fedcoder" and mode != "pretrained" and overrides.get("validation_fraction"):
            raise UsageError(f"validation_fraction requires method fedcoder in mode {mode}")
        if overrides.get("shared_layer") and any(
            s.layer_count == 1 and s.activation != "none" for s in self.shapes
        ):
            raise UsageError("shared_layer requires layers of at least 2 if there is an activation")
        if any(self.models) and mode != "joint":
            raise UsageError(f"model requires mode joint, got {mode}")


def _resolve_settings(overrides: dict[str, Any]) -> IntegrationSettings:
    defaults: dict[str, Any] = PAPER_LOSS_DEFAULTS if overrides.get("loss") == "paper" else {}
    if overrides.get("method") in JOINT_ONLY_METHODS:
        defaults = JOINT_ONLY_DEFAULTS
    return IntegrationSettings(**defaults | overrides)


def _broadcast_argument(value: Any, space_count: int, *, name: str) -> list[Any]:
    """Return one value per space, from no value, one for all spaces, or one for each."""
    values = list(value) if isinstance(value, Sequence) and not isinstance(value, str) else [value]
    if len(values) not in (0, 1, space_count):
        raise UsageError(
            f"{name} needs one value for all spaces, or one for each of the {space_count}, "
            f"got {len(values)}"
        )
    return values if len(values) == space_count else (values or [None]) * space_count


def _validate_shape(layers: object, activation: object) -> NetworkShape:
    name = (
        None if activation is None else validate_choice(activation, ACTIVATIONS, name="activation")
    )
    if layers is None:
        return NetworkShape() if name in (None, "none") else NetworkShape(2, str(name))
    layer_count = validate_integer(layers, name="layers", minimum=1, maximum=_MAX_LAYERS)
    return NetworkShape(layer_count, name or ("none" if layer_count == 1 else "relu"))
