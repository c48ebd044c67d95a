"""Download the triples that match a pattern, with CONSTRUCT queries."""

import re
from array import array
from dataclasses import replace
from typing import IO

import numpy as np

from kgweave.remote.paging import Page, PagedResult, check_triple_limit, download_result
from kgweave.remote.queries import (
    FLOAT_DATATYPES,
    OBJECT,
    PREDICATE,
    SUBJECT,
    TRIPLE,
    GraphPattern,
    shorten_float,
)
from kgweave.remote.sparql_client import SparqlClient
from kgweave.runtime.progress import ProgressCallback, scale_progress

_INITIAL_PAGE_SIZE = 50_000
_HAS_BLANK_NODE = f"isBlank({SUBJECT}) || isBlank({OBJECT})"
_IS_FLOAT = f"isNumeric({OBJECT}) && DATATYPE({OBJECT}) IN {FLOAT_DATATYPES}"
_BIND_FLOAT_TEXT = f'BIND(CONCAT(STR({OBJECT}), " ", STR(DATATYPE({OBJECT}))) AS ?kgText)'
_FLOAT_TEXT = re.compile(rb'"(\S+) (\S+)"\S*\s*\.$')
_BLANK_LABELS = re.compile(rb"(_:\S+)?\S*\s+\S+\s+(?:(_:\S*[^\s.]))?")
"""Captures the subject and the object of an N-Triples line, each only if it is a blank node."""


class _Partition(PagedResult):
    """A subset of the triples that is counted, paged and verified on its own."""

    row_name = "triples"

    def __init__(
        self, client: SparqlClient, pattern: GraphPattern, *, has_blanks: bool, has_floats: bool
    ) -> None:
        """With `has_floats`, the objects are selected as text, which Virtuoso does not round."""
        super().__init__(client)
        self._pattern, self.has_blanks, self._has_floats = pattern, has_blanks, has_floats

    def count_rows(self) -> int:
        return self.client.count_solutions(self._pattern.select_distinct(TRIPLE.split()))

    def count_blank_nodes(self) -> int:
        return self.client.count_solutions(self._pattern.select_blank_nodes([SUBJECT, OBJECT]))

    def write_page(self, output: IO[bytes], offset: int, limit: int, *, is_sorted: bool) -> Page:
        pattern, template = self._pattern, TRIPLE
        if is_sorted:
            pattern = pattern.select_distinct(TRIPLE.split(), is_sorted=True)
        if self._has_floats:
            pattern = replace(pattern, text=f"{pattern.text} {_BIND_FLOAT_TEXT}")
            template = f"{SUBJECT} {PREDICATE} ?kgText"
        query = pattern.build_query(f"CONSTRUCT {{ {template} }}", f"LIMIT {limit} OFFSET {offset}")
        lines = self.client.construct_once(query)
        if self._has_floats:
            lines = [_FLOAT_TEXT.sub(_format_float_literal, line) for line in lines]
        output.writelines(line + b"\n" for line in lines)
        matches = filter(None, map(_BLANK_LABELS.match, lines if self.has_blanks else ()))
        blank_labels = {label for match in matches for label in match.groups() if label}
        return Page(array("q", map(hash, lines)), blank_labels)


def download_triples(
    client: SparqlClient,
    pattern: GraphPattern,
    output: IO[bytes],
    *,
    solution_count: int,
    max_triples: int,
    server_rounds_floats: bool,
    on_progress: ProgressCallback,
) -> None:
    """Write the triples of `pattern` to the seekable stream `output`, as N-Triples.

    `solution_count` is the number of solutions of `pattern`, including duplicates.

    Raises:
        SourceError: There are more than `max_triples`, or the download is incomplete.
    """
    blank_conditions = {False: f"!({_HAS_BLANK_NODE})", True: f"({_HAS_BLANK_NODE})"}
    float_conditions = (
        {False: f"!({_IS_FLOAT})", True: _IS_FLOAT} if server_rounds_floats else {False: "true"}
    )
    partitions = [
        _Partition(
            client,
            pattern.add_filter(f"{blank_condition} && {float_condition}"),
            has_blanks=has_blanks,
            has_floats=has_floats,
        )
        for has_blanks, blank_condition in blank_conditions.items()
        for has_floats, float_condition in float_conditions.items()
    ]
    triple_counts = [partition.count_rows() for partition in partitions]
    check_triple_limit(client, sum(triple_counts), max_triples)
    fractions = (np.cumsum([0, *triple_counts]) / max(sum(triple_counts), 1)).tolist()
    for index, (partition, triple_count) in enumerate(zip(partitions, triple_counts, strict=True)):
        if triple_count:
            download_result(
                partition,
                output,
                expected_count=triple_count,
                max_offset=solution_count,
                # A blank node label is scoped to one response, so those triples come in one page.
                page_size=solution_count + 1 if partition.has_blanks else _INITIAL_PAGE_SIZE,
                on_progress=scale_progress(on_progress, fractions[index], fractions[index + 1]),
            )


def _format_float_literal(match: re.Match[bytes]) -> bytes:
    """Return the typed literal and the final dot for a match of `_FLOAT_TEXT`."""
    lexical_form, datatype = map(bytes.decode, match.groups())
    return f'"{shorten_float(lexical_form, datatype)}"^^<{datatype}> .'.encode()
