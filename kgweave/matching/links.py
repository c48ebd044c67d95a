"""From the matcher's scores to the links of a result, between IRIs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kgweave.matching.clustering.selection import Selection
from kgweave.matching.problem import LinkProblem
from kgweave.matching.scores import LinkScores
from kgweave.ontology.entity_kinds import EntityKind, get_identity_predicate
from kgweave.rdf.iris import IriPair
from kgweave.records.link_table import LinkTable
from kgweave.records.pairs import (
    NO_SCORED_PAIRS,
    EntityRef,
    Links,
    Pairs,
    ScoredPairs,
    group_by_sources,
    merge_links,
)
from kgweave.records.run import ChangedLinks
from kgweave.records.trace import MatchTrace
from kgweave.utils.arrays import IntArray, find_ranges, find_sorted, sort_unique
from kgweave.utils.hashing import combine_hashes, hash_texts
from kgweave.utils.packed_strings import PackedStrings
from kgweave.utils.string_columns import select_strings


def select_links(scores: LinkScores, min_confidence: float) -> Links:
    """Return the linked pairs, with anchors and accepted decisions. 0 selects best candidates."""
    if min_confidence:
        links = scores.select_clusters(min_confidence).collect_links()
    else:
        links = scores.select_best_candidates()
    accepted = {pair: 1.0 for pair, is_accepted in scores.problem.decisions.items() if is_accepted}
    return merge_links(links, group_by_sources(accepted))


def count_changed_links(scores: LinkScores, min_confidence: float) -> ChangedLinks | None:
    """Count the links that the review decisions changed, other than those of their entities."""
    if scores.baseline is None:
        return None
    is_counted = [graph.is_public.copy() for graph in scores.problem.graphs]
    for source, entity in (member for pair in scores.problem.decisions for member in pair):
        is_counted[source][entity] = False
    after, before = (
        side.select_clusters(min_confidence) if min_confidence else side.select_likely_clusters(0)
        for side in (scores, scores.baseline)
    )

    def count_missing(selection: Selection, other: Selection) -> int:
        labels, count = other.label_entities(list(map(len, is_counted))), 0
        for (first, second), (pairs, _) in selection.collect_links().items():
            left, right = pairs.take(pairs.is_both_flagged((is_counted[first], is_counted[second])))
            count += int(np.sum(labels[first][left] != labels[second][right]))
        return count

    return ChangedLinks(added=count_missing(after, before), removed=count_missing(before, after))


def count_copies(trace: MatchTrace) -> list[int]:
    """Return for each source how many of its entities share a cluster with an earlier one."""
    sources = zip(trace.snapshots, trace.cluster_labels, strict=True)
    public_labels = (labels[snapshot.is_public] for snapshot, labels in sources)
    return [len(labels) - int(np.count_nonzero(np.bincount(labels))) for labels in public_labels]


class _IriTable(NamedTuple):
    """The IRIs of a source's entities, followed by their aliases."""

    iris: PackedStrings
    entities: IntArray
    keys: IntArray
    labels: PackedStrings
    """By entity ID."""

    def expand_aliases(self, entities: IntArray) -> tuple[IntArray, IntArray]:
        """Return an index into `entities`, and one into `iris`, for each IRI of each."""
        entity_count = len(self.labels)
        order = np.argsort(self.entities[entity_count:], stable=True) + entity_count
        rows, aliases = find_ranges(self.entities[order], entities)
        return np.append(np.arange(len(entities)), rows), np.append(entities, order[aliases])


