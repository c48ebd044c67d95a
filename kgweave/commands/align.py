"""The `align` command."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from kgweave.commands.align_stages import (
    AlignOptions,
    encode_options,
    get_stage_weights,
    run_align_stages,
)
from kgweave.commands.arguments import (
    CARDINALITIES,
    DEFAULT_LANGUAGE,
    DEFAULT_MIN_CONFIDENCE,
    DEFAULT_MODEL,
    DEFAULT_SEED,
    AnySource,
    AnySpec,
    resolve_text_model,
    validate_device,
    validate_language,
    validate_predicate,
    validate_seed,
)
from kgweave.commands.hyperparameters import ALIGN_RANGES, validate_hyperparameters
from kgweave.commands.previous import PreviousRun
from kgweave.commands.run_context import run_command
from kgweave.commands.spaces import get_space_paths
from kgweave.embedding.settings import MODELS
from kgweave.errors import UsageError
from kgweave.integration.settings import LOSSES as ALIGN_LOSSES
from kgweave.preprocessing.inputs import InputDescriptors
from kgweave.preprocessing.read_options import DEFAULT_REASONER, ReadOptions
from kgweave.preprocessing.spec_reader import SpecArgument
from kgweave.results.alignment import Alignment
from kgweave.runtime.progress import StageCallback
from kgweave.sources.descriptor import SourceDescriptor, resolve_sources
from kgweave.utils.files import FilePath
from kgweave.utils.validation import find_source_index, validate_choice, validate_probability


def align(
    *sources: AnySource,
    anchors: AnySource = None,
    decisions: AnySource = None,
    ontology: AnySource = None,
    spec: AnySpec = None,
    cardinality: str = "auto",
    previous: Any = None,
    refit: bool = False,
    lookup: bool = False,
    imports: FilePath | Iterable[FilePath] | None = None,
    strict: bool = False,
    min_confidence: float = DEFAULT_MIN_CONFIDENCE,
    predicate: str | None = None,
    language: str = DEFAULT_LANGUAGE,
    links_only: bool = False,
    model: str = DEFAULT_MODEL,
    loss: str = ALIGN_LOSSES[0],
    hyperparameters: Mapping[str, float] | None = None,
    reasoner: str = DEFAULT_REASONER,
    spaces: Mapping[AnySource, object] | None = None,
    seed: int = DEFAULT_SEED,
    text: bool = False,
    text_model: FilePath | None = None,
    device: str = "cpu",
    threads: int | None = None,
    scheduler: Any = None,
    output: FilePath | None = None,
    progress: StageCallback | None = None,
) -> Alignment:
    """Link the entities that two or more graphs share, and embed them in one space.

    Args:
        sources: Each a file, a directory, a URL, an `Endpoint`, or an object that holds triples.
        anchors: Known links, as RDF sources, SSSOM, Alignment files, tables or pairs of IRIs.
        decisions: Accepted and rejected links, as the report saves them. Later ones override.
        ontology: Sources of additional axioms.
        spec: A link specification, as a YAML or JSON file or a mapping. It can restrict the
            classes, ignore properties, and declare corresponding or required properties and keys.
        cardinality: With auto, the run finds out whether a source holds duplicates, and links every
            copy. With one-to-one, an entity gets one counterpart per source at most. With
            many-to-many, it gets each one that fits it by itself.
        previous: An earlier result for the same sources, or its directory, which may be `output`.
            The run takes over its model, decisions and cluster IDs, matches only what has changed,
            and lists the differences in `changes`.
        refit: With `previous`, fit the model again.
        lookup: Ask each SPARQL endpoint only for the entities that have a label, an identifier or
            an outside IRI of the other sources. This sends those values to the server.
        imports: Local files or directories in which to resolve `owl:imports`.
        strict: Refuse an invalid IRI or language tag instead of repairing it.
        min_confidence: The threshold for links. With 0, return each entity's best candidate.
        predicate: The predicate of all links, such as skos:exactMatch. By default, OWL's.
        language: The tag of the preferred language for labels in the outputs. It does not affect
            the links.
        links_only: Skip the embeddings, which is faster.
        model: The name of one of kgweave's embedding models.
        loss: contrastive, or paper to train the models and FedCoder with their papers' losses.
        hyperparameters: Numbers by name, such as the weights of the terms of the loss.
        reasoner: built-in, or hermit to classify the ontology first, which needs Java.
        spaces: Pretrained vectors by source, in any form that `integrate` accepts.
        seed: The same seed and inputs give the same result.
        text: Also compare names with a multilingual sentence encoder. This needs `kgweave[text]`,
            and downloads the encoder once.
        text_model: Like `text`, with this encoder: a name on Hugging Face, or a directory.
        device: The device for training: cpu, cuda or cuda:N. auto uses a GPU if there is one.
        threads: The number of threads. By default, one per available core.
        scheduler: The address of a Dask scheduler, or a client, for the large steps.
        output: The result directory. Without it, nothing is written. With it, a long run resumes
            after an interruption.
        progress: Receives the current stage and the completed fraction of the run. The calls may
            come from other threads, one at a time.

    Raises:
        UsageError: An argument is invalid.
        SourceError: An input is missing, empty or malformed.
        OutputError: The result cannot be written, or would overwrite other data.
    """
    options = AlignOptions(
        min_confidence=validate_probability(min_confidence, name="min_confidence"),
        links_only=bool(links_only),
        model=validate_choice(model, MODELS, name="model"),
        loss=validate_choice(loss, ALIGN_LOSSES, name="loss"),
        hyperparameters=validate_hyperparameters(hyperparameters, ALIGN_RANGES, model),
        seed=validate_seed(seed),
        text_model=resolve_text_model(text, text_model),
        predicate=validate_predicate(predicate),
        language=validate_language(language),
        device=validate_device(device),
        read_options=ReadOptions.from_arguments(strict=strict, imports=imports, reasoner=reasoner),
        spec=SpecArgument.from_argument(spec),
        lookup=bool(lookup),
        cardinality=validate_choice(cardinality, CARDINALITIES, name="cardinality"),
    )
    descriptors = InputDescriptors(
        sources=_validate_sources(sources),
        anchors=resolve_sources(anchors, "anchors"),
        decisions=resolve_sources(decisions, "decisions"),
        ontologies=resolve_sources(ontology, "ontology"),
    )
    if lookup and len({source.is_whole_endpoint for source in descriptors.sources}) < 2:
        raise UsageError(
            "lookup requires a SPARQL endpoint without a query, and another source that is none"
        )
    if spaces and options.links_only:
        raise UsageError("spaces cannot be combined with links_only, which uses no vectors")
    spaces_by_index = _index_spaces(spaces or {}, descriptors.sources)
    previous_run = PreviousRun.from_arguments(
        previous, refit, len(sources), encode_options(options)
    )
    return run_command(
        partial(run_align_stages, descriptors, spaces_by_index, options, previous_run),
        stage_weights=get_stage_weights(options),
        input_paths=descriptors.local_paths
        + options.spec.local_paths
        + get_space_paths(spaces_by_index.values()),
        output=output,
        threads=threads,
        scheduler=scheduler,
        progress=progress,
    )


def _validate_sources(arguments: Sequence[AnySource]) -> list[SourceDescriptor]:
    if len(arguments) < 2:
        raise UsageError(
            f"align requires at least two sources, got {len(arguments)}; "
            "dedupe finds the duplicates within one"
        )
    sources = [
        SourceDescriptor.from_argument(argument, f"source {position}")
        for position, argument in enumerate(arguments, 1)
    ]
    keys, names = [source.key for source in sources], [source.name for source in sources]
    for key, name in zip(keys, names, strict=True):
        if keys.count(key) > 1 or names.count(name) > 1:
            raise UsageError(f"{name} is given twice as a source")
    return sources


def _index_spaces(
    spaces: Mapping[AnySource, object], sources: Sequence[SourceDescriptor]
) -> dict[int, object]:
    if not isinstance(spaces, Mapping):
        raise UsageError(f"spaces must map sources to spaces, got {type(spaces).__name__}")

    def find_index(key: AnySource) -> int:
        descriptor = SourceDescriptor.from_argument(key, "an object that is not a source")
        return find_source_index(
            descriptor.name,
            [source.name for source in sources],
            name="the source of a space",
            first_position=None,
            is_alias=lambda index: sources[index].key == descriptor.key,
        )

    return {find_index(key): space for key, space in spaces.items()}
