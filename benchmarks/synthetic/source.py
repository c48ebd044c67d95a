"""Write things as the N-Triples of one source, in that source's vocabulary and formats."""

import datetime
import json
import re
from collections.abc import Hashable
from typing import Any
from urllib.parse import quote

from stdnum import isbn

from kgweave.rdf.vocabulary import OWL, RDFS, SKOS, TYPE, XSD
from synthetic.noise import Noise
from synthetic.world import Attribute, Kind, Thing, World

SHARED_VOCABULARY = "https://vocabulary.example/"
METADATA_VOCABULARY = "https://metadata.example/"

_METADATA = ("modified", "created", "note", "source", "identifier", "creator", "status", "rights")
_NAME_TERM = "name title bezeichnung"
_NODE_GROUPS = ("address", "details", "event", "work", "assignment")
_DATE_FORMATS = ("%Y-%m-%d",) * 6 + ("%d.%m.%Y", "%m/%d/%Y", "%Y", "%Y%m%d", "%Y-%m-%dT00:00:00Z")


def format_literal(text: object, language: str = "", datatype: str = "") -> str:
    suffix = f"@{language}" if language else f"^^<{XSD}{datatype}>" if datatype else ""
    return json.dumps(str(text), ensure_ascii=False) + suffix


class Source:
    """The triples of a source, and what each of its IRIs denotes.

    Attributes:
        iris: By the thing, property or class that it denotes. Equal keys are true links.
        vocabulary_source: The source whose classes and properties this one uses.
    """

    def __init__(self, world: World, index: int, noise_level: float) -> None:
        self.world, self.index, self.rng = world, index, world.rng
        self.noise = Noise(world, noise_level, index)
        self.base = f"https://source{index}.example/"
        self.iris: dict[Hashable, str] = {}
        self.lines: list[str] = []
        self._choices: dict[Hashable, Any] = {}
        self._used_iris: set[str] = set()
        self.vocabulary_source = self
        self.vocabulary_style = self.rng.choice(
            ("english",) * 5 + ("shared",) * 2 + ("foreign", "opaque")
        )
        if world.get_setting("one vocabulary", lambda: self.rng.random() < 0.2):
            self.vocabulary_style = "shared"

    def get_choice(self, key: Hashable, *options: Any) -> Any:
        """Return one of `options`, which is always the same for `key` in this source."""
        if key not in self._choices:
            self._choices[key] = self.rng.choice(options)
        return self._choices[key]

    def add(self, subject: str, predicate: str, term: str) -> None:
        """`term` is an IRI, or the result of `format_literal`."""
        term = term if term[0] == '"' else f"<{term}>"
        self.lines.append(f"<{subject}> <{predicate}> {term} .")

    def add_metadata(self, iri: str, counts: tuple[int, ...]) -> None:
        """Add values that describe the record, and say nothing about the thing.

        The number of such properties is one of `counts`, and about the same in each source.
        """
        rng, world = self.rng, self.world
        count = world.get_setting("metadata count", lambda: rng.choice(counts))
        order = world.get_setting("metadata", lambda: rng.sample(_METADATA, len(_METADATA)))
        for name in order[: count + self.get_choice("extra metadata", 0, 0, 0, 0, 1, count)]:
            if rng.random() >= self.get_choice(("metadata rate", name), 1, 1, 1, 0.5, 0.1):
                continue
            if name in ("modified", "created"):
                days = rng.randrange(self.get_choice(("days", name), 3, 900))
                text = str(datetime.date(2020, 1, 1) + datetime.timedelta(days))
            elif name in ("note", "source"):
                length = rng.randint(2, self.get_choice(("length", name), 5, 30))
                text = " ".join(world.words.draw_phrase(length))
            elif name == "identifier":
                text = f"{rng.getrandbits(32):x}0"
            else:
                pool = self.get_choice(("pool", name), name, f"{name} {self.index}")
                text = world.words.draw(pool, self.get_choice(("size", name), 1, 3, 10))
            self.add(iri, METADATA_VOCABULARY + name, format_literal(text))

    def mint_iri(self, key: Hashable, local_name: str | None = None, path: str = "id/") -> str:
        if key not in self.iris:
            iri = (
                self.base
                + path
                + (quote(local_name) if local_name else f"e{self.rng.getrandbits(40):x}0")
            )
            while iri in self._used_iris:
                iri += f"_({self.world.words.draw('homonyms', 12)})"
            self.iris[key] = iri
            self._used_iris.add(iri)
        return self.iris[key]

    def get_term(self, names: str) -> str:
        """Return the IRI of a property or class, given its `Attribute.names`."""
        key = ("term", names)
        if self.vocabulary_source is not self:
            return self.vocabulary_source.get_term(names)
        if key not in self.iris:
            *english, foreign = names.split()
            if self.vocabulary_style == "shared":
                is_subclass = names[0].isupper() and self.rng.random() < 0.1
                self.iris[key] = SHARED_VOCABULARY + english[-1 if is_subclass else 0]
            elif self.vocabulary_style == "opaque":
                self.mint_iri(key, f"P{self.rng.randrange(9999)}", "terms/")
            else:
                is_first = self.rng.random() < 0.45
                name = english[0] if is_first else self.rng.choice(english)
                self.mint_iri(
                    key, foreign if self.vocabulary_style == "foreign" else name, "terms/"
                )
        return self.iris[key]


