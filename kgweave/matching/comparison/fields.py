"""Compare values attribute by attribute. The matches show which attributes correspond."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.special import rel_entr

from kgweave.matching.blocking.search import Query
from kgweave.matching.comparison.base import (
    FREQUENCY_BIN_COUNT,
    FREQUENCY_STEPS,
    LEVEL_COUNT,
    NOT_COMPARABLE,
    Arrays,
    Comparator,
    Comparison,
    Field,
    FieldType,
    PairBatch,
)
from kgweave.matching.comparison.lexicon import TokenTable
from kgweave.matching.comparison.value_levels import ColumnPair, ColumnView, get_common_type
from kgweave.matching.settings import MatcherSettings
from kgweave.matching.state import MatchState
from kgweave.preprocessing.columns import Column, ValueType
from kgweave.preprocessing.profiles import EntityProfiles
from kgweave.records.pairs import NO_PAIRS, Pairs
from kgweave.records.statistics import Statistics
from kgweave.records.trace import ComparedField, FieldTrace
from kgweave.runtime.parallel import parallel_map
from kgweave.utils.arrays import BoolArray, FloatArray, IntArray, compute_log1p

_MIN_SAMPLE_PROBABILITY = 0.15
_REALIGNMENT_GROWTH = 1.4
_SCREENING_SIZE = 40
_MIN_CHANCE_SAMPLE = 100
_MAX_FIELDS_PER_COLUMN = 2
_MIN_SECOND_FIELD_FRACTION = 0.1
_NEAREST_POINT_COUNT = 3
_FREQUENCY_POWERS = (0.08, 0.22, 0.36, 0.5)
_MAX_COLUMN_SIZE = 800
"""The scorer has seen few larger columns."""


class _Alignment(NamedTuple):
    """Two corresponding columns."""

    comparer: ColumnPair
    field: Field
    evidence: float
    """The log-likelihood ratio of their agreement among the matches, against chance."""


class FieldComparator(Comparator):
    def __init__(
        self,
        sides: Sequence[EntityProfiles],
        lexicon: TokenTable,
        settings: MatcherSettings,
        statistics: Statistics,
        rng: np.random.Generator,
        *,
        is_standalone: bool = False,
    ) -> None:
        """With `is_standalone`, it also compares complete names, and its frequency bins widen
        with the size of the sources.
        """
        self._lexicon, self._settings, self._rng = lexicon, settings, rng
        self._is_standalone, self.frequency_steps = is_standalone, list(FREQUENCY_STEPS)
        if is_standalone:
            size = (len(sides[0].graph) * len(sides[1].graph)) ** 0.5
            self.frequency_steps = statistics.keep_value(
                "frequency steps", lambda: [round(size**power) for power in _FREQUENCY_POWERS]
            )
        self._views = [
            [
                ColumnView(column, side, start)
                for column in side.columns
                if not (is_standalone and column.is_neighbor_name)
            ]
            for side, start in zip(sides, lexicon.text_starts, strict=True)
        ]
        self._is_one_source = sides[0] is sides[1]
        self._value_counts = [_count_details(side) for side in sides]
        self._statistics, self._sample_size = statistics, -1
        self._alignments = [
            _restore_alignment(description, sides, self._views, lexicon)
            for description in statistics.keep_value("alignments", list[dict[str, Any]])
        ]
        self._caches: dict[ColumnPair, Arrays] = {}
        self._cached_pairs = NO_PAIRS

    @property
    def column_pairs(self) -> list[tuple[Column, Column]]:
        """Those that `fit` has found to correspond, in the order of the outcomes."""
        return [alignment.comparer.columns for alignment in self._alignments]

    def fit(self, state: MatchState) -> None:
        if self._statistics.is_replaying:
            return
        matches = state.matches.pairs.take(state.matches.probability > _MIN_SAMPLE_PROBABILITY)
        limit = self._settings.field_sample_size
        previous_size = self._sample_size
        if min(matches.size, 4 * limit) > _REALIGNMENT_GROWTH * previous_size or (
            _REALIGNMENT_GROWTH * matches.size < previous_size
        ):
            self._sample_size = matches.size
            self._alignments = self._align_columns(
                matches.take(self._rng.permutation(matches.size))
            )
            descriptions = list(map(_describe_alignment, self._alignments))
            self._statistics.keep_value("alignments", descriptions.copy)

    def search(self, query: Query) -> Pairs:
        """Find the nearest points, if both graphs have coordinates."""
        results = [NO_PAIRS]
        for left, right in product(*map(_select_point_columns, self._views)):
            results.append(_search_points(left, right, query.seekers.left, query.targets.right))
            backward = _search_points(right, left, query.seekers.right, query.targets.left)
            results.append(backward.flipped)
        return Pairs.concatenate(*results)

    def compare(self, batch: PairBatch) -> Comparison:
        def update_cache(comparer: ColumnPair) -> Arrays:
            cache = self._caches.get(comparer)
            compute = partial(comparer.compute_outcomes, frequency_steps=self.frequency_steps)
            return batch.update_cache(cache, lambda pairs: {"outcomes": compute(pairs)})

        comparers = [alignment.comparer for alignment in self._alignments]
        self._caches = dict(zip(comparers, parallel_map(update_cache, comparers), strict=True))
        self._cached_pairs = batch.pairs
        outcomes = {a.field: self._caches[a.comparer]["outcomes"] for a in self._alignments}
        compared = np.zeros(batch.pairs.size, dtype=np.float32)
        for field, codes in outcomes.items():
            compared += (codes >= 0) & (not field.is_name)
        counts = [
            counts[side] for counts, side in zip(self._value_counts, batch.pairs, strict=True)
        ]
        features = {
            "attributes_min": compute_log1p(np.minimum(*counts)),
            "attributes_max": compute_log1p(np.maximum(*counts)),
            "attributes_compared": compute_log1p(compared),
        }
        return Comparison(features, outcomes)

    def build_field_trace(self, pairs: Pairs) -> FieldTrace:
        if not (comparers := [alignment.comparer for alignment in self._alignments]):
            return FieldTrace.create_empty(pairs.size)
        rows = pairs.find_indices(self._cached_pairs)
        missing = np.int8(NOT_COMPARABLE)
        outcomes = [np.append(self._caches[c]["outcomes"], missing)[rows] for c in comparers]
        fields = [
            ComparedField(comparer.columns[0].paths, comparer.columns[1].paths, comparer.unit)
            for comparer in comparers
        ]
        distances = [comparer.compute_distances(pairs) for comparer in comparers if comparer.unit]
        return FieldTrace(
            fields,
            np.column_stack(outcomes) // FREQUENCY_BIN_COUNT,
            np.array(distances, np.float32).reshape(len(distances), pairs.size).T.copy(),
        )

    def _align_columns(self, matches: Pairs) -> list[_Alignment]:
        """Choose the column pairs that are declared the same, or agree more than by chance."""
        settings = self._settings
        masks = [
            np.array([view.count_values(entities) > 0 for view in views]).reshape(
                len(views), matches.size
            )
            for views, entities in zip(self._views, matches, strict=True)
        ]
        options = list(self._list_options(masks))
        min_evidence = 2.5 + 0.5 * np.log(max(len(options), 1))
        evaluate = partial(self._evaluate_option, matches, min_evidence)
        seeded_options = zip(options, self._rng.spawn(len(options)), strict=True)
        candidates = [a for a in parallel_map(lambda o: evaluate(*o[0], o[1]), seeded_options) if a]

        previous = {a.comparer.columns: a.comparer for a in self._alignments}
        alignments: list[_Alignment] = []
        use_counts: Counter[Column] = Counter()
        best_evidence: dict[Column, float] = {}
        for alignment in sorted(candidates, key=lambda a: -a.evidence):
            comparer, columns = alignment.comparer, alignment.comparer.columns
            rival_evidence = max(best_evidence.get(column, 0) for column in columns)
            if self._is_one_source or (
                max(use_counts[column] for column in columns) < _MAX_FIELDS_PER_COLUMN
                and min(use_counts[column] for column in columns) == 0
                and alignment.evidence >= _MIN_SECOND_FIELD_FRACTION * rival_evidence
            ):
                use_counts.update(columns)
                best_evidence = dict.fromkeys(columns, alignment.evidence) | best_evidence
                if columns in previous and _has_same_conversion(previous[columns], comparer):
                    alignment = alignment._replace(comparer=previous[columns])  # keeps its cache
                alignments.append(alignment)
        return alignments[: settings.max_fields]

    def _list_options(self, masks: list[BoolArray]) -> Iterator[tuple[ColumnPair, BoolArray]]:
        """Yield the comparable column pairs, each with the matches that have both values."""
        supports = masks[0].astype(np.float32) @ masks[1].T.astype(np.float32)
        for (i, left), (j, right) in product(*map(enumerate, self._views)):
            a, b = left.column, right.column
            # In one source, two properties correspond only if different records use them.
            if self._is_one_source and i != j and (masks[0][i] & masks[0][j]).any():
                continue
            value_type = get_common_type(a.value_type, b.value_type)
            # `NameComparator` has the complete names, and a column of points has its parts.
            are_names = a.is_name and b.is_name
            is_redundant = are_names != (a.is_part and b.is_part)
            is_redundant &= not (are_names and self._is_standalone)
            is_supported = supports[i, j] >= 2 or _is_declared_same(a, b)
            if value_type is not None and is_supported and not is_redundant:
                yield ColumnPair(left, right, value_type, self._lexicon), masks[0][i] & masks[1][j]

    def _evaluate_option(
        self,
        matches: Pairs,
        min_evidence: float,
        comparer: ColumnPair,
        has_values: BoolArray,
        rng: np.random.Generator,
    ) -> _Alignment | None:
        columns, support = comparer.columns, int(has_values.sum())
        is_declared = _is_declared_same(*columns)
        sample = matches.take(np.flatnonzero(has_values)[: self._settings.field_sample_size])
        comparer.fit_conversion(sample)
        # Most options are hopeless, which a small sample shows.
        for size in sorted({min(_SCREENING_SIZE, sample.size), sample.size}):
            if size < sample.size and is_declared:
                continue
            match_counts = _count_levels(comparer, sample.take(np.arange(size)))
            if not (is_declared or match_counts[:-1].any()):
                return None
            chance = _estimate_chance(comparer, sample, 2 * size, rng)
            information = _compute_information(match_counts, chance)
            if not is_declared and information < self._settings.min_field_information:
                return None
        if not is_declared and information * match_counts.sum() < min_evidence:
            return None
        traits = {
            "uniqueness_min": min(column.uniqueness for column in columns),
            "uniqueness_max": max(column.uniqueness for column in columns),
            "values_per_entity": np.log(max(len(c.entities) / c.subject_count for c in columns)),
            "column_size": np.log(
                min(_MAX_COLUMN_SIZE, *(column.subject_count for column in columns))
            )
            / 5,
            "density": min(column.density for column in columns),
            "is_declared": is_declared,
            "is_identifying": any(column.is_identifying for column in columns),
            "is_functional": any(column.is_functional for column in columns),
            "is_neighbor_name": sum(column.is_neighbor_name for column in columns),
            "is_indirect": sum(" " in column.path for column in columns),
            "is_name_and_value": columns[0].is_name != columns[1].is_name,
        }
        is_name = all(column.is_name for column in columns)
        is_serial = any(column.is_serial for column in columns)
        field = Field(FieldType(comparer.value_type), "fields", is_name, traits, chance, is_serial)
        return _Alignment(comparer, field, information * support + is_declared * min_evidence)


def _describe_alignment(alignment: _Alignment) -> dict[str, Any]:
    """Return a JSON value without the IDs of this run."""
    comparer, field, evidence = alignment
    mapped_values = zip(comparer.columns, comparer.mapped_values or NO_PAIRS, strict=True)
    return {
        "columns": [[c.path, c.longitude_path, c.name] for c in comparer.columns],
        "value_type": int(comparer.value_type),
        "unit_factor": comparer.unit_factor,
        "mapped_keys": [column.keys[indices].tolist() for column, indices in mapped_values],
        "is_name": field.is_name,
        "is_serial": field.is_serial,
        "traits": {name: float(value) for name, value in field.traits.items()},
        "chance": field.chance.tolist(),
        "evidence": float(evidence),
    }


def _restore_alignment(
    description: dict[str, Any],
    sides: Sequence[EntityProfiles],
    views: list[list[ColumnView]],
    lexicon: TokenTable,
) -> _Alignment:
    """A column that the graph lacks is empty, so that its outcomes are not comparable."""
    value_type, selected = ValueType(description["value_type"]), []
    for side, side_views, (*paths, name) in zip(sides, views, description["columns"], strict=True):
        view = next((view for view in side_views if view.column.name == name), None)
        selected.append(view or ColumnView(Column.create_empty(paths, value_type), side, 0))
    comparer = ColumnPair(selected[0], selected[1], value_type, lexicon)
    comparer.unit_factor = description["unit_factor"]
    if description["mapped_keys"][0]:
        keys = zip(comparer.columns, description["mapped_keys"], strict=True)
        left, right = (column.keys == np.array(mapped)[:, None] for column, mapped in keys)
        comparer.mapped_values = Pairs(*np.nonzero(left.T @ right))
    field = Field(
        FieldType(value_type),
        "fields",
        description["is_name"],
        description["traits"],
        np.array(description["chance"]),
        description["is_serial"],
    )
    return _Alignment(comparer, field, description["evidence"])


def _is_declared_same(left: Column, right: Column) -> bool:
    if left.value_type == right.value_type == ValueType.COORDINATE:
        return True
    return not left.descriptions.isdisjoint(right.descriptions)


def _has_same_conversion(first: ColumnPair, second: ColumnPair) -> bool:
    mappings = [(c.mapped_values or NO_PAIRS).to_keys() for c in (first, second)]
    return first.unit_factor == second.unit_factor and np.array_equal(mappings[0], mappings[1])


def _count_levels(comparer: ColumnPair, pairs: Pairs) -> IntArray:
    outcomes = comparer.compute_outcomes(pairs)
    return np.bincount(outcomes[outcomes >= 0] // FREQUENCY_BIN_COUNT, minlength=LEVEL_COUNT)


def _estimate_chance(
    comparer: ColumnPair, matches: Pairs, size: int, rng: np.random.Generator
) -> FloatArray:
    """Return the distribution of levels among random pairs that are not in `matches`.

    If there are enough matches, their entities are shuffled. Otherwise an attribute that only
    tells the matched population from the rest would seem to tell entities apart.
    """
    size = max(size, _MIN_CHANCE_SAMPLE)
    pools = matches if matches.size >= 20 else [column.entities for column in comparer.columns]
    pairs = Pairs.union(Pairs(*(pool[rng.integers(len(pool), size=size)] for pool in pools)))
    counts = _count_levels(comparer, pairs.take(~pairs.isin(matches))) + 0.25
    return counts / counts.sum()


def _compute_information(match_counts: IntArray, chance: FloatArray) -> float:
    """Return the greatest KL divergence, in nats, of "up to this level" from its chance."""
    observed = np.cumsum(match_counts)[:-1] / max(match_counts.sum(), 1)
    expected = np.cumsum(chance)[:-1]
    divergences = rel_entr(observed, expected) + rel_entr(1 - observed, 1 - expected)
    return float(np.max(divergences * (observed > expected)))


def _count_details(profiles: EntityProfiles) -> FloatArray:
    """Return by entity ID the number of columns, other than names, in which it has a value."""
    counts = np.zeros(len(profiles.graph), dtype=np.float32)
    for column in profiles.columns:
        counts[column.entities] += not (column.is_name or column.is_part)
    return counts


def _select_point_columns(views: list[ColumnView]) -> list[Column]:
    return [view.column for view in views if view.column.value_type == ValueType.COORDINATE][:2]


def _search_points(source: Column, target: Column, seekers: IntArray, targets: IntArray) -> Pairs:
    query_rows = np.flatnonzero(np.isin(source.entities, seekers))
    target_rows = np.flatnonzero(np.isin(target.entities, targets))
    if not (len(query_rows) and len(target_rows)):
        return NO_PAIRS
    from scipy.spatial import KDTree  # deferred, because few jobs have points

    count = min(_NEAREST_POINT_COUNT, len(target_rows))
    tree = KDTree(target.numbers[target.value_indices[target_rows]])
    _, nearest = tree.query(source.numbers[source.value_indices[query_rows]], count)
    return Pairs(
        np.repeat(source.entities[query_rows], count), target.entities[target_rows[nearest.ravel()]]
    )
