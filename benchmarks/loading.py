"""Compare time and memory of reading a file with kgweave and with rdflib.

    python benchmarks/loading.py [--sizes 300000 3000000] [--peer-up-to 1000000] [FILE...]

Each run is a new process. Time and peak memory exclude the imports. Without FILE arguments, the
graphs are generated.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pyoxigraph as ox
from generator import generate_graphs
from harness import print_row
from xopen import xopen

_MEASURE_SCRIPT = """
import json, re, sys, time
{imports}
def get_peak_megabytes():
    return int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1024
initial_megabytes, start_time = get_peak_megabytes(), time.perf_counter()
triple_count = len({read_expression})
seconds = time.perf_counter() - start_time
print(json.dumps([triple_count, seconds, get_peak_megabytes() - initial_megabytes]))
"""
READERS = {
    "kgweave": (
        "import kgweave.sources.parsers.rdfxml, kgweave.sources.reader as r",
        "r.read_graph(sys.argv[1])",
    ),
    "rdflib": ("import rdflib", "rdflib.Graph().parse(sys.argv[1])"),
}
_PREFIXES = {"": "http://s1.example/", "rdfs": "http://www.w3.org/2000/01/rdf-schema#"}


def measure_reader(reader, path, repetitions=1):
    """Return the triple count, the seconds and the megabytes of the fastest run."""
    imports, read_expression = READERS[reader]
    script = _MEASURE_SCRIPT.format(imports=imports, read_expression=read_expression)
    command = [sys.executable, "-c", script, path]
    return min(json.loads(subprocess.check_output(command)) for _ in range(repetitions))


def compare_readers(name, source_path, work_directory, max_rdflib_triples):
    """Convert an N-Triples file to three syntaxes, and print a table row for each."""
    with xopen(source_path, "rb") as stream:
        quads = sorted(ox.parse(stream, ox.RdfFormat.N_TRIPLES), key=lambda quad: str(quad.subject))
    for syntax in (ox.RdfFormat.N_TRIPLES, ox.RdfFormat.TURTLE, ox.RdfFormat.RDF_XML):
        path = work_directory / f"graph.{syntax.file_extension}"
        ox.serialize(quads, path, syntax, prefixes=_PREFIXES)
        triple_count, seconds, megabytes = measure_reader("kgweave", path, repetitions=3)
        cells = [name, syntax.name, f"{triple_count:,}", f"{seconds:.2f}", f"{megabytes:,.0f}"]
        if triple_count <= max_rdflib_triples:
            rdflib_count, rdflib_seconds, rdflib_megabytes = measure_reader("rdflib", path)
            assert rdflib_count == triple_count
            cells += [f"{rdflib_seconds:.1f}", f"{rdflib_megabytes:,.0f}"]
            cells += [f"{rdflib_seconds / seconds:.1f}x", f"1/{rdflib_megabytes / megabytes:.1f}"]
        print_row(*cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="N-Triples files")
    parser.add_argument(
        "--sizes", nargs="+", type=int, default=[300_000, 3_000_000], help="triples to generate"
    )
    parser.add_argument(
        "--peer-up-to", type=int, default=1_000_000, help="maximum triple count for rdflib"
    )
    arguments = parser.parse_args()
    print("| Graph | Syntax | Triples | s | MB | rdflib, s | rdflib, MB | Speed | Memory |")
    print("|---|---|--:|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as work_directory:
        for path in arguments.files:
            name = f"{path.parent.name}/{path.name}"
            compare_readers(name, path, Path(work_directory), arguments.peer_up_to)
        for triple_count in [] if arguments.files else arguments.sizes:
            path = generate_graphs(Path(work_directory), entity_count=triple_count // 5)[0]
            compare_readers("generated", path, Path(work_directory), arguments.peer_up_to)


if __name__ == "__main__":
    main()
