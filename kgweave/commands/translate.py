"""The `translate` command."""

from typing import Any

from kgweave.commands.load import open_result_as
from kgweave.commands.spaces import read_space
from kgweave.errors import SourceError
from kgweave.records.embeddings import Embeddings
from kgweave.results.integration import Integration
from kgweave.storage.exports import export_vectors, validate_vector_file
from kgweave.utils.files import FilePath


def translate(
    result: Integration | FilePath,
    vectors: Any,
    source: str | int,
    target: str | int | None = None,
    *,
    output: FilePath | None = None,
    replace: bool = False,
) -> Embeddings:
    """Map vectors from one of the integrated spaces into the common one, or into another.

    Args:
        result: A result of `integrate`, or its directory.
        vectors: Vectors with their IRIs, in any form that `integrate` accepts.
        source: The space that they are in: its name, or its position from 0.
        target: The space to decode them into. By default, the common space.
        output: A file to write them to, as `export` does.
        replace: Whether an existing file may be replaced.
    """
    if output is not None:
        validate_vector_file(output, replace=replace)
    integration = open_result_as(result, Integration, command="integrate")
    space = read_space(vectors, "the vectors")
    if space.skipped_keys:
        cause = f"the key {space.skipped_keys[0]!r} is not an IRI; give a base for it"
        raise SourceError(space.name, cause)
    matrix = space.vectors[list(space.rows.values())]
    if target is None:
        mapped = integration.encode(matrix, source)
    else:
        mapped = integration.translate(matrix, source, target)
    embeddings = Embeddings(list(space.rows), mapped)
    if output is not None:
        export_vectors(output, embeddings, integration.run, replace=replace)
    return embeddings
