"""The sources and the scored pairs of a result, among which changed records seek counterparts."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kgweave.matching.blocking.search import search_dense
from kgweave.matching.incremental.fitted_matcher import FittedMatcher
from kgweave.matching.incremental.known_pairs import KnownPairs, label_known_clusters
from kgweave.matching.incremental.search_index import Terms
from kgweave.matching.incremental.source_index import SourceIndex
from kgweave.matching.settings import MatcherSettings
from kgweave.matching.source_pairs import SourcePair
from kgweave.ontology.reasoner import Ontology
from kgweave.rdf.iris import IriPair, canonicalize_iri
from kgweave.records.decisions import ReviewDecisions
from kgweave.records.pairs import NO_PAIRS, Pairs
from kgweave.utils.arrays import FloatArray, IntArray, expand_ranges, find_ranges

_MAX_PARTNERS = 100


@dataclass(frozen=True, eq=False, kw_only=True)
class Corpus:
    sources: Sequence[SourceIndex]
    known: Mapping[SourcePair, KnownPairs]
    """Sorted, for each item of `list_source_pairs`."""
    matcher: FittedMatcher
    ontology: Ontology
    decisions: ReviewDecisions
    threshold: float
    """The confidence from which the pairs of `known` were linked."""
    cardinality: str
    settings: MatcherSettings

    @cached_property
    def cluster_labels(self) -> list[IntArray]:
        return label_known_clusters(self.known, list(map(len, self.sources)))

    def list_targets(self, source: int) -> list[int]:
        """Return the sources that have a model with `source`."""
        return [sum(pair) - source for pair in self.matcher.source_pairs if source in pair]

    def find_partners(
        self, source: int, target: int, entities: IntArray, min_confidence: float, top_k: int = 0
    ) -> Pairs:
        """Pair each of `entities` with its links in `target`, and with its other pairs that reach
        `min_confidence` or are among its `top_k` best. The left item is an index into `entities`.
        """
        if (source, target) not in self._arcs or not len(entities):
            return NO_PAIRS
        owners, partners, priorities = self._arcs[source, target]
        starts = owners.searchsorted(entities)
        stops = np.minimum(owners.searchsorted(entities, "right"), starts + _MAX_PARTNERS)
        rows, arcs = expand_ranges(starts, stops)
        mask = (priorities[arcs] >= min_confidence) | (arcs - starts[rows] < top_k)
        return Pairs(rows[mask], partners[arcs[mask]])

    def select_known(self, source_pair: SourcePair, left_entities: IntArray) -> KnownPairs:
        known = self.known[source_pair]
        return known.take(find_ranges(known.pairs.left, left_entities)[1])

    def search_candidates(
        self, source: int, target: int, terms: Sequence[Terms], names: FloatArray | None
    ) -> Pairs:
        """Pair the entities of `terms` with entities of `target`.

        The keys of the neighbors are entity IDs of `source`. `names` has the sentence embedding of
        each entity ID in `terms`, if the run has them.
        """
        settings, index = self.settings, self.sources[target]
        *text_terms, (seekers, neighbors) = terms
        images = self.find_partners(source, target, neighbors, settings.min_evidence_probability)
        neighbor_terms = [Terms(seekers[images.left], images.right)]
        neighbor_terms.append(Terms(seekers, self.find_same_iris(source, target, neighbors)))
        queries = [*text_terms, Terms.concatenate(neighbor_terms)]
        top_k = settings.text_candidates + (source == target)
        results = [p.search(q, top_k) for p, q in zip(index.postings, queries, strict=True)]
        if names is not None and (targets := index.name_embeddings) is not None:
            rows = np.unique(text_terms[0].entities)
            top_k = settings.vector_candidates
            results.append(search_dense(names, targets, rows, np.arange(len(index)), top_k))
        return Pairs.concatenate(*results)

    def find_same_iris(self, source: int, target: int, entities: IntArray) -> IntArray:
        """Return the ID that each of `entities`, which may be new, has in `target`, or -1."""
        index = self.sources[source]
        is_stored = entities < len(index)
        ids = self.sources[target].find_entities(index.entity_keys[entities * is_stored])
        return np.where(is_stored, ids, -1)

    def list_stated_links(self, iris: Iterable[str]) -> list[IriPair]:
        """Return the identity links of the sources that have one of `iris`."""
        if not self._stated_links:
            return []
        groups = (self._stated_links.get(canonicalize_iri(iri), []) for iri in iris)
        return list(dict.fromkeys(link for group in groups for link in group[:_MAX_PARTNERS]))

    @cached_property
    def _stated_links(self) -> dict[str, list[IriPair]]:
        links_by_iri = defaultdict(list)
        for link in (link for index in self.sources for link in index.list_identity_links()):
            for iri in link:
                links_by_iri[canonicalize_iri(iri)].append(link)
        return dict(links_by_iri)

    @cached_property
    def _arcs(self) -> dict[SourcePair, tuple[IntArray, IntArray, FloatArray]]:
        """For both directions: the sorted entities, their partners, and falling priorities."""
        arcs = {}
        for (first, second), (pairs, _, confidence, is_link) in self.known.items():
            priorities = np.where(is_link, 1 + confidence, confidence.clip(0, 0.999))
            directions = {(first, second): pairs, (second, first): pairs.flipped}
            if first == second:
                directions[first, first] = Pairs.concatenate(pairs, pairs.flipped)
                priorities = np.tile(priorities, 2)
            for key, (owners, partners) in directions.items():
                order = np.argsort(owners - priorities / 4)
                arcs[key] = owners[order], partners[order], priorities[order].astype(np.float32)
        return arcs
