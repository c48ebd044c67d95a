"""Generate a matching job: two or three sources, their true links, and sometimes anchors."""

import math
import random
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from itertools import combinations, pairwise, product

from kgweave.rdf.vocabulary import RDFS, SAME_AS
from synthetic import templates
from synthetic.concepts import ConceptWriter, create_hierarchy, create_properties
from synthetic.relatives import create_relative
from synthetic.source import RecordWriter, Source, format_literal
from synthetic.templates import HELD_OUT_TEMPLATES, RECORD_TEMPLATES
from synthetic.words import Words
from synthetic.world import Attribute, Kind, Template, Thing, World

TRAINING_SCENARIOS = {
    "persons": 18,
    "organizations": 7,
    "products": 14,
    "parts": 3,
    "places": 9,
    "publications": 8,
    "films": 4,
    "recordings": 5,
    "mixed": 4,
    "unrelated": 11,
    "network": 11,
    "skos": 17,
    "owl": 11,
    "schema": 8,
}
"""With their weights."""
HELD_OUT_SCENARIOS = tuple(HELD_OUT_TEMPLATES)

_CONCEPT_SCENARIOS = ("skos", "owl", "schema")


@dataclass(frozen=True)
class JobSpecification:
    scenario: str
    entity_count: int
    overlap: float
    """The fraction of the things that all sources have."""
    noise_level: float
    """From 0 to 1."""
    sibling_rate: float
    """The fraction of the things that are near-twins of another."""
    trap_rate: float
    """The fraction of the near-twins that are in one source, with their original in another."""
    anchor_rate: float = 0
    source_count: int = 2
    has_name_embeddings: bool = False
    has_names: bool = True
    copy_rate: float = 0
    """The fraction of the records of which a source has further copies."""
    mean_copy_count: float = 1
    """How many further copies such a record has."""
    relative_rate: float = 0
    """The fraction of the things that have some of the name and values of another."""


@dataclass(frozen=True, eq=False)
class Job:
    specification: JobSpecification
    documents: list[bytes]
    """In N-Triples."""
    links: set[frozenset[str]]
    """All true links, between individuals, classes and properties."""
    thing_links: set[frozenset[str]]
    """Those of them that are between the generated things."""
    traps: set[frozenset[str]]
    """The pairs of near-twins that were put into different sources on purpose."""
    anchors: list[tuple[str, str]]
    words: Words


def draw_specification(rng: random.Random, scenario: str | None = None) -> JobSpecification:
    scenario = scenario or rng.choices(*zip(*TRAINING_SCENARIOS.items(), strict=True))[0]
    has_concepts = scenario in _CONCEPT_SCENARIOS
    is_graph = has_concepts or scenario == "network"
    size_weights = (24, 46, 28, 1.5, 0.05) if has_concepts else (42, 33, 23.5, 1.4, 0.1)
    low, high = rng.choices(list(pairwise((6, 30, 150, 700, 2500, 10_000))), size_weights)[0]
    if scenario == "network":
        low, high = max(low, 30) * 1.5, max(high, 120)
    entity_count = int(low * (high / low) ** rng.random())
    entity_count = min(entity_count, 150) if scenario == "schema" else entity_count
    is_small = entity_count < 40
    is_clean = rng.random() < (0.55 if is_small else 0.1 if is_graph else 0.36)
    has_traps = rng.random() < (0.88 if is_clean else 0.2 if is_small else 0.07)
    overlaps = 1, rng.uniform(0.6, 1), rng.uniform(0.15, 0.7), 0.01 * 30 ** rng.random() ** 0.6
    overlap_weights = (4, 2, 1, 1) if has_traps else (1, 2, 1, 1)
    if has_concepts and not (has_traps or is_small):
        overlap_weights = 1, 2, 3, 2
    # Independent editors seldom agree on the names of all concepts.
    min_noise = 0.25 * (has_concepts and not has_traps)
    noise_level = min_noise + (1 - min_noise) * rng.random() ** (1.5 if has_traps else 0.8)
    sibling_rate = rng.choice((0, 0.02, 0.1, 0.2, 0.5)) * rng.random() ** 0.5
    overlap = rng.choices(overlaps, overlap_weights)[0]
    # Two large sources on different subjects have only a few things in common.
    if not has_traps and scenario != "schema" and rng.random() < (0.2 if has_concepts else 0.025):
        entity_count, overlap = rng.randint(250, 1200), 0.004 * 20 ** rng.random()
    has_anchors = rng.random() < (0.5 if scenario == "network" else 0.12)
    return JobSpecification(
        scenario=scenario,
        entity_count=entity_count,
        overlap=overlap,
        noise_level=0 if is_clean else noise_level,
        sibling_rate=0.45 * (0.2 if is_small else 0.06) ** rng.random()
        if has_traps
        else sibling_rate,
        trap_rate=rng.choice((0.3, 0.7, 1, 1)) if has_traps else 0,
        anchor_rate=rng.choice((0.03, 0.1, 0.3)) if has_anchors else 0,
        source_count=3 if rng.random() < 0.07 and entity_count < 1000 else 2,
        has_name_embeddings=rng.random() < (0.35 if is_graph else 0.1),
    )


