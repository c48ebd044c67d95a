"""Draw the random sample of links from which a reviewer's answers estimate the precision."""

import numpy as np

from kgweave.utils.arrays import FloatArray, IntArray

SAMPLE_SIZE = 500
STRATUM_COUNT = 10


def draw_audit_sample(confidence: FloatArray, rng: np.random.Generator) -> IntArray:
    """Return indices into `confidence`, in the order in which to ask about them.

    The strata are equally large ranges of confidence, and each round has one link of each. So the
    reviewer may stop at any point, and all answers have the same weight.
    """
    strata = np.array_split(np.argsort(confidence, kind="stable"), STRATUM_COUNT)
    draws = [
        rng.choice(s, min(len(s), SAMPLE_SIZE // STRATUM_COUNT), replace=False) for s in strata
    ]
    rounds = np.concatenate([np.arange(len(draw)) for draw in draws])
    return np.concatenate(draws)[np.argsort(rounds + rng.random(len(rounds)))]
