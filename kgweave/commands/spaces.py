"""Open an argument that is an embedding space, for `align`, `integrate` and `translate`."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kgweave.errors import SourceError
from kgweave.integration.input_spaces import (
    InputSpace,
    Space,
    convert_space_object,
    read_space_file,
)
from kgweave.sources.vectors.reader import PICKLE_ERROR_MESSAGE
from kgweave.storage.embedding import read_embedding
from kgweave.storage.repository import ResultRepository
from kgweave.storage.schema import MANIFEST_FILE


def read_space(argument: object, default_name: str) -> InputSpace:
    """Read a file, a result directory or an object. An object is called `default_name`."""
    if isinstance(argument, tuple) and len(argument) == 2:
        argument = Space(*(argument[::-1] if _is_key_list(argument[0]) else argument))
    space = argument if isinstance(argument, Space) else Space(argument)
    if not isinstance(space.vectors, str | os.PathLike):
        return convert_space_object(space.name or default_name, space)
    name, path = os.fspath(space.vectors), Path(space.vectors).resolve()
    if path.is_dir():
        input_space, digest_path = _read_space_directory(name), path / MANIFEST_FILE
    else:
        input_space, digest_path = read_space_file(name, space), path
    return replace(input_space, name=space.name or name, path=str(path), digest_path=digest_path)


def get_space_paths(arguments: Iterable[object]) -> list[Path]:
    """Return the files and directories that these spaces are read from."""
    values = (v for a in arguments for v in ((a.vectors, a.iris) if isinstance(a, Space) else [a]))
    return [Path(value) for value in values if isinstance(value, str | os.PathLike)]


def _is_key_list(value: Any) -> bool:
    is_sequence = isinstance(value, list | tuple | np.ndarray)
    return is_sequence and len(value) > 0 and isinstance(value[0], str)


def _read_space_directory(directory: str) -> InputSpace:
    if Path(directory, "trained_model.pkl").exists():  # as PyKEEN's pipeline saves it
        raise SourceError(directory, PICKLE_ERROR_MESSAGE)
    repository = ResultRepository(directory)
    if repository.manifest.command == "embed":
        return InputSpace.from_artifact(directory, read_embedding(repository))
    embeddings = repository.read_embeddings()
    space = InputSpace.from_keys(directory, embeddings.iris, embeddings.vectors)
    return replace(space, names=repository.read_names())
