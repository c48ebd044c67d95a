"""The input of the matcher: the sources, and what is known about their links."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from kgweave.matching.constraints.anchors import Anchors, find_anchors
from kgweave.matching.constraints.link_constraints import LinkConstraints
from kgweave.matching.scoring.network import PretrainedScorer, load_scorer
from kgweave.matching.settings import MatcherSettings
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.preprocessing.inputs import Inputs
from kgweave.preprocessing.profiles import EntityProfiles
from kgweave.records.decisions import find_entity_pairs
from kgweave.records.pairs import EntityPair, EntityRef
from kgweave.records.trace import ConstraintViolation
from kgweave.utils.arrays import FloatArray

_BINDING_VIOLATIONS = ConstraintViolation.KIND, ConstraintViolation.DIFFERENT
"""A reviewer can overrule every other constraint."""


@dataclass(frozen=True, eq=False)
class LinkProblem:
    inputs: Inputs
    profiles: Sequence[EntityProfiles]
    name_embeddings: list[FloatArray] | None
    """For each source, shape (entity_count, dim): the sentence embedding of each main name."""
    constraints: LinkConstraints
    settings: MatcherSettings
    scorer: PretrainedScorer
    cardinality: str
    """One of "auto", "one-to-one" and "many-to-many"."""
    anchors: Anchors
    """They include the accepted decisions."""
    stated_anchors: Anchors
    """These do not."""
    decisions: dict[EntityPair, bool]
    """Whether each reviewed pair was accepted."""
    unused_decisions: list[list[str]]
    """The IRIs of the decisions that name no two entities that could be linked."""
    missing_decisions: list[list[str]]
    """Those of them with an IRI that no source has."""

    @property
    def graphs(self) -> list[KnowledgeGraph]:
        return self.inputs.graphs

    def list_large_objects(self) -> list[object]:
        """Return those that many tasks refer to, and that a cluster should receive only once."""
        return [*self.graphs, *self.profiles, *(p.graph for p in self.profiles), self.constraints]

    def drop_decisions(self) -> "LinkProblem":
        return replace(self, anchors=self.stated_anchors, decisions={})


def create_link_problem(
    inputs: Inputs,
    profiles: Sequence[EntityProfiles],
    name_embeddings: list[FloatArray] | None,
    constraints: LinkConstraints,
    settings: MatcherSettings,
    scorer: PretrainedScorer | None = None,
    cardinality: str = "auto",
) -> LinkProblem:
    """Collect the anchors, and resolve the review decisions to entities.

    `scorer` is the packaged one by default.
    """

    def find_entity_refs(iri: str) -> list[EntityRef]:
        return [
            EntityRef(index, graph.entity_ids[iri])
            for index, graph in enumerate(inputs.graphs)
            if iri in graph.entity_ids
        ]

    accepted = {iris for iris, is_accepted in inputs.decisions.items() if is_accepted}
    missing = [iris for iris in inputs.decisions if not all(map(find_entity_refs, iris))]
    find_known = partial(find_anchors, inputs.graphs, inputs.links_in_data)
    links = [link for link in inputs.links_in_anchor_files if link not in accepted]
    anchors = stated_anchors = find_known(links, constraints)
    if accepted := accepted.difference(missing):
        accepted_iris = {iri for iris in accepted for iri in iris}
        anchors = find_known(links + sorted(accepted), constraints, accepted_iris)
    decisions, unused_decisions = dict[EntityPair, bool](), []
    for iris, is_accepted in inputs.decisions.items():
        pairs = find_entity_pairs(iris, find_entity_refs, is_one_source=len(inputs.graphs) == 1)
        if is_accepted:
            pairs = [
                pair
                for pair in pairs
                if constraints.find_violation(*pair) not in _BINDING_VIOLATIONS
            ]
        decisions |= dict.fromkeys(pairs, is_accepted)
        if not pairs:
            unused_decisions.append(list(iris))
    return LinkProblem(
        inputs=inputs,
        profiles=profiles,
        name_embeddings=name_embeddings,
        constraints=constraints,
        settings=settings,
        scorer=scorer or load_scorer(),
        cardinality=cardinality,
        anchors=anchors,
        stated_anchors=stated_anchors,
        decisions=decisions,
        unused_decisions=unused_decisions,
        missing_decisions=list(map(list, missing)),
    )
