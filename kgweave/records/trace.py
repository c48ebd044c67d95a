"""The match trace: the sources, the links and the evidence of a run of `align` or `dedupe`.

`explain`, `merge` and the report need nothing else, so a result does not depend on its inputs. The
integer values of the enumerations are stored in result directories.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from kgweave.ontology.axioms import Axioms, Violation
from kgweave.rdf.packed_graph import PackedGraph
from kgweave.rdf.terms import is_blank
from kgweave.records.decisions import ReviewDecisions
from kgweave.records.pairs import EntityRef, Pairs, ScoredPairs
from kgweave.utils.arrays import BoolArray, FloatArray, IntArray

CURVE_THRESHOLDS: list[float] = (np.arange(1, 50) / 50).tolist()
"""The confidence thresholds at which precision and recall are estimated."""
MAX_SIMILAR_LEVEL = 2
"""Two values up to this level of `FieldTrace.levels` agree, and others conflict."""


def list_source_pairs(source_count: int) -> list[tuple[int, int]]:
    """Return every two source indices in ascending order, or (0, 0) for the source of `dedupe`."""
    return list(combinations(range(source_count), 2)) or [(0, 0)]


class ConstraintViolation(IntEnum):
    """Why two entities cannot be linked, regardless of the evidence."""

    NONE = 0
    KIND = 1
    DIFFERENT = 2
    DISJOINT = 3
    RELATED = 4
    VALUE = 5
    TARGET = 6
    VOCABULARY = 7
    REQUIRED = 8
    """A field that the specification requires has different values."""
    CLASS = 9
    """An entity is not in the classes of the specification."""


class LinkProvenance(IntEnum):
    """Why two entities are linked."""

    MATCHER = 0
    ANCHOR = 1
    """A stated link, a shared IRI or an equal key."""
    REVIEW = 2
    BEST_CANDIDATE = 3
    """An unlikely pair that is reported only because `min_confidence` is 0."""


class PropertyCategory(IntEnum):
    """How the matcher uses a property. The categories up to `VALUE` have literal objects."""

    NAME = 0
    IDENTIFYING = 1
    """A date of birth, death or founding, a coordinate, or a registered identifier."""
    VALUE = 2
    TYPE = 3
    EDGE = 4
    INVERSE_EDGE = 5


class PropertyPath(NamedTuple):
    category: PropertyCategory
    predicates: list[str]
    """One predicate, or a chain of them that leads to a literal."""


class Correspondence(NamedTuple):
    """A class or property of the left source, and its counterpart among the matched entities."""

    kind: str
    """One of "class", "relation" and "attribute"."""
    left: str
    right: str
    is_inverse: bool
    confidence: float
    """Of the matched entities with `left`, the fraction whose counterpart has `right`."""
    support: int


class ComparedField(NamedTuple):
    """Corresponding attributes. A location has two paths on a side if it has two properties."""

    left_paths: list[str]
    """Each is a property IRI, or several with spaces between them."""
    right_paths: list[str]
    unit: str
    """Of the distance: "km", "days", or "" if there is none."""


class FieldTrace(NamedTuple):
    """How the corresponding attributes of some pairs compare."""

    fields: list[ComparedField]
    levels: IntArray
    """Shape (pairs, fields): 0 for equal values, up to 6, and -1 if they are not comparable."""
    distances: FloatArray
    """Shape (pairs, fields with a unit). NaN if a value is missing."""

    @classmethod
    def create_empty(cls, pair_count: int) -> "FieldTrace":
        return cls([], np.zeros((pair_count, 0), np.int8), np.zeros((pair_count, 0), np.float32))


class CurvePoint(NamedTuple):
    threshold: float
    precision: float | None
    recall: float


@dataclass(frozen=True, eq=False)
class SourceSnapshot:
    """The triples of one source, and the statements that the matcher derived from them."""

    name: str
    graph: PackedGraph
    term_ids: IntArray
    """Shape (entity_count,): the term ID of each entity in `graph`, or -1."""
    entity_ids: IntArray
    """Shape (term_count,): the entity ID of each term, or -1. Aliases have the same entity."""
    kinds: IntArray
    """Shape (entity_count,): `EntityKind` values."""
    is_public: BoolArray
    """Shape (entity_count,): whether results may name the entity."""
    paths: list[PropertyPath]
    statements: IntArray
    """Shape (n, 3), sorted: an entity ID, an index into `paths`, and an entity or literal ID."""

    @cached_property
    def path_categories(self) -> IntArray:
        return np.array([path.category for path in self.paths], dtype=np.int8)

    def get_iri(self, entity: int) -> str:
        return self.graph.terms[self.term_ids[entity]]

    def list_statements(self, entity: int) -> list[list[int]]:
        """Return the path index and the target ID of each statement about `entity`."""
        subjects = self.statements[:, 0]
        start, stop = np.searchsorted(subjects, np.array([entity, entity + 1], subjects.dtype))
        return self.statements[start:stop, 1:].tolist()

    def find_entity(self, iri: str) -> int | None:
        term_id = self.graph.terms.search_sorted(iri)
        if term_id is None or self.entity_ids[term_id] < 0:
            return None
        return int(self.entity_ids[term_id])


@dataclass(frozen=True, eq=False)
class SourceTrace:
    """One source, and what the run established about it."""

    snapshot: SourceSnapshot
    value_ids: IntArray
    """For each literal, an ID that equal values share across sources. A placeholder has 0."""
    ambiguous_entities: IntArray
    """The entities in clusters of anchors that have several entities of one source."""
    violations: list[Violation]


@dataclass(frozen=True, eq=False)
class CandidateTrace:
    """Each entity's most likely candidates in one other source, with their evidence."""

    pairs: Pairs
    """Sorted. The next four arrays have one row per pair."""
    confidence: FloatArray
    log_odds: FloatArray
    """The score of the pair alone, before the competition with other candidates."""
    attributions: FloatArray
    """Shape (pairs.size, group_count): the log-odds that each feature group adds."""
    similarities: FloatArray
    """Shape (pairs.size, group_count): the `similarity_feature` of each group that has one."""
    excluded_pairs: Pairs
    """The pairs that violate a constraint. Only an anchor or a decision links one."""
    constraint_violations: IntArray
    """Shape (excluded_pairs.size,): `ConstraintViolation` values."""
    evidence_pairs: Pairs
    """The matches that served as evidence for their neighbors. Within one source, each entity
    with the representative of its duplicates."""
    correspondences: list[Correspondence]
    fields: FieldTrace
    """With one row per pair."""

    def take(self, mask: BoolArray | IntArray) -> "CandidateTrace":
        """Select among `pairs`, by mask or by index."""
        fields, levels, distances = self.fields
        return replace(
            self,
            pairs=self.pairs.take(mask),
            confidence=self.confidence[mask],
            log_odds=self.log_odds[mask],
            attributions=self.attributions[mask],
            similarities=self.similarities[mask],
            fields=FieldTrace(fields, levels[mask], distances[mask]),
        )

    def update_confidence(self, scored: ScoredPairs) -> "CandidateTrace":
        """Return a copy with the confidence of those of `pairs` that the sorted `scored` has."""
        if all(map(np.array_equal, self.pairs, scored.pairs)):
            return replace(self, confidence=scored.probability)
        rows = self.pairs.find_indices(scored.pairs)
        confidence = np.where(rows >= 0, np.append(scored.probability, 0)[rows], self.confidence)
        return replace(self, confidence=confidence)