def draw_degenerate_specification(rng: random.Random) -> JobSpecification:
    """Return a tiny job, or one with two graphs that have nothing in common."""
    spec = replace(draw_specification(rng), anchor_rate=0, source_count=2, trap_rate=0)
    if spec.scenario == "network":
        return replace(spec, overlap=0, entity_count=min(spec.entity_count, 800))
    if rng.random() < 0.16:
        return replace(spec, scenario="unrelated", entity_count=rng.randint(8, 20))
    if rng.random() < 0.06:
        spec = replace(spec, scenario="homophones", noise_level=0)
    has_traps = rng.random() < 0.45
    return replace(
        spec,
        entity_count=rng.choice((2, 2, 2, 3, 4, 5)),
        overlap=1 if has_traps else rng.choice((0, 0, 0.5, 1)),
        sibling_rate=0.9 * has_traps,
        trap_rate=has_traps,
        has_names=rng.random() < 0.88,
    )


def generate_job(seed: int, specification: JobSpecification | None = None) -> Job:
    """The same arguments give the same job. By default, the specification is drawn too."""
    rng = random.Random(seed)
    spec = specification or draw_specification(rng)
    world = World(rng, spec.entity_count)
    sources = [
        Source(world, i, spec.noise_level * rng.choice((0.3, 1, 1)) ** (i == 0))
        for i in range(spec.source_count)
    ]
    write_sources(world, spec, sources)
    rng.shuffle(sources)
    links, thing_links = set(), []
    for left, right in combinations(sources, 2):
        for key, iri in left.iris.items():
            if right.iris.get(key, iri) != iri:
                links.add(frozenset((iri, right.iris[key])))
                if isinstance(key, Thing):
                    thing_links.append((iri, right.iris[key]))
    anchors = [link for link in thing_links if rng.random() < spec.anchor_rate]
    documents = ["\n".join([*source.lines, ""]).encode() for source in sources]
    traps = _list_traps(sources) if spec.trap_rate or spec.scenario == "unrelated" else set()
    thing_link_set = set(map(frozenset, thing_links))
    return Job(spec, documents, links, thing_link_set, traps, anchors, world.words)


def write_sources(world: World, spec: JobSpecification, sources: list[Source]) -> None:
    write_scenario: Callable[[World, JobSpecification, list[Source]], None] = {
        "network": _write_networks,
        "unrelated": _write_unrelated,
        **dict.fromkeys(_CONCEPT_SCENARIOS, _write_concepts),
    }.get(spec.scenario, _write_records)
    write_scenario(world, spec, sources)
    for source in sources:
        if all(SAME_AS in line for line in source.lines):  # every record has lost its few values
            source.add(source.base, RDFS + "comment", format_literal("empty"))


