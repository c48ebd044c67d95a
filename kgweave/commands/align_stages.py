"""The order of the stages of `align`, and the lifetime of their artifacts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from kgweave.commands.hyperparameters import EMBEDDING_RANGES
from kgweave.commands.link_stages import (
    LinkOptions,
    LinkSources,
    build_fitted_alignment,
    build_updated_alignment,
    create_problem,
    encode_names,
    read_link_sources,
)
from kgweave.commands.previous import PreviousRun
from kgweave.commands.run_context import RunContext, list_modification_times
from kgweave.commands.spaces import read_space
from kgweave.embedding.pykeen_adapter.safe_import import import_pykeen
from kgweave.embedding.settings import Settings, resolve_align_settings
from kgweave.integration.new_entities import update_embeddings
from kgweave.integration.settings import ALIGN_SETTINGS, PAPER_LOSS_DEFAULTS, IntegrationSettings
from kgweave.matching.incremental.fitted_matcher import VECTOR_PREFIX
from kgweave.matching.linker import finalize_scores, run_bootstrapping
from kgweave.preprocessing.inputs import InputDescriptors
from kgweave.preprocessing.sentence_encoder import NameEmbeddings
from kgweave.preprocessing.text_vectors import compute_text_vectors
from kgweave.preprocessing.value_vectors import (
    VALUE_ENCODINGS,
    compute_value_vectors,
    fit_value_encodings,
)
from kgweave.records.run import InputRecord
from kgweave.records.statistics import Statistics
from kgweave.records.trace import SourceSnapshot
from kgweave.results.alignment import Alignment
from kgweave.runtime.progress import ProgressCallback
from kgweave.runtime.resources import release_free_memory
from kgweave.runtime.spilling import spill_members
from kgweave.storage import schema
from kgweave.utils.arrays import FloatArray, add_prefix

if TYPE_CHECKING:  # these import networkx and torch
    from kgweave.integration.anchors import Anchors
    from kgweave.integration.cross_fitting import CrossFitVectors
    from kgweave.integration.training_space import TrainingSpace

_STAGE_WEIGHTS = {
    "Reading": 2,
    "Encoding names": 100,
    "Matching": 10,
    "Embedding": 5,
    "Integrating": 2,
    "Matching again": 4,
    "Fine-tuning": 4,
    schema.WRITING_STAGE: 1,
}
_TRAINING_STAGES = ("Embedding", "Integrating", "Fine-tuning")


@dataclass(frozen=True, kw_only=True)
class AlignOptions(LinkOptions):
    model: str
    device: str
    cardinality: str
    loss: str
    hyperparameters: dict[str, Any]

    @property
    def embedding_settings(self) -> Settings:
        loss = "margin" if self.loss == "paper" else None
        overrides = {k: v for k, v in self.hyperparameters.items() if k in EMBEDDING_RANGES}
        return resolve_align_settings(self.model, loss=loss, **overrides)

    @property
    def integration_settings(self) -> IntegrationSettings:
        overrides = {**PAPER_LOSS_DEFAULTS, "loss": "paper"} if self.loss == "paper" else {}
        overrides |= {k: v for k, v in self.hyperparameters.items() if k not in EMBEDDING_RANGES}
        return replace(ALIGN_SETTINGS, **overrides)  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class _Sources:
    """The artifact of the reading stage."""

    link_sources: LinkSources
    pretrained_vectors: dict[int, FloatArray]
    """By source index."""
    space_records: list[InputRecord]
    snapshots: list[SourceSnapshot]


def get_stage_weights(options: AlignOptions) -> dict[str, int]:
    skipped = list(_TRAINING_STAGES) if options.links_only else []
    skipped += [] if options.text_model else ["Encoding names"]
    return {stage: weight for stage, weight in _STAGE_WEIGHTS.items() if stage not in skipped}


def run_align_stages(
    descriptors: InputDescriptors,
    spaces: Mapping[int, object],
    options: AlignOptions,
    previous: PreviousRun | None,
    context: RunContext,
) -> Alignment:
    """Run all stages but the writing. `spaces` has the user's pretrained spaces by source index."""
    if options.device.startswith("cuda") and not (options.links_only or context.executor.client):
        _check_device(options.device)
    with context.stages.track_stage("Reading") as on_progress:
        sources, context = _read_sources(
            descriptors, spaces, options, previous, context, on_progress
        )
        release_free_memory()
    names = encode_names(sources.link_sources, options, context)
    run_stages = _update_alignment if sources.link_sources.is_update else _fit_alignment
    result = run_stages(sources, names, options, context)
    run = replace(result.run, **context.get_run_fields(), space_files=sources.space_records)
    result, previous = replace(result, run=run), sources.link_sources.previous
    return previous.describe_changes(result) if previous else result


