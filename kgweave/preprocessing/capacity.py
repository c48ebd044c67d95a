"""Refuse a job that cannot fit in memory, before the expensive stages."""

from collections.abc import Sequence

from kgweave.errors import CapacityError
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.runtime.resources import get_memory_limit

# Lower bounds, below what any benchmark needs, so that no job that would fit is refused.
_BYTES_PER_TRIPLE = 100
_BYTES_PER_ENTITY = 750
_BYTES_PER_KEYED_ENTITY = 100
_BYTES_PER_EMBEDDED_ENTITY = 600
_TORCH_BYTES = 400e6


def check_memory(graphs: Sequence[KnowledgeGraph], *, links_only: bool, is_keyed: bool) -> None:
    """Raise `CapacityError` if aligning `graphs` needs more memory than is available.

    `is_keyed` says whether matching by keys may be enough.
    """
    entity_count = sum(int(graph.is_public.sum()) for graph in graphs)
    triple_count = sum(len(graph.triples) + len(graph.attributes) for graph in graphs)
    matching_bytes = _BYTES_PER_TRIPLE * triple_count + _BYTES_PER_ENTITY * entity_count
    if is_keyed:
        matching_bytes = _BYTES_PER_KEYED_ENTITY * entity_count
    embedding_bytes = 0 if links_only else _TORCH_BYTES + _BYTES_PER_EMBEDDED_ENTITY * entity_count
    required_bytes, limit = matching_bytes + embedding_bytes, get_memory_limit()
    if required_bytes > limit:
        advice = "align parts of the sources, such as one class at a time"
        if matching_bytes <= limit:
            advice = f"use --links-only, which needs {matching_bytes / 1e9:.1f} GB or more"
        raise CapacityError(
            f"{entity_count:,} entities need at least {required_bytes / 1e9:.1f} GB of memory, and "
            f"the limit is {limit / 1e9:.1f} GB; {advice}, or give the job more memory"
        )
