"""Everything that a run has fitted in order to match, as one flat recording."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from kgweave.matching.comparison.factory import KEYED_ENTRY
from kgweave.matching.scores import LinkScores
from kgweave.matching.scoring.network import DUPLICATE_WEIGHTS_PATH, load_scorer
from kgweave.matching.scoring.recording import ModelTemplate, record_scorer, restore_scorer
from kgweave.matching.source_pairs import SourcePair
from kgweave.ontology.axioms import Axioms
from kgweave.records.spec import FieldSpec, Spec
from kgweave.records.statistics import Recording
from kgweave.records.trace import list_source_pairs
from kgweave.utils.arrays import FloatArray, add_prefix, select_by_prefix

VECTOR_PREFIX = "vectors/"
"""For the statistics of the encoders' inputs."""

_SOURCE_PREFIX = "source {}/"
_INDEX_PREFIX = "index {}/"
_PAIR_PREFIX = "pair {}-{}/"
_SCORER_PREFIX = "scorer/"


def record_model(scores: LinkScores, spec: Spec, name_means: Sequence[FloatArray]) -> Recording:
    """Return the part that an update carries over. `name_means` is empty without a text model."""
    problem = scores.problem
    scorer = load_scorer(DUPLICATE_WEIGHTS_PATH) if len(problem.graphs) == 1 else problem.scorer
    recording: dict[str, Any] = {
        "spec": spec,
        "name means": np.array(name_means, np.float32),
        **add_prefix(_SCORER_PREFIX, record_scorer(scorer)),
    }
    recording["properties"] = [
        [*p.graph.attribute_names, *p.graph.relations, *p.graph.schema_relations]
        for p in problem.profiles
    ]
    for source, profiles in enumerate(problem.profiles):
        recording |= add_prefix(_SOURCE_PREFIX.format(source), profiles.export_statistics())
    for source_pair, pair_recording in scores.recordings.items():
        recording |= add_prefix(_PAIR_PREFIX.format(*source_pair), pair_recording)
    return recording


def record_data(
    axioms: Axioms, indexes: Sequence[Recording], table_options: Sequence[Mapping[str, Any]]
) -> Recording:
    """Return the part that each update replaces. The sequences have an item for each source."""
    recording: dict[str, Any] = {
        "table options": table_options,
        "keys": sorted(axioms.keys),
        "different": sorted(map(sorted, axioms.different)),
    }
    for source, index in enumerate(indexes):
        recording |= add_prefix(_INDEX_PREFIX.format(source), index)
    return recording


def is_keyed(recordings: Mapping[SourcePair, Recording]) -> bool:
    """Return whether all pairs of sources were matched by keys."""
    return all(KEYED_ENTRY in recording for recording in recordings.values())


class FittedMatcher:
    """The parts of the union of `record_model` and `record_data`.

    Attributes:
        recording: All of it.
        sources: For each source, the statistics of its profiles.
        indexes: For each source, the arrays of its `SourceIndex`.
        source_pairs: For each two sources that were matched, the statistics of the comparators.
        properties: For each source, the IRIs of those that it had when the model was fitted.
        name_means: For each source, the center of its names' sentence embeddings.
        table_options: For each source, the options with which its values were read.
    """

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.table_options: list[dict[str, Any]] = recording["table options"]
        self.properties: list[list[str]] = recording["properties"]
        self.name_means: FloatArray = recording["name means"]
        positions = range(len(self.table_options))
        self.sources, self.indexes = (
            [select_by_prefix(prefix.format(source), recording) for source in positions]
            for prefix in (_SOURCE_PREFIX, _INDEX_PREFIX)
        )
        self.source_pairs: dict[SourcePair, Recording] = {
            pair: entries
            for pair in list_source_pairs(len(positions))
            if (entries := select_by_prefix(_PAIR_PREFIX.format(*pair), recording))
        }

    def replace_data(self, data: Recording) -> "FittedMatcher":
        """`data` is a result of `record_data`."""
        return FittedMatcher({**self.recording, **data})

    @cached_property
    def templates(self) -> dict[SourcePair, ModelTemplate]:
        scorer = restore_scorer(select_by_prefix(_SCORER_PREFIX, self.recording))
        return {pair: ModelTemplate(entries, scorer) for pair, entries in self.source_pairs.items()}

    @cached_property
    def spec(self) -> Spec:
        classes, ignored, fields, keys = self.recording["spec"]
        fields = tuple(FieldSpec(tuple(paths), *rest) for paths, *rest in fields)
        return Spec(tuple(classes), tuple(ignored), fields, tuple(map(tuple, keys)))

    @property
    def individual_axioms(self) -> Axioms:
        """Those that a stored trace lacks."""
        return Axioms(
            keys={(iri, tuple(paths)) for iri, paths in self.recording["keys"]},
            different=set(map(frozenset, self.recording["different"])),
        )

    @cached_property
    def vector_statistics(self) -> Recording:
        return select_by_prefix(VECTOR_PREFIX, self.recording)
