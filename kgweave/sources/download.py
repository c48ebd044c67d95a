"""Download a SPARQL endpoint or a dump into a local file, and save snapshots of downloads."""

import shutil
from datetime import UTC, datetime
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

from pyoxigraph import RdfFormat

from kgweave.errors import OutputError
from kgweave.rdf.diagnostics import Diagnostic
from kgweave.remote.credentials import Credentials, redact_url, strip_userinfo
from kgweave.remote.endpoint import Endpoint, LookupEndpoint
from kgweave.remote.http_client import HttpClient, HttpStatusError
from kgweave.remote.queries import TRIPLE, GraphPattern
from kgweave.remote.selection import (
    SERVICE_DESCRIPTION,
    download_selection,
    list_selected_classes,
    list_selected_graphs,
)
from kgweave.remote.sparql_client import NotSparqlError, SparqlClient
from kgweave.runtime.progress import ProgressCallback
from kgweave.sources.parsers.document import Document
from kgweave.sources.parsers.syntax import ARCHIVE_EXTENSIONS, TABLE_EXTENSIONS, has_rdf_extension
from kgweave.sources.repair import repair_iri
from kgweave.sources.streams import COMPRESSION_EXTENSIONS, get_extension
from kgweave.utils.files import write_atomically
from kgweave.utils.hashing import compute_sha256

_ACCEPT_DUMP = (
    "text/turtle, application/n-triples, application/n-quads, application/trig, "
    "application/rdf+xml;q=0.9, application/ld+json;q=0.8, */*;q=0.1"
)


def format_endpoint_name(endpoint: Endpoint) -> str:
    """Return a name that contains no secret, and that differs between different selections."""
    qualifiers = [f"graph {graph}" for graph in list_selected_graphs(endpoint)]
    qualifiers += [f"class {class_iri}" for class_iri in list_selected_classes(endpoint)]
    if endpoint.query is not None:
        qualifiers.append(f"query {compute_sha256(endpoint.query)[:8]}")
    if not qualifiers and (query_string := urlsplit(endpoint.url).query):
        qualifiers.append(f"parameters {compute_sha256(query_string)[:4]}")
    url = redact_url(endpoint.url)
    return f"{url} ({', '.join(qualifiers)})" if qualifiers else url


def is_dump_url(url: str) -> bool:
    """Return whether the path of `url` has the extension of a file that kgweave reads."""
    path = urlsplit(url).path
    return (
        has_rdf_extension(path)
        or get_extension(path) in (*TABLE_EXTENSIONS, *ARCHIVE_EXTENSIONS)
        or path.lower().endswith(COMPRESSION_EXTENSIONS)
    )


def fetch_document(
    name: str, endpoint: Endpoint, temporary_directory: Path, on_progress: ProgressCallback
) -> tuple[Document, list[Diagnostic]]:
    """Download `endpoint` into `temporary_directory`, unless a snapshot may be reused.

    Returns:
        The local document, and a diagnostic if it is a snapshot.
    """
    if endpoint.reuse_snapshot and (snapshots := _find_snapshots(endpoint)):
        path = snapshots[0]
        modified_time = datetime.fromtimestamp(path.stat().st_mtime, UTC)
        diagnostic = Diagnostic("snapshot", 1, [f"{path}, of {modified_time:%Y-%m-%d %H:%M} UTC"])
        return Document(name, path, _get_base_iri(endpoint.url), path.suffix), [diagnostic]
    path = temporary_directory / "download"
    with HttpClient(name, endpoint) as http, path.open("w+b") as output:
        extension = _download_url(http, endpoint, output, on_progress)
    diagnostics = []
    if isinstance(endpoint, LookupEndpoint):
        diagnostics.append(Diagnostic("lookup", sum(endpoint.terms.counts), []))
    return Document(name, path, _get_base_iri(http.final_url), extension), diagnostics


