"""Generate thesauri, class hierarchies and small schemas, and write them as SKOS or OWL."""

from kgweave.rdf.vocabulary import OWL, RDFS, SKOS, TYPE
from synthetic import templates
from synthetic.source import Source, format_literal
from synthetic.words import OPPOSITES
from synthetic.world import Sibling, Template, Thing, World

_LANGUAGES = ("de", "fr", "es", "it", "nl")
_OBO = "http://www.geneontology.org/formats/oboInOwl#"


def _draw_concept_name(world: World, _: Thing) -> list[str]:
    return [world.words.draw("terms") for _ in range(world.rng.choice((1, 1, 1, 2, 2, 3)))]


def _keep_initials(world: World, thing: Thing) -> list[str]:
    return [word[0] + world.words.invent_word() for word in thing.name]


_FALSE_FRIEND = Sibling(_draw_concept_name, "*")
_SAME_INITIALS = Sibling(_keep_initials, "*")
CONCEPT = Template(
    "Concept Term Begriff",
    _draw_concept_name,
    (templates.DESCRIPTION,),
    (
        *[Sibling(templates.replace_word)] * 3,
        Sibling(templates.change_number),
        Sibling(templates.add_variant_word, "description"),
        Sibling(templates.respell_word, "description"),
        _FALSE_FRIEND,
        _SAME_INITIALS,
    ),
    "concept",
)
PROPERTY = Template("Property Relation Eigenschaft", _draw_concept_name, name_kind="concept")


def create_hierarchy(world: World, sibling_rate: float, *, has_traps: bool) -> list[Thing]:
    """Return concepts in an order in which each follows its parents. Many are named after one."""
    rng, concepts, names = world.rng, list[Thing](), set()
    inheritance_rate, root_count = rng.uniform(0.1, 0.7), rng.choice((1, 3, 10))
    siblings = rng.choice((CONCEPT.siblings[:5], CONCEPT.siblings, rng.sample(CONCEPT.siblings, 2)))
    if not has_traps and rng.random() < 0.85:  # few terms differ from another only in spelling
        siblings = [s for s in siblings if s.rename is not templates.respell_word]
    homonym_rate = rng.choice((0, 0, 0.001, 0.01))
    while len(concepts) < world.entity_count:
        if concepts and rng.random() < sibling_rate:
            original = rng.choice(concepts)
            concept = world.create_sibling(original, sibling := rng.choice(siblings))
            if sibling is _FALSE_FRIEND:
                concept.labels = dict.fromkeys(("de", "fr"), original.name)
            elif sibling is _SAME_INITIALS:
                concept.has_abbreviation = original.has_abbreviation = True
            concept.parents = original.parents
        else:
            concept = world.create_thing(CONCEPT)
            if len(concepts) >= root_count:
                parent = concepts[int(len(concepts) * rng.random() ** 2)]
                concept.parents = [parent, *rng.sample(concepts, rng.random() < 0.2)]
                if rng.random() < inheritance_rate:
                    modifier = rng.choice(
                        (
                            world.words.draw("terms"),
                            world.words.draw("terms"),
                            rng.choice(rng.choice(OPPOSITES)),
                        )
                    )
                    concept.name = [modifier, *parent.name[-rng.choice((1, 2, 3)) :]]
        if (key := tuple(sorted(concept.name))) not in names or rng.random() < homonym_rate:
            names.add(key)
            concepts.append(concept)
    return concepts


def create_properties(world: World, classes: list[Thing]) -> list[Thing]:
    """Return properties whose `parents` are their domain and their range."""
    rng, properties = world.rng, list[Thing]()
    for _ in range(int(len(classes) * rng.uniform(0.3, 1))):
        prop = world.create_thing(PROPERTY)
        prop.parents = [classes[int(len(classes) * rng.random() ** 2)] for _ in range(2)]
        verb = world.words.draw("verbs", 20)
        prop.name = rng.choice(
            (
                ["has", *prop.parents[1].name],
                [verb, "by"],
                [verb, *prop.parents[1].name],
                prop.name,
                [*prop.parents[0].name, "of"],
            )
        )
        if rng.random() < 0.1 or all(prop.name != other.name for other in properties):
            properties.append(prop)
    return properties


