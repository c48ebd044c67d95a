"""Decide who may use the service."""

import hmac
import re
from collections.abc import Collection
from typing import Any

from starlette.datastructures import Headers, QueryParams
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from kgweave.server.addresses import is_loopback

TOKEN_PATH = "/token/"
"""The token may follow this at the start of the path, because OpenRefine cannot set a header."""

_PORT = re.compile(r":\d+$")


class AccessMiddleware:
    """Refuses requests without the token, and those from web pages that are not allowed."""

    def __init__(self, app: ASGIApp, token: str | None, origins: Collection[str]) -> None:
        self._app, self._token, self._origins = app, token, origins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if self._token and scope["path"].startswith(TOKEN_PATH):
            segment = scope["path"].removeprefix(TOKEN_PATH).partition("/")[0]
            scope = {**scope, "root_path": TOKEN_PATH + segment}
        if refusal := self._find_refusal(scope):
            status, message = refusal
            headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
            return await JSONResponse({"error": message}, status, headers)(scope, receive, send)
        return await self._app(scope, receive, send)

    def _find_refusal(self, scope: Any) -> tuple[int, str] | None:
        headers = Headers(scope=scope)
        if (origin := headers.get("origin")) is not None and origin not in self._origins:
            return 403, "this origin is not allowed; start the service with --allow-origin"
        if not self._token:
            # A page whose host name resolves to loopback would count as this origin.
            is_local = is_loopback(_PORT.sub("", headers.get("host", "")).strip("[]"))
            return None if is_local else (403, "without a token, the host must be loopback")
        offers = (
            headers.get("authorization", "").removeprefix("Bearer "),
            QueryParams(scope["query_string"]).get("token", ""),
            scope["root_path"].removeprefix(TOKEN_PATH),
        )
        is_valid = any(
            hmac.compare_digest(o.encode(errors="replace"), self._token.encode()) for o in offers
        )
        return None if is_valid else (401, "the token is missing or wrong")
