"""Compare the classes of two individuals.

Equal names of instances do not show that two classes correspond, so the names and IRIs of the
classes count too.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import compress

import numpy as np

from kgweave.matching.comparison.base import Arrays, Comparator, Comparison, PairBatch
from kgweave.matching.products import compute_sparse_dots
from kgweave.ontology.entity_kinds import EntityKind
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.preprocessing.names import has_common_stem
from kgweave.preprocessing.profiles import EntityProfiles
from kgweave.rdf.iris import canonicalize_iri, get_namespace
from kgweave.rdf.vocabulary import SKOS
from kgweave.records.pairs import NO_PAIRS, Pairs, ScoredPairs
from kgweave.records.statistics import Statistics
from kgweave.records.trace import Correspondence
from kgweave.utils.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    compute_log1p,
    find_representatives,
    sort_unique,
)
from kgweave.utils.sparse import SparseMatrix, build_count_matrix, normalize_sparse_rows, scale_rows

_CLASS_MATCH_PSEUDOCOUNT = 3
"""A match of two classes counts like this many matches of their instances."""
_FIT_PSEUDOCOUNT = 0.5
_ROW_CLASS = "_:row"
_MIN_MATCHES_FOR_ROW_CLASS = 20
"""The class of a table's rows has no name, so only enough matches show what it corresponds to."""


