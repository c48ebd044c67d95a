"""A result that is open for linking new records, which `link` and `serve` share."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from kgweave.errors import SourceError
from kgweave.integration.new_entities import SourceEncoder, attract_linked
from kgweave.matching.incremental.corpus import Corpus
from kgweave.matching.incremental.fitted_matcher import FittedMatcher
from kgweave.matching.incremental.known_pairs import KnownPairs
from kgweave.matching.incremental.new_records import RecordMatches, match_records
from kgweave.matching.incremental.source_index import SourceIndex
from kgweave.matching.incremental.vocabulary import MENTION_PREFIX, SourceVocabulary
from kgweave.matching.settings import MatcherSettings
from kgweave.ontology.reasoner import Ontology
from kgweave.preprocessing.sentence_encoder import SentenceEncoder
from kgweave.rdf.graph import Graph
from kgweave.records.alignment import AlignmentArtifact
from kgweave.records.cluster_table import ClusterMember
from kgweave.records.embeddings import Embeddings
from kgweave.records.link_table import Link
from kgweave.runtime.progress import ignore_progress
from kgweave.utils.arrays import FloatArray
from kgweave.utils.components import find_components


class RecordLinker:
    """Threads may share it.

    Attributes:
        result: A copy of the result, so that a cache of linkers can hold the original weakly.
        get_vocabulary: Takes the index of a source.
    """

    def __init__(self, result: AlignmentArtifact, name: str) -> None:
        """Raise `SourceError` if `result`, which messages call `name`, has no stored model."""
        if result.matcher is None or result.trace is None:
            raise SourceError(
                name,
                "it has no stored model, because an earlier version of kgweave wrote it or files "
                f"were removed from it; run {result.run.command} again",
            )
        self.result, self.trace = replace(result), result.trace
        self.matcher = matcher = FittedMatcher(result.matcher)
        self.corpus = Corpus(
            sources=list(map(SourceIndex, self.trace.snapshots, matcher.indexes)),
            known={p: KnownPairs.from_trace(t) for p, t in self.trace.source_pairs.items()},
            matcher=matcher,
            ontology=Ontology(self.trace.axioms | matcher.individual_axioms),
            decisions=self.trace.decisions,
            threshold=self.trace.threshold or 0.5,
            cardinality=result.run.settings.get("cardinality", "auto"),
            settings=MatcherSettings(),
        )
        self.get_vocabulary = cache(
            lambda source: SourceVocabulary(self.trace.snapshots[source], self.result.names)
        )
        model = result.model
        self._encoders = (
            [SourceEncoder(model, s, matcher.vector_statistics) for s in range(len(model.sources))]
            if model
            else []
        )

    def match_records(self, source: int, triples: Graph, threshold: float) -> RecordMatches:
        encode_names = self._encode_names if self.result.run.settings["text_model"] else None
        return match_records(self.corpus, source, triples, threshold, encode_names)

    def build_links(self, matches: RecordMatches) -> list[Link]:
        settings = self.result.run.settings
        links = matches.build_links(settings["predicate"], settings["language"])
        return [
            link for link in links if not any(iri.startswith(MENTION_PREFIX) for iri in link[:3])
        ]

    def encode_records(
        self, source: int, matches: RecordMatches, links: Sequence[Link]
    ) -> Embeddings | None:
        """Return the vectors of the records, if the result has a space."""
        if not (self._encoders and (stored := self.result.embeddings)):
            return None
        profiles = matches.local_scores.problem.profiles[source]
        records = matches.list_records(source)
        latent = (
            self._encoders[source]
            .encode_entities(profiles, np.array(list(records.values()), int))
            .latent
        )
        membership = np.zeros((len(records), len(self._encoders)), dtype=bool)
        membership[:, source] = True
        pairs = [(link.subject, link.object) for link in links]
        return attract_linked(
            Embeddings(list(records), latent, membership),
            np.ones(len(records), bool),
            pairs,
            stored,
        )

    def assign_clusters(
        self, source: int, iris: Sequence[str], links: Sequence[Link]
    ) -> list[ClusterMember]:
        """Give each record the lowest cluster ID of its counterparts, or else an unused one."""
        name, next_id, members = self.trace.snapshots[source].name, self.result.next_cluster, []
        records, table = set(iris), self.result.cluster_table
        pairs = [
            (link.subject, link.object)
            for link in links
            if link.confidence >= self.corpus.threshold
        ]
        for component in sorted(map(sorted, find_components(pairs, iris))):
            ids = [table.find_cluster(iri) for iri in component if iri not in records]
            cluster = min(ids, default=next_id)
            next_id += not ids
            members += [ClusterMember(iri, name, cluster) for iri in component if iri in records]
        return sorted(members, key=lambda member: member.cluster)

    @cached_property
    def _sentence_encoder(self) -> SentenceEncoder:
        return SentenceEncoder(self.result.run.settings["text_model"])

    def _encode_names(self, source: int, names: list[str]) -> FloatArray:
        means = [self.matcher.name_means[source]]
        return self._sentence_encoder.encode([names], ignore_progress, means)[0].vectors
