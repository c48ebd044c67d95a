"""List the facts that a source lacks: for one query, or all likely ones."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from kgweave.completion.predictor import SourcePredictor
from kgweave.completion.probabilities import RelationQueries
from kgweave.embedding.prediction import select_new_triples
from kgweave.ontology.consistency import ConsistencyChecker
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.rdf.names import NameIndex
from kgweave.records.lookups import PredictedFact
from kgweave.runtime.torch_settings import limit_torch_threads
from kgweave.utils.arrays import BoolArray, FloatArray, IntArray, group_indices


@limit_torch_threads()
def answer_query(
    predictor: SourcePredictor,
    names: NameIndex,
    entity: int,
    relation: int,
    *,
    predict_tail: bool,
    top_k: int,
    keep_refuted: bool,
) -> tuple[list[PredictedFact], str | None]:
    """Return the `top_k` most probable new triples, and an explanation if there are none."""
    queries = RelationQueries(predictor, relation, predict_tail=predict_tail)
    (probabilities,) = next(queries.compute_answers(np.array([entity]))).probabilities
    triples, probabilities, axioms, why_none = select_new_triples(
        predictor.graph,
        entity,
        relation,
        probabilities,
        predict_tail=predict_tail,
        top_k=top_k,
        keep_refuted=keep_refuted,
    )
    label_column = 2 if predict_tail else 0
    return _describe_facts(predictor, names, triples, probabilities, axioms, label_column), why_none


@limit_torch_threads()
def list_likely_facts(
    predictor: SourcePredictor, names: NameIndex, min_probability: float
) -> list[PredictedFact]:
    """Return the new triples with at least `min_probability`, the most probable first."""
    graph, checker = predictor.graph, ConsistencyChecker(predictor.graph)
    all_triples, all_probabilities = [], []
    for relation, _ in group_indices(graph.triples[:, 1]):
        heads, tails, probabilities = _find_likely_pairs(predictor, relation, min_probability)
        triples = np.column_stack([heads, np.full_like(heads, relation), tails])
        keep_mask = graph.is_public[heads] & graph.is_public[tails] & (heads != tails)
        keep_mask &= probabilities >= min_probability
        if keep_mask.any():
            keep_mask &= ~checker.is_entailed(relation, heads, tails) & ~checker.is_refuted(triples)
        all_triples.append(triples[keep_mask])
        all_probabilities.append(probabilities[keep_mask])
    if not all_triples:
        return []
    triples, probabilities = np.concatenate(all_triples), np.concatenate(all_probabilities)
    order = np.argsort(-probabilities, stable=True)
    order = order[~_find_joint_violations(graph, triples[order])]
    return _describe_facts(predictor, names, triples[order], probabilities[order], {}, 2)


def _find_likely_pairs(
    predictor: SourcePredictor, relation: int, min_probability: float
) -> tuple[IntArray, IntArray, FloatArray]:
    """The model scores only the subjects whose inferred objects could reach `min_probability`."""
    queries = RelationQueries(predictor, relation, predict_tail=True)
    is_scored = queries.missing_probabilities >= min_probability
    stated, entities = queries.stated_probabilities.tocoo(), np.flatnonzero(is_scored)
    mask = ~is_scored[stated.row]
    parts = [(stated.row[mask], stated.col[mask], stated.data[mask])]
    for rows, _, probabilities in queries.compute_answers(entities):
        indices, tails = np.nonzero(probabilities >= min_probability)
        parts.append((entities[rows[indices]], tails, probabilities[indices, tails]))
    heads, tails, values = map(np.concatenate, zip(*parts, strict=True))
    return heads, tails, values


def _find_joint_violations(graph: KnowledgeGraph, triples: IntArray) -> BoolArray:
    """Mark the triples that are consistent one by one, but not together with the others."""
    extended_graph = replace(graph, triples=np.concatenate([graph.triples, triples]))
    return ConsistencyChecker(extended_graph).is_refuted(triples)


def _describe_facts(
    predictor: SourcePredictor,
    names: NameIndex,
    triples: IntArray,
    probabilities: FloatArray,
    violated_axioms: Mapping[int, str],
    label_column: int,
) -> list[PredictedFact]:
    graph, facts = predictor.graph, []
    stated_by = _list_stating_sources(predictor, triples)
    for row, (head, relation, tail) in enumerate(triples.tolist()):
        iris = graph.entities[head], graph.relations[relation], graph.entities[tail]
        probability, label = (
            round(float(probabilities[row]), 4),
            names.get_label(iris[label_column]),
        )
        facts.append(
            PredictedFact(
                *iris, probability, label, violated_axioms.get(row), tuple(stated_by[row])
            )
        )
    return facts


def _list_stating_sources(predictor: SourcePredictor, triples: IntArray) -> Sequence[list[str]]:
    source_names: list[list[str]] = [[] for _ in triples]
    for relation, rows in group_indices(triples[:, 1]):
        role = predictor.get_role(relation, predict_tail=True)
        for source, graph in enumerate(predictor.facts.graphs):
            if source != predictor.source:
                counts = predictor.get_stated_matrix(role, source)[
                    triples[rows, 0], triples[rows, 2]
                ]
                for row in rows[counts > 0].tolist():
                    source_names[row].append(graph.name)
    return source_names
