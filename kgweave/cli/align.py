"""`kgweave align` and `dedupe`, and the commands that need their result: `explain` and `merge`."""

from typing import Any

import click

import kgweave
from kgweave.cli import options
from kgweave.cli.runner import print_result, print_text, run_long_command, translate_errors
from kgweave.cli.source_options import add_read_options, apply_source_options
from kgweave.commands.arguments import CARDINALITIES, DEFAULT_MODEL
from kgweave.embedding.settings import MODELS
from kgweave.integration.settings import LOSSES

_MAIN_FILES = ("report.html", "links.nt", "links.sssom.tsv", "clusters.tsv")
_UPDATE_FILES = ("added.nt", "removed.nt", "changes.ru")


@click.command()
@click.argument("names", nargs=-1, metavar="SOURCE SOURCE...")
@options.anchors
@options.decisions
@options.ontology
@options.spec
@click.option(
    "--cardinality",
    default="auto",
    metavar="NAME",
    help=f"One of {', '.join(CARDINALITIES)}. With auto, the run detects duplicates.",
)
@options.previous
@options.refit
@click.option(
    "--lookup",
    is_flag=True,
    help="Fetch only candidates from the endpoints. This sends local labels and identifiers there.",
)
@options.min_confidence
@options.predicate
@options.language
@click.option("--links-only", is_flag=True, help="Skip the embeddings, which is faster.")
@click.option("--model", default=DEFAULT_MODEL, metavar="NAME", help=f"One of {', '.join(MODELS)}.")
@click.option(
    "--loss",
    default=LOSSES[0],
    metavar="|".join(LOSSES),
    help="With paper, train the models and FedCoder with their papers' losses.",
)
@options.hyperparameters
@options.reasoner
@click.option(
    "--space",
    "spaces",
    type=(str, str),
    multiple=True,
    metavar="SOURCE SPACE",
    help="Use pretrained vectors for this source instead of training. Repeatable.",
)
@options.seed
@options.text
@options.text_model
@options.device(default="cpu")
@options.threads
@click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Run the large steps on this Dask cluster. Needs kgweave[cluster].",
)
@options.output_directory
@add_read_options
def align(names: tuple[str, ...], spaces: tuple[tuple[str, str], ...], **arguments: Any) -> None:
    """Link the entities that two or more graphs share, and embed them in one space.

    Each SOURCE is an RDF file, a table, a directory, the URL of a dump or a SPARQL endpoint, or -
    for standard input. Links and axioms that the sources contain are used too.
    """
    with translate_errors():
        sources, arguments = apply_source_options(names, arguments)
    main_files = _list_main_files(arguments)
    if not arguments["links_only"]:
        main_files.append("embeddings.nt.gz")
    run_long_command(
        kgweave.align,
        sources,
        arguments | {"spaces": dict(spaces)},
        main_files=main_files,
        memory_advice="--links-only needs less",
    )


@click.command()
@click.argument("name", metavar="SOURCE")
@options.anchors
@options.decisions
@options.ontology
@options.spec
@options.previous
@options.refit
@options.min_confidence
@options.predicate
@options.language
@options.seed
@options.text
@options.text_model
@options.threads
@options.output_directory
@add_read_options
def dedupe(name: str, **arguments: Any) -> None:
    """Find the individuals that one graph describes more than once, and cluster them.

    SOURCE is an RDF file, a directory, the URL of a dump or a SPARQL endpoint, or - for standard
    input.
    """
    with translate_errors():
        sources, arguments = apply_source_options([name], arguments)
    run_long_command(kgweave.dedupe, sources, arguments, main_files=_list_main_files(arguments))


@click.command()
@click.argument("result", metavar="DIR")
@click.argument("entity", metavar="IRI")
@click.argument("other", metavar="[IRI]", required=False)
@options.prefixes
@click.option(
    "--language", metavar="TAG", help="The language of labels. By default, that of the run."
)
@options.as_json
def explain(as_json: bool, **arguments: Any) -> None:
    """Explain why two entities were linked, or why not.

    Each is an IRI, a CURIE or a label. With one entity, explain its counterpart or its best
    candidate in each other source.
    """
    with translate_errors():
        print_result(kgweave.explain(**arguments), as_json=as_json)


@click.command()
@click.argument("result", metavar="[DIR]", default=options.DEFAULT_OUTPUT_DIRECTORY)
@click.option("-o", "--output", metavar="FILE", help="By default merged.ttl, or merged.trig.")
@click.option(
    "--prefer",
    multiple=True,
    metavar="SOURCE",
    help="Keep the IRIs of this source, given by name or by position from 1. Repeatable.",
)
@click.option("--named-graphs", is_flag=True, help="Put each source into a named graph.")
@options.decisions
@click.option(
    "--min-confidence", default=0.0, metavar="P", help="Use only links with this confidence."
)
@options.replace
@click.option("--all", "show_all", is_flag=True, help="List every conflict, as --json does.")
@options.as_json
def merge(output: str | None, as_json: bool, show_all: bool, **arguments: Any) -> None:
    """Write the sources as one graph, in which linked entities have one IRI."""
    output = output or ("merged.trig" if arguments["named_graphs"] else "merged.ttl")
    with translate_errors():
        print_result(kgweave.merge(**arguments, output=output), as_json=as_json, show_all=show_all)
    if not as_json:
        print_text(f"Wrote {output}")


def _list_main_files(arguments: dict[str, Any]) -> list[str]:
    return [*_MAIN_FILES, *(_UPDATE_FILES if arguments["previous"] else ())]
