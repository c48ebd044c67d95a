"""Choose the comparators that two graphs have the data for."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from kgweave.matching.comparison.adjacency import AdjacencyIndex
from kgweave.matching.comparison.base import Comparator
from kgweave.matching.comparison.classes import ClassComparator
from kgweave.matching.comparison.context import (
    OwnerComparator,
    RoleProfileComparator,
    TwoHopComparator,
)
from kgweave.matching.comparison.fields import FieldComparator
from kgweave.matching.comparison.lexicon import Lexicon, TokenTable
from kgweave.matching.comparison.names import NameComparator
from kgweave.matching.comparison.shared_targets import SharedTargetComparator
from kgweave.matching.comparison.terms import ExtensionComparator, SignatureComparator
from kgweave.matching.comparison.text import TextComparator
from kgweave.matching.comparison.third_parties import ExternalLinkComparator, ExternalLinks
from kgweave.matching.comparison.vectors import MeaningComparator
from kgweave.matching.settings import MatcherSettings
from kgweave.preprocessing.columns import ValueType
from kgweave.preprocessing.profiles import EntityProfiles, assign_value_ids
from kgweave.records.pairs import Pairs, ScoredPairs
from kgweave.records.statistics import Statistics
from kgweave.runtime.parallel import parallel_map, run_parallel
from kgweave.runtime.spilling import spill_members
from kgweave.utils.arrays import FloatArray
from kgweave.utils.packed_strings import PackedStrings
from kgweave.utils.string_columns import select_strings

KEYED_ENTRY = "is keyed"
"""In the recording of two sources that were matched by keys."""
_MAX_DEPENDENT_DEGREE = 4


def create_standalone_comparator(
    sides: Sequence[EntityProfiles],
    settings: MatcherSettings,
    statistics: Statistics,
    rng: np.random.Generator,
) -> FieldComparator:
    """Return the only comparator of two sources that are matched by keys."""

    def select_texts(profiles: EntityProfiles) -> PackedStrings:
        """The codes and numbers, which are most of the values, need no tokens."""
        texts, is_text = profiles.value_texts, np.zeros(len(profiles.value_texts), dtype=bool)
        for column in profiles.columns:
            if column.value_type <= ValueType.PROSE and not column.is_neighbor_name:
                is_text[column.text_ids] = True
        offsets = np.append(0, np.cumsum(texts.lengths * is_text))
        return PackedStrings(select_strings(texts, is_text).data, offsets)

    statistics.keep_value(KEYED_ENTRY, lambda: True)
    tokens = TokenTable(*parallel_map(select_texts, sides))
    scope = statistics.create_scope("fields")
    return FieldComparator(sides, tokens, settings, scope, rng, is_standalone=True)


def create_comparators(
    sides: Sequence[EntityProfiles],
    name_embeddings: Sequence[FloatArray] | None,
    external_links: Sequence[ExternalLinks],
    settings: MatcherSettings,
    statistics: Statistics,
    rng: np.random.Generator,
) -> dict[str, Comparator]:
    """Return the comparators by name. The first three arguments have an item for each graph.

    To compare the individuals of one graph with each other, give it on both sides.
    """
    if statistics.get_value(KEYED_ENTRY):
        return {"fields": create_standalone_comparator(sides, settings, statistics, rng)}
    (left, right), rngs, scope = sides, rng.spawn(2), statistics.create_scope
    graphs, (joint_ids, value_keys) = [left.graph, right.graph], assign_value_ids(sides)
    is_one_source = left is right
    tasks: list[Callable[[], Any]] = [partial(Lexicon, left, right, scope("tokens"))]
    for index, side in enumerate(sides[: 2 - is_one_source]):
        tasks.append(partial(AdjacencyIndex.from_edges, side.graph, scope(f"edges {index}")))
        arguments = side, joint_ids[index], value_keys, scope(f"values {index}")
        tasks.append(partial(AdjacencyIndex.from_values, *arguments))
    lexicon, *indexes = run_parallel(*tasks)
    edges, values = (indexes[0], indexes[-2]), (indexes[1], indexes[-1])

    def create_role_comparator() -> Comparator:
        parts = list(zip(edges, values, graphs, strict=True))
        counts = [
            sparse.hstack([e.role_counts, v.role_counts, g.types], "csr") for e, v, g in parts
        ]
        keys = [np.concatenate([e.role_keys, ~v.role_keys, g.entity_keys]) for e, v, g in parts]
        return RoleProfileComparator(counts, keys, scope("roles"), rngs[1])

    def create_neighbor_comparator() -> Comparator:
        is_dependent = ~right.has_name & (edges[1].target_frequencies <= _MAX_DEPENDENT_DEGREE)
        return SharedTargetComparator(*edges, top_k, is_dependent=is_dependent)

    def create_value_comparator() -> Comparator:
        equal_values = ScoredPairs.from_certain(Pairs(*[np.arange(len(value_keys))] * 2))
        return SharedTargetComparator(*values, top_k, equal_values)

    def list_available_data() -> dict[str, bool]:
        return {
            "text": any(side.detail_incidence.nnz for side in sides),
            "edges": all(len(index.entities) for index in edges),
            "values": all(len(index.entities) for index in values),
            "types": any(graph.stated_types.nnz or graph.is_table for graph in graphs),
        }

    top_k = settings.neighbor_candidates
    has_data = statistics.keep_value("available data", list_available_data)
    factories: dict[str, Callable[[], Any]] = {
        "names": partial(NameComparator, sides, lexicon, settings, scope("names")),
        "fields": partial(FieldComparator, sides, lexicon, settings, scope("fields"), rngs[0]),
        "roles": create_role_comparator,
    }
    if not is_one_source:
        factories["usage"] = partial(ExtensionComparator, graphs, joint_ids)
    if has_data["text"]:
        factories["text"] = partial(TextComparator, sides, lexicon, settings, scope("text"))
    if has_data["edges"]:
        factories["neighbors"] = create_neighbor_comparator
        factories["two hops"] = partial(TwoHopComparator, *edges)
        factories["owners"] = partial(OwnerComparator, sides, scope("owners"))
    if has_data["values"]:
        factories["equal values"] = create_value_comparator
    if name_embeddings is not None:
        factories["meaning"] = partial(
            MeaningComparator, name_embeddings[0], name_embeddings[1], settings.vector_candidates
        )
    if all(len(graph.schema_triples) for graph in graphs) and not is_one_source:
        factories["signatures"] = partial(SignatureComparator, left.graph, right.graph)
    if all(external_links):
        factories["external links"] = partial(
            ExternalLinkComparator, external_links, list(map(len, graphs))
        )
    comparators = dict(zip(factories, run_parallel(*factories.values()), strict=True))
    if has_data["types"]:
        name_vectors = comparators["names"].trigram_vectors
        comparators["classes"] = ClassComparator(sides, name_vectors, scope("classes"))
    spill_members(comparators)
    return comparators
