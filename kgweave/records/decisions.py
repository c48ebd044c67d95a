"""A reviewer's decisions on links."""

from collections.abc import Callable
from itertools import product

from kgweave.rdf.iris import IriPair
from kgweave.records.pairs import EntityPair, EntityRef

ReviewDecisions = dict[IriPair, bool]
"""Whether each reviewed link was accepted, by its two IRIs in ascending order."""


def find_entity_pairs(
    iris: IriPair, find_entity_refs: Callable[[str], list[EntityRef]], *, is_one_source: bool
) -> list[EntityPair]:
    """Return every pair of entities that the two IRIs denote. Unless there is only one source,
    they must be of different sources.
    """
    return [
        (min(left, right), max(left, right))
        for left, right in product(*map(find_entity_refs, iris))
        if left.source != right.source or (is_one_source and left != right)
    ]
