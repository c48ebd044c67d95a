"""Measure `link` and `--previous` against whole runs on the same data."""

import gzip
import random
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from benchmark_data import TYPE, LinkDataset, read_triples
from harness import create_parser, print_header, print_row

import kgweave

DEFAULT_DATASETS = ["dblp_acm", "abt_buy", "amazon_google", "geo_settlements", "cora"]
HELD_OUT_FRACTION = 0.1
NIGHTLY_FRACTION = 0.02
LATENCY_SAMPLE_SIZE = 40

Records = dict[str, list[str]]
"""The N-Triples lines about each subject."""


def read_records(path: Path) -> Records:
    records = defaultdict(list)
    for quad in read_triples(path):
        records[quad.subject.value].append(f"{quad.triple} .\n")
    return dict(sorted(records.items()))


def write_records(path: Path, records: Records, subjects: Iterable[str]) -> Path:
    """Leave out the edges to the other subjects too, as if they did not exist."""
    subjects = list(subjects)
    absent = {f"<{subject}> .\n" for subject in records.keys() - set(subjects)}
    lines = (
        line
        for s in subjects
        for line in records[s]
        if TYPE in line or line.split(" ", 2)[2] not in absent
    )
    path.write_bytes(gzip.compress("".join(lines).encode(), compresslevel=1))
    return path


def run_matcher(dataset: LinkDataset, graphs: list[Path], **options: object) -> kgweave.Alignment:
    if len(graphs) == 1:
        return kgweave.dedupe(*graphs, previous=options.get("previous"))
    return kgweave.align(*graphs, anchors=dataset.anchors, **options)


def list_pairs(result: kgweave.Alignment) -> set[frozenset[str]]:
    """Return the links, or for `dedupe` all pairs within a cluster."""
    if result.run.command != "dedupe":
        return {frozenset((link.subject, link.object)) for link in result.links}
    clusters = defaultdict(list)
    for member in result.clusters:
        clusters[member.cluster].append(member.entity)
    return {frozenset((a, b)) for group in clusters.values() for a in group for b in group if a < b}


def measure_link(dataset: LinkDataset, directory: Path) -> None:
    """Hold out some records of the first source, and link them to a run on the others."""
    first, *others = dataset.graphs
    records = read_records(first)
    anchored = {iri for pair in dataset.read_gold_links("train") for iri in pair}
    subjects = [subject for subject in records if subject not in anchored]
    held_out = set(random.Random(0).sample(subjects, int(HELD_OUT_FRACTION * len(subjects))))
    batch = run_matcher(dataset, dataset.graphs, links_only=True)
    base = write_records(directory / first.name, records, (s for s in records if s not in held_out))
    result = run_matcher(dataset, [base, *others], links_only=True)
    edges = [
        line
        for s in records
        if s not in held_out
        for line in records[s]
        if line.split(" ", 2)[2][1:-4] in held_out
    ]
    (new_path := directory / "new.nt").write_text(
        "".join([*(line for s in sorted(held_out) for line in records[s]), *edges])
    )
    linked = kgweave.link(result, new_path)
    expected = {pair for pair in list_pairs(batch) if pair & held_out}
    actual = list_pairs(linked)
    if not others:
        clusters = defaultdict(list)
        for member in (*result.clusters, *linked.clusters):
            clusters[member.cluster].append(member.entity)
        actual = {
            frozenset((m.entity, b))
            for m in linked.clusters
            for b in clusters[m.cluster]
            if b != m.entity
        }
    actual = {pair for pair in actual if pair & held_out}
    gold = {
        frozenset(pair) for pair in dataset.read_gold_links("test") if held_out.intersection(pair)
    }
    milliseconds = []
    for subject in sorted(held_out)[:LATENCY_SAMPLE_SIZE]:
        new_path.write_text("".join(records[subject]))
        start_time = time.perf_counter()
        kgweave.link(result, new_path)
        milliseconds.append(1000 * (time.perf_counter() - start_time))
    print_row(
        dataset.name,
        f"{len(expected):,}",
        f"{len(expected & actual) / len(expected):.3f}",
        f"{len(expected & actual) / max(len(actual), 1):.3f}",
        *(
            f"{2 * len(pairs & gold) / (len(pairs) + len(gold)):.3f}"
            for pairs in (expected, actual)
        ),
        *(
            f"{value:.0f}"
            for value in (min(milliseconds), statistics.median(milliseconds), max(milliseconds))
        ),
    )


def measure_update(
    dataset: LinkDataset, directory: Path, *, night_count: int, links_only: bool
) -> None:
    """Each night, 2% of each source differs: half of those records are new, and half were damaged
    and are now complete. After the last night, the sources are whole.
    """
    rng, sources = random.Random(0), list(map(read_records, dataset.graphs))
    anchored = {iri for pair in dataset.read_gold_links("train") for iri in pair}
    schedules = []
    for records in sources:
        subjects = [subject for subject in records if subject not in anchored]
        changed = rng.sample(subjects, round(NIGHTLY_FRACTION * night_count * len(records)))
        schedules.append(
            {subject: (1 + i // 2 % night_count, i % 2) for i, subject in enumerate(changed)}
        )

    def write_night(night: int) -> list[Path]:
        paths = []
        for graph, records, schedule in zip(dataset.graphs, sources, schedules, strict=True):
            pending = {
                subject: is_new for subject, (due, is_new) in schedule.items() if due > night
            }
            current = records | {s: records[s][:-1] or records[s] for s in pending}
            paths.append(
                write_records(
                    directory / graph.name, current, (s for s in records if not pending.get(s))
                )
            )
        return paths

    def compute_seconds(result: kgweave.Alignment) -> float:
        return sum(seconds for stage, seconds in result.run.seconds.items() if stage != "Reading")

    result, seconds = run_matcher(dataset, write_night(0), links_only=links_only), []
    for night in range(1, night_count + 1):
        result = run_matcher(dataset, write_night(night), previous=result, links_only=links_only)
        seconds.append(compute_seconds(result))
    fresh = run_matcher(dataset, write_night(night_count), links_only=links_only)
    print_row(
        dataset.name,
        night_count,
        *(
            f"{dataset.evaluate_links(map(tuple, list_pairs(run))).f1:.4f}"
            for run in (fresh, result)
        ),
        f"{compute_seconds(fresh):.1f}",
        f"{statistics.median(seconds):.2f}",
        f"{statistics.median(seconds) / compute_seconds(fresh):.2f}",
    )


def main() -> None:
    parser = create_parser(__doc__, DEFAULT_DATASETS)
    parser.add_argument("--part", choices=["link", "update"], default="link")
    parser.add_argument("--nights", type=int, default=20)
    parser.add_argument("--links-only", action="store_true", help="update without embeddings")
    arguments = parser.parse_args()
    if arguments.part == "link":
        print_header(
            "Dataset",
            "Links",
            "Reproduced",
            "Also in the whole run",
            "F1, whole run",
            "F1, link",
            "Min ms",
            "Median ms",
            "Max ms",
        )
        measure = measure_link
    else:
        print_header(
            "Dataset", "Nights", "F1, fresh", "F1, updated", "Fresh, s", "Update, s", "Ratio"
        )
        measure = partial(
            measure_update, night_count=arguments.nights, links_only=arguments.links_only
        )
    for name in arguments.sets:
        with tempfile.TemporaryDirectory() as directory:
            measure(LinkDataset(arguments.data / name), Path(directory))


if __name__ == "__main__":
    main()