def encode_options(options: AlignOptions) -> dict[str, Any]:
    training_options = {} if options.links_only else schema.ALIGN_TRAINING_OPTIONS.encode(options)
    return schema.ALIGN_OPTIONS.encode(options) | training_options


def _update_alignment(
    sources: _Sources, names: list[NameEmbeddings], options: AlignOptions, context: RunContext
) -> Alignment:
    link_sources, track_stage = sources.link_sources, context.stages.track_stage
    with track_stage("Matching"):
        problem = create_problem(link_sources, names, options, options.cardinality)
        result = build_updated_alignment(
            link_sources,
            sources.snapshots,
            problem,
            options,
            encode_options(options),
            context,
        )
    if options.links_only:
        return result
    previous = link_sources.previous
    assert previous and previous.matcher
    previous_result, old_ids = previous.result, [changes.old_ids for changes in previous.changes]
    assert previous_result.model and previous_result.embeddings
    with track_stage("Embedding"):
        model, embeddings = update_embeddings(
            previous_result.model,
            previous_result.embeddings,
            previous.matcher.vector_statistics,
            link_sources.profiles,
            old_ids,
            [changes.is_changed for changes in previous.changes],
            [(link.subject, link.object) for link in result.links],
        )
    return replace(result, model=model, embeddings=embeddings)


def _fit_alignment(
    sources: _Sources, names: list[NameEmbeddings], options: AlignOptions, context: RunContext
) -> Alignment:
    track_stage, min_confidence = context.stages.track_stage, options.min_confidence
    rngs = np.random.default_rng(options.seed).spawn(4)
    matching_rng, embedding_rng, duplicate_rng, value_rng = rngs
    link_sources, executor = sources.link_sources, context.executor
    with track_stage("Matching") as on_progress:
        problem = create_problem(link_sources, names, options, options.cardinality)
        bootstrap = run_bootstrapping(problem, matching_rng, executor, on_progress)

    cross_fit = spaces = None
    statistics = Statistics()
    if not options.links_only:
        spill_members(bootstrap, sources.snapshots)
        release_free_memory()
        links = bootstrap.likely_links if bootstrap.can_use_embeddings else None
        cross_fit, spaces = _embed_and_cross_fit(
            sources, links, statistics, options, embedding_rng, context
        )
        spill_members(cross_fit, spaces)
        release_free_memory()
    with track_stage("Matching again") as on_progress:
        get_views = cross_fit.get_views if cross_fit else None
        scores = finalize_scores(
            problem, bootstrap, get_views, duplicate_rng, executor, on_progress
        )
        problem = scores.problem
        del bootstrap, cross_fit, get_views
        release_free_memory()
        result = build_fitted_alignment(
            link_sources,
            sources.snapshots,
            scores,
            names,
            options,
            encode_options(options),
            context,
        )

    if spaces and (trace := result.trace):
        from kgweave.integration import cross_fitting

        with track_stage("Fine-tuning") as on_progress:
            clusters = scores.select_likely_clusters(min_confidence).list_clusters()
            clusters += [(min(pair), max(pair)) for pair in problem.anchors.references.items()]
            anchors = cross_fitting.convert_to_anchors(clusters)
            del clusters, scores, problem
            spill_members(result, link_sources.profiles)
            release_free_memory()
            encodings = statistics.keep_value(
                VALUE_ENCODINGS,
                lambda: fit_value_encodings(link_sources.profiles, trace, value_rng),
            )
            values = (
                compute_value_vectors(profiles, source, encodings)
                for source, profiles in enumerate(link_sources.profiles)
            )
            mapped = cross_fitting.fine_tune_spaces(
                spaces,
                anchors,
                values,
                options.integration_settings,
                embedding_rng,
                on_progress,
            )
            result = replace(
                result,
                model=cross_fitting.export_model(mapped, link_sources.graphs),
                embeddings=cross_fitting.compute_embeddings(mapped, link_sources.graphs),
                matcher={
                    **(result.matcher or {}),
                    **add_prefix(VECTOR_PREFIX, statistics.export_recording()),
                },
            )
    return result


