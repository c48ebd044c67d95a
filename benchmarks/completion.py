"""Measure link prediction and triple classification for each model and optimizer.

`--part timed` runs the command line with default settings, one run at a time. `--part table`
compares the models, and includes the ablation.
"""

import tempfile
from operator import attrgetter
from pathlib import Path

import numpy as np
from harness import create_parser, map_in_processes, measure_kgweave, print_header, print_row
from poster import compute_poster_hits

import kgweave

ONTOLOGY_DATASETS = ["dbpedia15k", "nell"]
SEEDS = range(3)
EPOCHS = 12
"""Below the default, because the table has 50 runs."""
ABLATION_CONFIGS = {
    "TransR": {"model": "transr"},
    "TransR, axiom negatives": {"model": "transr", "axioms": "negatives"},
    "TransR, axiom terms": {"model": "transr", "axioms": "terms"},
    "TransROWL": {"model": "transrowl"},
    "TransROWL-HRS": {},
}
SINGLE_SEED_CONFIGS = {
    "TransROWL-HRS, Adam": {"optimizer": "adam"},
    "TransROWL-HRS, momentum": {"optimizer": "momentum"},
    "TransROWL-HRS, SGD": {"optimizer": "sgd"},
    "TransROWL-HRS, margin loss": {"loss": "margin", "epochs": None},
    "TransROWL-HRS, three levels": {"model": "transrowl-hrs3"},
    "TransROWL^R": {"model": "transrowl-r"},
    "TransE": {"model": "transe"},
    "DistMult": {"model": "distmult"},
    "ComplEx": {"model": "complex"},
    "RotatE": {"model": "rotate"},
}


def find_optional_inputs(directory: Path) -> dict[str, Path]:
    """Return the ontology and validation files that exist, by parameter name of `embed`."""
    paths = {name: directory / f"{name}.nt.gz" for name in ("ontology", "valid")}
    return {name: path for name, path in paths.items() if path.exists()}


def train_and_evaluate(
    directory: Path, options: dict[str, object], seed: int
) -> kgweave.Evaluation:
    options = find_optional_inputs(directory) | {"epochs": EPOCHS} | options
    result = kgweave.embed(directory / "train.nt.gz", **options, seed=seed)
    return kgweave.evaluate(result, directory / "test.nt.gz")


def format_metric_cells(runs: list[kgweave.Evaluation]) -> list[str]:
    """Return the means over `runs`, each as "other relations / rdf:type"."""

    def format_means(metric_path: str, digits: int = 3) -> str:
        get_metric = attrgetter(metric_path)
        means = [
            np.mean([get_metric(run.groups[group]) for run in runs]) for group in ("other", "type")
        ]
        return " / ".join(f"{mean:.{digits}f}" for mean in means)

    totals = [run.groups["all"] for run in runs]
    mrr_cell = format_means("filtered.mrr")
    if len(runs) > 1:
        mrr_cell += f" ± {np.std([total.filtered.mrr for total in totals], ddof=1):.3f}"
    return [
        format_means("raw.mr", digits=0),
        format_means("raw.hits_at_10"),
        format_means("filtered.mr", digits=0),
        format_means("filtered.hits_at_10"),
        mrr_cell,
        *(
            format_means(f"classification.{name}", digits=2)
            for name in ("accuracy", "precision", "recall", "fpr")
        ),
        f"{np.mean([total.refuted for total in totals]):.3f}",
    ]


def print_model_table(directories: list[Path]) -> None:
    configs = ABLATION_CONFIGS | SINGLE_SEED_CONFIGS
    seeds = {name: SEEDS if name in ABLATION_CONFIGS else SEEDS[:1] for name in configs}
    tasks = [
        (directory, options, seed)
        for directory in directories
        for name, options in configs.items()
        for seed in seeds[name]
    ]
    evaluations = map_in_processes(train_and_evaluate, tasks)
    print_header(
        *("Set", "Model", "MR raw", "Hits@10 raw", "MR", "Hits@10", "MRR"),
        *("Accuracy", "Precision", "Recall", "FPR", "Refuted"),
    )
    for directory in directories:
        for name in configs:
            runs = [next(evaluations) for _ in seeds[name]]
            print_row(directory.name, name, *format_metric_cells(runs))
        fraction = runs[0].groups["all"].unanswerable
        print_row(directory.name, f"{runs[0].unseen:,} unseen; {fraction:.1%} unanswerable")


def print_timing_table(directories: list[Path]) -> None:
    print_header(
        "Set", "Model", "s", "GB", "MRR", "Hits@10", "Poster's Hits@10", "With unseen as misses"
    )
    for directory in directories:
        inputs = find_optional_inputs(directory)
        has_ontology = "ontology" in inputs
        for model in ["transrowl-hrs"] if has_ontology else ["transe", "complex"]:
            with tempfile.TemporaryDirectory() as work_directory:
                output_directory = Path(work_directory, "out")
                options = [token for name, path in inputs.items() for token in (f"--{name}", path)]
                options += ["--model", model, "-o", output_directory]
                run = measure_kgweave("embed", directory / "train.nt.gz", *options)
                result = kgweave.load(output_directory)
            ranks = kgweave.evaluate(result, directory / "test.nt.gz").groups["all"].filtered
            poster_cells = [
                "{:.2f} / {:.2f}".format(
                    *compute_poster_hits(result, directory, unseen_is_miss=unseen_is_miss)
                )
                if has_ontology
                else ""
                for unseen_is_miss in (False, True)
            ]
            print_row(
                *(directory.name, model, f"{run.seconds:.0f}", f"{run.peak_gigabytes:.2f}"),
                *(f"{ranks.mrr:.3f}", f"{ranks.hits_at_10:.3f}", *poster_cells),
            )


def main() -> None:
    parser = create_parser(__doc__, ())
    parser.add_argument("--part", choices=["timed", "table"], default="timed")
    arguments = parser.parse_args()
    if arguments.part == "table":
        print_table, default_sets = print_model_table, ONTOLOGY_DATASETS
    else:
        print_table, default_sets = print_timing_table, [*ONTOLOGY_DATASETS, "fb15k-237"]
    print_table([arguments.data / name for name in arguments.sets or default_sets])


if __name__ == "__main__":
    main()
