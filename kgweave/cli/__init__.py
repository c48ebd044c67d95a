"""The command line: a thin layer on the Python API."""

import io
import sys

import click

from kgweave.cli.align import align, dedupe, explain, merge
from kgweave.cli.embed import embed, predict
from kgweave.cli.integrate import integrate, translate
from kgweave.cli.lookup import evaluate, export, inspect, similar
from kgweave.cli.production import link, publish, serve
from kgweave.cli.runner import reduce_gc_frequency


@click.group(
    commands=[
        align,
        dedupe,
        embed,
        evaluate,
        explain,
        export,
        inspect,
        integrate,
        link,
        merge,
        predict,
        publish,
        serve,
        similar,
        translate,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="kgweave")
@click.pass_context
def main(context: click.Context) -> None:
    """Link RDF knowledge graphs and embed them in one vector space."""
    context.with_resource(reduce_gc_frequency())
    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows, a pipe has a legacy encoding
        sys.stdout.reconfigure(errors="backslashreplace")
