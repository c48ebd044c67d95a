"""Measure the time of each command, relative to the time that rdflib takes to parse the input.

Each value is the median over several new processes. The runs are interleaved with the baseline.
"""

import os
import tempfile
from pathlib import Path
from statistics import median

from benchmark_data import LinkDataset
from harness import create_parser, measure_python, print_header, print_row

ROOT = Path(__file__).parent.parent
_PARSE_SCRIPT = """import gzip, rdflib, sys
for name in sys.argv[1:]:
    rdflib.Graph().parse(gzip.open(name), format="nt")"""
_API_SCRIPT = (
    "import kgweave, sys; kgweave.align(*sys.argv[2:], anchors=sys.argv[1], links_only=True)"
)
_BASELINE_TITLE = "rdflib parses the files"
_EXAMPLE_TITLE = "`align` on the example"


def list_commands(dataset: LinkDataset, work_directory: Path) -> dict[str, tuple[object, ...]]:
    """Return the Python arguments of each table row, by title. Later rows read earlier results."""
    graphs, anchors = dataset.graphs, dataset.anchors
    entity, test_path = dataset.read_gold_links("test")[0][0], dataset.directory / "test.nt.gz"
    result, cli = work_directory / "out", ("-m", "kgweave")
    align_command = *cli, "align", *graphs, "--anchors", anchors, "-o", result
    examples = ROOT / "examples" / "catalogue.ttl", ROOT / "examples" / "shop.jsonld"
    return {
        _BASELINE_TITLE: ("-c", _PARSE_SCRIPT, *graphs, anchors),
        "`align --links-only`": (*align_command, "--links-only"),
        "The same in Python, writing nothing": ("-c", _API_SCRIPT, anchors, *graphs),
        "`align`": align_command,
        "`explain`": (*cli, "explain", result, entity),
        "`similar`": (*cli, "similar", result, entity),
        "`evaluate`": (*cli, "evaluate", result, "--test", test_path),
        "`merge`": (*cli, "merge", result, "-o", work_directory / "all.nt", "--replace"),
        "`--help`": (*cli, "--help"),
        "`inspect` on the example": (*cli, "inspect", examples[0]),
        _EXAMPLE_TITLE: (*cli, "align", *examples, "-o", work_directory / "example"),
    }


def main() -> None:
    parser = create_parser(__doc__, ["dbp15k_fr_en"])
    parser.add_argument("--times", type=int, default=3, help="repetitions of each command")
    arguments = parser.parse_args()
    dataset = LinkDataset(arguments.data / arguments.sets[0])
    with tempfile.TemporaryDirectory() as work_directory:
        commands = list_commands(dataset, Path(work_directory))
        cold_cache_runs = []
        for repetition in range(arguments.times):
            os.environ["NUMBA_CACHE_DIR"] = f"{work_directory}/compiled{repetition}"
            cold_cache_runs.append(measure_python(*commands[_EXAMPLE_TITLE]))
        runs_by_title = {title: [] for title in commands}
        for _ in range(arguments.times):
            for title, command in commands.items():
                runs_by_title[title].append(measure_python(*command))
    runs_by_title["The same, with nothing compiled yet"] = cold_cache_runs
    baseline_seconds = median(run.seconds for run in runs_by_title[_BASELINE_TITLE])
    print_header("Command", "s", "Relative to rdflib", "CPU s", "GB")
    for title, runs in runs_by_title.items():
        seconds = median(run.seconds for run in runs)
        print_row(
            title,
            f"{seconds:.2f}",
            f"{seconds / baseline_seconds:.2f}",
            f"{median(run.cpu_seconds for run in runs):.1f}",
            f"{median(run.peak_gigabytes for run in runs):.2f}",
        )


if __name__ == "__main__":
    main()
