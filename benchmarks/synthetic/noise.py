"""How one source's names and values deviate from the truth."""

import datetime
import math
import random
import re
import string
from typing import Any

from synthetic.words import FUNCTION_WORDS, is_opposite
from synthetic.world import Attribute, Kind, Thing, World

_ROMAN_NUMERALS = ["0", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX"]
_NAME_OPERATIONS = {
    "person": "typo typo initials drop_middle reorder nickname qualifier rename fill",
    "proper": "typo acronym drop fill constant constant qualifier abbreviate respell"
    " rename append merge article",
    "phrase": "typo drop fill constant qualifier qualifier reorder synonym respell"
    " append truncate numerals merge rename inflect article subtitle",
    "product": "typo drop drop fill describe describe sku reorder abbreviate"
    " append merge recode truncate constant numerals",
    "concept": "typo synonym synonym respell inflect invert context context"
    " drop_head constant qualifier numerals merge rename",
}
_MAX_RATES = {
    "rename": 0.12,
    "nickname": 0.2,
    "typo": 0.4,
    "truncate": 0.2,
    "synonym": 0.35,
    "respell": 0.25,
    "inflect": 0.3,
    "article": 0.15,
    "subtitle": 0.3,
    "context": 0.3,
    "drop_head": 0.25,
}
_STYLES = (
    "initials",
    "reorder",
    "constant",
    "append",
    "recode",
    "qualifier",
    "acronym",
    "numerals",
    "describe",
    "sku",
    "merge",
)
"""A source may apply these to all of its names."""


def add_typo(word: str, rng: random.Random) -> str:
    if len(word) < 3:
        return word
    index = rng.randrange(0 if rng.random() < 0.15 else 1, len(word))
    new = rng.choice(string.digits if word[index].isdigit() else string.ascii_lowercase)
    head, old, tail = word[:index], word[index], word[index + 1 :]
    return head + rng.choice((new + tail, new + old + tail, tail, tail[:1] + old + tail[1:]))


class Noise:
    """The errors and habits of one source. At `level` 0 it copies every value exactly."""

    def __init__(self, world: World, level: float, source_index: int) -> None:
        self._world, self._rng, self.level, self._key = world, world.rng, level, source_index
        self._name_rates: dict[str, dict[str, float]] = {}
        self._value_rates: dict[Attribute, tuple[float, float, float]] = {}

    def distort_name(self, thing: Thing, name: list[str], kind: str | None = None) -> list[str]:
        kind = kind or thing.template.name_kind
        if kind not in self._name_rates:
            self._name_rates[kind] = self._draw_name_rates(kind)
        for operation, rate in self._name_rates[kind].items():
            if self._rng.random() < rate:
                name = self._apply_operation(operation, thing, list(name)) or name
        return name

    def _draw_name_rates(self, kind: str) -> dict[str, float]:
        rng, rates = self._rng, {}
        # Names are often copied from one origin, however much the other values differ.
        scales = (1, 1, 1, 0.4, 0.15) if kind == "concept" else (1, 1, 1, 0.3, 0.1, 0.04)
        scale = self._world.get_setting("name noise", lambda: rng.choice(scales))
        for operation in _NAME_OPERATIONS[kind].split():
            style_rate = (
                0.6 * self.level if operation == "describe" else 0.08 if self.level else 0.02
            )
            if operation in _STYLES and rng.random() < style_rate * scale**0.5:
                rates[operation] = rng.choice((0.5, 0.9, 1))
            elif rng.random() < 0.25 + 0.5 * self.level:
                rates[operation] = (
                    scale * self.level * _MAX_RATES.get(operation, 0.7) * rng.random()
                )
            elif self.level:  # a source that has errors has a few of every kind
                rates[operation] = 0.02 * scale**0.5 * rng.random()
        return rates

    def _apply_operation(self, operation: str, thing: Thing, name: list[str]) -> list[str]:
        rng, words = self._rng, self._world.words
        index = rng.randrange(len(name))
        is_word = name[index].isalpha()
        match operation:
            case "typo" if is_word:
                name[index] = add_typo(name[index], rng)
            case "initials":
                return [f"{word[0]}." for word in name[:-1]] + name[-1:]
            case "drop_middle":
                return [name[0], name[-1]]
            case "nickname":
                name[0] = (
                    name[0][: rng.randint(3, 5)]
                    if rng.random() < 0.6
                    else words.get_synonym(name[0])
                )
            case "reorder":
                return [name[-1] + ",", *name[:-1]]
            case "drop" if len(name) > 1:
                # A number or a code is seldom lost, because it identifies the thing.
                rate = rng.uniform(0.1, 0.5)
                return [w for w in name if rng.random() > (rate if w.isalpha() else rate / 4)]
            case "truncate" if len(name) > 3:
                return name[: rng.randrange(3, len(name))]
            case "fill":
                for _ in range(rng.choice((1, 1, 2, 4)) if len(name) > 2 else 1):
                    pool = (
                        "common"
                        if rng.random() < 0.15 + 0.3 * self.level
                        else self._world.get_setting(
                            f"filler pool {self._key}",
                            lambda: rng.choice(("fillers", "fillers", f"fillers {self._key}")),
                        )
                    )
                    word = words.draw(pool, None if pool == "common" else 25)
                    if self.level > 0.5 and rng.random() < 0.1:
                        word = str(rng.randrange(10 ** rng.randint(1, 6)))
                    name.insert(rng.choice((0, index, len(name), len(name))), word)
            case "subtitle" if len(name) > 2:
                pool, size = rng.choice((("common", None), (f"subtitles {self._key}", 10)))
                return name + [words.draw(pool, size) for _ in range(rng.choice((1, 1, 2, 4)))]
            case "describe":  # each shop lists other features in its titles
                features = next((v for a, v in thing.values.items() if a.key == "feature"), [])
                count = min(len(features), rng.randint(1, 1 + int(6 * self.level)))
                for feature in rng.sample(features, count):
                    index = rng.choice((1, len(name), len(name)))
                    name[index:index] = feature
            case "sku":
                code = rng.choice(
                    (f"{rng.randrange(10**5)}", f"{rng.randrange(9999)}B{rng.randrange(999)}")
                )
                name.insert(rng.choice((0, 1, len(name))), code)
            case "inflect" if is_word and len(name[index]) > 4:
                name[index] = name[index][: -rng.randint(1, 2)] + rng.choice(
                    ("al", "ic", "ar", "ing", "ion", "a")
                )
            case "article":
                return rng.choice((["the", *name], [*name, "the"]))
            case "invert" if len(name) > 1:
                return [name[-1], *rng.choice((["of"], ["of", "the"])), *name[:-1]]
            case "context":
                parent = thing.parents[0].name if thing.parents else name
                word = rng.choice((rng.choice(parent), words.draw("heads", 8)))
                return name if word in name else rng.choice(([word, *name], [*name, word]))
            case "drop_head" if len(name) > 1 and name[-1].isalpha() and not is_opposite(name[-1]):
                return name[:-1]
            case "constant":
                size = self._world.get_setting("constants", lambda: rng.choice((1, 1, 3)))
                name.insert(
                    len(name) - name[-1].isdigit(),
                    words.draw(f"{thing.template.key} {self._key}", size),
                )
            case "qualifier" | "append":
                extra = self._draw_own_value(thing)
                return [*name, f"({' '.join(extra)})"] if operation == "qualifier" else name + extra
            case "acronym" if len(name) > 2:
                return ["".join(word[0] for word in name if word not in FUNCTION_WORDS).upper()]
            case "abbreviate" if is_word and len(name) > 1 and len(name[index]) > 5:
                name[index] = rng.choice(
                    (name[index][:4], name[index][0] + re.sub("[aeiou]", "", name[index][1:])[:3])
                )
            case "synonym" if is_word and (not is_opposite(name[index]) or rng.random() < 0.2):
                name[index] = words.get_synonym(name[index])
            case "respell" if is_word:
                name[index] = rng.choice(
                    (name[index] + "s", re.sub("e", "ae", name[index], count=1))
                )
            case "merge" if index + 1 < len(name):
                name[index : index + 2] = [name[index] + name[index + 1]]
            case "recode":
                return [
                    w.replace("-", "") + rng.choice(("", "", "", "B")) if "-" in w else w
                    for w in name
                ]
            case "numerals":
                return [_ROMAN_NUMERALS[int(w)] if len(w) == 1 and w.isdigit() else w for w in name]
            case "rename":
                other = thing.template.draw_name(self._world, thing)
                return [*name[:-1], other[-1]] if rng.random() < 0.5 else other
        return name

    def _draw_own_value(self, thing: Thing) -> list[str]:
        """Return the words of one attribute, always the same for a template, or a class word."""
        kinds = (Kind.CATEGORY, Kind.TEXT, Kind.YEAR, Kind.REFERENCE)
        attributes = [a for a in thing.template.attributes if a.kind in kinds]
        key = f"appended {thing.template.key} {self._key}"
        attribute = self._world.get_setting(key, lambda: self._rng.choice([*attributes, None]))
        if not thing.values.get(attribute):
            return [self._world.words.draw(key, 6)]
        value = thing.values[attribute][0]
        return (
            value.name
            if isinstance(value, Thing)
            else value
            if isinstance(value, list)
            else [str(value)]
        )

    def distort_values(self, thing: Thing, attribute: Attribute) -> list[Any]:
        if attribute not in self._value_rates:
            self._value_rates[attribute] = self._draw_value_rates(attribute)
        change_rate, error_rate, size = self._value_rates[attribute]
        values = thing.values[attribute]
        if self._rng.random() < change_rate:
            values = self._world.draw_values(attribute, thing)
        return [
            self._distort_value(thing, attribute, value, size)
            if self._rng.random() < error_rate
            else value
            for value in values
        ]

    def _draw_value_rates(self, attribute: Attribute) -> tuple[float, float, float]:
        """Return the rates of outright changes and of small errors, and the size of those."""
        rng, level = self._rng, self.level
        change_rate = level * rng.random() * 0.03 * (rng.random() < 0.4)
        error_rate = level * rng.random() * 0.4 * (rng.random() < 0.7)
        if attribute.is_volatile and rng.random() < 0.15 + 0.5 * level:
            change_rate = rng.random() * (0.1 + 0.25 * level)
        if attribute.kind == Kind.PROSE and rng.random() < 0.15 + 0.6 * level:
            change_rate = rng.choice((0.3, 0.7, 1))
        is_measured = attribute.kind == Kind.POINT or (
            attribute.kind == Kind.NUMBER and attribute.is_volatile
        )
        if is_measured and rng.random() < 0.3 + 0.6 * level:
            error_rate = rng.choice((0.5, 1, 1))
        return change_rate, error_rate, 10 ** rng.uniform(-2.3, -1.2 + 0.8 * level)

    def _distort_value(self, thing: Thing, attribute: Attribute, value: Any, size: float) -> Any:
        rng = self._rng
        match attribute.kind:
            case Kind.NUMBER:
                changed = value * math.exp(size * rng.gauss(0, 1) * rng.choice((1, 1, 1, 3)))
                return round(changed, 0 if value == int(value) else 2)
            case Kind.POINT:
                scale = size**2 * rng.choice((1, 1, 1, 1, 1, 1, 8))
                return value[0] + rng.gauss(0, scale), value[1] + rng.gauss(0, scale)
            case Kind.YEAR:
                return value + rng.choice((-1, -1, 1, 1, 1, 2))
            case Kind.DATE:
                year, month, day = value.year, value.month, min(value.day, 28)
                return datetime.date(
                    *rng.choice(
                        (
                            (year, month, rng.randint(1, 28)),
                            (year, rng.randint(1, 12), day),
                            (year + rng.choice((-1, 1, 1, 3, 10)), month, day),
                            (year, 1, 1),
                            (year, min(day, 12), month),
                        )
                    )
                )
            case Kind.IDENTIFIER:
                return add_typo(value, rng)
            case Kind.REFERENCE:
                return value
            case Kind.PROSE:
                return value[: rng.randint(len(value) // 3, len(value))]
        operations = (
            ("typo", "initials", "drop_middle")
            if attribute.kind == Kind.PERSON
            else ("typo", "abbreviate", "drop", "fill")
        )
        return self._apply_operation(rng.choice(operations), thing, list(value)) or value
