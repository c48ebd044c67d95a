"""The files with which `predict` completes the sources of `align`."""

from kgweave.records.completion import CompletionModel, SourceMapping
from kgweave.storage import schema
from kgweave.storage.repository import ResultRepository, ResultWriter
from kgweave.utils.arrays import add_prefix, select_by_prefix


def write_completion(writer: ResultWriter, model: CompletionModel) -> None:
    arrays = schema.COMPLETION_ARRAYS.encode(model)
    for index, mapping in enumerate(model.mappings):
        prefix = schema.SOURCE_PREFIX.format(index)
        arrays |= add_prefix(prefix, schema.SOURCE_MAPPING.encode(mapping))
    writer.write_arrays(schema.COMPLETION_ARRAYS_FILE, arrays)
    writer.write_json(schema.COMPLETION_JSON_FILE, schema.COMPLETION_JSON.encode(model))


def read_completion(repository: ResultRepository) -> CompletionModel | None:
    """Return None if no model was trained yet, or the user removed one of its files."""
    filenames = schema.COMPLETION_ARRAYS_FILE, schema.COMPLETION_JSON_FILE
    if not all(map(repository.has_file, filenames)):
        return None
    arrays = repository.read_arrays(schema.COMPLETION_ARRAYS_FILE)
    prefixes = map(schema.SOURCE_PREFIX.format, range(len(repository.read_run().sources)))
    return CompletionModel(
        mappings=[
            SourceMapping(**schema.SOURCE_MAPPING.decode(select_by_prefix(prefix, arrays)))
            for prefix in prefixes
        ],
        **schema.COMPLETION_ARRAYS.decode(arrays),
        **schema.COMPLETION_JSON.decode(repository.read_json(schema.COMPLETION_JSON_FILE)),
    )