def _list_traps(sources: list[Source]) -> set[frozenset[str]]:
    """Pair the things without a counterpart that derive from one original, and their nodes."""
    traps = set()
    for left, right in combinations(sources, 2):
        families: dict[Hashable, tuple[list[str], list[str]]] = {}
        for side, (source, other) in enumerate(((left, right), (right, left))):
            for key, iri in source.iris.items():
                group, thing = key if isinstance(key, tuple) else (None, key)
                if isinstance(thing, Thing) and key not in other.iris:
                    root = (thing.original or thing).original or thing.original or thing
                    families.setdefault((group, root), ([], []))[side].append(iri)
        traps |= {frozenset(pair) for sides in families.values() for pair in product(*sides)}
    return traps


def _create_records(
    world: World, spec: JobSpecification, *choices: Template, has_only_names: bool = False
) -> list[Thing]:
    rng, things = world.rng, list[Thing]()
    kinds = {
        t: rng.sample(t.siblings, rng.choice((1, 1, len(t.siblings))))
        for t in choices
        if t.siblings
    }
    world.get_setting("siblings", lambda: [s for siblings in kinds.values() for s in siblings])
    if has_only_names:  # nothing could tell namesakes apart
        siblings = templates.RENAMING_SIBLINGS
        kinds = {t: rng.sample(siblings, rng.choice((1, 2, len(siblings)))) for t in choices}
    while len(things) < spec.entity_count:
        original = rng.choice(things) if things and rng.random() < spec.sibling_rate else None
        if original and spec.trap_rate:  # most traps are pairs
            original = things[-1]
        if original and original.template in kinds:
            things.append(world.create_sibling(original, rng.choice(kinds[original.template])))
        elif things and spec.relative_rate and rng.random() < spec.relative_rate:
            things.append(create_relative(world, rng.choice(things), has_only_names=has_only_names))
        else:
            things.append(world.create_thing(rng.choice(choices)))
    return things


def _assign_to_sources(
    world: World, spec: JobSpecification, things: list[Thing]
) -> list[list[Thing]]:
    """Return the things of each source, in their order."""
    rng, indices = world.rng, range(spec.source_count)
    min_weight = 0.1 if spec.scenario in _CONCEPT_SCENARIOS else 0.03
    weights = [rng.choice((1, 1, 1, 0.3, min_weight)) for _ in indices]
    sources: dict[Thing, list[int]] = {}
    for thing in things:
        if thing.original in sources and rng.random() < spec.trap_rate:
            sources[thing.original] = [first := rng.choice(sources[thing.original])]
            sources[thing] = [rng.choice([index for index in indices if index != first])]
        elif rng.random() < spec.overlap:
            sources[thing] = [i for i in indices if i < 2 or rng.random() < 0.7]
        else:
            sources[thing] = rng.choices(indices, weights)
    members = [[thing for thing in things if index in sources[thing]] for index in indices]
    return [group or things[:1] for group in members]


def _select_attributes(world: World, *choices: Template) -> Callable[[], set[Attribute]]:
    """Return a function that gives a source's attributes, most of which the others have too."""
    rng = world.rng
    shared_rate, own_rate = (
        rng.choice((0.1, 0.2, 0.3, 0.3, 0.5, 0.5, 0.8, 1)),
        rng.choice((0, 0, 0.1, 0.3, 0.5)),
    )
    attributes = list(dict.fromkeys(a for template in choices for a in template.attributes))
    shared = [attribute for attribute in attributes if rng.random() < shared_rate]
    for sibling in world.get_setting("siblings", list):
        # Most sources hold what is needed to tell their own records apart.
        changed = [
            a for a in attributes if sibling.changed == "*" or a.key in sibling.changed.split()
        ]
        if changed and not {*changed} & {*shared} and rng.random() < 0.75:
            shared.append(rng.choice(changed))
    return lambda: {*shared, *(a for a in attributes if rng.random() < own_rate)}


