"""What the local name and the labels of a property suggest about its values.

These are hints only. Types are inferred from the values, and weights from the matches, so a
property with an opaque or non-English name loses little.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum

import numpy as np

from kgweave.ontology.entity_kinds import EntityKind
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.ontology.reasoner import Role
from kgweave.preprocessing.local_names import split_camel_case
from kgweave.rdf.iris import get_local_name
from kgweave.rdf.literals import normalize_text
from kgweave.rdf.vocabulary import RDFS
from kgweave.utils.arrays import BoolArray

PropertyLabels = Mapping[str, Sequence[str]]
"""The labels of properties, by IRI or by opaque local name."""

_OPAQUE_LOCAL_NAME = re.compile(r"[A-Za-z]+_?\d+")
_LIFE_EVENTS = [("birth", "birth|born|dob|bday"), ("death", "death|died"), ("founding", "found")]
_NAME_MODIFIER = (
    "has|pref[a-z]*|alt[a-z]*|hidden|full|display|common|official|original|former|nick|legal|short"
)


class Hint(Enum):
    """Each value is a pattern that must match a whole description, such as "date of birth"."""

    ANY_NAME = r".*(name|label|title|synonym|alias)(e?s)?"
    OWN_NAME = rf"(.* )?({_NAME_MODIFIER}) ?(name|label)s?|(name|label)s?|.*(synonym|alias)(e?s)?"
    OWN_TITLE = rf"((.* )?({_NAME_MODIFIER}) ?)?titles?"
    NAME_COMPONENT = r".*(given|first|fore|middle|family|last|sur) ?name"
    ALTERNATIVE_NAME = r".*(synonym|alias).*|(.* )?(alt|hidden|former|nick).*"
    RELATED_NAME = r".*(broad|narrow)[a-z]* synonym"
    NOT_A_NAME = r".*(description|comment|abstract|definition|note|address|street)s?"
    LIFE_DATE = (
        r"(has )?((birth|death|founding)( ?(date|day|year))?"
        r"|(date|year) ?of ?(birth|death|founding)|(born|dob|bday|died|founded)( (on|in))?)"
    )
    REGISTERED_IDENTIFIER = r"(has )?(gtin|ean|upc|isbn|doi|orcid) ?(\d+|a|id|code|number)?"
    LATITUDE = r"(geo ?|has )?lat(itude)?"
    LONGITUDE = r"(geo ?|has )?(lon|lng|long|longitude)"
    POINT = (
        r"as ?wkt|point|geo|(geo ?|has )?(coordinates?( location)?|location|position)|lat ?lo?ng?"
    )
    ADDRESS = (
        r".*(page|website|weblog|url|link|see also|mbox|mail|phone|img|image|photo|logo|depiction"
        r"|thumbnail)|same as"
    )
    REDIRECT = r".*redirects?( to)?"
    REPLACEMENT = r".*(replaced|superseded) by|iao 0100001"


class PropertyHints:
    """Describes the properties of one graph in normalized words."""

    def __init__(self, graph: KnowledgeGraph, labels: PropertyLabels) -> None:
        self._ontology, self._labels = graph.ontology, labels
        self._descriptions: dict[str, list[str]] = {}

    def list_descriptions(self, iri: str) -> list[str]:
        """Return the local names and labels of the property, and then of its superproperties."""
        if iri not in self._descriptions:
            superroles = sorted(role.name for role in self._ontology.get_superroles(Role(iri)))
            texts = (
                text
                for name in (iri, *superroles)
                for text in (get_local_name(name), *self._labels.get(_get_label_key(name), ()))
            )
            normalized_texts = (normalize_text(split_camel_case(text)) for text in texts)
            self._descriptions[iri] = list(dict.fromkeys(normalized_texts))
        return self._descriptions[iri]

    def list_canonical_descriptions(self, iri: str) -> set[str]:
        """Return texts that are equal for "date of birth", "hasBirthDate" and "born"."""
        texts = [get_local_name(iri), *self._labels.get(_get_label_key(iri), ())]
        descriptions = set()
        for text in map(normalize_text, map(split_camel_case, texts)):
            if re.fullmatch(Hint.LIFE_DATE.value, text):
                text = next(event for event, pattern in _LIFE_EVENTS if re.search(pattern, text))
            descriptions.add(" ".join(sorted(set(text.split()) - {"has", "of"})))
        return descriptions - {""}

    def has_hint(self, iri: str, *hints: Hint) -> bool:
        descriptions = self.list_descriptions(iri)
        return any(re.fullmatch(hint.value, text) for hint in hints for text in descriptions)

    def mark_properties(self, iris: Iterable[str], *hints: Hint) -> BoolArray:
        """Mark the properties that have any of `hints`."""
        return np.array([self.has_hint(iri, *hints) for iri in iris], dtype=bool)


def collect_property_labels(graphs: Sequence[KnowledgeGraph]) -> PropertyLabels:
    """Return the English and untagged `rdfs:label` values that any graph gives to a property."""
    keys = {_get_label_key(iri) for g in graphs for iri in (*g.attribute_names, *g.relations)}
    labels = defaultdict(list)
    for graph in graphs:
        if RDFS + "label" not in graph.attribute_names:
            continue
        is_label = graph.attributes[:, 1] == graph.attribute_names.index(RDFS + "label")
        is_described = graph.kinds == EntityKind.PROPERTY
        is_described[graph.triples[_mark_wikibase_declarations(graph), 0]] = True
        rows = graph.attributes[is_label & is_described[graph.attributes[:, 0]]]
        for entity, _, literal_id in rows.tolist():
            key, literal = _get_label_key(graph.entities[entity]), graph.literals[literal_id]
            if key in keys and literal.language[:2] in ("", "en"):
                labels[key].append(literal.value)
    return dict(labels)


def _mark_wikibase_declarations(graph: KnowledgeGraph) -> BoolArray:
    """Wikibase labels the entity `wd:P569`, which declares the predicate `wdt:P569`."""
    is_declaration = np.array([iri.endswith("#directClaim") for iri in graph.relations], dtype=bool)
    return is_declaration[graph.triples[:, 1]]


def _get_label_key(iri: str) -> str:
    """Identify a property with an opaque local name by that name, whatever its namespace."""
    local_name = get_local_name(iri)
    return local_name if _OPAQUE_LOCAL_NAME.fullmatch(local_name) else iri
