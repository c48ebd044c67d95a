"""Resolve links between IRIs to anchors between the rows of several spaces."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations, count
from typing import NamedTuple

import networkx as nx
import numpy as np

from kgweave.errors import SourceError
from kgweave.rdf.iris import IriPair
from kgweave.utils.arrays import IntArray, as_int_matrix, group_indices
from kgweave.utils.components import label_components

SpacePair = tuple[int, int]
"""The indices of two spaces."""

Anchors = Mapping[SpacePair, IntArray]
"""For each pair of spaces, the (n, 2) rows of n entities in the first and in the second."""

_MIN_ANCHORS = 10
_MAX_COMPONENT_ENTITIES_PER_SPACE = 8
"""A component with more entities in one space comes from a placeholder IRI or from wrong links."""


class ResolvedAnchors(NamedTuple):
    anchors: dict[SpacePair, IntArray]
    unused_links: list[IriPair]
    """The links that contribute to no anchor."""


def resolve_anchors(
    rows_by_iri: Sequence[Mapping[str, int]], links: Sequence[IriPair]
) -> ResolvedAnchors:
    """Return the anchors in the transitive closure of `links`.

    `rows_by_iri` has the row of each IRI, for each space. A chain of links may pass through IRIs
    that are in no space. An IRI that occurs in two spaces is an anchor too.
    """
    node_ids: dict[str, int] = defaultdict(count().__next__)
    edges = as_int_matrix([(node_ids[left], node_ids[right]) for left, right in links], 2)
    # Columns: the node, which is then replaced by its component; the space; the row.
    entities = as_int_matrix(
        [
            (node_ids[iri], space_index, row)
            for space_index, rows in enumerate(rows_by_iri)
            for iri, row in rows.items()
        ],
        3,
    )
    component_ids = label_components(edges, len(node_ids))
    entities[:, 0] = component_ids[entities[:, 0]]
    entities = entities[np.bincount(entities[:, 0])[entities[:, 0]] > 1]

    row_pairs, is_used = defaultdict(set), np.zeros(len(node_ids), dtype=bool)
    for component_id, indices in group_indices(entities[:, 0]):
        if np.bincount(entities[indices, 1]).max() > _MAX_COMPONENT_ENTITIES_PER_SPACE:
            continue
        entity_pairs = combinations(entities[indices, 1:].tolist(), 2)
        for (left_space, left_row), (right_space, right_row) in entity_pairs:
            if left_space != right_space:
                row_pairs[left_space, right_space].add((left_row, right_row))
                is_used[component_id] = True
    anchors = {pair: as_int_matrix(sorted(rows), 2) for pair, rows in sorted(row_pairs.items())}
    unused_indices = np.flatnonzero(~is_used[component_ids[edges[:, 0]]])
    return ResolvedAnchors(anchors, [links[index] for index in unused_indices.tolist()])


def build_space_graph(anchors: Anchors, space_count: int) -> nx.Graph:
    """Return the graph of the spaces, in which the weight of an edge is its number of anchors."""
    graph = nx.Graph()
    graph.add_nodes_from(range(space_count))
    graph.add_weighted_edges_from((*pair, len(rows)) for pair, rows in anchors.items())
    return graph


def select_spanning_pairs(anchors: Anchors, space_count: int) -> list[SpacePair]:
    """Return at most `2 * space_count` pairs that connect all spaces that `anchors` connects.

    They are a maximum spanning forest, and then the other pairs with the most anchors.
    """
    forest = nx.maximum_spanning_tree(build_space_graph(anchors, space_count))
    ranked_pairs = sorted(
        anchors, key=lambda pair: (not forest.has_edge(*pair), -len(anchors[pair]))
    )
    return sorted(ranked_pairs[: 2 * space_count])


def format_pair_key(first: int, second: int) -> str:
    """Return the key of a pair of spaces in stored array names, such as `0-1`."""
    return f"{first}-{second}"


def parse_pair_key(key: str) -> SpacePair:
    """Return the pair of spaces for a result of `format_pair_key`."""
    first, second = key.split("-")
    return int(first), int(second)


def count_anchored_entities(anchors: Anchors, space_count: int) -> list[int]:
    """Return, for each space, the number of its entities that have an anchor."""
    anchored_rows = [set[int]() for _ in range(space_count)]
    for space_pair, rows in anchors.items():
        for space, column in zip(space_pair, rows.T.tolist(), strict=True):
            anchored_rows[space].update(column)
    return list(map(len, anchored_rows))


def check_connectivity(resolved: ResolvedAnchors, space_names: Sequence[str]) -> None:
    """Raise `SourceError` unless `_MIN_ANCHORS` anchors cross every cut between the spaces."""
    anchors, unused_links = resolved
    advice = ""
    if unused_links:
        left, right = unused_links[0]
        advice = (
            f". Of the links given, {len(unused_links):,} join no two spaces, "
            f"such as <{left}> and <{right}>"
        )
    graph = build_space_graph(anchors, len(space_names))
    component = max(nx.connected_components(graph), key=len)
    if isolated := [name for index, name in enumerate(space_names) if index not in component]:
        others = " or ".join(space_names[index] for index in sorted(component))
        raise SourceError(", ".join(isolated), f"no anchor leads from here to {others}{advice}")
    cut_size, partition = nx.stoer_wagner(graph)
    entity_counts = count_anchored_entities(anchors, len(space_names))
    anchor_count, weak_spaces = min(
        (cut_size, sorted(min(partition, key=len))),
        (min(entity_counts), [int(np.argmin(entity_counts))]),
    )
    if anchor_count < _MIN_ANCHORS:
        raise SourceError(
            ", ".join(space_names[index] for index in weak_spaces),
            f"too few anchors: {anchor_count:,} to the other spaces, and the minimum is "
            f"{_MIN_ANCHORS}{advice}",
        )
