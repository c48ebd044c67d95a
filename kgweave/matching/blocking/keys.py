"""The first step of blocking: join two graphs, or one with itself, on exact keys.

A key is a name, a value, or a pair of values. It does not depend on the property, so the join
needs no correspondence between the two vocabularies.
"""

from functools import partial
from itertools import combinations

import numpy as np

from kgweave.matching.blocking.search import search_postings
from kgweave.matching.products import get_entries
from kgweave.preprocessing.columns import Column, ValueType
from kgweave.preprocessing.profiles import EntityProfiles
from kgweave.records.pairs import NO_PAIRS, Pairs
from kgweave.runtime.parallel import parallel_map
from kgweave.utils.arrays import BoolArray, IntArray, encode_keys, expand_ranges, find_sorted
from kgweave.utils.sparse import build_count_matrix, replace_data

_MAX_PAIRED_COLUMNS = 4
_MIN_SELECTIVE_UNIQUENESS = 0.95
_MAX_SEED_FREQUENCY = 1000
_MIN_SEED_MARGIN = 5
"""In nats, beyond the information that identifies an entity."""


def join_on_keys(
    left: EntityProfiles,
    right: EntityProfiles,
    is_open: tuple[BoolArray, BoolArray],
    max_block_pairs: int,
) -> Pairs:
    """Return the pairs of open entities that share a key, without the oversized blocks."""
    (left_keys, left_entities), (right_keys, right_entities) = map(
        collect_keys, (left, right), is_open
    )
    starts, stops = (np.searchsorted(right_keys, left_keys, side) for side in ("left", "right"))
    block_sizes = np.unique(left_keys, return_counts=True)[1]
    is_small = np.repeat(block_sizes, block_sizes) * (stops - starts) <= max_block_pairs
    rows, right_rows = expand_ranges(starts[is_small], stops[is_small])
    return Pairs.union(Pairs(left_entities[is_small][rows], right_entities[right_rows]))


def join_within_source(profiles: EntityProfiles, is_open: BoolArray, max_block_size: int) -> Pairs:
    """Chain the open entities that share a key. All pairs of a block would be quadratic."""
    keys, entities = collect_keys(profiles, is_open)
    block_sizes = np.unique(keys, return_counts=True)[1]
    mask = (keys[1:] == keys[:-1]) & (np.repeat(block_sizes, block_sizes)[1:] <= max_block_size)
    return Pairs(entities[:-1], entities[1:]).take(mask).to_unordered()


def collect_keys(profiles: EntityProfiles, is_open: BoolArray) -> tuple[IntArray, IntArray]:
    """Return the sorted keys, and the entity of each."""
    columns = select_key_columns(profiles)
    groups = [(profiles.name_hashes, profiles.names.entity_ids)]
    groups += [
        (column.keys[column.value_indices], column.entities)
        for column in columns
        if not (column.is_name or column.is_neighbor_name or column.value_type == ValueType.NUMBER)
    ]
    # Two columns that are not selective alone may be so together.
    names = profiles.statistics.keep_value("paired columns", partial(_select_paired, columns))
    paired = [column for name in names for column in columns if column.name == name]
    keys_by_entity = np.zeros((len(paired), len(is_open)), np.int64)
    for keys, column in zip(keys_by_entity, paired, strict=False):
        keys[column.entities] = column.keys[column.value_indices]
    for first, second in combinations(keys_by_entity, 2):
        entities = np.flatnonzero((first != 0) & (second != 0))
        groups.append((first[entities] + second[entities], entities))

    keys, entities = map(np.concatenate, zip(*groups, strict=True))
    mask = (keys != 0) & is_open[entities]
    order = np.argsort(keys[mask], kind="stable")
    return keys[mask][order], entities[mask][order]


def select_key_columns(profiles: EntityProfiles) -> list[Column]:
    return [c for c in profiles.columns if c.value_type != ValueType.PROSE and not c.is_serial]


def find_seed_matches(left: EntityProfiles, right: EntityProfiles, seekers: IntArray) -> Pairs:
    """Pair some of the left `seekers` with a right entity with which they share rare values."""
    is_seeker, seeker_groups = np.isin(np.arange(len(left.graph)), seekers), [NO_PAIRS]
    for column in select_key_columns(left):
        rows = np.flatnonzero(is_seeker[column.entities])
        seeker_groups.append(Pairs(column.entities[rows], column.keys[column.value_indices[rows]]))
    entities, keys = Pairs.concatenate(*seeker_groups)
    keys, key_ids = encode_keys(keys)

    def list_postings(column: Column) -> Pairs:
        ids = find_sorted(keys, column.keys)
        is_rare = (ids >= 0) & (column.value_counts <= _MAX_SEED_FREQUENCY)
        rows = np.flatnonzero(is_rare[column.value_indices])
        return Pairs(ids[column.value_indices[rows]], column.entities[rows])

    postings = Pairs.union(NO_PAIRS, *parallel_map(list_postings, select_key_columns(right)))
    information = np.log(len(right.graph) / np.bincount(postings.left, minlength=len(keys)).clip(1))
    queries = build_count_matrix(entities, key_ids, (len(left.graph), len(keys)))
    queries = replace_data(queries, information[queries.indices].astype(np.float32))
    matrix = build_count_matrix(*postings, (len(keys), len(right.graph)))
    pairs = search_postings(queries, matrix, seekers, 1)
    terms = queries[pairs.left].tocoo()
    is_shared = get_entries(matrix, Pairs(terms.col, pairs.right[terms.row]))
    scores = np.bincount(terms.row, terms.data * is_shared, pairs.size)
    return pairs.take(scores > np.log(len(right.graph)) + _MIN_SEED_MARGIN)


def _select_paired(columns: list[Column]) -> list[str]:
    paired = [column for column in columns if column.uniqueness < _MIN_SELECTIVE_UNIQUENESS]
    paired.sort(key=lambda column: -column.uniqueness * column.subject_count)
    return [column.name for column in paired[:_MAX_PAIRED_COLUMNS]]
