"""The stages that `align` and `dedupe` have in common: before the matching, and after it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from typing import Any

from kgweave.commands.previous import PreviousRun
from kgweave.commands.run_context import RunContext
from kgweave.matching.constraints.link_constraints import LinkConstraints
from kgweave.matching.incremental.fitted_matcher import is_keyed, record_data, record_model
from kgweave.matching.incremental.search_index import list_terms
from kgweave.matching.incremental.source_index import SourceIndex, record_index
from kgweave.matching.incremental.update import UpdateInputs, update_scores
from kgweave.matching.links import (
    build_new_links,
    count_changed_links,
    count_copies,
    explain_absence_of_links,
    select_links,
)
from kgweave.matching.problem import LinkProblem, create_link_problem
from kgweave.matching.scores import LinkScores
from kgweave.matching.settings import MatcherSettings
from kgweave.matching.source_pairs import count_source_pairs
from kgweave.matching.spec_inference import infer_spec
from kgweave.matching.tracing import build_source_snapshot, build_trace
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.preprocessing.auxiliary_nodes import mark_described
from kgweave.preprocessing.capacity import check_memory
from kgweave.preprocessing.inputs import InputDescriptors, Inputs, prepare_inputs, read_inputs
from kgweave.preprocessing.lookup_terms import plan_lookup
from kgweave.preprocessing.names import build_name_index
from kgweave.preprocessing.profiles import EntityProfiles, build_profiles
from kgweave.preprocessing.read_options import ReadOptions
from kgweave.preprocessing.sentence_encoder import NameEmbeddings, SentenceEncoder
from kgweave.preprocessing.spec_reader import SpecArgument
from kgweave.rdf.graph import Graph
from kgweave.rdf.iris import sort_pair
from kgweave.records.run import AlignRun
from kgweave.records.spec import Spec, SpecDocument
from kgweave.records.statistics import Recording
from kgweave.records.trace import SourceSnapshot
from kgweave.results.alignment import Alignment
from kgweave.runtime.parallel import limit_blas_threads, parallel_map, run_parallel
from kgweave.runtime.progress import ProgressCallback
from kgweave.runtime.resources import release_free_memory
from kgweave.sources.tables.options import TableOptions
from kgweave.utils.arrays import FloatArray
from kgweave.utils.string_columns import mark_members


@dataclass(frozen=True, kw_only=True)
class LinkOptions:
    min_confidence: float
    links_only: bool
    seed: int
    text_model: str | None
    predicate: str | None
    language: str
    read_options: ReadOptions
    spec: SpecArgument
    lookup: bool = False
    matcher_settings: MatcherSettings = field(default_factory=MatcherSettings)


@dataclass(frozen=True, eq=False)
class LinkSources:
    """The artifact of the reading stage."""

    graphs: list[KnowledgeGraph]
    inputs: Inputs
    """Its graphs lack the properties that `spec` ignores."""
    spec: Spec
    profiles: list[EntityProfiles]
    constraints: LinkConstraints
    table_options: list[dict[str, Any]]
    """For each source, those that apply to its new records too."""
    previous: PreviousRun | None

    @property
    def is_update(self) -> bool:
        """Whether the model of `previous` is carried over."""
        return self.previous is not None and self.previous.refit_reason is None


def read_link_sources(
    descriptors: InputDescriptors,
    options: LinkOptions,
    previous: PreviousRun | None,
    context: RunContext,
    on_progress: ProgressCallback,
) -> tuple[LinkSources, list[SourceSnapshot]]:
    """The snapshots hold the triples in a fraction of the memory of the parsed sources."""
    descriptors = previous.adapt_descriptors(descriptors) if previous else descriptors
    planner = partial(plan_lookup, options.spec, options.language, context.checkpoint_directory)
    parsed = read_inputs(
        descriptors,
        options.read_options,
        on_progress,
        context.executor,
        planner if options.lookup else None,
    )
    inputs = prepare_inputs(parsed, options.read_options)
    are_tables = not any(
        mark_described(g)[g.edges[:, 2]].any() for g in inputs.graphs if len(g.edges)
    )
    may_be_keyed = are_tables and len(inputs.graphs) > 1
    check_memory(inputs.graphs, links_only=options.links_only, is_keyed=may_be_keyed)
    graphs, spec = inputs.graphs, options.spec.resolve_names(inputs.graphs, inputs.prefixes)
    inputs = replace(inputs, graphs=[g.drop_properties(spec.ignored_properties) for g in graphs])
    previous, recordings = previous and previous.check_decisions(inputs.decisions), None
    if previous and previous.matcher and not previous.refit_reason:
        if previous.matcher.spec == spec:
            recordings = previous.matcher.sources
        else:
            previous = replace(previous, refit_reason="the link specification has changed")
    profiles = build_profiles(inputs.graphs, spec, recordings)
    release_free_memory()
    snapshots = _build_snapshots(parsed.sources, profiles)
    previous = previous and previous.compare_sources(profiles, snapshots)
    if recordings and previous and previous.refit_reason:
        profiles = build_profiles(inputs.graphs, spec)
        snapshots = _build_snapshots(parsed.sources, profiles)
    options.spec.check_values(spec, profiles)
    del parsed
    stated_links = inputs.links_in_data + inputs.links_in_anchor_files
    constraints = LinkConstraints(profiles, inputs.graphs, stated_links, spec)
    table_options = [
        (d.table_options or TableOptions()).select_value_options() for d in descriptors.sources
    ]
    return LinkSources(
        graphs, inputs, spec, profiles, constraints, table_options, previous
    ), snapshots


def _build_snapshots(
    sources: Sequence[Graph], profiles: Sequence[EntityProfiles]
) -> list[SourceSnapshot]:
    items = zip(sources, profiles, strict=True)
    return parallel_map(lambda source: build_source_snapshot(*source), items)


def encode_names(
    sources: LinkSources, options: LinkOptions, context: RunContext
) -> list[NameEmbeddings]:
    """Return the sentence embeddings of each source's names, or [] without a text model.

    An update encodes only the entities that have changed.
    """
    if not options.text_model:
        return []
    with context.stages.track_stage("Encoding names") as on_progress:
        names = [profiles.entity_names.list_primary_names() for profiles in sources.profiles]
        previous = sources.previous if sources.is_update else None
        if not (previous and previous.matcher):
            tasks = [(options.text_model, names, None)]
            return context.executor.map_step("encoding", _run_encoder, tasks, on_progress)[0]
        changed_names = [
            list(compress(n, c.is_changed)) for n, c in zip(names, previous.changes, strict=True)
        ]
        encoded = _run_encoder(
            options.text_model, changed_names, list(previous.matcher.name_means), on_progress
        )
        embeddings = []
        for (vectors, mean), changes, index in zip(
            encoded, previous.changes, previous.matcher.indexes, strict=True
        ):
            embeddings.append(
                NameEmbeddings(index["name_embeddings"][changes.old_ids].astype("f4"), mean)
            )
            embeddings[-1].vectors[changes.is_changed] = vectors
        return embeddings


def create_problem(
    sources: LinkSources,
    names: Sequence[NameEmbeddings],
    options: LinkOptions,
    cardinality: str = "auto",
) -> LinkProblem:
    sizes = list(map(len, sources.graphs))
    return create_link_problem(
        sources.inputs,
        sources.profiles,
        [vectors for vectors, _ in names] or None,
        sources.constraints,
        options.matcher_settings.limit_candidates(sizes, count_source_pairs(len(sizes))),
        cardinality=cardinality,
    )


def build_fitted_alignment(
    sources: LinkSources,
    snapshots: Sequence[SourceSnapshot],
    scores: LinkScores,
    names: Sequence[NameEmbeddings],
    options: LinkOptions,
    settings: dict[str, Any],
    context: RunContext,
) -> Alignment:
    """Select the links. The result has no embeddings, and the stage times up to now."""

    def index_source(source: int) -> Recording:
        profiles = sources.profiles[source]
        return record_index(
            profiles,
            snapshots[source],
            list_terms(profiles, is_keyed=is_keyed(scores.recordings)),
            names[source].vectors if names else None,
        )

    indexes = parallel_map(index_source, range(len(snapshots)))
    release_free_memory()
    matcher = {
        **record_model(scores, sources.spec, [mean for _, mean in names]),
        **record_data(sources.graphs[0].ontology.axioms, indexes, sources.table_options),
    }
    result = _build_alignment(sources, snapshots, scores, options, settings, context)
    return replace(result, matcher=matcher)


def build_updated_alignment(
    sources: LinkSources,
    snapshots: Sequence[SourceSnapshot],
    problem: LinkProblem,
    options: LinkOptions,
    settings: dict[str, Any],
    context: RunContext,
) -> Alignment:
    """Like `build_fitted_alignment`, after matching only what has changed."""
    previous, names = sources.previous, problem.name_embeddings
    assert previous and previous.matcher and previous.result.trace
    has_keys = is_keyed(previous.matcher.source_pairs)
    terms = parallel_map(partial(list_terms, is_keyed=has_keys), sources.profiles)

    def index_source(source: int) -> Recording:
        index = record_index(
            sources.profiles[source],
            snapshots[source],
            terms[source],
            names[source] if names else None,
        )
        return index | {"is_fitted": previous.changes[source].is_fitted}

    indexes = parallel_map(index_source, range(len(snapshots)))
    matcher = previous.matcher.replace_data(
        record_data(sources.graphs[0].ontology.axioms, indexes, sources.table_options)
    )
    source_indexes = list(map(SourceIndex, snapshots, indexes))
    with limit_blas_threads():
        scores = update_scores(
            UpdateInputs(
                problem, matcher, source_indexes, terms, previous.changes, previous.result.trace
            )
        )
    result = _build_alignment(
        sources, snapshots, scores, options, settings, context, previous.result.spec
    )
    assert result.trace is not None
    # The anchors that gave the estimate were held out when the model was fitted.
    is_comparable = previous.result.trace.threshold == options.min_confidence
    return replace(
        result,
        matcher=matcher.recording,
        trace=replace(result.trace, estimates=previous.result.trace.estimates),
        run=replace(result.run, estimate=previous.result.run.estimate if is_comparable else None),
    )


def _build_alignment(
    sources: LinkSources,
    snapshots: Sequence[SourceSnapshot],
    scores: LinkScores,
    options: LinkOptions,
    settings: dict[str, Any],
    context: RunContext,
    spec: SpecDocument | None = None,
) -> Alignment:
    problem, inputs, min_confidence = scores.problem, sources.inputs, options.min_confidence
    selected = select_links(scores, min_confidence)
    entity_names = [profiles.entity_names for profiles in sources.profiles]
    tasks: list[Callable[[], Any]] = [
        partial(build_trace, scores, snapshots, selected, min_confidence),
        partial(build_name_index, inputs.graphs, entity_names, inputs.prefixes, options.language),
        partial(build_new_links, problem, selected, options.predicate, options.language),
    ]
    # Two of the tasks read the labels, which are cached.
    parallel_map(lambda names: names.select_labels(options.language), entity_names)
    trace, name_index, links = run_parallel(*tasks)
    release_free_memory()
    accepted_iris = [iri for iris, is_same in inputs.decisions.items() if is_same for iri in iris]
    reviewed_links = links.take(mark_members(links.subjects, accepted_iris)).to_links()
    accepted_count = sum(problem.decisions.values())
    run = AlignRun(
        **context.get_run_fields(),
        command="dedupe" if len(snapshots) == 1 else "align",
        sources=inputs.source_records,
        anchor_files=inputs.anchor_records,
        ontology_files=inputs.ontology_records,
        settings=settings,
        axioms=len(inputs.graphs[0].ontology.axioms),
        anchors=problem.anchors.counts,
        estimate=scores.estimate_quality(min_confidence),
        accepted=accepted_count,
        rejected=len(problem.decisions) - accepted_count,
        unused_decisions=problem.unused_decisions,
        missing_decisions=problem.missing_decisions,
        audit=inputs.audit,
        changed_links=count_changed_links(scores, min_confidence),
        duplicates=None if problem.cardinality == "one-to-one" else count_copies(trace),
    )
    return Alignment(
        link_table=links,
        accepted_links=frozenset(
            iris
            for iris in ((link.subject, link.object) for link in reviewed_links)
            if inputs.decisions.get(sort_pair(*iris))
        ),
        embeddings=None,
        model=None,
        run=run,
        names=name_index,
        why_no_links=None if links else explain_absence_of_links(scores, min_confidence),
        trace=trace,
        spec=spec or infer_spec(scores, sources.spec).to_document(),
    )


def _run_encoder(
    model: str,
    names: list[list[str]],
    means: list[FloatArray] | None,
    on_progress: ProgressCallback,
) -> list[NameEmbeddings]:
    return SentenceEncoder(model).encode(names, on_progress, means)
