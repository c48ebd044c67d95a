"""Two IRIs of one namespace that no source describes are different things.

The publisher of `schema:InStock` and `schema:OutOfStock`, or of two licences, gave them different
IRIs for that reason. Nothing that the sources say about other entities can overrule it.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count

import numpy as np

from kgweave.ontology.knowledge_graph import KnowledgeGraph, find_shared_iris
from kgweave.preprocessing.auxiliary_nodes import mark_described
from kgweave.rdf.iris import IriPair, canonicalize_iri, get_authority, get_namespace
from kgweave.records.pairs import Pairs
from kgweave.utils.arrays import BoolArray, IntArray
from kgweave.utils.string_columns import group_by_stem, mark_members, select_strings


class Vocabularies:
    def __init__(self, graphs: Sequence[KnowledgeGraph], stated_links: Sequence[IriPair]) -> None:
        is_described = [mark_described(graph) & graph.is_public for graph in graphs]
        mentioned = [
            np.flatnonzero(graph.is_public & ~mask).tolist()
            for graph, mask in zip(graphs, is_described, strict=True)
        ]
        mentioned_iris = [
            g.entities[e] for g, ids in zip(graphs, mentioned, strict=True) for e in ids
        ]
        namespaces, described_iris = [], set[str]()
        for graph, mask in zip(graphs, is_described, strict=True):
            iris = select_strings(graph.entities, mask)
            namespaces.append(set(map(get_namespace, iris.take(group_by_stem(iris)[0]))))
            described_iris.update(select_strings(iris, mark_members(iris, mentioned_iris)))
        authorities = set(map(get_authority, set().union(*namespaces)))
        exempt = _find_minting_namespaces(graphs, namespaces)
        exempt |= {
            namespace
            for left, right in stated_links
            if (namespace := get_namespace(left)) == get_namespace(right)
        }
        key_ids: dict[str, int] = defaultdict(count().__next__)
        self._ids: list[IntArray] = []
        """For each graph, shape (2, entities): the vocabulary ID or -1, and the IRI ID."""
        for graph, entities in zip(graphs, mentioned, strict=True):
            self._ids.append(np.full((2, len(graph)), -1, dtype=np.int32))
            for entity in entities:
                iri = graph.entities[entity]
                if (namespace := get_namespace(iri)) in exempt or iri in described_iris:
                    continue
                # Licences differ in several segments, so a foreign host is one vocabulary.
                is_foreign = get_authority(iri) not in authorities and not graph.kinds[entity]
                key = get_authority(iri) if is_foreign else canonicalize_iri(namespace)
                self._ids[-1][:, entity] = key_ids[key], key_ids[canonicalize_iri(iri)]

    def mark_terms(self, source: int) -> BoolArray:
        return self._ids[source][0] >= 0

    def mark_distinct_terms(self, first: int, second: int, pairs: Pairs) -> BoolArray:
        left, right = self._ids[first][:, pairs.left], self._ids[second][:, pairs.right]
        return (left[0] >= 0) & (left[0] == right[0]) & (left[1] != right[1])


def _find_minting_namespaces(
    graphs: Sequence[KnowledgeGraph], namespaces: list[set[str]]
) -> set[str]:
    """Return those in which several sources describe entities and share none, as `urn:uuid:`."""
    candidates = {
        n for own in namespaces for n in own if sum(n in other for other in namespaces) > 1
    }
    return candidates and candidates - set(map(get_namespace, find_shared_iris(graphs)))
