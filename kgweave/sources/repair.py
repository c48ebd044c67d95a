"""Repair invalid IRIs and language tags."""

import re
from functools import lru_cache
from urllib.parse import quote

import pyoxigraph as ox

from kgweave.rdf.diagnostics import Diagnostics
from kgweave.rdf.iris import is_iri, resolve_reference

IRI_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:")

_ILLEGAL_CHARACTER = re.compile(
    r"%(?![0-9A-Fa-f]{2})|[^A-Za-z0-9._~:/?@!$&'()*+,;=%"
    r"\xa0-\ud7ff\uf900-\ufdcf\ufdf0-\uffef\U00010000-\U0001fffd\U00020000-\U0002fffd-]"
)
_OPTIONAL_IPV6_HOST = re.compile(r"(?:\w+://\[[0-9A-Fa-f:.]+\])?")
_MAX_STANDARD_SUBTAGS = 16


def repair_iri(text: str, base: str | None) -> str:
    """Percent-encode the characters that an IRI must not contain, and resolve it against `base`.

    If `base` is None, a relative IRI stays relative.
    """
    if is_iri(text):
        return text
    text = text.strip()
    host_end = _OPTIONAL_IPV6_HOST.match(text).end()  # type: ignore[union-attr]
    components = (
        _ILLEGAL_CHARACTER.sub(_percent_encode, component)
        for component in text[host_end:].split("#", 1)
    )
    text = text[:host_end] + "#".join(components)
    if not IRI_SCHEME.match(text):
        if base is None:
            return text
        text = resolve_reference(base, text)
    if is_iri(text):
        return text
    scheme, _, remainder = text.partition(":")  # the host or the port is invalid
    return f"{scheme}:{quote(remainder, safe='/%')}"


@lru_cache(maxsize=1024)
def repair_language_tag(tag: str) -> str:
    """Return a valid BCP 47 tag in lowercase, with the base direction of `tag` if it has one.

    Invalid subtags are kept as private-use subtags: zh-classical becomes zh-x-classica-l.
    """
    if tag.endswith(("--ltr", "--rtl")):
        return repair_language_tag(tag[:-5]) + tag[-5:]
    subtags = re.findall(r"[a-z0-9]+", tag.lower())
    for standard_count in range(min(len(subtags), _MAX_STANDARD_SUBTAGS), -1, -1):
        standard_subtags = subtags[:standard_count] or ["und"]
        private_subtags = [
            chunk for subtag in subtags[standard_count:] for chunk in re.findall(".{1,8}", subtag)
        ]
        private_use = ["x", *private_subtags] if private_subtags else []
        try:
            return str(ox.Literal("", language="-".join(standard_subtags + private_use)).language)
        except ValueError:
            continue
    raise AssertionError("und followed by private-use subtags is always valid")


class TermRepairer:
    """Repairs terms, and records each repair in `diagnostics`."""

    def __init__(self, base: str | None, diagnostics: Diagnostics) -> None:
        self._base = base
        self.diagnostics = diagnostics

    def repair_iri(self, text: str, line: int | None = None) -> str:
        if (iri := repair_iri(text, self._base)) != text:
            self.diagnostics.add("iri", f"<{text}>", line)
        return iri

    def repair_language_tag(self, text: str, line: int | None = None) -> str:
        if (tag := repair_language_tag(text)) != text.lower():
            self.diagnostics.add("language", text or "an empty one", line)
        return tag


def _percent_encode(match: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in match[0].encode(errors="surrogatepass"))
