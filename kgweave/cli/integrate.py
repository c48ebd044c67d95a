"""`kgweave integrate`, and `kgweave translate`, which needs its result."""

from typing import Any

import click

import kgweave
from kgweave.cli import options, source_options
from kgweave.cli.runner import print_text, run_long_command, translate_errors
from kgweave.integration.settings import ACTIVATIONS, DISTANCES, LOSSES, METHODS, MODES

_PER_SPACE = "Give it once for all spaces, or once for each."


@click.command()
@click.argument("names", nargs=-1, metavar="SPACE SPACE...")
@options.anchors
@click.option("--method", metavar="NAME", help=f"One of {', '.join(METHODS)}.")
@click.option("--mode", metavar="|".join(MODES), help="Whether the spaces themselves are trained.")
@click.option("--model", multiple=True, metavar="NAME", help=f"For the joint mode. {_PER_SPACE}")
@options.ontology
@click.option("--extend", metavar="DIR", help="Add the spaces to this result, whose vectors stay.")
@click.option("--dim", type=int, metavar="N", help="The dimension of the common space.")
@click.option(
    "--layers", type=int, multiple=True, metavar="N", help=f"The encoder's depth. {_PER_SPACE}"
)
@click.option(
    "--activation",
    multiple=True,
    metavar="NAME",
    help=f"One of {', '.join(ACTIVATIONS)}. {_PER_SPACE}",
)
@click.option("--distance", metavar="|".join(DISTANCES))
@click.option("--loss", metavar="|".join(LOSSES))
@click.option("--epochs", type=int, metavar="N", help="The number of passes over the anchors.")
@options.hyperparameters
@click.option("--vectors-only", is_flag=True, help="Ignore the edges of a space that has a graph.")
@click.option(
    "--iris",
    "iri_files",
    type=(str, str),
    multiple=True,
    metavar="SPACE FILE",
    help="The IRIs of an array's rows, one per line. Repeatable.",
)
@click.option(
    "--base",
    "bases",
    type=(str, str),
    multiple=True,
    metavar="SPACE IRI",
    help="The namespace for the keys of a space that are not IRIs. Repeatable.",
)
@options.seed
@options.threads
@options.output_directory
@source_options.strict
@source_options.add_endpoint_options
def integrate(names: tuple[str, ...], iri_files: Any, bases: Any, **arguments: Any) -> None:
    """Map embedding spaces of any models and dimensions into one.

    Each SPACE is a result directory, or a file of vectors: kgweave's RDF, word2vec, TSV, CSV, npy,
    npz or Parquet. Where an option lists its values, the first is the default.
    """
    iri_files, bases = dict(iri_files), dict(bases)
    with translate_errors():
        for flag, values in (("--iris", iri_files), ("--base", bases)):
            if unknown_names := values.keys() - set(names):
                raise kgweave.UsageError(f"{flag}: {min(unknown_names)} is not among the spaces")
        sources, arguments = source_options.apply_source_options(names, arguments)
    spaces = [
        kgweave.Space(name, iri_files.get(name), bases.get(name))
        if name in iri_files | bases
        else source
        for name, source in zip(names, sources, strict=True)
    ]
    main_files = ["embeddings.nt.gz", "model.safetensors"]
    run_long_command(kgweave.integrate, spaces, arguments, main_files=main_files)


@click.command()
@click.argument("result", metavar="DIR")
@click.argument("vectors", metavar="FILE")
@click.option(
    "--from", "source", required=True, metavar="SPACE", help="Its name, or its position from 0."
)
@click.option("--to", "target", metavar="SPACE", help="By default, the common space.")
@click.option("-o", "--output", required=True, metavar="FILE", help="In any format of export.")
@click.option("--iris", metavar="FILE", help="The IRIs of an array's rows, one per line.")
@click.option("--base", metavar="IRI", help="The namespace for keys that are not IRIs.")
@options.replace
def translate(vectors: str, iris: str | None, base: str | None, **arguments: Any) -> None:
    """Map a file of vectors from one integrated space into the common one, or into another."""
    with translate_errors():
        kgweave.translate(vectors=kgweave.Space(vectors, iris, base), **arguments)
    print_text(f"Wrote {arguments['output']}")
