"""Every name in a result directory.

Code is free to rename an attribute: only its `Field` here has to follow. To change a key, a file
name or a layout is to change the format, which needs a new `FORMAT_VERSION` and a migration.

Some stored names are defined where they are produced, and the regression tests pin them: the state
dict keys of the torch modules, the keys of `STORED_GROUPS`, the names of stages, and those in the
matcher's recording. The fields of `MatcherSettings` are written for the record, and never read.
"""

from dataclasses import asdict
from types import SimpleNamespace
from typing import Any

import numpy as np
import orjson

from kgweave.integration.settings import NetworkShape
from kgweave.ontology.axioms import Axioms, Violation
from kgweave.rdf.terms import Literal
from kgweave.records.changes import EntityCounts, Update
from kgweave.records.pairs import Pairs
from kgweave.records.run import AnchorCounts, ChangedLinks, Estimate, InputRecord, SourceRecord
from kgweave.records.trace import (
    ComparedField,
    Correspondence,
    CurvePoint,
    PropertyCategory,
    PropertyPath,
)
from kgweave.sources.links.review_notes import Audit
from kgweave.storage.codecs import (
    Codec,
    Field,
    RecordSchema,
    create_dict_codec,
    create_list_codec,
    create_optional_codec,
    create_row_codec,
)
from kgweave.utils.packed_strings import PackedMapping, PackedStrings

FORMAT = "kgweave-result"
FORMAT_VERSION = 4

# Files

MANIFEST_FILE = "manifest.json"
LINKS_FILE = "links.nt"
SSSOM_FILE = "links.sssom.tsv"
CLUSTERS_FILE = "clusters.tsv"
SPEC_FILE = "spec.yaml"
REPORT_FILE = "report.html"
TRACE_ARRAYS_FILE = "evidence.safetensors"
TRACE_JSON_FILE = "evidence.json"
EMBEDDINGS_RDF_FILE = "embeddings.nt.gz"
EMBEDDINGS_ARRAYS_FILE = "embeddings.safetensors"
NAMES_JSON_FILE = "names.json"
NAMES_ARRAYS_FILE = "names.safetensors"
MODEL_ARRAYS_FILE = "model.safetensors"
MODEL_JSON_FILE = "model.json"
COMPLETION_ARRAYS_FILE = "completion.safetensors"
COMPLETION_JSON_FILE = "completion.json"
MATCHER_ARRAYS_FILE = "matcher.safetensors"
MATCHER_JSON_FILE = "matcher.json"
ADDED_FILE = "added.nt"
REMOVED_FILE = "removed.nt"
SPARQL_UPDATE_FILE = "changes.ru"
CLUSTER_CHANGES_FILE = "cluster-changes.tsv"

# Values


def _encode_term(term: Any) -> Any:
    if isinstance(term, Literal):
        return _LITERAL.encode(term)
    return term if isinstance(term, str) else list(map(_encode_term, term))


def _decode_term(stored: Any) -> Any:
    if isinstance(stored, dict):
        return Literal(**_LITERAL.decode(stored))
    return stored if isinstance(stored, str) else tuple(map(_decode_term, stored))


_LITERAL = RecordSchema("value", "datatype", "language")
_STRINGS = RecordSchema(Field("bytes", "data"), Field("ends", "offsets")).to_codec(PackedStrings)
_PAIRS = Codec(lambda pairs: np.column_stack(pairs).astype(np.int32), Pairs.from_matrix)
JSON_IN_ARRAY = Codec(
    lambda value: np.frombuffer(orjson.dumps(value), np.uint8), lambda a: orjson.loads(a.data)
)

_NAME_SET = Codec(sorted, set)
_PAIR_SET = Codec(sorted, lambda pairs: set(map(tuple, pairs)))
_UNION_SET = Codec(
    lambda items: sorted((name, sorted(union)) for name, union in items),
    lambda items: {(name, frozenset(union)) for name, union in items},
)
AXIOMS = RecordSchema(
    *(Field(key, codec=_PAIR_SET) for key in ("subclass", "subproperty", "disjoint", "inverse")),
    *(
        Field(key, codec=_NAME_SET)
        for key in ("functional", "inverse_functional", "asymmetric", "irreflexive")
    ),
    *(Field(key, codec=_UNION_SET) for key in ("domain", "range")),
).to_codec(Axioms)
"""Sorted, and without `keys` and `different`, which constrain no single triple."""

# manifest.json: HEADER, the run, the counts of the command, and FOOTER