class ClassComparator(Comparator):
    def __init__(
        self,
        sides: Sequence[EntityProfiles],
        name_vectors: list[SparseMatrix],
        statistics: Statistics,
    ) -> None:
        """`name_vectors` has for each graph the unit vectors of its names."""
        self._sides, self._graphs = sides, [side.graph for side in sides]
        self._statistics = statistics
        self._is_typed = [np.diff(graph.stated_types.indptr) > 0 for graph in self._graphs]
        self._graphs_with_row_class = list(map(_add_row_class, self._graphs))
        self._are_tables = all(g.is_table and not g.stated_types.nnz for g in self._graphs)
        self._is_concept = [_mark_concepts(graph) for graph in self._graphs]
        self._name_vectors = [
            vectors[side.names.offsets[:-1]]
            for side, vectors in zip(sides, name_vectors, strict=True)
        ]
        iris = [
            [canonicalize_iri(graph.entities[c]) for c in graph.classes.tolist()]
            for graph in self._graphs
        ]
        self._class_keys = self._index_class_keys(iris)
        self._is_used_by_other = [self._mark_used_classes(side, iris) for side in (0, 1)]
        self._namespaces = self._index_class_keys([list(map(get_namespace, s)) for s in iris])
        self._matches = ScoredPairs.from_certain(NO_PAIRS)
        self._cache: Arrays | None = None

    def _index_class_keys(self, keys: list[list[str]]) -> list[SparseMatrix]:
        """Return for each graph a matrix (entities, distinct keys) with the key of each class."""
        key_ids = {key: index for index, key in enumerate(dict.fromkeys(keys[0] + keys[1]))}
        return [
            build_count_matrix(
                g.classes, np.array([key_ids[k] for k in side]), (len(g), len(key_ids))
            )
            for g, side in zip(self._graphs, keys, strict=True)
        ]

    def _mark_used_classes(self, side: int, iris: list[list[str]]) -> FloatArray:
        """Return by entity ID 1 for the classes that the other graph gives to some entity."""
        graph, other = self._graphs[side], self._graphs[1 - side]
        is_used = np.isin(other.classes, other.stated_types.indices).tolist()
        counts = Counter(dict.fromkeys(iris[side], 0))
        counts.update(2 * list(compress(iris[1 - side], is_used)))  # a count of 1 is not recorded
        counts = self._statistics.keep_counter(f"used classes {side}", counts)
        flags = np.zeros(len(graph), np.float32)
        flags[graph.classes] = [counts[iri] > 0 for iri in iris[side]]
        return flags

    def compare(self, batch: PairBatch) -> Comparison:
        (left, right), matches, pairs = self._graphs, batch.state.matches, batch.pairs
        self._matches = matches
        self._cache = batch.update_cache(self._cache, self._compare_new_pairs)
        is_typed = self._cache["class_known"] > 0
        match_count = self._statistics.keep_value("matches", lambda: float(matches[1].sum()))
        if self._are_tables or match_count >= _MIN_MATCHES_FOR_ROW_CLASS:
            left, right = self._graphs_with_row_class
            has_types = (np.diff(graph.stated_types.indptr) > 0 for graph in (left, right))
            is_typed = pairs.is_both_flagged((next(has_types), next(has_types)))
        rows = matches.pairs.find_indices(pairs)
        own_weights = np.zeros(pairs.size)
        if not self._statistics.is_replaying:  # a recording has no new match
            own_weights[rows[rows >= 0]] = matches.probability[rows >= 0]
        pairs, own_weights = pairs.take(is_typed), own_weights[is_typed]
        scopes = list(map(self._statistics.create_scope, ("forward", "backward")))
        forward = _compute_fit(left, right, matches, pairs, own_weights, scopes[0])
        backward = _compute_fit(right, left, matches.flipped, pairs.flipped, own_weights, scopes[1])
        misfits, support = np.zeros((2, len(is_typed)), np.float32), np.zeros(len(is_typed), "f4")
        misfits[:, is_typed] = -np.log(np.clip([forward[0], backward[0]], 0.001, 1)) / 3
        support[is_typed] = compute_log1p(np.minimum(forward[1], backward[1]).clip(0, 20))
        # One direction may be enough: every novel may be a book, though few books are novels.
        features = {
            "class_known": is_typed.astype(np.float16),
            "class_misfit_min": misfits.min(axis=0),
            "class_misfit_max": misfits.max(axis=0),
            "class_support": support,
        }
        if self._are_tables:  # whoever links two tables says that their rows are of one kind
            features["class_name_cosine"] = features["class_known"]
        return Comparison(self._cache | features, {})

    def _compare_new_pairs(self, pairs: Pairs) -> Arrays:
        is_typed = pairs.is_both_flagged((self._is_typed[0], self._is_typed[1]))
        # Entities with the same classes have the same features, so compare one of each.
        representatives = [_find_representatives(graph.stated_types) for graph in self._graphs]
        keys = Pairs(representatives[0][pairs.left], representatives[1][pairs.right]).to_keys()
        _, first_rows, key_ids = np.unique(keys, return_index=True, return_inverse=True)
        stated, inherited = (
            [
                getattr(graph, name)[side]
                for graph, side in zip(self._graphs, pairs.take(first_rows), strict=True)
            ]
            for name in ("stated_types", "types")
        )

        def compute_dots(left: SparseMatrix, right: SparseMatrix) -> FloatArray:
            return left.multiply(right).sum(axis=1)[key_ids]

        left_keys, right_keys = self._class_keys
        is_related = compute_dots(stated[0] @ left_keys, inherited[1] @ right_keys) > 0
        is_related |= compute_dots(inherited[0] @ left_keys, stated[1] @ right_keys) > 0
        namespaces = (types @ keys for types, keys in zip(stated, self._namespaces, strict=True))
        names = (
            normalize_sparse_rows(t @ v) for t, v in zip(stated, self._name_vectors, strict=True)
        )
        # A source that uses the other entity's class would have given it to this entity too.
        is_used_by_other = (stated[0] @ self._is_used_by_other[0] > 0).astype(int)
        is_used_by_other += stated[1] @ self._is_used_by_other[1] > 0
        qualified, parties = zip(*(self._mark_party_names(s, pairs) for s in (0, 1)), strict=True)
        features = {
            "class_known": is_typed,
            "is_concept": pairs.is_both_flagged((self._is_concept[0], self._is_concept[1])),
            "class_related": is_related,
            "class_name_cosine": compute_dots(*names),
            "class_same_vocabulary": (compute_dots(*namespaces) > 0) & ~is_related,
            "class_used_by_other": is_used_by_other[key_ids] * (is_typed & ~is_related),
            "name_qualified": qualified[0] != qualified[1],
            "name_of_party": (parties[0] & ~qualified[1]) | (parties[1] & ~qualified[0]),
        }
        return {name: column.astype(np.float16) for name, column in features.items()}

    def _mark_party_names(self, side: int, pairs: Pairs) -> tuple[BoolArray, BoolArray]:
        """Mark the pairs in which the name on `side` is that of a party, such as `customerName`,
        and those in which the other entity also has the party's class.
        """
        profiles, other = self._sides[side], self._sides[1 - side]
        is_qualified, is_party = np.zeros((2, pairs.size), dtype=bool)
        attributes = profiles.graph.attributes
        for attribute, qualifier in profiles.entity_names.qualifiers.items():
            subjects = attributes[attributes[:, 1] == attribute, 0]
            mask = np.isin(pairs[side], subjects) & self._is_typed[side][pairs[side]]
            is_class = np.zeros(len(other.graph), dtype=np.float32)
            for class_id in other.graph.classes.tolist():
                name = other.names.texts[other.names.offsets[class_id]]
                is_class[class_id] = has_common_stem(qualifier, name)
            is_qualified |= mask
            is_party |= mask & (other.graph.types @ is_class > 0)[pairs[1 - side]]
        return is_qualified, is_party

    def list_correspondences(self) -> list[Correspondence]:
        left, right = self._graphs
        pairs = self._matches.pairs.take(self._matches.probability > 0.5)
        left_types = left.stated_types[pairs.left]
        joint = (left_types.T @ right.stated_types[pairs.right]).tocoo()
        supports = left_types.sum(axis=0)[joint.row]
        return [
            Correspondence(
                "class",
                left.entities[a],
                right.entities[b],
                False,
                float(n / support),
                int(support),
            )
            for a, b, n, support in zip(joint.row, joint.col, joint.data, supports, strict=True)
            if n >= max(2, support / 4)
        ]


