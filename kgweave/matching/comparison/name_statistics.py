"""What each source shows by itself about how well names identify its entities.

Two entities of one source are different, so two that have almost the same name are a free hard
negative. They show which tokens separate entities in this domain.
"""

from collections.abc import Sequence

import numpy as np

from kgweave.matching.comparison.lexicon import Lexicon
from kgweave.preprocessing.profiles import EntityProfiles
from kgweave.records.pairs import Pairs
from kgweave.records.statistics import Statistics
from kgweave.utils.arrays import BoolArray, FloatArray, IntArray


class NameStatistics:
    """A list has an array for each graph, by index into its names.

    A *twin* is another entity of the same graph whose name differs by one token.

    Attributes:
        lengths: The number of characters.
        namesake_counts: How many entities of the graph have the name.
        expected_namesakes: The log of 1 + how many would, if tokens were drawn independently.
        has_twin: Whether the name has a twin.
        separation: By token ID, the fraction of its names in which it separates twins.
        namesake_rate: The fraction of names that are not unique, in the graph where it is higher.
        twin_rate: Likewise, for the names with a twin.
    """

    def __init__(
        self, sides: Sequence[EntityProfiles], lexicon: Lexicon, statistics: Statistics
    ) -> None:
        keys, token_count = lexicon.token_keys, len(lexicon.weights)
        indices = np.concatenate([counts.indices for counts in lexicon.name_counts])
        frequencies = np.bincount(indices, minlength=token_count)
        frequencies = statistics.keep_counts("frequencies", keys, frequencies, minimum=3)
        named_count = statistics.keep_value(
            "entities", lambda: max(sum(int(side.has_name.sum()) for side in sides), 2)
        )
        log_probabilities = np.log(np.maximum(frequencies - 2, 1e-3) / named_count)
        hashes = keys & (1 << 31) - 1  # their sums are exact as floats
        self.lengths = [np.fromiter(map(len, side.names.texts), np.int32) for side in sides]
        self.namesake_counts: list[IntArray] = []
        self.expected_namesakes: list[FloatArray] = []
        self.has_twin: list[BoolArray] = []
        separating, seen = np.zeros((2, token_count))
        for index, side in enumerate(sides):
            entities, name_count = side.names.entity_ids, len(side.names.texts)
            namesake_counts = _count_owners(side.name_hashes, entities)
            self.namesake_counts.append(
                statistics.keep_counts(f"namesakes {index}", side.name_hashes, namesake_counts, 2)
            )
            rows, _, tokens = lexicon.list_tokens(lexicon.get_name_text_ids(index, side))
            log_probability = np.bincount(rows, log_probabilities[tokens], name_count)
            self.expected_namesakes.append(np.log1p(np.exp(log_probability) * named_count / 2))

            # Twins have the same key after one token is deleted from one of them, or from each.
            name_keys = np.bincount(rows, hashes[tokens], name_count).astype(np.int64)
            twin_keys = np.concatenate([name_keys[rows] - hashes[tokens], name_keys])
            owners = np.concatenate([rows, np.arange(name_count)])
            is_shared = _count_owners(twin_keys, entities[owners]) > namesake_counts[owners]
            is_shared &= twin_keys != 0
            twin_counts = np.bincount(owners[is_shared], minlength=name_count)
            twin_counts = statistics.keep_counts(f"twins {index}", side.name_hashes, twin_counts)
            self.has_twin.append(twin_counts > 0)
            separating += np.bincount(tokens, is_shared[: len(rows)], token_count)
            seen += np.bincount(tokens, minlength=token_count)
        separating_counts, seen_counts = (
            statistics.keep_counts(name, keys, counts.astype(np.int64), minimum)
            for name, counts, minimum in (("separating", separating, 1), ("seen", seen, 2))
        )
        self.separation = separating_counts / (seen_counts + 1)

        def compute_rates() -> list[float]:
            named = [lengths > 0 for lengths in self.lengths]
            return [
                max(float(f[m].sum() / (m.sum() + 1)) for f, m in zip(flags, named, strict=True))
                for flags in ([counts > 1 for counts in self.namesake_counts], self.has_twin)
            ]

        self.namesake_rate, self.twin_rate = statistics.keep_value("rates", compute_rates)


def _count_owners(keys: IntArray, owners: IntArray) -> IntArray:
    """Return for each item the number of distinct owners of its key."""
    key_ids = np.unique(keys, return_inverse=True)[1]
    return np.bincount(Pairs.union(Pairs(key_ids, owners)).left, minlength=1)[key_ids]