FORMAT_KEY, FORMAT_VERSION_KEY = "format", "format_version"
MANIFEST_HEADER = RecordSchema(FORMAT_KEY, FORMAT_VERSION_KEY, Field("verb", "command"))
MANIFEST_FOOTER = RecordSchema("versions", Field("files", "sha256_digests"), "checksums")
LINK_COUNT_KEY, VECTOR_COUNT_KEY, WHY_NO_LINKS_KEY = "links", "vectors", "why_no_links"
WRITING_STAGE = "Writing"

_INPUT = RecordSchema("name", "path", "sha256", "triples", "notes")
_INPUTS = create_list_codec(_INPUT.to_codec(InputRecord))
_SOURCE = RecordSchema(*_INPUT.fields, "entities", "base", "columns")
_SOURCES = create_list_codec(_SOURCE.to_codec(SourceRecord))
RUN = RecordSchema(
    "started",
    Field("sources", codec=_SOURCES),
    *(
        Field(key, codec=_INPUTS)
        for key in ("anchor_files", "ontology_files", "valid_files", "space_files")
    ),
    "settings",
    "seconds",
    "resumed",
)
_ANCHOR_COUNTS = RecordSchema(
    *("stated", "shared_iris", "equal_keys", "unknown", "unknown_example", "ambiguous"),
    *("ambiguous_example", "denied", "denied_example", "refuted", "refuted_example"),
    *("contradicted", "contradicted_example"),
).to_codec(AnchorCounts)
_INTERVAL = create_optional_codec(Codec(list, tuple))
_ESTIMATE = RecordSchema(
    *("held_out", "precision", "recall"),
    *(Field(key, codec=_INTERVAL) for key in ("precision_interval", "recall_interval")),
).to_codec(Estimate)
_CHANGED_LINKS = RecordSchema("added", "removed").to_codec(ChangedLinks)
_ENTITY_COUNTS = RecordSchema("added", "changed", "removed").to_codec(EntityCounts)
_UPDATE = RecordSchema(
    "previous_started",
    Field("entities", codec=create_list_codec(_ENTITY_COUNTS)),
    *("refit_reason", "drift", "next_cluster"),
).to_codec(Update)
_AUDIT = RecordSchema(
    *("started", "links", "correct", "wrong", "unsure", "precision"),
    Field("precision_interval", codec=_INTERVAL),
).to_codec(Audit)
_LINK_RUN = RecordSchema(
    *RUN.fields,
    "axioms",
    Field("anchors", codec=_ANCHOR_COUNTS),
    Field("estimate", codec=create_optional_codec(_ESTIMATE)),
    *("accepted", "rejected", "unused_decisions", "missing_decisions"),
    Field("changed_links", codec=create_optional_codec(_CHANGED_LINKS)),
    "duplicates",
    Field("update", codec=create_optional_codec(_UPDATE)),
    Field("audit", codec=create_optional_codec(_AUDIT)),
)
LINK_COMMANDS = ("align", "dedupe", "link")
RUNS = {
    **dict.fromkeys(LINK_COMMANDS, _LINK_RUN),
    "embed": RecordSchema(*RUN.fields, "axioms", "facts", "violations", "without_facts", "checks"),
    "integrate": RecordSchema(
        *RUN.fields, "anchors", "unused_anchors", "unused_example", "skipped_keys"
    ),
}
"""By command."""
VALIDATION_CHECK = RecordSchema("epoch", "mrr")

# manifest.json: settings

