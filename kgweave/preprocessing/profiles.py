"""Collect the names and typed values of each entity, including those of its dependent nodes."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, partial

import numpy as np

from kgweave.ontology.entity_kinds import EntityKind
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.preprocessing.auxiliary_nodes import mark_described
from kgweave.preprocessing.columns import (
    Column,
    ValueType,
)
from kgweave.preprocessing.names import EntityNames, NameTable
from kgweave.preprocessing.property_hints import PropertyLabels, collect_property_labels
from kgweave.preprocessing.value_columns import ValueColumnBuilder, describe_path
from kgweave.rdf.identifiers import canonicalize_identifier
from kgweave.rdf.iris import get_authority
from kgweave.rdf.languages import encode_language
from kgweave.rdf.literals import compute_comparison_key
from kgweave.rdf.terms import is_blank
from kgweave.rdf.vocabulary import RDFS, SKOS, TYPE
from kgweave.records.spec import NO_SPEC, Spec
from kgweave.records.statistics import Recording, Statistics
from kgweave.runtime.parallel import parallel_map
from kgweave.utils.arrays import (
    BoolArray,
    IntArray,
    encode_keys,
    group_indices,
    select_rows,
    sort_unique,
    sort_unique_rows,
)
from kgweave.utils.hashing import hash_texts
from kgweave.utils.mapped_arrays import spill_array
from kgweave.utils.packed_strings import PackedStrings
from kgweave.utils.sparse import SparseMatrix, build_count_matrix
from kgweave.utils.string_columns import (
    concatenate_strings,
    mark_bytes,
    remove_spaces,
    select_strings,
)

_MAX_NEIGHBOR_COLUMNS = 12
_MAX_MEAN_NEIGHBOR_COUNT = 4
_MAX_HOPS = 2
_MAX_DEPENDENT_IN_DEGREE = 3
_MAX_SHORT_NUMBER_DIGITS = 5
_MIN_TEXT_WEIGHT = 12


class EntityProfiles:
    """The names and values of the entities of one graph.

    A value ID is a literal ID or, beyond those, an index into `external_entities`. Threads share
    the matrices, so their indices are sorted in advance and not lazily by scipy.

    Attributes:
        graph: The graph after its auxiliary nodes are folded.
        spec: The link specification, which may declare types and correspondences.
        statistics: What only the whole source shows, such as the types of its columns.
        entity_names: Its name attributes and labels.
        external_entities: The IDs of the IRIs that count as values: addresses, and IRIs of hosts
            of which the graph describes nothing.
        value_texts: By value ID, the words that text similarity compares.
        value_hashes: By value ID, a hash that equal values share across graphs, or 0 for a
            placeholder.
        value_languages: By value ID, the result of `encode_language`.
        property_paths: The attribute IRIs, then the relation IRIs, then space-separated paths
            such as "address postcode".
        value_triples: Shape (n, 3): entity ID, index into `property_paths`, and value ID.
        is_dependent: By entity ID, whether its values also count as those of its referrers.
        columns: The most frequent property paths.
    """

    def __init__(
        self,
        graph: KnowledgeGraph,
        property_labels: PropertyLabels,
        spec: Spec,
        statistics: Statistics,
    ) -> None:
        self.spec, self.statistics = spec, statistics
        self.entity_names = EntityNames(graph, property_labels, spec.list_type_names(), statistics)
        self.graph = graph = self.entity_names.folded.graph
        self.external_entities = _find_external_entities(
            graph, self.entity_names.folded.is_address, statistics
        )
        iris = select_strings(graph.entities, self.external_entities)
        lexical_forms = concatenate_strings(
            [graph.literals.values, [canonicalize_identifier(iri) or iri for iri in iris]]
        )
        type_languages = [encode_language(language) for _, language in graph.literals.types]
        languages = np.array(type_languages, "i4")[graph.literals.type_ids]
        self.value_languages = np.pad(languages, (0, len(self.external_entities)))

        in_degrees = np.bincount(graph.edges[:, 2], minlength=len(graph))
        in_degrees = statistics.keep_counts(
            "in-degrees", graph.entity_keys, in_degrees, minimum=_MAX_DEPENDENT_IN_DEGREE + 1
        )
        self.is_dependent: BoolArray = (in_degrees > 0) & (in_degrees <= _MAX_DEPENDENT_IN_DEGREE)
        if self.is_dependent.any():
            self.is_dependent &= ~self.has_name | ~graph.is_public
        self.property_paths, rows = self._collect_values()
        builder = ValueColumnBuilder(
            self.entity_names, lexical_forms, self.value_languages, spec, statistics
        )
        value_columns = builder.build_columns(self.property_paths, rows)
        self.value_texts = builder.texts.spill_arrays()
        self.value_hashes = spill_array(builder.hashes)
        self.columns = [*value_columns, *self._build_neighbor_columns()]
        self.value_triples = spill_array(select_rows(rows, (self.value_hashes != 0)[rows[:, 2]]))

    @cached_property
    def names(self) -> NameTable:
        """The normalized names. Matching by keys does not need them."""
        return self.entity_names.build_name_table()

    @cached_property
    def texts(self) -> PackedStrings:
        """`value_texts`, followed by the text of each name."""
        return concatenate_strings([self.value_texts, self.names.texts])

    @property
    def first_name_text_id(self) -> int:
        """The index into `texts` of the first item of `names`."""
        return len(self.value_hashes)

    @cached_property
    def has_name(self) -> BoolArray:
        """By entity ID, whether the primary name is not empty."""
        indices = self.names.offsets[:-1].tolist()
        return np.array([bool(self.names.texts[index]) for index in indices], dtype=bool)

    @cached_property
    def name_hashes(self) -> IntArray:
        """By index into `names`, a hash that ignores spaces and the order of the words."""
        return hash_texts("".join(sorted(text.split())) for text in self.names.texts)

    @cached_property
    def name_incidence(self) -> SparseMatrix:
        """Shape (entities, texts): 1 where the entity has the name."""
        text_ids = np.arange(self.first_name_text_id, len(self.texts))
        shape = len(self.graph), len(self.texts)
        return build_count_matrix(self.names.entity_ids, text_ids, shape)

    @cached_property
    def detail_incidence(self) -> SparseMatrix:
        """Shape (entities, texts): 1 where the entity has the literal, and not as a name.

        The row of an unnamed entity is empty if it has only a few short numbers, because any two
        tables share some of those, such as their row numbers.
        """
        rows = self.select_details()
        rows = rows[rows[:, 2] < len(self.graph.literals)]
        weights = _compute_text_weights(self.value_texts)
        entity_weights = np.bincount(rows[:, 0], weights[rows[:, 2]], len(self.graph))
        has_text = self.has_name | (entity_weights >= _MIN_TEXT_WEIGHT)
        rows = rows[has_text[rows[:, 0]]]
        shape = len(self.graph), len(self.texts)
        return build_count_matrix(rows[:, 0], rows[:, 2], shape).sign()

    @cached_property
    def has_text(self) -> BoolArray:
        """By entity ID, whether it has a name or other values."""
        return self.has_name | (np.diff(self.detail_incidence.indptr) > 0)

    @cached_property
    def categories(self) -> SparseMatrix:
        """Shape (entities, entities): each one's classes, superclasses, domain or broader terms."""
        graph, edges = self.graph, self.graph.triples
        schema = graph.schema_triples
        iris = ("subClassOf", "domain")
        blocks = [schema[schema[:, 1] == graph.schema_relations.index(RDFS + i)] for i in iris]
        get_id = graph.relation_ids.get
        blocks.append(edges[np.isin(edges[:, 1], (get_id(SKOS + "broader", -1), get_id(TYPE, -1)))])
        blocks.append(edges[edges[:, 1] == get_id(SKOS + "narrower", -1), ::-1])
        rows = np.concatenate(blocks)
        return build_count_matrix(rows[:, 0], rows[:, 2], (len(graph), len(graph)))

    def export_statistics(self) -> Recording:
        for column in self.columns:
            column.record_statistics()
        return self.statistics.export_recording()

    def select_details(self) -> IntArray:
        """Return the rows of `value_triples` that are neither names nor row numbers."""
        paths = [
            self.property_paths.index(column.path) for column in self.columns if column.is_serial
        ]
        paths += np.flatnonzero(self.entity_names.attribute_roles >= 0).tolist()
        return self.value_triples[~np.isin(self.value_triples[:, 1], paths)]

    def count_tokens(
        self, incidence: SparseMatrix, count: Callable[[Sequence[str]], SparseMatrix]
    ) -> SparseMatrix:
        """Sum the rows that `count` returns for the texts of each entity in `incidence`."""
        text_ids = sort_unique(incidence.indices)
        counts = count(select_strings(self.texts, text_ids))
        return (incidence[:, text_ids] @ counts).sorted_indices()

    def _collect_values(self) -> tuple[list[str], IntArray]:
        """Return `property_paths` and `value_triples`.

        The values of a dependent node, such as a postal address, propagate to its referrers.
        """
        graph, edges = self.graph, self.graph.edges
        paths = graph.attribute_names + graph.relations
        value_ids = np.full(len(graph), -1)
        value_ids[self.external_entities] = len(graph.literals) + np.arange(
            len(self.external_entities)
        )
        heads, relations, tails = edges[value_ids[edges[:, 2]] >= 0].T
        iri_rows = np.column_stack(
            [heads, len(graph.attribute_names) + relations, value_ids[tails]]
        )
        if not len(edges):
            return paths, graph.attributes
        rows = np.concatenate([graph.attributes, iri_rows], dtype=np.int32)
        edges = edges[self.is_dependent[edges[:, 2]] & (edges[:, 0] != edges[:, 2])]
        rows_by_hop = [rows]
        for _ in range(_MAX_HOPS):
            shape = len(graph), len(rows)
            incidence = build_count_matrix(rows[:, 0], np.arange(len(rows)), shape)
            edge_ids, row_ids = incidence[edges[:, 2]].nonzero()
            step_keys = edges[edge_ids, 1].astype(np.int64) * len(paths) + rows[row_ids, 1]
            steps, step_ids = np.unique(step_keys, return_inverse=True)
            rows = np.column_stack([edges[edge_ids, 0], len(paths) + step_ids, rows[row_ids, 2]])
            relation_ids, path_ids = (ids.tolist() for ids in np.divmod(steps, len(paths)))
            paths += [
                f"{graph.relations[relation]} {paths[path]}"
                for relation, path in zip(relation_ids, path_ids, strict=True)
            ]
            rows_by_hop.append(sort_unique_rows(rows))
            edges = edges[~graph.is_public[edges[:, 2]]]  # further hops pass only blank nodes
        return paths, np.concatenate(rows_by_hop, dtype=np.int32)

    def _build_neighbor_columns(self) -> Iterator[Column]:
        """Yield the names of neighbors, which another source may give as literals."""
        graph = self.graph
        schema_edges = graph.schema_triples + np.array([0, len(graph.relations), 0])
        edges = np.concatenate([graph.edges, schema_edges])
        if len(edges):
            edges = select_rows(edges, (self.has_name & ~self.is_dependent)[edges[:, 2]])
        iris = graph.relations + graph.schema_relations
        groups = dict(group_indices(edges[:, 1]))
        relation_ids = {iris[relation]: relation for relation in groups}

        def select_relations() -> list[str]:
            subject_counts = {r: len(sort_unique(edges[rows, 0])) for r, rows in groups.items()}
            frequent = [
                iris[relation]
                for relation in sorted(groups, key=lambda r: -subject_counts[r])
                if len(groups[relation]) <= _MAX_MEAN_NEIGHBOR_COUNT * subject_counts[relation]
            ]
            declared_paths = self.spec.list_declared_paths()
            declared = [iri for iri in relation_ids if iri in declared_paths]
            return list(dict.fromkeys(frequent[:_MAX_NEIGHBOR_COLUMNS] + declared))

        for iri in self.statistics.keep_value("neighbor columns", select_relations):
            if iri not in relation_ids:
                continue
            entities, _, targets = sort_unique_rows(edges[groups[relation_ids[iri]]]).T
            names = self.names
            name_ids, value_indices = np.unique(names.offsets[targets], return_inverse=True)
            yield Column(
                path=iri,
                value_type=ValueType.TEXT,
                entities=entities.astype(np.int32),
                value_indices=value_indices.astype(np.int32),
                text_ids=name_ids + self.first_name_text_id,
                keys=hash_texts(compute_comparison_key("", names.texts[i]) for i in name_ids),
                languages=names.languages[name_ids],
                numbers=np.zeros((len(name_ids), 0)),
                statistics=self.statistics,
                descriptions=describe_path(iri, self.entity_names, self.spec),
                is_neighbor_name=True,
            )


