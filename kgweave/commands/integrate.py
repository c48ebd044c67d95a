"""The `integrate` command."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from kgweave.commands.arguments import (
    DEFAULT_SEED,
    AnySource,
    validate_dim,
    validate_epochs,
    validate_seed,
)
from kgweave.commands.hyperparameters import INTEGRATION_RANGES, validate_hyperparameters
from kgweave.commands.load import open_result_as
from kgweave.commands.run_context import RunContext, run_command
from kgweave.commands.spaces import get_space_paths, read_space
from kgweave.embedding.artifact import EmbeddingArtifact
from kgweave.embedding.pykeen_adapter.safe_import import import_pykeen
from kgweave.embedding.settings import MODELS, resolve_settings
from kgweave.errors import UsageError
from kgweave.integration.anchors import (
    Anchors,
    check_connectivity,
    count_anchored_entities,
    resolve_anchors,
)
from kgweave.integration.artifact import IntegratedSpace
from kgweave.integration.input_spaces import InputSpace, Space, TrainableModel
from kgweave.integration.options import IntegrateOptions
from kgweave.preprocessing.inputs import (
    InputDescriptors,
    collect_links,
    create_input_record,
    prepare_inputs,
    read_inputs,
    select_training_graph,
)
from kgweave.preprocessing.read_options import ReadOptions
from kgweave.rdf.names import NameIndex
from kgweave.records.run import InputRecord, IntegrateRun
from kgweave.remote.endpoint import is_url
from kgweave.results.integration import Integration
from kgweave.runtime.progress import ProgressCallback, StageCallback, track_items
from kgweave.sources.descriptor import STANDARD_INPUT, SourceDescriptor, resolve_sources
from kgweave.sources.parsers.syntax import ARCHIVE_EXTENSIONS, has_rdf_extension
from kgweave.sources.reader import read_links
from kgweave.sources.relative_iris import assign_default_bases
from kgweave.sources.streams import get_extension
from kgweave.storage import schema
from kgweave.utils.arrays import NamedArrays
from kgweave.utils.files import FilePath

_DEFAULT_JOINT_MODEL = "transe"
_TRAINING_WEIGHTS = {"fine-tune": 15, "joint": 90}


@dataclass(frozen=True)
class _Request:
    spaces: Sequence[Any]
    descriptors: InputDescriptors
    """The anchors and the ontologies."""
    read_options: ReadOptions
    previous: Integration | None
    options: IntegrateOptions


def integrate(
    *spaces: Any,
    anchors: AnySource = None,
    method: str | None = None,
    mode: str | None = None,
    model: str | Sequence[str] | None = None,
    ontology: AnySource = None,
    strict: bool = False,
    extend: Integration | FilePath | None = None,
    dim: int | None = None,
    layers: int | Sequence[int] | None = None,
    activation: str | Sequence[str] | None = None,
    distance: str | None = None,
    loss: str | None = None,
    epochs: int | None = None,
    hyperparameters: Mapping[str, float] | None = None,
    vectors_only: bool = False,
    seed: int = DEFAULT_SEED,
    threads: int | None = None,
    output: FilePath | None = None,
    progress: StageCallback | None = None,
) -> Integration:
    """Map embedding spaces of any models and dimensions into one.

    Args:
        spaces: Each a file of vectors, a result or its directory, a result of PyKEEN's pipeline, a
            mapping from IRI to vector, a pair of an array and its IRIs, or a `Space`.
        anchors: Links between the spaces, as RDF sources, SSSOM, Alignment files, tables or pairs.
        method: fedcoder, or a baseline: projection, orthogonal, latent-orthogonal, identity or
            translation.
        mode: pretrained keeps the spaces fixed. fine-tune continues to train results of `embed`
            together. joint trains graphs together from scratch.
        model: In the joint mode, the model of all graphs or of each.
        ontology: In the joint mode, sources of additional axioms.
        strict: Refuse an invalid IRI or language tag instead of repairing it.
        extend: An earlier result to add the spaces to. Its vectors do not change.
        dim: The dimension of the common space.
        layers: The depth of the encoder and of the decoder, for all spaces or for each.
        activation: The activation between those layers, for all spaces or for each.
        distance: cosine or euclidean.
        loss: contrastive, or paper for the loss of the FedCoder paper.
        epochs: The number of passes over the anchors.
        hyperparameters: Numbers by name, such as the weights of the terms of the loss.
        vectors_only: Do not give the encoder an entity's neighbors, even if the graph is known.
        seed: The same seed and inputs give the same result.
        threads: The number of threads. By default, one per available core.
        output: The result directory. Without it, nothing is written. With it, a long run resumes
            after an interruption.
        progress: Receives the current stage and the completed fraction of the run.
    """
    if len(spaces) < (2 if extend is None else 1):
        raise UsageError(
            f"integrate requires at least two spaces, or one with extend, got {len(spaces)}"
        )
    previous = None
    if extend is not None:
        previous = open_result_as(extend, Integration, command="integrate", name="extend")
    options = IntegrateOptions.from_arguments(
        space_count=len(spaces),
        previous_settings=previous.settings if previous else None,
        method=method,
        mode=mode,
        model=model,
        dim=None if dim is None else validate_dim(dim),
        layers=layers,
        activation=activation,
        distance=distance,
        loss=loss,
        epochs=None if epochs is None else validate_epochs(epochs),
        hyperparameters=validate_hyperparameters(hyperparameters, INTEGRATION_RANGES),
        vectors_only=vectors_only,
        seed=validate_seed(seed),
    )
    descriptors = InputDescriptors(
        anchors=resolve_sources(anchors, "anchors"),
        ontologies=resolve_sources(ontology, "ontology"),
    )
    if descriptors.ontologies and options.mode != "joint":
        raise UsageError(f"ontology requires mode joint, got {options.mode}")
    request = _Request(
        spaces, descriptors, ReadOptions.from_arguments(strict=strict), previous, options
    )
    training = {"Training": weight} if (weight := _TRAINING_WEIGHTS.get(options.mode)) else {}
    return run_command(
        partial(_run_stages, request),
        stage_weights={"Reading": 3, **training, "Integrating": 6, schema.WRITING_STAGE: 2},
        input_paths=get_space_paths(spaces) + descriptors.local_paths,
        output=output,
        threads=threads,
        progress=progress,
    )


def _run_stages(request: _Request, context: RunContext) -> Integration:
    previous, options = request.previous, request.options
    previous_spaces = previous.spaces if previous else []
    with context.stages.track_stage("Reading") as on_progress:
        strict = request.read_options.strict
        link_sets = [read_links(source, strict=strict) for source in request.descriptors.anchors]
        spaces, ontology_records = _read_spaces(request, on_progress)
        all_spaces: list[IntegratedSpace | InputSpace] = [*previous_spaces, *spaces]
        space_names = [space.name for space in all_spaces]
        _check_distinct(spaces, space_names)
        names = NameIndex.from_parts(
            [space.names for space in reversed(spaces)] + ([previous.names] if previous else [])
        )
        links = collect_links(link_sets, names.prefixes)
        links += previous.list_anchor_links() if previous else []
        resolved = resolve_anchors([space.rows for space in all_spaces], sorted(set(links)))
        check_connectivity(resolved, space_names)
        anchors, unused_links = resolved
        if not previous:
            options = options.resolve_latent_dim([space.vectors.shape[1] for space in spaces])
        context = _enable_checkpoints(context, spaces, anchors, options, previous)

    new_spaces, weights = _fit_spaces(spaces, anchors, options, previous, context)
    run = IntegrateRun(
        **context.get_run_fields(),
        sources=[*(previous.run.sources if previous else []), *(space.record for space in spaces)],
        anchor_files=[
            *(previous.run.anchor_files if previous else []),
            *map(create_input_record, link_sets),
        ],
        ontology_files=ontology_records,
        settings=schema.INTEGRATE_OPTIONS.encode(options),
        anchors=count_anchored_entities(anchors, len(all_spaces)),
        unused_anchors=len(unused_links),
        unused_example=list(unused_links[0]) if unused_links else [],
        skipped_keys={
            space.name: [len(keys), keys[0]] for space in spaces if (keys := space.skipped_keys)
        },
    )
    return Integration(
        spaces=[*previous_spaces, *new_spaces],
        anchors=anchors,
        settings=options.integration_settings,
        weights=weights,
        run=run,
        names=names,
    )


def _read_spaces(
    request: _Request, on_progress: ProgressCallback
) -> tuple[list[InputSpace], list[InputRecord]]:
    """Return the new spaces, and the ontologies that were read with them."""
    options, spaces, ontology_records = request.options, [], list[InputRecord]()
    first_index = len(request.previous.spaces) if request.previous else 0
    arguments = list(zip(request.spaces, options.models, strict=True))
    graphs = {
        index: SourceDescriptor.from_argument(argument, f"space {index}")
        for index, argument in enumerate(request.spaces, first_index)
        if options.mode == "joint" and _is_graph(argument)
    }
    previous_bases = [s.base for s in request.previous.run.sources] if request.previous else []
    graphs = dict(
        zip(graphs, assign_default_bases([*graphs.values()], previous_bases), strict=True)
    )
    for index, ((argument, model), _) in enumerate(
        track_items(arguments, on_progress), first_index
    ):
        if index in graphs:
            space, ontology_records = _read_graph_space(graphs[index], model, request)
        else:
            space = read_space(argument, f"space {index}")
            if options.mode != "joint":
                space.check_not_constant()
            elif model and space.trainable:
                trainable = TrainableModel(
                    space.trainable.graph, model, resolve_settings(model), {}
                )
                untrained = InputSpace.from_trainable(space.name, trainable, space.names)
                space = replace(untrained, path=space.path, digest_path=space.digest_path)
        spaces.append(space)
    return spaces, ontology_records


def _is_graph(argument: object) -> bool:
    """Return whether an argument of the joint mode is an RDF source, and not a space."""
    if not isinstance(argument, str | os.PathLike):
        return not isinstance(argument, EmbeddingArtifact | Space | Mapping)
    path = Path(argument)
    if path.is_dir():
        return not (path / schema.MANIFEST_FILE).exists()
    is_archive = get_extension(path.name) in ARCHIVE_EXTENSIONS
    return (
        is_url(argument) or has_rdf_extension(path.name) or is_archive or argument == STANDARD_INPUT
    )


def _read_graph_space(
    source: SourceDescriptor, model: str | None, request: _Request
) -> tuple[InputSpace, list[InputRecord]]:
    descriptors = InputDescriptors(sources=[source], ontologies=request.descriptors.ontologies)
    inputs = prepare_inputs(read_inputs(descriptors, request.read_options), request.read_options)
    (graph, names), (record,) = select_training_graph(inputs), inputs.source_records
    model = model or _DEFAULT_JOINT_MODEL
    settings = resolve_settings(model, axioms="all" if descriptors.ontologies else None)
    space = InputSpace.from_trainable(
        record.name, TrainableModel(graph, model, settings, {}), names
    )
    return replace(space, path=record.path, graph_record=record), inputs.ontology_records


def _check_distinct(new_spaces: Sequence[InputSpace], all_names: list[str]) -> None:
    paths = [space.path for space in new_spaces if space.path]
    for space in new_spaces:
        if all_names.count(space.name) > 1 or paths.count(space.path) > 1:
            raise UsageError(f"{space.name} is given twice as a space")


def _enable_checkpoints(
    context: RunContext,
    spaces: Sequence[InputSpace],
    anchors: Anchors,
    options: IntegrateOptions,
    previous: Integration | None,
) -> RunContext:
    """The fingerprint covers everything that a mapper or a model can learn from."""
    values: list[object] = [options, list(anchors)]
    arrays, graphs = list[Any](anchors.values()), []
    for space in spaces:
        arrays += [space.vectors] if space.edges is None else [space.vectors, space.edges]
        if space.trainable:
            graph, model_name, settings, weights = space.trainable
            axioms = schema.AXIOMS.encode(graph.ontology.axioms)
            values.append([model_name, settings, graph.entities, graph.relations, axioms])
            arrays += weights.values()
            graphs.append(graph)
    if previous:
        arrays += [*previous.weights.values(), *(space.latent for space in previous.spaces)]
    return context.enable_checkpoints(values=values, arrays=arrays, shared_objects=graphs)


def _fit_spaces(
    spaces: Sequence[InputSpace],
    anchors: Anchors,
    options: IntegrateOptions,
    previous: Integration | None,
    context: RunContext,
) -> tuple[list[IntegratedSpace], NamedArrays]:
    """Run the training stages. Return the new spaces and the weights of the mapper."""
    from kgweave.integration.stages import fit_spaces  # deferred: torch takes seconds to import

    rng, joint_mapper = np.random.default_rng(options.seed), None
    is_retrained = options.mode != "pretrained"
    if is_retrained:
        trainables = [_validate_trainable(space, options.mode) for space in spaces]
        with context.stages.track_stage("Training") as on_progress:
            import_pykeen()
            from kgweave.integration.joint import train_jointly

            # A child generator, so that a run that restores this step continues identically.
            train = partial(
                train_jointly, trainables, anchors, options, rng.spawn(1)[0], on_progress
            )
            vectors, joint_mapper = context.executor.run_step("training", train)
            spaces = [replace(s, vectors=v) for s, v in zip(spaces, vectors, strict=True)]
    with context.stages.track_stage("Integrating") as on_progress:
        fit = partial(
            fit_spaces,
            spaces,
            anchors,
            options,
            rng,
            on_progress,
            previous=previous,
            joint_mapper=joint_mapper,
        )
        fitted = context.executor.run_step("integrating", fit)
    integrated_spaces = [
        IntegratedSpace(
            name=space.name,
            rows=space.rows,
            vectors=space.vectors,
            latent=fitted.latent[index],
            input_transform=fitted.input_transforms[index],
            shape=options.shapes[index],
            is_retrained=is_retrained,
        )
        for index, space in enumerate(spaces)
    ]
    return integrated_spaces, fitted.weights


def _validate_trainable(space: InputSpace, mode: str) -> TrainableModel:
    if space.trainable is None or space.trainable.model_name not in MODELS:
        alternative = ", or graphs" if mode == "joint" else ""
        raise UsageError(
            f"{space.name} cannot be trained: mode {mode} requires results of embed with "
            f"kgweave's own models{alternative}"
        )
    return space.trainable
