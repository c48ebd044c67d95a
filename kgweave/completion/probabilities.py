"""The probability that a triple which a source lacks is true."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax

from kgweave.completion.predictor import SourcePredictor
from kgweave.completion.query_features import list_arcs
from kgweave.utils.arrays import FloatArray, IntArray
from kgweave.utils.sparse import SparseMatrix, build_count_matrix

_TIE_BREAK_WEIGHT = 1e-7
_PSEUDOCOUNT = 2


class Answers(NamedTuple):
    rows: IntArray
    """The indices of n queries."""
    features: FloatArray
    """Shape (features, n, entities)."""
    probabilities: FloatArray
    """Shape (n, entities). The logits break ties, and -inf marks what is no candidate."""


class RelationQueries:
    """The queries of one source for the objects, or the subjects, of one relation."""

    def __init__(self, predictor: SourcePredictor, relation: int, *, predict_tail: bool) -> None:
        self._predictor, self._relation, self._predict_tail = predictor, relation, predict_tail
        self._role = predictor.get_role(relation, predict_tail=predict_tail)
        self._known = predictor.get_known_answers(relation, predict_tail=predict_tail)

    @cached_property
    def stated_probabilities(self) -> SparseMatrix:
        """Shape (entities, entities): for what other sources state, the probability that both links
        and the correspondence of the relations are right.
        """
        mapping, stated = self._predictor.mapping, self._predictor.get_stated_matrix(self._role)
        reliability = 1.0
        if mapping.is_learned[self._relation]:
            # Only an entity that has answers in both sources can show a disagreement.
            is_comparable = (np.diff(stated.indptr) > 0) & (np.diff(self._known.indptr) > 0)
            agreeing_count = np.count_nonzero(stated.multiply(self._known).sum(axis=1))
            reliability = (agreeing_count + 1) / (is_comparable.sum() + _PSEUDOCOUNT)
        confidence = sparse.diags_array(mapping.confidence)
        return (reliability * confidence @ stated @ confidence).tocsr()

    @cached_property
    def missing_probabilities(self) -> FloatArray:
        """By entity, the probability that it has an answer which the source lacks.

        With k answers, that is the fraction of the entities with at least k that have more. With
        none, it is the highest fraction that have one, over its classes and its relations.
        """
        graph, counts = self._predictor.graph, np.diff(self._known.indptr)
        survival_counts = np.append(np.cumsum(np.bincount(counts)[::-1])[::-1], 0)
        probabilities = (survival_counts[counts + 1] + 0.1) / (
            survival_counts[counts] + _PSEUDOCOUNT
        )
        entities, roles, targets = list_arcs(graph.triples).T
        role_count = 2 * len(graph.relations)
        traits = np.where(roles == 2 * graph.type_relation, role_count + targets, roles)
        has_trait = build_count_matrix(
            entities, traits, (len(graph), role_count + len(graph))
        ).sign()
        rates = ((counts > 0) @ has_trait + 0.1) / (has_trait.sum(axis=0) + _PSEUDOCOUNT)
        best_rates = np.full(len(graph), 0.1 / len(graph))
        np.maximum.at(best_rates, entities, rates[traits])
        return np.where(counts > 0, probabilities, best_rates)

    def compute_answers(self, entities: IntArray) -> Iterator[Answers]:
        """Yield the probabilities of all answers for blocks of `entities`."""
        queries = np.column_stack([entities, np.full_like(entities, self._relation), entities])
        scored = self._predictor.score_queries(queries, predict_tail=self._predict_tail)
        for rows, features, logits in scored:
            is_excluded = np.isneginf(logits)
            weights = softmax(np.where(is_excluded, -1e9, logits.astype(float)), axis=1)
            probabilities = np.maximum(
                weights * self.missing_probabilities[entities[rows], None],
                self.stated_probabilities[entities[rows]].toarray(),
            )
            probabilities += _TIE_BREAK_WEIGHT * weights
            probabilities[is_excluded] = -np.inf
            yield Answers(rows, features, probabilities)
