"""The commands that put a result to use: `link`, `serve` and `publish`."""

from contextlib import suppress
from functools import partial
from typing import Any

import click

import kgweave
from kgweave.cli import options
from kgweave.cli.runner import print_text, run_long_command, translate_errors
from kgweave.cli.source_options import add_read_options, apply_source_options, contact, timeout
from kgweave.cli.terminal import show_progress
from kgweave.commands.arguments import DEFAULT_HOST, DEFAULT_PORT


@click.command()
@click.argument("result", metavar="DIR")
@click.argument("name", metavar="SOURCE")
@click.option(
    "--as",
    "source",
    default="1",
    metavar="N",
    help="The source of DIR that the records belong to, by position from 1 or by name.",
)
@click.option(
    "--min-confidence",
    type=float,
    metavar="P",
    help="The confidence threshold. By default, that of DIR.",
)
@options.threads
@click.option(
    "-o", "--output", default="kgweave-linked", metavar="DIR", help="The new result directory."
)
@add_read_options
def link(result: str, name: str, **arguments: Any) -> None:
    """Link the new records in SOURCE with the model of a result, which stays as it is."""
    with translate_errors():
        sources, arguments = apply_source_options([name], arguments)
    if arguments.pop("imports"):
        raise click.UsageError("--imports does not apply: link uses the axioms of DIR")
    main_files = "links.nt", "links.sssom.tsv", "clusters.tsv"
    run_long_command(partial(kgweave.link, result), sources, arguments, main_files=main_files)


@click.command()
@click.argument("result", metavar="DIR")
@click.option(
    "--source",
    metavar="N",
    help="The source to reconcile against, by position from 1 or by name. By default, the last.",
)
@click.option(
    "--host",
    default=DEFAULT_HOST,
    metavar="ADDRESS",
    help="Any other address than loopback needs a token.",
)
@click.option("--port", default=DEFAULT_PORT, metavar="PORT", help="With 0, any free port.")
@click.option(
    "--token",
    envvar="KGWEAVE_SERVE_TOKEN",
    show_envvar=True,
    metavar="TEXT",
    help="The secret that each request must have.",
)
@click.option(
    "--allow-origin",
    "allow_origins",
    multiple=True,
    metavar="ORIGIN",
    help="Let this web page read the data, such as OpenRefine's http://127.0.0.1:3333. Repeatable.",
)
def serve(**arguments: Any) -> None:
    """Offer a result as a Reconciliation Service, for OpenRefine. Needs kgweave[serve]."""

    def announce_url(url: str) -> None:
        print_text(f"Serving {url}; stop with Ctrl-C")
        if not arguments["allow_origins"]:
            print_text("For OpenRefine, start it with --allow-origin http://127.0.0.1:3333")

    with translate_errors(), suppress(KeyboardInterrupt):
        kgweave.serve(**arguments, on_ready=announce_url)


@click.command()
@click.argument("result", metavar="DIR")
@click.argument("url", metavar="URL")
@click.option("--graph", required=True, metavar="IRI", help="The named graph to replace.")
@click.option("--vectors", is_flag=True, help="Also publish the vectors.")
@click.option("--facts", is_flag=True, help="Also publish the likely new facts of each source.")
@click.option(
    "--update-url", metavar="URL", help="The update service, if it is not at a usual path."
)
@timeout
@contact
def publish(result: str, url: str, timeout: float, contact: str | None, **arguments: Any) -> None:
    """Write the links of a result, with their provenance, into a graph of a triple store.

    URL is the store's query, update or Graph Store service.
    """
    endpoint = kgweave.Endpoint(url, timeout=timeout, contact=contact)
    with translate_errors(), show_progress() as progress:
        publication = kgweave.publish(result, endpoint, **arguments, progress=progress)
    print_text(publication.summary())