class RecordWriter:
    """Writes things as records: a class, a name, and attribute values."""

    def __init__(
        self, source: Source, attributes: set[Attribute], members: set[Thing] | None = None
    ) -> None:
        """Write only `attributes`, and with `members` only the references to those."""
        self._source, self._attributes, self._members = source, attributes, members
        self._rng, self._world = source.rng, source.world
        self._written: set[Thing] = set()
        self._missing_rate = source.noise.level * self._rng.choice((0, 0.2, 0.6))
        self.name_style = self._rng.choice(("label",) * 14 + ("iri", "qualified"))
        """Or "none", or the name of a property that gives the name."""
        self.translation_rate, self.language = 0.0, "fr"
        self.edge_rate, self.nameless_rate = 1.0, 0.0
        self.alias_rate = 0.0
        """The fraction of things that have an unrelated name, such as a user name."""
        self.has_literal_references = True
        self.has_row_numbers = self._world.get_setting(
            "row numbers", lambda: self._rng.random() < 0.15
        )
        self._is_deep = members is None and self._world.get_setting(
            "deep", lambda: self._rng.random() < 0.07
        )
        """Whether each record is a small graph of nodes, as in CIDOC CRM."""
        self._pending: list[tuple[str, Attribute, str, Thing]] = []
        self.is_typed = self._rng.random() < 0.88

    def write_thing(self, thing: Thing) -> str:
        source, rng = self._source, self._rng
        if thing in self._written:
            return source.iris[thing]
        self._written.add(thing)
        name = self._get_name(thing)
        iri = source.mint_iri(thing, "_".join(name) if self.name_style == "iri" else None)
        if self.is_typed:
            is_generic = source.get_choice("generic class", *[False] * 11, True)
            source.add(
                iri,
                TYPE,
                source.get_term(
                    f"Record Entry Concept Eintrag{source.index}"
                    if is_generic
                    else thing.class_names
                ),
            )
        if self.name_style not in ("iri", "none") and rng.random() >= max(
            self.nameless_rate, self._get_missing_rate("name") / 4
        ):
            self._write_name(iri, thing, name)
        if self.has_row_numbers:
            number = self._world.get_setting(
                "first row", lambda: rng.choice((0, 1000, 50_000))
            ) + len(self._written)
            source.add(
                iri,
                source.mint_iri("row number", "id", "terms/"),
                format_literal(
                    self._world.get_setting("row prefix", lambda: rng.choice(("", "R")))
                    + str(number)
                ),
            )
        source.add_metadata(iri, (0, 0, 0, 0, 0, 0, 1, 1, 4))
        if self._world.get_setting("authority", lambda: rng.random() < 0.08) and rng.random() < 0.3:
            key = f"authority {id(thing.copy_of or thing)}"
            number = self._world.get_setting(key, lambda: rng.getrandbits(30))
            source.add(
                iri, OWL + "sameAs", f"https://authority.example/Q{number + (rng.random() < 0.01)}"
            )
        for group in _NODE_GROUPS[2:] if self._is_deep and thing.values else ():
            self._write_node(thing, group)
        for attribute in thing.values:
            if attribute in self._attributes and rng.random() >= self._get_missing_rate(attribute):
                self._write_attribute(iri, thing, attribute)
        return iri

    def _get_missing_rate(self, key: Hashable) -> float:
        return self._missing_rate * self._source.get_choice(("missing", key), 0, 0, 0.3, 1)

    def _get_name(self, thing: Thing) -> list[str]:
        name = thing.name
        if self._rng.random() < self.alias_rate:
            return [self._world.words.invent_word() for _ in range(self._rng.choice((1, 1, 2)))]
        if self._rng.random() < self.translation_rate * (
            0.5 if thing.template.name_kind == "person" else 1
        ) ** (self.translation_rate < 0.9):
            name = self._world.words.translate(name, self.language)
        return self._source.noise.distort_name(thing, name)

    def _write_name(self, iri: str, thing: Thing, name: list[str]) -> None:
        source, text = self._source, " ".join(name)
        is_person = thing.template.name_kind == "person"
        parts = (
            source.get_choice("name parts", "whole", "whole", "whole", "parts", "both")
            if is_person
            else "whole"
        )
        if parts != "whole" and len(name) > 1 and self.name_style == "label":
            source.add(
                iri,
                source.get_term("givenName firstName vorname"),
                format_literal(" ".join(name[:-1])),
            )
            source.add(
                iri,
                source.get_term("familyName lastName surname nachname"),
                format_literal(name[-1]),
            )
            if parts == "parts":
                return
        if self.name_style == "qualified":
            own_class = source.get_term(thing.class_names).rpartition("/")[2]
            is_own = len(self._attributes) < 4 or source.get_choice(
                "own qualifier", *[True] * 9, False
            )
            qualifier = (
                own_class
                if is_own
                else source.get_choice(("qualifier", thing.class_names), *thing.class_names.split())
            ).lower()
            predicate = source.mint_iri(("name", qualifier), f"{qualifier}Name", "terms/")
            source.iris.setdefault(("term", _NAME_TERM), predicate)
        elif self.name_style != "label":
            predicate = f"{source.base}terms/{self.name_style}"
        elif source.get_choice("standard label", True, False):
            predicate = RDFS + "label"
        else:
            predicate = source.get_term(_NAME_TERM)
        source.add(iri, predicate, format_literal(text))
        if self._rng.random() < source.get_choice("aliases", 0, 0, 0, 0, 0.2, 0.6):
            alias = self._rng.choice(
                (thing.name, self._get_name(thing), thing.name[-1:], [text[:3].upper()])
            )
            source.add(iri, SKOS + "altLabel", format_literal(" ".join(alias)))

    def _write_attribute(self, iri: str, thing: Thing, attribute: Attribute) -> None:
        source, rng = self._source, self._rng
        values = source.noise.distort_values(thing, attribute)
        layout = source.get_choice(
            ("list", attribute), "all", "all", "joined", "sample" if source.noise.level else "all"
        )
        if layout == "sample" and len(values) > 1 and self._members is None:
            values = [rng.choice(values)]
        predicate = source.get_term(attribute.names)
        if attribute.kind == Kind.REFERENCE:
            style = source.get_choice(
                ("reference", attribute), "node", "node", "text", "text", "text", "outside"
            )
            if style == "node" or not self.has_literal_references:
                return self._write_edges(iri, attribute, values)
            if style == "outside":
                for value in values:
                    source.add(
                        iri, predicate, f"https://outside.example/{quote('_'.join(value.name))}"
                    )
                return None
            values = [self._get_name(value) for value in values]
        nesting_rate = source.get_choice("nested", *[0] * 6, 0.4, 0.9) if not self._is_deep else 0.9
        if nesting_rate > source.get_choice(("nesting", attribute), 0.1, 0.5, 0.95):
            groups = _NODE_GROUPS[: 5 if self._is_deep else 2]
            iri = self._write_node(
                thing, self._world.get_setting(f"group {attribute.key}", lambda: rng.choice(groups))
            )
        if attribute.kind == Kind.POINT:
            return self._write_point(iri, attribute, values[0])
        texts = [self._format_value(attribute, value) for value in values]
        if layout == "joined" and len(texts) > 1:
            texts = [", ".join(rng.sample(texts, len(texts)) if source.noise.level else texts)]
        if rng.random() < source.get_choice(("placeholder", attribute), *[0] * 15, 0.3):
            texts = [
                {Kind.DATE: "1901-02-01", Kind.NUMBER: "0", Kind.YEAR: "0"}.get(
                    attribute.kind, "missing"
                )
            ]
        for text in texts:
            is_iri = "@" in text and source.get_choice("mail IRIs", False, False, True)
            source.add(
                iri, predicate, f"mailto:{quote(text, '@')}" if is_iri else format_literal(text)
            )
        return None

    def _write_node(self, thing: Thing, group: str) -> str:
        """Return the IRI of a node that holds some of the data of `thing`, as an address does."""
        source = self._source
        if (group, thing) not in source.iris:
            node = source.mint_iri((group, thing))
            source.add(source.iris[thing], source.get_term(f"{group} has_{group} {group}s"), node)
            if self._is_deep:
                source.add(node, TYPE, source.get_term(f"{group.title()} {group.title()}Node"))
                if group in _NODE_GROUPS[3:]:
                    source.add(
                        node,
                        source.get_term(f"{group}Part part_{group}"),
                        self._write_node(thing, _NODE_GROUPS[2]),
                    )
        return source.iris[group, thing]

    def _write_edges(self, iri: str, attribute: Attribute, targets: list[Thing]) -> None:
        source = self._source
        for target in targets:
            is_known = self._members is None or target in self._members
            if is_known and self._rng.random() < self.edge_rate:
                names = attribute.names
                if self._rng.random() < source.get_choice(("split", attribute), 0, 0, 0, 0.4) * (
                    self._members is not None
                ):
                    names = " ".join(f"{name}{source.index}" for name in names.split())
                self._pending.append((iri, attribute, names, target))

    def write_things(self, things: list[Thing]) -> None:
        """Write `things`, and all that they refer to."""
        source = self._source
        for thing in things:
            self.write_thing(thing)
        while self._pending:
            iri, attribute, names, target = self._pending.pop()
            if source.get_choice(("inverse", attribute), *[False] * 9, True):
                inverse_names = " ".join(f"{name}Of" for name in names.split())
                source.add(self.write_thing(target), source.get_term(inverse_names), iri)
            else:
                source.add(iri, source.get_term(names), self.write_thing(target))

    def _write_point(self, iri: str, attribute: Attribute, point: tuple[float, float]) -> None:
        source = self._source
        north, east = (round(x, source.get_choice("precision", 2, 4, 4, 5)) for x in point)
        if source.get_choice("WKT", False, False, True):
            source.add(
                iri, source.get_term(attribute.names), format_literal(f"POINT({east} {north})")
            )
        else:
            source.add(iri, source.get_term("lat latitude breite"), format_literal(north))
            source.add(iri, source.get_term("long longitude laenge"), format_literal(east))

    def _format_value(self, attribute: Attribute, value: Any) -> str:
        source, is_clean = self._source, not self._source.noise.level
        if attribute.kind == Kind.DATE:
            return value.strftime(source.get_choice(("format", attribute), *_DATE_FORMATS))
        if attribute.kind == Kind.NUMBER:
            value = round(value * source.get_choice(("unit", attribute), *[1] * 12, 60, 1000), 3)
            return str(int(value) if value == int(value) else value)
        if attribute.kind == Kind.IDENTIFIER:
            if isbn.is_valid(value) and source.get_choice("ISBN-10", False, True):
                return isbn.to_isbn10(value) if value.startswith("978") else value
            return (
                re.sub("[- ]", "", value)
                if source.get_choice(("compact", attribute), False, False, True)
                else value
            )
        if (
            attribute.kind == Kind.CATEGORY
            and not is_clean
            and source.get_choice(("coded", attribute), False, False, False, True)
        ):
            value = self._world.words.translate(value, "es")
        elif attribute.kind == Kind.PROSE and self.translation_rate:
            value = self._world.words.translate(value, self.language)
        elif attribute.kind == Kind.PERSON and source.get_choice(
            ("initials", attribute), *[False] * 5, True
        ):
            value = [value[-1] + ",", value[0][0] + "."]
        return " ".join(value) if isinstance(value, list) else str(value)
