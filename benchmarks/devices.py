"""Compare time and quality of `embed` and `align` on a CUDA GPU and on the CPU of one machine."""

import argparse
import json
import tempfile
from pathlib import Path
from typing import NamedTuple

from generator import generate_graphs
from harness import measure_kgweave, print_header, print_row

MODEL_BY_DATASET = {"dbpedia15k": "transrowl-hrs", "fb15k-237": "complex"}
GENERATED_DATASET = "generated"
DATASETS = [*MODEL_BY_DATASET, "dbp15k_fr_en", GENERATED_DATASET]


class Workload(NamedTuple):
    title: str
    command: list[object]
    test_path: Path


def create_workload(name: str, data_directory: Path, work_directory: Path) -> Workload:
    if name == GENERATED_DATASET:
        graphs = generate_graphs(work_directory, entity_count=100_000, source_count=2)
        command = ["align", *graphs, "--anchors", work_directory / "anchors.nt"]
        return Workload("`align`, 100,000 generated entities", command, work_directory / "test.nt")
    if model := MODEL_BY_DATASET.get(name):
        directory = data_directory / "complete" / name
        options = [token for path in directory.glob("ontology.*") for token in ("--ontology", path)]
        command = ["embed", directory / "train.nt.gz", *options, "--model", model]
        return Workload(f"`embed` {name}, {model}", command, directory / "test.nt.gz")
    directory = data_directory / "align" / name
    command = ["align", directory / "fr.nt.gz", directory / "en.nt.gz"]
    command += ["--anchors", directory / "train.nt.gz"]
    return Workload(f"`align` {name}", command, directory / "test.nt.gz")


def evaluate_result(result_directory: Path, test_path: Path) -> str:
    """Return the table cell with the F1 of an alignment, or the MRR of an embedding."""
    is_embedding = not (result_directory / "links.nt").exists()
    valid_path = test_path.with_name("valid.nt.gz")
    options = ["--valid", valid_path] if is_embedding and valid_path.exists() else []
    run = measure_kgweave("evaluate", result_directory, "--test", test_path, *options, "--json")
    metrics = json.loads("".join(run.stdout_lines))
    if "all_links" in metrics:
        return f"F1 {metrics['all_links']['f1']:.4f}"
    return f"MRR {metrics['groups']['all']['filtered']['mrr']:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="directory with align/ and complete/")
    parser.add_argument("--sets", nargs="+", choices=DATASETS, default=DATASETS)
    parser.add_argument("--devices", nargs="+", default=["cpu", "cuda"])
    arguments, options = parser.parse_known_args()
    print_header("Command", "Device", "s", "Training, s", "Quality")
    with tempfile.TemporaryDirectory() as work_directory:
        output_directory = Path(work_directory, "out")
        for name in arguments.sets:
            title, command, test_path = create_workload(name, arguments.data, Path(work_directory))
            for device in arguments.devices:
                run = measure_kgweave(
                    *command, "--device", device, "-o", output_directory, *options
                )
                manifest = json.loads((output_directory / "manifest.json").read_bytes())
                stage = "Training" if command[0] == "embed" else "Embedding"
                time_cells = f"{run.seconds:.0f}", f"{manifest['seconds'][stage]:.1f}"
                print_row(title, device, *time_cells, evaluate_result(output_directory, test_path))


if __name__ == "__main__":
    main()
