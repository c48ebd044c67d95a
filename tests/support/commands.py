"""Run commands, and inspect what they print, import and write."""

import gzip
import json
import re
import subprocess
import sys
from pathlib import Path

import rdflib

import kgweave
from support.helpers import run_cli

KGWEAVE_COMMAND = [sys.executable, "-m", "kgweave"]
VECTOR_PREDICATE = rdflib.URIRef("urn:kgweave:vocab#vector")


def align_links(*sources, **options):
    return kgweave.align(*sources, links_only=True, **options)


def run_cli_json(*arguments):
    return json.loads(run_cli(*arguments, "--json").stdout)


def assert_cli_error(arguments, exit_code, message):
    """Assert that the command prints one error with `message`, and creates no default output.

    `run_cli` propagates an unhandled exception, so a traceback fails the test too.
    """
    result = run_cli(*arguments)
    assert (result.exit_code, result.stdout, result.stderr.count("Error: ")) == (exit_code, "", 1)
    assert message in result.stderr
    assert not Path("kgweave-out").exists()


def list_imported_packages(*arguments):
    """Run a command in a new process, and return the top-level modules that it imported."""
    command = [sys.executable, "-X", "importtime", "-m", "kgweave", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return set(re.findall(r"\| +(\w+)$", log, re.MULTILINE))


def read_tree(directory):
    """Return the content of each file below `directory`, and None for each subdirectory."""
    return {
        path.relative_to(directory).as_posix(): path.read_bytes() if path.is_file() else None
        for path in Path(directory).rglob("*")
    }


def parse_gzipped_ntriples(path):
    return rdflib.Graph().parse(data=gzip.decompress(Path(path).read_bytes()), format="nt")


def read_rdf_vectors(path):
    """Parse the `kgweave:vector` statements of a gzipped N-Triples file with rdflib."""
    pairs = parse_gzipped_ntriples(path).subject_objects(VECTOR_PREDICATE)
    return {str(iri): json.loads(vector) for iri, vector in pairs}