EMBEDDING_SETTINGS = RecordSchema(
    "dim",
    "relation_dim",
    "norm",
    "warm_up_epochs",
    "epochs",
    Field("fewest_steps", "min_steps"),
    Field("checks", "validation_count"),
    "patience",
    "axioms",
    "optimizer",
    "learning_rate",
    Field("last_rate", "final_learning_rate_factor"),
    "momentum",
    Field("longest_gradient", "max_gradient_norm"),
    Field("caution", "initial_accumulator_value"),
    "group_size",
    "batch_size",
    Field("shards", "shard_count"),
    "loss",
    Field("negatives", "negatives_per_group"),
    Field("common_negatives", "negatives_per_shard"),
    Field("axiom_share", "axiom_negative_fraction"),
    Field("rival_share", "in_batch_negative_fraction"),
    "softmax_scale",
    "sampling_correction",
    "margin",
    "subclass_slack",
    "inverse_weight",
    "equivalent_property_weight",
    "equivalent_class_weight",
    "subclass_weight",
    Field("tie_weight", "tying_weight"),
    "cluster_penalty",
    "relation_penalty",
    "subrelation_penalty",
    "projection_penalty",
    Field("cube_penalty", "n3_penalty"),
    Field("blank_share", "entity_dropout"),
    "dropout",
    "relations_per_cluster",
    "cluster_count",
    Field("fewest_to_split", "min_triples_to_split"),
    "reciprocal",
)
INTEGRATION_SETTINGS = RecordSchema(
    "method",
    "latent_dim",
    "distance",
    "loss",
    "epochs",
    "joint_epochs",
    Field("fewest_steps", "min_steps"),
    "batch_size",
    "ridge",
    "learning_rate",
    "joint_learning_rate",
    Field("hardness", "adversarial_temperature"),
    Field("agreement_weight", "relative_distance_weight"),
    Field("negatives", "negatives_per_anchor"),
    "autoencoder_weight",
    "orthogonality_weight",
    "integration_weight",
    "shared_layer",
    "validation_fraction",
    "steps_per_graph_batch",
)
EMBEDDING_SETTINGS_FIELD = Field("embedding", "embedding_settings", EMBEDDING_SETTINGS.to_codec())
INTEGRATION_SETTINGS_FIELD = Field(
    "integration", "integration_settings", INTEGRATION_SETTINGS.to_codec()
)
DEDUPE_OPTIONS = RecordSchema(
    *("min_confidence", "seed", "text_model", "predicate", "language"),
    Field("matcher", "matcher_settings", Codec(asdict)),
)
ALIGN_OPTIONS = RecordSchema(
    "links_only",
    "model",
    "cardinality",
    Field("reasoner", "read_options", Codec(lambda options: options.reasoner)),
    *DEDUPE_OPTIONS.fields,
)
ALIGN_TRAINING_OPTIONS = RecordSchema(EMBEDDING_SETTINGS_FIELD, INTEGRATION_SETTINGS_FIELD)
"""These follow `ALIGN_OPTIONS`, except after `links_only`."""
EMBED_OPTIONS = RecordSchema("model", "seed", "reasoner", EMBEDDING_SETTINGS_FIELD)
INTEGRATE_OPTIONS = RecordSchema("method", "mode", "distance", "seed", INTEGRATION_SETTINGS_FIELD)

# names.json, names.safetensors and embeddings.safetensors

NAMES_JSON = RecordSchema("labels", "prefixes")
PREFIX_ARRAYS = RecordSchema(Field("prefixes", codec=JSON_IN_ARRAY))
LABEL_ARRAYS = RecordSchema(
    Field("keys.", "sorted_keys", _STRINGS), Field("texts.", "sorted_values", _STRINGS)
).to_codec(PackedMapping)
VECTORS_KEY = "vectors"
EMBEDDING_ARRAYS = RecordSchema(
    Field("iris.", "iris", _STRINGS), VECTORS_KEY, Field("homes", "source_membership")
)

# evidence.safetensors and evidence.json

