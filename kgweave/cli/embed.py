"""`kgweave embed` and `kgweave predict`."""

from typing import Any

import click

import kgweave
from kgweave.cli import options
from kgweave.cli.runner import print_result, run_long_command, translate_errors
from kgweave.cli.source_options import add_read_options, apply_source_options
from kgweave.cli.terminal import show_progress
from kgweave.commands.arguments import DEFAULT_MIN_PROBABILITY, DEFAULT_MODEL
from kgweave.embedding.settings import AXIOM_MODES, LEARNING_RATES, LOSSES, MODELS

_WILDCARD = "?"


@click.command()
@click.argument("source")
@options.ontology
@click.option("--valid", metavar="FILE", help="Validation triples, for early stopping.")
@click.option(
    "--model",
    default=DEFAULT_MODEL,
    metavar="NAME",
    help=f"One of {', '.join(MODELS)}; or any other of PyKEEN's, which trains more slowly.",
)
@click.option("--loss", metavar="|".join(LOSSES))
@click.option("--optimizer", metavar="|".join(LEARNING_RATES))
@click.option("--learning-rate", type=float, metavar="X", help="The initial learning rate.")
@click.option("--dim", type=int, metavar="N", help="The dimension of the vectors.")
@click.option("--epochs", type=int, metavar="N", help="The number of passes over the triples.")
@click.option("--axioms", metavar="|".join(AXIOM_MODES), help="What the axioms are used for.")
@options.hyperparameters
@options.reasoner
@options.seed
@options.device(default="auto")
@options.threads
@options.output_directory
@add_read_options
def embed(source: str, **arguments: Any) -> None:
    """Train an embedding model on one graph, with a vector for each entity.

    The options that show no default have one that depends on the model.
    """
    with translate_errors():
        sources, arguments = apply_source_options([source], arguments)
    run_long_command(
        kgweave.embed,
        sources,
        arguments,
        main_files=["embeddings.nt.gz", "model.safetensors"],
        memory_advice="a lower --dim needs less",
    )


@click.command()
@click.argument("result", metavar="DIR")
@click.argument("subject", required=False)
@click.argument("predicate", required=False)
@click.argument("object", default=_WILDCARD)
@click.option(
    "--source", metavar="NAME", help="The source of align to complete: a name, or 1, 2..."
)
@options.top
@click.option(
    "--min-probability",
    type=float,
    default=DEFAULT_MIN_PROBABILITY,
    help="The threshold for all likely facts of a source.",
)
@click.option("--keep-refuted", is_flag=True, help="Also show triples that the ontology refutes.")
@options.prefixes
@click.option("-o", "--output", metavar="FILE", help="Also write them as RDF: .ttl or .nt.")
@options.as_json
def predict(as_json: bool, **arguments: Any) -> None:
    """List the most plausible new triples that complete a pattern.

    Each term is an IRI or a CURIE. Omit OBJECT to predict objects, or give '?' as SUBJECT to
    predict subjects. With a result of align, --source and no pattern, list all likely new facts of
    that source.
    """
    arguments |= {key: None for key in ("subject", "object") if arguments[key] == _WILDCARD}
    with translate_errors(), show_progress() as progress:
        predictions = kgweave.predict(**arguments, progress=progress)
    print_result(predictions, as_json=as_json)
