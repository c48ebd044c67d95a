"""Split the log-odds of a pair into the contributions of the feature groups."""

from dataclasses import replace

import numpy as np

from kgweave.matching.comparison.base import FREQUENCY_BIN_COUNT, NOT_COMPARABLE
from kgweave.matching.scoring.candidates import Candidates
from kgweave.matching.scoring.features import ALL_FEATURES
from kgweave.matching.scoring.model import AnyModel, MatchModel
from kgweave.records.feature_groups import FEATURE_GROUPS
from kgweave.records.trace import MAX_SIMILAR_LEVEL
from kgweave.utils.arrays import FloatArray, IntArray

_STEPS = {key: step for step, key in enumerate([None, *FEATURE_GROUPS])}
"""By the key of a group, the step that adds it."""


def compute_attributions(candidates: Candidates, model: AnyModel) -> tuple[FloatArray, FloatArray]:
    """Return the log-odds that each group adds to the groups before it, and its similarity.

    Both have shape (pairs, groups). Leaving out one group at a time would hide those that repeat
    each other, as names and text do. A group whose features are 0 for a pair adds exactly 0, so
    that its phrase is never shown for a pair of which it is false.
    """
    outcome_groups = _assign_outcome_groups(candidates)
    # Step 0 has no group, and step k has the first k groups.
    is_step = np.zeros((candidates.pairs.size, 1 + len(FEATURE_GROUPS)), dtype=bool)
    is_step[:, 0] = True
    for name, values in candidates.features.items():
        is_step[:, _STEPS[ALL_FEATURES[name].group]] |= values != 0
    fields, rows = np.nonzero(candidates.outcomes >= 0)
    is_step[rows, outcome_groups[fields, rows]] = True

    rows, steps = np.nonzero(is_step)
    repeated = candidates.take(rows)
    for name, values in repeated.features.items():
        if step := _STEPS[ALL_FEATURES[name].group]:
            bits = values.view(f"u{values.itemsize}")  # float16 arithmetic is slow
            bits *= steps >= step
    repeated.outcomes[outcome_groups[:, rows] > steps] = NOT_COMPARABLE
    partial_model = model
    if isinstance(model, MatchModel) and model.feedback:
        partial_model = replace(model, feedback=None)
    log_odds = partial_model.predict_log_odds(repeated)

    attributions, similarities = np.zeros((2, len(is_step), len(FEATURE_GROUPS)), np.float16)
    added = np.flatnonzero(steps)
    attributions[rows[added], steps[added] - 1] = log_odds[added] - log_odds[added - 1]
    if partial_model is not model:
        last_steps = np.cumsum(is_step.sum(axis=1)) - 1
        corrections = model.predict_log_odds(candidates) - log_odds[last_steps]
        attributions[:, _STEPS["decisions"] - 1] = corrections
    for column, group in enumerate(FEATURE_GROUPS.values()):
        if group.similarity_feature in candidates.features:
            similarities[:, column] = candidates.features[group.similarity_feature]
    return attributions, similarities


def _assign_outcome_groups(candidates: Candidates) -> IntArray:
    """Return the step that adds each outcome, shape (fields, pairs)."""
    is_conflict = candidates.outcomes >= (MAX_SIMILAR_LEVEL + 1) * FREQUENCY_BIN_COUNT
    steps = np.where(is_conflict, np.int8(_STEPS["conflicts"]), np.int8(_STEPS["agreements"]))
    for row, field in zip(steps, candidates.fields, strict=True):
        if field.group != "fields":
            row[:] = _STEPS[field.group]
    return steps
