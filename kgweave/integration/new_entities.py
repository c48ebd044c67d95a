"""Encode entities into the space of an earlier run of `align`, without training or torch."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kgweave.integration.combination import combine_vectors
from kgweave.integration.input_transform import build_neighbor_matrix
from kgweave.preprocessing.profiles import EntityProfiles
from kgweave.preprocessing.text_vectors import TEXT_DIM, compute_text_vectors
from kgweave.preprocessing.value_vectors import VALUE_ENCODINGS, compute_value_vectors
from kgweave.records.embeddings import ENTITY_WEIGHTS, AlignmentModel, Embeddings, SourceModel
from kgweave.records.statistics import Recording, Statistics
from kgweave.utils.arrays import BoolArray, FloatArray, IntArray, normalize_rows
from kgweave.utils.sparse import build_count_matrix


class EncodedEntities(NamedTuple):
    """Each array has a row per entity."""

    context: FloatArray
    """As in `SourceModel`."""
    entity_vectors: FloatArray
    """In the source's own space."""
    latent: FloatArray
    """Unit vectors."""


class SourceEncoder:
    """FedCoder's encoder of one source, which is linear in `align`."""

    def __init__(self, model: AlignmentModel, source: int, statistics: Recording) -> None:
        self._model, self._source, self._statistics = model.sources[source], source, statistics
        self._weight, self._bias = (
            model.mapper_weights[f"encoders.{source}.{key}"] for key in ("weight", "bias")
        )

    @cached_property
    def _row_by_iri(self) -> dict[str, int]:
        return {iri: row for row, iri in enumerate(self._model.entities)}

    def encode_entities(self, profiles: EntityProfiles, entities: IntArray) -> EncodedEntities:
        """An entity that the model has not seen gets the mean vector of its known neighbors."""
        graph, model, statistics = profiles.graph, self._model, Statistics(self._statistics)
        values = compute_value_vectors(profiles, self._source, self._statistics[VALUE_ENCODINGS])
        (text,) = compute_text_vectors([profiles], statistics)
        dim = (self._weight.shape[1] - values.shape[1] - 2 * TEXT_DIM) // 2
        stored = model.weights[ENTITY_WEIGHTS] if model.weights else model.context[:, -dim:]
        rows = np.array([self._row_by_iri.get(iri, -1) for iri in graph.entities])
        is_known = (rows >= 0) & graph.is_public
        edges = np.concatenate([graph.triples, graph.schema_triples])
        neighbors = build_neighbor_matrix(edges, len(graph)).tocsr()[entities]
        sums = neighbors[:, np.flatnonzero(is_known)] @ stored[rows[is_known]].astype(np.float32)
        vectors = sums / np.maximum(neighbors @ is_known, 1e-6)[:, None]
        vectors[is_known[entities]] = stored[rows[entities][is_known[entities]]]
        neighbor_text = normalize_rows(neighbors @ text.astype(np.float32))
        inputs = np.hstack(
            [values[entities], text[entities], neighbor_text, normalize_rows(sums), vectors],
            dtype=np.float32,
        )
        context = inputs[:, : model.context.shape[1]].astype(np.float16)
        return EncodedEntities(
            context, vectors, normalize_rows(inputs @ self._weight.T + self._bias)
        )

    def update_model(
        self, entities: list[str], old_ids: IntArray, changed: IntArray, encoded: EncodedEntities
    ) -> SourceModel:
        """Return the model for the current `entities`, of which `changed` have been `encoded`."""
        model, weights = self._model, dict(self._model.weights)
        context = model.context[old_ids]
        context[changed] = encoded.context
        if weights:
            weights[ENTITY_WEIGHTS] = weights[ENTITY_WEIGHTS][old_ids]
            weights[ENTITY_WEIGHTS][changed] = encoded.entity_vectors
        return SourceModel(entities, model.relations, context, weights)


def attract_linked(
    embeddings: Embeddings, is_new: BoolArray, links: Sequence[tuple[str, str]], stored: Embeddings
) -> Embeddings:
    """Move each new vector halfway to the mean of its counterparts, as fine-tuning would.

    The vector of a counterpart is that in `embeddings`, or else that in `stored`.
    """
    rows = {iri: row for row, iri in enumerate(embeddings.iris) if is_new[row]}
    arcs = [(rows[a], b) for link in links for a, b in (link, link[::-1]) if a in rows]
    arcs = [(row, other) for row, other in arcs if other in embeddings or other in stored]
    if not arcs:
        return embeddings
    counterparts = np.array([(embeddings if b in embeddings else stored)[b] for _, b in arcs])
    moved, row_ids = np.unique([row for row, _ in arcs], return_inverse=True)
    incidence = build_count_matrix(row_ids, np.arange(len(arcs)), (len(moved), len(arcs)))
    vectors = embeddings.vectors.copy()
    vectors[moved] = normalize_rows(vectors[moved] + normalize_rows(incidence @ counterparts))
    return Embeddings(embeddings.iris, vectors, embeddings.source_membership)


def update_embeddings(
    model: AlignmentModel,
    stored: Embeddings,
    statistics: Recording,
    profiles: Sequence[EntityProfiles],
    old_ids: Sequence[IntArray],
    is_changed: Sequence[BoolArray],
    links: Sequence[tuple[str, str]],
) -> tuple[AlignmentModel, Embeddings]:
    """Encode the changed entities, and keep the vectors of all others.

    The sequences of arrays have for each source and entity ID its earlier ID and a flag.
    """
    graphs, sources, latent = [p.graph for p in profiles], [], []
    for index, graph in enumerate(graphs):
        encoder = SourceEncoder(model, index, statistics)
        changed = np.flatnonzero(is_changed[index])
        encoded = encoder.encode_entities(profiles[index], changed)
        sources.append(encoder.update_model(list(graph.entities), old_ids[index], changed, encoded))
        latent.append((changed, encoded.latent))

    def scatter_latent(index: int) -> FloatArray:
        vectors = np.zeros((len(graphs[index]), stored.vectors.shape[1]), np.float32)
        vectors[latent[index][0]] = latent[index][1]
        return vectors

    embeddings = combine_vectors(graphs, stored.vectors.shape[1], scatter_latent)
    is_new = np.asarray(embeddings.vectors.any(axis=1))
    row_by_iri = {iri: row for row, iri in enumerate(stored.iris)}
    existing_rows = np.flatnonzero(~is_new)
    rows = np.array([row_by_iri[embeddings.iris[row]] for row in existing_rows.tolist()], np.int64)
    embeddings.vectors[existing_rows] = stored.vectors[rows]
    return model._replace(sources=sources), attract_linked(embeddings, is_new, links, stored)
