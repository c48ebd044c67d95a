"""Read all inputs of a run, and separate their entities, axioms and stated links.

`read_inputs` parses them, and `prepare_inputs` interprets them.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kgweave.errors import SourceError
from kgweave.ontology.axiom_reader import read_axioms
from kgweave.ontology.graph_builder import build_knowledge_graph
from kgweave.ontology.hermit import check_hermit, classify_with_hermit
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.ontology.reasoner import Ontology
from kgweave.preprocessing.names import EntityNames, build_name_index
from kgweave.preprocessing.property_hints import collect_property_labels
from kgweave.preprocessing.read_options import ReadOptions
from kgweave.rdf.graph import Graph, merge_prefixes
from kgweave.rdf.iris import IriPair, sort_pair
from kgweave.rdf.names import NameIndex
from kgweave.rdf.vocabulary import IDENTITY
from kgweave.records.decisions import ReviewDecisions
from kgweave.records.run import InputRecord, SourceRecord
from kgweave.records.statistics import Statistics
from kgweave.remote.endpoint import Endpoint, LookupEndpoint
from kgweave.runtime.executor import Executor
from kgweave.runtime.parallel import parallel_map
from kgweave.runtime.progress import ProgressCallback, ignore_progress, split_progress, track_items
from kgweave.runtime.resources import release_free_memory
from kgweave.sources.descriptor import SourceDescriptor, get_local_paths
from kgweave.sources.imports import resolve_imports
from kgweave.sources.links.link_set import LinkSet
from kgweave.sources.links.review_notes import Audit
from kgweave.sources.reader import read_graph, read_links
from kgweave.sources.relative_iris import (
    assign_default_bases,
    check_table_bases,
    resolve_file_references,
)
from kgweave.sources.streams import check_exists

LookupPlanner = Callable[[list[Graph], list[Endpoint]], list[LookupEndpoint]]
"""Takes the local sources and the endpoints, and returns what to ask each endpoint for."""

_MAX_CONCURRENT_FILE_SIZE = 200_000_000
_NO_ANCHORS_MESSAGE = (
    "no anchors in it: no owl:sameAs, skos:exactMatch, owl:equivalentClass or "
    "owl:equivalentProperty between two IRIs"
)


@dataclass(frozen=True, kw_only=True)
class InputDescriptors:
    """The inputs of a run by role, before anything is read. One input may have several roles."""

    sources: Sequence[SourceDescriptor] = ()
    anchors: Sequence[SourceDescriptor] = ()
    decisions: Sequence[SourceDescriptor] = ()
    ontologies: Sequence[SourceDescriptor] = ()

    def to_list(self) -> list[SourceDescriptor]:
        """Return the small inputs first, so that their errors do not wait for a large source."""
        return [*self.anchors, *self.decisions, *self.ontologies, *self.sources]

    @property
    def local_paths(self) -> list[Path]:
        return get_local_paths(self.to_list())


@dataclass(frozen=True, eq=False)
class ParsedInputs:
    sources: list[Graph]
    link_sets: list[LinkSet]
    """The anchors, then the decisions."""
    ontologies: list[Graph]
    """Those that the user gave, then those that were imported."""

    @property
    def graphs(self) -> list[Graph]:
        """All graphs whose axioms and prefixes apply."""
        anchors = [s.graph for s in self.link_sets if s.graph is not None and not s.is_review]
        return list(dict.fromkeys([*anchors, *self.ontologies, *self.sources]))

    @property
    def prefixes(self) -> dict[str, str]:
        """The declared prefixes, except those that two sources declare differently."""
        source_prefixes = merge_prefixes(self.sources)
        ambiguous = {
            prefix
            for source in self.sources
            for prefix, namespace in source.prefixes.items()
            if namespace != source_prefixes[prefix]
        }
        return {p: iri for p, iri in merge_prefixes(self.graphs).items() if p not in ambiguous}


@dataclass(frozen=True, eq=False)
class Inputs:
    graphs: list[KnowledgeGraph]
    """One per source. They share one ontology."""
    links_in_data: list[IriPair]
    """The identity links that the sources and the ontologies state."""
    links_in_anchor_files: list[IriPair]
    """They include the accepted decisions."""
    decisions: ReviewDecisions
    """Sorted."""
    audit: Audit | None
    """The last one in a decisions file."""
    prefixes: dict[str, str]
    source_records: list[SourceRecord]
    anchor_records: list[InputRecord]
    ontology_records: list[InputRecord]


def read_inputs(
    descriptors: InputDescriptors,
    options: ReadOptions,
    on_progress: ProgressCallback = ignore_progress,
    executor: Executor | None = None,
    plan_lookup: LookupPlanner | None = None,
) -> ParsedInputs:
    """Parse each input once, resolve `owl:imports`, and expand the CURIEs in the link files.

    With `plan_lookup`, the SPARQL endpoints among the sources are read last, and only in part.
    """
    # The IRIs of a source must not depend on which other inputs a run has.
    sources = {source.key: source for source in assign_default_bases(descriptors.sources)}
    others = [descriptor for descriptor in descriptors.to_list() if descriptor.key not in sources]
    others = assign_default_bases(others, [source.default_base for source in sources.values()])
    inputs_by_key = {descriptor.key: descriptor for descriptor in others} | sources
    for descriptor in inputs_by_key.values():
        if descriptor.path:
            check_exists(descriptor.data)
    if options.reasoner == "hermit":
        check_hermit()
    graph_keys = {d.key for d in [*descriptors.ontologies, *descriptors.sources]}
    # Only local files go to a cluster. Objects, pipes and credentials stay in this process.
    has_cluster = executor is not None and executor.client is not None
    remote = {key: d for key, d in sources.items() if has_cluster and _is_regular_file(d)}

    graphs: dict[object, Graph] = {}
    link_sets: dict[object, LinkSet] = {}
    deferred = {key: d for key, d in sources.items() if plan_lookup and d.is_whole_endpoint}
    local_keys = [key for key in inputs_by_key if key not in remote and key not in deferred]
    files = [key for key in sources if key in local_keys and _is_regular_file(sources[key])]
    callbacks = split_progress(
        ignore_progress if remote or deferred else on_progress, len(local_keys)
    )
    callback_by_key = dict(zip(local_keys, callbacks, strict=True))
    for key in (key for key in local_keys if key not in files):
        if key in graph_keys:
            graphs[key] = _read_graph_task(inputs_by_key[key], options, callback_by_key[key])
            continue
        link_sets[key] = read_links(inputs_by_key[key], strict=options.strict)
        if (graph := link_sets[key].graph) is not None:
            graphs[key] = graph
    # Each large file uses all threads by itself, and two at once would need twice the memory.
    is_large = any(
        Path(sources[key].data).stat().st_size > _MAX_CONCURRENT_FILE_SIZE for key in files
    )
    read_files = (map if is_large else parallel_map)(
        lambda key: _read_graph_task(sources[key], options, callback_by_key[key]), files
    )
    graphs |= zip(files, read_files, strict=True)
    if executor and remote:
        tasks = [(replace(d, data=str(Path(d.data).absolute())), options) for d in remote.values()]
        remote_graphs = executor.map_step("reading", _read_graph_task, tasks, on_progress)
        graphs |= zip(remote, remote_graphs, strict=True)
    if plan_lookup:
        endpoints = plan_lookup(
            [graphs[key] for key in sources if key not in deferred],
            [d.data for d in deferred.values()],
        )
        for (key, endpoint), on_input_progress in track_items(
            [*zip(deferred, endpoints, strict=True)], on_progress
        ):
            graphs[key] = _read_graph_task(
                replace(deferred[key], data=endpoint), options, on_input_progress
            )

    keys = [key for key in inputs_by_key if key in graphs]
    importers, imported = resolve_imports(
        [graphs[key] for key in keys], list(options.imports), strict=options.strict
    )
    importers, imported = (
        [resolve_file_references(graph, importers + imported) for graph in group]
        for group in (importers, imported)
    )
    graphs = dict(zip(keys, importers, strict=True))
    check_table_bases([graphs[key] for key in sources])
    prefixes, data_graphs = merge_prefixes(importers), [graphs[k] for k in keys if k in graph_keys]

    def get_link_set(key: object) -> LinkSet:
        # Resolving its imports may have added a diagnostic to the graph of an RDF file.
        link_set = LinkSet.from_graph(graphs[key]) if key in graphs else link_sets[key]
        return link_set if key in graph_keys else link_set.expand_curies(prefixes, data_graphs)

    return ParsedInputs(
        sources=[graphs[d.key] for d in descriptors.sources],
        link_sets=[
            *(get_link_set(d.key) for d in descriptors.anchors),
            *(replace(get_link_set(d.key), is_review=True) for d in descriptors.decisions),
        ],
        ontologies=[graphs[d.key] for d in descriptors.ontologies] + imported,
    )


def prepare_inputs(parsed: ParsedInputs, options: ReadOptions) -> Inputs:
    """Pool the axioms, collect the stated links, and build one knowledge graph per source.

    Raises:
        SourceError: A source has no entity with an IRI, or a link file has no link.
    """
    # A later decision overrides an earlier one, so the reviews count only as a whole.
    decisions = dict(sorted(collect_decisions(s for s in parsed.link_sets if s.is_review).items()))
    anchor_sets = [link_set for link_set in parsed.link_sets if not link_set.is_review]
    same = [pair for link_set in anchor_sets for pair in link_set.same]
    different = [pair for link_set in anchor_sets for pair in link_set.different]
    for pair, is_accepted in decisions.items():
        (same if is_accepted else different).append(pair)
    ontology = build_ontology(parsed.graphs, options.reasoner, different)
    for link_set in anchor_sets:
        if not (
            link_set.same or link_set.different or read_axioms([link_set.to_graph()]).different
        ):
            raise SourceError(link_set.name, _NO_ANCHORS_MESSAGE)

    graphs = parallel_map(lambda source: build_knowledge_graph(source, ontology), parsed.sources)
    for source, graph in zip(parsed.sources, graphs, strict=True):
        if not graph.is_public.any():
            advice = "; give a file of links as anchors" if source.get_iri_pairs(*IDENTITY) else ""
            raise SourceError(graph.name, f"it describes nothing that has an IRI{advice}")
    data_graphs = parsed.sources + parsed.ontologies
    return Inputs(
        graphs=graphs,
        links_in_data=[pair for graph in data_graphs for pair in graph.get_iri_pairs(*IDENTITY)],
        links_in_anchor_files=same,
        decisions=decisions,
        audit=next(
            (s.notes.audit for s in parsed.link_sets[::-1] if s.notes and s.notes.audit), None
        ),
        prefixes=parsed.prefixes,
        source_records=[
            SourceRecord(
                **vars(create_input_record(source)),
                entities=int(graph.is_public.sum()),
                base=source.base,
                columns=source.columns,
            )
            for source, graph in zip(parsed.sources, graphs, strict=True)
        ],
        anchor_records=list(map(create_input_record, parsed.link_sets)),
        ontology_records=list(map(create_input_record, parsed.ontologies)),
    )


def select_training_graph(inputs: Inputs) -> tuple[KnowledgeGraph, NameIndex]:
    """Return the triples between entities of the only source, and the names of its entities."""
    (graph,) = inputs.graphs
    if not len(graph.triples):
        raise SourceError(graph.name, "it has no triple between two entities to learn from")
    return graph.select_facts(), build_name_index(
        [graph],
        [EntityNames(graph, collect_property_labels([graph]), {}, Statistics())],
        inputs.prefixes,
    )


def build_ontology(
    graphs: list[Graph], reasoner: str, different: Iterable[IriPair] = ()
) -> Ontology:
    """Pool the axioms of `graphs`. The pairs in `different` count as `owl:differentFrom`."""
    inferred = [classify_with_hermit(graphs)] if reasoner == "hermit" else []
    axioms = read_axioms(graphs + inferred)
    axioms.different.update(map(frozenset, different))
    return Ontology(axioms)


def collect_decisions(reviews: Iterable[LinkSet]) -> ReviewDecisions:
    """A later review overrides an earlier one. Within one review, a rejection wins."""
    decisions: ReviewDecisions = {}
    for review in reviews:
        if not (review.same or review.different or review.notes):
            raise SourceError(review.name, "no decisions in it: it accepts and rejects no link")
        for pair in review.notes.withdrawn if review.notes else ():
            decisions.pop(pair, None)
        decisions |= {sort_pair(*pair): True for pair in review.same}
        decisions |= {sort_pair(*pair): False for pair in review.different}
    return decisions


def collect_links(link_sets: Iterable[LinkSet], prefixes: dict[str, str]) -> list[IriPair]:
    """Return the identity links with their CURIEs expanded. Each set must have at least one."""
    links = []
    for link_set in link_sets:
        if not link_set.same:
            raise SourceError(link_set.name, _NO_ANCHORS_MESSAGE)
        links += link_set.expand_curies(prefixes).same
    return links


def create_input_record(source: Graph | LinkSet) -> InputRecord:
    diagnostics = list(map(str, source.diagnostics))
    return InputRecord(source.name, source.path, source.sha256, len(source), notes=diagnostics)


def _is_regular_file(source: SourceDescriptor) -> bool:
    return bool(source.path and source.path.is_file())


def _read_graph_task(
    source: SourceDescriptor, options: ReadOptions, on_progress: ProgressCallback
) -> Graph:
    graph = read_graph(
        source, strict=options.strict, accepts_links=options.accepts_links, on_progress=on_progress
    )
    release_free_memory()
    return graph
