"""Evaluate an embedding model on link prediction and on triple classification."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pykeen.models import Model

from kgweave.embedding.artifact import EmbeddingArtifact
from kgweave.embedding.known_triples import KnownTriples
from kgweave.embedding.ranking import Ranks, rank_triples, score_triples
from kgweave.errors import SourceError
from kgweave.evaluation.classification import corrupt_triples, fit_thresholds
from kgweave.evaluation.metrics import (
    ClassificationMetrics,
    ModelMetrics,
    RankMetrics,
    TripleMetrics,
    compute_fraction,
)
from kgweave.ontology.consistency import ConsistencyChecker
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.preprocessing.held_out import HeldOutTriples, encode_held_out_triples
from kgweave.rdf.graph import Graph
from kgweave.runtime.progress import ProgressCallback
from kgweave.runtime.torch_settings import limit_torch_threads
from kgweave.utils.arrays import BoolArray, IntArray, as_int_matrix, group_indices, sort_unique_rows

_TOP_K = 10


@dataclass(frozen=True, eq=False)
class EvaluationData:
    """All triples have shape (n, 3), in the IDs of `graph`."""

    graph: KnowledgeGraph
    test: HeldOutTriples
    valid_triples: IntArray
    """Without the training triples."""
    false_triples: IntArray
    training_triples: KnownTriples
    true_triples: KnownTriples
    """The training, validation and test triples."""


class RankingResult(NamedTuple):
    """The first two axes are the test triple and the predicted side: head, then tail."""

    ranks: Ranks
    is_refuted: BoolArray
    """Shape (n, 2, top_k): whether the ontology refutes each top prediction."""
    is_unanswerable: BoolArray
    """Shape (n, 2): whether the ontology refutes every possible prediction."""


class ClassificationResult(NamedTuple):
    triples: IntArray
    """Shape (m, 3): the test triples, then the false ones."""
    labels: BoolArray
    predictions: BoolArray


def prepare_evaluation_data(
    artifact: EmbeddingArtifact, test: Graph, valid: Graph | None, false_sources: Sequence[Graph]
) -> EvaluationData:
    """Encode the triples. `valid` defaults to the validation triples of the training run."""
    graph, relation_count = artifact.graph, len(artifact.graph.relations)
    held_out = encode_held_out_triples(test, graph)
    valid_triples = artifact.valid_triples
    if valid is not None:
        valid_triples = encode_held_out_triples(valid, graph).triples
    true_triples = KnownTriples(
        np.concatenate([graph.triples, artifact.valid_triples, valid_triples, held_out.triples]),
        relation_count,
    )
    false_triples = [as_int_matrix([], 3)]
    for source in false_sources:
        triples = encode_held_out_triples(source, graph).triples
        false_triples.append(triples[~true_triples.contains_triples(triples)])
        if not len(false_triples[-1]):
            raise SourceError(source.name, "all its triples are given as true ones too")
    training_triples = KnownTriples(graph.triples, relation_count)
    return EvaluationData(
        graph=graph,
        test=held_out,
        valid_triples=valid_triples[~training_triples.contains_triples(valid_triples)],
        false_triples=sort_unique_rows(np.concatenate(false_triples)),
        training_triples=training_triples,
        true_triples=true_triples,
    )


@limit_torch_threads()
def rank_test_triples(
    model: Model, data: EvaluationData, on_progress: ProgressCallback
) -> RankingResult:
    triples, checker = data.test.triples, ConsistencyChecker(data.graph)
    ranks = rank_triples(model, triples, data.true_triples, _TOP_K, on_progress)
    is_refuted = np.zeros(ranks.top_entities.shape, dtype=bool)
    is_unanswerable = np.zeros(is_refuted.shape[:2], dtype=bool)
    for relation, rows in group_indices(triples[:, 1]):
        for side, (target_column, query_column) in enumerate([(0, 2), (2, 0)]):
            predicted = np.repeat(triples[rows], _TOP_K, axis=0)
            predicted[:, target_column] = ranks.top_entities[rows, side].ravel().clip(0)
            is_refuted[rows, side] = checker.is_refuted(predicted).reshape(len(rows), -1)
            is_unanswerable[rows, side] = checker.is_unanswerable(
                relation, predict_tail=bool(side), query_entities=triples[rows, query_column]
            )
    return RankingResult(ranks, is_refuted, is_unanswerable)


@limit_torch_threads()
def classify_test_triples(
    model: Model, data: EvaluationData, rng: np.random.Generator
) -> ClassificationResult:
    """Without validation triples, each half of the test chooses the thresholds for the other."""
    graph, relation_count = data.graph, len(data.graph.relations)

    def add_negatives(positives: IntArray, negatives: IntArray) -> tuple[IntArray, BoolArray]:
        if not len(negatives):
            negatives = corrupt_triples(
                positives, graph.triples, data.true_triples, len(graph), rng
            )
        triples = np.concatenate([positives, negatives])
        return triples, np.arange(len(triples)) < len(positives)

    triples, labels = add_negatives(data.test.triples, data.false_triples)
    scores, relations = score_triples(model, triples), triples[:, 1]
    if len(data.valid_triples):
        examples, example_labels = add_negatives(data.valid_triples, as_int_matrix([], 3))
        example_scores = score_triples(model, examples)
        thresholds = fit_thresholds(examples[:, 1], example_scores, example_labels, relation_count)
        return ClassificationResult(triples, labels, scores >= thresholds[relations])
    folds = rng.permutation(len(triples)) % 2
    fold_thresholds = np.array(
        [
            fit_thresholds(relations[mask], scores[mask], labels[mask], relation_count)
            for mask in (folds == 0, folds == 1)
        ]
    )
    return ClassificationResult(triples, labels, scores >= fold_thresholds[1 - folds, relations])


def compute_model_metrics(
    data: EvaluationData, ranking: RankingResult, classification: ClassificationResult
) -> ModelMetrics:
    ranks, labels = ranking.ranks, classification.labels
    is_counted = (ranks.top_entities >= 0) & ~ranking.is_unanswerable[:, :, None]
    is_type = classification.triples[:, 1] == data.graph.type_relation
    groups = {}
    for name, mask in (("all", np.ones_like(is_type)), ("type", is_type), ("other", ~is_type)):
        if (rows := mask[labels]).any():
            groups[name] = TripleMetrics(
                triples=int(rows.sum()),
                raw=RankMetrics.from_ranks(ranks.raw[rows]),
                filtered=RankMetrics.from_ranks(ranks.filtered[rows]),
                classification=ClassificationMetrics.from_predictions(
                    classification.predictions[mask], labels[mask]
                ),
                refuted=compute_fraction(ranking.is_refuted[rows][is_counted[rows]]),
                unanswerable=float(ranking.is_unanswerable[rows].mean()),
            )
    return ModelMetrics(
        triples=data.test.total_count,
        unseen=data.test.unseen_count,
        unseen_entities=data.test.unseen_entity_count,
        not_facts=data.test.non_fact_count,
        in_training=int(data.training_triples.contains_triples(data.test.triples).sum()),
        groups=groups,
    )
