"""The result directory of `integrate`."""

from typing import NamedTuple

from kgweave.integration.artifact import IntegratedSpace, IntegrationArtifact
from kgweave.integration.input_transform import InputTransform
from kgweave.integration.settings import IntegrationSettings, NetworkShape
from kgweave.records.run import IntegrateRun
from kgweave.storage import schema
from kgweave.storage.repository import ResultRepository, create_result
from kgweave.utils.files import FilePath


class _SpaceMetadata(NamedTuple):
    """The part of an `IntegratedSpace` that `model.json` holds."""

    iris: list[str]
    row_indices: list[int]
    scale: float
    shape: NetworkShape
    is_retrained: bool


def write_integration(directory: FilePath, artifact: IntegrationArtifact) -> None:
    arrays, sources = schema.INTEGRATE_ARRAYS.encode(artifact), []
    for index, space in enumerate(artifact.spaces):
        scale, neighbor_regression = space.input_transform
        arrays[schema.SPACE_VECTORS_KEY.format(index)] = space.vectors
        arrays[schema.SPACE_LATENT_KEY.format(index)] = space.latent
        if neighbor_regression is not None:
            arrays[schema.SPACE_REGRESSION_KEY.format(index)] = neighbor_regression
        metadata = _SpaceMetadata(
            list(space.rows), list(space.rows.values()), scale, space.shape, space.is_retrained
        )
        sources.append(schema.SPACE_JSON.encode(metadata))
    counts = {schema.VECTOR_COUNT_KEY: len(artifact.embeddings)}
    with create_result(directory, "integrate", artifact.run, counts) as writer:
        writer.write_names(artifact.names)
        writer.write_embeddings(artifact.embeddings, artifact.run)
        writer.write_arrays(schema.MODEL_ARRAYS_FILE, arrays)
        writer.write_json(schema.MODEL_JSON_FILE, {schema.SOURCES_KEY: sources})


def read_integration(repository: ResultRepository) -> IntegrationArtifact:
    run = IntegrateRun(**schema.RUNS["integrate"].decode(repository.manifest.content))
    arrays = repository.read_arrays(schema.MODEL_ARRAYS_FILE)
    spaces = []
    for index, source in enumerate(
        repository.read_json(schema.MODEL_JSON_FILE)[schema.SOURCES_KEY]
    ):
        metadata = _SpaceMetadata(**schema.SPACE_JSON.decode(source))
        neighbor_regression = arrays.get(schema.SPACE_REGRESSION_KEY.format(index))
        spaces.append(
            IntegratedSpace(
                name=run.sources[index].name,
                rows=dict(zip(metadata.iris, metadata.row_indices, strict=True)),
                vectors=arrays[schema.SPACE_VECTORS_KEY.format(index)],
                latent=arrays[schema.SPACE_LATENT_KEY.format(index)],
                input_transform=InputTransform(metadata.scale, neighbor_regression),
                shape=metadata.shape,
                is_retrained=metadata.is_retrained,
            )
        )
    options = schema.INTEGRATE_OPTIONS.decode(run.settings)
    return IntegrationArtifact(
        spaces=spaces,
        settings=IntegrationSettings(**options["integration_settings"]),
        run=run,
        names=repository.read_names(),
        **schema.INTEGRATE_ARRAYS.decode(arrays),
    )
