"""Measure quality, time and memory of `kgweave align` on each dataset, and those of a baseline."""

import json
import tempfile
from pathlib import Path

import numpy as np
from benchmark_data import LinkDataset, read_link_confidences
from harness import create_parser, measure_kgweave, measure_python, print_header, print_row

DEFAULT_DATASETS = [
    *("dbp15k_fr_en", "dbp15k_zh_en", "srprs_fr_en", "openea_d_w_15k_v1", "movies_tmdb_tvdb"),
    *("oaei_person_blind", "oaei_restaurant_blind", "oaei_doremus_blind", "dblp_acm"),
    *("amazon_google", "geo_settlements", "musicbrainz_20k", "oaei_anatomy", "oaei_conference"),
    *("abt_buy", "imdb_dbpedia", "oaei_doremus_fp_trap", "openea_d_w_15k_v1_attributes"),
    *("dh_defc_pactols", "dh_idai_parthenos", "dh_oeai_parthenos", "dh_tadirah_unesco"),
    *("mse_mi_matonto", "commonkg_nell_dbpedia", "dblp_scholar"),
]


def measure_baseline(dataset: LinkDataset) -> tuple[float, float]:
    """Return the F1 of peer.py at its optimal threshold, which needs the gold, and its seconds."""
    run = measure_python(Path(__file__).with_name("peer.py"), *dataset.graphs)
    rows = [line.split("\t") for line in run.stdout_lines]
    f1_scores = (
        dataset.evaluate_links(
            (left, right) for left, right, cosine in rows if float(cosine) >= threshold
        ).f1
        for threshold in np.arange(0.1, 1, 0.1)
    )
    return max(f1_scores), run.seconds


def list_align_arguments(dataset: LinkDataset, options: list[str], output: Path) -> list[object]:
    anchors = ["--anchors", dataset.anchors] if dataset.anchors else []
    return ["align", *dataset.graphs, *anchors, *options, "-o", output]


def measure_quality(dataset: LinkDataset, options: list[str], result_directory: Path) -> list[str]:
    """Return the table cells of one dataset. `options` are passed to `kgweave align`."""
    measure_kgweave(*list_align_arguments(dataset, options, result_directory))
    confidences = read_link_confidences(result_directory)
    metrics = dataset.evaluate_links(confidences)
    confident_metrics = dataset.evaluate_links(
        pair for pair, confidence in confidences.items() if confidence >= 0.9
    )
    confident_count = confident_metrics.evaluated_count
    estimate = json.loads((result_directory / "manifest.json").read_bytes())["estimate"]
    return [
        f"{metrics.f1:.4f}",
        f"{metrics.precision:.3f} / {metrics.recall:.3f}",
        f"{estimate['precision']:.3f} / {estimate['recall']:.3f}" if estimate else "",
        f"{confident_metrics.precision:.3f} of {confident_count:,}" if confident_count else "none",
    ]


def compare_with_baseline(
    dataset: LinkDataset, options: list[str], result_directory: Path
) -> list[str]:
    arguments = list_align_arguments(dataset, options, result_directory)
    run = measure_kgweave(*arguments, "--links-only")
    f1 = dataset.evaluate_links(read_link_confidences(result_directory)).f1
    baseline_f1, baseline_seconds = measure_baseline(dataset)
    return [f"{f1:.4f}", f"{baseline_f1:.3f}", f"{run.seconds:.1f}", f"{baseline_seconds:.1f}"]


PARTS = {
    "quality": (
        measure_quality,
        ("F1", "Precision / recall", "Estimated", "Precision at 0.9"),
    ),
    "baseline": (compare_with_baseline, ("F1", "Baseline F1", "Time, s", "Baseline time, s")),
}


def main() -> None:
    parser = create_parser(__doc__, DEFAULT_DATASETS)
    parser.add_argument("--part", choices=PARTS, default="quality")
    parser.add_argument("--text", action="store_true", help="use the sentence encoder")
    arguments = parser.parse_args()
    options = ["--text"] if arguments.text else []
    measure, titles = PARTS[arguments.part]
    print_header("Dataset", *titles)
    for name in arguments.sets:
        dataset = LinkDataset(arguments.data / name)
        with tempfile.TemporaryDirectory() as work_directory:
            print_row(name, *measure(dataset, options, Path(work_directory, "result")))


if __name__ == "__main__":
    main()
