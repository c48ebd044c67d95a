"""RDF terms, and their N-Triples syntax.

An IRI is a string, and a blank node is a string that starts with `_:`.
"""

from typing import NamedTuple, TypeAlias

from kgweave.rdf.vocabulary import XSD

STRING = XSD + "string"

_CONTROLS = (*range(0x20), *range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A))
_ESCAPES = {code: f"\\u{code:04X}" for code in _CONTROLS} | str.maketrans(
    {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
)


class Literal(NamedTuple):
    value: str
    """The lexical form."""
    datatype: str
    language: str = ""
    """The language tag, followed by the base direction if there is one: `ar--rtl`."""


TripleTerm: TypeAlias = "tuple[str, str, str | Literal | TripleTerm]"
"""A triple that is used as a term, as RDF 1.2 allows."""


def is_blank(term: str) -> bool:
    return term.startswith("_:")


def escape_text(text: str) -> str:
    return text.translate(_ESCAPES)


def format_term(term: "str | Literal | TripleTerm") -> str:
    """Return `term` in N-Triples syntax. A string that starts with `"` is already formatted."""
    if isinstance(term, str):
        return term if term.startswith(("_:", '"')) else f"<{term}>"
    if not isinstance(term, Literal):
        return f"<<( {' '.join(map(format_term, term))} )>>"
    text = f'"{escape_text(term.value)}"'
    if term.language:
        return f"{text}@{term.language}"
    return text if term.datatype == STRING else f"{text}^^<{term.datatype}>"
