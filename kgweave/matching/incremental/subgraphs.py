"""Extract the part of each source that the comparison of some entities reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import NamedTuple

import numpy as np

from kgweave.matching.incremental.corpus import Corpus
from kgweave.matching.incremental.source_index import SourceIndex
from kgweave.ontology.entity_kinds import EntityKind
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.ontology.reasoner import Ontology
from kgweave.rdf.iris import IriPair
from kgweave.rdf.literal_table import LiteralTable
from kgweave.rdf.vocabulary import HIERARCHY, TYPE
from kgweave.records.trace import PropertyCategory
from kgweave.utils.arrays import BoolArray, FloatArray, IntArray, sort_unique, sort_unique_rows

_MAX_STATEMENTS = 2000
"""Per compared entity. It bounds the time for a hub."""
_MAX_CONTEXT_STATEMENTS = 64
_DEPENDENT_HOPS = 2


@dataclass(frozen=True, eq=False, kw_only=True)
class NewRecords:
    """Statements that are added to one source. Its new entities get the next entity IDs."""

    source: int
    graph: KnowledgeGraph
    entity_ids: IntArray
    """By local entity of `graph`, its ID in the source."""
    replaced: IntArray
    """The entities of the source whose own statements `graph` replaces."""
    stated_links: list[IriPair]
    name_embeddings: FloatArray | None
    """By entity of `graph`."""


class Subgraph(NamedTuple):
    graph: KnowledgeGraph
    entity_ids: IntArray
    """Sorted: by local entity of `graph`, its ID in the source."""


def extract_subgraphs(
    corpus: Corpus, compared: Sequence[IntArray], records: NewRecords | None
) -> list[Subgraph]:
    """Return for each source its `compared` entities with all their statements, their neighbors
    with their names and classes, and the counterparts of all those with no statements.
    """
    sources, statements, described = corpus.sources, [], []
    own_records = [
        records if records and records.source == s else None for s in range(len(sources))
    ]
    for index, entities, added in zip(sources, compared, own_records, strict=True):
        mentioned = added.entity_ids[added.entity_ids < len(index)] if added else entities[:0]
        entities = np.append(
            entities[entities < len(index)], mentioned[index.is_dependent[mentioned]]
        )
        statements.append(rows := _select_descriptions(index, sort_unique(entities)))
        is_edge = index.snapshot.path_categories[rows[:, 1]] > PropertyCategory.VALUE
        described.append(sort_unique(np.concatenate([entities, mentioned, rows[is_edge, 2]])))

    named, counterparts = [[ids] for ids in described], [list[IntArray]() for _ in sources]
    min_confidence = corpus.settings.min_evidence_probability
    for source, target in list(permutations(range(len(sources)), 2)) or [(0, 0)]:
        partners = corpus.find_partners(source, target, described[source], min_confidence)
        counterparts[target].append(partners.right)
        same_iris = corpus.find_same_iris(source, target, described[source])
        if added := own_records[source]:
            same_iris = np.append(same_iris, sources[target].find_entities(added.graph.entity_keys))
        named[target].append(same_iris[same_iris >= 0])

    subgraphs = []
    for source, index in enumerate(sources):
        entities = sort_unique(np.concatenate(named[source]))
        rows = index.select_statements(entities, _MAX_CONTEXT_STATEMENTS)
        categories = index.snapshot.path_categories[rows[:, 1]]
        is_type = categories == PropertyCategory.TYPE
        # The row class of a table needs the ID of a property.
        groups = [entities, rows[is_type, 2], index.first_property, *counterparts[source]]
        rows = np.concatenate(
            [statements[source], rows[is_type | (categories == PropertyCategory.NAME)]]
        )
        entities = sort_unique(np.concatenate(groups))
        subgraphs.append(
            _build_subgraph(index, entities, rows, corpus.ontology, own_records[source])
        )
    return subgraphs


def _select_descriptions(index: SourceIndex, entities: IntArray) -> IntArray:
    """Return the statements about `entities`, and about the nodes whose values count as theirs."""
    blocks = [index.select_statements(entities, _MAX_STATEMENTS)]
    for _ in range(_DEPENDENT_HOPS):
        is_edge = index.snapshot.path_categories[blocks[-1][:, 1]] == PropertyCategory.EDGE
        targets = blocks[-1][is_edge, 2]
        if not len(targets := targets[index.is_dependent[targets]]):
            break
        blocks.append(index.select_statements(sort_unique(targets), _MAX_STATEMENTS))
    return np.concatenate(blocks)


class _Statements(NamedTuple):
    """Rows of a subject, an index into `properties`, and an entity or a literal."""

    properties: list[str]
    rows: IntArray

    def append_rows(self, properties: Sequence[str], rows: IntArray) -> "_Statements":
        indices = {iri: index for index, iri in enumerate(self.properties)}
        ids = np.array([indices.setdefault(iri, len(indices)) for iri in properties], np.int64)
        all_rows = np.concatenate([self.rows, rows], dtype=np.int32)
        all_rows[len(self.rows) :, 1] = ids[rows[:, 1]]
        return _Statements(list(indices), all_rows)


def _build_subgraph(
    index: SourceIndex,
    entity_ids: IntArray,
    rows: IntArray,
    ontology: Ontology,
    records: NewRecords | None,
) -> Subgraph:
    """`rows` are statements of the snapshot between the sorted `entity_ids`."""
    snapshot, packed = index.snapshot, index.snapshot.graph
    iris = packed.terms.take(snapshot.term_ids[entity_ids])
    kinds, range_flags = snapshot.kinds[entity_ids], index.range_flags[entity_ids]
    aliases = {
        local_id: index.aliases[entity]
        for local_id, entity in enumerate(entity_ids.tolist() if index.aliases else ())
        if entity in index.aliases
    }
    rows = rows[index.is_direct_path[rows[:, 1]]].astype(np.int64)
    is_inverse = snapshot.path_categories[rows[:, 1]] == PropertyCategory.INVERSE_EDGE
    rows[is_inverse] = rows[is_inverse, ::-1]
    if records and len(records.replaced):
        rows = rows[~np.isin(rows[:, 0], records.replaced)]
    is_literal = snapshot.path_categories[rows[:, 1]] <= PropertyCategory.VALUE
    is_schema = index.is_schema_path[rows[:, 1]]
    rows[:, 0] = entity_ids.searchsorted(rows[:, 0])
    rows[~is_literal, 2] = entity_ids.searchsorted(rows[~is_literal, 2])
    literal_ids, rows[is_literal, 2] = np.unique(rows[is_literal, 2], return_inverse=True)
    values, type_ids = packed.lexical_forms.take(literal_ids), packed.literal_type_ids[literal_ids]
    literals = LiteralTable(values, type_ids, packed.literal_types)

    def collect_statements(mask: BoolArray, reserved: Sequence[str]) -> _Statements:
        selected, paths = rows[mask], sort_unique(rows[mask, 1])
        selected[:, 1] = paths.searchsorted(selected[:, 1])
        properties = [snapshot.paths[path].predicates[0] for path in paths.tolist()]
        return _Statements(list(reserved), rows[:0]).append_rows(properties, selected)

    facts = collect_statements(~is_literal & ~is_schema, [TYPE])
    schema, attributes = (
        collect_statements(is_schema, HIERARCHY),
        collect_statements(is_literal, []),
    )
    if records:
        graph, new = records.graph, np.flatnonzero(records.entity_ids >= len(index))
        aliases |= {
            len(iris) + rank: graph.aliases[entity]
            for rank, entity in enumerate(new.tolist())
            if entity in graph.aliases
        }
        iris += map(graph.entities.__getitem__, new.tolist())
        kinds = np.append(kinds, graph.kinds[new])
        range_flags = np.append(range_flags, graph.range_flags[new])
        entity_ids = np.append(entity_ids, records.entity_ids[new])
        local_ids = entity_ids.searchsorted(records.entity_ids)

        def renumber_rows(added: IntArray, object_ids: IntArray) -> IntArray:
            return np.column_stack([local_ids[added[:, 0]], added[:, 1], object_ids[added[:, 2]]])

        facts = facts.append_rows(graph.relations, renumber_rows(graph.triples, local_ids))
        schema_rows = renumber_rows(graph.schema_triples, local_ids)
        schema = schema.append_rows(graph.schema_relations, schema_rows)
        attribute_rows = renumber_rows(
            graph.attributes, len(literals) + np.arange(len(graph.literals))
        )
        attributes = attributes.append_rows(graph.attribute_names, attribute_rows)
        literals = literals.append_table(graph.literals)

    classes = [iris[entity] for entity in np.flatnonzero(kinds == EntityKind.CLASS).tolist()]
    superclasses = sorted(ontology.find_all_superclasses(classes).difference(iris))
    graph = KnowledgeGraph(
        name=snapshot.name,
        ontology=ontology,
        entities=iris + superclasses,
        aliases=aliases,
        local_entity_count=len(iris),
        kinds=np.append(kinds, np.full(len(superclasses), EntityKind.CLASS, np.int8)),
        range_flags=np.append(range_flags, np.zeros(len(superclasses), np.int8)),
        relations=facts.properties,
        triples=sort_unique_rows(facts.rows),
        schema_relations=schema.properties,
        schema_triples=sort_unique_rows(schema.rows),
        attribute_names=attributes.properties,
        attributes=sort_unique_rows(attributes.rows),
        literals=literals,
        is_table=len(packed.row_numbers) > 0,
    )
    return Subgraph(graph, entity_ids)
