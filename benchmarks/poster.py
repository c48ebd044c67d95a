"""Compute filtered Hits@10 as the TransROWL-HRS poster does. It is not the standard metric.

Ties are ranked optimistically, and test triples outside the reported group count as hits. The
result is the mean over head and tail prediction in six settings: unconstrained, type-constrained,
and each of the four relation cardinalities.
"""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from benchmark_data import TYPE, read_triples

import kgweave
from kgweave.embedding.models.factory import restore_model
from kgweave.embedding.ranking import create_scorer
from kgweave.runtime.torch_settings import limit_torch_threads

_ENTITY_WEIGHTS_KEY = "entity_representations.0._embeddings.weight"
_HEAD, _TAIL = _SIDES = 0, 1


def compute_poster_hits(
    result: kgweave.EmbeddedGraph, directory: Path, *, unseen_is_miss: bool
) -> list[float]:
    """Return Hits@10 in percent for the other relations, and for `rdf:type`.

    As in the poster, an entity outside the training split gets an untrained vector. With
    `unseen_is_miss`, its triples are misses. A triple with an unknown relation is always a miss.
    """
    splits = {
        name: [
            tuple(term.value for term in quad.triple)
            for quad in read_triples(directory / f"{name}.nt.gz")
        ]
        for name in ("train", "valid", "test")
    }
    all_triples, graph = set().union(*splits.values()), result.graph
    iris = {iri for head, _, tail in all_triples for iri in (head, tail)}
    unseen_iris = sorted(iris - graph.entity_ids.keys())
    ids = graph.entity_ids | {iri: entity for entity, iri in enumerate(unseen_iris, len(graph))}
    model = _add_untrained_entities(result, unseen_iris)

    # By relation and predicted side, the true targets of each query entity.
    true_targets, test_pairs = defaultdict(lambda: defaultdict(list)), defaultdict(list)
    for head, relation, tail in all_triples:
        true_targets[relation, _HEAD][ids[tail]].append(ids[head])
        true_targets[relation, _TAIL][ids[head]].append(ids[tail])
    for head, relation, tail in splits["test"]:
        test_pairs[relation].append((ids[head], ids[tail]))

    rows = []  # per test triple: is_type, cardinality, unconstrained and constrained hit rate
    with limit_torch_threads():
        for relation, pair_list in test_pairs.items():
            pairs, targets = np.array(pair_list), [true_targets[relation, side] for side in _SIDES]
            is_many = [np.mean(list(map(len, targets[side].values()))) >= 1.5 for side in _SIDES]
            if relation in graph.relation_ids:
                hits = _compute_hits(model, graph.relation_ids[relation], pairs, targets)
            else:
                hits = np.zeros((len(pairs), 2, 2))
            if unseen_is_miss:
                hits[(pairs >= len(graph)).any(axis=1)] = 0
            cardinality = 2 * is_many[_HEAD] + is_many[_TAIL]
            rows += [(relation == TYPE, cardinality, *rates) for rates in hits.mean(axis=2)]

    is_type, cardinalities, *hit_columns = np.transpose(rows)
    percentages = []
    for group in (False, True):
        unconstrained, constrained = (np.where(is_type == group, hits, 1) for hits in hit_columns)
        by_cardinality = [unconstrained[cardinalities == index].mean() for index in range(4)]
        means = [unconstrained.mean(), constrained.mean(), *by_cardinality]
        percentages.append(100 * np.mean(means))
    return percentages


def _add_untrained_entities(result: kgweave.EmbeddedGraph, iris: list[str]):
    """Return the model of `result`, extended by a random vector of length 0.1 for each IRI."""
    vectors = np.random.default_rng(0).standard_normal((len(iris), result.settings.dim), "f4")
    vectors *= 0.1 / np.linalg.norm(vectors, axis=1, keepdims=True)
    entity_weights = np.vstack([result.weights[_ENTITY_WEIGHTS_KEY], vectors])
    weights = result.weights | {_ENTITY_WEIGHTS_KEY: entity_weights}
    extended_graph = replace(result.graph, entities=result.graph.entities + iris)
    return restore_model(extended_graph, result.run.settings["model"], result.settings, weights)


def _compute_hits(model, relation: int, pairs: np.ndarray, true_targets: list[dict]) -> np.ndarray:
    """Return the hits of (n, 2) test `pairs`, shape (n, 2, 2): pair, is_constrained, and side.

    The constrained setting ranks only among the entities that occur on that side of `relation`.
    """
    score_queries, hits = create_scorer(model, relation), np.zeros((len(pairs), 2, 2))
    for side in _SIDES:
        allowed_targets = list(true_targets[1 - side])
        blocks = score_queries(pairs[:, 1 - side], side == _TAIL)
        score_rows = (scores for block in blocks for scores in block)
        for index, (pair, scores) in enumerate(zip(pairs, score_rows, strict=True)):
            is_higher = scores > scores[pair[side]]
            is_higher[true_targets[side][pair[1 - side]]] = False
            hits[index, :, side] = is_higher.sum() < 10, is_higher[allowed_targets].sum() < 10
    return hits
