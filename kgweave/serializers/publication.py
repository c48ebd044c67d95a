"""The triples that `publish` writes into a graph."""

from collections.abc import Iterator, Sequence
from itertools import chain

import pyoxigraph as ox
from xxhash import xxh3_128_intdigest

from kgweave.records.alignment import AlignmentArtifact
from kgweave.records.embeddings import Embeddings
from kgweave.records.lookups import PredictedFact
from kgweave.serializers.links import reify_links
from kgweave.serializers.predictions import reify_predictions
from kgweave.serializers.vectors import build_space_metadata

TRIPLES_PER_STATEMENT = 8


def format_publication(
    alignment: AlignmentArtifact, embeddings: Embeddings | None, facts: Sequence[PredictedFact]
) -> Iterator[bytes]:
    """Yield distinct N-Triples lines without blank nodes, so that a store counts as many."""
    triples = chain(
        reify_links(alignment),
        reify_predictions(facts, lambda label: ox.NamedNode(f"urn:kgweave:{label}")),
        build_space_metadata(embeddings.vectors, alignment.run) if embeddings else (),
    )
    seen = set()
    for triple in triples:
        line = f"{triple} .\n".encode()
        if (digest := xxh3_128_intdigest(line)) not in seen:
            seen.add(digest)
            yield line
    for block in embeddings.format_triples() if embeddings else ():
        yield from block.splitlines(keepends=True)
