"""Measure the change in F1, in percentage points, when each kind of evidence is removed."""

from collections.abc import Mapping
from unittest.mock import patch

import numpy as np
from benchmark_data import LinkDataset
from harness import create_parser, print_header, print_row
from links import DEFAULT_DATASETS

import kgweave
from kgweave.matching.comparison.base import NOT_COMPARABLE, Comparator, Comparison, PairBatch
from kgweave.matching.matcher import Matcher
from kgweave.matching.state import MatchState

COMPARATOR_NAMES = [
    *("names", "text", "equal values", "fields", "neighbors", "two hops", "roles", "classes"),
    *("usage", "signatures", "third graphs"),
]


class BlankComparator(Comparator):
    """Finds every pair not comparable, and proposes no candidates. The fields stay defined."""

    def __init__(self, comparator: Comparator) -> None:
        self._comparator = comparator

    def fit(self, state: MatchState) -> None:
        self._comparator.fit(state)

    def compare(self, batch: PairBatch) -> Comparison:
        features, outcomes = self._comparator.compare(batch)
        return Comparison(
            {name: np.zeros_like(column) for name, column in features.items()},
            {field: np.full_like(codes, NOT_COMPARABLE) for field, codes in outcomes.items()},
        )


def run_ablation(
    dataset: LinkDataset, *, removed_name: str | None = None, links_only: bool = True
) -> tuple[float, set[str]]:
    """Return the F1 without the evidence `removed_name`, and the available evidence names."""
    original_init, original_finalize = Matcher.__init__, Matcher.finalize_scores
    available_names: set[str] = set()

    def filter_comparators(comparators: Mapping[str, Comparator]) -> dict[str, Comparator]:
        available_names.update(comparators)
        return {n: BlankComparator(c) if n == removed_name else c for n, c in comparators.items()}

    def patched_init(matcher, task, comparators, key_pairs, rng):
        original_init(matcher, task, filter_comparators(comparators), key_pairs, rng)

    def patched_finalize(matcher, comparators):
        return original_finalize(matcher, filter_comparators(comparators))

    with (
        patch.object(Matcher, "__init__", patched_init),
        patch.object(Matcher, "finalize_scores", patched_finalize),
    ):
        result = kgweave.align(*dataset.graphs, anchors=dataset.anchors, links_only=links_only)
    metrics = dataset.evaluate_links((link.subject, link.object) for link in result.links)
    return metrics.f1, available_names


def main() -> None:
    arguments = create_parser(__doc__, DEFAULT_DATASETS).parse_args()
    print_header("Set", "F1, links only", *COMPARATOR_NAMES, "embeddings")
    for dataset_name in arguments.sets:
        dataset = LinkDataset(arguments.data / dataset_name)
        baseline_f1, available_names = run_ablation(dataset)
        changes = [
            run_ablation(dataset, removed_name=name)[0] - baseline_f1
            if name in available_names
            else None
            for name in COMPARATOR_NAMES
        ]
        changes.append(baseline_f1 - run_ablation(dataset, links_only=False)[0])
        cells = ("" if change is None else f"{100 * change:+.2f}" for change in changes)
        print_row(dataset_name, f"{baseline_f1:.4f}", *cells)


if __name__ == "__main__":
    main()
