"""Decode a text file as spreadsheets save it."""

import re

from kgweave.errors import SourceError
from kgweave.rdf.diagnostics import Diagnostics

_WESTERN_ENCODING = "windows-1252"
_NOT_WESTERN_TEXT = re.compile(r"[^\x00-\xbf\u2010-\u2122]{5}|[\xc2\xc3][\xa0-\xbf]")
"""A word of another script, or a character of UTF-8, after decoding as Windows-1252."""


def decode_text(
    name: str, content: bytes, diagnostics: Diagnostics, *, encoding: str | None = None, advice: str
) -> str:
    """Decode by `encoding`, or else by the byte order mark, or else as UTF-8 or Windows-1252.

    Raises:
        SourceError: None of those fits. The message ends with `advice`.
    """
    from bs4 import UnicodeDammit

    candidates = [encoding] if encoding else ["utf-8", _WESTERN_ENCODING]
    decoded = UnicodeDammit(
        content, known_definite_encodings=candidates[: bool(encoding)], user_encodings=candidates
    )
    text, used_encoding = decoded.unicode_markup or "", decoded.original_encoding
    is_western = used_encoding == _WESTERN_ENCODING and not encoding
    is_tried = len(decoded.tried_encodings) <= len(candidates)
    if not is_tried or "\0" in text or (is_western and _NOT_WESTERN_TEXT.search(text)):
        expected = encoding or "UTF-8, Windows-1252, or UTF-16 with a byte order mark"
        raise SourceError(name, f"the text is not in {expected}; {advice}")
    if is_western:
        diagnostics.add("encoding", "Windows-1252")
    return text.removeprefix("\ufeff")
