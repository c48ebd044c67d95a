"""Let a few of many identical records stand for all of them.

A thousand copies of one record would make its values look like placeholders, and its name like a
common one. They would also crowd every search.
"""

from dataclasses import replace

import numpy as np

from kgweave.ontology.entity_kinds import EntityKind
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.records.pairs import Pairs, ScoredPairs
from kgweave.utils.arrays import BoolArray, IntArray

_MIN_GROUP_SIZE = 20
_KEPT_COUNT = 3


class IdenticalRecords:
    """The large groups of individuals that have the same statements, apart from their own IRIs.

    Attributes:
        is_surplus: By entity ID, whether it is in such a group, and not among its first few.
        kept_pairs: The first two entities of each group.
    """

    def __init__(self, graph: KnowledgeGraph) -> None:
        signatures = _hash_statements(graph)
        entities = np.flatnonzero(graph.kinds == EntityKind.INDIVIDUAL)
        entities = entities[np.argsort(signatures[entities], stable=True)]
        _, starts, sizes = np.unique(signatures[entities], return_index=True, return_counts=True)
        has_values = np.isin(entities[starts], graph.attributes[:, 0])
        is_large = (sizes >= _MIN_GROUP_SIZE) & has_values
        ranks = np.arange(len(entities)) - np.repeat(starts, sizes)
        mask = np.repeat(is_large, sizes) & (ranks >= _KEPT_COUNT)
        self.kept_pairs = Pairs(entities[starts[is_large]], entities[starts[is_large] + 1])
        self._surplus = entities[mask]
        self._groups = np.repeat(np.arange(self.kept_pairs.size), sizes[is_large] - _KEPT_COUNT)
        self.is_surplus: BoolArray = np.isin(np.arange(len(graph)), self._surplus)

    def drop_surplus(self, graph: KnowledgeGraph) -> KnowledgeGraph:
        """Return the graph without their statements, and with the same IDs."""
        triples = graph.triples[~self.is_surplus[graph.triples[:, ::2]].any(axis=1)]
        attributes = graph.attributes[~self.is_surplus[graph.attributes[:, 0]]]
        return replace(graph, triples=triples, attributes=attributes)

    def add_surplus(self, scored: ScoredPairs) -> ScoredPairs:
        """Pair each with the first of its group, as likely as the first two are."""
        rows = self.kept_pairs.find_indices(scored.pairs)[self._groups]
        pairs = Pairs(self.kept_pairs.left[self._groups], self._surplus)
        return scored.append_pairs(ScoredPairs(pairs, np.append(scored.probability, 0)[rows]))


def _hash_statements(graph: KnowledgeGraph) -> IntArray:
    """Return by entity ID the sum of a random number for each distinct predicate and object."""
    rng, signatures = np.random.default_rng(0), np.zeros(len(graph), dtype=np.int64)
    for rows in (graph.attributes, graph.triples, graph.triples[:, ::-1]):
        keys, key_ids = np.unique(Pairs(rows[:, 1], rows[:, 2]).to_keys(), return_inverse=True)
        np.add.at(signatures, rows[:, 0], rng.integers(1 << 62, size=len(keys))[key_ids])
    return signatures
