"""The words of one generated world: their frequencies, synonyms, translations and meanings.

The scorer never sees a word itself, only how words are distributed and spelled. So a made-up word
serves as well as a real one, and the tail of each distribution is made up.
"""

import random
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from itertools import accumulate
from zlib import crc32

import numpy as np
from anyascii import anyascii
from numpy.typing import NDArray

LOCALES = ("en_US", "en_US", "de_DE", "fr_FR", "es_ES", "it_IT")
OPPOSITES = (
    ("left", "right"),
    ("upper", "lower"),
    ("inner", "outer"),
    ("north", "south", "east", "west"),
    ("early", "middle", "late"),
    ("small", "medium", "large"),
    ("anterior", "posterior"),
    ("internal", "external"),
    ("active", "inactive"),
    ("major", "minor"),
    ("black", "white", "silver", "red", "blue"),
    ("A", "B", "C", "D"),
)
FUNCTION_WORDS = ("of", "the", "and", "for", "in", "on", "with", "a", "to")

_ONSETS = [*"bcdfghklmnprstvwz", "", "br", "ch", "cl", "gr", "pl", "sh", "st", "th", "tr"]
_VOWELS = [*"aaeeiioou", "ai", "ea", "ou", "y"]
_CODAS = ["", "", "", "", *"lmnnrrst", "nd", "ng", "nt", "st"]
_ENDINGS = ("", "e", "en", "ie", "isch", "o", "a", "ique", "al", "s", "um")
_MEANING_SIZE = 96


@cache
def list_locale_words(provider: str, locale: str, attribute: str) -> list[str]:
    """Return a word list of Faker's, without the items that have several words."""
    items = getattr(import_module(f"faker.providers.{provider}.{locale}").Provider, attribute)
    return sorted({item for item in items if item.isalpha() and len(item) > 2})


@cache
def group_homophones() -> dict[str, str]:
    """Return, by their transliteration, the CJK ideographs that share it with another."""
    groups: dict[str, str] = defaultdict(str)
    for ideograph in map(chr, range(0x4E00, 0x6000)):
        groups[anyascii(ideograph)] += ideograph
    return {spelling: group for spelling, group in groups.items() if spelling and len(group) > 1}


def is_opposite(word: str) -> bool:
    return any(word in group for group in OPPOSITES)


class ZipfSampler:
    def __init__(self, items: Sequence[str], exponent: float, rng: random.Random) -> None:
        self.items, self._rng = list(items), rng
        self._weights = list(accumulate((rank + 2) ** -exponent for rank in range(len(items))))

    def draw(self) -> str:
        return self._rng.choices(self.items, cum_weights=self._weights)[0]


