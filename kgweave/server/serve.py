"""The `serve` command."""

import re
import socket
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from typing import Any

from kgweave.commands.arguments import DEFAULT_HOST, DEFAULT_PORT
from kgweave.commands.link import open_linker
from kgweave.errors import OutputError, UsageError
from kgweave.server.addresses import format_authority, is_loopback, normalize_origin
from kgweave.server.reconciler import Reconciler
from kgweave.utils.validation import find_source_index, validate_integer

_TOKEN = re.compile(r"[A-Za-z0-9_.~-]{8,}")
"""It must be safe in a URL."""


def serve(
    result: Any,
    *,
    source: int | str | None = None,
    host: str = DEFAULT_HOST,
    port: int = DEFAULT_PORT,
    token: str | None = None,
    allow_origins: str | Iterable[str] = (),
    on_ready: Callable[[str], None] | None = None,
) -> None:
    """Offer one source of a result as a Reconciliation Service, until the process is interrupted.

    Args:
        result: A result of `align` or `dedupe`, or its directory.
        source: The source to reconcile against, by name or by position from 1, or else the last.
        host: The address to listen on. Any other than loopback needs a `token`.
        port: With 0, any free port.
        token: The secret that each request must have.
        allow_origins: The web pages that may read the data, such as http://127.0.0.1:3333.
        on_ready: Receives the URL of the service, without the token, once it accepts connections.

    Raises:
        UsageError: An argument is invalid, or `kgweave[serve]` is not installed.
        SourceError: `result` has no stored model.
        OutputError: The address is not available.
    """
    port = validate_integer(port, name="port", minimum=0, maximum=65535)
    origins = list(
        map(normalize_origin, [allow_origins] if isinstance(allow_origins, str) else allow_origins)
    )
    if token is not None and not (isinstance(token, str) and _TOKEN.fullmatch(token)):
        raise UsageError("token must be at least 8 letters, digits or characters of _.~-")
    if token is None and not is_loopback(host):
        raise UsageError(
            f"host {host} is not loopback, so it needs a token: "
            "set KGWEAVE_SERVE_TOKEN (in Python, token)"
        )
    if not all(map(find_spec, ("starlette", "uvicorn"))):
        raise UsageError("serve requires Starlette and Uvicorn: pip install 'kgweave[serve]'")
    import uvicorn

    from kgweave.server.app import SERVICE_PATH, create_app

    linker = open_linker(result)
    records = linker.result.run.sources
    selector = len(records) if source is None else source
    target = find_source_index(
        selector, [record.name for record in records], name="source", first_position=1
    )
    app = create_app(Reconciler(linker, target), records[target], token, origins)
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise OutputError(
            f"cannot listen on {format_authority(host, port)}: {error.strerror}"
        ) from None
    with listener:
        if on_ready:
            on_ready(f"http://{format_authority(host, listener.getsockname()[1])}{SERVICE_PATH}")
        # An access log would show the token and the queries.
        config = uvicorn.Config(
            app, log_config=None, access_log=False, server_header=False, ws="none"
        )
        uvicorn.Server(config).run([listener])
