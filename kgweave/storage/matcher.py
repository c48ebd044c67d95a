"""The files with which `link` and an update match records without fitting."""

import numpy as np
import orjson

from kgweave.records.statistics import Recording
from kgweave.storage import schema
from kgweave.storage.repository import ResultRepository, ResultWriter


def write_matcher(writer: ResultWriter, recording: Recording) -> None:
    arrays = {name: value for name, value in recording.items() if isinstance(value, np.ndarray)}
    values = {name: value for name, value in recording.items() if name not in arrays}
    writer.write_arrays(schema.MATCHER_ARRAYS_FILE, arrays)
    # `default` converts the named tuples.
    writer.write_bytes(schema.MATCHER_JSON_FILE, orjson.dumps(values, default=list))


def read_matcher(repository: ResultRepository) -> Recording | None:
    """Return None if the run did not write the files, or the user removed one."""
    if not all(map(repository.has_file, (schema.MATCHER_ARRAYS_FILE, schema.MATCHER_JSON_FILE))):
        return None
    return repository.read_json(schema.MATCHER_JSON_FILE) | repository.read_arrays(
        schema.MATCHER_ARRAYS_FILE
    )
