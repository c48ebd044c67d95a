"""The model that predicts the facts of a result of `align`, which its first use trains."""

import logging
import os
from typing import cast

import numpy as np

from kgweave.commands.hyperparameters import EMBEDDING_RANGES
from kgweave.commands.load import open_trace
from kgweave.completion.predictor import SourcePredictor, restore_predictors
from kgweave.embedding.pykeen_adapter.safe_import import import_pykeen
from kgweave.errors import OutputError, SourceError, UsageError
from kgweave.rdf.names import NameIndex
from kgweave.records.alignment import AlignmentArtifact
from kgweave.records.completion import CompletionModel
from kgweave.records.run import Run
from kgweave.records.trace import MatchTrace
from kgweave.runtime.progress import StageCallback
from kgweave.runtime.stages import StageTracker
from kgweave.storage import schema
from kgweave.storage.completion import read_completion, write_completion
from kgweave.storage.repository import ResultRepository, extend_result

_STAGE = "Learning facts"

logger = logging.getLogger(__name__)


def open_predictors(
    result: object, progress: StageCallback | None = None
) -> tuple[list[SourcePredictor], NameIndex]:
    """Return the predictor of each source of a result of `align`, or of its directory.

    A model that the result lacks is trained, and then kept in the result.
    """
    if isinstance(result, str | os.PathLike):
        repository = ResultRepository(result)
        trace, names = open_trace(result)
        if (model := read_completion(repository)) is None:
            model = _train_model(trace, repository.read_run(), repository.name, progress)
            _store_model(repository, model)
    else:
        (trace, names), artifact = open_trace(result), cast(AlignmentArtifact, result)
        model = artifact.completion or _train_model(trace, artifact.run, "the result", progress)
        artifact.keep_completion(model)
    return restore_predictors(trace, model), names


def _train_model(
    trace: MatchTrace, run: Run, result_name: str, progress: StageCallback | None
) -> CompletionModel:
    """Use the model, the seed and the hyperparameters of `run`."""
    if len(trace.sources) < 2:
        raise UsageError("a result of dedupe predicts no facts; use that of align or embed")
    settings, overrides = run.settings, {}
    if schema.EMBEDDING_SETTINGS_FIELD.key in settings:
        stored = schema.EMBEDDING_SETTINGS.decode(settings[schema.EMBEDDING_SETTINGS_FIELD.key])
        overrides = {name: stored[name] for name in EMBEDDING_RANGES}
    with StageTracker({_STAGE: 1}, progress).track_stage(_STAGE) as on_progress:
        import_pykeen()
        from kgweave.completion.training import train_completion_model  # imports torch

        rng = np.random.default_rng(settings["seed"])
        model = train_completion_model(trace, settings["model"], overrides, rng, on_progress)
    if model is None:
        cause = "no source has a triple between two individuals, so there are no facts to predict"
        raise SourceError(result_name, cause)
    return model


def _store_model(repository: ResultRepository, model: CompletionModel) -> None:
    try:
        with extend_result(repository) as writer:
            write_completion(writer, model)
    except OutputError as error:
        logger.warning("the model is not saved, so the next use trains it again (%s)", error)
