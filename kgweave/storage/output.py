"""Write output directories and files atomically, and never over data that kgweave did not write."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout

from kgweave.errors import OutputError
from kgweave.storage.manifest import UnsupportedFormatError, read_manifest
from kgweave.storage.schema import MANIFEST_FILE
from kgweave.utils.files import FilePath, write_atomically

_LOCK_FILE = "lock"
_STAGING_DIRECTORY = ".kgweave-new"
_BACKUP_DIRECTORY = ".kgweave-old"
_FILE_MANAGER_FILES = {".DS_Store", "Thumbs.db", "desktop.ini"}


def lock_output_directory(
    directory: FilePath, input_paths: Sequence[Path]
) -> AbstractContextManager[Path]:
    """Reserve `directory` for this run, and yield a private work directory beside it.

    The lock is reentrant. The work directory is removed on exit unless it holds checkpoints.

    Raises:
        OutputError: A result must not be written there, or another run holds the lock.
    """
    return _lock_directory(directory, _validate_output_directory(directory, input_paths))


@contextmanager
def _lock_directory(directory: FilePath, target: Path) -> Iterator[Path]:
    """`target` is the real path of `directory`."""
    # Beside the target, because a rename cannot cross file systems.
    work_directory = target.with_name(f".{target.name[:200]}.kgweave")
    lock = FileLock(work_directory / _LOCK_FILE, timeout=0, is_singleton=True)
    with _translate_io_errors(directory):
        work_directory.mkdir(0o700, parents=True, exist_ok=True)
        # Whoever can write there could make a resumed run unpickle their code.
        if _is_writable_by_others(work_directory) and (
            work_directory.is_symlink() or _has_content(work_directory)
        ):
            raise OutputError(
                f"{work_directory}: other users can write to this work directory; remove it"
            )
        try:
            lock.acquire()
        except Timeout:
            cause = "another run is writing this result"
            raise OutputError(f"{os.fspath(directory)}: {cause}") from None
    try:
        with _translate_io_errors(directory):
            _clean_up_replacement(work_directory, target)
        yield work_directory
    finally:
        if lock.lock_counter == 1 and not _has_content(work_directory):
            shutil.rmtree(work_directory, ignore_errors=True)
        lock.release()


@contextmanager
def replace_directory(directory: FilePath, input_paths: Sequence[Path]) -> Iterator[Path]:
    """Yield an empty staging directory, which replaces `directory` if the block completes."""
    target = Path(os.path.realpath(directory))
    with (
        lock_output_directory(directory, input_paths) as work_directory,
        _stage_files(directory, work_directory, target) as staging_directory,
    ):
        if target.exists():
            shutil.copymode(target, staging_directory)  # a private directory stays private
        yield staging_directory
        _flush_files(staging_directory)
        if _validate_output_directory(directory, input_paths).exists():
            target.rename(work_directory / _BACKUP_DIRECTORY)
        staging_directory.rename(target)


@contextmanager
def add_to_directory(directory: FilePath) -> Iterator[Path]:
    """Yield an empty staging directory, whose files move to `directory` if the block completes.

    The manifest moves first: it may list an absent file, but an unlisted one counts as the user's.
    """
    target = Path(os.path.realpath(directory))
    with (
        _lock_directory(directory, target) as work_directory,
        _stage_files(directory, work_directory, target) as staging_directory,
    ):
        yield staging_directory
        _flush_files(staging_directory)
        for path in sorted(staging_directory.iterdir(), key=lambda p: p.name != MANIFEST_FILE):
            path.replace(target / path.name)


@contextmanager
def _stage_files(directory: FilePath, work_directory: Path, target: Path) -> Iterator[Path]:
    with _translate_io_errors(directory):
        (staging_directory := work_directory / _STAGING_DIRECTORY).mkdir()
        try:
            yield staging_directory
        finally:
            _clean_up_replacement(work_directory, target)


def validate_output_file(path: FilePath, *, replace: bool) -> None:
    """Raise `OutputError` if `path` belongs to a result, or if it exists without `replace`."""
    real_path = Path(os.path.realpath(path))
    with _translate_io_errors(path):
        manifest = read_manifest(real_path.parent) if real_path.is_file() else None
    if manifest and real_path.name in manifest.checksums:
        raise OutputError(f"{path}: this file is part of a result; choose another name")
    if real_path.exists() and not (replace and real_path.is_file()):
        raise OutputError(
            f"{path}: it exists; choose another name, or use --replace (in Python, replace=True)"
        )


@contextmanager
def open_output_file(path: FilePath) -> Iterator[IO[bytes]]:
    """Like `write_atomically`, with `OutputError` for a failure. The caller validates `path`."""
    with _translate_io_errors(path), write_atomically(path) as stream:
        yield stream


def _flush_files(directory: Path) -> None:
    for path in directory.iterdir():
        with path.open("r+b") as stream:
            os.fsync(stream.fileno())


def _has_content(work_directory: Path) -> bool:
    return any(path.name != _LOCK_FILE for path in work_directory.iterdir())


def _is_writable_by_others(directory: Path) -> bool:
    status = directory.lstat()
    return hasattr(os, "getuid") and (status.st_uid != os.getuid() or bool(status.st_mode & 0o022))


def _clean_up_replacement(work_directory: Path, target: Path) -> None:
    """Remove the temporary directories. If a run died between its renames, restore the backup."""
    if (work_directory / _BACKUP_DIRECTORY).exists() and not target.exists():
        (work_directory / _BACKUP_DIRECTORY).rename(target)
    for name in (_STAGING_DIRECTORY, _BACKUP_DIRECTORY):
        shutil.rmtree(work_directory / name, ignore_errors=True)


@contextmanager
def _translate_io_errors(path: FilePath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
        raise OutputError(f"{os.fspath(path)}: cannot write the result: {cause}") from error
    except UnsupportedFormatError as error:
        raise OutputError(f"{os.fspath(path)}: {error}") from None


def _validate_output_directory(directory: FilePath, input_paths: Sequence[Path]) -> Path:
    """Return the real path of `directory`, or raise `OutputError` if no result may go there."""
    with _translate_io_errors(directory):
        target = Path(os.path.realpath(directory))
        if problem := _find_location_problem(target) or _find_content_problem(target, input_paths):
            raise OutputError(f"{os.fspath(directory)}: {problem}")
        return target


def _find_location_problem(target: Path) -> str | None:
    ancestor = next((parent for parent in target.parents if parent.exists()), target)
    if not ancestor.is_dir():
        return f"{ancestor} is a file, so no directory can be created in it"
    if target.exists():
        if not target.is_dir():
            return "this is a file, not a directory; choose another output directory"
        if os.path.ismount(target) or Path.cwd().is_relative_to(target):
            return (
                "a result replaces its whole directory, which a mount point or the working "
                "directory does not allow; name a new directory inside it"
            )
    if not os.access(ancestor, os.W_OK | os.X_OK):
        return f"cannot write in {ancestor}; choose another output directory"
    return None


def _find_content_problem(target: Path, input_paths: Sequence[Path]) -> str | None:
    """Describe the first file that replacing `target` would destroy."""
    if not target.exists():
        return None
    advice = "choose another output directory"
    for path in input_paths:
        if path.resolve().is_relative_to(target):
            return f"the input {path.name} is in this directory and would be lost; {advice}"
    manifest = read_manifest(target)
    for path in sorted(target.iterdir()):
        if path.name in _FILE_MANAGER_FILES or (manifest and path.name == MANIFEST_FILE):
            continue
        if manifest is None or path.name not in manifest.checksums or not path.is_file():
            return f"kgweave did not write {path.name} in this directory; move it or {advice}"
        if not manifest.is_unchanged(path):
            return f"{path.name} was changed after kgweave wrote it; move it or {advice}"
    return None
