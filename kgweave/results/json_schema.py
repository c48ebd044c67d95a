"""Every key in the output of `--json`. Programs read these, so a key is never renamed."""

from kgweave.storage.codecs import Codec, Field, RecordSchema, create_dict_codec, create_list_codec
from kgweave.storage.schema import VIOLATION_KEYS

PREDICTION = RecordSchema("subject", "predicate", "object", "score", "label", "refuted_by")
PREDICTED_FACT = RecordSchema(
    *("subject", "predicate", "object", "probability", "label", "refuted_by"),
    Field("stated_by", codec=Codec(list)),
)
NEIGHBOR = RecordSchema("iri", "label", "similarity", "source")
_REASON = RecordSchema("ground", "phrase", "weight", "triples", "more")
_COMPETITOR = RecordSchema("of", "iri", "confidence", "is_linked")
PAIR_EXPLANATION = RecordSchema(
    *("subject", "object", "source", "is_linked", "verdict", "confidence", "log_odds"),
    Field("reasons", codec=create_list_codec(_REASON.to_codec())),
    Field("rivals", codec=create_list_codec(_COMPETITOR.to_codec())),
)
_CONFLICT = RecordSchema("subject", "predicate", "values")
MERGE = RecordSchema(
    Field("triples", "triple_count"),
    *("sources", "unused_decisions", "still_stated"),
    Field("replaced", "replaced_count"),
    Field("conflicts", codec=create_list_codec(_CONFLICT.to_codec())),
)
AXIOM_COUNTS = RecordSchema(
    *(
        Field(key, codec=Codec(len))
        for key in (
            *("subclass", "subproperty", "disjoint", "inverse", "functional", "inverse_functional"),
            *("asymmetric", "irreflexive", "domain", "range", "keys", "different"),
        )
    )
)
_DIAGNOSTIC = RecordSchema("kind", "count", "examples")
INSPECTION = RecordSchema(
    *("source", "triples", "facts", "entities", "classes", "properties", "languages", "axioms"),
    "anchors",
    Field("repairs", codec=create_list_codec(_DIAGNOSTIC.to_codec())),
    "unsatisfiable",
    Field("violations", codec=create_list_codec(RecordSchema(*VIOLATION_KEYS).to_codec())),
)
_RANK_METRICS = RecordSchema("mr", "mrr", "hits_at_1", "hits_at_3", "hits_at_10").to_codec()
_CLASSIFICATION_METRICS = RecordSchema("negatives", "accuracy", "precision", "recall", "fpr")
_TRIPLE_METRICS = RecordSchema(
    "triples",
    Field("raw", codec=_RANK_METRICS),
    Field("filtered", codec=_RANK_METRICS),
    Field("classification", codec=_CLASSIFICATION_METRICS.to_codec()),
    "refuted",
    "unanswerable",
)
MODEL_EVALUATION = RecordSchema(
    *("triples", "unseen", "unseen_entities", "not_facts", "in_training"),
    Field("groups", codec=create_dict_codec(_TRIPLE_METRICS.to_codec())),
)
_FACT_RANKS = RecordSchema(
    "triples", *(Field(key, codec=_RANK_METRICS) for key in ("head", "tail"))
)
_FACT_METRICS = RecordSchema(
    *("source", "triples", "in_training"),
    Field("rankings", codec=create_dict_codec(_FACT_RANKS.to_codec())),
)
FACT_EVALUATION = RecordSchema(Field("sources", codec=create_list_codec(_FACT_METRICS.to_codec())))
_DIRECTION = RecordSchema("source", "target", "links", Field("ranks", codec=_RANK_METRICS))
INTEGRATION_EVALUATION = RecordSchema(
    *("links", "unknown", "in_training"),
    Field("ranks", codec=_RANK_METRICS),
    Field("directions", codec=create_list_codec(_DIRECTION.to_codec())),
)
_LINK_METRICS = RecordSchema("links", "right", "precision", "recall", "f1")
ALIGNMENT_EVALUATION = RecordSchema(
    *_LINK_METRICS.fields,
    *("reference", "given", "unknown"),
    Field("all_links", codec=_LINK_METRICS.to_codec()),
)
LINK_ERROR = RecordSchema("kind", "subject", "object", "confidence", "reason")
LINK_ERRORS_KEY = "errors"
