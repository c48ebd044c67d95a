"""The `explain` command. It imports neither torch nor the matcher."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import Any

from kgweave.commands.arguments import validate_language
from kgweave.commands.load import open_trace
from kgweave.errors import UsageError
from kgweave.records.pairs import EntityRef
from kgweave.results.explanation import Explanation
from kgweave.review.explanation import PairExplanation, explain_best_candidate, explain_pair
from kgweave.review.labels import translate_label


def explain(
    result: Any,
    entity: str,
    other: str | None = None,
    *,
    prefixes: Mapping[str, str] | None = None,
    language: str | None = None,
) -> Explanation:
    """Explain why two entities were linked, or why not.

    Args:
        result: A result of `align` or `dedupe`, or its directory.
        entity: An IRI, a CURIE or a label.
        other: An entity of another source, or of the source of `dedupe`. By default, the
            counterpart or the best candidate of `entity` in each such source.
        prefixes: Namespaces by prefix, in addition to those that the inputs declare.
        language: The tag of the language of the labels. By default, that of the run.
    """
    language = None if language is None else validate_language(language)
    trace, names = open_trace(result)

    def resolve_entity(text: str) -> list[EntityRef]:
        return trace.find_entity_refs(names.resolve_iri(text, trace.iris, "entity", prefixes))

    def create_explanation(pairs: list[PairExplanation]) -> Explanation:
        if language is None:
            return Explanation(pairs, names)
        iris = {
            iri for p in pairs for iri in (p.subject, p.object, *(r.iri for r in p.rivals)) if iri
        }
        labels = {
            iri: translate_label(trace, iri, label, language)
            for iri in iris
            if (label := names.labels.get(iri))
        }
        return Explanation(pairs, replace(names, labels=labels))

    subjects = resolve_entity(entity)
    if other is None:
        sources = [i for i in range(len(trace.sources)) if i != subjects[0].source] or [0]
        return create_explanation(
            [explain_best_candidate(trace, names, subjects[0], s) for s in sources]
        )
    for subject, target in product(subjects, resolve_entity(other)):
        if subject.source != target.source or (len(trace.sources) == 1 and subject != target):
            return create_explanation([explain_pair(trace, names, subject, target)])
    if len(trace.sources) == 1:
        raise UsageError(f"{entity} and {other} are one entity in the source itself")
    raise UsageError(
        f"{entity} and {other} are both in {trace.snapshots[subjects[0].source].name}, "
        "and align links only entities of different sources"
    )
