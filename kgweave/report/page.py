"""Assemble the report from its template, style sheet, scripts and data."""

import base64
import hashlib
from collections import ChainMap
from dataclasses import replace
from importlib.resources import files
from typing import Any, cast

import numpy as np
import orjson

from kgweave.rdf.names import NameIndex
from kgweave.rdf.vocabulary import DECISIONS, SEMAPV
from kgweave.records.alignment import AlignmentArtifact
from kgweave.records.trace import MatchTrace
from kgweave.report.entity_table import build_entity_table
from kgweave.report.overview import build_overview
from kgweave.report.pair_table import build_pair_table
from kgweave.report.selection import Selection
from kgweave.report.term_tables import list_correspondences, list_schema_links, list_violations
from kgweave.report.term_texts import TermTexts
from kgweave.review.audit import draw_audit_sample
from kgweave.review.explanation import SHARED_PHRASES
from kgweave.review.queue import build_review_queue
from kgweave.serializers.sssom import SSSOM_LICENSE
from kgweave.utils.hashing import compute_sha256
from kgweave.utils.packed_strings import PackedMapping
from kgweave.utils.string_columns import concatenate_strings, mark_members, select_strings

# In dependency order. They are concatenated into one script, so they share one scope.
_SCRIPTS = (
    "data.js",
    "elements.js",
    "charts.js",
    "decisions.js",
    "sssom.js",
    "interval.js",
    "entity_table.js",
    "editor.js",
    "comparison.js",
    "evidence.js",
    "entity_panel.js",
    "review.js",
    "audit.js",
    "overview.js",
    "term_tables.js",
    "page.js",
)


def render_report(alignment: AlignmentArtifact, trace: MatchTrace) -> bytes:
    """Return the HTML page. Its content security policy allows only its own script."""
    content = _build_content(alignment, trace)
    # The script inserts data only as text nodes. Here, no "<" may close the element early.
    data = orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY).replace(b"<", b"\\u003c")
    script = "\n".join(map(_read_resource, _SCRIPTS))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = _read_resource("page.html").replace("{digest}", digest)
    page = page.replace("{style}", _read_resource("page.css")).replace("{script}", script)
    prefix, suffix = page.encode().split(b"{data}")
    return prefix + data + suffix


def _build_content(alignment: AlignmentArtifact, trace: MatchTrace) -> dict[str, Any]:
    run, links, names = alignment.run, alignment.link_table, alignment.names
    source_digest = compute_sha256("".join(sorted(source.sha256 for source in run.sources)))[:32]
    # A sample whose links were corrected must not be drawn again.
    audit_id = compute_sha256(repr((source_digest, trace.decisions, trace.threshold, len(links))))[
        :32
    ]
    confidence = links.confidence
    sample = draw_audit_sample(confidence, np.random.default_rng(int(audit_id, 16)))
    queue = build_review_queue(trace)
    selection = Selection(trace, queue, [(links.subjects[i], links.objects[i]) for i in sample])
    names = _prefetch_labels(names, trace, selection)
    texts = [TermTexts(snapshot, names) for snapshot in trace.snapshots]
    cardinality = (
        run.settings.get("cardinality", "one-to-one") if len(texts) > 1 else "many-to-many"
    )
    return build_overview(alignment, trace, queue, selection, confidence) | {
        "review": {
            "mapping_set_id": f"{DECISIONS}:{source_digest}",
            "license": SSSOM_LICENSE,
            "semapv_namespace": SEMAPV,
            "input_decisions": [[*iris, decision] for iris, decision in trace.decisions.items()],
            "cardinality": cardinality,
        },
        "phrases": SHARED_PHRASES,
        "audit_id": audit_id,
        "input_audit": run.audit,
        "entity_table": build_entity_table(trace, selection, texts),
        "pair_table": build_pair_table(trace, names, selection),
        "schema_links": list_schema_links(alignment, trace, texts),
        "correspondences": list_correspondences(trace, names, texts),
        "violations": list_violations(trace, names),
    }


def _prefetch_labels(names: NameIndex, trace: MatchTrace, selection: Selection) -> NameIndex:
    """Return an index that has the selected entities in a dict, and still finds all others."""
    packed = PackedMapping.from_mapping(names.labels)
    sources, groups = selection.get_sources(selection.entities), []
    for source, snapshot in enumerate(trace.snapshots):
        entities = selection.entities[sources == source] - selection.offsets[source]
        groups.append(select_strings(snapshot.graph.terms, snapshot.term_ids[entities]))
    iris = concatenate_strings(groups)
    mask = mark_members(packed.sorted_keys, iris)
    labels = dict.fromkeys(iris, "")
    keys, values = (select_strings(c, mask) for c in (packed.sorted_keys, packed.sorted_values))
    labels.update(zip(keys, values, strict=True))
    return replace(names, labels=ChainMap(labels, cast(Any, packed)))


def _read_resource(filename: str) -> str:
    return files("kgweave.report").joinpath(filename).read_text(encoding="utf-8")
