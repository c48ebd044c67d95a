"""Find the credentials for a URL, and keep them out of names, messages and logs."""

import os
import re
from base64 import b64encode
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, quote_plus, unquote, urlsplit

from kgweave.errors import UsageError
from kgweave.remote.endpoint import Endpoint

GRAPH_PARAMETERS = ("default-graph-uri", "named-graph-uri")

_ENVIRONMENT_VARIABLES = ("KGWEAVE_USER", "KGWEAVE_PASSWORD", "KGWEAVE_TOKEN")
_MIN_QUERY_SECRET_LENGTH = 6
"""A shorter value in a query string is no secret, and redacting it would corrupt messages."""


class UrlOrigin(NamedTuple):
    """The origin of a URL as RFC 6454 defines it, which is the scope of credentials."""

    scheme: str
    host: str
    port: int


def parse_origin(url: str) -> UrlOrigin:
    """Return the origin of `url`, or raise a `UsageError` that does not quote `url`."""
    try:
        parts = urlsplit(url)
        port = parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        parts = urlsplit("")
    # An unescaped slash in the password ends the authority, so the user name parses as the host.
    has_truncated_authority = (
        "." not in parts.netloc
        and ":" in parts.netloc
        and re.search(r"[^/]@[\w.:-]+(/|$)", url.partition(parts.netloc or " ")[2])
    )
    if not parts.hostname or (has_truncated_authority and parts.hostname != "localhost"):
        raise UsageError(
            "a URL has no valid host and port; a password in it must be percent-encoded"
        )
    return UrlOrigin(parts.scheme, parts.hostname, port)


def strip_userinfo(url: str) -> str:
    """Return `url` without user name, password and fragment."""
    parse_origin(url)  # raises for a URL whose password cannot be located
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], fragment="").geturl()


def strip_graph_parameters(url: str) -> str:
    """Return `url` without the parameters that select graphs, which would override FROM."""
    address, _, query = url.partition("?")
    parameters = [p for p in query.split("&") if p and p.partition("=")[0] not in GRAPH_PARAMETERS]
    return f"{address}?{'&'.join(parameters)}" if parameters else address


def redact_url(url: str) -> str:
    """Like `strip_userinfo`, but also remove the query string, which may contain an API key."""
    return strip_userinfo(url).partition("?")[0]


@dataclass(frozen=True)
class Credentials:
    """The secrets that belong to one endpoint."""

    user: str | None
    password: str | None = field(repr=False)
    token: str | None = field(repr=False)
    query_secrets: tuple[str, ...] = field(repr=False)
    """The query string of the URL and its values, which may be API keys."""

    @classmethod
    def from_endpoint(cls, endpoint: Endpoint) -> "Credentials":
        """Use the attributes of `endpoint`, or else its URL, or else the environment."""
        parts = urlsplit(endpoint.url)
        explicit = endpoint.user, endpoint.password, endpoint.token
        if not any(explicit) and parts.username:
            explicit = unquote(parts.username), unquote(parts.password or ""), None
        user, password, token = explicit if any(explicit) else _read_environment(endpoint.url)
        token = token and token.strip()
        if token and not (token.isascii() and token.isprintable()):
            raise UsageError("token must be printable ASCII, because it is sent in an HTTP header")
        if password and not user:
            raise UsageError("password requires user")
        parameters = parse_qsl(parts.query)
        query_values = [value for name, value in parameters if name not in GRAPH_PARAMETERS]
        query_secrets = tuple(
            text for text in (parts.query, *query_values) if len(text) >= _MIN_QUERY_SECRET_LENGTH
        )
        return cls(user, password, token, query_secrets)

    def encode_basic_auth(self) -> str:
        """Return the Base64 value for an `Authorization: Basic` header."""
        return b64encode(f"{self.user}:{self.password or ''}".encode()).decode()

    def redact_secrets(self, text: str) -> str:
        """Replace each secret in `text`, literal or percent-encoded, with `***`.

        Servers and libraries quote requests in their messages.
        """
        basic_auth = self.encode_basic_auth() if self.user else None
        secrets = basic_auth, self.password, self.token, *self.query_secrets
        for secret in sorted(filter(None, secrets), key=len, reverse=True):
            for variant in (secret, quote(secret, safe=""), quote_plus(secret)):
                text = text.replace(variant, "***")
        return text


def _read_environment(url: str) -> tuple[str | None, str | None, str | None]:
    """Return the user, password and token that the environment sets for the origin of `url`.

    Variables with the same suffix, such as `_2`, form a group that applies to its KGWEAVE_HOST.
    """
    suffixes = {
        name.removeprefix(variable)
        for name, value in os.environ.items()
        for variable in _ENVIRONMENT_VARIABLES
        if value and (name == variable or name.startswith(variable + "_"))
    }
    for suffix in sorted(suffixes):
        if not (host := os.environ.get(f"KGWEAVE_HOST{suffix}", "").strip()):
            raise UsageError(
                f"set KGWEAVE_HOST{suffix} to the server that the credentials in the environment "
                "are for, such as https://data.example.org; they are sent to no other server"
            )
        if parse_origin(host if "://" in host else f"https://{host}") == parse_origin(url):
            user, password, token = (
                os.environ.get(variable + suffix) or None for variable in _ENVIRONMENT_VARIABLES
            )
            return user, password, token
    return None, None, None
