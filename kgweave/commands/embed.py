"""The `embed` command."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from kgweave.commands.arguments import (
    DEFAULT_MODEL,
    DEFAULT_SEED,
    AnySource,
    validate_device,
    validate_dim,
    validate_epochs,
    validate_seed,
)
from kgweave.commands.hyperparameters import EMBEDDING_RANGES, validate_hyperparameters
from kgweave.commands.run_context import RunContext, run_command
from kgweave.embedding.known_triples import KnownTriples
from kgweave.embedding.pykeen_adapter.safe_import import import_pykeen
from kgweave.embedding.settings import (
    AXIOM_MODES,
    LEARNING_RATES,
    LOSSES,
    MODELS,
    Settings,
    resolve_settings,
)
from kgweave.errors import SourceError, UsageError
from kgweave.ontology.consistency import ConsistencyChecker
from kgweave.ontology.entity_kinds import EntityKind
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.preprocessing.held_out import encode_held_out_triples
from kgweave.preprocessing.inputs import (
    InputDescriptors,
    create_input_record,
    prepare_inputs,
    read_inputs,
    select_training_graph,
)
from kgweave.preprocessing.read_options import DEFAULT_REASONER, ReadOptions
from kgweave.records.run import EmbedRun
from kgweave.results.embedding import EmbeddedGraph
from kgweave.runtime.progress import StageCallback
from kgweave.sources.descriptor import (
    SourceDescriptor,
    get_local_paths,
    resolve_source,
    resolve_sources,
)
from kgweave.sources.reader import read_graph
from kgweave.storage import schema
from kgweave.utils.arrays import as_int_matrix
from kgweave.utils.files import FilePath
from kgweave.utils.validation import validate_choice, validate_positive

_STAGE_WEIGHTS = {"Reading": 2, "Training": 40, schema.WRITING_STAGE: 1}
_COMPLEX_MODELS = ("complex", "rotate")


@dataclass(frozen=True)
class _EmbedOptions:
    model: str
    embedding_settings: Settings
    seed: int
    device: str
    read_options: ReadOptions

    @property
    def reasoner(self) -> str:
        return self.read_options.reasoner


def embed(
    source: AnySource,
    *,
    ontology: AnySource = None,
    valid: AnySource = None,
    imports: FilePath | Iterable[FilePath] | None = None,
    strict: bool = False,
    model: str = DEFAULT_MODEL,
    loss: str | None = None,
    optimizer: str | None = None,
    learning_rate: float | None = None,
    dim: int | None = None,
    epochs: int | None = None,
    axioms: str | None = None,
    hyperparameters: Mapping[str, float] | None = None,
    reasoner: str = DEFAULT_REASONER,
    seed: int = DEFAULT_SEED,
    device: str = "auto",
    threads: int | None = None,
    output: FilePath | None = None,
    progress: StageCallback | None = None,
) -> EmbeddedGraph:
    """Train an embedding model on one graph, with a vector for each entity.

    Args:
        source: A file, a directory, a URL, an `Endpoint`, or an object that holds triples.
        ontology: Sources of additional axioms.
        valid: A source of validation triples, for early stopping. The best weights are kept.
        imports: Local files or directories in which to resolve `owl:imports`.
        strict: Refuse an invalid IRI or language tag instead of repairing it.
        model: The name of one of kgweave's models, or of any other in PyKEEN.
        loss: softmax or margin. The default of this and the next five depends on the model.
        optimizer: adagrad, adam, sgd or momentum.
        learning_rate: The initial learning rate.
        dim: The dimension of the vectors.
        epochs: The number of passes over the triples. A model with projection matrices first gets
            a warm-up with TransE, for a third as many.
        axioms: What the axioms are used for: all, negatives, terms or none.
        hyperparameters: Numbers by name, such as the weights of the terms of the loss.
        reasoner: built-in, or hermit to classify the ontology first, which needs Java.
        seed: The same seed and inputs give the same result.
        device: The device for training: cpu, cuda or cuda:N. auto uses a GPU if there is one.
        threads: The number of threads. By default, one per available core.
        output: The result directory. Without it, nothing is written. With it, a long run resumes
            after an interruption.
        progress: Receives the current stage and the completed fraction of the run.
    """
    model_name = _validate_model(model)
    options = _EmbedOptions(
        model=model_name,
        embedding_settings=_validate_settings(
            model_name,
            loss=loss,
            optimizer=optimizer,
            learning_rate=learning_rate,
            dim=dim,
            epochs=epochs,
            axioms=axioms,
            hyperparameters=hyperparameters,
        ),
        seed=validate_seed(seed),
        device=validate_device(device),
        read_options=ReadOptions.from_arguments(strict=strict, imports=imports, reasoner=reasoner),
    )
    descriptors = InputDescriptors(
        sources=[resolve_source(source, "source")], ontologies=resolve_sources(ontology, "ontology")
    )
    valid_sources = [] if valid is None else [resolve_source(valid, "validation triples")]
    return run_command(
        partial(_run_stages, descriptors, valid_sources, options),
        stage_weights=_STAGE_WEIGHTS,
        input_paths=descriptors.local_paths + get_local_paths(valid_sources),
        output=output,
        threads=threads,
        progress=progress,
    )


def _run_stages(
    descriptors: InputDescriptors,
    valid_sources: list[SourceDescriptor],
    options: _EmbedOptions,
    context: RunContext,
) -> EmbeddedGraph:
    """`valid_sources` has at most one item."""
    read_options = options.read_options
    with context.stages.track_stage("Reading") as on_progress:
        base = descriptors.sources[0].base or descriptors.sources[0].default_base
        valid_graphs = [
            read_graph(replace(source, assigned_base=base), strict=read_options.strict)
            for source in valid_sources
        ]
        inputs = prepare_inputs(read_inputs(descriptors, read_options, on_progress), read_options)
        graph, names = select_training_graph(inputs)
        valid_triples = new_valid_triples = as_int_matrix([], 3)
        for valid_graph in valid_graphs:
            valid_triples = encode_held_out_triples(valid_graph, graph).triples
            training_triples = KnownTriples(graph.triples, len(graph.relations))
            new_valid_triples = valid_triples[~training_triples.contains_triples(valid_triples)]
            if not len(new_valid_triples):
                cause = f"it holds out nothing: its triples are in {graph.name}"
                raise SourceError(valid_graph.name, cause)
        axioms = schema.AXIOMS.encode(graph.ontology.axioms)
        context = context.enable_checkpoints(
            values=[options, graph.entities, graph.relations, axioms],
            arrays=[graph.triples, graph.kinds, new_valid_triples],
            shared_objects=[graph],
        )
    with context.stages.track_stage("Training") as on_progress:
        import_pykeen()  # deferred until here, because it takes seconds
        from kgweave.embedding.stages import run_training

        train = partial(
            run_training,
            graph,
            new_valid_triples,
            model_name=options.model,
            settings=options.embedding_settings,
            seed=options.seed,
            device=options.device,
            checkpoints=context.executor.checkpoints,
            on_progress=on_progress,
        )
        trained = context.executor.run_step("training", train)
    run = EmbedRun(
        **context.get_run_fields(),
        sources=inputs.source_records,
        ontology_files=inputs.ontology_records,
        valid_files=list(map(create_input_record, valid_graphs)),
        settings=schema.EMBED_OPTIONS.encode(options),
        axioms=len(graph.ontology.axioms),
        facts=len(graph.triples),
        violations=int(ConsistencyChecker(graph).is_refuted(graph.triples).sum()),
        without_facts=_count_dropped_individuals(inputs.graphs[0], graph),
        checks=list(map(schema.VALIDATION_CHECK.encode, trained.validation_results)),
    )
    return EmbeddedGraph(
        graph=graph,
        valid_triples=valid_triples,
        model_name=options.model,
        settings=options.embedding_settings,
        weights=trained.weights,
        vectors=trained.vectors,
        run=run,
        names=names,
    )


def _validate_model(model: object) -> str:
    """Return the canonical name. Case and punctuation are ignored: TransROWL^R is transrowl-r."""

    def normalize_name(name: object) -> str:
        return "".join(filter(str.isalnum, str(name).lower()))

    names = {normalize_name(name): name for name in MODELS}
    if normalize_name(model) not in names:
        import_pykeen()
        from kgweave.embedding.models.factory import list_stock_models

        names |= {name: name for name in list_stock_models()}
    return names.get(normalize_name(model)) or validate_choice(model, names.values(), name="model")


def _validate_settings(
    model: str,
    *,
    loss: object,
    optimizer: object,
    learning_rate: object,
    dim: object,
    epochs: object,
    axioms: object,
    hyperparameters: object,
) -> Settings:
    overrides: dict[str, Any] = {
        name: validate_choice(value, choices, name=name)
        for name, value, choices in (
            ("loss", loss, LOSSES),
            ("optimizer", optimizer, LEARNING_RATES),
            ("axioms", axioms, AXIOM_MODES),
        )
        if value is not None
    }
    if model not in MODELS and hyperparameters:
        raise UsageError(f"hyperparameters apply only to kgweave's own models, got {model}")
    overrides |= validate_hyperparameters(hyperparameters, EMBEDDING_RANGES, model)
    if model not in MODELS and overrides.get("axioms") == "terms":
        raise UsageError(f"axioms cannot be terms for {model}, which uses them for negatives only")
    if learning_rate is not None:
        overrides["learning_rate"] = validate_positive(learning_rate, name="learning_rate")
    if dim is not None:
        overrides["dim"] = validate_dim(dim)
        if model in _COMPLEX_MODELS and overrides["dim"] % 2:
            raise UsageError(f"dim must be even for {model}, which has complex vectors, got {dim}")
    if epochs is not None:
        epoch_count, defaults = validate_epochs(epochs), resolve_settings(model)
        warm_up_epochs = math.ceil(epoch_count * defaults.warm_up_epochs / defaults.epochs)
        overrides |= {"epochs": epoch_count, "warm_up_epochs": warm_up_epochs, "min_steps": 0}
    return resolve_settings(model, **overrides)


def _count_dropped_individuals(source_graph: KnowledgeGraph, training_graph: KnowledgeGraph) -> int:
    is_individual = source_graph.is_public & (source_graph.kinds == EntityKind.INDIVIDUAL)
    iris = (source_graph.entities[entity] for entity in np.flatnonzero(is_individual).tolist())
    return sum(iri not in training_graph.entity_ids for iri in iris)
