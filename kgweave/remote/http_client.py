"""An HTTP client with bounded retries, which sends credentials to one origin only."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import version
from time import sleep
from typing import TypeVar
from urllib.parse import urljoin

import requests
from requests.auth import HTTPDigestAuth
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from kgweave.errors import SourceError
from kgweave.remote.credentials import (
    Credentials,
    UrlOrigin,
    parse_origin,
    redact_url,
    strip_graph_parameters,
    strip_userinfo,
)
from kgweave.remote.endpoint import Endpoint, get_contact, is_url

T = TypeVar("T")

RETRY_DELAYS = (0.5, 1, 2, 4)
"""The delay before each retry, in seconds."""
MAX_RETRY_AFTER = 600

_MAX_REDIRECTS = 5
_MAX_EXCERPT_LENGTH = 300
_WRITE_STATUSES = (201, 204)
_TRANSIENT_STATUSES = (408, 429, 502, 503, 504)
_MARKUP = re.compile(r"<(script|style)\b.*?(</\1>|$)|</?[A-Za-z!][^<>:]*(\s[^<>]*)?>", re.DOTALL)
_MAX_ERROR_BODY_SIZE = 1 << 20
_TIMEOUT_MESSAGE = re.compile(
    r"time[d -]*out|execution time|(time|memory) ?limit ?exceeded", re.IGNORECASE
)
"""Says that a query needs too much time or memory, so that a smaller page may succeed."""
_OVERLOAD_MESSAGE = re.compile("Throttling|ConcurrentModification|QueryLimitExceeded")
"""The other errors that Amazon Neptune reports with status 500 and documents as retryable."""
_INVALID_REDIRECT = "the server redirects to a location that is not a valid http or https URL"
_URLLIB3_LOGGER = "urllib3.connectionpool"

logger = logging.getLogger(__name__)


class TransientError(Exception):
    """A failure that a retry may avoid.

    Attributes:
        retry_after: The delay that the server requests, in seconds.
        is_timeout: Whether the request took too long, so that a smaller one may succeed.
    """

    def __init__(self, message: str, *, retry_after: float = 0, is_timeout: bool = False) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.is_timeout = is_timeout


class HttpStatusError(SourceError):
    """The server responded with an error status that a retry would not change.

    Attributes:
        status: The HTTP status code.
        server_message: The reason phrase and the start of the body, with secrets redacted.
    """

    def __init__(
        self,
        source: str,
        cause: str,
        line: int | None = None,
        *,
        status: int = 0,
        server_message: str = "",
    ) -> None:
        super().__init__(source, cause, line)
        self.status = status
        self.server_message = server_message


class HttpClient:
    """A session for the URL of one `Endpoint`. Use it as a context manager.

    Attributes:
        name: The name of the source in error messages.
        url: The URL without user name, password and graphs, which each query names itself.
        final_url: The URL of the last response, after redirects.
    """

    def __init__(self, name: str, endpoint: Endpoint) -> None:
        self.name = name
        self.url = self.final_url = strip_graph_parameters(strip_userinfo(endpoint.url))
        self._credentials = Credentials.from_endpoint(endpoint)
        self._timeout = endpoint.timeout
        self._has_contact = bool(get_contact(endpoint))
        self._origin = parse_origin(self.url)
        self._digest_auth: HTTPDigestAuth | None = None
        # Without TLS, basic authentication exposes the password, so digest is ruled out first.
        self._may_use_basic_auth = self._origin.scheme == "https"
        self._session = requests.Session()
        self._session.headers["User-Agent"] = _format_user_agent(endpoint)

    def post_content(self, content: bytes, media_type: str) -> None:
        """Send a request that changes data, without retries."""
        with self.open_response({"Content-Type": media_type}, content, is_write=True) as response:
            if sql_state := response.headers.get("X-SQL-State"):  # Virtuoso times out with 200
                raise TransientError(f"the server stopped early ({sql_state})", is_timeout=True)

    def __enter__(self) -> "HttpClient":
        logging.getLogger(_URLLIB3_LOGGER).addFilter(self._redact_log_record)
        return self

    def __exit__(self, *exception_info: object) -> None:
        logging.getLogger(_URLLIB3_LOGGER).removeFilter(self._redact_log_record)
        self._session.close()

    def create_error(self, cause: str) -> SourceError:
        """Return a `SourceError` about this source, with the secrets in `cause` redacted."""
        return SourceError(self.name, self._credentials.redact_secrets(cause))

    def call_with_retry(self, send_request: Callable[[], T]) -> T:
        """Call `send_request`, and retry after each of `RETRY_DELAYS` on a `TransientError`.

        Raises:
            SourceError: All attempts failed, or Retry-After exceeds `MAX_RETRY_AFTER` seconds.
        """
        delays = iter(RETRY_DELAYS)
        while True:
            try:
                return send_request()
            except TransientError as error:
                message = self._credentials.redact_secrets(str(error))
                if error.retry_after > MAX_RETRY_AFTER:
                    raise self.create_error(
                        f"{message}; Retry-After is {error.retry_after:,.0f} s, which exceeds "
                        f"{MAX_RETRY_AFTER} s; try again after that delay"
                    ) from None
                delay = next(delays, None)
                if delay is None:
                    attempt_count = len(RETRY_DELAYS) + 1
                    raise self.create_error(f"{message}; {attempt_count} attempts failed") from None
                delay = max(delay, error.retry_after)
                logger.info("%s: %s; retrying in %g s", self.name, message, delay)
                sleep(delay)

    @contextmanager
    def open_response(
        self, headers: Mapping[str, str], form: bytes | None = None, *, is_write: bool = False
    ) -> Iterator[requests.Response]:
        """POST `form`, or send a GET if it is None, and yield the successful response.

        A request that `is_write` may also succeed without content.

        Read the body inside the block, so that errors during the transfer are translated too.

        Raises:
            TransientError: A retry may succeed.
            SourceError: A retry would fail too.
        """
        try:
            with self._follow_redirects(dict(headers), form) as response:
                if not (is_write and response.status_code in _WRITE_STATUSES):
                    self._check_status(response)
                yield response
        except requests.exceptions.SSLError as error:
            cause = f"cannot establish a secure connection: {_find_root_cause(error)}"
            raise self.create_error(cause) from None
        except requests.RequestException as error:
            root_cause = _find_root_cause(error)
            if isinstance(root_cause, TimeoutError):
                message = f"no response within the timeout of {self._timeout:g} s"
                raise TransientError(message, is_timeout=True) from None
            if isinstance(error, requests.ConnectionError):
                raise TransientError(f"the connection failed: {root_cause}") from None
            if isinstance(error, ValueError):
                raise self.create_error("not a valid URL") from None
            raise TransientError("the response is truncated") from None
        except ValueError:
            raise self.create_error(_INVALID_REDIRECT) from None

    def _redact_log_record(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = self._credentials.redact_secrets(record.getMessage()), None
        return True

    def _follow_redirects(self, headers: dict[str, str], form: bytes | None) -> requests.Response:
        """Return the final response. requests would turn a redirected POST into an empty GET."""
        url = self.url
        for _ in range(_MAX_REDIRECTS + 1):
            response = self._send_authenticated(url, headers, form)
            if not response.is_redirect:
                self.final_url = url
                return response
            response.close()
            url = urljoin(url, response.headers["Location"])
            if not is_url(url):
                raise self.create_error(_INVALID_REDIRECT)
            url = strip_userinfo(url)
            if response.status_code == 303:
                form = None
        raise self.create_error(f"the server redirects more than {_MAX_REDIRECTS} times")

    def _is_trusted(self, url: str) -> bool:
        """Return whether `url` has the endpoint's origin, or its upgrade from port 80 to https."""
        origin = parse_origin(url)
        https_origin = UrlOrigin("https", self._origin.host, 443)
        return origin == self._origin or (self._origin.port == 80 and origin == https_origin)

    def _send_authenticated(
        self, url: str, headers: dict[str, str], form: bytes | None
    ) -> requests.Response:
        """Send a request, and repeat it once if the response selects an authentication scheme."""
        credentials, is_trusted = self._credentials, self._is_trusted(url)

        def add_authorization(request: requests.PreparedRequest) -> requests.PreparedRequest:
            if is_trusted and credentials.token:
                request.headers["Authorization"] = f"Bearer {credentials.token}"
            elif is_trusted and self._digest_auth:
                return self._digest_auth(request)
            elif is_trusted and credentials.user and self._may_use_basic_auth:
                request.headers["Authorization"] = f"Basic {credentials.encode_basic_auth()}"
            return request

        def send_request() -> requests.Response:
            return self._session.request(
                "GET" if form is None else "POST",
                url,
                data=form,
                headers=headers,
                auth=add_authorization,
                timeout=self._timeout,
                stream=True,
                allow_redirects=False,
            )

        response = send_request()
        if not (is_trusted and credentials.user) or self._digest_auth or response.is_redirect:
            return response
        challenge = response.headers.get("WWW-Authenticate", "").lower()
        if response.status_code == 401 and "digest" in challenge:
            self._digest_auth = HTTPDigestAuth(credentials.user, credentials.password or "")
        elif self._may_use_basic_auth or response.status_code in _TRANSIENT_STATUSES:
            return response
        # A successful request is repeated too: an anonymous client may see only part of the data.
        self._may_use_basic_auth = True
        response.close()
        return send_request()

    def _check_status(self, response: requests.Response) -> None:
        """Raise `TransientError` or `HttpStatusError` unless the status is 200 or 203."""
        status = response.status_code
        if status in (200, 203):
            return
        body = "" if status in (401, 403, 404) else self._read_body_text(response)
        # Blazegraph repeats the whole query before it names the error.
        timeout = _TIMEOUT_MESSAGE.search(body)
        start = max(timeout.end() - _MAX_EXCERPT_LENGTH // 2, 0) if timeout else 0
        excerpt = body[start : start + _MAX_EXCERPT_LENGTH]
        cause = f"the server responded with {status} {response.reason}"
        if parse_origin(response.url) != self._origin:
            cause += f" at {redact_url(response.url)}"
        if excerpt:
            cause += f": {excerpt}"
        if status in (401, 403):
            if self._credentials.user or self._credentials.token:
                cause += "; check the credentials"
            else:
                cause += (
                    "; if it requires credentials, set KGWEAVE_HOST, with KGWEAVE_TOKEN or with "
                    "KGWEAVE_USER and KGWEAVE_PASSWORD"
                )
        if status in (403, 429) and not self._has_contact:
            cause += "; a public server may require --contact (in Python, Endpoint)"
        server_message = f"{response.reason}: {excerpt}"
        is_timeout = status == 504 or bool(_TIMEOUT_MESSAGE.search(server_message))
        is_overloaded = status == 500 and (is_timeout or _OVERLOAD_MESSAGE.search(body))
        if status in _TRANSIENT_STATUSES or status == 206 or is_overloaded:
            retry_after = _parse_retry_after(response)
            raise TransientError(cause, retry_after=retry_after, is_timeout=is_timeout)
        raise HttpStatusError(
            self.name,
            self._credentials.redact_secrets(cause),
            status=status,
            server_message=self._credentials.redact_secrets(server_message),
        )

    def _read_body_text(self, response: requests.Response) -> str:
        """Return the start of the body as one line, without markup and secrets."""
        body = bytearray()
        with suppress(requests.RequestException):
            for block in response.iter_content(1 << 14):
                if len(body := body + block) >= _MAX_ERROR_BODY_SIZE:
                    break
        text = self._credentials.redact_secrets(body.decode(errors="replace"))
        return " ".join(_MARKUP.sub(" ", text).split())


def _format_user_agent(endpoint: Endpoint) -> str:
    """Follow Wikimedia's policy: the client, a contact in parentheses, and the library."""
    comment = get_contact(endpoint) or "RDF graph alignment"
    return f"kgweave/{version('kgweave')} ({comment}) python-requests/{version('requests')}"


def _parse_retry_after(response: requests.Response) -> float:
    """Return the Retry-After header in seconds, or 0 if it is absent or invalid."""
    try:
        return Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    except InvalidHeader:
        return 0


def _find_root_cause(error: BaseException) -> BaseException:
    while (cause := error.__cause__ or error.__context__) is not None:
        error = cause
    return error