def build_new_links(
    problem: LinkProblem, links: Links, predicate: str | None = None, language: str = "en"
) -> LinkTable:
    """Return the sorted links between IRIs that no input states, or that a reviewer accepted.

    Without `predicate`, each link has the OWL predicate for the kind of its entities.
    """
    inputs, graphs, tables = problem.inputs, problem.graphs, []
    for graph, profiles in zip(graphs, problem.profiles, strict=True):
        iris, entities = graph.list_iris()
        keys = np.append(graph.entity_keys, hash_texts(iris[len(graph) :]))
        labels = profiles.entity_names.select_labels(language).texts
        tables.append(_IriTable(iris, entities, keys, labels))
    predicates = [predicate or get_identity_predicate(kind) for kind in range(len(EntityKind))]
    anchors = group_by_sources(problem.anchors.clusters.confidence)
    parts, key_groups = [], [np.zeros(0, np.int64)]
    for (first, second), scored, (left, right) in _list_iri_pairs(problem, links, tables):
        sides, pairs = (tables[first], tables[second]), scored.pairs
        kinds = np.maximum(graphs[first].kinds[pairs.left], graphs[second].kinds[pairs.right])
        key_groups.append(_hash_unordered(sides[0].keys[left], sides[1].keys[right]))
        parts.append(
            LinkTable(
                select_strings(sides[0].iris, left).spill_arrays(),
                select_strings(predicates, kinds).spill_arrays(),
                select_strings(sides[1].iris, right).spill_arrays(),
                scored.probability,
                select_strings(sides[0].labels, pairs.left).spill_arrays(),
                select_strings(sides[1].labels, pairs.right).spill_arrays(),
                pairs.isin(anchors.get((first, second), NO_SCORED_PAIRS).pairs),
            )
        )
    table, keys = LinkTable.concatenate(parts), np.concatenate(key_groups)
    stated = _hash_links(inputs.links_in_data + inputs.links_in_anchor_files)
    accepted = _hash_links([iris for iris, is_accepted in inputs.decisions.items() if is_accepted])
    is_new = find_sorted(np.setdiff1d(stated, accepted), keys) < 0
    if len(sort_unique(keys)) < len(keys):  # several sources can have one IRI
        order = np.lexsort((-table.confidence, ~table.is_entailed, keys))
        is_new[order[1:][keys[order[1:]] == keys[order[:-1]]]] = False
    return (table if is_new.all() else table.take(is_new)).sort_rows()


def _list_iri_pairs(
    problem: LinkProblem, links: Links, tables: list[_IriTable]
) -> Iterator[tuple[tuple[int, int], ScoredPairs, Pairs]]:
    """Yield for two sources each two different IRIs of the public links: the link, and indices
    into `tables`. Within one source, the aliases of both entities follow from one link.
    """
    for (first, second), scored in links.items():
        is_public = problem.graphs[first].is_public, problem.graphs[second].is_public
        scored = scored.take(scored.pairs.is_both_flagged(is_public))
        iris = scored.pairs
        if len(tables) > 1:
            left_rows, left = tables[first].expand_aliases(iris.left)
            right_rows, right = tables[second].expand_aliases(iris.right[left_rows])
            scored, iris = scored.take(left_rows[right_rows]), Pairs(left[right_rows], right)
        mask = tables[first].keys[iris.left] != tables[second].keys[iris.right]
        yield (first, second), scored.take(mask), iris.take(mask)


def _hash_unordered(left_keys: IntArray, right_keys: IntArray) -> IntArray:
    return combine_hashes(np.minimum(left_keys, right_keys), np.maximum(left_keys, right_keys))


def _hash_links(links: list[IriPair]) -> IntArray:
    return _hash_unordered(*(hash_texts(link[side] for link in links) for side in (0, 1)))


def explain_absence_of_links(scores: LinkScores, min_confidence: float) -> str:
    """Tell the user why a run has no new links."""
    problem = scores.problem
    graphs = problem.graphs

    def is_anchored_everywhere(ref: EntityRef) -> bool:
        cluster = problem.anchors.clusters.get_cluster(ref)
        return len({member.source for member in cluster}) == len(graphs)

    covered_sources = [
        graph.name
        for index, graph in enumerate(graphs)
        if all(
            is_anchored_everywhere(EntityRef(index, entity))
            for entity in np.flatnonzero(graph.is_public).tolist()
        )
    ]
    if len(covered_sources) >= len(graphs) - 1 > 0:
        return (
            f"every entity of {covered_sources[0]} is linked already, by an anchor or a shared IRI."
        )
    if not len(candidates := build_new_links(problem, scores.select_best_candidates())):
        if len(graphs) == 1:
            return "no two individuals have a name, a value or a neighbour in common."
        return (
            "no two unlinked entities have a name, a value or a linked neighbour in common that "
            "the axioms allow them to share. If the graphs do overlap, give some known links as "
            "anchors."
        )
    (best,) = candidates.take(np.array([candidates.confidence.argmax()])).to_links()
    return (
        f"the likeliest pair, <{best.subject}> and <{best.object}>, has confidence "
        f"{best.confidence:.2f}, and {min_confidence:g} is needed. Give some known links as "
        "anchors, or set the minimum confidence to 0 to see each entity's best candidate."
    )