def build_profiles(
    graphs: Sequence[KnowledgeGraph],
    spec: Spec = NO_SPEC,
    recordings: Sequence[Recording] | None = None,
) -> list[EntityProfiles]:
    """Profile each graph, with the labels that any of them gives to its properties.

    `recordings` has the statistics of each graph's source, if an earlier run has fitted them.
    """
    collect_labels = cache(partial(collect_property_labels, graphs))

    def build_source(index: int) -> EntityProfiles:
        statistics = Statistics(recordings[index] if recordings else None)
        labels = statistics.keep_value("property labels", collect_labels)
        return EntityProfiles(graphs[index], labels, spec, statistics)

    return parallel_map(build_source, range(len(graphs)))


def _find_external_entities(
    graph: KnowledgeGraph, is_address: BoolArray, statistics: Statistics
) -> IntArray:
    is_described = mark_described(graph)
    targets = sort_unique(graph.edges[:, 2])
    targets = targets[~is_described[targets] & (graph.kinds[targets] == EntityKind.INDIVIDUAL)]
    if not len(targets):
        return targets
    described_iris = map(graph.entities.__getitem__, np.flatnonzero(is_described).tolist())
    iris = list(map(graph.entities.__getitem__, targets.tolist()))
    own_authorities = Counter(dict.fromkeys(map(get_authority, iris), 0))
    own_authorities.update(map(get_authority, described_iris))
    own_authorities = statistics.keep_counter("authorities", own_authorities)
    is_foreign = [not is_blank(iri) and not own_authorities[get_authority(iri)] for iri in iris]
    return targets[is_foreign | is_address[targets]]


def _compute_text_weights(texts: PackedStrings) -> IntArray:
    """Return the digit count of a short number, 0 for "", and else `_MIN_TEXT_WEIGHT`."""
    lengths = remove_spaces(texts).lengths
    is_short_number = ~mark_bytes(texts, " 0123456789") & (lengths <= _MAX_SHORT_NUMBER_DIGITS)
    return np.where(is_short_number, lengths, _MIN_TEXT_WEIGHT)


def assign_value_ids(profiles: Sequence[EntityProfiles]) -> tuple[list[IntArray], IntArray]:
    """Return for each graph a joint ID of each of its values, and the hash of each such ID.

    Equal values share an ID across graphs. ID 0 denotes a placeholder.
    """
    hashes = [np.zeros(1, np.int64), *(source.value_hashes for source in profiles)]
    unique_hashes, ids = encode_keys(np.concatenate(hashes).view("u8"))
    offsets = np.cumsum(list(map(len, hashes)))
    return np.split(spill_array(ids), offsets)[1:-1], unique_hashes.view(np.int64)
