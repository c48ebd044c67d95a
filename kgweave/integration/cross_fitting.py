"""The stages of `align` that embed the sources and map them into one space.

Call `embed_sources`, then `cross_fit_mappers` for evidence on links, then `fine_tune_spaces` on the
final links, and last `compute_embeddings`.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kgweave.embedding.settings import Settings
from kgweave.embedding.state_dicts import export_state_dict
from kgweave.embedding.training.procedure import train_model
from kgweave.integration.anchors import Anchors
from kgweave.integration.combination import combine_vectors
from kgweave.integration.fedcoder import FedCoder
from kgweave.integration.initialization import initialize_fedcoder
from kgweave.integration.input_transform import build_neighbor_matrix
from kgweave.integration.settings import IntegrationSettings
from kgweave.integration.training import fit_mapper
from kgweave.integration.training_space import TrainingSpace
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.preprocessing.text_vectors import TEXT_DIM
from kgweave.records.clusters import Cluster
from kgweave.records.embeddings import AlignmentModel, Embeddings, LatentView, SourceModel
from kgweave.runtime.executor import Executor
from kgweave.runtime.parallel import parallel_map
from kgweave.runtime.progress import ProgressCallback
from kgweave.runtime.resources import release_free_memory
from kgweave.runtime.torch_settings import enable_bfloat16_matmul, limit_torch_threads
from kgweave.utils.arrays import (
    FloatArray,
    IntArray,
    as_int_matrix,
    normalize_rows,
    split_into_blocks,
)
from kgweave.utils.components import label_components
from kgweave.utils.mapped_arrays import allocate_array
from kgweave.utils.sparse import multiply_and_normalize

_FOLD_COUNT = 2
_QUANTIZED_NORM = 127
_FINAL_DISTANCE_WEIGHT = 4
"""Ranking a counterpart first is not enough for the output: the sources must also overlap."""


@dataclass(frozen=True, eq=False)
class CrossFitVectors:
    """Latent vectors from mappers that were each fitted without the links of one fold."""

    fold_ids: list[IntArray]
    """For each source, shape (entity_count,). Linked entities are in the same fold."""
    latent: list[list[IntArray]]
    """By fold and source, shape (entity_count, latent_dim), int8."""

    def get_views(self, first: int, second: int) -> list[LatentView]:
        return [
            LatentView(latent[first], latent[second], np.flatnonzero(self.fold_ids[first] == fold))
            for fold, latent in enumerate(self.latent)
        ]


@dataclass(frozen=True, eq=False)
class MappedSpaces:
    """A mapper, with the embedding spaces that it maps."""

    mapper: FedCoder
    spaces: list[TrainingSpace]


def embed_sources(
    graphs: Sequence[KnowledgeGraph],
    text_vectors: Sequence[FloatArray],
    pretrained_vectors: Mapping[int, FloatArray],
    *,
    model_name: str,
    settings: Settings,
    device: str,
    rng: np.random.Generator,
    executor: Executor,
    on_progress: ProgressCallback,
) -> list[TrainingSpace]:
    """Train a model for each source, except those that `pretrained_vectors` has by index."""
    tasks = [
        (
            graphs[index],
            text_vectors[index],
            pretrained_vectors.get(index),
            model_name,
            settings,
            device,
            source_rng,
        )
        for index, source_rng in enumerate(rng.spawn(len(graphs)))
    ]
    with limit_torch_threads(), enable_bfloat16_matmul():
        return executor.map_step("embedding", _embed_source, tasks, on_progress)


def cross_fit_mappers(
    spaces: list[TrainingSpace],
    links: Anchors,
    settings: IntegrationSettings,
    rng: np.random.Generator,
    executor: Executor,
    on_progress: ProgressCallback,
) -> CrossFitVectors:
    """Fit FedCoder once per fold, because a mapper that saw a link would only confirm it."""
    fold_ids = _assign_folds(links, list(map(len, spaces)), rng)
    tasks = [
        (
            spaces,
            {pair: rows[fold_ids[pair[0]][rows[:, 0]] != fold] for pair, rows in links.items()},
            settings,
            fold_rng,
        )
        for fold, fold_rng in enumerate(rng.spawn(_FOLD_COUNT))
    ]
    with limit_torch_threads():
        folds = executor.local.map_step("integrating", _fit_fold, tasks, on_progress)
    return CrossFitVectors(fold_ids, folds)


def fine_tune_spaces(
    spaces: list[TrainingSpace],
    anchors: Anchors,
    value_vectors: Iterable[FloatArray],
    settings: IntegrationSettings,
    rng: np.random.Generator,
    on_progress: ProgressCallback,
) -> MappedSpaces:
    """Train a new mapper together with the models, and update `spaces` in place.

    `value_vectors` has for each source further columns of the mapper's input.
    """
    shared_count = 2 * TEXT_DIM
    for index, values in enumerate(value_vectors):
        columns = values, spaces[index].fixed_features
        features = allocate_array((len(values), sum(c.shape[1] for c in columns)), np.float16)
        spaces[index] = replace(spaces[index], fixed_features=np.concatenate(columns, 1, features))
        shared_count = 2 * TEXT_DIM + values.shape[1]
    del columns, values
    settings = replace(settings, relative_distance_weight=_FINAL_DISTANCE_WEIGHT)
    # The shared columns also align a source that has no link.
    pairs = sorted({*anchors, *((0, source) for source in range(1, len(spaces)))})
    with limit_torch_threads():
        mapper = initialize_fedcoder(
            spaces, anchors, settings, rng, pairs=pairs, shared_column_count=shared_count
        )
        with enable_bfloat16_matmul():
            fit_mapper(mapper, spaces, anchors, settings, rng, on_progress, is_joint=True)
    spaces[:] = [replace(space, trainer=None) for space in spaces]
    return MappedSpaces(mapper, spaces)


def export_model(mapped: MappedSpaces, graphs: Sequence[KnowledgeGraph]) -> AlignmentModel:
    sources = [
        SourceModel(
            entities=list(graph.entities),
            relations=graph.relations,
            context=space.fixed_features,
            weights={} if space.model is None else export_state_dict(space.model),
        )
        for graph, space in zip(graphs, mapped.spaces, strict=True)
    ]
    return AlignmentModel(export_state_dict(mapped.mapper), sources)


def compute_embeddings(mapped: MappedSpaces, graphs: Sequence[KnowledgeGraph]) -> Embeddings:
    spaces, mapper = mapped.spaces, mapped.mapper
    with limit_torch_threads():
        return combine_vectors(
            graphs,
            _get_latent_dim(spaces, mapper),
            lambda index: _encode_space(spaces, mapper, index, quantize=False),
        )


def _embed_source(
    graph: KnowledgeGraph,
    text_vectors: FloatArray,
    entity_vectors: FloatArray | None,
    model_name: str,
    settings: Settings,
    device: str,
    rng: np.random.Generator,
    on_progress: ProgressCallback,
) -> TrainingSpace:
    """The fixed features are the text, the neighbors' text, the neighbors' vectors and, if the
    user supplied them, the entity's vectors.
    """
    trainer = None
    if entity_vectors is None:
        with limit_torch_threads(), enable_bfloat16_matmul():
            trainer, _ = train_model(graph, model_name, settings, rng, on_progress, device=device)
        trainer.reset_epoch()
        entity_vectors = trainer.model.get_entity_vectors().detach().numpy()
        release_free_memory()
    edges = np.concatenate([graph.triples, graph.schema_triples])
    neighbors, dim = build_neighbor_matrix(edges, len(graph)).tocsr(), entity_vectors.shape[1]
    offsets = np.cumsum([TEXT_DIM, TEXT_DIM, dim, 0 if trainer else dim])
    features = allocate_array((len(graph), offsets[-1]), np.float16)
    text, neighbor_text, neighbor_vectors, pretrained = np.split(features, offsets[:-1], axis=1)
    text[:], pretrained[:] = text_vectors, entity_vectors[:, : pretrained.shape[1]]
    multiply_and_normalize(neighbors, text_vectors, out=neighbor_text)
    multiply_and_normalize(neighbors, entity_vectors, out=neighbor_vectors)
    return TrainingSpace(features, trainer.model if trainer else None, trainer)


def _fit_fold(
    spaces: list[TrainingSpace],
    anchors: Anchors,
    settings: IntegrationSettings,
    rng: np.random.Generator,
    on_progress: ProgressCallback,
) -> list[IntArray]:
    mapper = initialize_fedcoder(
        spaces, anchors, settings, rng, pairs=anchors, shared_column_count=2 * TEXT_DIM
    )
    fit_mapper(mapper, spaces, anchors, settings, rng, on_progress)
    return [_encode_space(spaces, mapper, i, quantize=True) for i in range(len(spaces))]


def _encode_space(
    spaces: Sequence[TrainingSpace], mapper: FedCoder, index: int, *, quantize: bool
) -> np.ndarray:
    """Return shape (entity_count, latent_dim): float32 unit vectors, or int8 ones of norm 127."""
    space, dtype = spaces[index], np.int8 if quantize else np.float32
    latent = allocate_array((len(space), _get_latent_dim(spaces, mapper)), dtype)

    def encode_block(rows: slice) -> None:
        vectors = normalize_rows(space.encode_entities(mapper, index, rows))
        latent[rows] = np.rint(_QUANTIZED_NORM * vectors) if quantize else vectors

    parallel_map(encode_block, split_into_blocks(len(space)))
    return latent


def _get_latent_dim(spaces: Sequence[TrainingSpace], mapper: FedCoder) -> int:
    return spaces[0].encode_entities(mapper, 0, slice(1)).shape[1]


def _assign_folds(links: Anchors, sizes: list[int], rng: np.random.Generator) -> list[IntArray]:
    offsets = np.cumsum([0, *sizes])
    edges = np.concatenate([rows + offsets[list(pair)] for pair, rows in links.items()])
    component_ids = label_components(edges, offsets[-1])
    component_folds = rng.integers(_FOLD_COUNT, size=component_ids.max() + 1)
    return np.split(component_folds[component_ids], offsets[1:-1])


def convert_to_anchors(clusters: Sequence[Cluster]) -> Anchors:
    """Of several entities of one source, each is paired with the last one of each other source."""
    rows = defaultdict(list)
    for cluster in sorted(clusters):
        last_members = dict(cluster).items()
        pairs = {(min(a, b), max(a, b)) for a in cluster for b in last_members if a[0] != b[0]}
        for (first, left), (second, right) in sorted(pairs):
            rows[first, second].append((left, right))
    return {pair: as_int_matrix(entities, 2) for pair, entities in sorted(rows.items())}
