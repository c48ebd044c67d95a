"""The lines that summarize a run, for the terminal and for the report."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kgweave.rdf.terms import format_term
from kgweave.rdf.vocabulary import OWL, SKOS, TYPE
from kgweave.records.alignment import AlignmentArtifact
from kgweave.records.changes import Changes, Update
from kgweave.records.embeddings import Embeddings
from kgweave.records.run import MIN_ANCHORS_FOR_ESTIMATE, AlignRun, Run
from kgweave.utils.string_columns import encode_strings
from kgweave.utils.text import format_breakdown, format_count

_MAX_LISTED_PAIRS = 3


def summarize_alignment(alignment: AlignmentArtifact) -> list[str]:
    run = alignment.run
    if run.command == "link":
        records = replace(
            run,
            sources=[run.sources[run.settings["source"] - 1]],
            anchor_files=[],
            ontology_files=[],
        )
        lines = summarize_inputs(records)
    else:
        lines = [*summarize_inputs(run), format_anchor_usage(run), *list_anchor_warnings(run)]
    if alignment.why_no_links:
        lines.append(f"Found no new links: {alignment.why_no_links}")
    else:
        iris, indices = encode_strings(alignment.link_table.predicates)
        names = (iri.replace(OWL, "owl:").replace(SKOS, "skos:") for iri in iris)
        predicates = Counter(dict(zip(names, np.bincount(indices).tolist(), strict=True)))
        lines.append(f"Found {format_breakdown(dict(predicates.most_common()), 'new link')}")
    if run.command != "link":
        lines += [*list_duplicates(run), *list_changed_links(run), *list_estimates(run)]
    if run.update and alignment.changes:
        lines += summarize_update(run, run.update, alignment.changes)
    if alignment.embeddings is not None:
        lines.append(format_embedding_shape(alignment.embeddings))
    return lines


def summarize_update(run: AlignRun, update: Update, changes: Changes) -> list[str]:
    lines = [
        f"Since {update.previous_started}, {source.name} has "
        + format_breakdown(vars(counts), "different entity", "different entities")
        for source, counts in zip(run.sources, update.entities, strict=False)
    ]
    link_counts = {
        key: sum(predicate != TYPE for _, predicate, _ in triples)
        for key, triples in (("added", changes.added), ("removed", changes.removed))
    }
    merges = {change.cluster for change in changes.clusters if change.change == "merge"}
    splits = {change.previous for change in changes.clusters if change.change == "split"}
    lines.append(
        f"Changed {format_breakdown(link_counts, 'link')}, with "
        f"{format_count(len(merges), 'merge')} and {format_count(len(splits), 'split')} of clusters"
    )
    if update.refit_reason:
        lines.append(f"Fitted the model again, because {update.refit_reason}")
    if update.drift:
        lines.append(f"The data has drifted: {update.drift}. Fit the model again with --refit")
    return lines


def list_estimates(run: AlignRun) -> list[str]:
    lines = []
    if run.estimate is not None:
        estimate = run.estimate
        quality = f"recall {_format_rate(estimate.recall, estimate.recall_interval)}"
        if estimate.precision is not None:
            precision = _format_rate(estimate.precision, estimate.precision_interval)
            quality = f"precision {precision} and {quality}"
        lines.append(f"Estimated {quality}, from {run.estimate.held_out:,} held-out anchors")
    elif 0 < run.anchors.stated < MIN_ANCHORS_FOR_ESTIMATE and run.command == "align":
        lines.append(
            "Precision and recall can be estimated from "
            f"{MIN_ANCHORS_FOR_ESTIMATE} stated anchors up"
        )
    if audit := run.audit:
        lines.append(
            f"Audited precision {_format_rate(audit.precision, audit.precision_interval)}, from "
            f"{audit.correct + audit.wrong + audit.unsure:,} of the "
            f"{format_count(audit.links, 'link')} of the run of {audit.started}"
        )
    return lines


def list_duplicates(run: AlignRun) -> list[str]:
    if run.duplicates is None:
        return []
    noun = "entity" if run.command == "dedupe" else "linked entity"
    lines = [
        f"{source.name} holds duplicates: {format_count(count, 'entity', 'entities')} "
        f"{'is a copy' if count == 1 else 'are copies'} of another {noun}"
        for source, count in zip(run.sources, run.duplicates, strict=True)
        if count
    ]
    if lines or run.command == "dedupe":
        return lines
    return ["Found no duplicates of the linked entities within a source"]


def list_changed_links(run: AlignRun) -> list[str]:
    if (changed := run.changed_links) is None:
        return []
    counts = {"added": changed.added, "removed": changed.removed}
    return [f"The decisions changed {format_breakdown(counts, 'other link')}"]


def _format_rate(rate: float, interval: tuple[float, float] | None) -> str:
    return f"{rate:.1%} ({interval[0]:.1%} to {interval[1]:.1%})" if interval else f"{rate:.1%}"


def summarize_inputs(run: Run) -> list[str]:
    """Return the size of each source, the readers' diagnostics, and the resumed steps."""
    lines = [
        f"Read {source.name}: {format_count(source.triples, 'triple')}, "
        f"{format_entity_count(source.entities)}"
        for source in run.sources
    ]
    return lines + list_diagnostics(run) + list_resumed_steps(run)


