"""Measure how 100 review decisions on the report's first pairs improve the other links.

The decisions are simulated from the gold standard. The control has 100 decisions on a random sample
of the pairs that the report lists. All runs are scored on the same links, in two ways: without the
pairs of either selection, and without any link that shares an entity with one of those pairs.
"""

import random
from pathlib import Path
from statistics import mean, stdev

from benchmark_data import LinkDataset
from harness import create_parser, map_in_processes, print_header, print_row

import kgweave
from kgweave.rdf.vocabulary import DIFFERENT_FROM, SAME_AS

DECISION_COUNT = 100


def simulate_review(directory: Path, seed: int) -> list[list[float]]:
    """Return for both ways of scoring the F1 with no, random and prioritized decisions."""
    dataset = LinkDataset(directory)
    gold_pairs = set(map(frozenset, dataset.read_gold_links("test")))
    options = {"anchors": dataset.anchors, "links_only": True, "seed": seed}
    initial_result = kgweave.align(*dataset.graphs, **options)
    review_queue = [
        pair[:2]
        for pair in initial_result.doubtful(10**9)
        if dataset.evaluate_links([pair[:2]]).evaluated_count
    ]
    random_selection = random.Random(seed).sample(review_queue, DECISION_COUNT)
    selections = random_selection, review_queue[:DECISION_COUNT]
    results = [initial_result]
    for pairs in selections:
        decisions = [
            (left, SAME_AS if frozenset((left, right)) in gold_pairs else DIFFERENT_FROM, right)
            for left, right in pairs
        ]
        results.append(kgweave.align(*dataset.graphs, decisions=decisions, **options))
    link_sets = [
        {frozenset((link.subject, link.object)) for link in result.links} for result in results
    ]
    reviewed_pairs = {frozenset(pair) for pairs in selections for pair in pairs}
    reviewed_entities = frozenset().union(*reviewed_pairs)
    incident_pairs = {pair for pair in gold_pairs.union(*link_sets) if pair & reviewed_entities}
    return [
        [dataset.evaluate_links(links, excluded_pairs).f1 for links in link_sets]
        for excluded_pairs in (reviewed_pairs, incident_pairs)
    ]


def main() -> None:
    parser = create_parser(__doc__, ["amazon_google"])
    parser.add_argument("--seeds", type=int, default=20, help="count of seeds to average over")
    arguments = parser.parse_args()
    print_header("Set", "F1 of", "No decisions", "Random", "Offered first", "Lead", "Seeds led")
    for name in arguments.sets:
        tasks = [(arguments.data / name, seed) for seed in range(arguments.seeds)]
        rows_by_scope = zip(*map_in_processes(simulate_review, tasks), strict=True)
        for scope, rows in zip(("other links", "other entities"), rows_by_scope, strict=True):
            gains = [prioritized_f1 - random_f1 for _, random_f1, prioritized_f1 in rows]
            print_row(
                name,
                scope,
                *(f"{mean(column):.4f}" for column in zip(*rows, strict=True)),
                f"{mean(gains):+.4f} ± {stdev(gains) / len(gains) ** 0.5:.4f}",
                f"{sum(gain > 0 for gain in gains)} of {len(gains)}",
            )


if __name__ == "__main__":
    main()
