"""`manifest.json`: what went into a result directory, and which files kgweave wrote there."""

import hashlib
import json
import platform
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import xxhash

from kgweave.runtime.parallel import parallel_map
from kgweave.storage import schema
from kgweave.storage.migrations import migrate_manifest
from kgweave.utils.files import compute_file_sha256

_PACKAGES = ("kgweave", "numba", "numpy", "pykeen", "pyoxigraph", "scikit-learn", "scipy", "torch")


@dataclass(frozen=True, kw_only=True)
class Manifest:
    format: str = schema.FORMAT
    format_version: int = schema.FORMAT_VERSION
    command: str
    content: dict[str, Any]
    """The run and the counts, by stored key."""
    versions: dict[str, str]
    sha256_digests: dict[str, str]
    """By file name, as is `checksums`."""
    checksums: dict[str, str]

    def is_unchanged(self, path: Path) -> bool:
        """Return whether the file at `path` is the one of that name that kgweave wrote."""
        return _compute_checksum(path) == self.checksums.get(path.name)


class UnsupportedFormatError(Exception):
    """The manifest is kgweave's, but in a format that this version cannot read."""


def get_versions() -> dict[str, str]:
    """Return the versions of Python and of the libraries that affect a result."""
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}


def write_manifest(directory: Path, command: str, content: dict[str, Any]) -> None:
    """Write the manifest, with a digest of each file that is in `directory` by now."""
    manifest = Manifest(
        command=command, content=content, versions=get_versions(), sha256_digests={}, checksums={}
    )
    extend_manifest(directory, manifest)


def extend_manifest(directory: Path, manifest: Manifest) -> None:
    """Write `manifest` to `directory`, with further digests for the files that are there."""
    paths = sorted(directory.iterdir())
    digests, checksums = (
        dict(zip((path.name for path in paths), parallel_map(compute, paths), strict=True))
        for compute in (compute_file_sha256, _compute_checksum)
    )
    manifest = replace(
        manifest,
        sha256_digests=manifest.sha256_digests | digests,
        checksums=manifest.checksums | checksums,
    )
    stored = schema.MANIFEST_HEADER.encode(manifest) | manifest.content
    text = json.dumps(stored | schema.MANIFEST_FOOTER.encode(manifest), indent=2)
    (directory / schema.MANIFEST_FILE).write_text(text + "\n", encoding="utf-8")


def read_manifest(directory: Path) -> Manifest | None:
    """Return the manifest of `directory`, or None if it is not a result directory.

    Raises:
        UnsupportedFormatError: Another version of kgweave wrote it. The message is for the user.
    """
    try:
        stored = json.loads((directory / schema.MANIFEST_FILE).read_bytes())
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, ValueError):
        return None
    if not isinstance(stored, dict) or stored.get(schema.FORMAT_KEY) != schema.FORMAT:
        return None
    try:
        fields = schema.MANIFEST_HEADER.decode(stored)
        is_known_version = fields["format_version"] in range(1, schema.FORMAT_VERSION + 1)
        if not is_known_version or fields["command"] not in schema.RUNS:
            raise UnsupportedFormatError(
                f"a later kgweave wrote this result, in format version {fields['format_version']}; "
                "upgrade kgweave to use it"
            )
        fields |= schema.MANIFEST_FOOTER.decode(stored)
        stored = migrate_manifest(stored, fields["format_version"], fields["command"])
        schema.RUNS[fields["command"]].decode(stored)
    except KeyError as error:
        raise UnsupportedFormatError(
            f"{schema.MANIFEST_FILE} lacks the key {error}; remove the directory, "
            "and run the command that wrote it again"
        ) from None
    return Manifest(content=stored, **fields)


def _compute_checksum(path: Path) -> str:
    """XXH3 is ten times as fast as SHA-256, which would take most of the time of a look-up."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, xxhash.xxh3_64).hexdigest()
