"""Generate one source that may hold duplicates: further copies of records, or merged datasets."""

import random
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, replace
from itertools import count

from synthetic.jobs import JobSpecification, draw_specification, write_sources
from synthetic.noise import Noise
from synthetic.source import Source
from synthetic.words import Words
from synthetic.world import Thing, World

_GRAPH_SCENARIOS = ("network", "skos", "owl", "schema", "unrelated")
_MAX_FAMILY_DEPTH = 6
_MAX_RECORD_COUNT = 1500


@dataclass(frozen=True, eq=False)
class DuplicateJob:
    specification: JobSpecification
    document: bytes
    """In N-Triples."""
    identities: dict[str, int]
    """By IRI, a number that exactly its duplicates share."""
    families: dict[str, int]
    """By IRI, a number that its duplicates and its near-twins share."""
    words: Words


class CopyNoise(Noise):
    """Within one source, many copies of a record have the same name."""

    def __init__(self, world: World, level: float, source_index: int) -> None:
        super().__init__(world, level, source_index)
        self._name_noise_rate = world.get_setting(
            "noisy names", lambda: world.rng.uniform(0.1, 0.8)
        )
        self._fragment_rate = level * world.rng.choice((0, 0, 0.05, 0.15))

    def distort_name(self, thing: Thing, name: list[str], kind: str | None = None) -> list[str]:
        if thing.template.name_kind == "person" and self._rng.random() < self._fragment_rate:
            return [self._rng.choice((name[0], name[-1]))]
        is_noisy = self._rng.random() < self._name_noise_rate
        return super().distort_name(thing, name, kind) if is_noisy else name


def draw_duplicate_specification(
    rng: random.Random, scenario: str | None = None
) -> JobSpecification:
    spec = draw_specification(rng, scenario)
    while not scenario and (
        spec.scenario in ("owl", "schema")  # classes are not deduplicated
        or (spec.scenario in _GRAPH_SCENARIOS and rng.random() < 0.5)
    ):
        spec = draw_specification(rng)
    is_graph, is_clean = spec.scenario in _GRAPH_SCENARIOS, rng.random() < 0.35
    source_count = rng.choice((2, 2, 3) if is_graph else (1, 1, 1, 2, 3))
    if is_clean and spec.scenario != "unrelated":
        source_count = 1
    copy_rate = 0 if is_clean or is_graph else rng.choice((0.01, 0.04, 0.1, 0.3, 0.6, 1))
    mean_copy_count = rng.choice((1, 1, 1.3, 2, 4, 10) if copy_rate > 0.2 else (1, 1, 1.3))
    is_heavy = copy_rate > 0.2 and rng.random() < 0.6
    record_count = source_count * (1 + copy_rate * mean_copy_count)
    is_tiny = not is_graph and rng.random() < 0.08
    return replace(
        spec,
        entity_count=rng.randint(2, 5)
        if is_tiny
        else min(spec.entity_count, int(_MAX_RECORD_COUNT / record_count)),
        overlap=spec.overlap if is_graph else copy_rate * rng.random(),
        noise_level=rng.uniform(0.5, 1.2) if is_heavy else spec.noise_level,
        sibling_rate=spec.sibling_rate * (0.3 if is_heavy and spec.trap_rate else 1),
        trap_rate=0,
        relative_rate=rng.choice((0, 0.1, 0.3, 0.6, 0.85) if is_clean else (0, 0, 0.1, 0.3, 0.6)),
        anchor_rate=0,
        source_count=source_count,
        copy_rate=copy_rate,
        mean_copy_count=mean_copy_count,
    )


def generate_duplicate_job(
    seed: int, specification: JobSpecification | None = None
) -> DuplicateJob:
    """The same arguments give the same job. By default, the specification is drawn too."""
    rng = random.Random(seed)
    spec = specification or draw_duplicate_specification(rng)
    world = World(rng, spec.entity_count)
    sources = [Source(world, index, spec.noise_level) for index in range(spec.source_count)]
    for source in sources:
        source.noise = CopyNoise(world, spec.noise_level, source.index)
    for source in sources[1:] if rng.random() < 0.9 else ():
        source.vocabulary_source = sources[0]
    write_sources(world, spec, sources)
    key_ids: dict[Hashable, int] = defaultdict(count().__next__)
    identities, families = {}, {}
    for source in sources:
        for key, iri in source.iris.items():
            group, thing = key if isinstance(key, tuple) else (None, key)
            if isinstance(thing, Thing):
                root = thing = thing.copy_of or thing
                for _ in range(_MAX_FAMILY_DEPTH):
                    root = root.original or root
                identities[iri], families[iri] = key_ids[group, thing], key_ids[group, root]
    document = "\n".join([*(line for source in sources for line in source.lines), ""]).encode()
    return DuplicateJob(spec, document, identities, families, world.words)
