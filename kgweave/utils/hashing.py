"""Hashes that are the same in every process, for use as keys."""

import hashlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from kgweave.utils.arrays import IntArray, split_into_blocks
from kgweave.utils.packed_strings import PackedStrings

_MULTIPLIER = np.int64(0x2545F4914F6CDD1D)


def compute_sha256(text: str) -> str:
    """Return the digest in hexadecimal."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def hash_texts(texts: Iterable[str]) -> IntArray:
    """Return a hash of each text, and 0 for ""."""
    encoded = texts.iterate_bytes() if isinstance(texts, PackedStrings) else map(str.encode, texts)
    digests = np.fromiter(map(xxh3_64_intdigest, encoded), np.uint64)
    digests[digests == xxh3_64_intdigest(b"")] = 0
    return digests.byteswap(inplace=True).view(np.int64)


def combine_hashes(first: IntArray, second: IntArray | int) -> IntArray:
    """Return a hash of each two items, which depends on their order."""
    mixed = (first * _MULTIPLIER + second) * _MULTIPLIER
    return (mixed ^ (mixed >> 29)) * _MULTIPLIER


def hash_segments(characters: NDArray[np.uint8], offsets: IntArray) -> IntArray:
    """Return a hash of each `characters[offsets[k] : offsets[k + 1]]`, none of which is empty."""
    hashes = np.empty(len(offsets) - 1, np.int64)
    for block in split_into_blocks(len(hashes)):
        bounds = offsets[block.start : block.stop + 1]
        codes, bounds = characters[bounds[0] : bounds[-1]].astype(np.int64), bounds - bounds[0]
        positions = np.arange(len(codes)) - np.repeat(bounds[:-1], np.diff(bounds))
        hashes[block] = np.add.reduceat(combine_hashes(positions << 8, codes), bounds[:-1])
    return hashes
