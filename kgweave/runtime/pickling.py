"""Pickles that leave out some large objects, which the reader has already."""

import pickle
from collections.abc import Sequence
from typing import IO, Any


def dump_value(value: object, stream: IO[bytes], shared_objects: Sequence[object]) -> None:
    """Refer to each of `shared_objects` by its index."""
    indices = {id(shared): index for index, shared in enumerate(shared_objects)}

    class Pickler(pickle.Pickler):
        def persistent_id(self, obj: object) -> int | None:
            return indices.get(id(obj))

    Pickler(stream, pickle.HIGHEST_PROTOCOL).dump(value)


def load_value(stream: IO[bytes], shared_objects: Sequence[object]) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, index: int) -> object:
            return shared_objects[index]

    return Unpickler(stream).load()
