"""Classify hosts, and normalize origins."""

from ipaddress import ip_address

from kgweave.errors import UsageError
from kgweave.remote.credentials import parse_origin
from kgweave.remote.endpoint import is_url


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def format_authority(host: str, port: int | None) -> str:
    return (f"[{host}]" if ":" in host else host) + ("" if port is None else f":{port}")


def normalize_origin(text: object) -> str:
    """Return `text` as a browser sends it in the Origin header."""
    if not is_url(text) or any(character in str(text) for character in "*;' \t\r\n"):
        raise UsageError(f"an origin must be a URL such as http://127.0.0.1:3333, got {text!r}")
    scheme, host, port = parse_origin(str(text))
    is_default_port = port == {"http": 80, "https": 443}[scheme]
    return f"{scheme}://{format_authority(host, None if is_default_port else port)}"
