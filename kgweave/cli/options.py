"""The options that several commands share."""

from collections.abc import Sequence
from functools import partial

import click

from kgweave.commands.arguments import (
    DEFAULT_LANGUAGE,
    DEFAULT_MIN_CONFIDENCE,
    DEFAULT_SEED,
    DEFAULT_TOP,
)
from kgweave.preprocessing.read_options import DEFAULT_REASONER

DEFAULT_OUTPUT_DIRECTORY = "kgweave-out"


def _parse_prefixes(
    context: click.Context, option: click.Parameter, values: Sequence[str]
) -> dict[str, str]:
    prefixes = {}
    for value in values:
        prefix, separator, namespace = value.partition("=")
        if not separator:
            raise click.BadParameter(f"expected PREFIX=NAMESPACE, got {value!r}")
        prefixes[prefix.removesuffix(":")] = namespace.strip("<>")
    return prefixes


def _parse_hyperparameters(
    context: click.Context, option: click.Parameter, values: Sequence[str]
) -> dict[str, float]:
    numbers = {}
    for value in values:
        name, _, text = value.partition("=")
        try:
            numbers[name.replace("-", "_")] = int(text) if text.isdecimal() else float(text)
        except ValueError:
            raise click.BadParameter(f"expected NAME=NUMBER, got {value!r}") from None
    return numbers


hyperparameters = click.option(
    "--set",
    "hyperparameters",
    multiple=True,
    callback=_parse_hyperparameters,
    metavar="NAME=NUMBER",
    help="Set a hyperparameter, such as the weight of a term of the loss. Repeatable.",
)
anchors = click.option(
    "--anchors",
    multiple=True,
    metavar="FILE",
    help="Known links: RDF, SSSOM, Alignment format, CSV or TSV. Repeatable.",
)
ontology = click.option(
    "--ontology", multiple=True, metavar="FILE", help="Additional axioms. Repeatable."
)
reasoner = click.option(
    "--reasoner",
    default=DEFAULT_REASONER,
    metavar="NAME",
    help="With hermit, classify the ontology first. It needs Java and kgweave[hermit].",
)
seed = click.option(
    "--seed", default=DEFAULT_SEED, metavar="N", help="The same seed gives the same result."
)
output_directory = click.option(
    "-o", "--output", default=DEFAULT_OUTPUT_DIRECTORY, metavar="DIR", help="The result directory."
)
replace = click.option("--replace", is_flag=True, help="Replace the file if it exists.")
decisions = click.option(
    "--decisions",
    multiple=True,
    metavar="FILE",
    help="Accepted and rejected links, as the report saves them. Repeatable.",
)
predicate = click.option(
    "--predicate",
    metavar="IRI",
    help="The predicate of all links, such as skos:exactMatch. By default, OWL's for their kind.",
)
device = partial(
    click.option,
    "--device",
    metavar="NAME",
    help="The device for training: auto, cpu, cuda or cuda:N.",
)
threads = click.option(
    "--threads", type=int, metavar="N", help="The number of threads. By default, one per core."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
top = click.option("--top", default=DEFAULT_TOP, metavar="N", help="The number of results.")
prefixes = click.option(
    "--prefix",
    "prefixes",
    multiple=True,
    callback=_parse_prefixes,
    metavar="PREFIX=NAMESPACE",
    help="A prefix for CURIEs, in addition to those that the inputs declare. Repeatable.",
)
min_confidence = click.option(
    "--min-confidence",
    default=DEFAULT_MIN_CONFIDENCE,
    metavar="P",
    help="The confidence threshold for links. With 0, write each entity's best candidate.",
)
language = click.option(
    "--language",
    default=DEFAULT_LANGUAGE,
    metavar="TAG",
    help="The preferred language of the labels in the report and the other outputs.",
)
text = click.option(
    "--text",
    is_flag=True,
    help="Also compare names with a multilingual sentence encoder. Needs kgweave[text].",
)
text_model = click.option(
    "--text-model",
    metavar="NAME",
    help="Like --text, with this encoder from Hugging Face or a directory.",
)
spec = click.option(
    "--spec",
    metavar="FILE",
    help="A link specification in YAML: classes, ignored and corresponding properties, and keys.",
)
previous = click.option(
    "--previous",
    metavar="DIR",
    help="Update this earlier result, and keep its model, decisions and cluster IDs.",
)
refit = click.option("--refit", is_flag=True, help="With --previous, fit the model again.")
