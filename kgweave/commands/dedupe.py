"""The `dedupe` command."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kgweave.commands.arguments import (
    DEFAULT_LANGUAGE,
    DEFAULT_MIN_CONFIDENCE,
    DEFAULT_SEED,
    AnySource,
    AnySpec,
    resolve_text_model,
    validate_language,
    validate_predicate,
    validate_seed,
)
from kgweave.commands.link_stages import (
    LinkOptions,
    build_fitted_alignment,
    build_updated_alignment,
    create_problem,
    encode_names,
    read_link_sources,
)
from kgweave.commands.previous import PreviousRun
from kgweave.commands.run_context import RunContext, run_command
from kgweave.matching.duplicates.single_source import score_duplicates
from kgweave.preprocessing.inputs import InputDescriptors
from kgweave.preprocessing.read_options import ReadOptions
from kgweave.preprocessing.spec_reader import SpecArgument
from kgweave.results.alignment import Alignment
from kgweave.runtime.progress import StageCallback
from kgweave.sources.descriptor import SourceDescriptor, resolve_sources
from kgweave.storage import schema
from kgweave.utils.files import FilePath
from kgweave.utils.validation import validate_probability


def dedupe(
    source: AnySource,
    *,
    anchors: AnySource = None,
    decisions: AnySource = None,
    ontology: AnySource = None,
    spec: AnySpec = None,
    previous: Any = None,
    refit: bool = False,
    imports: FilePath | Iterable[FilePath] | None = None,
    strict: bool = False,
    min_confidence: float = DEFAULT_MIN_CONFIDENCE,
    predicate: str | None = None,
    language: str = DEFAULT_LANGUAGE,
    seed: int = DEFAULT_SEED,
    text: bool = False,
    text_model: FilePath | None = None,
    threads: int | None = None,
    output: FilePath | None = None,
    progress: StageCallback | None = None,
) -> Alignment:
    """Find the individuals that one graph describes more than once, and cluster them.

    A cluster of n entities has n - 1 links, and `clusters` lists its members. The result has no
    embeddings. The arguments are those of `align`.

    Raises:
        UsageError: An argument is invalid.
        SourceError: An input is missing, empty or malformed.
        OutputError: The result cannot be written, or would overwrite other data.
    """
    options = LinkOptions(
        min_confidence=validate_probability(min_confidence, name="min_confidence"),
        links_only=True,
        seed=validate_seed(seed),
        text_model=resolve_text_model(text, text_model),
        predicate=validate_predicate(predicate),
        language=validate_language(language),
        read_options=ReadOptions.from_arguments(strict=strict, imports=imports),
        spec=SpecArgument.from_argument(spec),
    )
    descriptors = InputDescriptors(
        sources=[SourceDescriptor.from_argument(source, "source")],
        anchors=resolve_sources(anchors, "anchors"),
        decisions=resolve_sources(decisions, "decisions"),
        ontologies=resolve_sources(ontology, "ontology"),
    )
    encoding_weights = {"Encoding names": 100} if options.text_model else {}
    previous_run = PreviousRun.from_arguments(
        previous, refit, 1, schema.DEDUPE_OPTIONS.encode(options)
    )
    return run_command(
        partial(_run_stages, descriptors, options, previous_run),
        stage_weights={"Reading": 2, **encoding_weights, "Matching": 14, schema.WRITING_STAGE: 1},
        input_paths=descriptors.local_paths + options.spec.local_paths,
        output=output,
        threads=threads,
        progress=progress,
    )


def _run_stages(
    descriptors: InputDescriptors,
    options: LinkOptions,
    previous: PreviousRun | None,
    context: RunContext,
) -> Alignment:
    with context.stages.track_stage("Reading") as on_progress:
        sources, snapshots = read_link_sources(descriptors, options, previous, context, on_progress)
    names = encode_names(sources, options, context)
    with context.stages.track_stage("Matching") as on_progress:
        problem, settings = (
            create_problem(sources, names, options),
            schema.DEDUPE_OPTIONS.encode(options),
        )
        if sources.is_update:
            result = build_updated_alignment(
                sources, snapshots, problem, options, settings, context
            )
        else:
            rng = np.random.default_rng(options.seed)
            scores = score_duplicates(problem, options.min_confidence, rng, on_progress)
            result = build_fitted_alignment(
                sources, snapshots, scores, names, options, settings, context
            )
    result = replace(result, run=replace(result.run, **context.get_run_fields()))
    return sources.previous.describe_changes(result) if sources.previous else result
