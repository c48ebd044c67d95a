"""Train the embedding model of the fused graph, and the weights of all evidence."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from kgweave.completion.fact_graphs import build_fact_graphs, fuse_graphs, map_sources
from kgweave.completion.predictor import SourcePredictor, create_node_scorer
from kgweave.completion.query_features import QUERY_FEATURES, FusedFacts, NodeScorer
from kgweave.embedding.settings import resolve_completion_settings
from kgweave.embedding.state_dicts import export_state_dict
from kgweave.embedding.training.procedure import train_model
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.records.completion import CompletionModel
from kgweave.records.trace import MatchTrace
from kgweave.runtime.progress import ProgressCallback, scale_progress
from kgweave.runtime.torch_settings import enable_bfloat16_matmul, limit_torch_threads
from kgweave.utils.arrays import FloatArray, IntArray

_MAX_HELD_OUT = 2000
_MAX_HELD_OUT_FRACTION = 0.05
_MAX_SCORED_CELLS = 50_000_000
_TOP_CANDIDATES = 64
_SAMPLED_CANDIDATES = 64
_PRIOR = {"model": 0.5, "is_stated": 4, "stating_sources": 1, "rule_confidence": 0.5}
"""The coefficients without held-out facts. The others are 0."""
_PRIOR_WEIGHT = 30
"""With a lower one, a single exception among a few held-out facts can reverse a rule."""


def train_completion_model(
    trace: MatchTrace,
    model_name: str,
    overrides: Mapping[str, Any],
    rng: np.random.Generator,
    on_progress: ProgressCallback,
) -> CompletionModel | None:
    """Return None if no source has an edge between two individuals."""
    graphs = build_fact_graphs(trace)
    if not any(len(graph.edges) for graph in graphs):
        return None
    mappings = map_sources(trace, graphs)
    graphs, held_out = _hold_out_facts(graphs, rng)
    fused_graph = fuse_graphs(graphs, mappings)
    settings = resolve_completion_settings(model_name, len(fused_graph.triples), **overrides)
    with limit_torch_threads():
        with enable_bfloat16_matmul():
            on_training_progress = scale_progress(on_progress, 0, 0.9)
            trainer, _ = train_model(fused_graph, model_name, settings, rng, on_training_progress)
        score_nodes = create_node_scorer(trainer.model, settings)
        coefficients = fit_coefficients(FusedFacts(graphs, mappings), held_out, score_nodes, rng)
    weights = export_state_dict(trainer.model)
    return CompletionModel(mappings, model_name, asdict(settings), weights, coefficients)


def _hold_out_facts(
    graphs: list[KnowledgeGraph], rng: np.random.Generator
) -> tuple[list[KnowledgeGraph], list[IntArray]]:
    """Remove a sample of facts from each source. A copy in another source stays, as in real use."""
    total_count = min(_MAX_HELD_OUT, _MAX_SCORED_CELLS // sum(map(len, graphs)) + 20)
    remaining, held_out = [], []
    for graph in graphs:
        count = min(total_count // len(graphs), int(_MAX_HELD_OUT_FRACTION * len(graph.triples)))
        is_held_out = rng.permutation(len(graph.triples)) < count
        remaining.append(replace(graph, triples=graph.triples[~is_held_out]))
        held_out.append(graph.triples[is_held_out])
    return remaining, held_out


def fit_coefficients(
    facts: FusedFacts,
    held_out: list[IntArray],
    score_nodes: NodeScorer,
    rng: np.random.Generator,
) -> FloatArray:
    """Maximize the likelihood of the held-out objects and subjects, under a softmax over entities.

    The softmax has the answer, the best candidates, and a weighted sample of the other ones.
    """
    prior = np.array([_PRIOR.get(name, 0) for name in QUERY_FEATURES], np.float32)
    choices, offsets = [], []
    for source, triples in enumerate(held_out):
        predictor = SourcePredictor(facts, source, score_nodes, prior)
        predict_tail = rng.random(len(triples)) < 0.5
        for is_tail in (False, True):
            selected = triples[predict_tail == is_tail]
            for rows, features, logits in predictor.score_queries(selected, predict_tail=is_tail):
                answers, queries = selected[rows, 2 * is_tail], np.arange(len(rows))
                logits[queries, answers] = -np.inf
                top_count = min(_TOP_CANDIDATES, logits.shape[1])
                best = np.argpartition(-logits, top_count - 1)[:, :top_count]
                best = np.pad(best, ((0, 0), (0, _TOP_CANDIDATES - top_count)))
                offset = np.zeros((len(rows), 1 + _TOP_CANDIDATES + _SAMPLED_CANDIDATES))
                is_absent = np.isneginf(logits[queries[:, None], best])
                is_absent[:, top_count:] = True
                offset[:, 1 : 1 + _TOP_CANDIDATES][is_absent] = -np.inf
                logits[queries[:, None], best] = -np.inf
                sample = rng.integers(logits.shape[1], size=(len(rows), _SAMPLED_CANDIDATES))
                is_absent = np.isneginf(logits[queries[:, None], sample])
                sample_weight = np.log(logits.shape[1] / _SAMPLED_CANDIDATES)
                offset[:, -_SAMPLED_CANDIDATES:] = np.where(is_absent, -np.inf, sample_weight)
                choices.append(features[:, queries[:, None], np.c_[answers, best, sample]])
                offsets.append(offset)
    if not choices:
        return prior
    matrix, all_offsets = np.concatenate(choices, axis=1).astype(float), np.concatenate(offsets)

    def compute_loss(coefficients: FloatArray) -> tuple[float, FloatArray]:
        log_probability = log_softmax(np.tensordot(coefficients, matrix, 1) + all_offsets, axis=1)
        gradient = np.tensordot(matrix, np.exp(log_probability), 2) - matrix[:, :, 0].sum(axis=1)
        shift = coefficients - prior
        loss = _PRIOR_WEIGHT * shift @ shift / 2 - log_probability[:, 0].sum()
        return float(loss), gradient + _PRIOR_WEIGHT * shift

    return minimize(compute_loss, prior, jac=True, method="L-BFGS-B").x.astype(np.float32)
