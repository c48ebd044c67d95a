"""The `predict` command."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from kgweave.commands.arguments import DEFAULT_MIN_PROBABILITY, DEFAULT_TOP, validate_top
from kgweave.commands.fact_model import open_predictors
from kgweave.commands.load import is_link_result, open_result_as
from kgweave.completion.predictor import SourcePredictor
from kgweave.embedding.prediction import predict_triples
from kgweave.errors import UsageError
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.rdf.terms import is_blank
from kgweave.results.alignment import Alignment
from kgweave.results.embedding import EmbeddedGraph
from kgweave.results.lookups import PredictedFacts, Predictions
from kgweave.runtime.progress import StageCallback
from kgweave.storage.exports import validate_predictions_file
from kgweave.utils.files import FilePath
from kgweave.utils.validation import find_source_index, validate_probability

_MIN_THRESHOLD = 0.01
"""Each query has at most 100 inferred answers above it. Without a limit, all triples qualify."""


class _Query(NamedTuple):
    entity: str
    predicate: str
    options: dict[str, Any]
    """`predict_tail`, `top_k` and `keep_refuted`."""

    def build_pattern(self, iri: str, predicate: str) -> tuple[str | None, str, str | None]:
        return (iri, predicate, None) if self.options["predict_tail"] else (None, predicate, iri)


def predict(
    result: Alignment | EmbeddedGraph | FilePath,
    subject: str | None = None,
    predicate: str | None = None,
    object: str | None = None,
    *,
    source: str | int | None = None,
    top: int = DEFAULT_TOP,
    min_probability: float = DEFAULT_MIN_PROBABILITY,
    keep_refuted: bool = False,
    prefixes: Mapping[str, str] | None = None,
    output: FilePath | None = None,
    progress: StageCallback | None = None,
) -> Predictions | PredictedFacts:
    """Return the most plausible new triples that complete a pattern, or all likely new facts.

    Args:
        result: A result of `align` or `embed`, or its directory.
        subject: An IRI or a CURIE, or None to predict subjects.
        predicate: An IRI or a CURIE. Without any term, all likely new facts of `source` are
            returned.
        object: An IRI or a CURIE, or None to predict objects.
        source: For a result of `align`, the source to complete, by name or by position from 1.
            By default, the first one that has the entity of the pattern.
        top: The number of predictions for a pattern.
        min_probability: The threshold for the likely new facts.
        keep_refuted: Also return the answers to a pattern that the ontology refutes, each with a
            violated axiom.
        prefixes: Namespaces by prefix, in addition to those that the inputs declare.
        output: A Turtle or N-Triples file to write them to.
        progress: Receives the name of the stage and the completed fraction, while the first call
            on a result of `align` trains its model.
    """
    query = _validate_query(subject, predicate, object, source, validate_top(top), keep_refuted)
    if validate_probability(min_probability, name="min_probability") < _MIN_THRESHOLD:
        raise UsageError(
            f"min_probability must be at least {_MIN_THRESHOLD}, got {min_probability}"
        )
    if output is not None:
        validate_predictions_file(output)
    predictions: Predictions | PredictedFacts
    if is_link_result(result):
        predictions = _predict_facts(result, query, source, min_probability, prefixes, progress)
    else:
        embedded = open_result_as(result, EmbeddedGraph, command="align or embed")
        if query is None or source is not None:
            raise UsageError("source applies only to a result of align")
        predictions = _predict_triples(embedded, query, prefixes)
    if output is not None:
        predictions.save(output)
    return predictions


def _validate_query(
    subject: str | None,
    predicate: str | None,
    target: str | None,
    source: str | int | None,
    top: int,
    keep_refuted: bool,
) -> _Query | None:
    """Return None if all likely facts are requested."""
    if subject is None and predicate is None and target is None:
        if source is None:
            raise UsageError("give a pattern to complete, or the source whose new facts to list")
        return None
    if predicate is None:
        raise UsageError("a pattern needs a predicate")
    if (subject is None) == (target is None):
        actual = "neither" if subject is None else "both"
        raise UsageError(f"exactly one of subject and object must be given, got {actual}")
    options = {"predict_tail": target is None, "top_k": top, "keep_refuted": keep_refuted}
    return _Query(subject or target or "", predicate, options)


def _predict_triples(
    embedded: EmbeddedGraph, query: _Query, prefixes: Mapping[str, str] | None
) -> Predictions:
    names, relations = embedded.names, _index_used_relations(embedded.graph)
    predicate = names.resolve_iri(query.predicate, relations, "relation", prefixes)
    iri = names.resolve_iri(query.entity, embedded.embeddings, "entity", prefixes)
    items, why_none = predict_triples(embedded, iri, predicate, **query.options)
    return Predictions(items, names, query.build_pattern(iri, predicate), why_none)


def _predict_facts(
    result: object,
    query: _Query | None,
    source: str | int | None,
    min_probability: float,
    prefixes: Mapping[str, str] | None,
    progress: StageCallback | None,
) -> PredictedFacts:
    all_predictors, names = open_predictors(result, progress)
    from kgweave.completion.new_facts import answer_query, list_likely_facts  # imports torch

    predictors, owner = all_predictors, "the result"
    if source is not None:
        source_names = [predictor.graph.name for predictor in predictors]
        index = find_source_index(source, source_names, name="source", first_position=1)
        predictors, owner = [predictors[index]], source_names[index]
    if query is None:
        facts = list_likely_facts(predictors[0], names, min_probability)
        return PredictedFacts(facts, names, owner, None, None)
    iris = {iri for item in predictors for iri in item.graph.entity_ids if not is_blank(iri)}
    iri = names.resolve_iri(query.entity, iris, "entity", prefixes, owner)
    predictor = next(item for item in predictors if iri in item.graph.entity_ids)
    graph, relations = predictor.graph, _index_relations(predictor, all_predictors)
    relation = relations[
        names.resolve_iri(query.predicate, relations, "relation", prefixes, graph.name)
    ]
    facts, why_none = answer_query(
        predictor, names, graph.entity_ids[iri], relation, **query.options
    )
    pattern = query.build_pattern(iri, graph.relations[relation])
    return PredictedFacts(facts, names, graph.name, pattern, why_none)


def _index_relations(
    predictor: SourcePredictor, all_predictors: Sequence[SourcePredictor]
) -> dict[str, int]:
    """Return the relation IDs of one source, by its IRIs and by those that equal them elsewhere."""
    own_ids = _index_used_relations(predictor.graph)
    ids_by_role = {predictor.mapping.roles[relation]: relation for relation in own_ids.values()}
    return {
        iri: ids_by_role[role]
        for other in all_predictors
        for iri, role in zip(other.graph.relations, other.mapping.roles, strict=True)
        if role in ids_by_role
    }


def _index_used_relations(graph: KnowledgeGraph) -> dict[str, int]:
    return {graph.relations[index]: index for index in np.unique(graph.triples[:, 1]).tolist()}
