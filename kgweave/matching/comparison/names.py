"""Compare the names of two entities. Of several names, the two that fit best are compared."""

import re
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import fuzz, process

from kgweave.matching.blocking.search import Query, search_both_ways, search_sparse
from kgweave.matching.comparison import token_alignment as relations
from kgweave.matching.comparison.base import (
    NOT_COMPARABLE,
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
from kgweave.matching.comparison.name_statistics import NameStatistics
from kgweave.matching.comparison.token_alignment import TokenAlignment, align_tokens
from kgweave.matching.products import (
    as_index_array,
    compute_sparse_dots,
    get_csr_arrays,
    get_entries,
)
from kgweave.matching.settings import MatcherSettings
from kgweave.ontology.entity_kinds import EntityKind
from kgweave.preprocessing.names import NameRole
from kgweave.preprocessing.profiles import EntityProfiles
from kgweave.preprocessing.text_features import compute_tf_idf, count_code_grams, count_trigrams
from kgweave.records.pairs import Pairs
from kgweave.records.statistics import Statistics
from kgweave.runtime.jit import PREFETCH_DISTANCE, compile_kernel, prefetch_item, prefetch_range
from kgweave.runtime.parallel import run_in_chunks
from kgweave.utils.arrays import FloatArray, IntArray, compute_log1p
from kgweave.utils.sparse import SparseMatrix, build_count_matrix, normalize_sparse_rows

_MAX_COMPARED_LENGTH = 200
_MAX_CROSS_LANGUAGE_NAMES = 12
_FIRST_ALTERNATIVE_ROLE = int(NameRole.ALTERNATIVE)
_ABBREVIATION_ROLE = int(NameRole.ABBREVIATION)
_IDEOGRAPH = re.compile("[\u3400-\u9fff]")
_OMISSION_PSEUDOCOUNT = 2
_MAX_NAMESAKE_RATE = 0.3
"""The scorer has seen few jobs with a higher one."""

_TOKENS = Field(FieldType.NAME_TOKENS, "names", is_name=True)
_TRIGRAMS = Field(FieldType.NAME_TRIGRAMS, "names", is_name=True)
_NUMBERS = Field(FieldType.NAME_NUMBERS, "names", is_name=True)


class NameComparator(Comparator):
    def __init__(
        self,
        sides: Sequence[EntityProfiles],
        lexicon: Lexicon,
        settings: MatcherSettings,
        statistics: Statistics,
    ) -> None:
        self._sides, self._lexicon, self._top_k = sides, lexicon, settings.text_candidates
        self._text_ids = [lexicon.get_name_text_ids(*side) for side in enumerate(sides)]
        self._statistics = statistics
        self._spellings = list(map(cache(_list_spellings), sides))  # dedupe has one source twice
        self.trigram_vectors, self._code_vectors = (
            compute_tf_idf([count(s.names.texts) for s in sides], statistics.create_scope(name))
            for name, count in (("trigrams", count_trigrams), ("codes", count_code_grams))
        )
        self._name_statistics = NameStatistics(sides, lexicon, statistics)
        self._qualifier_masks = [
            lexicon.mask_tokens_after(ids, starts) * (starts > 0)
            for ids, starts in zip(
                self._text_ids, (s.names.qualifier_starts for s in sides), strict=True
            )
        ]
        self._ideographs = [_count_ideographs(side) for side in sides]
        self._implied_tokens = [
            side.categories @ counts
            for side, counts in zip(sides, lexicon.name_counts, strict=True)
        ]
        self._cache: Arrays | None = None

    def search(self, query: Query) -> Pairs:
        owners = [side.names.entity_ids for side in self._sides]
        name_query = Query(
            *(
                Pairs(
                    *(np.flatnonzero(np.isin(*side)) for side in zip(owners, entities, strict=True))
                )
                for entities in query
            )
        )
        left, right = self.trigram_vectors
        names = search_both_ways(search_sparse, left, right, name_query, self._top_k)
        return Pairs(owners[0][names.left], owners[1][names.right])

    def compare(self, batch: PairBatch) -> Comparison:
        columns = self._cache = batch.update_cache(self._cache, self._compare_new_pairs)
        features = {name: column for name, column in columns.items() if name[0] != "_"}
        features |= self._compute_omission_costs(columns, batch.match_weights)
        outcomes = {
            field: columns[f"_{field.field_type.name}"] for field in (_TOKENS, _TRIGRAMS, _NUMBERS)
        }
        return Comparison(features, outcomes)

    def _compare_new_pairs(self, pairs: Pairs) -> Arrays:
        """Return the features, and some intermediate columns whose names start with `_`."""
        left, right = self._sides
        lexicon, statistics = self._lexicon, self._name_statistics
        is_named = pairs.is_both_flagged((left.has_name, right.has_name))
        pairs = pairs.take(is_named)
        names, similarities = self._select_names(pairs)
        cosines, best_preferred, mean_preferred, equal_count = similarities
        texts = Pairs(self._text_ids[0][names.left], self._text_ids[1][names.right])
        alignment = align_tokens(lexicon, texts)
        self._match_implied_tokens(pairs, texts, alignment)
        roles = np.array([left.names.roles[names.left], right.names.roles[names.right]])
        languages = left.names.languages[names.left], right.names.languages[names.right]
        is_foreign = (languages[0] != languages[1]) & (np.minimum(*languages) > 0)
        namesakes = np.array([statistics.namesake_counts[s][names[s]] for s in (0, 1)])
        spellings = [array[ids] for array, ids in zip(self._spellings, names, strict=True)]
        ideograph_cosines = compute_sparse_dots(self._ideographs[0], self._ideographs[1], pairs)
        has_ideographs = pairs.is_both_flagged(
            tuple(np.diff(m.indptr) > 0 for m in self._ideographs)
        )
        edited_frequencies = lexicon.frequencies[:, alignment.edited_tokens]
        is_edited = alignment.edit_fraction > 0
        token_counts = np.diff(lexicon.offsets)[np.array(texts)]
        features = {
            "name_known": 1,
            "name_cosine": cosines,
            "code_cosine": compute_sparse_dots(self._code_vectors[0], self._code_vectors[1], names),
            "name_spelling": process.cpdist(*spellings, scorer=fuzz.ratio) / 100,
            "name_coverage_min": alignment.coverage.min(axis=0),
            "name_coverage_max": alignment.coverage.max(axis=0),
            "name_information": compute_log1p(alignment.shared_weight / lexicon.weights.max()),
            "name_equal": ~alignment.unmatched.any(axis=0) & ~alignment.counts.any(axis=0),
            "name_equal_count": compute_log1p(np.maximum(equal_count - 1, 0)),
            "name_tokens_min": np.log(np.maximum(token_counts.min(axis=0), 1)),
            "name_length_min": compute_log1p(
                np.minimum(*(statistics.lengths[s][names[s]] for s in (0, 1)))
            ),
            "name_acronym": alignment.counts[relations.ACRONYM] > 0,
            "name_initials": compute_log1p(alignment.counts[relations.INITIAL]),
            "name_synonyms": compute_log1p(alignment.counts[relations.SYNONYM]),
            "name_typos": compute_log1p(alignment.counts[relations.TYPO]),
            "name_variants": compute_log1p(alignment.counts[relations.VARIANT]),
            "name_prefixes": compute_log1p(alignment.counts[relations.PREFIX]),
            "name_infixes": compute_log1p(alignment.counts[relations.INFIX]),
            "name_edit_fraction": alignment.edit_fraction,
            # A token that other entities use is a word of its own, and no typo.
            "edit_token_frequency": is_edited
            * np.log(edited_frequencies.sum(axis=0).min(axis=0).clip(1)),
            "edit_tokens_in_both": is_edited & (edited_frequencies > 0).all(axis=(0, 1)),
            "edit_tokens_separate": is_edited
            * statistics.separation[alignment.edited_tokens].min(axis=0),
            "name_inferred": (roles == NameRole.INFERRED).sum(axis=0),
            # The IRI of a class or a property is as good a name as its label.
            "name_local": (roles == NameRole.LOCAL).sum(axis=0)
            * (left.graph.kinds[pairs.left] == EntityKind.INDIVIDUAL),
            "name_alternative": (roles >= NameRole.ALTERNATIVE).sum(axis=0),
            "name_related": (roles == NameRole.RELATED).sum(axis=0),
            "name_abbreviation": (roles == NameRole.ABBREVIATION).sum(axis=0),
            "name_foreign": is_foreign,
            "preferred_known": best_preferred >= 0,
            "preferred_best": best_preferred.clip(0),
            "preferred_mean": mean_preferred,
            "namesakes_min": np.log(namesakes.min(axis=0)),
            "namesakes_max": np.log(namesakes.max(axis=0)),
            "namesakes_expected": np.minimum(
                *(statistics.expected_namesakes[s][names[s]] for s in (0, 1))
            ),
            "name_has_twin": sum(statistics.has_twin[s][names[s]].astype(int) for s in (0, 1)),
            "namesake_rate": min(statistics.namesake_rate, _MAX_NAMESAKE_RATE),
            "twin_rate": statistics.twin_rate,
            # Many ideographs have one transliteration.
            "homophone": has_ideographs * np.maximum(cosines - ideograph_cosines, 0),
            **self._describe_unmatched(pairs, names, texts, alignment),
        }
        # Unlike text in another language is no conflict.
        is_comparable = ~is_foreign | (alignment.coverage.max(axis=0) > 0)
        levels = np.where(is_comparable, alignment.compute_levels(), NOT_COMPARABLE)
        number_masks = lexicon.number_masks[np.array(texts)]
        number_levels = 3 * (alignment.unmatched & number_masks != 0).sum(axis=0)
        outcomes = {
            _TOKENS: encode_outcomes(levels, namesakes.prod(axis=0)),
            _TRIGRAMS: encode_outcomes(convert_cosines_to_levels(cosines, is_comparable)),
            _NUMBERS: encode_outcomes(
                np.where(number_masks.any(axis=0), number_levels, NOT_COMPARABLE)
            ),
        }

        def expand_rows(values: Any, dtype: type, fill_value: int = 0) -> IntArray:
            column: IntArray = np.full(len(is_named), fill_value, dtype)
            column[is_named] = values
            return column

        columns = {name: expand_rows(values, np.float16) for name, values in features.items()}
        for field, codes in outcomes.items():
            columns[f"_{field.field_type.name}"] = expand_rows(codes, np.int8, NOT_COMPARABLE)
        for side in (0, 1):
            columns[f"_text{side}"] = expand_rows(texts[side], np.int32, -1)
            columns[f"_unmatched{side}"] = expand_rows(alignment.unmatched[side], np.uint32)
        return columns

    def _match_implied_tokens(self, pairs: Pairs, texts: Pairs, alignment: TokenAlignment) -> None:
        """Count a word that names the other entity's category as a synonym, in place.

        So "oak tree" fits an "oak" that is a kind of tree, and not one that is a kind of wood.
        """
        lexicon, masks = self._lexicon, alignment.unmatched
        for side in (0, 1):
            selected = np.flatnonzero((masks[side] != 0) & (masks[1 - side] == 0))
            rows, bits, tokens = lexicon.list_tokens(texts[side][selected])
            positions = Pairs(pairs[1 - side][selected[rows]], tokens)
            is_implied = get_entries(self._implied_tokens[1 - side], positions) > 0
            implied = np.bincount(rows, bits * is_implied, len(selected)).astype(np.int64)
            selected = selected[masks[side, selected] & ~implied == 0]
            masks[side, selected] = 0
            alignment.counts[relations.SYNONYM, selected] += 1
            alignment.coverage[side, selected] = np.maximum(alignment.coverage[side, selected], 0.9)

    def _select_names(self, pairs: Pairs) -> tuple[Pairs, FloatArray]:
        """Return the best two names of each pair, and the rows that `_find_best_names` writes."""
        names = np.array(
            [side.names.offsets[ids] for side, ids in zip(self._sides, pairs, strict=True)]
        )
        similarities = np.zeros((4, pairs.size), np.float32)
        tables = [
            array
            for side, vectors in zip(self._sides, self.trigram_vectors, strict=True)
            for array in (
                side.names.offsets,
                side.names.roles,
                side.names.languages,
                *get_csr_arrays(vectors),
            )
        ]
        entities = map(as_index_array, pairs)
        run_in_chunks(_find_best_names, pairs.size, *entities, *tables, names, similarities)
        return Pairs(*names), similarities

    def _describe_unmatched(
        self, pairs: Pairs, names: Pairs, texts: Pairs, alignment: TokenAlignment
    ) -> Arrays:
        """Describe the tokens that only one name has. A `_min` feature is a substitution, and a
        `_max` feature an addition.
        """
        lexicon, size = self._lexicon, pairs.size
        sides: list[Arrays] = []
        for side, unmatched in enumerate(alignment.unmatched):
            rows, bits, tokens = lexicon.list_tokens(texts[side])
            is_open = unmatched[rows] & bits != 0
            is_number = lexicon.is_number[tokens]
            is_code = lexicon.code_masks[texts[side]][rows] & bits != 0
            is_qualifier = self._qualifier_masks[side][names[side]][rows] & bits != 0
            weights = lexicon.weights[tokens] / lexicon.weights.max()
            # A token that the other entity has in another value, such as its brand, is explained.
            is_absent = is_open.copy()
            positions = Pairs(pairs[1 - side][rows[is_open]], tokens[is_open])
            is_absent[is_open] = get_entries(lexicon.entity_counts[1 - side], positions) == 0
            is_word = is_absent & ~is_number & ~is_code & ~is_qualifier
            terms = {
                "unmatched_words": is_word,
                "unmatched_weight": is_word * weights,
                "unmatched_numbers": is_absent & is_number & ~is_qualifier,
                "unmatched_codes": is_absent & is_code & ~is_number,
                "unmatched_qualifiers": is_absent & is_qualifier,
                "unmatched_separation": is_absent * self._name_statistics.separation[tokens],
                "unmatched_in_use": is_absent * (lexicon.frequencies[1 - side, tokens] > 0),
                "name_explained": (is_open & ~is_absent) * weights,
                "name_shared_codes": (~is_open & is_code) * weights,
                "name_shared_numbers": (~is_open & is_number) * weights,
            }
            sides.append({name: np.bincount(rows, t, size) for name, t in terms.items()})
        return {
            f"{name}_{suffix}": compute_log1p(reduce(sides[0][name], sides[1][name]))
            for name in sides[0]
            for suffix, reduce in (("min", np.minimum), ("max", np.maximum))
            if f"{name}_{suffix}" != "name_shared_numbers_max"
        }

    def _compute_omission_costs(self, columns: Arrays, match_weights: FloatArray) -> Arrays:
        """Rate the unmatched tokens by how rarely the other matches leave them unmatched.

        So "Inc" or "Airport" costs little where one source always adds it.
        """
        lexicon, costs, relative_costs = self._lexicon, [], []
        token_count = len(lexicon.weights)
        for side in (0, 1):
            texts, unmatched = columns[f"_text{side}"], columns[f"_unmatched{side}"]
            pair_rows = np.flatnonzero((texts >= 0) & ((unmatched != 0) | (match_weights > 0)))
            rows, bits, tokens = lexicon.list_tokens(texts[pair_rows])
            rows = pair_rows[rows]
            weights, is_open = match_weights[rows], unmatched[rows] & bits != 0
            seen = np.bincount(tokens, weights, token_count)
            rows, tokens, weights = rows[is_open], tokens[is_open], weights[is_open]
            omitted = np.bincount(tokens, weights, token_count)
            counts = np.column_stack([seen, omitted]).astype(np.float32)
            used = np.flatnonzero((seen > 0) | self._statistics.is_replaying)
            statistics = self._statistics.create_scope(f"omissions {side}")
            seen_total, omitted_total = statistics.keep_value("totals", partial(np.sum, counts, 0))
            used_counts = partial(counts.__getitem__, used)
            counts[used] = statistics.keep_rows("counts", lexicon.token_keys[used], used_counts)
            seen, omitted = counts[tokens].T - weights
            base_rate = (omitted_total - weights + 0.5) / (seen_total - weights + 5)
            rates = (omitted + _OMISSION_PSEUDOCOUNT * base_rate) / (seen + _OMISSION_PSEUDOCOUNT)
            costs.append(np.bincount(rows, -np.log(rates), len(texts)))
            relative_costs.append(np.bincount(rows, 1 - rates, len(texts)))
        return {
            "omission_cost_min": compute_log1p(np.minimum(*costs)),
            "omission_cost_max": compute_log1p(np.maximum(*costs)),
            "omission_count_min": compute_log1p(np.minimum(*relative_costs)),
            "omission_count_max": compute_log1p(np.maximum(*relative_costs)),
        }


def _list_spellings(profiles: EntityProfiles) -> NDArray[np.object_]:
    return np.array([text[:_MAX_COMPARED_LENGTH] for text in profiles.names.texts], dtype=object)


def _count_ideographs(profiles: EntityProfiles) -> SparseMatrix:
    """Return the unit vectors of the ideographs in each primary name."""
    names = profiles.entity_names.list_primary_names()
    rows = [
        (entity, ord(ideograph))
        for entity, name in enumerate(names)
        if not name.isascii()
        for ideograph in _IDEOGRAPH.findall(name)
    ]
    entities, code_points = np.array(rows, dtype=np.int32).reshape(-1, 2).T
    return normalize_sparse_rows(build_count_matrix(entities, code_points, (len(names), 1 << 16)))


@compile_kernel
def _find_best_names(
    start: int,
    stop: int,
    left: IntArray,
    right: IntArray,
    left_names: IntArray,
    left_roles: IntArray,
    left_languages: IntArray,
    left_offsets: IntArray,
    left_columns: IntArray,
    left_data: FloatArray,
    right_names: IntArray,
    right_roles: IntArray,
    right_languages: IntArray,
    right_offsets: IntArray,
    right_columns: IntArray,
    right_data: FloatArray,
    names: IntArray,
    similarities: FloatArray,
) -> None:
    """Write the IDs of the best two names, and four rows of trigram cosines: theirs, the best and
    the mean of the preferred names in one language (-1 and 0 if none), and a count of equal names.
    """
    for k in range(start, stop):
        prefetch_item(right_names, right[min(k + 3 * PREFETCH_DISTANCE, stop - 1)])
        name = right_names[right[min(k + 2 * PREFETCH_DISTANCE, stop - 1)]]
        prefetch_item(right_offsets, name)
        prefetch_item(right_roles, name)
        prefetch_item(right_languages, name)
        ahead = right[min(k + PREFETCH_DISTANCE, stop - 1)]
        first, end = right_offsets[right_names[ahead]], right_offsets[right_names[ahead + 1]]
        prefetch_range(right_columns, first, end)
        prefetch_range(right_data, first, end)
        first_left, first_right = left_names[left[k]], right_names[right[k]]
        best_score, best_preferred, preferred_total, preferred_count = -9.0, -1.0, 0.0, 0
        foreign_score, foreign_cosine, foreign_i, foreign_j = -9.0, 0.0, 0, 0
        for i in range(first_left, left_names[left[k] + 1]):
            for j in range(first_right, right_names[right[k] + 1]):
                x, y = left_languages[i], right_languages[j]
                is_foreign = x != y and min(x, y) > 0
                if is_foreign and max(i - first_left, j - first_right) >= _MAX_CROSS_LANGUAGE_NAMES:
                    continue
                a, b, cosine = left_offsets[i], right_offsets[j], 0.0
                while a < left_offsets[i + 1] and b < right_offsets[j + 1]:
                    x, y = left_columns[a], right_columns[b]
                    cosine += (x == y) * left_data[a] * right_data[b]
                    a += x <= y
                    b += y <= x
                demotions = int(left_roles[i] >= _FIRST_ALTERNATIVE_ROLE)
                demotions += int(right_roles[j] >= _FIRST_ALTERNATIVE_ROLE)
                if not (is_foreign or demotions):
                    best_preferred = max(best_preferred, cosine)
                    preferred_total += cosine
                    preferred_count += 1
                if min(left_roles[i], right_roles[j]) == _ABBREVIATION_ROLE:
                    continue  # many things share one
                similarities[3, k] += cosine > 0.999 and not is_foreign
                score = cosine - 0.02 * demotions
                if is_foreign and score > foreign_score:
                    foreign_score, foreign_cosine, foreign_i, foreign_j = score, cosine, i, j
                elif not is_foreign and score > best_score:
                    best_score, similarities[0, k], names[0, k], names[1, k] = score, cosine, i, j
        # One spelling can have two meanings in two languages, so a common language comes first.
        if best_preferred < 0 and foreign_score > best_score + 0.1:
            similarities[0, k], names[0, k], names[1, k] = foreign_cosine, foreign_i, foreign_j
        similarities[1, k] = best_preferred
        similarities[2, k] = preferred_total / max(preferred_count, 1)
