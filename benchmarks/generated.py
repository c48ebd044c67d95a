"""Measure link quality on generated graphs, from seeds that the scorer was not trained on."""

import argparse
import io
import random
from dataclasses import replace

from harness import map_in_processes, print_header, print_row
from synthetic.jobs import (
    HELD_OUT_SCENARIOS,
    TRAINING_SCENARIOS,
    Job,
    draw_specification,
    generate_job,
)

import kgweave
from kgweave.rdf.vocabulary import SAME_AS

_FIRST_SEED = 1_000_000
_MAX_ENTITY_COUNT = 500


def count_links(job: Job) -> tuple[int, int, int]:
    """Return the numbers of correct, found and true links between the job's things."""
    sources = map(io.BytesIO, job.documents)
    result = kgweave.align(*sources, anchors=job.anchors or None, links_only=True, threads=1)
    expected = job.thing_links - set(map(frozenset, job.anchors))
    has_classes = job.specification.scenario in ("owl", "schema")
    links = {
        frozenset((link.subject, link.object))
        for link in result.links
        if has_classes or link.predicate == SAME_AS
    }
    links -= job.links - job.thing_links  # true links between addresses and other dependent nodes
    return len(links & expected), len(links), len(expected)


def measure_job(scenario: str, seed: int) -> tuple[int, int, int]:
    specification = draw_specification(random.Random(seed), scenario)
    entity_count = min(specification.entity_count, _MAX_ENTITY_COUNT)
    return count_links(generate_job(seed, replace(specification, entity_count=entity_count)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=HELD_OUT_SCENARIOS)
    parser.add_argument("--jobs", type=int, default=40, help="per scenario")
    arguments = parser.parse_args()
    print_header("Template", "In training", "True links", "Precision", "Recall", "F1")
    for scenario in arguments.scenarios:
        tasks = [(scenario, _FIRST_SEED + index) for index in range(arguments.jobs)]
        correct, found, true = map(sum, zip(*map_in_processes(measure_job, tasks), strict=True))
        rates = correct / max(found, 1), correct / max(true, 1), 2 * correct / max(found + true, 1)
        is_trained = "yes" if scenario in TRAINING_SCENARIOS else "no"
        print_row(scenario, is_trained, f"{true:,}", *(f"{rate:.3f}" for rate in rates))


if __name__ == "__main__":
    main()
