"""Download only the entities of an endpoint that have some given labels, identifiers or IRIs.

Every query binds the object or the subject of a triple with VALUES, so a store answers it from an
index.
"""

import io
import re
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import IO

import pyoxigraph as ox

from kgweave.rdf.iris import is_iri
from kgweave.rdf.vocabulary import RDFS, SKOS, TYPE
from kgweave.remote.credentials import Credentials
from kgweave.remote.endpoint import LookupEndpoint
from kgweave.remote.paging import check_triple_limit
from kgweave.remote.queries import (
    DIRECT_CLAIM,
    OBJECT,
    PREDICATE,
    SUBJECT,
    TRIPLE,
    GraphPattern,
    GraphScope,
    format_union,
)
from kgweave.remote.sparql_client import SparqlClient
from kgweave.remote.triple_download import download_triples
from kgweave.runtime.progress import ProgressCallback, ignore_progress, scale_progress, track_items
from kgweave.utils.files import write_atomically
from kgweave.utils.hashing import compute_sha256

BATCH_SIZE = 200
MAX_SUBJECTS_PER_VALUE = 100
"""A value that more entities of the endpoint have identifies none of them, and is skipped."""

_MEAN_SUBJECTS_PER_VALUE = 5
_MAX_LANGUAGES = 8
_LANGUAGE_SAMPLE_SIZE = 5000
_MAX_CACHE_AGE = 24 * 3600
_NAME_PREDICATES = (
    RDFS + "label",
    SKOS + "prefLabel",
    "http://schema.org/name",
    "https://schema.org/name",
    "http://xmlns.com/foaf/0.1/name",
)
_WIKIBASE_INDIRECT = f'REGEX(STR({PREDICATE}), "/prop/(P[0-9]|statement/|qualifier/|reference/)")'
_LANGUAGE_TAG = re.compile(r"[a-zA-Z]+(-[a-zA-Z0-9]+)*")
_BLANK_SUBJECT = re.compile(rb"^_:", re.MULTILINE)
_BLANK_OBJECT = re.compile(rb"^(\S+\s+\S+\s+)_:", re.MULTILINE)


