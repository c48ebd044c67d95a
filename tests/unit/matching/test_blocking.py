import numpy as np
import pytest
from support.helpers import format_labels, parse_knowledge_graph

from kgweave.matching.blocking.cascade import BlockingCascade
from kgweave.matching.blocking.keys import join_on_keys
from kgweave.matching.settings import MatcherSettings
from kgweave.ontology.entity_kinds import EntityKind
from kgweave.preprocessing.profiles import build_profiles
from kgweave.records.pairs import NO_PAIRS, Pairs, ScoredPairs

NO_MATCHES = ScoredPairs.from_certain(NO_PAIRS)


class RecordingBlocker:
    depends_on_matches = False

    def __init__(self):
        self.left_seekers = []

    def search(self, query):
        self.left_seekers += query.seekers.left.tolist()
        return NO_PAIRS


def create_cascade(entity_count, key_pairs, rng, **settings):
    kinds = np.full(entity_count, EntityKind.INDIVIDUAL, dtype=np.int8)
    cascade = BlockingCascade((kinds, kinds), key_pairs, NO_PAIRS, MatcherSettings(**settings), rng)
    return cascade, (kinds >= 0, kinds >= 0)


def join_sources(left, right):
    profiles = build_profiles([parse_knowledge_graph(left), parse_knowledge_graph(right)])
    is_open = tuple(side.graph.kinds == EntityKind.INDIVIDUAL for side in profiles)
    pairs = join_on_keys(*profiles, is_open, max_block_pairs=4)
    iris = (
        [side.graph.entities[e][-2:] for e in ids]
        for side, ids in zip(profiles, pairs, strict=True)
    )
    return set(zip(*iris, strict=True))


def test_key_join_ignores_word_order_and_skips_oversized_blocks():
    left = format_labels("a", "Lovelace, Ada", "Smith", "Smith", "Smith")
    right = format_labels("b", "Smith", "Ada Lovelace", "Smith")
    assert join_sources(left, right) == {("e1", "e2")}


def test_two_common_values_form_a_key():
    left, right = (
        "\n".join(
            f'{p}:e{n} {p}:x "row {"abc"[n // 3]}" ; {p}:y "column {"abc"[n % 3]}" .'
            for n in range(9)
        )
        for p in "ab"
    )
    assert join_sources(left, right) == {(f"e{n}", f"e{n}") for n in range(9)}


def test_only_unresolved_entities_and_the_sample_search(rng):
    """The keys propose pairs for 900 entities, and 800 of those turn out to be matches."""
    key_pairs, blocker = Pairs(np.arange(900), np.arange(900)), RecordingBlocker()
    cascade, is_open = create_cascade(1000, key_pairs, rng, calibration_sample_size=20)
    assert cascade.generate_candidates([blocker], NO_MATCHES, is_open).size == 900
    assert set(blocker.left_seekers) >= set(range(900, 1000))
    assert len(blocker.left_seekers) <= 120
    matches = ScoredPairs.from_certain(key_pairs.take(np.arange(800)))
    cascade.generate_candidates([blocker], matches, is_open)
    assert set(blocker.left_seekers) >= set(range(800, 1000))
    assert len(set(blocker.left_seekers)) <= 220


@pytest.mark.parametrize(
    ("entity_count", "round_count"), [(60_000, 1), (150_000, 3), (1_000_003, 8)]
)
def test_round_count_for_full_coverage_is_bounded(rng, entity_count, round_count):
    cascade, is_open = create_cascade(entity_count, NO_PAIRS, rng)
    is_complete = []
    for _ in range(round_count):
        cascade.generate_candidates([], NO_MATCHES, is_open)
        is_complete.append(cascade.compute_coverage(is_open) == 1)
    assert is_complete == [False] * (round_count - 1) + [True]