def save_snapshot(document: Document, endpoint: Endpoint) -> None:
    """Save `document` in `endpoint.snapshots`, if that is set, in place of the previous snapshot.

    Call it after `document` has been parsed, so that a malformed download replaces no valid one.
    """
    if endpoint.snapshots is None:
        return
    previous_snapshots = _find_snapshots(endpoint)
    if document.path in previous_snapshots:
        return
    file_name = _compute_snapshot_key(endpoint) + (document.extension or ".dump")
    target = Path(endpoint.snapshots, file_name)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        # Only the owner may read the snapshot, because the download may have required credentials.
        with document.path.open("rb") as download, write_atomically(target, mode=0o600) as output:
            shutil.copyfileobj(download, output)
        for path in set(previous_snapshots) - {target}:
            path.unlink()
    except OSError as error:
        raise OutputError(f"{target.parent}: cannot save the snapshot: {error.strerror}") from None


def _get_base_iri(url: str) -> str:
    return repair_iri(redact_url(url), None)


def _find_snapshots(endpoint: Endpoint) -> list[Path]:
    return sorted(Path(endpoint.snapshots or "").glob(_compute_snapshot_key(endpoint) + ".*"))


def _compute_snapshot_key(endpoint: Endpoint) -> str:
    """Return the stem of the snapshot file. It depends on the user, who may see different data."""
    selection = list_selected_graphs(endpoint), list_selected_classes(endpoint), endpoint.query
    credentials = Credentials.from_endpoint(endpoint)
    request = strip_userinfo(endpoint.url), credentials.user, credentials.token, selection
    suffix = repr(endpoint.terms) if isinstance(endpoint, LookupEndpoint) else ""
    host = urlsplit(endpoint.url).hostname or ""
    host_slug = "".join(character if character.isalnum() else "-" for character in host)
    return f"{host_slug}-{compute_sha256(repr(request) + suffix)[:16]}"


def _download_url(
    http: HttpClient, endpoint: Endpoint, output: IO[bytes], on_progress: ProgressCallback
) -> str:
    """Download through SPARQL if the URL answers a query, or else with a GET.

    Returns the file extension that fits the content, or "" if the syntax is unknown.
    """
    has_selection = list_selected_graphs(endpoint) or endpoint.classes or endpoint.query is not None
    has_selection = has_selection or isinstance(endpoint, LookupEndpoint)
    client, query_error = SparqlClient(http), None
    if has_selection or not is_dump_url(endpoint.url):
        try:
            client.has_solution(GraphPattern(TRIPLE))
        except (HttpStatusError, NotSparqlError) as error:
            if has_selection or (isinstance(error, HttpStatusError) and error.status == 401):
                raise
            query_error = error
        else:
            download_selection(client, endpoint, output, on_progress)
            return ".nt"
    extension = http.call_with_retry(lambda: _download_dump(http, output, on_progress))
    output.seek(0)
    # An endpoint responds to a GET with its service description, which is not the data.
    if query_error and SERVICE_DESCRIPTION.encode() in output.read(1 << 16):
        raise query_error
    return extension


def _download_dump(http: HttpClient, output: IO[bytes], on_progress: ProgressCallback) -> str:
    """Overwrite `output` with the response to a GET, and return its file extension or ""."""
    output.seek(0)
    output.truncate()
    with http.open_response({"Accept": _ACCEPT_DUMP}) as response:
        content_length = response.headers.get("Content-Length", "")
        for block in response.iter_content(1 << 20):
            output.write(block)
            if content_length.isdecimal() and int(content_length):
                on_progress(min(output.tell() / int(content_length), 1))
        if is_dump_url(http.url):
            return get_extension(urlsplit(http.url).path)
        content_type = response.headers.get("Content-Type", "")
        if content_type.startswith("text/plain"):
            return ""
        if content_type.startswith(("text/csv", "text/tab-separated-values")):
            return ".csv"
        syntax = RdfFormat.from_media_type(content_type)
        return f".{syntax.file_extension}" if syntax else ""
