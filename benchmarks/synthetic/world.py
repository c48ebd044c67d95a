"""The real things that generated sources describe, before any source's style or noise."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from synthetic.words import Words


class Kind(Enum):
    """The type of an attribute's values."""

    CATEGORY = auto()
    TEXT = auto()
    PERSON = auto()
    """A given name and a family name."""
    PROSE = auto()
    IDENTIFIER = auto()
    DATE = auto()
    YEAR = auto()
    NUMBER = auto()
    POINT = auto()
    REFERENCE = auto()
    """Another `Thing`. A source may give its name in place of a node."""


@dataclass(frozen=True, eq=False)
class Attribute:
    names: str
    """Space-separated property names. The first is its key, and the last is not English."""
    kind: Kind
    draw: Callable[["World", "Thing"], Any]
    max_count: int = 1
    is_volatile: bool = False
    """Whether the value of one thing may change between two sources."""
    is_shared: bool = False
    """Whether siblings may have the same identifier, as a household has one phone."""

    @property
    def key(self) -> str:
        return self.names.split()[0]


@dataclass(frozen=True, eq=False)
class Sibling:
    """A kind of hard negative: a different thing that is almost a copy of another."""

    rename: Callable[["World", "Thing"], list[str]] | None = None
    changed: str = ""
    """The keys of the attributes that are drawn anew, besides identifiers, or * for all."""
    other_class: str | None = None


@dataclass(frozen=True, eq=False)
class Template:
    class_names: str
    """As `Attribute.names`."""
    draw_name: Callable[["World", "Thing"], list[str]]
    attributes: tuple[Attribute, ...] = ()
    siblings: tuple[Sibling, ...] = ()
    name_kind: str = "phrase"
    """One of "person", "proper", "phrase", "product" and "concept". It decides how names vary."""

    @property
    def key(self) -> str:
        return self.class_names.split()[0]


@dataclass(eq=False)
class Thing:
    template: Template
    class_names: str
    name: list[str] = field(default_factory=list)
    values: dict[Attribute, list[Any]] = field(default_factory=dict)
    original: "Thing | None" = None
    """The thing of which this is a sibling."""
    parents: list["Thing"] = field(default_factory=list)
    """Broader concepts, or superclasses."""
    labels: dict[str, list[str]] = field(default_factory=dict)
    """By language, the names of a concept that are no regular translations."""
    has_abbreviation: bool = False
    copy_of: "Thing | None" = None
    """The thing that this is a further record of."""

    def get_value(self, key: str) -> Any:
        return next((v[0] for a, v in self.values.items() if a.key == key and v), None)


class World:
    def __init__(self, rng: random.Random, entity_count: int) -> None:
        self.rng, self.entity_count, self.words = rng, entity_count, Words(rng, entity_count)
        self._settings: dict[str, Any] = {}

    def get_setting(self, key: str, draw: Callable[[], Any]) -> Any:
        """Return a value that is drawn once for the whole world."""
        if key not in self._settings:
            self._settings[key] = draw()
        return self._settings[key]

    def draw_reference(self, template: Template, things_per_target: int) -> Thing:
        """Return one of a pool of things that others refer to, with a skewed popularity."""
        size = max(4, self.entity_count // things_per_target)
        pool = self.get_setting(f"pool {template.key}", dict)
        index = int(size * self.rng.random() ** 2)
        if index not in pool:
            pool[index] = self.create_thing(template)
        return pool[index]

    def create_thing(self, template: Template) -> Thing:
        thing = Thing(template, template.class_names)
        thing.name = template.draw_name(self, thing)
        for attribute in template.attributes:
            thing.values[attribute] = self.draw_values(attribute, thing)
        return thing

    def draw_values(self, attribute: Attribute, thing: Thing) -> list[Any]:
        return [
            attribute.draw(self, thing) for _ in range(self.rng.randint(1, attribute.max_count))
        ]

    def create_sibling(self, original: Thing, sibling: Sibling) -> Thing:
        class_names = sibling.other_class or original.class_names
        thing = Thing(
            original.template, class_names, original.name, dict(original.values), original
        )
        if sibling.rename:
            thing.name = sibling.rename(self, original)
        for attribute in original.values:
            is_own = attribute.kind == Kind.IDENTIFIER and not attribute.is_shared
            if is_own or sibling.changed == "*" or attribute.key in sibling.changed.split():
                is_close = sibling.changed != "*" and self.rng.random() < self.get_setting(
                    f"close {attribute.key}", lambda: self.rng.choice((0, 0.5, 1))
                )
                thing.values[attribute] = (
                    [self._shift_value(attribute, value) for value in original.values[attribute]]
                    if is_close and attribute.kind in (Kind.NUMBER, Kind.YEAR)
                    else self.draw_values(attribute, thing)
                )
        return thing

    def _shift_value(self, attribute: Attribute, value: float) -> float:
        """A variant has a similar price, and the next edition comes a few years later."""
        if attribute.kind == Kind.YEAR:
            return value - self.rng.randint(1, 5)
        shifted = value * self.rng.uniform(1.1, 1.7) ** self.rng.choice((-1, 1))
        return round(shifted, 0 if value == int(value) else 2)
