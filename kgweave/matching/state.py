"""What the matcher knows at the start of a round."""

from typing import NamedTuple

from kgweave.records.pairs import ScoredPairs

EXCLUDED = -1
"""In place of the kind or the group of an entity for which no counterpart is sought."""


class MatchState(NamedTuple):
    matches: ScoredPairs
    """The mutual best pairs, each weighted by its margin, and the anchors."""
    plausible: ScoredPairs
    """Every pair that has a fair probability, and the anchors."""
    neighbor_matches: ScoredPairs
    """The one-to-one pairs by which neighbors agree. Within one source, each entity with itself."""
