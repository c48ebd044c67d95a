"""Open a local file as a byte stream, with transparent decompression."""

import bz2
import io
import lzma
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from xopen import xopen

from kgweave.errors import SourceError
from kgweave.runtime.progress import ProgressCallback, ignore_progress

COMPRESSION_EXTENSIONS = (".gz", ".bz2", ".xz", ".zst")
BLOCK_SIZE = 1 << 16

_XZ_SIGNATURE = b"\xfd7zXZ"
_BZIP2_SIGNATURE = re.compile(rb"BZh\d(1AY|\x17rE)")


def get_extension(file_name: str) -> str:
    """Return the lowercase extension, ignoring that of a compression: ".nt" for "a.NT.gz"."""
    path = Path(file_name)
    if path.suffix.lower() in COMPRESSION_EXTENSIONS:
        path = Path(path.stem)
    return path.suffix.lower()


def get_stem(file_name: str) -> str:
    """Return the name without its directory and its extensions: "a" for "dump/a.nt.gz"."""
    path = Path(file_name)
    while path.suffix.lower() in (*COMPRESSION_EXTENSIONS, ".zip"):
        path = Path(path.stem)
    return path.stem


def open_decompressed(
    name: str, path: Path | None = None, on_progress: ProgressCallback = ignore_progress
) -> io.BufferedReader:
    """Open `path`, which defaults to `name`, and decompress it if its content is compressed.

    Opening and reading raise `SourceError` with the source `name`.
    """
    try:
        with ExitStack() as cleanup:
            file = cleanup.enter_context((path or Path(name)).open("rb"))
            stream = _DecompressedStream(name, file, _open_decompressor(file), on_progress)
            cleanup.pop_all()
    except OSError as error:
        raise translate_os_error(name, error) from None
    return io.BufferedReader(stream, BLOCK_SIZE)


def translate_os_error(name: str, error: OSError) -> SourceError:
    """Return the `SourceError` that reports `error` for the source `name`."""
    if isinstance(error, FileNotFoundError):
        return SourceError(name, "no such file")
    return SourceError(name, f"cannot be read: {error.strerror or error}")


def check_exists(path: str) -> None:
    """Raise `SourceError` if `path` is missing or inaccessible."""
    try:
        Path(path).stat()
    except OSError as error:
        raise translate_os_error(path, error) from None


class BlockStream(io.RawIOBase):
    """A readable stream over an iterable of byte blocks."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        self._blocks = filter(None, blocks)
        self._unread = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "bytearray | memoryview", /) -> int:  # type: ignore[override]
        unread = self._unread or memoryview(next(self._blocks, b""))
        byte_count = min(len(buffer), len(unread))
        buffer[:byte_count], self._unread = unread[:byte_count], unread[byte_count:]
        return byte_count


class _DecompressedStream(io.RawIOBase):
    """Reports progress, and translates the errors of all compression libraries to `SourceError`."""

    def __init__(
        self, name: str, file: IO[bytes], decompressor: Any, on_progress: ProgressCallback
    ) -> None:
        self._name = name
        self._file = file
        self._decompressor = decompressor
        self._on_progress = on_progress
        self._file_size = max(os.fstat(file.fileno()).st_size, 1)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "bytearray | memoryview", /) -> int:  # type: ignore[override]
        try:
            block = self._decompressor.read(min(len(buffer), BLOCK_SIZE))
        except EOFError:
            raise SourceError(self._name, "the compressed file ends early") from None
        except Exception as error:
            raise SourceError(self._name, f"cannot be read: {error}") from None
        buffer[: len(block)] = block
        if self._on_progress is not ignore_progress:
            self._on_progress(min(self._file.tell() / self._file_size, 1))
        return len(block)

    def close(self) -> None:
        self._decompressor.close()
        self._file.close()
        super().close()


def _open_decompressor(file: io.BufferedReader) -> Any:
    """Return a stream of the decompressed content of `file`, by its signature."""
    if file.peek().startswith(_XZ_SIGNATURE):
        return BlockStream(_decompress_all_streams(file, lzma.LZMADecompressor))
    if _BZIP2_SIGNATURE.match(file.peek()):
        return BlockStream(_decompress_all_streams(file, bz2.BZ2Decompressor))
    # xopen checks the signature only if the name has no extension. The extension is unreliable:
    # a browser may decompress a .gz file and keep its name.
    file.raw.name = ""  # type: ignore[attr-defined]
    return xopen(file, "rb", threads=0)


def _decompress_all_streams(
    file: IO[bytes], create_decompressor: Callable[[], Any]
) -> Iterator[bytes]:
    """Yield the content of all concatenated compressed streams in `file`.

    `lzma.open` and `bz2.open` stop without an error at a later stream that is corrupt or padded.
    """
    data = b""
    while data or (data := file.read(BLOCK_SIZE)):
        if data := data.lstrip(b"\0"):
            decompressor = create_decompressor()
            while not decompressor.eof:
                if decompressor.needs_input and not (data := data or file.read(BLOCK_SIZE)):
                    raise EOFError
                yield decompressor.decompress(data, BLOCK_SIZE)
                data = b""
            data = decompressor.unused_data
