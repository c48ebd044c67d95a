"""Extract ZIP and tar archives, within a limit on their expansion."""

import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import IO, Any

from kgweave.errors import SourceError
from kgweave.sources.parsers.document import Document
from kgweave.sources.parsers.syntax import ZIP_SIGNATURE, is_tar, is_workbook
from kgweave.sources.streams import BLOCK_SIZE

_MAX_EXPANSION_RATIO = 200
_MIN_EXPANSION_LIMIT = 100_000_000
_MAX_MEMBERS = 100_000
_ARCHIVE_ERRORS = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError)


def is_archive(document: Document) -> bool:
    head = document.head
    return is_tar(head) or (head.startswith(ZIP_SIGNATURE) and not is_workbook(head))


def check_expansion(name: str, archive_size: int, expanded_size: int, member_count: int) -> None:
    """Raise `SourceError` if an archive exceeds a limit."""
    if member_count > _MAX_MEMBERS:
        raise SourceError(name, f"the archive has more than {_MAX_MEMBERS:,} files")
    if expanded_size > max(_MAX_EXPANSION_RATIO * archive_size, _MIN_EXPANSION_LIMIT):
        raise SourceError(
            name,
            f"the archive expands to more than {_MAX_EXPANSION_RATIO} times its size, and more "
            f"than {_MIN_EXPANSION_LIMIT // 10**6} MB. If you trust it, extract it yourself",
        )


def extract_archive(document: Document, directory: Path) -> dict[str, Path | None]:
    """Copy the files of an archive into `directory`, under generated names.

    Returns:
        By sorted member name, the copy, or None for a link or a device. Hidden files are left out.

    Raises:
        SourceError: The archive is malformed, encrypted or too large.
    """
    files: dict[str, Path | None] = {}
    iterate_members = _iterate_tar if is_tar(document.head) else _iterate_zip
    try:
        for index, (member_name, stream) in enumerate(iterate_members(document, directory)):
            parts = PurePosixPath(member_name.replace("\\", "/")).parts
            parts = tuple(part for part in parts if part not in ("/", ".."))
            if any(part.startswith(".") or part == "__MACOSX" for part in parts):
                continue
            path = files["/".join(parts)] = directory / str(index) if stream else None
            if path and stream:
                with path.open("wb") as output:
                    shutil.copyfileobj(stream, output)
    except (*_ARCHIVE_ERRORS, NotImplementedError) as error:
        raise SourceError(document.name, f"not a valid, complete archive: {error}") from None
    return dict(sorted(files.items(), key=lambda item: item[0].split("/")))


def _iterate_zip(document: Document, directory: Path) -> Iterator[tuple[str, IO[bytes] | None]]:
    """zipfile never returns more bytes than a member declares."""
    archive_size = document.path.stat().st_size
    with ExitStack() as cleanup:
        file: IO[bytes] = cleanup.enter_context(document.path.open("rb"))
        if file.read(len(ZIP_SIGNATURE)) != ZIP_SIGNATURE:  # compressed again, and so not seekable
            file = cleanup.enter_context((directory / "archive").open("w+b"))
            with document.open() as stream:
                while file.write(stream.read(BLOCK_SIZE)):
                    check_expansion(document.name, archive_size, file.tell(), 1)
        archive = cleanup.enter_context(zipfile.ZipFile(file))
        members = [member for member in archive.infolist() if not member.is_dir()]
        expanded_size = sum(member.file_size for member in members)
        check_expansion(document.name, archive_size, expanded_size, len(members))
        for member in members:
            if member.flag_bits & 1:
                raise SourceError(document.name, "the archive is encrypted; extract it yourself")
            with archive.open(member) as content:
                yield member.filename, content


class _StrictTarInfo(tarfile.TarInfo):
    """tarfile takes a truncated or corrupt header for the end of the archive."""

    @classmethod
    def fromtarfile(cls, archive: Any) -> Any:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if isinstance(error, tarfile.EOFHeaderError):  # type: ignore[attr-defined]
                raise
            raise tarfile.ReadError("it ends early, or is corrupt") from None


def _iterate_tar(document: Document, directory: Path) -> Iterator[tuple[str, IO[bytes] | None]]:
    archive_size, expanded_size = document.path.stat().st_size, 0
    with (
        document.open() as stream,
        tarfile.open(fileobj=stream, mode="r|", tarinfo=_StrictTarInfo) as archive,
    ):
        for member_count, member in enumerate(archive, 1):
            expanded_size += member.size
            check_expansion(document.name, archive_size, expanded_size, member_count)
            if not member.isdir():
                yield member.name, archive.extractfile(member) if member.isfile() else None
        stream.read(BLOCK_SIZE)  # the checksum of the compression follows the padding
