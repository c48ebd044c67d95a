"""Atomic writes and file digests."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

FilePath = str | os.PathLike[str]


@contextmanager
def write_atomically(path: FilePath, *, mode: int | None = None) -> Iterator[IO[bytes]]:
    """Yield a stream whose content replaces `path` if the block completes without an exception.

    A symbolic link is followed. The permissions are `mode`, or else those of the replaced file.
    """
    target = Path(os.path.realpath(path))
    temporary_path = target.with_name(f".kgweave-new-{secrets.token_hex(4)}")
    try:
        temporary_path.touch(0o666 if mode is None else mode, exist_ok=False)
        with temporary_path.open("wb") as stream:
            if mode is None and target.exists():
                shutil.copymode(target, temporary_path)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)


def compute_file_sha256(path: FilePath) -> str:
    """Return the hexadecimal SHA-256 digest of a file."""
    with Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
