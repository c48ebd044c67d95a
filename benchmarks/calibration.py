"""Check that confidences, and the summary's estimates, agree with the gold standard."""

import random
from pathlib import Path

import numpy as np
from benchmark_data import LinkDataset
from harness import create_parser, map_in_processes, print_header, print_row
from matplotlib import pyplot

import kgweave

COMPLETE_DATASETS = [
    *("srprs_fr_en", "openea_d_w_15k_v1", "openea_d_w_15k_v1_attributes", "movies_tmdb_tvdb"),
    *("oaei_person_blind", "oaei_restaurant_blind", "oaei_doremus_blind", "oaei_doremus_fp_trap"),
    *("dblp_acm", "abt_buy", "amazon_google", "geo_settlements", "musicbrainz_20k"),
    *("imdb_dbpedia", "oaei_anatomy", "oaei_conference"),
]
"""Their gold standards claim to list every link between the types that they cover."""
ESTIMATED_DATASETS = ["amazon_google", "abt_buy", "dblp_acm", "oaei_anatomy"]

_BIN_COUNT = 10
_ANCHOR_COUNTS = (30, 200, 600)
_THRESHOLDS = (0.3, 0.6, 0.9)


def list_outcomes(directory: Path) -> list[tuple[float, bool]]:
    """Return the confidence of each entity's best candidate, and whether it is correct."""
    dataset = LinkDataset(directory)
    options = {"anchors": dataset.anchors, "links_only": True, "min_confidence": 0, "threads": 1}
    links = kgweave.align(*dataset.graphs, **options).links
    outcomes = (
        (link.confidence, dataset.classify_link(link.subject, link.object)) for link in links
    )
    return [
        (confidence, is_correct) for confidence, is_correct in outcomes if is_correct is not None
    ]


def report_calibration(directories: list[Path], plot_path: Path | None) -> None:
    results = map_in_processes(list_outcomes, [(directory,) for directory in directories])
    confidence, is_correct = np.concatenate(list(results)).T
    bins = np.minimum(confidence * _BIN_COUNT, _BIN_COUNT - 1).astype(int)
    counts = np.bincount(bins)
    means, precisions = (np.bincount(bins, values) / counts for values in (confidence, is_correct))
    print_header("Confidence", "Pairs", "Mean confidence", "Precision", "Difference")
    for index, (count, mean, precision) in enumerate(zip(counts, means, precisions, strict=True)):
        title = f"{index / _BIN_COUNT:.1f} to {(index + 1) / _BIN_COUNT:.1f}"
        print_row(
            title, f"{count:,}", f"{mean:.3f}", f"{precision:.3f}", f"{precision - mean:+.3f}"
        )
    if plot_path:
        figure, axes = pyplot.subplots(figsize=(4.5, 4.5), layout="constrained")
        axes.fill_between([0, 1], [-0.05, 0.95], [0.05, 1.05], color="0.88", label="within 0.05")
        axes.plot(means, precisions, "o-", label="kgweave")
        axes.set(xlabel="Mean confidence", ylabel="Precision", xlim=(0, 1), ylim=(0, 1))
        axes.legend(loc="upper left")
        figure.savefig(plot_path, dpi=110)


def check_estimate(directory: Path, anchor_count: int, threshold: float) -> list[str]:
    """Use a random sample of the gold standard as anchors, and return a row of the table."""
    dataset = LinkDataset(directory)
    anchors = random.Random(0).sample(sorted(dataset.read_gold_links("test")), anchor_count)
    options = {"anchors": anchors, "links_only": True, "min_confidence": threshold, "threads": 1}
    result = kgweave.align(*dataset.graphs, **options)
    links = ((link.subject, link.object) for link in result.links)
    metrics, estimate = (
        dataset.evaluate_links(links, set(map(frozenset, anchors))),
        result.run.estimate,
    )
    cells = [dataset.name, str(anchor_count), str(threshold)]
    for true, value, interval in (
        (metrics.precision, estimate.precision, estimate.precision_interval),
        (metrics.recall, estimate.recall, estimate.recall_interval),
    ):
        if value is None:
            cells += [f"{true:.2f}", "none", "no estimate"]
            continue
        holds = abs(true - value) <= 0.05 or interval[0] <= true <= interval[1]
        text = f"{value:.2f} ({interval[0]:.2f} to {interval[1]:.2f})"
        cells += [f"{true:.2f}", text, "yes" if holds else "no"]
    return cells


def main() -> None:
    parser = create_parser(__doc__, COMPLETE_DATASETS)
    parser.add_argument("--part", choices=("confidence", "estimate"), default="confidence")
    parser.add_argument("--plot", type=Path, help="where to write the reliability diagram")
    arguments = parser.parse_args()
    if arguments.part == "confidence":
        report_calibration([arguments.data / name for name in arguments.sets], arguments.plot)
        return
    print_header(
        "Dataset",
        "Anchors",
        "Threshold",
        "Precision",
        "Estimate",
        "Holds",
        "Recall",
        "Estimate",
        "Holds",
    )
    tasks = [
        (arguments.data / name, anchor_count, threshold)
        for name in ESTIMATED_DATASETS
        for anchor_count in _ANCHOR_COUNTS
        for threshold in _THRESHOLDS
    ]
    for cells in map_in_processes(check_estimate, tasks):
        print_row(*cells)


if __name__ == "__main__":
    main()
