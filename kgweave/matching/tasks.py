"""State the matching task of two sources, in their own entity IDs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from kgweave.matching.problem import LinkProblem
from kgweave.matching.scoring.candidates import Candidates
from kgweave.matching.scoring.model import MatchModel
from kgweave.matching.scoring.network import PretrainedScorer
from kgweave.matching.settings import MatcherSettings
from kgweave.matching.source_pairs import SourcePair
from kgweave.matching.state import EXCLUDED
from kgweave.ontology.entity_kinds import EntityKind
from kgweave.preprocessing.profiles import EntityProfiles
from kgweave.records.pairs import EntityRef, Pairs, ScoredPairs
from kgweave.records.statistics import Statistics
from kgweave.utils.arrays import BoolArray, FloatArray, IntArray, as_int_matrix

ScoreObserver = Callable[[SourcePair, Candidates, MatchModel, FloatArray], None]
"""Receives the candidates of each round with their log-odds, to collect training data."""


@dataclass(frozen=True, eq=False, kw_only=True)
class MatchTask:
    """What is known and what is sought, for two graphs. Each tuple has an item for each side."""

    sides: tuple[EntityProfiles, EntityProfiles]
    kinds: tuple[IntArray, IntArray]
    """By entity ID, the `EntityKind`, or `EXCLUDED` if it is never linked."""
    is_open: tuple[BoolArray, BoolArray]
    """By entity ID, whether a counterpart is sought."""
    anchors: Pairs
    """All pairs that are known to be the same, and so are evidence for their neighbors."""
    examples: Pairs
    """The anchors that are like the links sought. A shared IRI is not."""
    derived_anchors: Pairs
    """The anchors that no input states. They follow from a key or an outside IRI."""
    decisions: ScoredPairs
    """1 for an accepted pair, and 0 for a rejected one."""
    find_violations: Callable[[Pairs], IntArray]
    scorer: PretrainedScorer
    settings: MatcherSettings
    statistics: Statistics
    on_scored: Callable[[Candidates, MatchModel, FloatArray], None] | None

    @cached_property
    def groups(self) -> tuple[IntArray, IntArray]:
        """See `MatchPrior.groups`."""
        left, right = (
            assign_prior_groups(side, self.statistics.create_scope(index))
            for index, side in enumerate(self.sides)
        )
        return left, right


def create_task(
    problem: LinkProblem,
    source_pair: SourcePair,
    statistics: Statistics,
    on_scored: ScoreObserver | None = None,
) -> MatchTask:
    anchors, (first, second) = problem.stated_anchors, source_pair
    sides = problem.profiles[first], problem.profiles[second]
    kinds = get_linkable_kinds(sides[0]), get_linkable_kinds(sides[1])
    is_open = kinds[0] != EXCLUDED, kinds[1] != EXCLUDED
    decisions = {
        (left.entity, right.entity): is_accepted
        for (left, right), is_accepted in sorted(problem.decisions.items())
        if (left.source, right.source) == source_pair
    }

    def split_by_side(members: Iterable[EntityRef]) -> list[list[int]]:
        return [[m.entity for m in members if m.source == source] for source in source_pair]

    known, examples, derived = [], [], []
    for cluster in sorted(anchors.clusters):
        left, right = split_by_side(cluster)
        is_one_to_one = len(left + right) == 2
        if left and right:
            known.append(pair := (left[0], right[0]))
            is_linkable = is_one_to_one and kinds[0][pair[0]] == kinds[1][pair[1]] != EXCLUDED
            if is_linkable and sides[0].graph.entities[pair[0]] != sides[1].graph.entities[pair[1]]:
                examples.append(pair)
                if (EntityRef(first, pair[0]), EntityRef(second, pair[1])) in anchors.derived_pairs:
                    derived.append(pair)
            is_open[0][left] = is_open[1][right] = False
    stubs_by_entity: dict[EntityRef, list[EntityRef]] = {}
    for stub, entity in anchors.references.items():
        stubs_by_entity.setdefault(entity, []).append(stub)
    for entity, stubs in stubs_by_entity.items():
        for mask, entities in zip(is_open, split_by_side(stubs), strict=True):
            mask[entities] = False
        left, right = split_by_side([*stubs, *anchors.clusters.get_cluster(entity)])
        if left and right and any(split_by_side(stubs)):
            known.append((left[0], right[0]))
    return MatchTask(
        sides=sides,
        kinds=kinds,
        is_open=is_open,
        anchors=_to_pairs(known),
        examples=_to_pairs(examples),
        derived_anchors=_to_pairs(derived),
        decisions=ScoredPairs(_to_pairs(decisions), np.array(list(decisions.values()), float)),
        find_violations=partial(problem.constraints.find_violations, first, second),
        scorer=problem.scorer,
        settings=problem.settings,
        statistics=statistics,
        on_scored=on_scored and partial(on_scored, source_pair),
    )


def _to_pairs(rows: Iterable[tuple[int, int]]) -> Pairs:
    return Pairs.from_matrix(as_int_matrix(list(rows), 2))


def get_linkable_kinds(profiles: EntityProfiles) -> IntArray:
    """Return each entity's kind, or `EXCLUDED` for a node that only holds another's data."""
    graph, edges = profiles.graph, profiles.graph.edges
    out_degrees, in_degrees = (np.bincount(edges[:, c], minlength=len(graph)) for c in (0, 2))
    is_excluded = profiles.entity_names.folded.is_auxiliary | (graph.kinds == EntityKind.ONTOLOGY)
    is_excluded |= ~graph.is_public & (out_degrees == 0) & (in_degrees == 1)
    is_excluded[graph.local_entity_count :] = True
    return np.where(is_excluded, EXCLUDED, graph.kinds)


def assign_prior_groups(profiles: EntityProfiles, statistics: Statistics) -> IntArray:
    """Group the entities by their first class, and by whether they have a name."""
    graph, types = profiles.graph, profiles.graph.stated_types
    class_keys = np.append(graph.entity_keys[types.indices], 0)[types.indptr[:-1]]
    keys = class_keys * (np.diff(types.indptr) > 0) & ~1 | profiles.has_name
    distinct_keys, key_ids, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    largest = statistics.keep_value("largest group", lambda: int(sizes.argmax()))
    enumerate_groups = partial(np.arange, len(sizes), dtype=np.int32)
    return statistics.keep_rows("groups", distinct_keys, enumerate_groups, largest)[key_ids]