def _write_records(world: World, spec: JobSpecification, sources: list[Source]) -> None:
    rng = world.rng
    known = RECORD_TEMPLATES | HELD_OUT_TEMPLATES | {"homophones": templates.IDEOGRAPHIC_PLACE}
    choices = (
        rng.sample(list(RECORD_TEMPLATES.values()), 3)
        if spec.scenario == "mixed"
        else [known[spec.scenario]]
    )
    has_only_names = rng.random() < (0.25 if spec.trap_rate and not spec.noise_level else 0.08)
    things = _create_records(world, spec, *choices, has_only_names=has_only_names)
    if spec.scenario == "mixed":  # a city and a film of the same name
        for thing in things:
            if (
                other := rng.choice(things)
            ).template is not thing.template and rng.random() < spec.sibling_rate:
                thing.name, thing.original = other.name, other
    select_attributes = set if has_only_names else _select_attributes(world, *choices)
    for source, members in zip(sources, _assign_to_sources(world, spec, things), strict=True):
        writer = RecordWriter(source, attributes := select_attributes())
        has_identifier = any(a.kind == Kind.IDENTIFIER and not a.is_shared for a in attributes)
        if source.index == 1 and has_identifier and rng.random() < 0.09:
            writer.alias_rate = rng.choice((0.3, 1, 1))
        elif source.index == 1 and (has_identifier or len(attributes) > 3) and rng.random() < 0.14:
            writer.translation_rate = rng.choice((0.2, 0.5, 1))
        elif source.index == 1 and len(attributes) > 2 and rng.random() < 0.04:
            writer.name_style = "none"
        elif source.index == 1 and len(attributes) > 1 and rng.random() < 0.06:
            writer.nameless_rate = rng.uniform(0.1, 0.5)
        if not spec.has_names:
            writer.name_style = "none"
        members += _create_copies(rng, spec, members)
        writer.write_things(rng.sample(members, len(members)))


def _create_copies(rng: random.Random, spec: JobSpecification, things: list[Thing]) -> list[Thing]:
    copies = []
    for thing in things if spec.copy_rate else ():
        if rng.random() < spec.copy_rate:
            count = 1 + round((spec.mean_copy_count - 1) * rng.lognormvariate(-0.5, 1))
            copies += [replace(thing, copy_of=thing) for _ in range(count)]
    return copies


