"""Keep the default bases of a run's inputs apart, and resolve references between its files."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import combinations, count
from pathlib import Path
from urllib.parse import quote, unquote

from kgweave.errors import SourceError
from kgweave.rdf.graph import Graph
from kgweave.rdf.iris import DEFAULT_BASE_SCHEME, format_default_base, resolve_reference
from kgweave.sources.descriptor import SourceDescriptor


def assign_default_bases(
    sources: Sequence[SourceDescriptor], reserved: Collection[str] = ()
) -> list[SourceDescriptor]:
    """Give each source a default base that no other has, whatever their order."""
    distinct = {source.key: source for source in sources}
    candidates = {key: list(map(format_default_base, s.labels)) for key, s in distinct.items()}
    usage = Counter(base for bases in candidates.values() for base in set(bases))
    usage.update(reserved)
    assigned = {}
    for key, source in sorted(distinct.items(), key=lambda item: str(item[0])):
        base = source.assigned_base or next((b for b in candidates[key] if usage[b] == 1), None)
        if base is None:
            numbered = (format_default_base(f"{source.labels[0]}-{n}") for n in count(1))
            base = next(candidate for candidate in numbered if not usage[candidate])
            usage[base] += 1
        assigned[key] = base
    return [replace(source, assigned_base=assigned[source.key]) for source in sources]


def resolve_file_references(graph: Graph, inputs: Sequence[Graph]) -> Graph:
    """Give a reference such as `<other.ttl#a>` the IRI that `<#a>` has in that one of `inputs`."""
    if not (graph.path and graph.base.startswith(DEFAULT_BASE_SCHEME)) or graph.columns:
        return graph
    relative_iris = graph.terms[graph.find_prefix_range(graph.base)]
    directory = graph.path if Path(graph.path).is_dir() else Path(graph.path).parent
    replacements = {}
    for target in inputs:
        if not (relative_iris and target.path and target.path != directory):
            continue
        if Path(target.path).anchor != Path(graph.path).anchor:  # another drive
            continue
        reference = quote(Path(os.path.relpath(target.path, directory)).as_posix())
        prefix = unquote(resolve_reference(graph.base, reference))
        for iri in relative_iris:
            document, separator, fragment = iri.partition("#")
            if unquote(document) == prefix:
                replacements[iri] = target.base.partition("#")[0] + separator + fragment
            elif iri.startswith(f"{prefix}/") and Path(target.path).is_dir():
                replacements[iri] = target.base + iri[len(prefix) + 1 :]
    return graph.rename_terms(lambda term: replacements.get(term, term)) if replacements else graph


def check_table_bases(sources: Sequence[Graph]) -> None:
    """Raise `SourceError` if equal IDs of two tables give one IRI, which would be an anchor."""
    for left, right in combinations([graph for graph in sources if graph.columns], 2):
        if left.base == right.base:
            left_iris, right_iris = (g.terms[g.find_prefix_range(g.base)] for g in (left, right))
            if shared_iris := set(left_iris).intersection(right_iris).difference(left.columns):
                raise SourceError(
                    right.name,
                    f"this table and {left.name} have the same base, so a row of each would be "
                    f"<{min(shared_iris)}>. Give each its own with --base N=IRI",
                )