@dataclass(frozen=True, eq=False)
class SourcePairTrace:
    links: Pairs
    """Sorted. It includes the anchors."""
    link_confidence: FloatArray
    link_provenance: IntArray
    """Shape (links.size,): `LinkProvenance` values."""
    rejected_pairs: Pairs
    candidates: CandidateTrace

    @property
    def is_asserted(self) -> BoolArray:
        """Shape (links.size,): false for the links that are only best candidates."""
        return self.link_provenance != LinkProvenance.BEST_CANDIDATE


@dataclass(frozen=True, eq=False, repr=False)
class MatchTrace:
    sources: list[SourceTrace]
    source_pairs: dict[tuple[int, int], SourcePairTrace]
    """For each item of `list_source_pairs`."""
    threshold: float
    """The `min_confidence` of the run."""
    feature_groups: list[str]
    """The keys of `STORED_GROUPS` that the columns of the attributions stand for."""
    estimates: list[CurvePoint]
    """Empty if no anchors were held out."""
    decisions: ReviewDecisions
    axioms: Axioms

    @cached_property
    def snapshots(self) -> list[SourceSnapshot]:
        return [source.snapshot for source in self.sources]

    @cached_property
    def cluster_labels(self) -> list[IntArray]:
        """For each source and entity ID, a label that exactly the members of its cluster have."""
        from kgweave.utils.components import label_components  # it imports scipy

        offsets = np.cumsum([0, *(len(snapshot.kinds) for snapshot in self.snapshots)])
        edges = [
            np.column_stack(trace.links.take(trace.is_asserted)) + offsets[list(source_pair)]
            for source_pair, trace in self.source_pairs.items()
        ]
        return np.split(label_components(np.concatenate(edges), offsets[-1]), offsets[1:-1])

    @property
    def iris(self) -> Collection[str]:
        """The IRIs of all entities. A membership test does not decode them all."""
        return _EntityIris(self.snapshots)

    def get_iri(self, ref: EntityRef) -> str:
        return self.snapshots[ref.source].get_iri(ref.entity)

    def get_kind(self, ref: EntityRef) -> int:
        return int(self.snapshots[ref.source].kinds[ref.entity])

    def find_entity_refs(self, iri: str) -> list[EntityRef]:
        """Return the entity that `iri` denotes in each source that has it."""
        return [
            EntityRef(index, entity)
            for index, snapshot in enumerate(self.snapshots)
            if (entity := snapshot.find_entity(iri)) is not None
        ]

    def is_public(self, source_pair: tuple[int, int], pairs: Pairs) -> BoolArray:
        """Mark the pairs whose entities are both public."""
        left, right = (self.snapshots[index].is_public for index in source_pair)
        return pairs.is_both_flagged((left, right))

    def iterate_links(
        self, *provenances: LinkProvenance
    ) -> Iterator[tuple[EntityRef, EntityRef, float]]:
        """Yield each link between public entities with one of `provenances`, and its confidence."""
        for (first, second), trace in self.source_pairs.items():
            mask = np.isin(trace.link_provenance, provenances)
            mask &= self.is_public((first, second), trace.links)
            columns = (*trace.links.take(mask), trace.link_confidence[mask])
            for left, right, confidence in zip(*(c.tolist() for c in columns), strict=True):
                yield EntityRef(first, left), EntityRef(second, right), confidence


class _EntityIris(Collection[str]):
    def __init__(self, snapshots: list[SourceSnapshot]) -> None:
        self._snapshots = snapshots

    def __contains__(self, iri: object) -> bool:
        if not isinstance(iri, str) or is_blank(iri):
            return False
        return any(snapshot.find_entity(iri) is not None for snapshot in self._snapshots)

    def __iter__(self) -> Iterator[str]:
        iris = (
            term
            for snapshot in self._snapshots
            for term, entity in zip(snapshot.graph.terms, snapshot.entity_ids.tolist(), strict=True)
            if entity >= 0 and not is_blank(term)
        )
        return iter(dict.fromkeys(iris))

    def __len__(self) -> int:
        return sum(int(snapshot.is_public.sum()) for snapshot in self._snapshots)
