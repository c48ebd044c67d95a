"""The `publish` command."""

from functools import partial
from typing import Any

from kgweave.commands.load import open_embeddings, open_result_as
from kgweave.errors import OutputError, SourceError, UsageError
from kgweave.publishing.replacement import replace_graph
from kgweave.publishing.store import Store
from kgweave.records.alignment import AlignmentArtifact
from kgweave.records.lookups import PredictedFact
from kgweave.remote.credentials import redact_url
from kgweave.remote.endpoint import Endpoint, is_url, validate_endpoint
from kgweave.remote.queries import format_iri
from kgweave.results.publication import Publication
from kgweave.runtime.progress import ProgressCallback, StageCallback
from kgweave.runtime.stages import StageTracker
from kgweave.serializers.publication import TRIPLES_PER_STATEMENT, format_publication


def publish(
    result: Any,
    url: str | Endpoint,
    *,
    graph: str,
    vectors: bool = False,
    facts: bool = False,
    update_url: str | None = None,
    progress: StageCallback | None = None,
) -> Publication:
    """Replace a named graph of a triple store with the links of a result and their provenance.

    Args:
        result: A result of `align`, `dedupe` or `link`, or its directory.
        url: The store's query, update or Graph Store service, or an `Endpoint` with credentials.
        graph: The IRI of a graph that is empty, or holds only what `publish` wrote.
        vectors: Also publish the vectors.
        facts: Also publish the likely new facts of each source, as `predict` lists them.
        update_url: The update service, if it is not at a usual path beside `url`.
        progress: Receives the current stage and the completed fraction of the run.

    Raises:
        UsageError: An argument is invalid.
        SourceError: `result` cannot be read, or lacks what is requested.
        OutputError: The graph holds other data, or the store fails.
    """
    if not isinstance(url, str | Endpoint) or not (update_url is None or is_url(update_url)):
        raise UsageError("url and update_url must be http or https URLs")
    endpoint = url if isinstance(url, Endpoint) else Endpoint(url)
    validate_endpoint(endpoint)
    graph, name = format_iri(graph)[1:-1], redact_url(endpoint.url)
    stages = StageTracker({"Reading": 1, "Uploading": 9}, progress)
    with stages.track_stage("Reading") as on_progress:
        alignment = open_result_as(result, AlignmentArtifact, command="align, dedupe or link")
        if not alignment.run.settings["min_confidence"]:
            raise UsageError(
                "the result has every best candidate as a link; "
                "publish one with a min_confidence above 0"
            )
        embeddings = open_embeddings(result)[0].to_embeddings() if vectors else None
        predictions = _list_facts(result, len(alignment.run.sources), on_progress) if facts else []
    link_count, vector_count = len(alignment.links), len(embeddings or ())
    expected_count = TRIPLES_PER_STATEMENT * (link_count + len(predictions)) + vector_count
    lines = format_publication(alignment, embeddings, predictions)
    try:
        with (
            stages.track_stage("Uploading") as on_progress,
            Store(name, endpoint, update_url) as store,
        ):
            triple_count = replace_graph(
                store, graph, lines, alignment.run.command, expected_count, on_progress
            )
    except SourceError as error:
        raise OutputError(str(error)) from None
    return Publication(name, graph, triple_count, link_count, vector_count, len(predictions))


def _list_facts(
    result: Any, source_count: int, on_progress: ProgressCallback
) -> list[PredictedFact]:
    from kgweave.commands.predict import predict  # only this option needs its imports

    predict_facts = partial(predict, result, progress=lambda _, fraction: on_progress(fraction))
    facts = (fact for source in range(source_count) for fact in predict_facts(source=source + 1))
    return [fact for fact in facts if isinstance(fact, PredictedFact)]
