"""The hyperparameters that users may set by name, with their ranges."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

from kgweave.embedding.settings import MODELS
from kgweave.errors import UsageError
from kgweave.utils.validation import validate_choice


class _Range(NamedTuple):
    """The type of `maximum` is that of the value."""

    minimum: int
    maximum: float


_WEIGHT = _Range(0, 1e6)
EMBEDDING_RANGES = {
    "norm": _Range(1, 2),
    "relation_dim": _Range(1, 2048),
    "cluster_count": _Range(1, 1_000_000),
    "equivalent_class_weight": _Range(0, 1.0),
    **dict.fromkeys(
        (
            *("margin", "subclass_slack", "inverse_weight", "equivalent_property_weight"),
            *("subclass_weight", "tying_weight", "cluster_penalty", "relation_penalty"),
            "subrelation_penalty",
        ),
        _WEIGHT,
    ),
}
ALIGN_RANGES = EMBEDDING_RANGES | {"autoencoder_weight": _WEIGHT}
INTEGRATION_RANGES = {
    **dict.fromkeys(("autoencoder_weight", "orthogonality_weight", "integration_weight"), _WEIGHT),
    "shared_layer": _Range(0, 1),
    "validation_fraction": _Range(0, 0.5),
}


def validate_hyperparameters(
    values: object, ranges: Mapping[str, _Range], model: str = ""
) -> dict[str, Any]:
    """Return `values` as numbers. `model` is the embedding model to which they apply, if any."""
    if values is None:
        return {}
    if not isinstance(values, Mapping):
        raise UsageError(f"hyperparameters must map names to numbers, got {type(values).__name__}")
    validated = {}
    for name, value in values.items():
        minimum, maximum = ranges[validate_choice(name, ranges, name="a hyperparameter")]
        number_type, noun = (
            (Integral, "an integer") if isinstance(maximum, int) else (Real, "a number")
        )
        if not (isinstance(value, number_type) and minimum <= float(value) <= maximum):
            raise UsageError(f"{name} must be {noun} in [{minimum}, {maximum:g}], got {value!r}")
        models = [key for key, spec in MODELS.items() if name in spec.own_settings]
        if models and model not in models:
            raise UsageError(f"{name} requires one of the models {', '.join(models)}, got {model}")
        validated[name] = type(maximum)(value)
    return validated
