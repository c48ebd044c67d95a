"""Correct the pretrained scorer where generated jobs differ from real ones."""

from typing import NamedTuple

import numpy as np

from kgweave.matching.scoring.candidates import Candidates
from kgweave.matching.scoring.outcomes import OutcomeStatistics
from kgweave.matching.scoring.value_conflicts import (
    count_exclusive_agreements,
    mark_different_identities,
    mark_equal_identifiers,
)
from kgweave.matching.settings import MatcherSettings
from kgweave.utils.arrays import BoolArray, FloatArray

_MAX_UNLIKE_CLASS_COSINE = 0.5
_MEANING_COSINE_RANGE = 0.75, 0.9
_MEANING_MARGIN_RANGE = 0, 0.1
_NAME_SIMILARITY_RANGE = 0.25, 0.45


class Calibration(NamedTuple):
    """Each field is in log-odds."""

    bias: float = 0.0
    offset: float = 0.0
    """Unlike `bias`, it does not apply to names with different numbers."""
    near_twin_offset: float = 0.0
    identity_penalty: float = 0.0
    party_penalty: float = 0.0
    confirmed_conflict_penalty: float = 0.0
    exclusive_agreement_bonus: float = 0.0
    renaming_penalty: float = 0.0
    translation_bonus: float = 0.0

    @classmethod
    def fit(
        cls, candidates: Candidates, outcomes: OutcomeStatistics, settings: MatcherSettings
    ) -> "Calibration":
        # Near-twins of one kind differ in one way, and errors in many.
        counts = outcomes.leader_name_counts[1:]
        error_count = float(counts.sum() - counts.max())
        noisiness = compute_saturation(error_count, settings.noise_half_count)
        # With more matches, the scorer can see for itself how often identifiers and names differ.
        probability = candidates.previous_probability
        coverage = compute_saturation(probability.sum(), settings.identity_half_count)
        renamed_count = float(_compute_unrelatedness(candidates) @ (probability > 0.5))
        renaming = compute_saturation(renamed_count, settings.renaming_half_count)
        return cls(
            offset=settings.base_offset + settings.max_noise_offset * noisiness,
            near_twin_offset=settings.max_near_twin_offset * noisiness,
            identity_penalty=settings.max_identity_penalty * (1 - coverage),
            party_penalty=settings.party_penalty,
            renaming_penalty=settings.max_renaming_penalty * (1 - renaming),
            translation_bonus=settings.translation_bonus,
        )

    def predict(self, candidates: Candidates) -> FloatArray:
        """Return shape (2, pairs): a correction for each output of the scorer."""
        penalties = self.identity_penalty * (
            mark_different_identities(candidates) | _mark_substitutions(candidates)
        )
        is_other_party = _mark_mentions(candidates) | (candidates.get_feature("owner_conflict") > 0)
        penalties += self.party_penalty * is_other_party
        confirmed_counts = np.expm1(candidates.get_feature("confirmed_conflicts"))
        penalties += self.confirmed_conflict_penalty * confirmed_counts
        penalties += self.renaming_penalty * _compute_unrelatedness(candidates)
        offsets = self.offset + np.array([[0], [self.near_twin_offset]])
        penalties -= self.translation_bonus * _compute_translation_scores(candidates)
        if self.exclusive_agreement_bonus:
            penalties -= self.exclusive_agreement_bonus * count_exclusive_agreements(candidates)
        # An error seldom turns one number into another.
        has_same_numbers = candidates.get_feature("unmatched_numbers_min") == 0
        return (self.bias + offsets * has_same_numbers - penalties).astype(np.float32)


def compute_saturation(count: float, half_count: float) -> float:
    """Return 0 for a `count` of 0, 0.5 for `half_count`, and nearly 1 for a much larger one."""
    return float(count**2 / (count**2 + half_count**2))


def _compute_unrelatedness(candidates: Candidates) -> FloatArray:
    """Return 1 for two names of one language that are alike only by chance, and 0 for others.

    If such a pair is linked for a shared year, its neighbors follow, and then seem to confirm it.
    A shared identifier is no such chance.
    """
    get_feature = candidates.get_feature
    is_comparable = (get_feature("name_known") > get_feature("name_foreign")) & (
        get_feature("meaning_cosine") < _MEANING_COSINE_RANGE[0]
    )
    return _compute_name_distance(candidates) * is_comparable * ~mark_equal_identifiers(candidates)


def _mark_substitutions(candidates: Candidates) -> BoolArray:
    """Mark the names of one language that each have a word that the other entity lacks."""
    get_feature = candidates.get_feature
    is_substituted = get_feature("unmatched_words_min") > get_feature("name_foreign")
    return (
        is_substituted
        & (get_feature("name_coverage_min") > 0)
        & ~mark_equal_identifiers(candidates)
    )


def _compute_name_distance(candidates: Candidates) -> FloatArray:
    """Return 0 for names that an error may explain, and 1 for those that are alike by chance."""
    features = (candidates.get_feature(name) for name in ("name_cosine", "name_coverage_min"))
    return np.interp(np.maximum(*features), _NAME_SIMILARITY_RANGE, (1, 0))


def _compute_translation_scores(candidates: Candidates) -> FloatArray | int:
    """Return 1 for names that are each other's clear best match in meaning.

    Names that are spelled alike do not count, because an encoder confuses near-twins too.
    """
    features = candidates.features
    if "meaning_cosine" not in features:
        return 0
    is_close = np.interp(features["meaning_cosine"], _MEANING_COSINE_RANGE, (0, 1))
    is_leading = np.interp(features["meaning_cosine_margin_min"], _MEANING_MARGIN_RANGE, (0, 1))
    return is_close * is_leading * _compute_name_distance(candidates)


def _mark_mentions(candidates: Candidates) -> BoolArray:
    """Mark the pairs of unlike classes in which one name is in a property such as `customerName`.

    Shared values or neighbors excuse that, unless one vocabulary distinguishes the two classes.
    """
    get_feature = candidates.get_feature
    is_unlike = (get_feature("class_known") > get_feature("class_related")) & (
        get_feature("class_name_cosine") < _MAX_UNLIKE_CLASS_COSINE
    )
    is_unsupported = get_feature("value_shared") + get_feature("edge_shared") == 0
    is_unexcused = is_unsupported | (get_feature("class_same_vocabulary") > 0)
    return np.asarray((get_feature("name_qualified") > 0) & is_unlike & is_unexcused)