class Lookup:
    def __init__(
        self,
        client: SparqlClient,
        endpoint: LookupEndpoint,
        scope: GraphScope,
        dataset: str,
        typings: Sequence[str],
        server_rounds_floats: bool,
    ) -> None:
        """A candidate must have one of `typings`, if there are any: a predicate and a class."""
        self._client, self._endpoint, self._scope, self._dataset = client, endpoint, scope, dataset
        self._typings, self._rounds_floats = typings, server_rounds_floats
        self._triple_count = 0

    def download_candidates(self, output: IO[bytes], on_progress: ProgressCallback) -> None:
        """Write the candidates' descriptions, and the names of what they refer to, as N-Triples."""
        terms = self._endpoint.terms
        values = [
            _format_literal(text, language)
            for text, own_language in terms.labels
            for language in sorted({"", own_language, *self._languages})
        ]
        values += map(_format_literal, terms.identifiers)
        iris = [f"<{iri}>" for iri in terms.iris]
        # SPARQL expands such an escape before it parses the query, even within a literal.
        values = [value for value in dict.fromkeys(values + iris) if "\\u" not in value.lower()]
        subject_lines = self._map_batches(
            self._find_subjects, values, scale_progress(on_progress, 0, 0.5)
        )
        candidates = sorted({*(iri.decode() for iri in subject_lines.split()), *iris})
        descriptions = self._map_batches(
            self._fetch_descriptions, candidates, scale_progress(on_progress, 0.5, 0.8)
        )
        triples = [line.rstrip(b". \t").split(None, 2) for line in descriptions.splitlines()]
        predicates = sorted({predicate.decode() for _, predicate, _ in triples})
        targets = {target.decode() for _, _, target in triples if target.startswith(b"<")}
        neighbors = _select_valid(sorted({*targets, *predicates}.difference(candidates)))
        output.write(descriptions)
        output.write(
            self._map_batches(self._fetch_names, neighbors, scale_progress(on_progress, 0.8, 1))
        )
        if self._is_wikibase:
            output.write(
                self._map_batches(
                    self._fetch_declarations, _select_valid(predicates), ignore_progress
                )
            )

    @cached_property
    def _is_wikibase(self) -> bool:
        return self._client.has_solution(
            self._build_pattern(self._scope(f"?kgD {DIRECT_CLAIM} ?kgP"))
        )

    @cached_property
    def _languages(self) -> list[str]:
        """The tags to try on each label: the store's own if they are few, and some common ones."""
        patterns = format_union(
            self._scope(f"{SUBJECT} <{iri}> {OBJECT}") for iri in _NAME_PREDICATES
        )
        sample = f"{{ SELECT {OBJECT} WHERE {{ {patterns} }} LIMIT {_LANGUAGE_SAMPLE_SIZE} }}"
        pattern = self._build_pattern(f"{sample} BIND(LANG({OBJECT}) AS ?kgL)")
        query = pattern.build_query("SELECT DISTINCT ?kgL")
        rows = self._client.http.call_with_retry(
            lambda: list(self._client.iterate_solutions(query))
        )
        tags = {row["kgL"]["value"] for row in rows if "kgL" in row}
        tags = {
            self._endpoint.terms.language,
            "en",
            *(tags if len(tags) <= _MAX_LANGUAGES else ["mul"]),
        }
        return sorted(filter(_LANGUAGE_TAG.fullmatch, tags))

    def _map_batches(
        self,
        request: Callable[[Sequence[str]], bytes],
        values: Sequence[str],
        on_progress: ProgressCallback,
    ) -> bytes:
        """Concatenate the response for each batch of `values`, from the cache where possible."""
        directory, credentials = (
            self._endpoint.cache_directory,
            Credentials.from_endpoint(self._endpoint),
        )
        blocks = []
        for start, _ in track_items(range(0, len(values), BATCH_SIZE), on_progress):
            batch = values[start : start + BATCH_SIZE]
            key = (
                self._client.http.name,
                credentials.user,
                credentials.token,
                self._languages,
                request.__name__,
                batch,
            )
            digest = compute_sha256(repr(key))[:32].encode()
            path = directory / digest.decode() if directory else None
            if path and path.exists() and time.time() - path.stat().st_mtime < _MAX_CACHE_AGE:
                content = path.read_bytes()
            else:
                # A blank node label is scoped to one response.
                content = _BLANK_SUBJECT.sub(b"_:b" + digest, request(batch))
                content = _BLANK_OBJECT.sub(rb"\1_:b" + digest, content)
                if path:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    with write_atomically(path, mode=0o600) as stream:
                        stream.write(content)
            blocks.append(content)
            self._triple_count += content.count(b".\n")
            check_triple_limit(self._client, self._triple_count, self._endpoint.max_triples)
        return b"".join(blocks)

    def _find_subjects(self, values: Sequence[str]) -> bytes:
        """Return a line with the IRI of each entity that has one of `values`."""
        text = f"VALUES {OBJECT} {{ {' '.join(values)} }} {self._scope(TRIPLE)}"
        text += f" FILTER(isIRI({SUBJECT}))"
        if self._typings:
            typings = format_union(self._scope(f"{SUBJECT} {t}") for t in self._typings)
            text += f" FILTER EXISTS {{ {typings} }}"
        elif self._is_wikibase:  # statement nodes and sitelinks repeat the values of their item
            sitelink = self._scope(f"{SUBJECT} <http://schema.org/about> ?kgItem")
            text += f" FILTER(!{_WIKIBASE_INDIRECT}) FILTER NOT EXISTS {{ {sitelink} }}"
        limit = max(MAX_SUBJECTS_PER_VALUE, _MEAN_SUBJECTS_PER_VALUE * len(values))
        limited = f"{{ SELECT DISTINCT {SUBJECT} WHERE {{ {text} }} LIMIT {limit + 1} }}"
        iris = self._client.list_values(self._build_pattern(limited), SUBJECT)
        if len(iris) <= limit:
            return "".join(f"{iri}\n" for iri in _select_valid(f"<{iri}>" for iri in iris)).encode()
        if len(values) == 1:
            return b""
        middle = len(values) // 2
        return self._find_subjects(values[:middle]) + self._find_subjects(values[middle:])

    def _fetch_descriptions(self, iris: Sequence[str]) -> bytes:
        """Return the triples of `iris`, and of the blank nodes that they point to."""
        members = " ".join(iris)
        edge = f"{self._scope(f'?kgN ?kgE {SUBJECT}')} FILTER(isBlank({SUBJECT}))"
        text = format_union(
            [
                f"VALUES {SUBJECT} {{ {members} }} {self._scope(TRIPLE)}",
                f"VALUES ?kgN {{ {members} }} {edge} {self._scope(TRIPLE)}",
            ]
        )
        if self._is_wikibase:  # the direct claims say the same
            text += f" FILTER(!{_WIKIBASE_INDIRECT})"
        return self._download_pattern(text)

    def _fetch_names(self, iris: Sequence[str]) -> bytes:
        predicates = ", ".join(f"<{iri}>" for iri in (TYPE, *_NAME_PREDICATES))
        return self._download_pattern(
            f"VALUES {SUBJECT} {{ {' '.join(iris)} }} {self._scope(TRIPLE)} "
            f"FILTER({PREDICATE} IN ({predicates}) && !isBlank({OBJECT}))"
        )

    def _fetch_declarations(self, predicates: Sequence[str]) -> bytes:
        """Return the declarations and the labels of the direct claims of a Wikibase."""
        return self._download_pattern(
            f"VALUES ?kgD {{ {' '.join(predicates)} }} "
            f"{self._scope(f'{SUBJECT} {DIRECT_CLAIM} ?kgD')} "
            f"{self._scope(TRIPLE)} FILTER({PREDICATE} IN ({DIRECT_CLAIM}, <{RDFS}label>))"
        )

    def _download_pattern(self, text: str) -> bytes:
        """Leave out the literals in other languages, of which a store may have hundreds."""
        tags = {"", *self._languages, *(language for _, language in self._endpoint.terms.labels)}
        choices = ", ".join(_format_literal(tag.lower()) for tag in sorted(tags))
        pattern = self._build_pattern(text).add_filter(
            f"!isLiteral({OBJECT}) || LCASE(LANG({OBJECT})) IN ({choices})"
        )
        download_triples(
            self._client,
            pattern,
            output := io.BytesIO(),
            solution_count=self._client.count_solutions(pattern),
            max_triples=self._endpoint.max_triples,
            server_rounds_floats=self._rounds_floats,
            on_progress=ignore_progress,
        )
        return output.getvalue()

    def _build_pattern(self, text: str) -> GraphPattern:
        return GraphPattern(text, self._dataset)


def _format_literal(text: str, language: str = "") -> str:
    return str(ox.Literal(text, language=language if _LANGUAGE_TAG.fullmatch(language) else None))


def _select_valid(bracketed_iris: Iterable[str]) -> list[str]:
    """A store may hold an invalid IRI, which would break the query that it is put into."""
    return [iri for iri in bracketed_iris if is_iri(iri[1:-1])]