class Words:
    def __init__(self, rng: random.Random, entity_count: int) -> None:
        self._rng, self._entity_count = rng, entity_count
        self.locale = rng.choice(LOCALES)
        self._samplers: dict[str, ZipfSampler] = {}
        self._variants: dict[tuple[str, str], str] = {}
        self._meanings: dict[str, tuple[str, float]] = {}
        """By lowercase word: the word that it derives from, and the cosine between them."""
        for group in OPPOSITES:
            self._meanings |= {word.lower(): (f"#{group[0]}", 0.8) for word in group}
        self._cognate_rates: dict[str, float] = {}

    def invent_word(self, syllable_count: int | None = None) -> str:
        rng = self._rng
        syllables = range(syllable_count or rng.choice((1, 2, 2, 2, 3, 3, 4)))
        word = "".join(
            rng.choice(_ONSETS) + rng.choice(_VOWELS) + rng.choice(_CODAS) for _ in syllables
        )
        return word if len(word) > 2 else self.invent_word(syllable_count)

    def draw(self, pool: str, size: int | None = None) -> str:
        """Draw from the named pool of `size` words. By default it grows with the world."""
        if pool not in self._samplers:
            rng = self._rng
            size = size or int(rng.choice((1, 2, 4, 8)) * self._entity_count**0.9) + 30
            known_words = self._list_known_words(pool)
            items = rng.sample(known_words, min(size, len(known_words)))
            items += [self.invent_word() for _ in range(size - len(items))]
            self._samplers[pool] = ZipfSampler(items, rng.uniform(0.3, 1.05), rng)
        return self._samplers[pool].draw()

    def _list_known_words(self, pool: str) -> list[str]:
        if pool in ("first_names_female", "first_names_male", "last_names"):
            return list_locale_words("person", self.locale, pool)
        return list_locale_words("lorem", "en_US", "word_list") if pool == "common" else []

    def draw_phrase(self, length: int, pool: str = "common") -> list[str]:
        """Return `length` content words, with function words between some of them."""
        words = [self.draw(pool)]
        for _ in range(length - 1):
            if length > 2 and self._rng.random() < 0.25:
                words.append(self._rng.choice(FUNCTION_WORDS))
            words.append(self.draw(pool))
        return words

    def get_synonym(self, word: str) -> str:
        return self._derive_word(word, "synonym", 0.25)

    def translate(self, words: Sequence[str], language: str) -> list[str]:
        """Numbers and codes stay. Each language has its own rate of cognates, and word order."""
        if language == "en":
            return list(words)
        rate = self._cognate_rates.setdefault(language, self._rng.uniform(0.1, 0.7))
        translated = [
            self._derive_word(w, language, rate) if w.isalpha() and len(w) > 1 else w for w in words
        ]
        if language == "de" and len(words) == 2 and crc32(words[0].encode()) % 3:
            compound = "".join(translated)
            self._meanings.setdefault(compound.lower(), (" ".join(words).lower(), 0.8))
            return [compound]
        return translated[::-1] if language in ("fr", "es") and len(words) == 2 else translated

    def _derive_word(self, word: str, key: str, cognate_rate: float) -> str:
        if (word, key) not in self._variants:
            rng, variant = self._rng, word
            if rng.random() >= cognate_rate or len(word) < 4:
                variant = self.invent_word()
            elif key == "synonym" or rng.random() < 0.75:
                variant = word[: len(word) - rng.randrange(min(3, len(word) - 3))] + rng.choice(
                    _ENDINGS
                )
                if rng.random() < 0.4:
                    variant = re.sub(rng.choice("aceiouy"), rng.choice("aeiko"), variant, count=1)
            self._variants[word, key] = variant
            if variant != word:
                self._meanings.setdefault(variant.lower(), (word.lower(), rng.uniform(0.5, 0.99)))
        return self._variants[word, key]

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Simulate a multilingual sentence encoder: a unit row for each text, and zeros for ""."""

        @cache
        def get_random_vector(key: str) -> NDArray[np.float64]:
            return np.random.default_rng(crc32(key.encode())).standard_normal(_MEANING_SIZE)

        @cache
        def encode_word(word: str) -> NDArray[np.float64]:
            if word not in self._meanings:
                return 0.75 * get_random_vector(word) + 0.65 * get_random_vector(f"#{word[:3]}")
            origin, cosine = self._meanings[word]
            parts = [
                get_random_vector(w) if w[0] == "#" else encode_base(w) for w in origin.split()
            ]
            return cosine * sum(parts) + (1 - cosine**2) ** 0.5 * get_random_vector(word)

        def encode_base(word: str) -> NDArray[np.float64]:
            is_opposite = self._meanings.get(word, " ")[0].startswith("#")
            if is_opposite:
                return encode_word(word)
            return 0.75 * get_random_vector(word) + 0.65 * get_random_vector(f"#{word[:3]}")

        vectors = np.zeros((len(texts), _MEANING_SIZE), np.float32)
        for row, text in enumerate(texts):
            if words := re.findall(r"\w+", text.lower().replace("_", " ")):
                vector = sum(map(encode_word, words)) / len(words) ** 0.5
                vector = vector + 0.25 * get_random_vector(text) + 0.4 * get_random_vector("#topic")
                vectors[row] = vector / np.linalg.norm(vector)
        return vectors
