"""The public description of a remote source.

`kgweave --help` imports this module, so it must not import any third-party library.
"""

import math
import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real
from pathlib import Path
from typing import NamedTuple

from kgweave.errors import UsageError


@dataclass(frozen=True, eq=False)
class Endpoint:
    """A SPARQL endpoint or the URL of a dump, with connection options and a selection of triples.

    Attributes:
        url: An http or https URL. It may contain credentials, so `repr` omits it.
        graphs: Select only these named graphs.
        classes: Select only the instances of these classes, with their descriptions.
        query: Select the result of this CONSTRUCT query.
        user: The user name for basic or digest authentication, whichever the server requests.
        password: The password of `user`.
        token: The token for bearer authentication.
        snapshots: The directory in which to save the download.
        reuse_snapshot: Whether to read a saved download of the same request, if there is one.
        timeout: The connect and read timeout, in seconds.
        max_triples: A selection with more triples is refused before it is downloaded.
        contact: An e-mail address or a URL for the User-Agent header, which public servers such as
            Wikidata's ask for. The default is the environment variable `KGWEAVE_CONTACT`.
    """

    url: str = field(repr=False)
    _: KW_ONLY
    graphs: str | Sequence[str] = ()
    classes: str | Sequence[str] = ()
    query: str | None = None
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)
    snapshots: str | os.PathLike[str] | None = None
    reuse_snapshot: bool = False
    timeout: float = 120
    max_triples: int = 20_000_000
    contact: str | None = None


class LookupTerms(NamedTuple):
    """The local values by which an endpoint is asked for candidates. Each list is sorted."""

    labels: list[tuple[str, str]]
    """Each with its language tag, or ""."""
    identifiers: list[str]
    iris: list[str]
    language: str
    """The language in which the user wants labels."""

    @property
    def counts(self) -> tuple[int, int, int]:
        return len(self.labels), len(self.identifiers), len(self.iris)


@dataclass(frozen=True, eq=False, kw_only=True)
class LookupEndpoint(Endpoint):
    """An endpoint of which only the candidates for `terms` are downloaded."""

    terms: LookupTerms = field(repr=False)
    cache_directory: Path | None
    """Holds the finished batches, so that an interrupted lookup resumes."""


def get_contact(endpoint: Endpoint) -> str:
    return str(endpoint.contact or os.environ.get("KGWEAVE_CONTACT", "")).strip()


def is_url(value: object) -> bool:
    """Return whether `value` is a string with the scheme http or https."""
    return isinstance(value, str) and value.lower().startswith(("http://", "https://"))


def validate_endpoint(endpoint: Endpoint) -> None:
    """Raise `UsageError` if the URL scheme, a limit or the snapshot options are invalid."""
    if not is_url(endpoint.url):
        raise UsageError("the URL of an endpoint must start with http:// or https://")
    for option, value in (("timeout", endpoint.timeout), ("max-triples", endpoint.max_triples)):
        if not (isinstance(value, Real) and 0 < float(value) < math.inf):
            raise UsageError(f"{option} must be a finite number above 0, got {value!r}")
    if not ((contact := get_contact(endpoint)).isascii() and contact.isprintable()):
        raise UsageError(f"contact must be printable ASCII for an HTTP header, got {contact!r}")
    if endpoint.reuse_snapshot and endpoint.snapshots is None:
        raise UsageError(
            "--reuse-snapshot requires --snapshots DIR (in Python, reuse_snapshot and snapshots)"
        )
