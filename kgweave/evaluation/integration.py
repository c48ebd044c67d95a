"""Evaluate an integration: rank the true counterpart of each test entity in another space."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import permutations, product

import numpy as np
import torch

from kgweave.embedding.known_triples import KnownTriples
from kgweave.errors import SourceError
from kgweave.evaluation.metrics import DirectionMetrics, IntegrationMetrics, RankMetrics
from kgweave.integration.artifact import IntegrationArtifact
from kgweave.integration.losses import compute_distance_matrix
from kgweave.rdf.iris import IriPair, sort_pair
from kgweave.runtime.parallel import parallel_map
from kgweave.runtime.torch_settings import limit_torch_threads
from kgweave.utils.arrays import FloatArray, IntArray, as_int_matrix

_DISTANCES_PER_BLOCK = 1 << 22


def evaluate_integration(
    integration: IntegrationArtifact, test_links: Sequence[IriPair], test_name: str
) -> IntegrationMetrics:
    """Rank each link in both directions. Raise `SourceError` if none joins two spaces."""
    spaces, links = integration.spaces, sorted({sort_pair(*link) for link in test_links})
    anchors = {(*pair, *row) for pair, rows in integration.anchors.items() for row in rows.tolist()}
    queries, ranked_links, training_links = defaultdict(set), set(), set()
    for link in links:
        occurrences = [
            [(index, space.rows[iri]) for index, space in enumerate(spaces) if iri in space.rows]
            for iri in link
        ]
        for direction in permutations(occurrences):
            for (source, query_row), (target, target_row) in product(*direction):
                if source != target:
                    queries[source, target].add((query_row, target_row))
                    ranked_links.add(link)
                    if (source, target, query_row, target_row) in anchors:
                        training_links.add(link)
    if not queries:
        raise SourceError(test_name, "none of its links joins two of the result's spaces")

    with limit_torch_threads():
        ranks = {
            pair: _rank_counterparts(integration, *pair, as_int_matrix(sorted(rows), 2))
            for pair, rows in sorted(queries.items())
        }
    return IntegrationMetrics(
        links=len(links),
        unknown=len(links) - len(ranked_links),
        in_training=len(training_links),
        ranks=RankMetrics.from_ranks(np.concatenate(list(ranks.values()))),
        directions=[
            DirectionMetrics(
                spaces[source].name,
                spaces[target].name,
                len(values),
                RankMetrics.from_ranks(values),
            )
            for (source, target), values in ranks.items()
        ],
    )


def _rank_counterparts(
    integration: IntegrationArtifact, source: int, target: int, pairs: IntArray
) -> FloatArray:
    """Return the filtered rank of each of the (n, 2) `pairs` among the IRIs of `target`."""
    source_space, target_space = integration.spaces[source], integration.spaces[target]
    query_rows = pairs[:, 0]
    if integration.mapper.is_pairwise:
        queries = integration.map_vectors(source_space.vectors[query_rows], source, target)
        target_vectors = target_space.vectors
    else:
        queries, target_vectors = source_space.latent[query_rows], target_space.latent
    candidate_rows = np.unique(list(target_space.rows.values()))
    candidates = torch.from_numpy(target_vectors[candidate_rows])
    targets = np.searchsorted(candidate_rows, pairs[:, 1])
    # As triples of one relation, so that the other true counterparts are filtered out.
    known = KnownTriples(np.column_stack([query_rows, np.zeros_like(query_rows), targets]), 1)
    block_size = max(1, _DISTANCES_PER_BLOCK // len(candidate_rows))

    def rank_block(start: int) -> FloatArray:
        block = slice(start, start + block_size)
        distances = compute_distance_matrix(
            torch.from_numpy(queries[block]), candidates, integration.settings.distance
        )
        ranges = known.find_target_ranges(query_rows[block], 0, predict_tail=True)
        return known.rank_targets(distances.neg_().numpy(), targets[block], ranges)[0][:, 1]

    return np.concatenate(parallel_map(rank_block, range(0, len(pairs), block_size)))
