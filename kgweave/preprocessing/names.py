"""Detect the properties that give names, and list each entity's names with language and role."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgweave.ontology.entity_kinds import EntityKind
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.preprocessing.auxiliary_nodes import fold_auxiliary_nodes
from kgweave.preprocessing.local_names import extract_local_names, split_camel_case
from kgweave.preprocessing.property_hints import Hint, PropertyHints, PropertyLabels
from kgweave.preprocessing.value_texts import normalize_texts
from kgweave.rdf.iris import get_local_name
from kgweave.rdf.languages import encode_language, rank_language
from kgweave.rdf.literals import is_placeholder, normalize_text
from kgweave.rdf.names import NameIndex
from kgweave.rdf.vocabulary import RDFS, SKOS
from kgweave.records.statistics import Statistics
from kgweave.utils.arrays import BoolArray, IntArray, select_rows, sort_unique
from kgweave.utils.mapped_arrays import spill_array
from kgweave.utils.packed_strings import PackedMapping, PackedStrings
from kgweave.utils.string_columns import (
    concatenate_strings,
    join_groups,
    replace_strings,
    select_strings,
)
from kgweave.utils.string_ranks import sort_strings

_MAX_ALTERNATIVE_NAMES = 40
_VALUE_SAMPLE_SIZE = 500
_NAME_SCORE_THRESHOLD = 0.7
_MIN_INFERRED_COVERAGE = 0.1
_MIN_STEM_LENGTH = 4
_LANGUAGE_RANK_COUNT = 16
"""More than `rank_language` has."""
_NAME_SUFFIX = re.compile(r" ?(name|label|title)s?$")
_ABBREVIATION = re.compile(r"[A-Z][A-Z.&\d]{1,6}")
_BRACKET = re.compile(r"\s[(\[]")


class NameRole(IntEnum):
    """How surely a text is the entity's own name. An entity's names are sorted by it."""

    PREFERRED = 0
    INFERRED = 1
    """The attribute has an opaque name, and values that look like names."""
    QUALIFIED = 2
    """The attribute says whose name it is, as `customerName` does, and the class does not agree."""
    LOCAL = 3
    """The end of the IRI."""
    ALTERNATIVE = 4
    RELATED = 5
    ABBREVIATION = 6


@dataclass(frozen=True, eq=False)
class NameTable:
    """All normalized names of a graph, in entity order. An entity without a name has ""."""

    texts: list[str]
    offsets: IntArray
    """Shape (entity_count + 1,). The first of an entity's names is its primary name."""
    roles: IntArray
    languages: IntArray
    """Results of `encode_language`."""
    qualifier_starts: IntArray
    """The index in the text at which a bracketed part starts, as in "Paris (Texas)", or 0."""

    @cached_property
    def entity_ids(self) -> IntArray:
        return np.repeat(np.arange(len(self.offsets) - 1, dtype=np.int32), np.diff(self.offsets))


class Labels(NamedTuple):
    """Both are indexed by entity ID."""

    texts: PackedStrings
    """Empty where there is none."""
    is_stated: BoolArray


