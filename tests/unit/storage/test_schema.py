"""A field that is added to a record but not to its schema would be lost without an error."""

import dataclasses
import json

import pytest

from kgweave.embedding.artifact import EmbeddingArtifact
from kgweave.embedding.settings import Settings
from kgweave.evaluation import metrics
from kgweave.integration.artifact import IntegrationArtifact
from kgweave.integration.settings import IntegrationSettings, NetworkShape
from kgweave.ontology.axioms import Axioms, Violation
from kgweave.rdf.diagnostics import Diagnostic
from kgweave.rdf.names import NameIndex
from kgweave.rdf.packed_graph import PackedGraph
from kgweave.rdf.terms import Literal
from kgweave.records import embeddings, lookups, merged, run, trace
from kgweave.results import json_schema
from kgweave.results.inspection import Inspection
from kgweave.review import explanation
from kgweave.storage import schema
from kgweave.storage.manifest import Manifest

SETTINGS_SCHEMAS = [
    (Settings, schema.EMBEDDING_SETTINGS),
    (IntegrationSettings, schema.INTEGRATION_SETTINGS),
]
RECORD_SCHEMAS = {
    Manifest: [schema.MANIFEST_HEADER, schema.MANIFEST_FOOTER],
    run.InputRecord: [schema._INPUT],
    run.Run: [schema.RUN],
    run.AlignRun: [schema.RUNS["align"]],
    run.EmbedRun: [schema.RUNS["embed"]],
    run.IntegrateRun: [schema.RUNS["integrate"]],
    Axioms: [json_schema.AXIOM_COUNTS],
    Literal: [schema._LITERAL],
    NameIndex: [schema.NAMES_JSON],
    PackedGraph: [schema.GRAPH_ARRAYS, schema.GRAPH_JSON],
    trace.SourceSnapshot: [schema.SNAPSHOT_ARRAYS, schema.SNAPSHOT_JSON],
    trace.SourceTrace: [schema.SOURCE_ARRAYS, schema.SOURCE_JSON],
    trace.CandidateTrace: [schema.CANDIDATE_ARRAYS],
    trace.FieldTrace: [schema.FIELD_ARRAYS],
    trace.SourcePairTrace: [schema.SOURCE_PAIR_ARRAYS],
    trace.MatchTrace: [schema.TRACE_JSON],
    embeddings.EmbeddingView: [schema.EMBEDDING_ARRAYS],
    embeddings.SourceModel: [schema.ALIGN_SOURCE_JSON],
    EmbeddingArtifact: [schema.EMBED_ARRAYS],
    IntegrationArtifact: [schema.INTEGRATE_ARRAYS],
    lookups.Prediction: [json_schema.PREDICTION],
    lookups.Neighbor: [json_schema.NEIGHBOR],
    explanation.Reason: [json_schema._REASON],
    explanation.Competitor: [json_schema._COMPETITOR],
    explanation.PairExplanation: [json_schema.PAIR_EXPLANATION],
    merged.Conflict: [json_schema._CONFLICT],
    Diagnostic: [json_schema._DIAGNOSTIC],
    Inspection: [json_schema.INSPECTION],
    metrics.ClassificationMetrics: [json_schema._CLASSIFICATION_METRICS],
    metrics.TripleMetrics: [json_schema._TRIPLE_METRICS],
    metrics.ModelMetrics: [json_schema.MODEL_EVALUATION],
    metrics.DirectionMetrics: [json_schema._DIRECTION],
    metrics.IntegrationMetrics: [json_schema.INTEGRATION_EVALUATION],
    metrics.LinkMetrics: [json_schema._LINK_METRICS],
    metrics.AlignmentMetrics: [json_schema.ALIGNMENT_EVALUATION],
}
FIELDS_STORED_SEPARATELY = {
    Manifest: ["content"],
    run.AlignRun: ["command"],
    trace.SourceSnapshot: ["graph"],
    trace.SourceTrace: ["snapshot"],
    trace.CandidateTrace: ["correspondences", "fields"],
    trace.FieldTrace: ["fields"],
    trace.SourcePairTrace: ["candidates"],
    trace.MatchTrace: ["sources", "source_pairs"],
    embeddings.SourceModel: ["context", "weights"],
    EmbeddingArtifact: ["graph", "model_name", "settings", "run", "names"],
    IntegrationArtifact: ["spaces", "settings", "run", "names"],
    Inspection: ["names"],  # only for the summary
}


