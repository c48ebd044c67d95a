"""The `MatchModel`: everything that turns the comparisons of one kind of entity into log-odds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from kgweave.matching.scoring.calibration import Calibration
from kgweave.matching.scoring.candidates import Candidates
from kgweave.matching.scoring.columns import InputColumns
from kgweave.matching.scoring.features import ADAPTER_FEATURES, ALL_FEATURES
from kgweave.matching.scoring.field_model import FieldModel
from kgweave.matching.scoring.network import PretrainedScorer, ScorerInputs
from kgweave.matching.scoring.outcomes import OutcomeStatistics
from kgweave.matching.scoring.prior import MatchPrior
from kgweave.matching.scoring.value_conflicts import mark_reliable_fields
from kgweave.ontology.entity_kinds import EntityKind
from kgweave.runtime.parallel import parallel_map
from kgweave.utils.arrays import BoolArray, FloatArray

_ROWS_PER_BLOCK = 8192


class Encoding(NamedTuple):
    """What the job's own models read about some pairs."""

    inputs: InputColumns
    log_odds: FloatArray
    """Those of the pretrained scorer, corrected by calibration and self-training."""
    max_log_odds: FloatArray
    """The log-odds of a match against a near-twin, which limit what self-training can add."""

    def add_correction(self, correction: FloatArray) -> FloatArray:
        """Return `log_odds` plus `correction`, within the limit."""
        return np.minimum(self.log_odds + correction, np.maximum(self.log_odds, self.max_log_odds))


@dataclass(frozen=True, eq=False)
class Residual:
    """A correction of the pretrained log-odds: a linear term plus one hidden layer."""

    names: list[str]
    weights: FloatArray
    """Shape (names, 1 + hidden units). The first column is the linear term."""
    biases: FloatArray
    output_weights: FloatArray
    value_range: tuple[float, float] = -np.inf, np.inf

    @classmethod
    def from_linear(cls, names: list[str], weights: FloatArray, bias: float) -> "Residual":
        biases, output_weights = np.full(1, bias, np.float32), np.zeros(0, np.float32)
        return cls(names, weights.astype(np.float32)[:, None], biases, output_weights)

    def predict(self, encoding: Encoding) -> FloatArray:
        return predict_residuals([self], encoding)[0]


def predict_residuals(residuals: Sequence[Residual], encoding: Encoding) -> FloatArray:
    """Return shape (residuals, pairs). One matrix product serves all of them."""
    inputs = encoding.inputs
    weights = np.hstack([inputs.select_weights(r.names, r.weights) for r in residuals])
    biases = np.concatenate([residual.biases for residual in residuals])
    stops = np.cumsum([len(residual.biases) for residual in residuals])
    corrections = np.empty((len(residuals), inputs.pair_count), np.float32)
    for block, values in inputs.apply_linear_layer(weights, biases):
        for row, residual, stop in zip(corrections, residuals, stops, strict=True):
            units = values[stop - len(residual.biases) : stop]
            row[block] = units[0] + residual.output_weights @ np.maximum(units[1:], 0)
    for row, residual in zip(corrections, residuals, strict=True):
        row.clip(*residual.value_range, out=row)
    return corrections


@dataclass(frozen=True, eq=False)
class MatchModel:
    """It is fitted in each round, holds only arrays, and can be applied to any `Candidates`."""

    scorer: PretrainedScorer
    prior: MatchPrior
    outcomes: OutcomeStatistics
    calibration: Calibration = field(default_factory=Calibration)
    self_trained: Residual | None = None
    """Fitted on the likely matches and their decoys."""
    adapters: tuple[Residual, ...] = ()
    """Fitted on anchors, or on the clusters of one source. Their mean applies."""
    outcome_weights: FloatArray | None = None
    """Shape (fields, outcomes + 1), also fitted on clusters. The last column is 0."""
    feedback: Residual | None = None
    """Fitted on review decisions."""

    @property
    def reliable_fields(self) -> BoolArray:
        return mark_reliable_fields(self.outcomes.group_counts.sum(axis=1))

    def predict_log_odds(self, candidates: Candidates) -> FloatArray:
        """The one scoring function, for links, estimates and explanations alike."""
        return self.predict_log_odds_by_adapter(candidates).mean(axis=0)

    def predict_log_odds_by_adapter(self, candidates: Candidates) -> FloatArray:
        """Return shape (adapters, pairs), or (1, pairs) if there is no adapter."""
        log_odds = np.empty((len(self.adapters) or 1, candidates.pairs.size), dtype=np.float32)

        def predict_block(start: int) -> None:
            rows = slice(start, start + _ROWS_PER_BLOCK)
            encoding = self.encode(candidates.take(rows))
            log_odds[:, rows] = encoding.log_odds
            if self.adapters:
                log_odds[:, rows] += predict_residuals(self.adapters, encoding)
            if self.outcome_weights is not None:
                outcomes = candidates.outcomes[:, rows]
                log_odds[:, rows] += np.take_along_axis(self.outcome_weights, outcomes, 1).sum(0)
            if self.feedback:
                log_odds[:, rows] += self.feedback.predict(encoding)

        parallel_map(predict_block, range(0, candidates.pairs.size, _ROWS_PER_BLOCK))
        return log_odds

    def build_inputs(self, candidates: Candidates) -> ScorerInputs:
        features = candidates.features | self.prior.compute_features(candidates.pairs)
        if candidates.kind != EntityKind.INDIVIDUAL:
            features[f"is_{candidates.kind.name.lower()}"] = np.ones(candidates.pairs.size)
        if unknown_names := features.keys() - ALL_FEATURES.keys():
            raise KeyError(f"the features {sorted(unknown_names)} are not in ALL_FEATURES")
        outcome_features, cells = self.outcomes.describe_outcomes(candidates)
        return ScorerInputs(features | outcome_features, cells)

    def encode(self, candidates: Candidates) -> Encoding:
        features, cells = self.build_inputs(candidates)
        scorer = self.scorer
        names = [name for name in (*scorer.feature_names, *ADAPTER_FEATURES) if name in features]
        inputs = InputColumns.from_arrays(
            {name: features[name] for name in names}, [*scorer.pooled_names, "log_odds"]
        )
        inputs.values[-1 - len(scorer.pooled_names) : -1] = scorer.pool_cells(cells).T
        outputs = scorer.predict_log_odds(inputs)
        log_odds, max_log_odds = outputs + self.calibration.predict(candidates)
        inputs.values[-1] = log_odds.clip(-12, 12) / 4
        encoding = Encoding(inputs, log_odds, max_log_odds)
        if self.self_trained is None:
            return encoding
        correction = self.self_trained.predict(encoding)
        return encoding._replace(log_odds=encoding.add_correction(correction))


AnyModel = MatchModel | FieldModel
