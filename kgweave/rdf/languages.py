"""Compare language tags."""

from functools import cache
from zlib import crc32


@cache
def encode_language(tag: str) -> int:
    """Return 0 for no language, and else a positive int32 that depends on the primary subtag."""
    primary_subtag = tag.partition("-")[0].lower()
    return 0 if primary_subtag in ("", "und", "mul") else crc32(primary_subtag.encode()) >> 1 | 1


@cache
def rank_language(tag: str, preferred_tag: str) -> int:
    """Rank a label for display: the preferred tag, its language, none, English, any other."""
    if tag.lower() == preferred_tag.lower():
        return 0
    fallbacks = [encode_language(preferred_tag), 0, encode_language("en"), encode_language(tag)]
    return 1 + fallbacks.index(encode_language(tag))
