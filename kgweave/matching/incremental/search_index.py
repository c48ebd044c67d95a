"""The inverted index of a source, which finds the candidates of a record without reading all."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kgweave.matching.blocking.keys import collect_keys, select_key_columns
from kgweave.matching.blocking.search import POSTINGS_PER_QUERY, search_postings
from kgweave.matching.state import EXCLUDED
from kgweave.matching.tasks import get_linkable_kinds
from kgweave.preprocessing.columns import ValueType
from kgweave.preprocessing.profiles import EntityProfiles
from kgweave.preprocessing.text_features import count_trigrams, hash_words
from kgweave.records.pairs import NO_PAIRS, Pairs
from kgweave.utils.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    drop_repeats,
    expand_ranges,
    find_sorted,
    mark_first_items,
    sort_keys,
)
from kgweave.utils.hashing import combine_hashes
from kgweave.utils.mapped_arrays import allocate_array, spill_array
from kgweave.utils.sparse import SparseMatrix, build_count_matrix

TERM_KINDS = ("trigrams", "words", "neighbors")
"""Each has its own index, so that a strong match in one is not crowded out by the others."""

_CELL_SIZES_KM = (0.5, 4, 30)


class Terms(NamedTuple):
    """Entity `entities[k]` has the term `keys[k]`. A neighbor's key is its entity ID."""

    entities: IntArray
    keys: IntArray

    @staticmethod
    def concatenate(groups: Sequence["Terms"]) -> "Terms":
        size = sum(len(group.keys) for group in groups)
        columns = zip(*groups, strict=True)
        return Terms(*(np.concatenate(c, out=allocate_array(size, np.int64)) for c in columns))

    def select_entities(self, is_selected: BoolArray) -> "Terms":
        """`is_selected` is indexed by entity ID."""
        mask = is_selected[self.entities]
        return Terms(self.entities[mask], self.keys[mask])


class Postings(NamedTuple):
    """The entities of each term. A term that too many entities have is left out."""

    keys: IntArray
    """Sorted."""
    offsets: IntArray
    """Shape (keys + 1,): where the items of each key start in `entities`."""
    entities: IntArray
    factors: FloatArray
    """By entity ID, the inverse of the norm of its term weights."""

    @classmethod
    def from_terms(cls, terms: Terms, entity_count: int) -> "Postings":
        order, keys = sort_keys(terms.keys)
        entities = terms.entities[order]
        is_first = mark_first_items(keys)
        del order
        keys, packed = keys[is_first], np.cumsum(is_first, dtype=np.int64)
        packed <<= 32
        packed |= entities
        packed.sort(stable=True)  # nearly sorted
        packed = drop_repeats(packed)
        offsets = np.append(np.flatnonzero(np.diff(packed >> 32, prepend=0)), len(packed))
        entities, counts = packed.astype(np.int32), np.diff(offsets)
        del packed
        squares = np.zeros(entity_count, np.float32)
        np.add.at(squares, entities, np.repeat(_weigh_terms(counts, entity_count), counts))
        is_kept = counts <= POSTINGS_PER_QUERY
        offsets = np.append(0, np.cumsum(counts[is_kept]))
        arrays = keys[is_kept], offsets, entities[np.repeat(is_kept, counts)]
        keys, offsets, entities = map(spill_array, arrays)
        return cls(keys, offsets, entities, np.maximum(squares, 1e-6) ** -0.5)

    def search(self, terms: Terms, top_k: int) -> Pairs:
        """Pair each entity of `terms` with the `top_k` that have the highest cosine with it."""
        indices = find_sorted(self.keys, terms.keys)
        if not (is_known := indices >= 0).any():
            return NO_PAIRS
        seekers, rows = np.unique(terms.entities[is_known], return_inverse=True)
        indices, columns = np.unique(indices[is_known], return_inverse=True)
        counts = self.offsets[indices + 1] - self.offsets[indices]
        queries = build_count_matrix(rows, columns, (len(seekers), len(indices)))
        queries.data = _weigh_terms(counts, len(self.factors))[queries.indices]
        entities = self.entities[expand_ranges(self.offsets[indices], self.offsets[indices + 1])[1]]
        postings = SparseMatrix(
            (self.factors[entities], entities, np.append(0, np.cumsum(counts)).astype(np.int32)),
            shape=(len(indices), len(self.factors)),
        )
        results = search_postings(queries, postings, np.arange(len(seekers)), top_k)
        return Pairs(seekers[results.left], results.right)


def list_terms(profiles: EntityProfiles, *, is_keyed: bool) -> list[Terms]:
    """Return the terms of the linkable entities, for each of `TERM_KINDS`.

    If the sources were matched by keys, the only terms are whole values.
    """
    if is_keyed:
        no_terms, columns = Terms(*NO_PAIRS), select_key_columns(profiles)
        values = [Terms(column.entities, column.keys[column.value_indices]) for column in columns]
        return [no_terms, Terms.concatenate([no_terms, *values]), no_terms]
    graph, is_linkable = profiles.graph, get_linkable_kinds(profiles) != EXCLUDED
    name_ids, trigrams = count_trigrams(profiles.names.texts).nonzero()
    edges = np.concatenate([graph.edges, graph.schema_triples])
    groups = [
        [Terms(profiles.names.entity_ids[name_ids], trigrams)],
        [_list_words(profiles), Terms(*collect_keys(profiles, is_linkable)[::-1])],
        [Terms(edges[:, 0], edges[:, 2]), Terms(edges[:, 2], edges[:, 0])],
    ]
    for column in profiles.columns:
        for size in _CELL_SIZES_KM if column.value_type == ValueType.COORDINATE else ():
            x, y, z = (column.numbers[column.value_indices] // size).astype(np.int64).T
            cells = combine_hashes(combine_hashes(x, y), combine_hashes(z, int(10 * size)))
            groups[1].append(Terms(column.entities, cells))
    return [Terms.concatenate(group).select_entities(is_linkable) for group in groups]


def _list_words(profiles: EntityProfiles) -> Terms:
    offsets, keys = hash_words(profiles.texts)
    entities, text_ids = (profiles.name_incidence + profiles.detail_incidence).nonzero()
    rows, words = expand_ranges(offsets[text_ids], offsets[text_ids + 1])
    return Terms(entities[rows], keys[words])


def _weigh_terms(counts: IntArray, entity_count: int) -> FloatArray:
    """Return the square of the inverse document frequency."""
    return np.log1p(entity_count / counts, dtype=np.float32) ** 2
