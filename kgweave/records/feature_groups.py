"""The groups of matcher features by which a link is explained."""

from typing import NamedTuple


class FeatureGroup(NamedTuple):
    phrase: str
    """The sentence that `explain` and the report show, with `{}` for a number if it has one."""
    similarity_feature: str = ""
    """The feature that `phrase` shows as a percentage. If empty, `phrase` shows a count."""


FEATURE_GROUPS = {
    "names": FeatureGroup("The names are {}% alike", "name_cosine"),
    "spelling": FeatureGroup("A word of the names is spelled differently"),
    "other words": FeatureGroup("One name has a word or number that the other lacks"),
    "numbers": FeatureGroup("The names have different numbers in them"),
    "synonyms": FeatureGroup("It is not the main names that fit best"),
    "languages": FeatureGroup("The names that fit best are in different languages"),
    "homophones": FeatureGroup("The names sound alike, but are written differently"),
    "namesakes": FeatureGroup("How common such a name is"),
    "party": FeatureGroup("One name is in a property that may name another party"),
    "meaning": FeatureGroup("The names are {}% alike in meaning", "meaning_cosine"),
    "text": FeatureGroup("All their text is {}% alike", "text_cosine"),
    "agreements": FeatureGroup("Equal or close values in corresponding properties"),
    "conflicts": FeatureGroup("Different values or neighbours' names in corresponding properties"),
    "confirmed conflicts": FeatureGroup("Other records confirm each of two different values"),
    "shared values": FeatureGroup("Values in common: {}"),
    "unshared values": FeatureGroup("Values that only one has: {}"),
    "external links": FeatureGroup("They are the same as different IRIs of one outside namespace"),
    "neighbours": FeatureGroup("Matched neighbours in common: {}"),
    "other neighbours": FeatureGroup("Matched neighbours that only one has: {}"),
    "edge between": FeatureGroup("One refers to the other"),
    "owners": FeatureGroup("They are parts of two records that do not match"),
    "types": FeatureGroup("How well their classes go together"),
    "usage": FeatureGroup("Their use is {}% alike", "usage_overlap"),
    "signatures": FeatureGroup("How well their domains and ranges fit"),
    "surroundings": FeatureGroup("Their roles, and what lies two steps away"),
    "third graphs": FeatureGroup("Their matches in the other sources"),
    "embeddings": FeatureGroup("Their vectors are {}% alike", "latent_cosine"),
    "decisions": FeatureGroup("What your decisions on other links taught"),
}
"""By stored key, in the order in which attribution adds the groups."""

STORED_GROUPS = FEATURE_GROUPS | {
    "negation": FeatureGroup("One name is negated"),
    "values": FeatureGroup("Names and values in common: {}"),
    "other values": FeatureGroup("Names and values that only one has: {}"),
    "fields": FeatureGroup("Their values, attribute by attribute"),
    "vitals": FeatureGroup("Their key dates, places or identifiers"),
}
"""These also include the groups that only results of format version 1 have."""
