"""Score the entities of one source as answers to its queries."""

from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kgweave.completion.fact_graphs import build_fact_graphs, fuse_graphs
from kgweave.completion.query_features import FusedFacts, NodeScorer, SourceEvidence
from kgweave.embedding.pykeen_adapter.safe_import import import_pykeen
from kgweave.embedding.settings import Settings
from kgweave.records.completion import CompletionModel
from kgweave.records.trace import MatchTrace
from kgweave.utils.arrays import FloatArray, IntArray, group_indices
from kgweave.utils.sparse import SparseMatrix, build_count_matrix

if TYPE_CHECKING:
    from pykeen.models import Model


class ScoredQueries(NamedTuple):
    rows: IntArray
    """The indices of n queries."""
    features: FloatArray
    """Shape (features, n, entities)."""
    logits: FloatArray
    """Shape (n, entities), with -inf for the entities that the source gives as answers already."""


def create_node_scorer(model: "Model", settings: Settings) -> NodeScorer:
    from kgweave.embedding.ranking import create_scorer  # imports torch

    get_scorer = lru_cache(maxsize=1)(lambda relation: create_scorer(model, relation))

    def score_nodes(nodes: IntArray, role: int) -> FloatArray:
        blocks = get_scorer(role // 2)(nodes, role % 2 == 0)
        return settings.softmax_scale * np.concatenate(list(blocks))

    return score_nodes


class SourcePredictor(SourceEvidence):
    def __init__(
        self, facts: FusedFacts, source: int, score_nodes: NodeScorer, coefficients: FloatArray
    ) -> None:
        super().__init__(facts, source)
        self._score_nodes, self._coefficients = score_nodes, coefficients

    def get_role(self, relation: int, *, predict_tail: bool) -> int:
        return int(self.mapping.roles[relation]) ^ (not predict_tail)

    def get_known_answers(self, relation: int, *, predict_tail: bool) -> SparseMatrix:
        """Return the (entities, entities) matrix of the answers that this source has."""
        heads, _, tails = self.graph.triples[self.graph.triples[:, 1] == relation].T
        matrix = build_count_matrix(heads, tails, (len(self.graph),) * 2)
        return matrix if predict_tail else matrix.T.tocsr()

    def score_queries(self, triples: IntArray, *, predict_tail: bool) -> Iterator[ScoredQueries]:
        """Score the tails or the heads for (n, 3) `triples`, whose own ones are ignored."""
        for relation, rows in group_indices(triples[:, 1]):
            entities = triples[rows, 0 if predict_tail else 2]
            known_answers = self.get_known_answers(relation, predict_tail=predict_tail)
            role = self.get_role(relation, predict_tail=predict_tail)
            has_loops = known_answers.diagonal().any()
            for block, features in self.compute_features(entities, role, self._score_nodes):
                logits = np.tensordot(self._coefficients, features, 1)
                logits[known_answers[entities[block]].nonzero()] = -np.inf
                if not has_loops:  # a translation favors loops
                    logits[np.arange(len(logits)), entities[block]] = -np.inf
                yield ScoredQueries(rows[block], features, logits)


def restore_predictors(trace: MatchTrace, model: CompletionModel) -> list[SourcePredictor]:
    """Return the predictor of each source."""
    import_pykeen()
    from kgweave.embedding.models.factory import restore_model

    graphs, settings = build_fact_graphs(trace), Settings(**model.settings)
    fused_graph = fuse_graphs(graphs, model.mappings)
    network = restore_model(fused_graph, model.model_name, settings, model.weights)
    facts, score_nodes = FusedFacts(graphs, model.mappings), create_node_scorer(network, settings)
    return [SourcePredictor(facts, i, score_nodes, model.coefficients) for i in range(len(graphs))]
