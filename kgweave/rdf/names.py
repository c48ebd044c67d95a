"""Convert between IRIs and the CURIEs and labels that users type and read."""

import difflib
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote

from kgweave.errors import UsageError
from kgweave.rdf.iris import expand_curie, get_local_name, strip_brackets
from kgweave.rdf.terms import STRING, Literal, format_term
from kgweave.rdf.vocabulary import STANDARD_PREFIXES, TYPE
from kgweave.utils.text import truncate_text

_CURIE = re.compile(r"[\w.-]*:(?!//)(.*)", re.DOTALL)
_BRACKETED_IRI = re.compile(r"<([^<>\s]*)>")
_MAX_LITERAL_LENGTH = 160
_MAX_SUGGESTIONS = 3
_MAX_IRIS_FOR_SUGGESTIONS = 100_000


@dataclass(frozen=True)
class NameIndex:
    """The labels of a result's entities, and the prefixes that its inputs declare."""

    labels: Mapping[str, str] = field(default_factory=dict)
    """By IRI."""
    prefixes: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_parts(cls, indexes: Sequence["NameIndex"]) -> "NameIndex":
        """Combine `indexes`. A later entry overrides an earlier one."""
        return cls(
            {iri: label for index in indexes for iri, label in index.labels.items()},
            {prefix: iri for index in indexes for prefix, iri in index.prefixes.items()},
        )

    def get_label(self, iri: str) -> str:
        """Return the label in the data, or else the local name of `iri`."""
        return self.labels.get(iri) or get_local_name(iri).replace("_", " ")

    def shorten_iri(self, iri: str) -> str:
        """Return the shortest CURIE for `iri`, or else the IRI in angle brackets."""
        curies = [
            f"{prefix}:{iri[len(namespace) :]}"
            for prefix, namespace in (STANDARD_PREFIXES | self.prefixes).items()
            if namespace and iri.startswith(namespace)
        ]
        return min(curies, key=len, default=format_term(iri))

    def shorten_text(self, text: str, *, with_labels: bool = False) -> str:
        """Shorten each IRI that `text` has in angle brackets."""
        format_iri = self.format_with_label if with_labels else self.shorten_iri
        return _BRACKETED_IRI.sub(lambda match: format_iri(match[1]), text)

    def shorten_term(self, term: str) -> str:
        """Shorten a term or a property path in N-Triples syntax. A long literal is truncated."""
        if not term.startswith('"'):
            return self.shorten_text(term)
        text, _, suffix = term.rpartition('"')
        return f'{truncate_text(text, _MAX_LITERAL_LENGTH)}"{self.shorten_text(suffix)}'

    def format_with_label(self, iri: str) -> str:
        """Return the shortened IRI, followed by its quoted label if it has one."""
        if not (label := self.labels.get(iri)):
            return self.shorten_iri(iri)
        return f"{self.shorten_iri(iri)} {self.shorten_term(format_term(Literal(label, STRING)))}"

    def resolve_iri(
        self,
        text: str,
        known_iris: Collection[str],
        role: str,
        prefixes: Mapping[str, str] | None = None,
        owner: str = "the result",
    ) -> str:
        """Return the one of `known_iris` that an IRI, a CURIE, a local name or a label denotes.

        Args:
            text: What the user typed.
            known_iris: The IRIs to choose from.
            role: What error messages call the term, such as "entity".
            prefixes: Further prefixes, which override those of the index.
            owner: What error messages call the whole of `known_iris`.

        Raises:
            UsageError: No IRI matches, or several do.
        """
        if not isinstance(text, str):
            raise UsageError(f"{role} must be an IRI or a CURIE, got {type(text).__name__}")
        query = strip_brackets(str(text))
        expanded = expand_curie(query, STANDARD_PREFIXES | self.prefixes | dict(prefixes or {}))
        for iri in (query, expanded, TYPE if query == "a" else query):
            if iri in known_iris:
                return iri

        if expanded != query or "://" in query:
            matches = [iri for iri in known_iris if unquote(iri) == unquote(expanded)]
        else:
            # N-Triples declares no prefixes, so an unknown prefix matches any namespace.
            local_name = unquote(curie[1] if (curie := _CURIE.fullmatch(query)) else query)
            labeled = {iri for iri, label in self.labels.items() if label == query}
            matches = [i for i in known_iris if i in labeled or get_local_name(i) == local_name]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise UsageError(f"{role} {text} may be {self._list_iris(matches)}; give the full IRI")
        suggestion = self._suggest_iris(expanded, known_iris)
        raise UsageError(f"{owner} has no {role} {text}{suggestion}")

    def _suggest_iris(self, iri: str, known_iris: Collection[str]) -> str:
        if len(known_iris) > _MAX_IRIS_FOR_SUGGESTIONS:
            return ""
        iris_by_name = {get_local_name(known).lower(): known for known in known_iris}
        query = get_local_name(iri).lower()
        names = difflib.get_close_matches(query, iris_by_name, _MAX_SUGGESTIONS, 0.8)
        return f"; did you mean {self._list_iris(iris_by_name[n] for n in names)}?" if names else ""

    def _list_iris(self, iris: Iterable[str]) -> str:
        curies = list(map(self.shorten_iri, iris))
        if len(curies) > _MAX_SUGGESTIONS:
            curies[_MAX_SUGGESTIONS:] = ["others"]
        return " or ".join(curies)
