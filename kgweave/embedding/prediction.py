"""Link prediction: complete a triple pattern with new triples that the ontology allows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kgweave.embedding.artifact import EmbeddingArtifact
from kgweave.ontology.consistency import ConsistencyChecker
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.records.lookups import Prediction
from kgweave.utils.arrays import FloatArray, IntArray


class NewTriples(NamedTuple):
    triples: IntArray
    """Shape (n, 3), the best first."""
    scores: FloatArray
    violated_axioms: dict[int, str]
    """By row."""
    why_none: str | None


def predict_triples(
    artifact: EmbeddingArtifact,
    iri: str,
    predicate: str,
    *,
    predict_tail: bool,
    top_k: int,
    keep_refuted: bool,
) -> tuple[list[Prediction], str | None]:
    """Return the `top_k` best new triples about `iri`, and an explanation if there are none.

    `iri` is the subject if `predict_tail`, and else the object.
    """
    graph = artifact.graph
    graph = replace(graph, triples=np.concatenate([graph.triples, artifact.valid_triples]))
    entity, relation = graph.entity_ids[iri], graph.relation_ids[predicate]
    model = artifact.model  # imports PyKEEN safely
    from kgweave.embedding.ranking import create_scorer

    (scores,) = next(create_scorer(model, relation)(np.array([entity]), predict_tail))
    triples, scores, violated_axioms, why_none = select_new_triples(
        graph,
        entity,
        relation,
        scores,
        predict_tail=predict_tail,
        top_k=top_k,
        keep_refuted=keep_refuted,
    )
    predictions = []
    for row, answer in enumerate(triples[:, 2 if predict_tail else 0].tolist()):
        target = graph.entities[answer]
        head, tail = (iri, target) if predict_tail else (target, iri)
        score, label = round(float(scores[row]), 6), artifact.names.get_label(target)
        predictions.append(
            Prediction(head, predicate, tail, score, label, violated_axioms.get(row))
        )
    return predictions, why_none


def select_new_triples(
    graph: KnowledgeGraph,
    query_entity: int,
    relation: int,
    scores: FloatArray,
    *,
    predict_tail: bool,
    top_k: int,
    keep_refuted: bool,
) -> NewTriples:
    """Return the `top_k` best answers to a query. `scores` has one value per entity of `graph`."""
    triples, scores = _rank_candidates(graph, query_entity, relation, scores, predict_tail)
    checker = ConsistencyChecker(graph)
    if len(triples):
        is_new = ~checker.is_entailed(relation, triples[:, 0], triples[:, 2])
        triples, scores = triples[is_new], scores[is_new]
    if not len(triples):
        return NewTriples(triples, scores, {}, "the graph has or implies every such triple already")
    if not keep_refuted:
        if not (is_allowed := ~checker.is_refuted(triples)).any():
            _, violation = next(checker.iterate_violations(triples[:1]))
            why_none = f"the ontology refutes each one. By {violation.axiom}: {violation.reason}"
            return NewTriples(triples[:0], scores[:0], {}, why_none)
        triples, scores = triples[is_allowed], scores[is_allowed]
    violations = checker.iterate_violations(triples[:top_k])
    violated_axioms = {row: violation.axiom for row, violation in violations}
    return NewTriples(triples[:top_k], scores[:top_k], violated_axioms, None)


def _rank_candidates(
    graph: KnowledgeGraph, query_entity: int, relation: int, scores: FloatArray, predict_tail: bool
) -> tuple[IntArray, FloatArray]:
    """Return the (n, 3) candidate triples and their (n,) scores, the best first."""
    column = 2 if predict_tail else 0
    triples = np.tile([query_entity, relation, query_entity], (len(graph), 1))
    triples[:, column] = np.arange(len(graph))
    known = graph.triples[graph.triples[:, 1] == relation]

    # A class is no candidate where the known triples have only individuals, and vice versa.
    is_candidate = graph.is_public & np.isin(graph.kinds, graph.kinds[known[:, column]])
    # A translation scores each entity high as its own target, which means nothing without loops.
    is_candidate[query_entity] &= (known[:, 0] == known[:, 2]).any()
    order = np.flatnonzero(is_candidate)[np.argsort(-scores[is_candidate], kind="stable")]
    return triples[order], scores[order]