def _check_device(device: str) -> None:
    """Report a missing GPU now, and not only after the matching."""
    import_pykeen()
    from kgweave.embedding.training.procedure import resolve_device

    resolve_device(device)


def _read_sources(
    descriptors: InputDescriptors,
    spaces: Mapping[int, object],
    options: AlignOptions,
    previous: PreviousRun | None,
    context: RunContext,
    on_progress: ProgressCallback,
) -> tuple[_Sources, RunContext]:
    """Also return `context` with checkpoints, whose fingerprint depends on what was read."""
    sources, snapshots = read_link_sources(descriptors, options, previous, context, on_progress)
    graphs, inputs, profiles = sources.graphs, sources.inputs, sources.profiles
    input_spaces = {i: read_space(s, f"the space of {graphs[i].name}") for i, s in spaces.items()}
    vectors = {i: space.select_entity_vectors(graphs[i]) for i, space in input_spaces.items()}
    space_records = [
        InputRecord(record.name, record.path, record.sha256, record.triples)
        for record in (space.record for space in input_spaces.values())
    ]
    context = context.enable_checkpoints(
        values=[
            options,
            list_modification_times(Path(options.text_model)) if options.text_model else None,
            [inputs.source_records, inputs.anchor_records, inputs.ontology_records],
            [(d.base, d.table_options, d.context_files) for d in descriptors.to_list()],
            inputs.decisions,
            [list(spaces), space_records],
        ],
        # The terms count too, because the name of a file changes its relative IRIs.
        arrays=[*(snapshot.graph.terms.data for snapshot in snapshots), *vectors.values()],
        shared_objects=[*graphs, *profiles, *(p.graph for p in profiles), sources.constraints],
    )
    return _Sources(sources, vectors, space_records, snapshots), context


def _embed_and_cross_fit(
    sources: _Sources,
    likely_links: "Anchors | None",
    statistics: Statistics,
    options: AlignOptions,
    rng: np.random.Generator,
    context: RunContext,
) -> tuple["CrossFitVectors | None", list["TrainingSpace"]]:
    """Without `likely_links`, the matcher has no use for the vectors, so no mapper is fitted."""
    with context.stages.track_stage("Embedding") as on_progress:
        import_pykeen()  # deferred until here, because it takes seconds
        from kgweave.integration.cross_fitting import (
            cross_fit_mappers,
            embed_sources,
        )

        spaces = embed_sources(
            sources.link_sources.graphs,
            compute_text_vectors(sources.link_sources.profiles, statistics),
            sources.pretrained_vectors,
            model_name=options.model,
            settings=options.embedding_settings,
            device=options.device,
            rng=rng,
            executor=context.executor,
            on_progress=on_progress,
        )
    with context.stages.track_stage("Integrating") as on_progress:
        settings = options.integration_settings
        cross_fit = None
        if likely_links is not None:
            cross_fit = cross_fit_mappers(
                spaces, likely_links, settings, rng.spawn(1)[0], context.executor, on_progress
            )
        return cross_fit, spaces
