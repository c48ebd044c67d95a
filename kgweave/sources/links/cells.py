"""The types and cell parsers that the link formats share."""

import re
from collections.abc import Callable
from typing import NamedTuple

from kgweave.errors import SourceError
from kgweave.rdf.diagnostics import Diagnostics
from kgweave.rdf.iris import expand_curie
from kgweave.rdf.vocabulary import DIFFERENT_FROM, IDENTITY, SAME_AS

Row = tuple[int, list[str]]
"""The line number and the cells of a table row."""

_MIN_CONFIDENCE = 0.5
_NEGATIVE_VERDICT = re.compile(
    r"(no?|0|f|x|-1)$|(false|not|non|no[ _-]?match|mismatch|reject(ed)?|wrong|incorrect|invalid"
    r"|different|bad)(\b|_)",
    re.IGNORECASE,
)
_PREDICATE_BY_RELATION = {
    **dict.fromkeys(IDENTITY, SAME_AS),
    DIFFERENT_FROM: DIFFERENT_FROM,
    # The relations of the Alignment format.
    "=": SAME_AS,
    "Equivalence": SAME_AS,
    "fr.inrialpes.exmo.align.impl.rel.EquivRelation": SAME_AS,
    "%": DIFFERENT_FROM,
}


class RawLink(NamedTuple):
    """A link whose IRIs or CURIEs have not been validated yet."""

    line: int | None
    left: str
    predicate: str
    """Either `SAME_AS` or `DIFFERENT_FROM`."""
    right: str


def clean_cell(cell: object) -> str:
    """Remove whitespace, a spreadsheet's leading apostrophe, and enclosing brackets or quotes."""
    text = str(cell).strip().strip("\u200b\ufeff").removeprefix("'")
    return text[1:-1].strip() if text[:1] + text[-1:] in ("<>", '""') else text


def check_extra_columns(
    name: str,
    headers: list[str],
    rows: list[Row],
    is_known: Callable[[str], object],
    diagnostics: Diagnostics,
) -> None:
    """Report the columns whose header is not known, such as notes, which are then ignored.

    Raises:
        SourceError: A cell in one of them seems to say that its row is no match.
    """
    for column, header in enumerate(headers):
        if is_known(header) or not (header or column):  # the latter is the index of a data frame
            continue
        for line, cells in rows:
            if cell := clean_cell(cells[column]) if column < len(cells) else "":
                diagnostics.add("column", repr(header or column + 1))
                if _NEGATIVE_VERDICT.match(cell):
                    raise SourceError(
                        name,
                        f"the column {header or column + 1!r} is not one of SSSOM, and its value "
                        f"{cell[:40]!r} may mark a pair as a non-match. Remove such rows, or put "
                        "Not in their predicate_modifier, and remove the column",
                        line,
                    )


def parse_relation(text: str) -> str | None:
    """Return `SAME_AS` or `DIFFERENT_FROM` for an IRI, a CURIE or a symbol, or else None."""
    return _PREDICATE_BY_RELATION.get(expand_curie(text))


def parse_confidence(name: str, text: str, line: int) -> float:
    """Parse a number such as "0.9", "0,9" or "90%". An empty `text` is 1."""
    try:
        value = float(text.replace(",", ".").removesuffix("%") or 1)
    except ValueError:
        raise SourceError(name, f"the confidence {text[:40]!r} is not a number", line) from None
    return value / (100 if text.endswith("%") else 1)


def is_confident(name: str, text: str, line: int) -> bool:
    """Return whether the confidence `text` is high enough to accept a link."""
    return parse_confidence(name, text, line) >= _MIN_CONFIDENCE
