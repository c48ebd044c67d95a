import numpy as np
import pytest
from scipy.special import expit

from kgweave.matching.scoring.candidates import Candidates
from kgweave.matching.scoring.columns import InputColumns
from kgweave.matching.scoring.model import Encoding
from kgweave.matching.scoring.prior import MatchPrior
from kgweave.matching.scoring.self_training import fit_self_training
from kgweave.matching.settings import MatcherSettings
from kgweave.ontology.entity_kinds import EntityKind
from kgweave.records.pairs import Pairs, ScoredPairs

MATCH_COUNT = 1000


class FixedModel:
    """Gives log-odds 8 to a pair with the feature "equal", and `log_odds` to any other."""

    def __init__(self, prior, log_odds, max_log_odds):
        self.prior, self.log_odds, self.max_log_odds = prior, log_odds, max_log_odds

    def encode(self, candidates):
        is_equal = candidates.features["equal"]
        log_odds = np.where(is_equal, 8, self.log_odds).astype(np.float32)
        limits = np.full(len(is_equal), self.max_log_odds)
        return Encoding(InputColumns.from_arrays({"equal": is_equal}), log_odds, limits)


def predict_similar_pairs(*, decoy_count, log_odds, max_log_odds=np.inf):
    """Return the adapted probability of 400 pairs of unmatched entities that are only similar.

    Half of each source is matched. So `decoy_count` similar pairs from the matched entities of each
    side stand for about as many false ones among the 400.
    """
    matched, unmatched = np.arange(MATCH_COUNT), MATCH_COUNT + np.arange(400)
    sources, targets = matched[:decoy_count], 2 * MATCH_COUNT - 1 - matched[:decoy_count]
    pairs = Pairs.union(
        Pairs(matched, matched),
        Pairs(unmatched, unmatched),
        Pairs(sources, targets),
        Pairs(targets, sources),
    )
    is_equal = (pairs.left == pairs.right) & (pairs.left < MATCH_COUNT)
    is_similar = (pairs.left == pairs.right) & ~is_equal
    probability = is_equal + is_similar * expit(log_odds)
    groups = np.zeros(2 * MATCH_COUNT, dtype=int)
    prior = MatchPrior.fit((groups, groups), ScoredPairs(pairs, 1.0 * is_equal), 1, 0, 0)
    candidates = Candidates(
        EntityKind.INDIVIDUAL,
        pairs,
        {"equal": is_equal},
        [],
        np.zeros((0, pairs.size), np.int8),
        probability,
        np.zeros(pairs.size),
    )
    model = FixedModel(prior, log_odds, max_log_odds)
    settings = MatcherSettings(min_self_training_matches=MATCH_COUNT, self_training_iterations=40)
    residual = fit_self_training(candidates, np.ones(candidates.pairs.size, bool), model, settings)
    encoding = model.encode(candidates.take(is_similar))
    return expit(encoding.add_correction(residual.predict(encoding))).mean()


@pytest.mark.parametrize("log_odds", [-3, -0.1])
@pytest.mark.parametrize("decoy_count", [40, 200, 320])
def test_probability_is_fraction_that_decoys_do_not_explain(decoy_count, log_odds):
    probability = predict_similar_pairs(decoy_count=decoy_count, log_odds=log_odds)
    assert probability == pytest.approx(1 - decoy_count / 400, abs=0.04)


def test_near_twin_log_odds_limit_the_increase():
    probability = predict_similar_pairs(decoy_count=0, log_odds=-3, max_log_odds=-2)
    assert probability == pytest.approx(expit(-2))
