"""The `evaluate` command. It does not import torch for the links of `align` or `dedupe`."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kgweave.commands.arguments import DEFAULT_SEED, AnySource, validate_seed
from kgweave.commands.load import open_result_as, open_trace
from kgweave.embedding.artifact import EmbeddingArtifact
from kgweave.embedding.pykeen_adapter.safe_import import import_pykeen
from kgweave.errors import UsageError
from kgweave.evaluation.alignment import evaluate_alignment
from kgweave.evaluation.duplicates import evaluate_duplicates
from kgweave.integration.artifact import IntegrationArtifact
from kgweave.preprocessing.inputs import collect_links
from kgweave.rdf.graph import Graph
from kgweave.rdf.iris import IriPair
from kgweave.records.alignment import AlignmentArtifact
from kgweave.results.evaluation import (
    AlignmentEvaluation,
    Evaluation,
    FactEvaluation,
    LinkEvaluation,
)
from kgweave.review.link_errors import explain_errors
from kgweave.runtime.progress import StageCallback
from kgweave.runtime.stages import StageTracker
from kgweave.sources.descriptor import SourceDescriptor, resolve_source, resolve_sources
from kgweave.sources.links.link_set import LinkSet
from kgweave.sources.reader import read_graph, read_links

_STAGE_WEIGHTS = {"Reading": 4, "Ranking": 4, "Classifying": 1}


def evaluate(
    result: Any,
    test: Any,
    *,
    valid: AnySource = None,
    false: AnySource = None,
    errors: bool = False,
    strict: bool = False,
    seed: int = DEFAULT_SEED,
    progress: StageCallback | None = None,
) -> AlignmentEvaluation | Evaluation | FactEvaluation | LinkEvaluation:
    """Score a result on true links, or a model on true triples, that it was not given.

    Args:
        result: A result of `align`, `dedupe`, `embed` or `integrate`, or its directory.
        test: True links in any form of anchors. For a result of `embed`, a source of true triples.
            For a result of `align`, either: RDF without an identity link counts as triples.
        valid: Further true triples, which are filtered out of the ranks and choose the thresholds
            of triple classification. By default, those that `embed` was given.
        false: Sources of false triples to classify. By default, test triples are corrupted.
        errors: For a result of `align` or `dedupe`, also list the false and the missed links, each
            with its reason.
        strict: Refuse an invalid IRI or language tag instead of repairing it.
        seed: The seed for the corruptions.
        progress: Receives the current stage and the completed fraction of the run.
    """
    rng = np.random.default_rng(validate_seed(seed))
    artifact_types: Any = AlignmentArtifact | EmbeddingArtifact | IntegrationArtifact
    artifact = open_result_as(result, artifact_types, command="align, dedupe, embed or integrate")
    false_sources = resolve_sources(false, "false triples")
    if errors and not isinstance(artifact, AlignmentArtifact):
        raise UsageError("errors applies only to a result of align or dedupe")
    if not isinstance(artifact, EmbeddingArtifact):
        if false_sources:
            raise UsageError("false applies only to a result of embed")
        link_sets = [read_links(s, strict=strict) for s in resolve_sources(test, "test links")]
        if not errors and (facts := _get_test_facts(artifact, link_sets)) is not None:
            return _evaluate_facts(result, facts, valid, progress, strict=strict)
        if valid is not None:
            raise UsageError("valid applies only to test triples, not to test links")
        return _evaluate_links(artifact, link_sets, has_errors=errors)

    stages = StageTracker(_STAGE_WEIGHTS, progress)
    with stages.track_stage("Reading"):
        read_triples = partial(_read_held_out, base=artifact.run.sources[0].base, strict=strict)
        test_graph = read_triples(resolve_source(test, "test triples"))
        valid_graph = None
        if valid is not None:
            valid_graph = read_triples(resolve_source(valid, "validation triples"))
        false_graphs = list(map(read_triples, false_sources))
        import_pykeen()
        from kgweave.evaluation import link_prediction

        data = link_prediction.prepare_evaluation_data(
            artifact, test_graph, valid_graph, false_graphs
        )
        model = artifact.model
    with stages.track_stage("Ranking") as on_progress:
        ranking = link_prediction.rank_test_triples(model, data, on_progress)
    with stages.track_stage("Classifying"):
        classification = link_prediction.classify_test_triples(model, data, rng)
    return Evaluation.from_record(
        link_prediction.compute_model_metrics(data, ranking, classification)
    )


def _read_held_out(source: SourceDescriptor, *, base: str, strict: bool) -> Graph:
    """Resolve relative IRIs as in training. Before format version 3, that was against the file."""
    if not base and source.path:
        base = source.path.resolve().as_uri()
    return read_graph(replace(source, assigned_base=base), strict=strict)


def _get_test_facts(
    artifact: AlignmentArtifact | IntegrationArtifact, link_sets: list[LinkSet]
) -> Graph | None:
    """Return the test as a graph, if it is one RDF source without links, for `align`."""
    is_align = isinstance(artifact, AlignmentArtifact) and artifact.run.command == "align"
    if is_align and len(link_sets) == 1 and not (link_sets[0].same or link_sets[0].different):
        return link_sets[0].graph
    return None


def _evaluate_facts(
    result: Any, test: Graph, valid: AnySource, progress: StageCallback | None, *, strict: bool
) -> FactEvaluation:
    from kgweave.commands.fact_model import open_predictors
    from kgweave.evaluation.completion import evaluate_facts

    valid_graph = None
    if valid is not None:
        valid_graph = read_graph(resolve_source(valid, "validation triples"), strict=strict)
    return FactEvaluation(evaluate_facts(open_predictors(result, progress)[0], test, valid_graph))


def _evaluate_links(
    artifact: AlignmentArtifact | IntegrationArtifact, link_sets: list[LinkSet], *, has_errors: bool
) -> AlignmentEvaluation | LinkEvaluation:
    links = collect_links(link_sets, artifact.names.prefixes)
    test_name = ", ".join(link_set.name for link_set in link_sets) or "the test"
    if isinstance(artifact, AlignmentArtifact):
        return _evaluate_alignment(artifact, links, test_name, has_errors=has_errors)
    from kgweave.evaluation.integration import evaluate_integration

    return LinkEvaluation.from_record(evaluate_integration(artifact, links, test_name))


def _evaluate_alignment(
    alignment: AlignmentArtifact, links: list[IriPair], test_name: str, *, has_errors: bool
) -> AlignmentEvaluation:
    if alignment.run.command == "dedupe":
        comparison = evaluate_duplicates(open_trace(alignment)[0], links, test_name)
    else:
        comparison = evaluate_alignment(alignment, links, test_name)
    errors = None
    if has_errors:
        trace, names = open_trace(alignment)
        errors = [
            *explain_errors(trace, names, "false", comparison.false_links),
            *explain_errors(trace, names, "missed", comparison.missed_links),
        ]
    return AlignmentEvaluation(**vars(comparison.metrics), errors=errors, names=alignment.names)