def get_field_names(record_type):
    if dataclasses.is_dataclass(record_type):
        return [field.name for field in dataclasses.fields(record_type)]
    return list(record_type._fields)


def get_field_codec(record_schema, key):
    return next(field.codec for field in record_schema.fields if field.key == key)


@pytest.mark.parametrize("record_type", RECORD_SCHEMAS)
def test_schemas_list_every_field_once(record_type):
    attributes = [field.attribute for s in RECORD_SCHEMAS[record_type] for field in s.fields]
    attributes += FIELDS_STORED_SEPARATELY.get(record_type, [])
    assert sorted(attributes) == sorted(get_field_names(record_type))


@pytest.mark.parametrize(
    ("record_type", "codec", "is_list"),
    [
        (run.SourceRecord, get_field_codec(schema.RUN, "sources"), True),
        (run.AnchorCounts, get_field_codec(schema.RUNS["align"], "anchors"), False),
        (trace.ComparedField, schema.COMPARED_FIELD, False),
        (trace.Correspondence, schema.CORRESPONDENCE, False),
        (trace.CurvePoint, get_field_codec(schema.TRACE_JSON, "estimates"), True),
        (Violation, get_field_codec(schema.SOURCE_JSON, "violations"), True),
        (Violation, get_field_codec(json_schema.INSPECTION, "violations"), True),
        (NetworkShape, get_field_codec(schema.SPACE_JSON, "shape"), False),
        (metrics.RankMetrics, get_field_codec(json_schema.INTEGRATION_EVALUATION, "ranks"), False),
    ],
)
def test_nested_codec_encodes_every_field(record_type, codec, is_list):
    """The value of each field is its name."""
    names = get_field_names(record_type)
    record = record_type(**{name: name for name in names})
    stored = codec.encode([record])[0] if is_list else codec.encode(record)
    assert sorted(stored.values() if isinstance(stored, dict) else stored) == sorted(names)


def test_estimate_round_trip():
    codec = get_field_codec(schema.RUNS["align"], "estimate")
    estimate = run.Estimate(30, 0.9, 0.8, (0.7, 1), (0.6, 0.9))
    assert codec.decode(json.loads(json.dumps(codec.encode(estimate)))) == estimate


def test_axioms_codec_encodes_all_kinds_except_keys_and_different():
    stored = schema.AXIOMS.encode(Axioms())
    assert {*stored, "keys", "different"} == set(get_field_names(Axioms))


@pytest.mark.parametrize(("settings_class", "settings_schema"), SETTINGS_SCHEMAS)
def test_settings_schema_lists_every_field_in_order(settings_class, settings_schema):
    assert [field.attribute for field in settings_schema.fields] == get_field_names(settings_class)


@pytest.mark.parametrize(("settings_class", "settings_schema"), SETTINGS_SCHEMAS)
def test_settings_round_trip(settings_class, settings_schema):
    keys = [field.key for field in settings_schema.fields]
    settings = settings_class(*range(len(keys)))
    stored = settings_schema.encode(settings)
    assert list(stored.items()) == [(key, index) for index, key in enumerate(keys)]
    assert settings_class(**settings_schema.decode(stored)) == settings


@pytest.mark.parametrize(("settings_class", "settings_schema"), SETTINGS_SCHEMAS)
def test_attribute_names_are_not_renamed(settings_class, settings_schema):
    values = {name: name for name in get_field_names(settings_class)}
    assert settings_schema.to_attribute_names(values) == values
