"""Validate and split IRIs, and expand CURIEs."""

from collections.abc import Mapping
from urllib.parse import quote, unquote, urljoin

import pyoxigraph as ox

from kgweave.rdf.vocabulary import STANDARD_PREFIXES

IriPair = tuple[str, str]

DEFAULT_BASE_SCHEME = "kgweave://"


def is_iri(text: str) -> bool:
    """Return whether `text` is a valid absolute IRI."""
    try:
        ox.NamedNode(text)
    except ValueError:
        return False
    return True


def format_default_base(label: str) -> str:
    """Return the base IRI of the source with this `label`, for users who give none."""
    return f"{DEFAULT_BASE_SCHEME}{quote(label.replace(' ', '-'), safe='', errors='replace')}/"


def resolve_reference(base: str, reference: str) -> str:
    """Resolve a relative IRI. If `base` has no authority, as a URN does, it is a prefix."""
    scheme, separator, rest = base.partition("://")
    if not separator:
        return base + reference
    # urljoin resolves only the schemes that it knows.
    return scheme + urljoin(f"http://{rest}", reference).removeprefix("http")


def strip_brackets(text: str) -> str:
    """Remove the whitespace and the angle brackets around an IRI that a user typed."""
    return text.strip().removeprefix("<").removesuffix(">")


def expand_curie(text: str, prefixes: Mapping[str, str] = STANDARD_PREFIXES) -> str:
    """Expand `prefix:reference` if `prefixes` has the prefix, and else return `text`.

    A reference that starts with `//` belongs to an absolute IRI, whose scheme is no prefix.
    """
    prefix, colon, reference = text.partition(":")
    if colon and prefix in prefixes and not reference.startswith("//"):
        return prefixes[prefix] + reference
    return text


def find_namespace_end(iri: str) -> int:
    """Return the index of the last `/` or `#`, or else of the last `:`, or else -1."""
    return max(iri.rfind("/"), iri.rfind("#"), 0) or iri.rfind(":")


def get_local_name(iri: str) -> str:
    """Return the last non-empty segment of `iri`, percent-decoded."""
    iri = iri.rstrip("/#")
    return unquote(iri[find_namespace_end(iri) + 1 :])


def get_namespace(iri: str) -> str:
    """Return `iri` without its last non-empty segment."""
    iri = iri.rstrip("/#")
    return iri[: find_namespace_end(iri) + 1]


def get_authority(iri: str) -> str:
    """Return the host of a hierarchical IRI without `www.`, and else the scheme."""
    scheme, _, rest = iri.partition(":")
    return rest[2:].partition("/")[0].lower().removeprefix("www.") if rest[:2] == "//" else scheme


def canonicalize_iri(iri: str) -> str:
    """Return a key that is equal for the spellings of one web address.

    They may differ in `http` or `https`, in `www.`, in percent-encoding and in a final slash.
    """
    if not iri.startswith(("http://", "https://")):
        return iri
    path = iri.partition("//")[2].partition("/")[2]
    return f"//{get_authority(iri)}/{unquote(path).rstrip('/')}"


def sort_pair(left: str, right: str) -> IriPair:
    """Return the two IRIs in ascending order, which is the key of an undirected link."""
    return (left, right) if left <= right else (right, left)
