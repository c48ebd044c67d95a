"""Compare all of the text of two entities at once, whichever attributes hold it."""

from collections.abc import Sequence

import numpy as np

from kgweave.matching.blocking.search import Query, search_both_ways, search_sparse
from kgweave.matching.comparison.base import (
    Arrays,
    Comparator,
    Comparison,
    Field,
    FieldType,
    PairBatch,
    convert_cosines_to_levels,
    encode_outcomes,
)
from kgweave.matching.comparison.lexicon import Lexicon
from kgweave.matching.products import compute_sparse_dots
from kgweave.matching.settings import MatcherSettings
from kgweave.preprocessing.profiles import EntityProfiles
from kgweave.preprocessing.text_features import compute_tf_idf, count_trigrams
from kgweave.records.pairs import Pairs
from kgweave.records.statistics import Statistics
from kgweave.utils.arrays import BoolArray, IntArray, compute_log1p
from kgweave.utils.sparse import SparseMatrix, replace_data

_ALL_TEXT = Field(FieldType.ALL_TEXT, "text")
_DETAILS = Field(FieldType.DETAILS, "text")


class TextComparator(Comparator):
    def __init__(
        self,
        sides: Sequence[EntityProfiles],
        lexicon: Lexicon,
        settings: MatcherSettings,
        statistics: Statistics,
    ) -> None:
        self._top_k = settings.text_candidates
        names = [side.count_tokens(side.name_incidence, count_trigrams) for side in sides]
        details = [side.count_tokens(side.detail_incidence, count_trigrams) for side in sides]
        texts, scope = [a + b for a, b in zip(names, details, strict=True)], statistics.create_scope
        self._trigrams = compute_tf_idf(texts, scope("trigrams"))
        self._detail_trigrams = compute_tf_idf(details, scope("details"))
        self._words = compute_tf_idf(lexicon.entity_counts, scope("words"), lexicon.token_keys)
        self._languages = list(map(_mask_detail_languages, sides))
        self._max_weight = lexicon.weights.max()
        self._word_weights = [
            replace_data(counts, lexicon.weights[counts.indices])
            for counts in lexicon.entity_counts
        ]
        self._word_sets = [counts.sign() for counts in lexicon.entity_counts]
        self._cache: Arrays | None = None

    def search(self, query: Query) -> Pairs:
        return Pairs.concatenate(
            *(
                search_both_ways(search_sparse, left, right, query, self._top_k)
                for left, right in (self._trigrams, self._words)
            )
        )

    def compare(self, batch: PairBatch) -> Comparison:
        features = self._cache = batch.update_cache(self._cache, self._compare_new_pairs)
        outcomes = {
            field: encode_outcomes(convert_cosines_to_levels(features[name], features[known] > 0))
            for field, name, known in (
                (_ALL_TEXT, "text_words", "text_known"),
                (_DETAILS, "details_cosine", "details_known"),
            )
        }
        return Comparison(features, outcomes)

    def _compare_new_pairs(self, pairs: Pairs) -> Arrays:
        left_languages, right_languages = (
            m[e] for m, e in zip(self._languages, pairs, strict=True)
        )
        is_foreign = (left_languages & right_languages == 0) & (
            left_languages * right_languages > 0
        )
        is_known = _mark_nonempty(self._trigrams, pairs)
        has_details = _mark_nonempty(self._detail_trigrams, pairs) & ~is_foreign
        shared = compute_sparse_dots(self._word_weights[0], self._word_sets[1], pairs)
        totals = [m.sum(axis=1)[e] for m, e in zip(self._word_weights, pairs, strict=True)]
        features = {
            "text_known": is_known,
            "text_foreign": is_foreign,
            "text_cosine": compute_sparse_dots(self._trigrams[0], self._trigrams[1], pairs),
            "text_words": compute_sparse_dots(self._words[0], self._words[1], pairs),
            "text_contained": shared / np.maximum(np.minimum(*totals), 1e-6),
            "text_information": compute_log1p(shared / self._max_weight),
            "text_size_min": is_known * compute_log1p(np.minimum(*totals) / self._max_weight),
            "text_size_max": is_known * compute_log1p(np.maximum(*totals) / self._max_weight),
            "details_known": has_details,
            "details_cosine": has_details
            * compute_sparse_dots(self._detail_trigrams[0], self._detail_trigrams[1], pairs),
        }
        return {name: column.astype(np.float16) for name, column in features.items()}


def _mark_nonempty(vectors: Sequence[SparseMatrix], pairs: Pairs) -> BoolArray:
    left, right = (np.diff(matrix.indptr) > 0 for matrix in vectors)
    return pairs.is_both_flagged((left, right))


def _mask_detail_languages(profiles: EntityProfiles) -> IntArray:
    """Return by entity ID a bit for each language of its values other than names, hashed to 31."""
    entities, value_ids = profiles.detail_incidence.nonzero()
    languages = profiles.value_languages[value_ids]
    masks = np.zeros(len(profiles.graph), dtype=np.int64)
    np.bitwise_or.at(masks, entities[languages > 0], 1 << languages[languages > 0] % 31)
    return masks
