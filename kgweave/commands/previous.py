"""The previous result of `align` or `dedupe`: what a run takes from it, and how the two differ."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kgweave.commands.load import open_link_result
from kgweave.errors import UsageError
from kgweave.matching.incremental.cluster_ids import carry_cluster_ids
from kgweave.matching.incremental.entity_changes import (
    MAX_CHANGED_FRACTION,
    EntityChanges,
    describe_drift,
)
from kgweave.matching.incremental.fitted_matcher import FittedMatcher
from kgweave.ontology.entity_kinds import EntityKind
from kgweave.preprocessing.inputs import InputDescriptors
from kgweave.preprocessing.profiles import EntityProfiles
from kgweave.rdf.iris import DEFAULT_BASE_SCHEME
from kgweave.rdf.vocabulary import DIFFERENT_FROM, SAME_AS
from kgweave.records.alignment import AlignmentArtifact
from kgweave.records.changes import Changes, Update
from kgweave.records.decisions import ReviewDecisions
from kgweave.records.trace import SourceSnapshot
from kgweave.results.alignment import Alignment
from kgweave.serializers.links import list_link_triples
from kgweave.sources.descriptor import SourceDescriptor

_MODEL_SETTINGS = ("text_model", "cardinality", "model", "embedding", "integration")
"""The stored settings with which a model stays valid only if they are the same."""


@dataclass(frozen=True, eq=False)
class PreviousRun:
    result: AlignmentArtifact
    matcher: FittedMatcher | None
    """None if the result has none that fits these sources."""
    refit_reason: str | None
    changes: Sequence[EntityChanges] = ()
    """For each source, once the sources are read and if there is a `matcher`."""

    @classmethod
    def from_arguments(
        cls, previous: Any, refit: bool, source_count: int, settings: Mapping[str, Any]
    ) -> "PreviousRun | None":
        """`settings` are those of the current run, under their stored names."""
        if previous is None:
            if refit:
                raise UsageError("refit applies only together with previous")
            return None
        command = "dedupe" if source_count == 1 else "align"
        has_vectors = not settings.get("links_only", True)
        result = open_link_result(previous, [command], name="previous", links_only=not has_vectors)
        stored = result.run.settings
        if result.matcher is None or result.trace is None:
            return cls(result, None, "the previous result has no stored model")
        if len(result.run.sources) != source_count:
            return cls(result, None, "the number of sources has changed")
        matcher = FittedMatcher(result.matcher)
        if refit:
            return cls(result, matcher, "it was requested")
        if has_vectors and result.model is None:
            return cls(result, matcher, "the previous result has no vectors")
        for key in _MODEL_SETTINGS if has_vectors else _MODEL_SETTINGS[:2]:
            if stored.get(key) != settings.get(key):
                return cls(result, matcher, f"the setting {key} has changed")
        return cls(result, matcher, None)

    def adapt_descriptors(self, descriptors: InputDescriptors) -> InputDescriptors:
        """Add the earlier decisions, and keep the IRIs of a file whose name changes each night."""
        sources, records = list(descriptors.sources), self.result.run.sources
        names, previous_names = ([source.name for source in group] for group in (sources, records))
        if names != previous_names and sorted(names) == sorted(previous_names):
            raise UsageError(
                f"with previous, the sources must keep their order: {', '.join(previous_names)}"
            )
        for index, record in enumerate(records if len(records) == len(sources) else ()):
            if record.base.startswith(DEFAULT_BASE_SCHEME):
                sources[index] = replace(sources[index], assigned_base=record.base)
        trace = self.result.trace
        decisions = trace.decisions if trace else dict.fromkeys(self.result.accepted_links, True)
        triples = [
            (a, SAME_AS if is_same else DIFFERENT_FROM, b) for (a, b), is_same in decisions.items()
        ]
        carried = [SourceDescriptor("the previous decisions", triples)] if triples else []
        return replace(descriptors, sources=sources, decisions=[*carried, *descriptors.decisions])

    def check_decisions(self, decisions: ReviewDecisions) -> "PreviousRun":
        """Add a `refit_reason` if a decision on a class or a property is not among `decisions`.

        The evidence for such a term is in all its uses, which an update does not visit.
        """
        trace = self.result.trace
        if self.refit_reason or trace is None:
            return self
        iris = (iri for pair in trace.decisions.keys() - decisions.keys() for iri in pair)
        kinds = (trace.get_kind(ref) for iri in iris for ref in trace.find_entity_refs(iri))
        if all(kind == EntityKind.INDIVIDUAL for kind in kinds):
            return self
        return replace(self, refit_reason="a decision on a class or a property was withdrawn")

    def compare_sources(
        self, profiles: Sequence[EntityProfiles], snapshots: Sequence[SourceSnapshot]
    ) -> "PreviousRun":
        """Return a copy with `changes`, and with a `refit_reason` if they are too many."""
        if self.matcher is None or self.result.trace is None:
            return self
        previous_sources = self.matcher.indexes, self.result.trace.snapshots
        changes = list(map(EntityChanges.from_sources, *previous_sources, profiles, snapshots))
        reasons = [
            f"more than {MAX_CHANGED_FRACTION:.0%} of {snapshot.name} is new or changed"
            for source, snapshot in zip(changes, snapshots, strict=True)
            if source.is_changed[snapshot.is_public].mean() > MAX_CHANGED_FRACTION
        ]
        return replace(
            self, changes=changes, refit_reason=self.refit_reason or next(iter(reasons), None)
        )

    def describe_changes(self, result: Alignment) -> Alignment:
        """Return `result` with the lasting cluster IDs, and with what has changed."""
        previous_result, trace, drift = self.result, result.trace, None
        assert trace is not None
        if self.matcher and not self.refit_reason:
            drift = describe_drift(self.changes, trace.snapshots, self.matcher.properties)
        changed_iris = {
            iri
            for source, snapshot in zip(self.changes, trace.snapshots, strict=False)
            for iri in snapshot.graph.terms.take(
                snapshot.term_ids[np.flatnonzero(source.is_changed & snapshot.is_public)]
            )
        }
        clusters, cluster_changes, next_cluster = carry_cluster_ids(
            result.clusters, previous_result.clusters, changed_iris, previous_result.next_cluster
        )
        triples, previous_triples = (
            set(list_link_triples(side)) for side in (result, previous_result)
        )
        update = Update(
            previous_started=previous_result.run.started,
            entities=[source.counts for source in self.changes],
            refit_reason=self.refit_reason,
            drift=drift,
            next_cluster=next_cluster,
        )
        return replace(
            result,
            run=replace(result.run, update=update),
            stored_clusters=clusters,
            changes=Changes(
                sorted(triples - previous_triples),
                sorted(previous_triples - triples),
                cluster_changes,
            ),
        )
