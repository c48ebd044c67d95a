"""The match trace in `evidence.safetensors` and `evidence.json`."""

from typing import Any

from kgweave.rdf.packed_graph import PackedGraph
from kgweave.records.trace import (
    CandidateTrace,
    FieldTrace,
    MatchTrace,
    SourcePairTrace,
    SourceSnapshot,
    SourceTrace,
    list_source_pairs,
)
from kgweave.storage import schema
from kgweave.storage.migrations import migrate_trace
from kgweave.storage.repository import ResultRepository, ResultWriter
from kgweave.utils.arrays import NamedArrays, add_prefix, select_by_prefix


def write_trace(writer: ResultWriter, trace: MatchTrace) -> None:
    arrays: NamedArrays = {}
    sources, correspondences, fields = [], [], []
    for index, source in enumerate(trace.sources):
        arrays |= add_prefix(schema.SOURCE_PREFIX.format(index), _encode_source_arrays(source))
        sources.append(
            schema.SNAPSHOT_JSON.encode(source.snapshot) | schema.SOURCE_JSON.encode(source)
        )
    for source_pair, pair_trace in trace.source_pairs.items():
        prefix, candidates = schema.SOURCE_PAIR_PREFIX.format(*source_pair), pair_trace.candidates
        arrays |= add_prefix(prefix, schema.SOURCE_PAIR_ARRAYS.encode(pair_trace))
        arrays |= add_prefix(prefix, schema.CANDIDATE_ARRAYS.encode(candidates))
        rows = map(schema.CORRESPONDENCE.encode, candidates.correspondences)
        correspondences += [[*source_pair, *row] for row in rows]
        arrays |= add_prefix(prefix, schema.FIELD_ARRAYS.encode(candidates.fields))
        rows = map(schema.COMPARED_FIELD.encode, candidates.fields.fields)
        fields += [[*source_pair, *row] for row in rows]
    writer.write_arrays(schema.TRACE_ARRAYS_FILE, arrays)
    content = {
        schema.SOURCES_KEY: sources,
        schema.CORRESPONDENCES_KEY: correspondences,
        schema.FIELDS_KEY: fields,
    }
    writer.write_json(schema.TRACE_JSON_FILE, content | schema.TRACE_JSON.encode(trace))


def read_trace(repository: ResultRepository) -> MatchTrace | None:
    """Return None if the user has removed an evidence file."""
    if not all(map(repository.has_file, (schema.TRACE_ARRAYS_FILE, schema.TRACE_JSON_FILE))):
        return None
    arrays, content = migrate_trace(
        repository.read_arrays(schema.TRACE_ARRAYS_FILE),
        repository.read_json(schema.TRACE_JSON_FILE),
        repository.manifest.format_version,
    )
    sources = [
        _decode_source(select_by_prefix(schema.SOURCE_PREFIX.format(index), arrays), source)
        for index, source in enumerate(content[schema.SOURCES_KEY])
    ]
    source_pairs = {}
    for source_pair in list_source_pairs(len(sources)):
        pair_arrays = select_by_prefix(schema.SOURCE_PAIR_PREFIX.format(*source_pair), arrays)
        correspondences, fields = (
            [
                codec.decode(row)
                for first, second, *row in content[key]
                if (first, second) == source_pair
            ]
            for key, codec in (
                (schema.CORRESPONDENCES_KEY, schema.CORRESPONDENCE),
                (schema.FIELDS_KEY, schema.COMPARED_FIELD),
            )
        )
        candidates = CandidateTrace(
            correspondences=correspondences,
            fields=FieldTrace(fields, **schema.FIELD_ARRAYS.decode(pair_arrays)),
            **schema.CANDIDATE_ARRAYS.decode(pair_arrays),
        )
        source_pairs[source_pair] = SourcePairTrace(
            candidates=candidates, **schema.SOURCE_PAIR_ARRAYS.decode(pair_arrays)
        )
    return MatchTrace(sources, source_pairs, **schema.TRACE_JSON.decode(content))


def _encode_source_arrays(source: SourceTrace) -> NamedArrays:
    graph = source.snapshot.graph
    return {
        **schema.GRAPH_ARRAYS.encode(graph),
        schema.GRAPH_JSON_KEY: schema.JSON_IN_ARRAY.encode(schema.GRAPH_JSON.encode(graph)),
        **schema.SNAPSHOT_ARRAYS.encode(source.snapshot),
        **schema.SOURCE_ARRAYS.encode(source),
    }


def _decode_source(arrays: NamedArrays, content: dict[str, Any]) -> SourceTrace:
    graph = PackedGraph(
        **schema.GRAPH_ARRAYS.decode(arrays),
        **schema.GRAPH_JSON.decode(schema.JSON_IN_ARRAY.decode(arrays[schema.GRAPH_JSON_KEY])),
    )
    snapshot = SourceSnapshot(
        graph=graph, **schema.SNAPSHOT_ARRAYS.decode(arrays), **schema.SNAPSHOT_JSON.decode(content)
    )
    return SourceTrace(
        snapshot, **schema.SOURCE_ARRAYS.decode(arrays), **schema.SOURCE_JSON.decode(content)
    )