def _write_unrelated(world: World, spec: JobSpecification, sources: list[Source]) -> None:
    """No two things are the same, but some have one name, as an order has its customer's."""
    rng = world.rng
    candidates = [*RECORD_TEMPLATES.values(), templates.SPECIES]
    is_party = rng.random() < 0.5
    first, second = rng.sample(candidates, 2)
    if rng.random() < 0.4:
        world.get_setting("row numbers", lambda: True)
    if is_party:
        first, second = (
            rng.choice(
                (templates.PERSON, templates.PERSON, templates.PRODUCT, templates.ORGANIZATION)
            ),
            templates.ORDER,
        )
    elif rng.random() < 0.45:
        second = first
    spec = replace(spec, entity_count=max(4, spec.entity_count // 2), sibling_rate=0)
    originals = _create_records(world, spec, first)
    shared_rate = (
        rng.choice((0.7, 1))
        if is_party
        else 0
        if second is first
        else rng.choice((0.05, 0.2, 0.45, 0.6))
    )
    for source in sources:
        template = second if source.index else first
        things = _create_records(world, spec, template) if source.index else originals
        names = (
            rng.sample(originals, len(originals))
            if rng.random() < 0.5
            else rng.choices(originals, k=len(originals))
        )
        for thing, original in zip(things, names, strict=True):
            if source.index == 1 and rng.random() < shared_rate:
                thing.name, thing.original = original.name, original
        attributes = rng.sample(template.attributes, rng.randint(1, len(template.attributes)))
        writer = RecordWriter(source, set(attributes))
        writer.is_typed = True
        if is_party and source.index:
            party = (
                sources[0].iris[("term", first.class_names)].rpartition("/")[2]
                if ("term", first.class_names) in sources[0].iris
                else "client"
            )
            writer.name_style = rng.choice((party.lower(), party.lower(), "buyer")) + "Name"
        writer.write_things(things)


def _write_networks(world: World, spec: JobSpecification, sources: list[Source]) -> None:
    """A knowledge graph with hubs and communities, whose sources each have part of the edges."""
    rng = world.rng
    choices = [
        replace(t, attributes=tuple(a for a in t.attributes if a.kind != Kind.REFERENCE))
        for t in rng.sample(list(RECORD_TEMPLATES.values()), rng.randint(2, 5))
    ]
    things = _create_records(world, replace(spec, sibling_rate=spec.sibling_rate / 2), *choices)
    by_template = {t: group for t in choices if (group := [x for x in things if x.template is t])}
    position = {
        thing: index / len(group)
        for group in by_template.values()
        for index, thing in enumerate(group)
    }
    relation_count = 1 + int((10 + math.sqrt(spec.entity_count)) * rng.random() ** 1.3)
    edges_per_thing, relations = rng.choice((1.5, 2.5, 3, 4, 7)), set()
    weights = [1 / (rank + 2) for rank in range(relation_count)]
    for weight in weights:
        domain, targets = (rng.choice(list(by_template.values())) for _ in range(2))
        names = [world.words.invent_word(2) for _ in range(3)]
        relations.add(relation := Attribute(" ".join(names), Kind.REFERENCE, lambda *_: None))
        skew, locality = rng.choice((1, 2, 4, 10)), rng.choice((0, 0.5, 0.9))
        rate = edges_per_thing * len(things) * weight / sum(weights) / len(domain)
        hubs = rng.sample(targets, len(targets))

        def draw_target(
            thing: Thing,
            targets: list[Thing] = targets,
            hubs: list[Thing] = hubs,
            skew: int = skew,
            locality: float = locality,
        ) -> Thing:
            if rng.random() < locality:
                return targets[
                    (int(position[thing] * len(targets)) + round(rng.gauss(0, 4))) % len(targets)
                ]
            return hubs[int(len(hubs) * rng.random() ** skew)]

        is_sequence, break_rate = rng.random() < 0.2, rng.choice((0, 0.1, 0.4))
        for thing, successor in zip(domain, [*domain[1:], None], strict=True):
            if is_sequence:  # as each album of a band has a next one
                is_continued = successor and rng.random() >= break_rate
                thing.values[relation] = [successor] if is_continued else []
            elif thing.original and relation in thing.original.values and rng.random() < 0.6:
                thing.values[relation] = thing.original.values[relation]
            else:
                thing.values[relation] = [
                    draw_target(thing) for _ in range(int(rng.expovariate(1) * rate + rng.random()))
                ]
    select_attributes = _select_attributes(world, *choices) if rng.random() < 0.5 else set
    translation_rate, edge_rate = rng.choice((0, 0, 0.3, 0.5, 0.95)), rng.uniform(0.55, 1)
    is_typed, is_nameless = rng.random() < 0.4, rng.random() < (0.4 if spec.anchor_rate else 0.25)
    for source, members in zip(
        sources,
        _assign_to_sources(
            world, replace(spec, overlap=spec.overlap ** rng.choice((0, 0.2, 0.5))), things
        ),
        strict=True,
    ):
        attributes = select_attributes()
        writer = RecordWriter(source, attributes | relations, set(members))
        writer.has_literal_references = writer.has_row_numbers = False
        writer.edge_rate, writer.is_typed = edge_rate, is_typed
        writer.name_style = rng.choice(("iri", "label"))
        if source.index == 1:
            writer.translation_rate = translation_rate
            if is_nameless and (spec.anchor_rate or attributes) and rng.random() < 0.6:
                writer.name_style = "none"
            elif is_nameless:
                writer.name_style, writer.nameless_rate = "label", rng.uniform(0.4, 0.9)
        writer.write_things(members)


def _write_concepts(world: World, spec: JobSpecification, sources: list[Source]) -> None:
    things = create_hierarchy(world, spec.sibling_rate, has_traps=spec.trap_rate > 0)
    if spec.scenario == "schema":
        things += create_properties(world, things)
    world.get_setting("concepts", lambda: things)
    for source, members in zip(sources, _assign_to_sources(world, spec, things), strict=True):
        ConceptWriter(source, members, spec.scenario).write_things()