def list_diagnostics(run: Run) -> list[str]:
    lines = (f"In {record.name}, {message}" for record in run.inputs for message in record.notes)
    return list(dict.fromkeys(lines))


def list_resumed_steps(run: Run) -> list[str]:
    return [f"Took over from an interrupted run: {', '.join(run.resumed)}"] if run.resumed else []


def format_anchor_usage(run: AlignRun) -> str:
    anchor_counts = {
        "stated": run.anchors.stated,
        "from shared IRIs": run.anchors.shared_iris,
        "from equal keys": run.anchors.equal_keys,
    }
    line = f"Used {format_count(run.axioms, 'axiom')} and "
    line += format_breakdown(anchor_counts, "anchor")
    if run.accepted or run.rejected:
        decision_counts = {"accepted": run.accepted, "rejected": run.rejected}
        line += f", with {format_breakdown(decision_counts, 'decision')}"
    return line


def list_anchor_warnings(run: AlignRun) -> list[str]:
    """Return one line for each kind of anchor or decision that was ignored or is suspect."""
    anchors, lines = run.anchors, list_unused_decisions(run.unused_decisions, run.missing_decisions)
    if anchors.unknown:
        lines.append(
            f"Ignored {format_count(anchors.unknown, 'anchor')} with an IRI that no source "
            f"describes, such as <{anchors.unknown_example}>"
        )
    if anchors.ambiguous:
        lines.append(
            f"Derived no links from {format_count(anchors.ambiguous, 'group')} of anchors with "
            f"several entities of one source, such as that of <{anchors.ambiguous_example}>"
        )
    for count, example, template in (
        (anchors.denied, anchors.denied_example, "Ignored {} whose ends are declared different"),
        (anchors.refuted, anchors.refuted_example, "Used {} that the axioms rule out"),
        (
            anchors.contradicted,
            anchors.contradicted_example,
            "Ignored {} from a key or an outside IRI, because identifying values conflict",
        ),
    ):
        if example:
            iris = " and ".join(map(format_term, example))
            lines.append(f"{template.format(format_count(count, 'anchor'))}, such as {iris}")
    return lines


def list_unused_decisions(
    unused: Sequence[Sequence[str]], missing: Sequence[Sequence[str]]
) -> list[str]:
    """`missing` has those of the `unused` decisions that name an IRI which no source has."""
    missing_set = set(map(tuple, missing))
    pairs_by_cause = {
        "on a record that no longer exists in any source": missing,
        "on no two entities that can be linked, or against a rejection": [
            pair for pair in unused if tuple(pair) not in missing_set
        ],
    }
    return [
        f"Ignored {format_count(len(pairs), 'decision')} {cause}: {format_iri_pairs(pairs)}"
        for cause, pairs in pairs_by_cause.items()
        if pairs
    ]


def format_iri_pairs(pairs: Sequence[Sequence[str]]) -> str:
    items = [f"<{left}> and <{right}>" for left, right in pairs[:_MAX_LISTED_PAIRS]]
    return "; ".join([*items, "and others"] if len(pairs) > _MAX_LISTED_PAIRS else items)


def format_entity_count(count: int) -> str:
    return format_count(count, "entity", "entities")


def format_embedding_shape(embeddings: Embeddings) -> str:
    entity_count, dim = embeddings.vectors.shape
    return f"Embedded {format_entity_count(entity_count)} in {dim} dimensions"
