"""Set up the search for duplicates in one source."""

from collections.abc import Callable

import numpy as np

from kgweave.matching.blocking.keys import join_within_source
from kgweave.matching.comparison.factory import create_comparators
from kgweave.matching.duplicates.deduplicator import Deduplicator, DuplicateTask
from kgweave.matching.scoring.network import DUPLICATE_WEIGHTS_PATH, PretrainedScorer, load_scorer
from kgweave.matching.settings import MatcherSettings
from kgweave.matching.tasks import assign_prior_groups, get_linkable_kinds
from kgweave.ontology.entity_kinds import EntityKind
from kgweave.preprocessing.profiles import EntityProfiles
from kgweave.records.pairs import NO_PAIRS, Pairs
from kgweave.records.statistics import Statistics
from kgweave.utils.arrays import BoolArray, FloatArray, IntArray


def create_deduplicator(
    profiles: EntityProfiles,
    settings: MatcherSettings,
    rng: np.random.Generator,
    *,
    name_embeddings: FloatArray | None = None,
    is_excluded: BoolArray | None = None,
    seekers: IntArray | None = None,
    further_seekers: IntArray = NO_PAIRS.left,
    given_pairs: Pairs = NO_PAIRS,
    find_violations: Callable[[Pairs], IntArray] = lambda pairs: np.zeros(pairs.size, np.int8),
    scorer: PretrainedScorer | None = None,
) -> Deduplicator:
    """See `DuplicateTask`. By default, all individuals are seekers, with the packaged scorer."""
    statistics = Statistics()
    is_open = get_linkable_kinds(profiles) == EntityKind.INDIVIDUAL
    if is_excluded is not None:
        is_open &= ~is_excluded
    task = DuplicateTask(
        groups=assign_prior_groups(profiles, statistics.create_scope(0)),
        is_open=is_open,
        seekers=np.flatnonzero(is_open) if seekers is None else seekers[is_open[seekers]],
        further_seekers=further_seekers[is_open[further_seekers]],
        given_pairs=given_pairs,
        find_violations=find_violations,
        scorer=scorer or load_scorer(DUPLICATE_WEIGHTS_PATH),
        settings=settings,
        statistics=statistics,
    )
    comparators = create_comparators(
        [profiles] * 2,
        None if name_embeddings is None else [name_embeddings] * 2,
        [[], []],
        settings,
        statistics,
        rng,
    )
    key_pairs = join_within_source(profiles, is_open, settings.max_block_size)
    return Deduplicator(task, comparators, key_pairs, rng)
