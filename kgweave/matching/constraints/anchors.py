"""The links that the inputs already give: stated ones, shared IRIs, and equal keys."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from itertools import chain, combinations

import numpy as np

from kgweave.matching.constraints.keys import find_equal_keys
from kgweave.matching.constraints.link_constraints import LinkConstraints
from kgweave.ontology.entity_kinds import EntityKind
from kgweave.ontology.knowledge_graph import KnowledgeGraph, find_shared_iris
from kgweave.preprocessing.auxiliary_nodes import mark_described
from kgweave.rdf.iris import IriPair, canonicalize_iri
from kgweave.records.clusters import (
    MAX_COMPLETE_CLUSTER_SIZE,
    Cluster,
    Clusters,
    has_distinct_sources,
)
from kgweave.records.pairs import EntityPair, EntityRef, Pairs
from kgweave.records.run import AnchorCounts
from kgweave.records.trace import ConstraintViolation
from kgweave.utils.arrays import IntArray, as_int_matrix
from kgweave.utils.components import find_components


@dataclass(frozen=True, eq=False)
class Anchors:
    clusters: Clusters
    counts: AnchorCounts
    derived_pairs: set[EntityPair]
    """The pairs of `clusters` that follow only from a key or from an IRI outside all sources."""
    references: dict[EntityRef, EntityRef]
    """Each individual that its source only points to, with the entity that describes its IRI.

    The two are evidence for their neighbors, but the second may still get a link to that source.
    """
    external_links: list[list[tuple[int, str]]]
    """For each source: an entity ID, and an IRI outside all sources that it is the same as."""
    ambiguous: list[Cluster]
    """The `clusters` with several entities of one source that are not known to be duplicates. A
    statement may be wrong, so they have no links."""

    def confirm_duplicates(
        self, duplicate_groups: Sequence[IntArray], graphs: Sequence[KnowledgeGraph]
    ) -> "Anchors":
        """Return a copy with links in the ambiguous clusters that have one group per source."""
        if not self.ambiguous:
            return self
        clusters, ambiguous = self.clusters.copy(), []
        for cluster in self.ambiguous:
            groups = {(source, duplicate_groups[source][entity]) for source, entity in cluster}
            if len(groups) == _count_sources(cluster):
                clusters.add_cluster(clusters.get_cluster(cluster[0]))
            else:
                ambiguous.append(cluster)
        example = _get_first_iri(ambiguous, graphs)
        counts = replace(self.counts, ambiguous=len(ambiguous), ambiguous_example=example)
        return replace(self, clusters=clusters, counts=counts, ambiguous=ambiguous)

    def drop_pairs(
        self,
        contradicted: list[EntityPair],
        graphs: Sequence[KnowledgeGraph],
        constraints: LinkConstraints,
    ) -> "Anchors":
        """Return a copy without the derived pairs in the clusters of the `contradicted` pairs."""
        if not contradicted:
            return self
        affected = {self.clusters.get_cluster(left) for left, _ in contradicted}
        clusters, ambiguous = Clusters(constraints.create_merge_rule()), set(self.ambiguous)
        for cluster in self.clusters:
            stated_pairs = (p for p in combinations(cluster, 2) if p not in self.derived_pairs)
            for members in find_components(stated_pairs) if cluster in affected else [cluster]:
                clusters.add_cluster(members, has_links=cluster not in ambiguous)
        example = [graphs[source].entities[entity] for source, entity in min(contradicted)]
        counts = replace(self.counts, contradicted=len(contradicted), contradicted_example=example)
        return replace(self, clusters=clusters, counts=counts)


def find_anchors(
    graphs: Sequence[KnowledgeGraph],
    links_in_data: Sequence[IriPair],
    links_in_anchor_files: Sequence[IriPair],
    constraints: LinkConstraints,
    accepted_iris: Set[str] = frozenset(),
) -> Anchors:
    """A cluster with one of `accepted_iris` is not ambiguous, because a reviewer has seen it.

    In a single source, any two entities may be joined, and keys are left to the matcher.
    """
    is_one_source = len(graphs) == 1
    stated_links = [*links_in_data, *links_in_anchor_files]
    entities_by_iri, references = _index_iris(graphs, set(chain.from_iterable(stated_links)))

    def get_node(iri: str) -> str:
        return iri if iri in entities_by_iri else canonicalize_iri(iri)

    links = [(get_node(left), get_node(right)) for left, right in stated_links]
    shared_iris = sorted(iri for iri, members in entities_by_iri.items() if len(members) > 1)
    nodes = [*chain.from_iterable(links), *shared_iris]

    def list_components(excluded: Set[str]) -> Iterator[tuple[set[str], Cluster]]:
        edges = (link for link in links if excluded.isdisjoint(link))
        for iris in find_components(edges, (iri for iri in nodes if iri not in excluded)):
            yield iris, tuple(sorted({m for iri in iris for m in entities_by_iri.get(iri, ())}))

    # Two entities are the same if each is the same as an IRI outside all sources, unless that IRI
    # gathers several entities of one source, as a placeholder for "unknown" does.
    external_iris = set(nodes) - entities_by_iri.keys()
    components = list(list_components(set()))
    placeholders = external_iris.intersection(
        iri for iris, members in components if not has_distinct_sources(members) for iri in iris
    )
    components = list(list_components(placeholders)) if placeholders else components
    count_members = len if is_one_source else _count_sources
    joined = [(iris, members) for iris, members in components if count_members(members) > 1]
    denied, refuted = _find_violating_clusters(graphs, (m for _, m in joined), constraints)
    rule = constraints.create_merge_rule()
    clusters, ambiguous, pair_count = Clusters(rule), [], 0
    for iris, members in joined:
        if members[0] not in denied:
            has_links = is_one_source or has_distinct_sources(members)
            has_links = has_links or not accepted_iris.isdisjoint(iris)
            clusters.add_cluster(members, has_links=has_links)
            pair_count += (
                len(members) - 1 if is_one_source else _count_pairs(_count_sources(members))
            )
            if not has_links:
                ambiguous.append(members)
    derived_pairs = set()
    if external_iris:
        direct_pairs = (combinations(members, 2) for _, members in list_components(external_iris))
        derived_pairs = clusters.confidence.keys() - chain.from_iterable(direct_pairs)
    linked_pairs = set(clusters.confidence)
    for left, right in [] if is_one_source else find_equal_keys(graphs, constraints.spec, clusters):
        if rule.is_allowed(left, right) and clusters.propose_merge(left, right):
            clusters.add_link(left, right, 1.0)
    key_pairs = clusters.confidence.keys() - linked_pairs

    shared_count = sum(_count_pairs(len(members)) for members in entities_by_iri.values())
    unused_iris = external_iris.difference(*(iris for iris, _ in joined))
    unknown = [
        unknown_iris[0]
        for link in links_in_anchor_files
        if (unknown_iris := [iri for iri in link if get_node(iri) in unused_iris])
    ]
    external_links: list[list[tuple[int, str]]] = [[] for _ in graphs]
    for iris, members in components:
        for source, entity in members:
            external_links[source] += [(entity, iri) for iri in sorted(iris & external_iris)]
    counts = AnchorCounts(
        stated=max(pair_count - shared_count, 0),
        shared_iris=shared_count + len(references),
        equal_keys=len(key_pairs),
        unknown=len(unknown),
        unknown_example=min(unknown, default=None),
        ambiguous=len(ambiguous),
        ambiguous_example=_get_first_iri(ambiguous, graphs),
        denied=len(denied),
        denied_example=min(denied.values(), default=None),
        refuted=len(refuted),
        refuted_example=min(refuted.values(), default=None),
        contradicted=0,
        contradicted_example=None,
    )
    derived_pairs |= key_pairs
    return Anchors(clusters, counts, derived_pairs, references, external_links, ambiguous)


def _get_first_iri(clusters: Iterable[Cluster], graphs: Sequence[KnowledgeGraph]) -> str | None:
    iris = (graphs[source].entities[entity] for cluster in clusters for source, entity in cluster)
    return min(iris, default=None)


def _index_iris(
    graphs: Sequence[KnowledgeGraph], linked_iris: set[str]
) -> tuple[dict[str, list[EntityRef]], dict[EntityRef, EntityRef]]:
    """Return the entities of each linked or shared IRI, and `Anchors.references`."""
    iris = linked_iris | find_shared_iris(graphs)
    entities_by_iri: dict[str, list[EntityRef]] = defaultdict(list)
    for source, graph in enumerate(graphs):
        for iri, entity in sorted(graph.find_entity_ids(iris).items()):
            if graph.is_public[entity]:
                entities_by_iri[iri].append(EntityRef(source, entity))
    is_stub = [~mark_described(g) & (g.kinds == EntityKind.INDIVIDUAL) for g in graphs]
    references: dict[EntityRef, EntityRef] = {}
    for members in entities_by_iri.values():
        if len(members) > 1 and (
            described := [m for m in members if not is_stub[m.source][m.entity]]
        ):
            references |= {member: described[0] for member in members if member not in described}
            members[:] = described
    return dict(entities_by_iri), references


def _count_sources(members: Cluster) -> int:
    return len({member.source for member in members})


def _count_pairs(item_count: int) -> int:
    return item_count * (item_count - 1) // 2


def _find_violating_clusters(
    graphs: Sequence[KnowledgeGraph], clusters: Iterable[Cluster], constraints: LinkConstraints
) -> tuple[dict[EntityRef, list[str]], dict[EntityRef, list[str]]]:
    """Return two IRIs by a cluster's first member: if declared different, and if refuted."""
    rows_by_sources = defaultdict(list)
    for cluster in clusters if len(graphs) == 1 else filter(has_distinct_sources, clusters):
        # A declared difference holds for all of a cluster, so a large one needs no more pairs.
        for left, right in combinations(cluster[:MAX_COMPLETE_CLUSTER_SIZE], 2):
            rows_by_sources[left.source, right.source].append(
                (left.entity, right.entity, *cluster[0])
            )
    denied, refuted = dict[EntityRef, list[str]](), dict[EntityRef, list[str]]()
    for (first, second), rows in rows_by_sources.items():
        violations = constraints.find_violations(
            first, second, Pairs(*as_int_matrix(rows, 4).T[:2])
        )
        for index in np.flatnonzero(violations).tolist():
            left_id, right_id, *first_member = rows[index]
            iris = [graphs[first].entities[left_id], graphs[second].entities[right_id]]
            if iris[0] != iris[1] and violations[index] < ConstraintViolation.VOCABULARY:
                is_denied = violations[index] == ConstraintViolation.DIFFERENT
                (denied if is_denied else refuted)[EntityRef(*first_member)] = iris
    return denied, refuted
