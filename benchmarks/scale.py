"""Measure quality, time and memory of `kgweave align` by size and count of generated graphs."""

import argparse
import json
import tempfile
from pathlib import Path

from generator import generate_graphs
from harness import measure_kgweave, print_header, print_row


def measure_alignment(entity_count: int, source_count: int, options: list[str]) -> list[str]:
    """Return the table cells of one problem size. `options` are passed to `kgweave align`."""
    with tempfile.TemporaryDirectory() as work_directory:
        directory, output_directory = Path(work_directory), Path(work_directory, "out")
        graphs = generate_graphs(directory, entity_count, source_count)
        run = measure_kgweave(
            "align",
            *graphs,
            "--anchors",
            directory / "anchors.nt",
            "-o",
            output_directory,
            *options,
        )
        evaluation = measure_kgweave(
            "evaluate", output_directory, "--test", directory / "test.nt", "--json"
        )
        manifest = json.loads((output_directory / "manifest.json").read_bytes())
        with (output_directory / "links.nt").open() as stream:
            entity = stream.readline().split()[0]
        commands = ["explain", "similar"] if manifest["vectors"] else ["explain"]
        lookups = [measure_kgweave(command, output_directory, entity) for command in commands]
        return [
            f"{manifest['sources'][0]['triples']:,}",
            f"{json.loads(''.join(evaluation.stdout_lines))['all_links']['f1']:.4f}",
            f"{run.seconds:,.0f}",
            f"{run.cpu_seconds:,.0f}",
            f"{run.peak_gigabytes:.2f}",
            f"{(output_directory / 'report.html').stat().st_size / 1e6:.1f}",
            ", ".join(f"{seconds:.0f}" for seconds in manifest["seconds"].values()),
            ", ".join(f"{lookup.seconds:.1f}" for lookup in lookups),
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entities", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--sources", type=int, nargs="+", default=[2])
    arguments, options = parser.parse_known_args()
    print_header(
        *("Sources", "Entities", "Triples", "F1", "s", "CPU s", "GB", "Report, MB", "s by stage"),
        "`explain`, `similar`, s",
    )
    for source_count in arguments.sources:
        for entity_count in arguments.entities:
            cells = measure_alignment(entity_count, source_count, options)
            print_row(source_count, f"{entity_count:,}", *cells)


if __name__ == "__main__":
    main()
