"""Answer reconciliation queries by linking each as a new record."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np

from kgweave.commands.record_linker import RecordLinker
from kgweave.matching.incremental.new_records import RecordMatches
from kgweave.matching.incremental.vocabulary import LABEL, Statement
from kgweave.rdf.iris import is_iri
from kgweave.rdf.terms import STRING, Literal
from kgweave.rdf.vocabulary import TYPE
from kgweave.records.pairs import list_entity_pairs
from kgweave.runtime.resources import use_threads
from kgweave.server.catalog import Catalog, Item
from kgweave.server.messages import Query

_QUERY_PREFIX = "urn:kgweave:query:"
_UNKNOWN_PROPERTY = "urn:kgweave:query:value"
_MIN_CONFIDENCE = 1e-4


class Reconciler:
    """A query has the properties of the served source. The model compares that source with
    another, so the query becomes a record of that one, through the correspondences of the run.
    """

    def __init__(self, linker: RecordLinker, target: int) -> None:
        self._linker, self._target = linker, target
        self.catalog = Catalog(
            linker.corpus.sources[target], linker.result.names, linker.corpus.ontology
        )
        options = {source: self._map_terms(source) for source in linker.corpus.list_targets(target)}
        self._source = max(options, key=lambda source: len(options[source]))
        self._own_terms = options[self._source]
        self._threshold = linker.result.run.settings["min_confidence"] or linker.corpus.threshold

    def reconcile_queries(self, queries: Mapping[str, Query]) -> dict[str, Item]:
        """Equal queries are one record, so that they do not compete with each other."""
        records = {
            query: f"{_QUERY_PREFIX}{index}"
            for index, query in enumerate(
                dict.fromkeys(q._replace(limit=0) for q in queries.values())
            )
        }
        statements = [
            row for query, iri in records.items() for row in self._list_statements(query, iri)
        ]
        candidates: dict[str, list[tuple[float, int]]] = {}
        linked = set[tuple[str, int]]()
        if statements:
            triples = self._linker.get_vocabulary(self._source).build_graph(
                "the queries", statements
            )
            with use_threads(1):
                matches = self._linker.match_records(self._source, triples, self._threshold)
            candidates, linked = self._list_candidates(matches), set(self._list_links(matches))
        for iri, entity in linked:  # a link may follow from a key, or through a third source
            if all(entity != other for _, other in candidates.setdefault(iri, [])):
                candidates[iri].append((self._threshold, entity))
        results = {}
        for key, query in queries.items():
            iri = records[query._replace(limit=0)]
            ranked = sorted(
                (((iri, e) in linked, c, -e) for c, e in candidates.get(iri, ())), reverse=True
            )
            items = (
                self.catalog.describe_entity(-entity)
                | {"score": round(100 * confidence, 2), "match": is_linked}
                for is_linked, confidence, entity in ranked
            )
            typed = (
                i
                for i in items
                if self.catalog.has_types(i, query.types, needs_all=query.needs_all_types)
            )
            results[key] = {"result": list(islice(typed, query.limit))}
        return results

    def _map_terms(self, source: int) -> dict[str, str]:
        """Return the path or the class of `source` for those of the target that have one."""
        if source == self._target:
            return {}
        trace = self._linker.trace.source_pairs[
            min(source, self._target), max(source, self._target)
        ]
        correspondences = sorted(
            trace.candidates.correspondences, key=lambda c: c.confidence * c.support
        )
        rows = [
            (c.left, c.right) for c in correspondences if not c.is_inverse and c.confidence >= 0.5
        ]
        for left_paths, right_paths, _ in reversed(trace.candidates.fields.fields):
            if len(left_paths) == len(right_paths):
                rows += zip(left_paths, right_paths, strict=True)
        return dict(rows if self._target < source else (row[::-1] for row in rows))

    def _list_statements(self, query: Query, iri: str) -> Iterator[Statement]:
        catalog, own_terms = self.catalog, self._own_terms
        if query.name:
            yield iri, LABEL, Literal(query.name, STRING)
        for property_id, text, is_entity in query.values:
            path = catalog.resolve_property(property_id)
            if path in catalog.name_properties and path not in own_terms:
                path = LABEL if self._source != self._target else path
            elif path not in catalog.properties:
                path = _UNKNOWN_PROPERTY
            yield (
                iri,
                own_terms.get(path, path),
                text if is_entity and is_iri(text) else Literal(text, STRING),
            )
        if query.name or query.values:
            for class_iri in query.types if query.needs_all_types or len(query.types) == 1 else ():
                if class_iri in own_terms or (self._source == self._target and is_iri(class_iri)):
                    yield iri, TYPE, own_terms.get(class_iri, class_iri)

    def _list_candidates(self, matches: RecordMatches) -> dict[str, list[tuple[float, int]]]:
        """Return by record its confidences, each with an entity ID of the target."""
        scores, source, target = matches.local_scores, self._source, self._target
        candidates = defaultdict(list)
        if (rows := scores.scores.get((min(source, target), max(source, target)))) is not None:
            scored = rows.scored.take(rows.confidence >= _MIN_CONFIDENCE)
            # In one source, a new record has the higher ID.
            (records, entities), confidence = scored if source < target else scored.flipped
            graphs, index = scores.problem.graphs, self._linker.corpus.sources[target]
            mask = graphs[target].is_public[entities] & (
                scores.entity_ids[target][entities] < len(index)
            )
            columns = records[mask], scores.entity_ids[target][entities[mask]], confidence[mask]
            for record, entity, value in zip(
                *(np.asarray(c).tolist() for c in columns), strict=True
            ):
                candidates[graphs[source].entities[record]].append((value, entity))
        return candidates

    def _list_links(self, matches: RecordMatches) -> Iterator[tuple[str, int]]:
        index = self._linker.corpus.sources[self._target]
        for scores, links in matches.confidences:
            pairs = list_entity_pairs({key: scored.pairs for key, scored in links.items()})
            for record, other in (order for pair in pairs for order in (pair, pair[::-1])):
                iri = scores.problem.graphs[record.source].entities[record.entity]
                if iri.startswith(_QUERY_PREFIX) and other.source == self._target:
                    entity = int(scores.entity_ids[other.source][other.entity])
                    if entity < len(index) and index.snapshot.is_public[entity]:
                        yield iri, entity
