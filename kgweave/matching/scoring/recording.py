"""Convert a `MatchModel` to named arrays and JSON values without entity IDs, and back."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from kgweave.matching.scoring.calibration import Calibration
from kgweave.matching.scoring.field_model import FieldModel
from kgweave.matching.scoring.model import AnyModel, MatchModel, Residual
from kgweave.matching.scoring.network import PretrainedScorer
from kgweave.matching.scoring.outcomes import OutcomeStatistics
from kgweave.matching.scoring.prior import MatchPrior
from kgweave.ontology.entity_kinds import EntityKind
from kgweave.records.statistics import Recording
from kgweave.utils.arrays import IntArray, add_prefix, select_by_prefix

_MODEL_PREFIX = "model {}/"
_FIELD_MODEL_PREFIX = "field model/"
_SCORER_PREFIX, _SCORER_FEATURES = "weights/", "features"
_OUTCOME_ARRAYS = (
    "group_counts",
    "is_surprising",
    "certain_counts",
    "runner_up_counts",
    "leader_counts",
)
_RESIDUAL_ARRAYS = ("weights", "biases", "output_weights")

Groups = tuple[IntArray, IntArray]
"""For each side, the result of `assign_prior_groups`."""


def record_scorer(scorer: PretrainedScorer) -> Recording:
    """The corrections of a model are valid only for the scorer that they were fitted with."""
    return {_SCORER_FEATURES: scorer.feature_names} | add_prefix(_SCORER_PREFIX, scorer.weights)


def restore_scorer(recording: Recording) -> PretrainedScorer:
    return PretrainedScorer(
        recording[_SCORER_FEATURES], select_by_prefix(_SCORER_PREFIX, recording)
    )


def record_models(models: Mapping[EntityKind, MatchModel], groups: Groups) -> Recording:
    recording: dict[str, Any] = {}
    for kind, model in models.items():
        recording |= add_prefix(_MODEL_PREFIX.format(int(kind)), _record_model(model, groups))
    return recording


def record_field_model(model: FieldModel) -> Recording:
    return add_prefix(_FIELD_MODEL_PREFIX, model.export_recording())


class ModelTemplate:
    """The models of one pair of sources, before they are bound to the entities of some graphs."""

    def __init__(self, recording: Recording, scorer: PretrainedScorer) -> None:
        entries = {k: select_by_prefix(_MODEL_PREFIX.format(int(k)), recording) for k in EntityKind}
        self._models = {kind: _restore_model(e, scorer) for kind, e in entries.items() if e}
        field_entries = select_by_prefix(_FIELD_MODEL_PREFIX, recording)
        self._field_model = FieldModel.from_recording(field_entries) if field_entries else None

    def bind_models(self, groups: Groups) -> dict[EntityKind, AnyModel]:
        """The caller sets the fields of the outcome statistics."""
        if self._field_model:
            return {EntityKind.INDIVIDUAL: self._field_model}
        rates = tuple(np.zeros(len(side), np.float32) for side in groups)
        return {
            kind: replace(
                model,
                prior=replace(model.prior, groups=groups, entity_rates=rates),
                outcomes=replace(model.outcomes, groups=model.outcomes.groups[groups[0]]),
            )
            for kind, model in self._models.items()
        }


def _record_model(model: MatchModel, groups: Groups) -> dict[str, Any]:
    prior, outcomes = model.prior, model.outcomes
    recording: dict[str, Any] = {name: getattr(outcomes, name) for name in _OUTCOME_ARRAYS}
    # Classes and individuals can share a group, and only the kind of this model counts.
    merged_groups = np.zeros(groups[0].max() + 1, np.int64)
    np.put(merged_groups, groups[0], outcomes.groups)
    is_counted = prior.groups[0] >= 0
    merged_groups[groups[0][is_counted]] = outcomes.groups[is_counted]
    recording["merged_groups"] = merged_groups
    for side, (sizes, matches) in enumerate(
        zip(prior.group_sizes, prior.group_matches, strict=True)
    ):
        padding = 0, max(int(groups[side].max()) + 1 - len(sizes), 0)
        recording[f"group_sizes {side}"] = np.pad(sizes, padding)
        recording[f"group_matches {side}"] = np.pad(matches, padding)
    recording["prior"] = [int(prior.anchor_count), float(prior.leader_count), prior.has_statistics]
    recording["calibration"] = {k: float(v) for k, v in model.calibration._asdict().items()}
    if model.outcome_weights is not None:
        recording["outcome_weights"] = model.outcome_weights
    recording["adapter_count"] = len(model.adapters)
    residuals = {"self_trained": model.self_trained, "feedback": model.feedback}
    residuals |= {f"adapter {index}": adapter for index, adapter in enumerate(model.adapters)}
    for name, residual in residuals.items():
        if residual is not None:
            recording |= {f"{name}/{key}": getattr(residual, key) for key in _RESIDUAL_ARRAYS}
            recording[f"{name}/range"] = np.array(residual.value_range, np.float32)
            recording[f"{name}/names"] = residual.names
    return recording


def _restore_model(recording: Recording, scorer: PretrainedScorer) -> MatchModel:
    """Its outcome statistics have a group for each prior group, and not for each entity."""

    def restore_residual(name: str) -> Residual | None:
        if f"{name}/names" not in recording:
            return None
        weights, biases, output_weights = (recording[f"{name}/{key}"] for key in _RESIDUAL_ARRAYS)
        low, high = recording[f"{name}/range"].tolist()
        return Residual(recording[f"{name}/names"], weights, biases, output_weights, (low, high))

    no_groups = np.zeros(0, np.int32)
    sizes, matches = (
        (recording[f"{name} 0"], recording[f"{name} 1"])
        for name in ("group_sizes", "group_matches")
    )
    adapters = map(restore_residual, map("adapter {}".format, range(recording["adapter_count"])))
    return MatchModel(
        scorer=scorer,
        prior=MatchPrior((no_groups, no_groups), (), sizes, matches, *recording["prior"]),
        outcomes=OutcomeStatistics(
            [], recording["merged_groups"], *(recording[name] for name in _OUTCOME_ARRAYS)
        ),
        calibration=Calibration(**recording["calibration"]),
        self_trained=restore_residual("self_trained"),
        adapters=tuple(filter(None, adapters)),
        outcome_weights=recording.get("outcome_weights"),
        feedback=restore_residual("feedback"),
    )
