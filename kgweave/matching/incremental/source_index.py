"""One source of a result, with the indexes that find and read a few of its entities quickly."""

from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np

from kgweave.matching.incremental.search_index import TERM_KINDS, Postings, Terms
from kgweave.ontology.entity_kinds import EntityKind
from kgweave.preprocessing.profiles import EntityProfiles
from kgweave.rdf.iris import IriPair
from kgweave.rdf.terms import is_blank
from kgweave.rdf.vocabulary import IDENTITY
from kgweave.records.statistics import Recording
from kgweave.records.trace import PropertyCategory, SourceSnapshot
from kgweave.utils.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    add_prefix,
    expand_ranges,
    find_sorted,
    select_by_prefix,
    split_into_blocks,
)
from kgweave.utils.hashing import combine_hashes, hash_texts
from kgweave.utils.mapped_arrays import spill_array

_BLANK_NODE_DEPTH = 3


def record_index(
    profiles: EntityProfiles,
    snapshot: SourceSnapshot,
    terms: list[Terms],
    name_embeddings: FloatArray | None,
) -> dict[str, Any]:
    """Return the arrays of a `SourceIndex`. `terms` is the result of `list_terms`."""
    keys, fingerprints = identify_entities(profiles, snapshot)
    arrays = {
        "entity_keys": spill_array(keys),
        "fingerprints": spill_array(fingerprints),
        "is_fitted": np.ones(len(keys), dtype=bool),
        "is_dependent": profiles.is_dependent,
        "range_flags": profiles.graph.range_flags,
    }
    if name_embeddings is not None:
        arrays["name_embeddings"] = name_embeddings.astype(np.float16)
    for kind, kind_terms in zip(TERM_KINDS, terms, strict=True):
        arrays |= add_prefix(f"{kind}/", Postings.from_terms(kind_terms, len(keys))._asdict())
    return arrays


class SourceIndex:
    """The first arrays are indexed by entity ID.

    Attributes:
        entity_keys: A hash of the IRI, or of the statements of a blank node.
        fingerprints: A hash of the statements from and to the entity.
        is_fitted: Whether the entity is as it was when the model was fitted.
        is_dependent: See `EntityProfiles`.
        range_flags: See `KnowledgeGraph`.
        name_embeddings: None unless the run has a text model.
        postings: For each of `TERM_KINDS`.
    """

    def __init__(self, snapshot: SourceSnapshot, arrays: Recording) -> None:
        self.snapshot = snapshot
        self.entity_keys: IntArray = arrays["entity_keys"]
        self.fingerprints: IntArray = arrays["fingerprints"]
        self.is_fitted: BoolArray = arrays["is_fitted"]
        self.is_dependent: BoolArray = arrays["is_dependent"]
        self.range_flags: IntArray = arrays["range_flags"]
        self.name_embeddings: FloatArray | None = arrays.get("name_embeddings")
        self.postings = [Postings(**select_by_prefix(f"{kind}/", arrays)) for kind in TERM_KINDS]

    def __len__(self) -> int:
        return len(self.entity_keys)

    def find_entities(self, keys: IntArray) -> IntArray:
        """Return the entity ID for each hash of an IRI or an alias, or -1."""
        sorted_keys, entities = self._key_table
        indices = find_sorted(sorted_keys, keys)
        return np.where(indices >= 0, entities[indices], -1)

    def select_statements(self, entities: IntArray, max_count: int) -> IntArray:
        """Return the first rows of `snapshot.statements` about each of `entities`."""
        starts, stops = self._offsets[entities], self._offsets[entities + 1]
        rows = expand_ranges(starts, np.minimum(stops, starts + max_count))[1]
        return self.snapshot.statements[rows]

    @cached_property
    def aliases(self) -> dict[int, list[str]]:
        snapshot, aliases = self.snapshot, defaultdict(list)
        terms = np.flatnonzero(snapshot.entity_ids >= 0)
        for term in terms[snapshot.term_ids[snapshot.entity_ids[terms]] != terms].tolist():
            aliases[int(snapshot.entity_ids[term])].append(snapshot.graph.terms[term])
        return dict(aliases)

    @cached_property
    def is_schema_path(self) -> BoolArray:
        """By path. Those of the schema edges follow the inverse paths of the facts."""
        categories = self.snapshot.path_categories
        follows_inverse = np.cumsum(categories == PropertyCategory.INVERSE_EDGE) > 0
        return np.cumsum(follows_inverse & (categories == PropertyCategory.EDGE)) > 0

    @cached_property
    def is_direct_path(self) -> BoolArray:
        return np.array([len(path.predicates) == 1 for path in self.snapshot.paths])

    @cached_property
    def first_property(self) -> IntArray:
        """The ID of one property, if there is any."""
        return np.flatnonzero(self.snapshot.kinds == EntityKind.PROPERTY)[:1]

    def list_identity_links(self) -> list[IriPair]:
        graph = self.snapshot.graph
        predicates = [i for i in map(graph.terms.search_sorted, IDENTITY) if i is not None]
        rows = graph.edges[np.isin(graph.edges[:, 1], predicates)]
        links = zip(graph.terms.take(rows[:, 0]), graph.terms.take(rows[:, 2]), strict=True)
        return [link for link in links if not any(map(is_blank, link))]

    @cached_property
    def _offsets(self) -> IntArray:
        counts = np.bincount(self.snapshot.statements[:, 0], minlength=len(self))
        return np.append(0, np.cumsum(counts))

    @cached_property
    def _key_table(self) -> tuple[IntArray, IntArray]:
        entities = np.flatnonzero(self.snapshot.term_ids >= 0)
        aliases = [(iri, entity) for entity, iris in self.aliases.items() for iri in iris]
        keys = np.append(self.entity_keys[entities], hash_texts(iri for iri, _ in aliases))
        entities = np.append(entities, np.array([entity for _, entity in aliases], np.int64))
        order = np.argsort(keys)
        return keys[order], entities[order]


