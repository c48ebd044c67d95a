"""Resolve `owl:imports` from local files, without network access."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from kgweave.rdf.diagnostics import Diagnostics
from kgweave.rdf.graph import Graph
from kgweave.rdf.iris import DEFAULT_BASE_SCHEME, get_local_name
from kgweave.rdf.vocabulary import OWL
from kgweave.sources.base_reader import log_diagnostics
from kgweave.sources.directories import walk_directory
from kgweave.sources.parsers.syntax import NotRdfError, has_rdf_extension
from kgweave.sources.reader import read_graph
from kgweave.sources.streams import check_exists


def resolve_imports(
    graphs: list[Graph], search_paths: list[str], *, strict: bool
) -> tuple[list[Graph], list[Graph]]:
    """Find the transitive imports of `graphs` in the files and directories `search_paths`.

    The files are read only if some import is not among `graphs`.

    Returns:
        `graphs` and the imported graphs, each with a diagnostic for its unresolved imports.
    """
    for path in search_paths:
        check_exists(path)
    all_graphs = list(graphs)
    loaded_iris = {iri for graph in graphs for iri in _get_ontology_iris(graph)}
    catalog: dict[str, Graph] | None = None
    for index, graph in enumerate(all_graphs):  # the list is also the queue
        unresolved = Diagnostics()
        for _, target in graph.get_iri_pairs(OWL + "imports"):
            if _normalize_iri(target) in loaded_iris:
                continue
            if catalog is None:
                catalog = {
                    iri: candidate
                    for candidate in _read_search_paths(search_paths, strict=strict)
                    for iri in _get_ontology_iris(candidate)
                }
            if imported := catalog.get(_normalize_iri(target)):
                all_graphs.append(imported)
                loaded_iris |= _get_ontology_iris(imported)
            else:
                unresolved.add("import", f"<{target}>")
        if diagnostics := unresolved.to_list():
            log_diagnostics(graph.name, diagnostics)
            all_graphs[index] = replace(graph, diagnostics=graph.diagnostics + diagnostics)
    return all_graphs[: len(graphs)], all_graphs[len(graphs) :]


def _read_search_paths(search_paths: Iterable[str], *, strict: bool) -> Iterator[Graph]:
    for search_path in map(Path, search_paths):
        if not search_path.is_dir():
            yield read_graph(search_path, strict=strict)
            continue
        for path in walk_directory(search_path):
            if has_rdf_extension(path.name):
                with suppress(NotRdfError):
                    yield read_graph(path, strict=strict)


def _get_ontology_iris(graph: Graph) -> set[str]:
    """Return the normalized IRIs by which `graph` can be imported."""
    ontology_iris = graph.get_instances(OWL + "Ontology")
    version_iris = [iri for _, iri in graph.get_iri_pairs(OWL + "versionIRI")]
    path = Path(graph.path)
    file_iris = (
        [path.as_uri(), graph.base + quote(path.name, errors="replace")] if graph.path else []
    )
    return set(map(_normalize_iri, ontology_iris + version_iris + file_iris))


def _normalize_iri(iri: str) -> str:
    """A relative IRI, which has a default base, is known by its file name."""
    return get_local_name(iri) if iri.startswith(DEFAULT_BASE_SCHEME) else iri.rstrip("#/")
