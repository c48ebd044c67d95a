"""The `similar` command. It imports neither torch nor the matcher."""

from collections.abc import Mapping
from typing import Any

from kgweave.commands.arguments import DEFAULT_TOP, validate_top
from kgweave.commands.load import open_embeddings
from kgweave.embedding.neighbors import find_neighbors
from kgweave.errors import UsageError
from kgweave.results.lookups import Neighbours


def similar(
    result: Any,
    entity: str,
    *,
    top: int = DEFAULT_TOP,
    across: bool = False,
    prefixes: Mapping[str, str] | None = None,
) -> Neighbours:
    """Return the entities whose vectors have the highest cosine similarity to that of `entity`.

    Args:
        result: Any result that has vectors, or its directory.
        entity: An IRI, a CURIE or a label.
        top: The number of neighbors.
        across: Search only the sources other than that of `entity`.
        prefixes: Namespaces by prefix, in addition to those that the inputs declare.
    """
    top = validate_top(top)
    embeddings, names, run = open_embeddings(result)
    if across and len(run.sources) < 2:
        raise UsageError("across requires a result with several sources, and this has one source")
    iri = names.resolve_iri(entity, embeddings.iris, "entity", prefixes)
    neighbors = find_neighbors(
        embeddings,
        iri,
        names=names,
        source_names=[source.name for source in run.sources],
        top_k=top,
        across_sources=across,
    )
    return Neighbours(neighbors, names, iri)
