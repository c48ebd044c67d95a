"""The commands that examine a source or any result: `inspect`, `evaluate`, `similar`, `export`."""

from contextlib import nullcontext
from typing import Any

import click

import kgweave
from kgweave.cli import options, source_options
from kgweave.cli.runner import print_result, print_text, translate_errors
from kgweave.cli.terminal import show_progress
from kgweave.remote.endpoint import is_url


@click.command()
@click.argument("source")
@options.ontology
@options.reasoner
@click.option("--all", "show_all", is_flag=True, help="List every violation, as --json does.")
@options.as_json
@source_options.add_read_options
def inspect(source: str, as_json: bool, show_all: bool, **arguments: Any) -> None:
    """Count what a source holds, and list the triples that violate its axioms."""
    with translate_errors(), show_progress() if is_url(source) else nullcontext() as progress:
        sources, arguments = source_options.apply_source_options([source], arguments)
        inspection = kgweave.inspect(*sources, **arguments, progress=progress)
    print_result(inspection, as_json=as_json, show_all=show_all)


@click.command()
@click.argument("result", metavar="DIR")
@click.option("--test", required=True, metavar="FILE", help="Test triples, or reference links.")
@click.option(
    "--valid",
    metavar="FILE",
    help="Further true triples, to filter ranks and choose thresholds. By default, embed's.",
)
@click.option(
    "--false",
    multiple=True,
    metavar="FILE",
    help="False triples to classify. By default, test triples are corrupted. Repeatable.",
)
@click.option("--errors", is_flag=True, help="List the false and the missed links, with reasons.")
@source_options.strict
@options.seed
@options.as_json
def evaluate(as_json: bool, **arguments: Any) -> None:
    """Score a result on true links, or a result of align or embed on true triples."""
    with translate_errors(), show_progress() as progress:
        evaluation = kgweave.evaluate(**arguments, progress=progress)
    print_result(evaluation, as_json=as_json)


@click.command()
@click.argument("result", metavar="DIR")
@click.argument("entity", metavar="IRI")
@options.top
@click.option("--across", is_flag=True, help="Search only the other sources.")
@options.prefixes
@options.as_json
def similar(as_json: bool, **arguments: Any) -> None:
    """List the entities whose vectors are nearest to that of an IRI, a CURIE or a label."""
    with translate_errors():
        print_result(kgweave.similar(**arguments), as_json=as_json)


@click.command()
@click.argument("result", metavar="DIR")
@click.argument("file")
@click.option(
    "--table",
    metavar="links|clusters",
    help="What a CSV or Parquet file is to hold, if its name does not end in that word.",
)
@options.predicate
@click.option(
    "--metadata",
    "entries",
    multiple=True,
    metavar="KEY=VALUE",
    help="SSSOM metadata, such as license, mapping_set_id or creator_id. Repeatable.",
)
@options.replace
def export(file: str, entries: tuple[str, ...], **arguments: Any) -> None:
    """Write a result's vectors, links or clusters in the format that the name of FILE selects.

    For vectors, it ends in .nt or .nt.gz for RDF; .txt, .vec or .bin for word2vec; or .npy, .npz
    or .parquet. For links, it ends in .csv or links.parquet; .sssom.tsv; .rdf for the OAEI's
    Alignment format; or .ttl for RDF with confidence and provenance. For clusters, it ends in
    clusters.csv or clusters.parquet.
    """
    from kgweave.storage.exports import choose_content

    metadata: dict[str, list[str]] = {}
    with translate_errors():
        for key, separator, value in (entry.partition("=") for entry in entries):
            if not separator:
                raise kgweave.UsageError(f"--metadata must be KEY=VALUE, got {key!r}")
            metadata.setdefault(key, []).append(value)
        kgweave.export(file=file, metadata=metadata, **arguments)
    print_text(f"Wrote {file} ({choose_content(file, arguments['table'])})")
