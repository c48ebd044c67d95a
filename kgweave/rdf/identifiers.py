"""Give each spelling of a registered identifier or an address one canonical form."""

import re
from urllib.parse import unquote

from kgweave.rdf.iris import canonicalize_iri

_DOI = re.compile(r"(?:https?://(?:dx\.)?doi\.org/|doi: ?|urn:doi:)?(10\.\d{4,9}/\S+?)\.?", re.I)
_ORCID = re.compile(r"(?:(?:https?://)?(?:www\.)?orcid\.org/)?((?:\d{4}-){3}\d{3}[\dX])/?", re.I)
_ISBN = re.compile(
    r"(?:urn:isbn:|isbn(?:-1[03])?:? ?)?((?:\d[- ]?){9}(?:(?:\d[- ]?){3})?[\dX])", re.I
)
_MAIL = re.compile(r"(?:mailto:)?([^\s@/:]+@[^\s@/?]+\.[^\s@/?]+)(?:\?.*)?", re.I)
_PHONE_IRI = re.compile(r"tel:(.+)")
_MAX_LENGTH = 500
POSSIBLE_IDENTIFIER_PATTERN = r"(?i)[@:/%]|isbn|www\.|-\d{4}-\d{4}-|[^ -~]"
"""It occurs in every text for which `canonicalize_identifier` has a result."""


def canonicalize_identifier(text: str) -> str | None:
    """Return the canonical form of a DOI, ORCID, mail, phone or web address, or else None.

    `text` may be an IRI or a lexical form. An ISBN counts only with a prefix that says so.
    """
    text = text.strip()
    if len(text) > _MAX_LENGTH:
        return None
    for pattern in (_DOI, _ORCID, _MAIL, _PHONE_IRI):
        if match := pattern.fullmatch(unquote(text)):
            return match[1].lower()
    if text[:8].lower().startswith(("isbn", "urn:isbn")):
        return canonicalize_isbn(text)
    if text.startswith(("http://", "https://", "www.")) and " " not in text:
        return canonicalize_iri(text if text[0] == "h" else f"http://{text}")
    return None


def is_mail_address(text: str) -> bool:
    return len(text) <= _MAX_LENGTH and bool(_MAIL.fullmatch(text.strip()))


def canonicalize_isbn(text: str) -> str | None:
    """Return the ISBN-13, or None if `text` is no ISBN. One in 11 phone numbers passes as one."""
    if not (match := _ISBN.fullmatch(text.strip())):
        return None
    from stdnum import isbn

    return isbn.to_isbn13(isbn.compact(match[1])) if isbn.is_valid(match[1]) else None