class ConceptWriter:
    def __init__(self, source: Source, members: list[Thing], style: str) -> None:
        """`style` is "skos", "owl", or "schema" for classes that are named only by their IRIs."""
        self._source, self._members, self._style = source, set(members), style
        rng, world = source.rng, source.world
        self._rng, self._words = rng, world.words
        self._languages = ["en"]
        if style == "skos":
            self._languages = rng.choice(
                (
                    ["en"],
                    ["en"],
                    ["de"],
                    ["de", "en"],
                    ["en", *rng.sample(_LANGUAGES, rng.randint(1, 4))],
                )
            )
        self._translation_rate = rng.choice((0.3, 1, 1))
        self._synonym_rate = 0 if style == "schema" else rng.choice((0, 0.1, 0.5, 0.8))
        self._hierarchy_rate = rng.choice((0, 0.5, 0.8, 0.95, 1, 1))
        self._has_definitions = style != "schema" and rng.random() < 0.5
        self._has_own_definitions = rng.random() < 0.8
        self._is_flat = rng.random() < 0.15
        self._names: dict[Thing, list[str]] = {}
        used_names = {
            tuple(thing.name) for thing in source.world.get_setting("concepts", lambda: members)
        }
        for thing in members:
            name = source.noise.distort_name(thing, thing.name)
            # An editor seldom gives a concept the name of another.
            name = self._names[thing] = (
                thing.name if tuple(name) in used_names and rng.random() < 0.95 else name
            )
            is_named_by_iri = style == "schema" or source.get_choice(
                "named IRIs", False, False, False, True
            )
            separator = source.get_choice("separator", "", "_")
            local_name = separator.join(map(str.title, name))
            if style == "schema" and source.get_choice("lowercase", *[False] * 7, True):
                local_name = local_name.lower()
            source.mint_iri(thing, local_name if is_named_by_iri else None, "terms#")

    def write_things(self) -> None:
        for thing, name in self._names.items():
            iri = self._source.iris[thing]
            if thing.template is PROPERTY:
                self._write_property(iri, thing)
                continue
            self._source.add(
                iri, TYPE, SKOS + "Concept" if self._style == "skos" else OWL + "Class"
            )
            self._write_parents(iri, thing)
            if self._style != "schema":
                self._write_labels(iri, thing, name)
                self._source.add_metadata(iri, (0, 0, 1, 2, 4, 8))

    def _find_member(self, thing: Thing) -> Thing | None:
        """Return `thing` or its nearest ancestor in this source."""
        while thing not in self._members and thing.parents:
            thing = thing.parents[0]
        return thing if thing in self._members else None

    def _write_property(self, iri: str, prop: Thing) -> None:
        self._source.add(iri, TYPE, OWL + "ObjectProperty")
        for predicate, end in zip(("domain", "range"), prop.parents, strict=True):
            end = end.parents[0] if end.parents and self._rng.random() < 0.2 else end
            if (member := self._find_member(end)) and self._rng.random() < 0.9:
                self._source.add(iri, RDFS + predicate, self._source.iris[member])

    def _write_parents(self, iri: str, thing: Thing) -> None:
        source, rng = self._source, self._rng
        if self._style == "skos" and source.get_choice("scheme", True, False):
            source.add(iri, SKOS + "inScheme", source.mint_iri(("scheme", source.index)))
        concepts = source.get_choice("concepts", [t for t in self._names if t.template is CONCEPT])
        for parent in thing.parents:
            if self._is_flat:
                parent = concepts[0]
            elif rng.random() >= self._hierarchy_rate:
                parent = (
                    concepts[int(concepts.index(thing) * rng.random() ** 3)]
                    if rng.random() < 0.5
                    else thing
                )
            if (member := self._find_member(parent)) and member is not thing:
                source.add(
                    iri,
                    SKOS + "broader" if self._style == "skos" else RDFS + "subClassOf",
                    source.iris[member],
                )
                if self._style == "skos" and source.get_choice("narrower", True, False):
                    source.add(source.iris[member], SKOS + "narrower", iri)

    def _write_labels(self, iri: str, thing: Thing, name: list[str]) -> None:
        source, rng, words = self._source, self._rng, self._words
        is_skos = self._style == "skos"
        alternative = (
            SKOS + "altLabel"
            if is_skos
            else _OBO + source.get_choice("synonyms", "hasExactSynonym", "hasRelatedSynonym")
        )

        def add_label(predicate: str, label: list[str], language: str) -> None:
            label = thing.labels.get(language) or words.translate(label, language)
            source.add(iri, predicate, format_literal(" ".join(label), language if is_skos else ""))

        for index, language in enumerate(self._languages):
            if index == 0 or rng.random() < self._translation_rate:
                label = name if index == 0 else source.noise.distort_name(thing, thing.name)
                add_label(SKOS + "prefLabel" if is_skos else RDFS + "label", label, language)
            for _ in range(3):
                if rng.random() < self._synonym_rate:
                    add_label(alternative, self._draw_synonym(thing), language)
        if thing.has_abbreviation:
            source.add(
                iri, alternative, format_literal("".join(word[0] for word in thing.name).upper())
            )
        if self._has_definitions and rng.random() < 0.7:
            text = (
                templates.draw_prose(source.world, thing)
                if self._has_own_definitions
                else thing.get_value("description")
            )
            add_label(SKOS + "definition", text, self._languages[0])
        if source.get_choice("notation", False, False, True):
            source.add(iri, SKOS + "notation", format_literal(rng.randrange(5 * len(self._names))))

    def _draw_synonym(self, thing: Thing) -> list[str]:
        """Most are true synonyms. Others are abbreviations, or the names of related concepts."""
        rng, name, choice = self._rng, list(thing.name), self._rng.random()
        if choice < 0.12:
            return ["".join(word[0] for word in name).upper() + "S" * (len(name) == 1)]
        if choice < 0.2:
            return rng.choice(
                (
                    *(parent.name for parent in thing.parents),
                    [self._words.draw("terms"), *name],
                    name[-1:],
                )
            )
        if choice < 0.4:
            return rng.choice((name, [name[-1], "of", *name[:-1]] if len(name) > 1 else name))
        index = rng.randrange(len(name))
        name[index] = self._words.get_synonym(name[index]) if name[index].isalpha() else name[index]
        return name
