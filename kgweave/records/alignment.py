"""The output of `align`, `dedupe` and `link`, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from kgweave.rdf.iris import IriPair
from kgweave.rdf.names import NameIndex
from kgweave.records.changes import Changes
from kgweave.records.cluster_table import ClusterMember, ClusterTable
from kgweave.records.completion import CompletionModel
from kgweave.records.embeddings import AlignmentModel, Embeddings
from kgweave.records.link_table import Link, LinkTable
from kgweave.records.run import AlignRun
from kgweave.records.spec import SpecDocument
from kgweave.records.trace import MatchTrace


@dataclass(frozen=True, eq=False, repr=False)
class AlignmentArtifact:
    link_table: LinkTable
    """The columns of `links`."""
    accepted_links: frozenset[IriPair]
    """The subject and object of each link that a reviewer accepted."""
    embeddings: Embeddings | None
    """None after `links_only`, as is `model`."""
    model: AlignmentModel | None
    run: AlignRun
    names: NameIndex
    why_no_links: str | None
    """An explanation for the user if `links` is empty."""
    trace: MatchTrace | None
    """None if the evidence files were removed from the result directory."""
    spec: SpecDocument | None
    """The given link specification, with what the run inferred. None before format version 3."""
    completion: CompletionModel | None = None
    """None until facts are first predicted."""
    stored_clusters: list[ClusterMember] = field(default_factory=list)
    """Stands in for the clusters of `trace` if that is None, or if their IDs were carried over."""
    matcher: Mapping[str, Any] | None = None
    """What `link` and an update need. None after `link`, and before format version 3."""
    changes: Changes | None = None
    """None unless the run had a previous result."""

    def keep_completion(self, model: CompletionModel) -> None:
        """Set `completion`, which follows from the other fields as a cached property does."""
        vars(self)["completion"] = model

    @cached_property
    def links(self) -> list[Link]:
        """The new links, sorted by IRI. Links that the inputs state are excluded."""
        return self.link_table.to_links()

    @cached_property
    def clusters(self) -> list[ClusterMember]:
        """The cluster of each IRI of each source, sorted by cluster."""
        return self.cluster_table.list_members()

    @cached_property
    def cluster_table(self) -> ClusterTable:
        if self.stored_clusters or not self.trace:
            return ClusterTable.from_members(
                self.stored_clusters, [s.name for s in self.run.sources]
            )
        return ClusterTable.from_trace(self.trace)

    @property
    def next_cluster(self) -> int:
        """The lowest cluster ID that neither this result nor an earlier one has used."""
        if self.run.update:
            return self.run.update.next_cluster
        return 1 + max(
            (int(ids.max(initial=0)) for ids in self.cluster_table.cluster_ids), default=0
        )