def _mark_concepts(graph: KnowledgeGraph) -> BoolArray:
    """Mark the instances of `skos:Concept`. Unlike a person or a place, a concept is identified by
    its labels.
    """
    class_id = graph.find_entity_ids([SKOS + "Concept"]).get(SKOS + "Concept")
    if class_id is None:
        return np.zeros(len(graph), dtype=bool)
    return graph.types[:, [class_id]].toarray()[:, 0] > 0


def _add_row_class(graph: KnowledgeGraph) -> KnowledgeGraph:
    """Give the rows of a table without types one class, for which the ID of a column stands."""
    columns = np.flatnonzero(graph.kinds == EntityKind.PROPERTY)
    if not (graph.is_table and len(columns)) or graph.stated_types.nnz:
        return graph
    rows, kinds = sort_unique(graph.attributes[:, 0]), graph.kinds.copy()
    entities = list(graph.entities)
    entities[columns[0]], kinds[columns[0]] = _ROW_CLASS, EntityKind.CLASS
    triples = np.column_stack(np.broadcast_arrays(rows, graph.type_relation, columns[0]))
    return replace(graph, entities=entities, kinds=kinds, triples=triples)


def _find_representatives(types: SparseMatrix) -> IntArray:
    """Return for each row the first row with the same columns."""
    return find_representatives(types @ np.random.default_rng(0).random(types.shape[1]))


def _compute_fit(
    source: KnowledgeGraph,
    other: KnowledgeGraph,
    matches: ScoredPairs,
    pairs: Pairs,
    own_weights: FloatArray,
    statistics: Statistics,
) -> tuple[FloatArray, FloatArray]:
    """Return how often the counterparts of entities with the first entity's classes have the
    second one's, and the number of such matches. Both are means over the first entity's classes.
    """

    @cache
    def count_matches() -> tuple[SparseMatrix, SparseMatrix]:
        """Return by class the matches with each other class, and in one column those with any."""
        same = build_count_matrix(*matches.pairs, (len(source), len(other)), matches.probability)
        class_weights = _CLASS_MATCH_PSEUDOCOUNT * (source.kinds == EntityKind.CLASS)
        class_matches = scale_rows(same, class_weights)
        joint = source.stated_types.T @ (same @ other.types) + class_matches @ other.superclasses
        totals = source.stated_types.T @ (same @ np.sign(other.stated_types.sum(axis=1)))
        return joint.tocsr(), SparseMatrix((totals + class_matches.sum(axis=1))[:, None])

    keys = source.entity_keys
    joint = statistics.keep_matrix("joint", keys, other.entity_keys, lambda: count_matches()[0])
    totals = statistics.keep_matrix("totals", keys, np.zeros(1, int), lambda: count_matches()[1])
    totals = totals.toarray()[:, 0]
    rows, classes = source.stated_types[pairs.left].nonzero()
    other_types = scale_rows(other.stated_types, 1 / other.stated_types.sum(axis=1).clip(1))
    counts = compute_sparse_dots(joint, other_types, Pairs(classes, pairs.right[rows]))
    counts = counts - own_weights[rows]
    fits = (counts + _FIT_PSEUDOCOUNT) / (totals[classes] - own_weights[rows] + _FIT_PSEUDOCOUNT)
    class_counts = np.bincount(rows, minlength=pairs.size)
    fit, support = (np.bincount(rows, v, pairs.size) for v in (fits.clip(0, 1), counts))
    return fit / class_counts, support / class_counts
