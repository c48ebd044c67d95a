"""Defaults and validation for the arguments that several commands share.

`kgweave --help` imports this module, so it imports nothing heavy.
"""

import os
import re
from typing import Any

from kgweave.errors import UsageError
from kgweave.utils.validation import validate_integer

AnySource = Any
"""A file, a directory, a URL, `-`, an `Endpoint`, a stream, or an object that holds triples."""
AnySpec = Any
"""A link specification: the path of a YAML or JSON file, or a mapping of the same form."""

CARDINALITIES = ("auto", "one-to-one", "many-to-many")
DEFAULT_HOST = "127.0.0.1"
DEFAULT_LANGUAGE = "en"
DEFAULT_MIN_CONFIDENCE = 0.6
"""Above even odds, because a false link costs more than a missed one."""
DEFAULT_MODEL = "transrowl-hrs"
DEFAULT_PORT = 8000
DEFAULT_SEED = 0
DEFAULT_TEXT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
DEFAULT_MIN_PROBABILITY = 0.8
DEFAULT_TOP = 10

_MAX_DIM = 2048
_MAX_EPOCHS = 100_000
_MAX_THREADS = 1024
_MAX_TOP = 10_000_000


def validate_seed(seed: object) -> int:
    return validate_integer(seed, name="seed", minimum=0, maximum=2**63 - 1)


def validate_dim(dim: object) -> int:
    return validate_integer(dim, name="dim", minimum=1, maximum=_MAX_DIM)


def validate_epochs(epochs: object) -> int:
    return validate_integer(epochs, name="epochs", minimum=1, maximum=_MAX_EPOCHS)


def validate_top(top: object) -> int:
    return validate_integer(top, name="top", minimum=1, maximum=_MAX_TOP)


def validate_threads(threads: object) -> int | None:
    if threads is None:
        return None
    return validate_integer(threads, name="threads", minimum=1, maximum=_MAX_THREADS)


def validate_device(device: object) -> str:
    name = str(device).lower()
    if not re.fullmatch(r"auto|cpu|cuda(:\d{1,2})?", name):
        raise UsageError(f"device must be auto, cpu, cuda or cuda:N, got {device!r}")
    return name


def validate_predicate(predicate: object) -> str | None:
    """Return the full IRI for an IRI or for a CURIE with a standard prefix."""
    if predicate is None:
        return None
    from kgweave.rdf.iris import expand_curie, is_iri, strip_brackets
    from kgweave.rdf.vocabulary import IDENTITY, SKOS, STANDARD_PREFIXES

    iri = expand_curie(strip_brackets(str(predicate)))
    is_absolute = is_iri(iri) and ("://" in iri or iri.startswith("urn:"))
    if not is_absolute or iri in STANDARD_PREFIXES.values():
        raise UsageError(
            f"predicate must be a full IRI or a CURIE such as skos:exactMatch, got {predicate!r}"
        )
    skos_matches = (f"{SKOS}{kind}Match" for kind in ("close", "broad", "narrow", "related"))
    for known_iri in (*IDENTITY, *skos_matches):
        if iri != known_iri and iri.lower() == known_iri.lower():
            raise UsageError(f"predicate {predicate} does not exist; did you mean <{known_iri}>?")
    return iri


def validate_language(language: object) -> str:
    if not (
        isinstance(language, str) and re.fullmatch(r"[A-Za-z]{2,3}(-[A-Za-z\d]{1,8})*", language)
    ):
        raise UsageError(f"language must be a language tag such as en or pt-BR, got {language!r}")
    return language


def resolve_text_model(text: bool, text_model: object) -> str | None:
    if text_model is None:
        return DEFAULT_TEXT_MODEL if text else None
    if not (isinstance(text_model, str | os.PathLike) and os.fspath(text_model)):
        raise UsageError(f"text_model must be a model name or a directory, got {text_model!r}")
    return str(os.fspath(text_model))
