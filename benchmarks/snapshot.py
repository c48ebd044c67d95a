"""Record the output of every command, so that `diff -r` can compare two versions of kgweave.

    python benchmarks/snapshot.py DATA after
    PYTHONPATH=other/checkout python benchmarks/snapshot.py DATA before
    diff -r before after

Arrays are recorded by digest, so both runs must use the same processor and libraries.
"""

import argparse
import contextlib
import gzip
import hashlib
import io
import json
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from safetensors.numpy import load_file

import kgweave
from kgweave.cli import main as run_cli

ROOT = Path(__file__).resolve().parent.parent
EXAMPLE = "examples/catalogue.ttl examples/shop.jsonld --ontology ontologies/books.ttl"
LINK_DATASETS = (
    "oaei_restaurant",
    "oaei_person",
    "oaei_conference",
    "oaei_doremus",
    "geo_settlements",
    "dh_idai_parthenos",
    "amazon_google",
)
EMBEDDED_DATASETS = ("oaei_restaurant_blind", "oaei_conference")
MODELS = "transrowl-hrs transrowl-hrs3 transrowl transrowl-r transr transe distmult complex rotate"
METHODS = "fedcoder projection orthogonal latent-orthogonal"
DECISIONS = """subject_id\tpredicate_id\tobject_id\tpredicate_modifier
https://library.example/record/t06\towl:sameAs\thttps://shop.example/item/5789\t
https://library.example/record/a09\towl:sameAs\thttps://shop.example/item/5789\tNot
"""
TIME_PATTERN = re.compile(rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\+00:00|after \d.*|#mapping_date.*")
MAX_TEXT_BYTES = 1 << 20


def list_example_commands() -> Iterator[str]:
    yield f"align {EXAMPLE} -o example"
    yield f"align {EXAMPLE} --links-only --min-confidence 0 -o guesses"
    yield f"align {EXAMPLE} --links-only --decisions decisions.tsv -o reviewed"
    for directory in ("example", "guesses", "reviewed"):
        for output_option in ("--json", ""):
            for entities in (":a09", ":w05 shop:7011", ":t06", ":a01", ":a02 shop:5789"):
                yield f"explain {directory} {entities} {output_option}"
            yield f"merge {directory} -o {directory}.nt --replace {output_option}"
    yield "merge example --named-graphs --prefer 2 --decisions decisions.tsv -o merged.trig --json"
    for extension in (".sssom.tsv", ".rdf", ".ttl", ".vec", ".bin", ".npy", ".nt"):
        yield f"export example exported{extension}"
    for model in [*MODELS.split(), "transh"]:
        options = f"--model {model} --dim 8 --epochs 3 -o {model}"
        yield f"embed examples/catalogue.ttl --ontology ontologies/books.ttl {options}"
    yield "embed examples/shop.jsonld --dim 8 --model transe --loss margin --optimizer sgd -o shop"
    spaces = "transe shop --anchors example/links.nt"
    for method in METHODS.split():
        yield f"integrate {spaces} --method {method} -o {method}"
    yield f"integrate {spaces} --layers 2 --loss paper -o deep"
    yield f"integrate {spaces} --mode fine-tune -o fine-tuned"
    yield f"integrate {spaces} --method translation -o translated"
    yield f"integrate {EXAMPLE} --mode joint --anchors example/links.nt -o joint"
    yield "integrate complex --extend fedcoder -o extended"
    yield "translate fedcoder shop/embeddings.nt.gz --from 1 --to 0 -o translated.vec"
    yield f"align {EXAMPLE} --model transe --space examples/shop.jsonld shop -o ready"
    for output_option in ("--json", ""):
        yield f"inspect examples/catalogue.ttl --ontology ontologies/books.ttl {output_option}"
        yield f"inspect example/links.sssom.tsv {output_option}"
        yield f"predict transrowl-hrs :a03 book:siblingOf --keep-refuted {output_option}"
        yield f"predict complex ? book:wrote :w05 -o predicted.ttl {output_option}"
        yield f"similar example :a08 --across {output_option}"
        yield f"similar fedcoder :a03 {output_option}"
        yield f"evaluate fedcoder --test example/links.nt {output_option}"
        yield f"evaluate transrowl-hrs --test examples/catalogue.ttl {output_option}"


def list_dataset_commands(data_directory: Path) -> Iterator[str]:
    for name in dict.fromkeys([*LINK_DATASETS, *EMBEDDED_DATASETS]):
        directory = data_directory / "align" / name
        graphs = [
            f"data/align/{name}/{path.name}"
            for path in sorted(directory.glob("*.gz"))
            if not path.name.startswith(("train.", "valid.", "test.", "reference"))
        ]
        options = "" if name in EMBEDDED_DATASETS else "--links-only"
        if (directory / "train.nt.gz").exists():
            options += f" --anchors data/align/{name}/train.nt.gz"
        yield f"align {' '.join(graphs)} {options} -o {name}"
        yield f"evaluate {name} --test data/align/{name}/test.nt.gz --json"
        yield f"merge {name} -o {name}.nt --json"
        yield f"inspect {graphs[0]} --json"
        for link in kgweave.load(name).links[:200:40]:
            yield f"explain {name} {shlex.quote(link.subject)} --json"
    nell = "data/complete/nell"
    options = f"--ontology {nell}/ontology.nt.gz --valid {nell}/valid.nt.gz --dim 16 --epochs 2"
    yield f"embed {nell}/train.nt.gz {options} -o nell"
    yield f"evaluate nell --test {nell}/test.nt.gz --false {nell}/false.nt.gz --json"
    yield f"inspect {nell}/train.nt.gz --ontology {nell}/ontology.nt.gz --json"
    for case in sorted(path.parent.name for path in data_directory.glob("cases/*/a.ttl")):
        yield f"align data/cases/{case}/a.ttl data/cases/{case}/b.ttl --links-only -o {case}"
        yield f"merge {case} -o {case}.nt --json"


def record_command(command: str) -> bytes:
    """Run one command in this process, and return the command line with its stdout."""
    with contextlib.redirect_stdout(io.StringIO()) as stdout:
        run_cli(shlex.split(command), standalone_mode=False)
    return f"$ kgweave {command}\n{stdout.getvalue()}".encode()


def record_file(path: Path) -> bytes:
    """Return the content of an output file without timestamps, or its digest if it is large."""
    if path.suffix == ".safetensors":
        return "".join(
            f"{name} {array.dtype} {array.shape} {hashlib.sha256(array.tobytes()).hexdigest()}\n"
            for name, array in sorted(load_file(path).items())
        ).encode()
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    if path.name == "manifest.json":
        manifest = json.loads(content)
        manifest |= {key: list(manifest[key]) for key in ("seconds", "files", "checksums")}
        for source in manifest["sources"] + manifest["space_files"] + manifest["anchor_files"]:
            source["sha256"] = ""  # that of a result directory depends on its timestamps
        content = json.dumps(manifest, indent=2).encode()
    elif path.suffix == ".json":
        content = json.dumps(json.loads(content), indent=0, sort_keys=True).encode()
    elif path.name == "report.html":
        content = re.search(rb'\{"version":.*', content)[0].replace(b',"', b',\n"')
    content = re.sub(rb"sha256:\w+", b"sha256", TIME_PATTERN.sub(b"", content))
    content = content.replace(bytes(Path.cwd()), b"")
    if len(content) > MAX_TEXT_BYTES:
        return hashlib.sha256(content).hexdigest().encode()
    return content


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="directory with align/, complete/ and cases/")
    parser.add_argument("output", type=Path, help="new directory for the records")
    arguments = parser.parse_args()
    data_directory, output_directory = arguments.data.resolve(), arguments.output.resolve()
    output_directory.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as work_directory, contextlib.chdir(work_directory):
        for name in ("examples", "ontologies"):
            shutil.copytree(ROOT / name, name, ignore=shutil.ignore_patterns("*.py*"))
        Path("data").symlink_to(data_directory)
        Path("decisions.tsv").write_text(DECISIONS)
        with (output_directory / "stdout.txt").open("wb") as transcript:
            for commands in (list_example_commands(), list_dataset_commands(data_directory)):
                transcript.writelines(TIME_PATTERN.sub(b"", record_command(c)) for c in commands)
        for path in filter(Path.is_file, Path().rglob("*")):
            (output_directory / path).parent.mkdir(parents=True, exist_ok=True)
            (output_directory / path).write_bytes(record_file(path))


if __name__ == "__main__":
    main()
