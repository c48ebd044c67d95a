"""Measure `kgweave dedupe` on sources with duplicates, on clean ones, and on generated ones."""

import argparse
import csv
import io
import random
import tempfile
from collections import Counter
from collections.abc import Hashable, Mapping
from math import comb
from pathlib import Path

from benchmark_data import LinkDataset
from harness import map_in_processes, measure_kgweave, print_header, print_row
from synthetic.duplicates import draw_duplicate_specification, generate_duplicate_job
from synthetic.jobs import HELD_OUT_SCENARIOS

import kgweave
from kgweave.utils.components import find_components

_DIRTY_DATASETS = ("cora", "historical_50k")
_CLEAN_SOURCES = (
    *("dblp_acm/acm.nt.gz", "dblp_acm/dblp.nt.gz", "abt_buy/abt.nt.gz"),
    *("amazon_google/amazon.nt.gz", "movies_tmdb_tvdb/tmdb.nt.gz", "geo_settlements/s1.nt.gz"),
    *("musicbrainz_20k/s1.nt.gz", "dbp15k_fr_en/en.nt.gz"),
)
_FIRST_SEED = 1_000_000


def count_pairs(
    found: Mapping[str, Hashable], expected: Mapping[str, Hashable]
) -> tuple[int, int, int]:
    """Return the numbers of correct, found and true pairs, from two cluster IDs for each IRI."""
    rows = [(found.get(iri, iri), expected.get(iri, iri)) for iri in found.keys() | expected.keys()]
    correct_count, found_count, true_count = (
        sum(comb(size, 2) for size in Counter(column).values())
        for column in (rows, *zip(*rows, strict=True))
    )
    return correct_count, found_count, true_count


def index_gold_clusters(dataset: LinkDataset) -> dict[str, int]:
    clusters = find_components(dataset.read_gold_links("test"))
    return {iri: index for index, cluster in enumerate(clusters) for iri in cluster}


def format_rates(correct_count: int, found_count: int, true_count: int) -> list[str]:
    rates = correct_count / max(found_count, 1), correct_count / max(true_count, 1)
    f1 = 2 * correct_count / max(found_count + true_count, 1)
    return [f"{rate:.3f}" for rate in (*rates, f1)]


def run_dedupe(source: Path) -> tuple[dict[str, str], list[str]]:
    """Return the cluster of each IRI, and the table cells for time and memory."""
    with tempfile.TemporaryDirectory() as directory:
        run = measure_kgweave("dedupe", source, "-o", Path(directory, "out"))
        with Path(directory, "out", "clusters.tsv").open(encoding="utf-8") as stream:
            rows = csv.DictReader(stream, delimiter="\t")
            clusters = {row["entity"]: row["cluster"] for row in rows}
    return clusters, [f"{run.seconds:.1f}", f"{run.peak_gigabytes:.2f}"]


def measure_generated_job(scenario: str, seed: int) -> tuple[int, int, int]:
    job = generate_duplicate_job(seed, draw_duplicate_specification(random.Random(seed), scenario))
    result = kgweave.dedupe(io.BytesIO(job.document), threads=1)
    clusters = {row.entity: row.cluster for row in result.clusters if row.entity in job.identities}
    return count_pairs(clusters, job.identities)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="directory with one directory per dataset")
    parser.add_argument("--part", choices=("dirty", "clean", "generated"), default="dirty")
    parser.add_argument("--jobs", type=int, default=20, help="per generated template")
    arguments = parser.parse_args()
    if arguments.part == "dirty":
        print_header("Dataset", "Precision", "Recall", "F1", "s", "GB")
        for dataset in (LinkDataset(arguments.data / name) for name in _DIRTY_DATASETS):
            clusters, cells = run_dedupe(dataset.graphs[0])
            counts = count_pairs(clusters, index_gold_clusters(dataset))
            print_row(dataset.name, *format_rates(*counts), *cells)
    elif arguments.part == "clean":
        print_header("Source", "Entities", "In a cluster with another")
        for name in _CLEAN_SOURCES:
            clusters, _ = run_dedupe(arguments.data / name)
            merged_count = sum(size for size in Counter(clusters.values()).values() if size > 1)
            print_row(name, f"{len(clusters):,}", f"{merged_count / len(clusters):.2%}")
    else:
        print_header("Template", "True pairs", "Precision", "Recall", "F1")
        for scenario in HELD_OUT_SCENARIOS:
            tasks = [(scenario, _FIRST_SEED + index) for index in range(arguments.jobs)]
            counts = list(
                map(sum, zip(*map_in_processes(measure_generated_job, tasks), strict=True))
            )
            print_row(scenario, f"{counts[2]:,}", *format_rates(*counts))


if __name__ == "__main__":
    main()