def identify_entities(
    profiles: EntityProfiles, snapshot: SourceSnapshot
) -> tuple[IntArray, IntArray]:
    """Return `entity_keys` and `fingerprints`. The label of a blank node differs in each file."""
    graph, statements = profiles.graph, snapshot.statements
    # Which attributes are names or identify is a property of the model, and not of the data.
    path_texts = (f"{max(c, PropertyCategory.VALUE):d} {' '.join(p)}" for c, p in snapshot.paths)
    path_keys = hash_texts(path_texts)
    is_edge_path = snapshot.path_categories > PropertyCategory.VALUE
    is_blank_node = ~graph.is_public & (snapshot.term_ids >= 0)

    def hash_statements(keys: IntArray) -> IntArray:
        sums, target_keys = np.zeros(len(graph), np.int64), np.append(profiles.value_hashes, keys)
        offsets = is_edge_path * len(profiles.value_hashes)
        for block in split_into_blocks(len(statements)):
            entities, paths, targets = statements[block].T
            hashes = combine_hashes(path_keys[paths], target_keys[offsets[paths] + targets])
            np.add.at(sums, entities, hashes)
        return sums

    keys = np.where(is_blank_node, 0, graph.entity_keys)
    if is_blank_node.any():
        for _ in range(_BLANK_NODE_DEPTH):
            keys[is_blank_node] = hash_statements(keys)[is_blank_node]
        # Nodes with equal statements are interchangeable, so their order tells them apart.
        nodes = np.flatnonzero(is_blank_node)
        nodes = nodes[np.argsort(keys[nodes], stable=True)]
        ranks = np.arange(len(nodes)) - keys[nodes].searchsorted(keys[nodes])
        keys[nodes] = combine_hashes(keys[nodes], ranks)
    fingerprints = hash_statements(keys)
    for entity, aliases in graph.aliases.items():
        fingerprints[entity : entity + 1] += hash_texts(aliases).sum()
    return keys, fingerprints
