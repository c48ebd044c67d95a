"""What a reader repaired or skipped, so that no input is lost without a report."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from kgweave.errors import SourceError

_MAX_EXAMPLES = 5
_MAX_PRINTED_EXAMPLES = 2
_MAX_EXAMPLE_LENGTH = 200
_TEMPLATES = {
    "iri": "repaired {} invalid IRI{}",
    "language": "repaired {} invalid language tag{}",
    "syntax": "overruled {} file name{}",
    "key": "left out {} JSON-LD key{} that the context does not define",
    "file": "left out {} file{} whose ending or content is not that of RDF",
    "row": "left out {} incomplete row{}",
    "mapping": "left out {} mapping{} of no sure identity",
    "attribute": "left out {} attribute{} that no triple can hold",
    "import": "did not load {} owl:imports target{} (see --imports)",
    "title": "left out {} title row{}",
    "encoding": "assumed {} encoding{} (see --encoding)",
    "formula": "left out {} formula{} without a saved value (save the workbook in a spreadsheet)",
    "index": "left out {} unnamed column{} of row numbers",
    "comma": "read decimal commas in {} column{} (see --decimal-separator)",
    "clause": "left out {} OBO clause{} with an unknown tag or a malformed value",
    "column": "ignored {} additional column{}",
    "lookup": "fetched only the candidates for {} local value{} that it sent to the server",
    "snapshot": "reused {} snapshot{}",
}


@dataclass(frozen=True)
class Diagnostic:
    """All occurrences of one kind of problem in an input."""

    kind: str
    count: int
    examples: list[str]

    def __str__(self) -> str:
        message = _TEMPLATES[self.kind].format(f"{self.count:,}", "" if self.count == 1 else "s")
        examples = self.examples[:_MAX_PRINTED_EXAMPLES]
        separator = ", such as" if self.count > len(examples) else ":"
        return f"{message}{separator} {' and '.join(examples)}" if examples else message


class Diagnostics:
    """Collects the distinct offending values of each kind, with their first location."""

    def __init__(self) -> None:
        self._locations: dict[str, dict[str, str]] = defaultdict(dict)

    def add(self, kind: str, value: str, line: int | None = None) -> None:
        self._locations[kind].setdefault(value, "" if line is None else f" (line {line})")

    def check_strict(self, name: str, *, strict: bool) -> None:
        """Raise `SourceError` for the source `name` if `strict` is set and there is a problem."""
        if strict and (problems := self.to_list()):
            cause = f"refused in strict mode; the default would have {problems[0]}"
            raise SourceError(name, cause)

    def to_list(self) -> list[Diagnostic]:
        return [
            Diagnostic(
                kind,
                len(locations),
                [
                    value[:_MAX_EXAMPLE_LENGTH] + location
                    for value, location in islice(locations.items(), _MAX_EXAMPLES)
                ],
            )
            for kind, locations in self._locations.items()
        ]


def merge_diagnostics(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Combine the diagnostics of each kind into one."""
    merged: dict[str, Diagnostic] = {}
    for diagnostic in diagnostics:
        kind = diagnostic.kind
        previous = merged.get(kind, Diagnostic(kind, 0, []))
        examples = (previous.examples + diagnostic.examples)[:_MAX_EXAMPLES]
        merged[kind] = Diagnostic(kind, previous.count + diagnostic.count, examples)
    return list(merged.values())
