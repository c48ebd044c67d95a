"""Download a query result page by page, and verify that no row is missing."""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np

from kgweave.remote.http_client import TransientError
from kgweave.remote.sparql_client import SELECTION_HINT, SparqlClient
from kgweave.runtime.progress import ProgressCallback

_MAX_PAGE_SIZE = 400_000
_MAX_EMPTY_PAGE_RETRIES = 4


class Page(NamedTuple):
    row_hashes: "array[int]"
    blank_labels: set[bytes]


class PagedResult(ABC):
    """A query result whose rows, which are triples or solutions, the server can count."""

    def __init__(self, client: SparqlClient) -> None:
        self.client = client

    row_name: str
    """What a row is, in the plural, for error messages."""

    @abstractmethod
    def count_rows(self) -> int:
        """Ask the server for the number of distinct rows."""

    @abstractmethod
    def count_blank_nodes(self) -> int:
        """Ask the server for the number of distinct blank nodes in the rows."""

    @abstractmethod
    def write_page(self, output: IO[bytes], offset: int, limit: int, *, is_sorted: bool) -> Page:
        """Request one page without retries, and append its triples to `output` as N-Triples."""


def check_triple_limit(client: SparqlClient, triple_count: int, max_triples: int) -> None:
    """Raise `SourceError` if `triple_count` exceeds `max_triples`."""
    if triple_count > max_triples:
        raise client.http.create_error(
            f"the selection has {triple_count:,} triples, "
            f"and the limit (--max-triples) is {max_triples:,}. {SELECTION_HINT}"
        )


def download_result(
    result: PagedResult,
    output: IO[bytes],
    *,
    expected_count: int,
    max_offset: int,
    page_size: int,
    on_progress: ProgressCallback,
) -> None:
    """Append the triples of `result` to the seekable stream `output`.

    `expected_count` is the value of `result.count_rows()`, and `max_offset` includes duplicates.

    Raises:
        SourceError: The download is incomplete, or the data changed during it.
    """
    start_position = output.tell()
    # Unsorted pages are several times faster, and most servers keep their order stable.
    for is_sorted in (False, True):
        output.seek(start_position)
        row_hashes, blank_labels, page_count = array("q"), set[bytes](), 0
        pages = _write_pages(
            result, output, expected_count, max_offset, page_size, is_sorted=is_sorted
        )
        for page in pages:
            page_count += 1
            row_hashes.extend(page.row_hashes)
            blank_labels |= page.blank_labels
            on_progress(min(len(row_hashes) / expected_count, 1))
            if page_count == 1 and len(np.unique(row_hashes)) == expected_count < page_size:
                return  # one response is consistent in itself
        received_count, current_count = len(np.unique(row_hashes)), result.count_rows()
        if current_count != expected_count:
            cause = "the data changed while it was downloaded; try again, or use a dump"
            expected_count = max(current_count, 1)
            max_offset += current_count
        # A surplus is no error: a server may count 1 and 1.0 as one value, and return both.
        elif received_count < expected_count:
            cause = (
                f"the server counts {expected_count:,} {result.row_name} in a part of the "
                f"selection, but returns only {received_count:,}. {SELECTION_HINT}"
            )
        elif page_count > 1 and blank_labels and len(blank_labels) != result.count_blank_nodes():
            cause = f"the blank nodes change their labels between pages. {SELECTION_HINT}"
        else:
            return
    raise result.client.http.create_error(cause)


def _write_pages(
    result: PagedResult,
    output: IO[bytes],
    expected_count: int,
    max_offset: int,
    page_size: int,
    *,
    is_sorted: bool,
) -> Iterator[Page]:
    """Write and yield each page that is not empty.

    A row limit or duplicate triples can shorten any page, so only an empty page marks the end.
    GraphDB also returns one after a timeout, so one that comes too early is requested again.
    """
    offset, empty_page_count, has_timed_out = 0, 0, False

    def write_page() -> Page:
        nonlocal page_size, has_timed_out
        output.seek(position)
        output.truncate()
        try:
            return result.write_page(output, offset, page_size, is_sorted=is_sorted)
        except TransientError as error:
            if error.is_timeout:
                page_size, has_timed_out = max(page_size // 4, 1), True
            raise

    while offset < max_offset:
        position = output.tell()
        page = result.client.http.call_with_retry(write_page)
        if row_count := len(page.row_hashes):
            yield page
            offset += row_count
            if not has_timed_out and row_count == page_size < _MAX_PAGE_SIZE:
                page_size *= 2  # the server scans all rows before the offset again for each page
        elif offset < expected_count and empty_page_count < _MAX_EMPTY_PAGE_RETRIES:
            empty_page_count += 1
            page_size, has_timed_out = max(min(page_size, expected_count) // 4, 1), True
        else:
            return
