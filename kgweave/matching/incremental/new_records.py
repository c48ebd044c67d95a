"""Link records that a result has not seen."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kgweave.matching.incremental.corpus import Corpus
from kgweave.matching.incremental.fitted_matcher import is_keyed
from kgweave.matching.incremental.known_pairs import select_evidence
from kgweave.matching.incremental.local_job import LocalScores, match_seekers
from kgweave.matching.incremental.search_index import Postings, Terms, list_terms
from kgweave.matching.incremental.subgraphs import NewRecords
from kgweave.matching.incremental.vocabulary import MENTION_PREFIX
from kgweave.matching.links import build_new_links, select_links
from kgweave.matching.scores import LinkScores
from kgweave.matching.source_pairs import SourcePair
from kgweave.matching.state import EXCLUDED
from kgweave.matching.tasks import get_linkable_kinds
from kgweave.ontology.entity_kinds import EntityKind
from kgweave.ontology.graph_builder import build_knowledge_graph
from kgweave.preprocessing.auxiliary_nodes import mark_described
from kgweave.preprocessing.profiles import EntityProfiles, build_profiles
from kgweave.rdf.graph import Graph
from kgweave.rdf.vocabulary import IDENTITY
from kgweave.records.link_table import Link
from kgweave.records.pairs import NO_PAIRS, Links, Pairs
from kgweave.utils.arrays import BoolArray, FloatArray, sort_unique
from kgweave.utils.hashing import hash_texts

NameEncoder = Callable[[int, list[str]], FloatArray]
"""Returns the sentence embeddings of some names of the source with this index."""

_MIN_DOUBTFUL_CONFIDENCE = 0.05


class RecordMatches(NamedTuple):
    confidences: list[tuple[LocalScores, Links]]
    """The linked pairs that have a record, with the subgraphs to which their IDs belong."""
    local_scores: LocalScores
    """Of all records. Unless the run was one-to-one, each is scored by itself."""
    replaced_count: int

    def list_records(self, source: int) -> dict[str, int]:
        """Return by IRI the entity ID in the subgraph of each new or replaced entity."""
        graph = self.local_scores.problem.graphs[source]
        is_seeker = self.local_scores.is_seeker[source]
        return {
            iri: entity
            for entity in np.flatnonzero(is_seeker & graph.is_public).tolist()
            for iri in graph.get_iris(entity)
            if not iri.startswith(MENTION_PREFIX)
        }

    def build_links(self, predicate: str | None, language: str) -> list[Link]:
        return sorted(
            link
            for scores, confidences in self.confidences
            for link in build_new_links(scores.problem, confidences, predicate, language).to_links()
        )


def match_records(
    corpus: Corpus, source: int, triples: Graph, threshold: float, encode_names: NameEncoder | None
) -> RecordMatches:
    """Match the entities that `triples` adds to `source`, or whose values it replaces.

    A record whose best candidates agree with it in everything is linked, even if they have a
    counterpart already. Any other record competes with the entities of its source, as in `align`.
    """
    records, profiles = _prepare_records(corpus, source, triples, encode_names)
    is_seeker = records.entity_ids >= len(corpus.sources[source])
    is_seeker |= np.isin(records.entity_ids, records.replaced)
    is_seeker &= get_linkable_kinds(profiles)[: len(is_seeker)] != EXCLUDED
    is_seeker &= ((records.graph.kinds == EntityKind.INDIVIDUAL) | mark_described(records.graph))[
        : len(is_seeker)
    ]
    seekers = [NO_PAIRS.left] * len(corpus.sources)
    seekers[source] = sort_unique(records.entity_ids[is_seeker])
    candidates = _search_candidates(corpus, records, profiles, is_seeker)
    is_independent = len(corpus.sources) > 1 and corpus.cardinality != "one-to-one"
    scores = match_seekers(corpus, seekers, candidates, records, is_independent=is_independent)
    is_settled, confidences = scores.is_seeker[source].copy(), []
    if is_independent and corpus.cardinality == "auto":
        is_settled &= ~(is_doubtful := _mark_doubtful(scores, source))
        if is_doubtful.any():
            seekers[source] = scores.entity_ids[source][np.flatnonzero(is_doubtful)]
            candidates = {
                k: p.take(np.isin(p.left, seekers[source])) for k, p in candidates.items()
            }
            competing = match_seekers(corpus, seekers, candidates, records)
            links = _select_links(corpus, competing, source, competing.is_seeker[source], threshold)
            confidences.append((competing, links))
    if is_settled.any():
        settled = _isolate_source(scores, source, is_settled) if is_independent else scores
        confidences.append((scores, _select_links(corpus, settled, source, is_settled, threshold)))
    return RecordMatches(confidences, scores, len(records.replaced))


def _prepare_records(
    corpus: Corpus, source: int, triples: Graph, encode_names: NameEncoder | None
) -> tuple[NewRecords, EntityProfiles]:
    """Also return the profiles of the records alone."""
    matcher, index = corpus.matcher, corpus.sources[source]
    if (blank_nodes := triples.find_prefix_range("_:")).start < blank_nodes.stop:
        triples = triples.relabel_blank_nodes(len(index))
    graph = build_knowledge_graph(triples, corpus.ontology)
    graph = graph.drop_properties(matcher.spec.ignored_properties)
    entity_ids = index.find_entities(graph.entity_keys[: graph.local_entity_count])
    is_new = entity_ids < 0
    described = sort_unique(graph.attributes[:, 0])
    described = described[~is_new[described] & (graph.kinds[described] != EntityKind.PROPERTY)]
    replaced = entity_ids[described]
    entity_ids[is_new] = len(index) + np.arange(is_new.sum())
    (profiles,) = build_profiles([graph], matcher.spec, [matcher.sources[source]])
    list_names = profiles.entity_names.list_primary_names
    records = NewRecords(
        source=source,
        graph=graph,
        entity_ids=entity_ids,
        replaced=replaced,
        stated_links=triples.get_iri_pairs(*IDENTITY),
        name_embeddings=encode_names(source, list_names()) if encode_names else None,
    )
    return records, profiles


def _search_candidates(
    corpus: Corpus, records: NewRecords, profiles: EntityProfiles, is_seeker: BoolArray
) -> dict[SourcePair, Pairs]:
    source, entity_ids, graph = records.source, records.entity_ids, records.graph
    all_terms = list_terms(profiles, is_keyed=is_keyed(corpus.matcher.source_pairs))
    terms = [kind_terms.select_entities(is_seeker) for kind_terms in all_terms]
    seekers, neighbors = terms[-1]
    queries = [*terms[:-1], Terms(seekers, entity_ids[neighbors])]
    same_iris, candidates = _list_same_iris(corpus, records, is_seeker), {}
    for target in corpus.list_targets(source):
        index, top_k = corpus.sources[target], corpus.settings.text_candidates
        # A neighbor that is new to its source may have its IRI in the target.
        shared = Terms(seekers, index.find_entities(graph.entity_keys[neighbors]))
        stated = Pairs(same_iris.entities, index.find_entities(same_iris.keys))
        groups = [
            corpus.search_candidates(source, target, queries, records.name_embeddings),
            index.postings[-1].search(shared, top_k),
            stated.take(stated.right >= 0),
        ]
        if source == target and is_seeker.sum() > 1:  # the records may duplicate each other
            results = (Postings.from_terms(t, len(graph)).search(t, top_k + 1) for t in terms)
            groups += (Pairs(left, entity_ids[right]) for left, right in results)
        left, right = Pairs.concatenate(*groups)
        candidates[source, target] = Pairs(entity_ids[left], right)
    return candidates


def _list_same_iris(corpus: Corpus, records: NewRecords, is_seeker: BoolArray) -> Terms:
    """Return the hash of each seeker's IRI, and of those that stated links make the same."""
    graph, seekers = records.graph, np.flatnonzero(is_seeker)
    rows = [(entity, graph.entities[entity]) for entity in seekers.tolist()]
    for link in records.stated_links:
        for iri, other in (link, link[::-1]):
            if iri in graph.entity_ids and is_seeker[graph.entity_ids[iri]]:
                rows.append((graph.entity_ids[iri], other))
    rows += [
        (entity, other)
        for entity, iri in rows
        for link in corpus.list_stated_links([iri])
        for other in link
    ]
    return Terms(np.array([e for e, _ in rows], np.int64), hash_texts(iri for _, iri in rows))


