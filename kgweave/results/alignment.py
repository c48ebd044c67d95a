"""The result of `align` and `dedupe`."""

from typing import TYPE_CHECKING

from kgweave.records.alignment import AlignmentArtifact
from kgweave.records.link_table import Link
from kgweave.records.pairs import EntityRef
from kgweave.results.base import PublicResult
from kgweave.review.queue import build_review_queue
from kgweave.serializers.links import format_link_triples
from kgweave.serializers.summaries import summarize_alignment
from kgweave.storage.alignment import write_alignment
from kgweave.utils.files import FilePath

if TYPE_CHECKING:
    import pandas
    import rdflib


class Alignment(AlignmentArtifact, PublicResult):
    """The links between graphs or within one, their clusters, and any embeddings."""

    def __repr__(self) -> str:
        return f"<Alignment: {len(self.link_table)} links, {len(self.embeddings or ())} vectors>"

    def to_rdflib(self) -> "rdflib.Graph":
        """Return a graph with one triple per link."""
        from kgweave.rdf.rdflib_adapter import convert_to_rdflib

        return convert_to_rdflib(format_link_triples(self.links))

    def to_pandas(self) -> "pandas.DataFrame":
        """Return a data frame with one row per link."""
        import pandas

        return pandas.DataFrame(self.links, columns=Link._fields)

    def doubtful(self, top: int = 100) -> list[tuple[str, str, float]]:
        """Return the two IRIs and the confidence of the first `top` pairs of the review queue."""
        if (trace := self.trace) is None:
            return []
        queue = build_review_queue(trace)
        rows = zip(queue.sources[:top], queue.entities, queue.confidence, strict=False)
        return [
            (
                trace.get_iri(EntityRef(first, left)),
                trace.get_iri(EntityRef(second, right)),
                float(confidence),
            )
            for (first, second), (left, right), confidence in rows
        ]

    def summary(self) -> str:
        """Return the lines that the command prints."""
        return "\n".join(summarize_alignment(self))

    def save(self, folder: FilePath) -> None:
        """Write the result directory atomically. It may replace only an earlier result.

        Raises:
            OutputError: The directory holds other files, or cannot be written.
        """
        write_alignment(folder, self)