SOURCES_KEY = "sources"
"""In evidence.json and model.json, the list with one object per source."""
SOURCE_PREFIX = "source{}."
SOURCE_PAIR_PREFIX = "pair{}-{}."
GRAPH_ARRAYS = RecordSchema(
    Field("terms.", "terms", _STRINGS),
    Field("literals.", "lexical_forms", _STRINGS),
    Field("literals.kinds", "literal_type_ids"),
    "edges",
    "attributes",
    "row_numbers",
)
GRAPH_JSON_KEY = "json"
"""The array that holds `GRAPH_JSON`."""
GRAPH_JSON = RecordSchema(
    Field("kinds", "literal_types", create_list_codec(Codec(list, tuple))),
    Field("quoted", "triple_terms", create_dict_codec(Codec(_encode_term, _decode_term))),
)
SNAPSHOT_ARRAYS = RecordSchema(
    Field("term_of", "term_ids"),
    Field("entity_of", "entity_ids"),
    "kinds",
    Field("public", "is_public"),
    Field("facts", "statements"),
)
_PROPERTY_PATH = Codec(
    lambda path: [int(path.category), *path.predicates],
    lambda row: PropertyPath(PropertyCategory(row[0]), row[1:]),
)
SNAPSHOT_JSON = RecordSchema("name", Field("roles", "paths", create_list_codec(_PROPERTY_PATH)))
SOURCE_ARRAYS = RecordSchema(Field("values", "value_ids"), Field("ambiguous", "ambiguous_entities"))
VIOLATION_KEYS = "subject", "predicate", "object", "kind", "axiom", "reason"
SOURCE_JSON = RecordSchema(
    Field("violations", codec=create_list_codec(create_row_codec(Violation, *VIOLATION_KEYS)))
)
SOURCE_PAIR_ARRAYS = RecordSchema(
    Field("links", codec=_PAIRS),
    "link_confidence",
    Field("basis", "link_provenance"),
    Field("rejected", "rejected_pairs", Codec(np.column_stack, Pairs.from_matrix)),
)
CANDIDATE_ARRAYS = RecordSchema(
    Field("cases", "pairs", _PAIRS),
    "confidence",
    "log_odds",
    Field("weights", "attributions"),
    Field("likenesses", "similarities"),
    Field("vetoed", "excluded_pairs", _PAIRS),
    Field("vetoes", "constraint_violations"),
    Field("believed", "evidence_pairs", _PAIRS),
)
FIELD_ARRAYS = RecordSchema(Field("field_levels", "levels"), Field("field_distances", "distances"))
FIELDS_KEY = "fields"
"""Each row has the two source indices, followed by a `COMPARED_FIELD`."""
COMPARED_FIELD = create_row_codec(ComparedField, "left_paths", "right_paths", "unit")
CORRESPONDENCES_KEY = "correspondences"
"""Each row has the two source indices, followed by a `CORRESPONDENCE`."""
CORRESPONDENCE = create_row_codec(
    Correspondence, "kind", "left", "right", "is_inverse", "confidence", "support"
)
_DECISIONS = Codec(
    lambda decisions: [[*iris, is_accepted] for iris, is_accepted in decisions.items()],
    lambda rows: {(left, right): is_accepted for left, right, is_accepted in rows},
)
_CURVE_POINT = create_row_codec(CurvePoint, "threshold", "precision", "recall")
TRACE_JSON = RecordSchema(
    "threshold",
    Field("grounds", "feature_groups"),
    Field("estimates", codec=create_list_codec(_CURVE_POINT)),
    Field("decisions", codec=_DECISIONS),
    Field("axioms", codec=AXIOMS),
)

# model.safetensors and model.json of align. SOURCE_PREFIX precedes each source's weights.

ALIGN_MAPPER_PREFIX = "fedcoder."
ALIGN_CONTEXT_KEY = "context{}"
ALIGN_SOURCE_JSON = RecordSchema("entities", "relations")

# model.safetensors and model.json of embed

EMBED_ARRAYS = RecordSchema(Field("model.", "weights"), "vectors", Field("valid", "valid_triples"))
EMBED_GRAPH_ARRAYS = RecordSchema(Field("facts", "triples"))
EMBED_GRAPH_JSON = RecordSchema(
    Field("entities", codec=Codec(encode=list)),
    "relations",
    Field("classes", codec=Codec(np.ndarray.tolist, lambda ids: np.array(ids, dtype=np.int64))),
    Field("aliases", codec=Codec(lambda aliases: list(aliases.items()), dict)),
)
AXIOMS_KEY = "axioms"

# model.safetensors and model.json of integrate. Each array of a space ends in the space's index.

_ANCHORS = Codec(
    lambda anchors: {f"{first}-{second}": rows for (first, second), rows in anchors.items()},
    lambda arrays: {tuple(map(int, key.split("-"))): rows for key, rows in arrays.items()},
)
INTEGRATE_ARRAYS = RecordSchema(Field("coder.", "weights"), Field("anchors.", "anchors", _ANCHORS))
SPACE_VECTORS_KEY, SPACE_LATENT_KEY, SPACE_REGRESSION_KEY = "vectors{}", "latent{}", "guess{}"
SPACE_JSON = RecordSchema(
    Field("entities", "iris"),
    Field("rows", "row_indices"),
    Field("size", "scale"),
    Field("shape", codec=create_row_codec(NetworkShape, "layer_count", "activation")),
    Field("retrained", "is_retrained"),
)

# completion.safetensors and completion.json. Each source's mapping has `SOURCE_PREFIX`.

SOURCE_MAPPING = RecordSchema("nodes", "confidence", "roles", "is_learned")
COMPLETION_ARRAYS = RecordSchema("coefficients", Field("model.", "weights"))
COMPLETION_JSON = RecordSchema(
    Field("model", "model_name"),
    Field(
        "embedding",
        "settings",
        Codec(
            lambda values: EMBEDDING_SETTINGS.encode(SimpleNamespace(**values)),
            EMBEDDING_SETTINGS.decode,
        ),
    ),
)
