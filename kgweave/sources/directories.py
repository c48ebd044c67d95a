"""List the files of a directory or an archive that may hold data."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_MANIFEST_FILE_NAME = "manifest.json"
_RESULT_FORMAT_MARKER = b'"kgweave-result"'


def walk_directory(directory: Path) -> Iterator[Path]:
    """Yield the files below `directory` in sorted order.

    Hidden files, result directories and symbolic links to an ancestor are skipped.
    """
    for path in sorted(directory.iterdir()):
        if path.name.startswith("."):
            continue
        if not path.is_dir():
            yield path
        elif not (
            _is_result_manifest(path / _MANIFEST_FILE_NAME)
            or directory.resolve().is_relative_to(path.resolve())
        ):
            yield from walk_directory(path)


def drop_result_directories(files: dict[str, Path | None]) -> dict[str, Path | None]:
    """Return the members of an archive that are not in a result directory below its root."""
    prefixes = tuple(
        name.removesuffix(_MANIFEST_FILE_NAME)
        for name, path in files.items()
        if path and PurePosixPath(name).match(f"*/{_MANIFEST_FILE_NAME}")
        if _is_result_manifest(path)
    )
    return {name: path for name, path in files.items() if not name.startswith(prefixes)}


def _is_result_manifest(path: Path) -> bool:
    return path.is_file() and _RESULT_FORMAT_MARKER in path.read_bytes()[:100]
