"""Build the typed column of each frequent property path of a graph."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from kgweave.ontology.reasoner import Role
from kgweave.preprocessing.columns import (
    Column,
    ValueType,
    compute_density,
    infer_value_type,
    mark_placeholders,
    parse_numbers,
    sample_strings,
)
from kgweave.preprocessing.names import EntityNames, NameRole
from kgweave.preprocessing.point_columns import combine_coordinates
from kgweave.preprocessing.property_hints import Hint
from kgweave.preprocessing.value_texts import normalize_texts, prepare_values
from kgweave.rdf.identifiers import (
    POSSIBLE_IDENTIFIER_PATTERN,
    canonicalize_identifier,
    canonicalize_isbn,
    is_mail_address,
)
from kgweave.rdf.iris import get_local_name
from kgweave.rdf.literals import compute_comparison_key
from kgweave.records.pairs import Pairs
from kgweave.records.spec import Spec
from kgweave.records.statistics import Statistics
from kgweave.utils.arrays import FloatArray, IntArray, encode_ids, encode_keys, find_unsorted
from kgweave.utils.hashing import combine_hashes, hash_texts
from kgweave.utils.mapped_arrays import spill_array
from kgweave.utils.packed_strings import PackedStrings
from kgweave.utils.string_columns import (
    concatenate_strings,
    format_integers,
    join_columns,
    match_strings,
    replace_strings,
    select_strings,
)

_MAX_COLUMNS = 40
_MAIL_DESCRIPTION = "@"
"""Columns of mail addresses correspond, whatever their properties are called."""
_ISBN_SAMPLE_SIZE = 50
_COLUMN_HINTS = (
    Hint.LIFE_DATE,
    Hint.REGISTERED_IDENTIFIER,
    Hint.LATITUDE,
    Hint.LONGITUDE,
    Hint.POINT,
)


class ValueColumnBuilder:
    """Call `build_columns` once. Typing a column canonicalizes its values in these attributes.

    Attributes:
        texts: By value ID, the words that text similarity compares.
        hashes: By value ID, a hash that equal values share across graphs, or 0 for a placeholder.
    """

    def __init__(
        self,
        names: EntityNames,
        lexical_forms: PackedStrings,
        languages: IntArray,
        spec: Spec,
        statistics: Statistics,
    ) -> None:
        """`lexical_forms` and `languages` are indexed by value ID."""
        self._names, self._graph = names, names.folded.graph
        self._forms, self._languages = lexical_forms, languages
        self._spec, self._statistics = spec, statistics
        self._type_names = spec.list_type_names()
        self.texts, self.hashes = prepare_values(lexical_forms)
        self._name_ids = self._encode_names()

    def build_columns(self, paths: list[str], rows: IntArray) -> list[Column]:
        """`rows` has shape (n, 3): an entity ID, an index into `paths`, and a value ID."""
        return combine_coordinates(list(self._iterate_columns(paths, rows)), self._get_hints)

    def _iterate_columns(self, paths: list[str], rows: IntArray) -> Iterator[Column]:
        row_paths = np.where((self.hashes != 0)[rows[:, 2]], rows[:, 1], len(paths))
        counts = np.bincount(row_paths, minlength=len(paths) + 1)[:-1]
        row_paths = row_paths.astype(np.min_scalar_type(len(paths)))
        path_ids = {paths[path_id]: path_id for path_id in np.flatnonzero(counts).tolist()}

        def select_paths() -> list[str]:
            ranked = sorted(
                path_ids, key=lambda path: (not self._get_hints(path), -counts[path_ids[path]])
            )
            declared_paths = self._spec.list_declared_paths()
            declared = [path for path in path_ids if path in declared_paths]
            return list(dict.fromkeys(ranked[:_MAX_COLUMNS] + declared))

        for path in self._statistics.keep_value("value columns", select_paths):
            if path in path_ids:
                selected = rows.compress(row_paths == path_ids[path], axis=0)
                statements = Pairs.union(Pairs(selected[:, 0], selected[:, 2]))
                column = self._build_column(path, path_ids[path], *statements)
                if len(column.entities):
                    yield column

    def _encode_names(self) -> IntArray:
        """Return by entity ID a number that the entities with the same stated names share."""
        rows, keys = self._names.name_triples, np.zeros(len(self._graph), np.int64)
        is_own = (self._names.attribute_roles < NameRole.ALTERNATIVE)[rows[:, 1]]
        np.add.at(keys, rows[:, 0], self.hashes[rows[:, 2]] * is_own)
        return encode_keys(np.where(keys, keys, combine_hashes(np.arange(len(keys)), 1)))[1]

    def _get_hints(self, path: str) -> set[Hint]:
        """The location of an entity's address is its own, but the birthday of its author is not."""
        *steps, iri = path.split(" ")
        hints = _COLUMN_HINTS[2:] if steps else _COLUMN_HINTS
        return {hint for hint in hints if self._names.hints.has_hint(iri, hint)}

    def _build_column(
        self, path: str, path_id: int, entities: IntArray, value_ids: IntArray
    ) -> Column:
        """`entities` and `value_ids` have an item per statement."""
        roles, statistics = self._names.attribute_roles, self._statistics.create_scope(path)
        value_ids, value_indices = encode_ids(value_ids, len(self.hashes))
        forms = select_strings(self._forms, value_ids)
        is_name = bool(path_id < len(roles) and roles[path_id] >= 0)

        def infer_type() -> int:
            if value_ids[0] >= len(self._graph.literals):
                return int(ValueType.IDENTIFIER)
            if is_name:
                return int(ValueType.TEXT)
            if self._type_names.get(path, "name") != "name":
                return int(ValueType[self._type_names[path].upper()])
            return int(infer_value_type(forms, len(entities), self._get_hints(path)))

        def find_placeholders() -> IntArray:
            if is_name or any(f.is_required and path in f.properties for f in self._spec.fields):
                return self.hashes[:0].copy()
            # The copies of one record must not make its values look like placeholders.
            value_name_pairs = Pairs.union(Pairs(value_indices, self._name_ids[entities]))
            name_counts = np.bincount(value_name_pairs.left)
            return self.hashes[value_ids[mark_placeholders(name_counts, value_type)]]

        def describe_column() -> dict[str, Any]:
            is_code = value_type in (ValueType.IDENTIFIER, ValueType.NUMBER, ValueType.DATE)
            descriptions = describe_path(path, self._names, self._spec)
            if " " not in path and 2 * sum(map(is_mail_address, forms[:20])) > len(forms[:20]):
                descriptions |= {_MAIL_DESCRIPTION}
            return {
                "descriptions": sorted(descriptions),
                "is_identifying": bool(self._get_hints(path)) or value_type == ValueType.COORDINATE,
                "is_functional": bool(self._graph.ontology.get_functional_superroles(Role(path))),
                "density": compute_density(forms) if is_code and not numbers[:, 1:].any() else 0,
            }

        value_type = ValueType(statistics.keep_value("type", infer_type))
        numbers = parse_numbers(forms, value_type)
        if value_type == ValueType.IDENTIFIER:
            self._canonicalize_identifiers(value_ids, forms, statistics)
        elif value_type == ValueType.DATE:
            self._canonicalize_dates(value_ids, numbers)
        placeholders = statistics.keep_value("placeholders", find_placeholders)
        is_placeholder = find_unsorted(placeholders, self.hashes[value_ids]) >= 0
        if value_type == ValueType.IDENTIFIER:
            is_placeholder |= match_strings(forms, "^[0 -]*$")
        if value_type != ValueType.NUMBER:  # the literal 0 may be a real value elsewhere
            self.hashes[value_ids[is_placeholder]] = 0
        keep_mask = (~is_placeholder & np.isfinite(numbers).all(axis=1))[value_indices]
        traits = statistics.keep_value("traits", describe_column)
        return Column(
            path=path,
            value_type=value_type,
            entities=spill_array(entities[keep_mask].astype(np.int32)),
            value_indices=spill_array(value_indices[keep_mask]),
            text_ids=value_ids.astype(np.int32),
            keys=spill_array(self.hashes[value_ids]),
            languages=self._languages[value_ids],
            numbers=spill_array(numbers),
            statistics=self._statistics,
            is_name=is_name,
            is_part=bool(is_name and self._names.is_component[path_id]),
            descriptions=frozenset(traits["descriptions"]),
            is_identifying=traits["is_identifying"],
            is_functional=traits["is_functional"],
            density=traits["density"],
        )

    def _canonicalize_identifiers(
        self, value_ids: IntArray, forms: PackedStrings, statistics: Statistics
    ) -> None:
        sample = sample_strings(forms, _ISBN_SAMPLE_SIZE)
        has_isbns = statistics.keep_value(
            "has ISBNs", lambda: sum(map(bool, map(canonicalize_isbn, sample))) > 0.6 * len(sample)
        )
        is_possible = match_strings(forms, POSSIBLE_IDENTIFIER_PATTERN) | has_isbns
        identifiers = PackedStrings.from_strings(
            (has_isbns and canonicalize_isbn(form)) or canonicalize_identifier(form) or ""
            for form in select_strings(forms, is_possible)
        )
        is_changed = np.zeros(len(self.hashes), dtype=bool)
        is_changed[value_ids[is_possible][identifiers.lengths > 0]] = True
        identifiers = select_strings(identifiers, identifiers.lengths > 0)
        texts = normalize_texts(identifiers)
        self.texts = replace_strings(self.texts, is_changed, texts)
        self.hashes[is_changed] = hash_texts(map(compute_comparison_key, identifiers, texts))

    def _canonicalize_dates(self, value_ids: IntArray, numbers: FloatArray) -> None:
        """The key ignores the order of month and day."""
        is_date = np.isfinite(numbers[:, 0])
        dates, value_ids = numbers[is_date].astype(np.int64), value_ids[is_date]
        is_year = ~dates[:, 1:].any(axis=1)
        year, low, high = map(
            format_integers, (dates[~is_year, 0], *np.sort(dates[~is_year, 1:]).T)
        )
        keys = [join_columns(year, " [", low, ", ", high, "]"), format_integers(dates[is_year, 0])]
        rows = np.append(value_ids[~is_year], value_ids[is_year])
        self.hashes[rows] = hash_texts(concatenate_strings(keys))


def describe_path(path: str, names: EntityNames, spec: Spec) -> frozenset[str]:
    """Return `Column.descriptions`. "date of birth" and "birth date" have one in common."""
    if fields := [f for f in spec.fields if path in f.properties and len(f.properties) > 1]:
        return frozenset(map(repr, fields))
    *steps, iri = path.split(" ")
    roles = names.folded.graph.ontology.get_equivalent_roles(Role(iri))
    descriptions = {role.name for role in roles} | names.hints.list_canonical_descriptions(iri)
    prefix = "".join(f"{get_local_name(step)} " for step in steps)
    return frozenset(prefix + description for description in descriptions)
