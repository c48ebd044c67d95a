"""The `inspect` command."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from kgweave.commands.arguments import AnySource
from kgweave.ontology.entity_kinds import EntityKind
from kgweave.ontology.graph_builder import build_knowledge_graph
from kgweave.ontology.violations import find_violations
from kgweave.preprocessing.inputs import (
    InputDescriptors,
    build_ontology,
    read_inputs,
)
from kgweave.preprocessing.read_options import DEFAULT_REASONER, ReadOptions
from kgweave.rdf.diagnostics import merge_diagnostics
from kgweave.rdf.names import NameIndex
from kgweave.rdf.vocabulary import IDENTITY
from kgweave.results import json_schema
from kgweave.results.inspection import Inspection
from kgweave.runtime.progress import StageCallback
from kgweave.runtime.stages import StageTracker
from kgweave.sources.descriptor import resolve_source, resolve_sources
from kgweave.utils.files import FilePath


def inspect(
    source: AnySource,
    *,
    ontology: AnySource = None,
    imports: FilePath | Iterable[FilePath] | None = None,
    strict: bool = False,
    reasoner: str = DEFAULT_REASONER,
    progress: StageCallback | None = None,
) -> Inspection:
    """Count what a source holds, and list the triples that violate its axioms.

    Args:
        source: A file, a directory, a URL, an `Endpoint`, or an object that holds triples.
        ontology: Sources of additional axioms.
        imports: Local files or directories in which to resolve `owl:imports`.
        strict: Refuse an invalid IRI or language tag instead of repairing it.
        reasoner: built-in, or hermit to classify the ontology first, which needs Java.
        progress: Receives the current stage and the completed fraction of the reading.
    """
    options = ReadOptions.from_arguments(strict=strict, imports=imports, reasoner=reasoner)
    descriptor, ontologies = resolve_source(source, "source"), resolve_sources(ontology, "ontology")
    with StageTracker({"Reading": 1}, progress).track_stage("Reading") as on_progress:
        descriptors = InputDescriptors(sources=[descriptor], ontologies=ontologies)
        parsed = read_inputs(descriptors, replace(options, accepts_links=True), on_progress)
    (triples,), closure = parsed.sources, build_ontology(parsed.graphs, options.reasoner)
    graph, axioms = build_knowledge_graph(triples, closure), closure.axioms
    kind_counts = Counter(graph.kinds[graph.is_public].tolist())
    languages = Counter[str]()
    type_counts = np.bincount(triples.literals.type_ids[triples.attributes[:, 2]]).tolist()
    for (_, language), literal_count in zip(triples.literals.types, type_counts, strict=False):
        languages[language] += literal_count
    classes = {iri for pair in axioms.subclass | axioms.disjoint for iri in pair}
    return Inspection(
        source=descriptor.name,
        triples=len(triples),
        facts=len(graph.triples),
        entities=kind_counts.total(),
        classes=kind_counts[EntityKind.CLASS],
        properties=kind_counts[EntityKind.PROPERTY],
        languages={language: count for language, count in languages.most_common() if language},
        axioms=json_schema.AXIOM_COUNTS.encode(axioms),
        anchors=len(triples.get_iri_pairs(*IDENTITY)),
        repairs=merge_diagnostics(
            d for parsed_graph in parsed.graphs for d in parsed_graph.diagnostics
        ),
        unsatisfiable=sorted(filter(closure.is_unsatisfiable, classes)),
        violations=find_violations(graph),
        names=NameIndex(prefixes=parsed.prefixes),
    )
