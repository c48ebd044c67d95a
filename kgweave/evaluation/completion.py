"""Evaluate how well a result of `align` predicts the facts that its sources lack."""

from collections.abc import Sequence

import numpy as np

from kgweave.completion.predictor import SourcePredictor
from kgweave.completion.probabilities import RelationQueries
from kgweave.completion.query_features import QUERY_FEATURES
from kgweave.embedding.known_triples import KnownTriples
from kgweave.errors import SourceError
from kgweave.evaluation.metrics import FactMetrics, FactRanks, RankMetrics
from kgweave.preprocessing.held_out import HeldOutTriples, encode_held_out_triples
from kgweave.rdf.graph import Graph
from kgweave.runtime.torch_settings import limit_torch_threads
from kgweave.utils.arrays import BoolArray, FloatArray, IntArray, group_indices

_MODEL, _IS_STATED, _SOURCES = map(QUERY_FEATURES.index, ("model", "is_stated", "stating_sources"))


def evaluate_facts(
    predictors: Sequence[SourcePredictor], test: Graph, valid: Graph | None
) -> list[FactMetrics]:
    """Return the metrics of each source that has the terms of some triple of `test`.

    Raises:
        SourceError: No source has, or each has those triples already.
    """
    metrics = []
    for predictor in predictors:
        if (held_out := _encode_triples(test, predictor)) is None:
            continue
        graph = predictor.graph
        is_known = KnownTriples(graph.triples, len(graph.relations)).contains_triples
        if not len(triples := held_out.triples[~is_known(held_out.triples)]):
            continue
        validation = _encode_triples(valid, predictor) if valid is not None else None
        true_triples = [graph.triples, triples, *([validation.triples] if validation else [])]
        ranks, is_stated = _rank_triples(predictor, triples, np.concatenate(true_triples))
        groups = {
            "all": ranks[0],
            "stated": ranks[0, is_stated],
            "unstated": ranks[0, ~is_stated],
            "model_only": ranks[1],
            "copy_only": ranks[2],
        }
        rankings = {
            key: FactRanks(len(group), *map(RankMetrics.from_ranks, group.T))
            for key, group in groups.items()
            if len(group)
        }
        known_count = len(held_out.triples) - len(triples)
        metrics.append(FactMetrics(graph.name, held_out.total_count, known_count, rankings))
    if not metrics:
        cause = "it has no link, and no new triple between two entities of one source"
        raise SourceError(test.name, cause)
    return metrics


def _encode_triples(source: Graph, predictor: SourcePredictor) -> HeldOutTriples | None:
    try:
        return encode_held_out_triples(source, predictor.graph)
    except SourceError:  # the triples are about another source
        return None


@limit_torch_threads()
def _rank_triples(
    predictor: SourcePredictor, triples: IntArray, true_triples: IntArray
) -> tuple[FloatArray, BoolArray]:
    """Return the filtered ranks, and whether another source states each of the n `triples`.

    The ranks have shape (3, n, 2): by all evidence, by the model and by the count of stating
    sources; for the head and for the tail.
    """
    known = KnownTriples(true_triples, len(predictor.graph.relations))
    ranks, is_stated = np.empty((3, len(triples), 2)), np.zeros(len(triples), dtype=bool)
    for relation, relation_rows in group_indices(triples[:, 1]):
        for side, predict_tail in enumerate((False, True)):
            queries = RelationQueries(predictor, relation, predict_tail=predict_tail)
            entities = triples[relation_rows, 2 - 2 * side]
            ranges = known.find_target_ranges(entities, relation, predict_tail=predict_tail)
            for block, features, probabilities in queries.compute_answers(entities):
                rows = relation_rows[block]
                targets = triples[rows, 2 * side].astype(np.int64)
                is_stated[rows] = features[_IS_STATED, np.arange(len(rows)), targets]
                copies = features[_IS_STATED] + features[_SOURCES]
                for index, scores in enumerate((probabilities, features[_MODEL], copies)):
                    both_ranks, _ = known.rank_targets(scores, targets, ranges[block], 0)
                    ranks[index, rows, side] = both_ranks[:, 1]
    return ranks, is_stated