class EntityNames:
    """The names of the entities of one graph.

    Attributes:
        folded: The graph after its auxiliary nodes are folded. They get no name.
        hints: The descriptions of its properties.
        attribute_roles: By attribute ID, the `NameRole` of its values, or -1 if they are no names.
        is_component: By attribute ID, whether it gives a part of a name, such as the surname.
        qualifiers: By attribute ID, for the role `QUALIFIED`, whose name it gives: "customer".
    """

    def __init__(
        self,
        graph: KnowledgeGraph,
        property_labels: PropertyLabels,
        type_names: Mapping[str, str],
        statistics: Statistics,
    ) -> None:
        """`type_names` has the declared types of some properties, by IRI."""
        self._unfolded_graph, self._statistics = graph, statistics
        self.hints = PropertyHints(graph, property_labels)
        self.folded = fold_auxiliary_nodes(graph, self.hints, statistics)
        self._graph = graph = self.folded.graph
        self.is_component = self.hints.mark_properties(graph.attribute_names, Hint.NAME_COMPONENT)
        self.qualifiers: dict[int, str] = {}
        self._labels_by_language: dict[str, Labels] = {}
        self.attribute_roles = np.full(len(graph.attribute_names), -1, dtype=np.int8)
        declared = np.array([type_names.get(iri, "") for iri in graph.attribute_names], dtype=str)

        def infer_roles() -> dict[str, tuple[int, str | None]]:
            self._assign_hinted_roles(declared)
            self._assign_inferred_roles(declared)
            return {
                iri: (int(self.attribute_roles[index]), self.qualifiers.get(index))
                for index, iri in enumerate(graph.attribute_names)
            }

        roles = statistics.keep_value("name roles", infer_roles)
        if any(iri not in roles for iri in graph.attribute_names):
            self._assign_hinted_roles(declared)
        for index, iri in enumerate(graph.attribute_names):
            if iri in roles:
                self.attribute_roles[index], qualifier = roles[iri]
                self.qualifiers.pop(index, None)
                self.qualifiers |= {} if qualifier is None else {index: qualifier}
        self.is_component &= self.attribute_roles >= 0

    @cached_property
    def name_triples(self) -> IntArray:
        """The rows of `graph.attributes` that give names, sorted by entity and then by rank."""
        graph = self._graph
        rows = select_rows(graph.attributes, (self.attribute_roles >= 0)[graph.attributes[:, 1]])
        is_nonstandard = ~np.isin(graph.attribute_names, (RDFS + "label", SKOS + "prefLabel"))
        ranks = 2 * self.attribute_roles + is_nonstandard
        return spill_array(_sort_by_entity(rows, ranks[rows[:, 1]]))

    @cached_property
    def _local_names(self) -> list[str]:
        return extract_local_names(self._unfolded_graph, self._statistics)

    @cached_property
    def _composed_names(self) -> Labels:
        """The names that the components form, with the surname last."""
        graph, rows = self._graph, self.name_triples
        is_surname = np.array(
            [
                bool(re.search("family|last|sur", get_local_name(iri)))
                for iri in graph.attribute_names
            ],
            dtype=bool,
        )
        rows = select_rows(rows, self.is_component[rows[:, 1]])
        rows = _sort_by_entity(rows, is_surname[rows[:, 1]])
        counts = np.bincount(rows[:, 0], minlength=len(graph))
        components = select_strings(graph.literals.values, rows[:, 2])
        texts = join_groups(components, np.append(0, np.cumsum(counts)), " ")
        return Labels(texts.spill_arrays(), counts > 0)

    def select_labels(self, language: str = "en") -> Labels:
        """Return the stated names to display, if possible in `language`."""
        if language not in self._labels_by_language:
            literals, rows, composed = self._graph.literals, self.name_triples, self._composed_names
            rows = select_rows(rows, ~self.is_component[rows[:, 1]])
            type_ranks = np.array([rank_language(tag, language) for _, tag in literals.types], int)
            is_alternative = self.attribute_roles >= NameRole.ALTERNATIVE
            ranks = type_ranks[literals.type_ids[rows[:, 2]]]
            rows = _sort_by_entity(rows, ranks + is_alternative[rows[:, 1]] * _LANGUAGE_RANK_COUNT)
            rows = select_rows(rows, np.diff(rows[:, 0], prepend=-1) > 0)
            rows = select_rows(rows, ~(is_alternative[rows[:, 1]] & composed.is_stated[rows[:, 0]]))
            mask = np.zeros(len(self._graph), dtype=bool)
            mask[rows[:, 0]] = True
            texts = replace_strings(
                composed.texts, mask, select_strings(literals.values, rows[:, 2])
            )
            self._labels_by_language[language] = Labels(
                texts.spill_arrays(), mask | composed.is_stated
            )
        return self._labels_by_language[language]

    def list_primary_names(self) -> list[str]:
        """Return each entity's label as written, or else its local name, or else ""."""
        rows = zip(*self.select_labels(), self._local_names, self.folded.is_auxiliary, strict=True)
        return [
            "" if is_auxiliary else (label if is_stated else name.replace("_", " ")).strip()
            for label, is_stated, name, is_auxiliary in rows
        ]

    def build_name_table(self) -> NameTable:
        graph, rows = self._graph, self.name_triples
        rows = select_rows(rows, ~self.is_component[rows[:, 1]])
        forms = select_strings(graph.literals.values, rows[:, 2])
        row_forms, row_texts = list(forms), list(normalize_texts(forms))
        type_languages = [language for _, language in graph.literals.types]
        row_languages = [type_languages[i] for i in graph.literals.type_ids[rows[:, 2]].tolist()]
        local_names = PackedStrings.from_strings(self._local_names)
        composed, is_composed = self._composed_names
        row_offsets = np.searchsorted(rows[:, 0], np.arange(len(graph) + 1)).tolist()
        row_roles = self.attribute_roles[rows[:, 1]].tolist()
        is_individual = (graph.kinds == EntityKind.INDIVIDUAL).tolist()
        is_auxiliary = self.folded.is_auxiliary.tolist()
        texts: list[str] = []
        columns: list[int] = []
        offsets = [0]

        def add_name(written: str, text: str, role: int, language: str = "") -> None:
            if not text or (is_individual[entity] and is_placeholder(text)) or is_auxiliary[entity]:
                return
            if role >= NameRole.ALTERNATIVE and len(texts) - offsets[-1] > _MAX_ALTERNATIVE_NAMES:
                return
            if (text, language) not in seen and (role < NameRole.ALTERNATIVE or text not in seen):
                seen.update((text, (text, language)))
                if role >= NameRole.ALTERNATIVE and _ABBREVIATION.fullmatch(written):
                    role = NameRole.ABBREVIATION
                bracket = _BRACKET.search(written) if written[-1] in ")]" else None
                start = len(normalize_text(written[: bracket.start()])) if bracket else 0
                texts.append(text)
                columns.extend((role, encode_language(language), start))

        full_names = replace_strings(
            local_names, is_composed, select_strings(composed, is_composed)
        )
        entities = zip(full_names, normalize_texts(full_names), is_composed.tolist(), strict=True)
        for entity, (name, text, has_components) in enumerate(entities):
            seen: set[object] = set()
            indices = range(row_offsets[entity], row_offsets[entity + 1])
            has_own_name = bool(indices) and row_roles[indices[0]] < NameRole.ALTERNATIVE
            if has_components:
                add_name(name, text, NameRole.PREFERRED)
            elif name and not has_own_name:
                add_name(name.replace("_", " "), text, NameRole.LOCAL)
            for index in indices:
                form, text = row_forms[index], row_texts[index]
                if not is_individual[entity] and " " not in form:
                    text = normalize_text(split_camel_case(form))
                add_name(form, text, row_roles[index], row_languages[index])
            if len(texts) == offsets[-1]:
                texts.append("")
                columns.extend((NameRole.PREFERRED, 0, 0))
            offsets.append(len(texts))
        roles, languages, starts = np.array(columns, dtype=np.int32).reshape(-1, 3).T.copy()
        return NameTable(texts, np.array(offsets), roles, languages, starts)

    def _assign_hinted_roles(self, type_names: NDArray[np.str_]) -> None:
        """An attribute such as `title` or `companyName` counts only if most of its subjects have
        no other name.
        """
        graph, hints, roles = self._graph, self.hints, self.attribute_roles
        rows, iris = graph.attributes, graph.attribute_names
        is_name = hints.mark_properties(iris, Hint.OWN_NAME) | self.is_component
        roles[is_name] = NameRole.PREFERRED
        roles[is_name & hints.mark_properties(iris, Hint.ALTERNATIVE_NAME)] = NameRole.ALTERNATIVE
        roles[is_name & hints.mark_properties(iris, Hint.RELATED_NAME)] = NameRole.RELATED
        is_declared = type_names != ""
        roles[is_declared] = np.where(type_names[is_declared] == "name", NameRole.PREFERRED, -1)
        self.is_component &= roles >= 0
        has_name = np.zeros(len(graph), dtype=bool)
        has_name[rows[:, 0][(roles == NameRole.PREFERRED)[rows[:, 1]]]] = True
        candidates = []
        is_candidate = hints.mark_properties(iris, Hint.ANY_NAME) & ~is_name & ~is_declared
        for attribute in np.flatnonzero(is_candidate):
            subjects, _, literals = rows[rows[:, 1] == attribute].T
            qualifier = _NAME_SUFFIX.sub("", hints.list_descriptions(iris[attribute])[0])
            classes = sort_unique(graph.stated_types[subjects].indices).tolist()
            is_own = hints.has_hint(iris[attribute], Hint.OWN_TITLE) or any(
                has_common_stem(qualifier, split_camel_case(get_local_name(graph.entities[c])))
                for c in classes
            )
            candidates.append((not is_own, -len(sort_unique(literals)), attribute, qualifier))
        for is_qualified, _, attribute, qualifier in sorted(candidates):
            subjects = rows[rows[:, 1] == attribute, 0]
            if len(subjects) and has_name[subjects].mean() < 0.5:
                has_name[subjects] = True
                roles[attribute] = NameRole.QUALIFIED if is_qualified else NameRole.PREFERRED
                if is_qualified:
                    self.qualifiers[int(attribute)] = qualifier

    def _assign_inferred_roles(self, type_names: NDArray[np.str_]) -> None:
        """Take attributes with short, mostly distinct texts as the names of unnamed individuals."""
        graph, roles = self._graph, self.attribute_roles
        is_individual = graph.kinds == EntityKind.INDIVIDUAL
        rows = select_rows(graph.attributes, is_individual[graph.attributes[:, 0]])
        has_name = np.zeros(len(graph), dtype=bool)
        has_name[rows[:, 0][((roles >= 0) & (roles < NameRole.LOCAL))[rows[:, 1]]]] = True
        # An address or another dependent node is not the subject of a record.
        is_shared_or_root = np.bincount(graph.edges[:, 2], minlength=len(graph)) != 1
        counts = np.bincount(rows[:, 1], minlength=len(roles))
        unnamed_rows = select_rows(rows, ~has_name[rows[:, 0]])
        unnamed_counts = np.bincount(unnamed_rows[:, 1], minlength=len(roles))
        is_candidate = (roles < 0) & (type_names == "") & (unnamed_counts > counts / 2)
        is_candidate &= counts >= _MIN_INFERRED_COVERAGE * len(sort_unique(unnamed_rows[:, 0]))
        is_candidate &= ~self.hints.mark_properties(graph.attribute_names, Hint.NOT_A_NAME)
        scores = {}
        for attribute in np.flatnonzero(is_candidate).tolist():
            subjects, _, literals = rows[rows[:, 1] == attribute].T
            literal_ids = sort_unique(literals)
            sample = literal_ids[:: 1 + len(literal_ids) // _VALUE_SAMPLE_SIZE].tolist()
            name_score = np.mean([_compute_name_score(graph.literals.values[i]) for i in sample])
            score = len(literal_ids) / len(subjects) * name_score
            is_dependent = has_name.any() and is_shared_or_root[subjects].mean() < 0.1
            if score > _NAME_SCORE_THRESHOLD and not is_dependent:
                scores[attribute] = score * len(sort_unique(subjects))
        for attribute in sorted(scores, key=scores.__getitem__, reverse=True):
            subjects = rows[rows[:, 1] == attribute, 0]
            if has_name[subjects].mean() < 0.5:
                roles[attribute], has_name[subjects] = NameRole.INFERRED, True


def has_common_stem(left: str, right: str) -> bool:
    """Return whether a word of one text starts with a word of the other: "kunden" and "Kunde"."""
    left_words, right_words = (normalize_text(text).split() for text in (left, right))
    return any(
        a == b or (min(len(a), len(b)) >= _MIN_STEM_LENGTH and (a.startswith(b) or b.startswith(a)))
        for a in left_words
        for b in right_words
    )


def _compute_name_score(text: str) -> float:
    """Return 0 unless `text` is short, mostly letters and no address, and less if it starts with a
    number, as a street address does.
    """
    if len(text) >= 150 or sum(map(str.isalpha, text)) <= 0.6 * len(text):
        return 0
    if "@" in text or "://" in text or (" " not in text and re.search(r"[\d/_]", text)):
        return 0
    return 0.75 if re.match(r"\d+\w?,? ", text) else 1


def build_name_index(
    graphs: Sequence[KnowledgeGraph],
    names: Sequence[EntityNames],
    prefixes: dict[str, str],
    language: str = "en",
) -> NameIndex:
    """Index the label of each public entity by IRI. A later graph overrides an earlier one."""
    iri_groups, label_groups = [], []
    for graph, entity_names in zip(graphs, names, strict=True):
        iris, entities = graph.list_iris()
        texts, is_stated = entity_names.select_labels(language)
        mask = (is_stated & graph.is_public)[entities]
        iri_groups.append(select_strings(iris, mask))
        label_groups.append(select_strings(texts, entities[mask]))
    keys, ranks = sort_strings(iri_groups)
    keys, order = keys.spill_arrays(), np.empty(len(keys), np.int64)
    order[np.concatenate(ranks)] = np.arange(sum(map(len, ranks)))
    labels = select_strings(concatenate_strings(label_groups), order)
    return NameIndex(PackedMapping(keys, labels.spill_arrays()), prefixes)


def _sort_by_entity(rows: IntArray, ranks: IntArray | BoolArray) -> IntArray:
    """Sort stably by the first column, and then by the small, non-negative `ranks`."""
    keys = rows[:, 0].astype(np.int64) << 16 | ranks
    return rows if (keys[1:] >= keys[:-1]).all() else rows.take(np.argsort(keys, stable=True), 0)
