"""Derive a name from the IRI of an entity that has no label."""

import re
from collections import Counter
from collections.abc import Sequence
from urllib.parse import unquote

import numpy as np

from kgweave.ontology.entity_kinds import EntityKind
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.rdf.iris import find_namespace_end
from kgweave.rdf.terms import is_blank
from kgweave.records.statistics import Statistics

_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_DIGITS = re.compile(r"\d+")
_GENERIC_SEGMENTS = ("this", "me", "id", "i", "it")
_OPAQUE_NAMESPACE_THRESHOLD = 0.9
"""If a larger fraction of a namespace's local names has digits, all of them are opaque."""
_SERIAL_PATTERN_THRESHOLD = 0.05
"""If a larger fraction of a namespace differs only in digits, these are serial numbers."""


def extract_local_names(graph: KnowledgeGraph, statistics: Statistics) -> list[str]:
    """Return each entity's local name, split at camel case, or "" if it is an opaque identifier.

    Two graphs may both number their rows from 1, so a serial number or a hash must never be used
    as a name. Digits are kept only where they are rare in a namespace, as in `Apollo_11`.
    """
    # Properties form their own group: a namespace may number its records and name its properties.
    is_property = (graph.kinds == EntityKind.PROPERTY).tolist()
    splits = _split_iris(graph.entities, statistics)
    groups = [
        f"{flag:d}{namespace}" for (namespace, _), flag in zip(splits, is_property, strict=True)
    ]
    patterns = [_DIGITS.sub("0", unquote(name)) for _, name in splits]
    numbered = [(g, p) for g, p in zip(groups, patterns, strict=True) if "0" in p]
    group_sizes = statistics.keep_counter("namespace sizes", Counter(groups))
    digit_counts = Counter(dict.fromkeys(groups, 0))
    digit_counts.update(group for group, _ in numbered)
    digit_counts = statistics.keep_counter("numbered names", digit_counts)
    pattern_counts = statistics.keep_counter("patterns", Counter(map(" ".join, numbered)))
    has_literals = np.bincount(graph.attributes[:, 0], minlength=len(graph)) > 0

    def is_opaque(entity: int) -> bool:
        group, pattern = groups[entity], patterns[entity]
        if digit_counts[group] > _OPAQUE_NAMESPACE_THRESHOLD * group_sizes[group]:
            return True  # this includes a hash that happens to have no digit
        return "0" in pattern and (
            has_literals[entity]
            or digit_counts[group] > group_sizes[group] / 2
            or pattern_counts[f"{group} {pattern}"] > _SERIAL_PATTERN_THRESHOLD * group_sizes[group]
        )

    return [
        "" if is_opaque(entity) else split_camel_case(unquote(name))
        for entity, (_, name) in enumerate(splits)
    ]


def split_camel_case(text: str) -> str:
    return _CAMEL_CASE_BOUNDARY.sub(" ", text)


def _split_iris(iris: Sequence[str], statistics: Statistics) -> list[tuple[str, str]]:
    """Return the namespace and the local name of each IRI. Both are empty for a blank node."""
    iris = ["" if is_blank(iri) else iri.rstrip("/#") for iri in iris]
    namespace_sizes = Counter(iri[: find_namespace_end(iri)] for iri in iris)
    namespace_sizes = statistics.keep_counter("prefix sizes", namespace_sizes)
    splits = []
    for iri in iris:
        end = find_namespace_end(iri)
        parent_end = find_namespace_end(iri[:end])
        if namespace_sizes[iri[:end]] == 1 and namespace_sizes[iri[:parent_end]] > 1:
            splits.append((iri[:parent_end], iri[parent_end + 1 :]))  # a slash in the name: AC/DC
        elif iri[end + 1 :] in _GENERIC_SEGMENTS:
            splits.append((iri[:parent_end], iri[parent_end + 1 : end]))  # as in /Ada#me
        else:
            splits.append((iri[:end], iri[end + 1 :]))
    return splits
