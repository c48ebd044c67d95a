"""The order in which a round corrects the pretrained scorer for its job."""

from dataclasses import replace

import numpy as np

from kgweave.matching.scoring.adapter import build_choices, fit_adapter
from kgweave.matching.scoring.calibration import Calibration
from kgweave.matching.scoring.candidates import Candidates
from kgweave.matching.scoring.holdout import Holdout
from kgweave.matching.scoring.model import MatchModel
from kgweave.matching.scoring.self_training import fit_self_training
from kgweave.matching.settings import MatcherSettings
from kgweave.records.pairs import Pairs
from kgweave.utils.arrays import BoolArray


def adapt_model(
    model: MatchModel,
    candidates: Candidates,
    is_open: BoolArray,
    held_out: Pairs,
    settings: MatcherSettings,
    rng: np.random.Generator,
) -> MatchModel:
    """Add the calibration, self-training, and an adapter if the `held_out` anchors are enough.

    `is_open` marks the `candidates` without an anchor.
    """
    model = replace(model, calibration=Calibration.fit(candidates, model.outcomes, settings))
    model = replace(model, self_trained=fit_self_training(candidates, is_open, model, settings))
    if held_out.size < settings.min_adapter_examples:
        return model
    choices = build_choices(Holdout.from_anchors(held_out, candidates, model.prior), model)
    adapter = fit_adapter(choices, np.ones(held_out.size, dtype=bool), settings, rng)
    return replace(model, adapters=(adapter,))
