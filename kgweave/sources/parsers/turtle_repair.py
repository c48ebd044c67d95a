"""Repair invalid IRIs and language tags in the text of Turtle, TriG, N-Triples or N-Quads."""

import re
from collections.abc import Iterator
from typing import IO

from kgweave.sources.repair import TermRepairer

_BLOCK_SIZE = 1 << 20
_UNICODE_ESCAPE = re.compile(r"\\u([0-9A-Fa-f]{4})|\\U(000[0-9A-Fa-f]{5})")
_ESCAPED_SURROGATE_PAIR = re.compile(rb"\\\\|\\u([dD][89abAB]\w\w)\\u([dD][c-fC-F]\w\w)")
_TOKEN = re.compile(
    rb"""<<|<(?P<iri>[^<>\r\n]*+)>
    |(?P<string>(?P<open>\"\"\"|''')(?:[^"'\\]++|\\.?|(?!(?P=open))["'])*+(?P<close>(?P=open))?
        |"(?:[^"\\\r\n]++|\\.)*+"|'(?:[^'\\\r\n]++|\\.)*+')
     (?:@(?P<tag>[\w\x80-\xff-]*+))?
    |\#[^\r\n]*+|(?P<percent>\\%(?![0-9A-Fa-f]{2}))|\\.""",
    re.VERBOSE | re.DOTALL,
)
"""A token to repair, or one without a named group whose content must not be taken for a token."""


def repair_turtle(stream: IO[bytes], repairer: TermRepairer) -> Iterator[bytes]:
    """Yield the repaired text of `stream` in blocks. Line numbers do not change."""
    line, valid_iri_tokens, carryover = 1, set[bytes](), b""
    while True:
        new_text = stream.read(_BLOCK_SIZE + len(carryover)) + stream.readline()
        if not (block := carryover + new_text):
            return
        block_repairer = _BlockRepairer(block, line, repairer, valid_iri_tokens)
        repaired = _TOKEN.sub(block_repairer.repair_token, block)
        carryover = block[block_repairer.complete_length :] if new_text else b""
        line = block_repairer.advance_to(block_repairer.complete_length)
        yield repaired[: len(repaired) - len(carryover)]


class _BlockRepairer:
    """Repairs the tokens of one block of complete lines, in order.

    Attributes:
        complete_length: The offset of a multiline string that continues in the next block, or
            else the length of the block.
    """

    def __init__(
        self, block: bytes, first_line: int, repairer: TermRepairer, valid_iri_tokens: set[bytes]
    ) -> None:
        self._block = block
        self._repairer = repairer
        self._valid_iri_tokens = valid_iri_tokens
        self._line = first_line
        self._offset = 0
        self.complete_length = len(block)

    def advance_to(self, offset: int) -> int:
        """Return the line number at `offset`, which must not decrease between calls."""
        self._line += self._block.count(b"\n", self._offset, offset)
        self._offset = offset
        return self._line

    def repair_token(self, match: re.Match[bytes]) -> bytes:
        token = match[0]
        if token in self._valid_iri_tokens or not match.lastgroup:
            return token
        if match["open"] and not match["close"]:
            self.complete_length = match.start()
            return token
        line = self.advance_to(match.start())
        if match["percent"]:
            name_start = self._block[max(match.start() - 80, 0) : match.end()].split()[-1]
            self._repairer.diagnostics.add("iri", name_start.decode(errors="replace") + "…", line)
            return b"%25"
        if match["string"]:
            string = _ESCAPED_SURROGATE_PAIR.sub(_decode_surrogate_pair, match["string"])
            if match["tag"] is None:
                return string
            tag = self._repairer.repair_language_tag(match["tag"].decode(errors="replace"), line)
            return b"%b@%b" % (string, tag.encode())
        try:
            iri = _UNICODE_ESCAPE.sub(_decode_unicode_escape, match["iri"].decode())
            iri = iri.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeError:
            return token  # the parser reports the error
        repaired = f"<{self._repairer.repair_iri(iri, line)}>".encode()
        if repaired == token:
            self._valid_iri_tokens.add(token)
        return repaired


def _decode_unicode_escape(match: re.Match[str]) -> str:
    return chr(int(match[1] or match[2], 16))


def _decode_surrogate_pair(match: re.Match[bytes]) -> bytes:
    """Return the UTF-8 for a character that an older tool escaped as two UTF-16 code units."""
    if not match[1]:  # an escaped backslash
        return match[0]
    return bytes.fromhex((match[1] + match[2]).decode()).decode("utf-16-be").encode()
