"""Build the `MatchTrace` of a run."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kgweave.matching.problem import LinkProblem
from kgweave.matching.scores import LinkScores
from kgweave.ontology.violations import find_violations
from kgweave.preprocessing.profiles import EntityProfiles, assign_value_ids
from kgweave.rdf.graph import Graph
from kgweave.rdf.packed_graph import PackedGraph
from kgweave.records.feature_groups import FEATURE_GROUPS
from kgweave.records.pairs import NO_PAIRS, NO_SCORED_PAIRS, Links, Pairs, group_by_sources
from kgweave.records.trace import (
    CURVE_THRESHOLDS,
    CandidateTrace,
    CurvePoint,
    FieldTrace,
    LinkProvenance,
    MatchTrace,
    PropertyCategory,
    PropertyPath,
    SourcePairTrace,
    SourceSnapshot,
    SourceTrace,
    list_source_pairs,
)
from kgweave.utils.arrays import (
    IntArray,
    select_rows,
    sort_unique_rows,
    split_into_blocks,
)
from kgweave.utils.mapped_arrays import allocate_array
from kgweave.utils.string_ranks import find_sorted_strings
from kgweave.utils.text import replace_surrogates

_MAX_VIOLATIONS_PER_SOURCE = 1000
_NO_CANDIDATES = CandidateTrace(
    pairs=NO_PAIRS,
    confidence=np.zeros(0),
    log_odds=np.zeros(0, dtype=np.float32),
    attributions=np.zeros((0, len(FEATURE_GROUPS)), dtype=np.float16),
    similarities=np.zeros((0, len(FEATURE_GROUPS)), dtype=np.float16),
    excluded_pairs=NO_PAIRS,
    constraint_violations=np.zeros(0, dtype=np.int64),
    evidence_pairs=NO_PAIRS,
    correspondences=[],
    fields=FieldTrace.create_empty(0),
)
"""For two sources that were not matched with each other."""


def build_source_snapshot(triples: Graph, profiles: EntityProfiles) -> SourceSnapshot:
    """Pack the triples of a source, and the statements in its `profiles`."""
    graph = profiles.graph
    iris, entities = graph.list_iris()
    iri_terms = find_sorted_strings(triples.terms, iris)
    term_ids, is_local = iri_terms[: len(graph)], entities < graph.local_entity_count
    entity_ids = np.full(len(triples.terms), -1, dtype=np.int32)
    entity_ids[iri_terms[is_local]] = entities[is_local]
    paths, statements = _collect_statements(profiles)
    return SourceSnapshot(
        name=replace_surrogates(graph.name),
        graph=PackedGraph.from_graph(triples),
        term_ids=term_ids,
        entity_ids=entity_ids,
        kinds=graph.kinds,
        is_public=graph.is_public,
        paths=paths,
        statements=statements,
    )


def build_trace(
    scores: LinkScores,
    snapshots: Sequence[SourceSnapshot],
    links: Links,
    min_confidence: float,
) -> MatchTrace:
    """Combine the `snapshots` with the selected `links` and the evidence behind them."""
    problem = scores.problem
    estimates = ((threshold, scores.estimate_quality(threshold)) for threshold in CURVE_THRESHOLDS)
    return MatchTrace(
        sources=_build_source_traces(problem, snapshots),
        source_pairs=_build_pair_traces(scores, links, min_confidence),
        threshold=min_confidence,
        feature_groups=list(FEATURE_GROUPS),
        estimates=[CurvePoint(t, e.precision, e.recall) for t, e in estimates if e],
        decisions=problem.inputs.decisions,
        axioms=problem.graphs[0].ontology.axioms,
    )


def _collect_statements(profiles: EntityProfiles) -> tuple[list[PropertyPath], IntArray]:
    graph, names, values = profiles.graph, profiles.entity_names, profiles.value_triples
    paths: list[PropertyPath] = []

    def add_paths(category: PropertyCategory, properties: Sequence[str]) -> IntArray:
        """Return the index in `paths` of each of `properties`."""
        paths.extend(PropertyPath(category, path.split(" ")) for path in properties)
        return np.arange(len(paths) - len(properties), len(paths), dtype=np.int32)

    name_paths = add_paths(PropertyCategory.NAME, graph.attribute_names)
    identifying_paths = [column.path for column in profiles.columns if column.is_identifying]
    value_paths = np.where(
        np.isin(profiles.property_paths, identifying_paths),
        add_paths(PropertyCategory.IDENTIFYING, profiles.property_paths),
        add_paths(PropertyCategory.VALUE, profiles.property_paths),
    )
    value_paths[np.flatnonzero(names.attribute_roles >= 0)] = -1
    types = select_rows(graph.triples, graph.triples[:, 1] == graph.type_relation)
    groups = [
        (names.name_triples, name_paths),
        (select_rows(values, values[:, 2] < len(graph.literals)), value_paths),
        (types, add_paths(PropertyCategory.TYPE, graph.relations[:1])),
    ]
    for relations, rows in (
        (graph.relations, graph.edges),
        (graph.schema_relations, graph.schema_triples),
    ):
        groups.append((rows, add_paths(PropertyCategory.EDGE, relations)))
        groups.append((rows[:, ::-1], add_paths(PropertyCategory.INVERSE_EDGE, relations)))
    statements, count = allocate_array((sum(len(rows) for rows, _ in groups), 3), np.int32), 0
    for rows, path_ids in groups:
        for block in split_into_blocks(len(rows)):
            selected = rows[block].compress(path_ids[rows[block, 1]] >= 0, axis=0)
            selected[:, 1] = path_ids[selected[:, 1]]
            statements[count : (count := count + len(selected))] = selected
    return paths, sort_unique_rows(statements[:count])


def _build_source_traces(
    problem: LinkProblem, snapshots: Sequence[SourceSnapshot]
) -> list[SourceTrace]:
    ambiguous = [member for cluster in problem.anchors.ambiguous for member in cluster]
    value_ids, _ = assign_value_ids(problem.profiles)
    return [
        SourceTrace(
            snapshot=snapshot,
            value_ids=value_ids[index],
            ambiguous_entities=np.array(
                [m.entity for m in ambiguous if m.source == index], np.int64
            ),
            violations=find_violations(problem.graphs[index], _MAX_VIOLATIONS_PER_SOURCE),
        )
        for index, snapshot in enumerate(snapshots)
    ]


def _build_pair_traces(
    scores: LinkScores, links: Links, min_confidence: float
) -> dict[tuple[int, int], SourcePairTrace]:
    problem, traces = scores.problem, {}
    anchors = group_by_sources(problem.anchors.clusters.confidence)
    decisions = group_by_sources(problem.decisions)
    likely = links if min_confidence else scores.select_likely_clusters(0).collect_links()
    for source_pair in list_source_pairs(len(problem.graphs)):
        (pairs, confidence), (anchored, _), (decided, is_accepted), (likely_pairs, _) = (
            group.get(source_pair, NO_SCORED_PAIRS) for group in (links, anchors, decisions, likely)
        )
        provenance = np.full(pairs.size, LinkProvenance.MATCHER, np.int8)
        if not min_confidence:
            provenance[~pairs.isin(likely_pairs)] = LinkProvenance.BEST_CANDIDATE
        provenance[pairs.isin(anchored)] = LinkProvenance.ANCHOR
        provenance[pairs.isin(decided.take(is_accepted > 0))] = LinkProvenance.REVIEW
        candidates = scores.candidate_traces.get(source_pair, _NO_CANDIDATES)
        is_forced = provenance == LinkProvenance.REVIEW
        if problem.anchors.counts.refuted:
            is_forced |= provenance == LinkProvenance.ANCHOR
        if (forced := pairs.take(is_forced)).size:
            candidates = _add_violations(
                candidates, forced, problem.constraints.find_violations(*source_pair, forced)
            )
        traces[source_pair] = SourcePairTrace(
            links=pairs,
            link_confidence=confidence,
            link_provenance=provenance,
            rejected_pairs=decided.take(is_accepted == 0),
            candidates=candidates,
        )
    return traces


def _add_violations(trace: CandidateTrace, links: Pairs, violations: IntArray) -> CandidateTrace:
    """Record which of the anchors and the accepted `links` hold against a constraint."""
    mask = (violations > 0) & ~links.isin(trace.excluded_pairs)
    return replace(
        trace,
        excluded_pairs=Pairs.concatenate(trace.excluded_pairs, links.take(mask)),
        constraint_violations=np.append(trace.constraint_violations, violations[mask]),
    )
