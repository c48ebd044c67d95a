"""Score the links of `dedupe`: those between the individuals of the only source."""

from dataclasses import replace
from functools import partial

import numpy as np

from kgweave.matching.constraints.anchors import Anchors
from kgweave.matching.constraints.keys import chain_equal_keys
from kgweave.matching.duplicates.identical import IdenticalRecords
from kgweave.matching.duplicates.sources import create_deduplicator
from kgweave.matching.problem import LinkProblem
from kgweave.matching.scores import LinkScores
from kgweave.matching.scoring.candidates import Candidates
from kgweave.matching.scoring.model import AnyModel
from kgweave.matching.scoring.value_conflicts import (
    mark_different_identities,
    mark_identifying_conflicts,
)
from kgweave.preprocessing.profiles import build_profiles
from kgweave.records.pairs import EntityRef, Pairs, ScoredPairs
from kgweave.runtime.parallel import limit_blas_threads
from kgweave.runtime.progress import ProgressCallback
from kgweave.utils.arrays import FloatArray, as_int_matrix
from kgweave.utils.components import label_components

_MAX_UNCHECKED_KEY_SIZE = 5


def score_duplicates(
    problem: LinkProblem, threshold: float, rng: np.random.Generator, on_progress: ProgressCallback
) -> LinkScores:
    """The trace has the evidence of the links that `threshold` selects.

    The review decisions do not affect the score of any other pair.
    """
    (profiles,), constraints = problem.profiles, problem.constraints
    identical = IdenticalRecords(problem.graphs[0])
    if identical.kept_pairs.size:
        (profiles,) = build_profiles([identical.drop_surplus(problem.graphs[0])], profiles.spec)
    key_pairs = chain_equal_keys(problem.graphs[0], constraints.spec, problem.anchors.clusters)
    reviewed = Pairs.from_matrix(as_int_matrix(list(problem.decisions), 4)[:, 1::2])
    with limit_blas_threads():
        deduplicator = create_deduplicator(
            profiles,
            problem.settings,
            rng,
            name_embeddings=problem.name_embeddings[0] if problem.name_embeddings else None,
            is_excluded=identical.is_surplus,
            given_pairs=Pairs.concatenate(key_pairs, reviewed, identical.kept_pairs),
            find_violations=partial(constraints.find_violations, 0, 0),
        )
        deduplicator.run_rounds(on_progress)
    key_pairs, contradicted = check_key_pairs(
        key_pairs, deduplicator.candidates, deduplicator.log_odds, deduplicator.model
    )
    pairs, probability = identical.add_surplus(deduplicator.scored)
    recording = deduplicator.export_recording()
    is_allowed = constraints.find_violations(0, 0, pairs) == 0

    def create_scores(problem: LinkProblem, scored: ScoredPairs) -> LinkScores:
        anchors = add_key_pairs(problem, key_pairs, contradicted)
        return LinkScores(
            problem=replace(problem, anchors=anchors),
            scored_pairs={(0, 0): scored},
            duplicate_groups=[np.zeros(len(profiles.graph), np.int32)],
            recordings={(0, 0): recording},
        )

    scores = create_scores(problem, ScoredPairs(pairs, probability).take(is_allowed))
    if problem.decisions:
        scored = ScoredPairs(pairs, probability).take(is_allowed | pairs.isin(reviewed))
        scores = replace(scores, baseline=create_scores(problem.drop_decisions(), scored))
    scores = scores.drop_unselected()
    links = scores.select_likely_clusters(threshold).collect_links()[0, 0].pairs
    with limit_blas_threads():
        trace = deduplicator.build_trace(Pairs.concatenate(links, reviewed))
    return scores.add_traces({(0, 0): trace}).drop_unselected()


def check_key_pairs(
    key_pairs: Pairs, candidates: Candidates, log_odds: FloatArray, model: AnyModel
) -> tuple[Pairs, Pairs]:
    """Split the pairs with an equal key into the trusted and the contradicted ones.

    A value that many unlike entities have, such as a company's address, is no key in this data.
    """
    rows = key_pairs.find_indices(candidates.pairs)
    key_pairs, rows = key_pairs.take(rows >= 0), rows[rows >= 0]
    is_unlike = log_odds[rows] < 0
    candidates = candidates.take(rows)
    has_conflict = mark_identifying_conflicts(candidates, model.reliable_fields)
    has_conflict |= mark_different_identities(candidates)
    edges = np.column_stack(key_pairs)
    blocks = label_components(edges, edges.max(initial=0) + 1)[key_pairs.left]
    sizes, unlike_counts = (np.bincount(blocks, w)[blocks] for w in (None, is_unlike))
    is_no_key = (sizes >= _MAX_UNCHECKED_KEY_SIZE) & (2 * unlike_counts > sizes)
    is_contradicted = is_unlike & (has_conflict | is_no_key)
    return key_pairs.take(~is_contradicted), key_pairs.take(is_contradicted)


def add_key_pairs(problem: LinkProblem, key_pairs: Pairs, contradicted: Pairs) -> Anchors:
    """Return the anchors of the only source, with the trusted `key_pairs`."""
    anchors, entities = problem.anchors, problem.graphs[0].entities
    rule = problem.constraints.create_merge_rule([np.zeros(len(entities), np.int32)])
    clusters = anchors.clusters.copy(rule)
    for left, right in np.transpose(key_pairs).tolist():
        if clusters.propose_merge(EntityRef(0, left), EntityRef(0, right)):
            clusters.add_link(EntityRef(0, left), EntityRef(0, right), 1.0)
    counts = replace(
        anchors.counts,
        equal_keys=len(clusters.confidence) - len(anchors.clusters.confidence),
        contradicted=contradicted.size,
        contradicted_example=[entities[side[0]] for side in contradicted if len(side)] or None,
    )
    return replace(anchors, clusters=clusters, counts=counts)