def _mark_doubtful(scores: LocalScores, source: int) -> BoolArray:
    """Mark the seekers with a plausible candidate that differs from them, those that share such a
    candidate, and their neighbors.
    """
    is_doubtful, plausible = np.zeros_like(scores.is_seeker[source]), []
    for (first, _), rescorer in scores.rescorers.items():
        pairs = rescorer.scores.pairs if first == source else rescorer.scores.pairs.flipped
        is_plausible = rescorer.scores.confidence > _MIN_DOUBTFUL_CONFIDENCE
        is_doubtful[pairs.left[is_plausible & ~rescorer.mark_consistent()]] = True
        plausible.append(pairs.take(is_plausible))
    for seekers, targets in plausible:
        is_doubtful[seekers[np.isin(targets, targets[is_doubtful[seekers]])]] = True
    edges = scores.problem.profiles[source].graph.edges[:, ::2]
    is_doubtful[edges[is_doubtful[edges].any(axis=1)]] = True
    return is_doubtful & scores.is_seeker[source]


def _isolate_source(scores: LocalScores, source: int, is_kept: BoolArray) -> LocalScores:
    """Keep only the pairs of `source` with a flagged entity, and let those share a cluster."""
    known, new_scores = (
        {
            pair: rows.take(is_kept[rows.pairs[pair.index(source)]]) if source in pair else rows
            for pair, rows in group.items()
        }
        for group in (scores.known, scores.scores)
    )
    groups = list(scores.duplicate_groups)
    groups[source] = np.zeros_like(groups[source])
    return replace(scores, known=known, scores=new_scores, duplicate_groups=groups)


def _select_links(
    corpus: Corpus, scores: LocalScores, source: int, is_record: BoolArray, threshold: float
) -> Links:
    labels = scores.cluster_labels
    scored_pairs = {
        pair: select_evidence(
            known, scores.scores.get(pair), [labels[s] for s in pair], corpus.threshold
        )
        for pair, known in scores.known.items()
    }
    link_scores = LinkScores(
        problem=scores.problem, scored_pairs=scored_pairs, duplicate_groups=scores.duplicate_groups
    )
    links = select_links(link_scores.drop_unselected(), threshold)
    return {
        pair: scored.take(
            np.any(
                [is_record[e] for s, e in zip(pair, scored.pairs, strict=True) if s == source],
                axis=0,
            )
        )
        for pair, scored in links.items()
        if source in pair
    }
