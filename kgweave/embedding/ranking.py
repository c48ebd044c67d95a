"""Link prediction: score all entities for each query, in blocks of bounded size, and rank them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from pykeen.models import Model
from torch import Tensor

from kgweave.embedding.known_triples import KnownTriples
from kgweave.embedding.models.grouped_models import GroupedModel
from kgweave.embedding.models.interactions import RelationParameters, compute_max_scores
from kgweave.errors import TrainingError
from kgweave.runtime.parallel import parallel_map
from kgweave.runtime.progress import ProgressCallback, ignore_progress, split_progress
from kgweave.utils.arrays import FloatArray, IntArray, group_indices

_SCORES_PER_BLOCK = 1 << 22
_TRIPLES_PER_TASK = 1024
_TRIPLES_PER_BLOCK = 1024
_FLOATS_PER_STOCK_BLOCK = 1 << 25

Scorer = Callable[[IntArray, bool], Iterator[FloatArray]]
"""Takes the query entities and `predict_tail`, and yields (block size, entities) scores."""


class Ranks(NamedTuple):
    """The ranks of n triples. Axis 1 has the head, then the tail. Ties get their mean rank."""

    raw: FloatArray
    """Shape (n, 2)."""
    filtered: FloatArray
    """Shape (n, 2)."""
    top_entities: IntArray
    """The best entities after filtering, shape (n, 2, top_k), padded with -1."""


def create_scorer(model: Model, relation: int) -> Scorer:
    """Return a function that scores every entity as the target of queries with `relation`."""
    block_size = max(1, _SCORES_PER_BLOCK // model.num_entities)
    if isinstance(model, GroupedModel):
        interaction = model.interaction
        with torch.no_grad():
            projected = interaction.project_entities(
                model.get_entity_vectors(), _get_query_relation(model, relation, predict_tail=True)
            )

        def score_block(query_entities: Tensor, predict_tail: bool) -> Tensor:
            parameters = _get_query_relation(model, relation, predict_tail=predict_tail)
            queries = [
                interaction.apply_relation(projected[query_entities], subrelation)
                for subrelation in interaction.split_subrelations(parameters)
            ]
            return compute_max_scores(
                [interaction.score_all_pairs(query, projected) for query in queries]
            )

    else:
        block_size = min(block_size, max(1, _FLOATS_PER_STOCK_BLOCK // model.num_parameters))

        def score_block(query_entities: Tensor, predict_tail: bool) -> Tensor:
            pairs = torch.stack([query_entities, torch.full_like(query_entities, relation)], dim=1)
            return model.predict_t(pairs) if predict_tail else model.predict_h(pairs.flip(1))

    def score_queries(query_entities: IntArray, predict_tail: bool) -> Iterator[FloatArray]:
        for block in torch.from_numpy(query_entities.astype(np.int64)).split(block_size):
            with torch.no_grad():
                scores = score_block(block, predict_tail).detach().contiguous().numpy()
            yield scores

    return score_queries


def rank_triples(
    model: Model,
    triples: IntArray,
    known_triples: KnownTriples,
    top_k: int = 0,
    on_progress: ProgressCallback = ignore_progress,
) -> Ranks:
    """Rank the head and the tail of each of the (n, 3) `triples` among all entities.

    The filtered ranks and the `top_k` best entities exclude the other `known_triples`.

    Raises:
        TrainingError: The score of a triple is NaN.
    """
    ranks = np.empty((len(triples), 2, 2))
    top_entities = np.empty((len(triples), 2, top_k), dtype=np.int64)
    tasks = [
        (relation, chunk)
        for relation, rows in group_indices(triples[:, 1])
        for chunk in np.array_split(rows, -(-len(rows) // _TRIPLES_PER_TASK))
    ]
    callbacks = split_progress(on_progress, len(tasks))

    def run_task(task_index: int) -> None:
        relation, rows = tasks[task_index]
        score_queries = create_scorer(model, relation)
        for side, predict_tail in enumerate((False, True)):
            query_entities = triples[rows, 2 - 2 * side]
            targets = triples[rows, 2 * side].astype(np.int64)
            ranges = known_triples.find_target_ranges(
                query_entities, relation, predict_tail=predict_tail
            )
            start = 0
            for scores in score_queries(query_entities, predict_tail):
                block = slice(start, start + len(scores))
                ranks[rows[block], side], top_entities[rows[block], side] = (
                    known_triples.rank_targets(scores, targets[block], ranges[block], top_k)
                )
                start = block.stop
        callbacks[task_index](1)

    parallel_map(run_task, range(len(tasks)))
    if (ranks < 1).any():  # NaN is not equal to itself, so it gets the rank 0.5
        raise TrainingError("the model's scores are NaN; train it with a lower learning rate")
    return Ranks(ranks[:, :, 0], ranks[:, :, 1], top_entities)


def score_triples(model: Model, triples: IntArray) -> FloatArray:
    """Return the (n,) scores of the (n, 3) `triples`. Higher scores are more plausible."""
    scores = np.empty(len(triples), dtype=np.float32)
    for relation, rows in group_indices(triples[:, 1]):
        for block in np.array_split(rows, -(-len(rows) // _TRIPLES_PER_BLOCK)):
            batch = torch.from_numpy(triples[block].astype(np.int64))
            with torch.no_grad():
                if isinstance(model, GroupedModel):  # one matrix per block, not one per triple
                    block_scores = model.interaction(
                        model.get_entity_vectors(batch[:, 0]),
                        _get_query_relation(model, relation, predict_tail=True),
                        model.get_entity_vectors(batch[:, 2]),
                    )
                else:
                    block_scores = model.predict_hrt(batch)[:, 0]
            scores[block] = block_scores.numpy()
    return scores


def _get_query_relation(
    model: GroupedModel, relation: int, *, predict_tail: bool
) -> RelationParameters:
    return model.get_query_relations(torch.tensor([relation]), torch.tensor([predict_tail]))
