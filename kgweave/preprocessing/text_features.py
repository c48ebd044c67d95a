"""Convert normalized texts to sparse vectors, whose columns are the same for every graph."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kgweave.records.statistics import Statistics
from kgweave.utils.arrays import BoolArray, IntArray
from kgweave.utils.hashing import hash_segments
from kgweave.utils.packed_strings import PackedStrings
from kgweave.utils.sparse import (
    SparseMatrix,
    build_count_matrix,
    normalize_sparse_rows,
    replace_data,
)
from kgweave.utils.string_columns import join_columns

_ALPHABET = b" abcdefghijklmnopqrstuvwxyz0123456789"
_CHARACTER_CODES = np.zeros(256, dtype=np.int32)
_CHARACTER_CODES[list(_ALPHABET)] = np.arange(len(_ALPHABET))
TRIGRAM_COUNT = len(_ALPHABET) ** 3
_CODE_BUCKET_COUNT = 100_003


def count_trigrams(texts: Sequence[str]) -> SparseMatrix:
    """Count the trigrams of each space-padded word, shape (len(texts), TRIGRAM_COUNT)."""
    padded = join_columns(" ", PackedStrings.from_strings(texts), " ")
    codes = _CHARACTER_CODES[padded.data]
    trigram_ids = (codes[:-2] * len(_ALPHABET) + codes[1:-1]) * len(_ALPHABET) + codes[2:]
    centers = np.flatnonzero(codes[1:-1] != 0)
    offsets = centers.searchsorted(padded.offsets - 1).astype(np.int32)
    matrix = SparseMatrix(
        (np.ones(len(centers), np.float32), trigram_ids[centers], offsets),
        shape=(len(texts), TRIGRAM_COUNT),
    )
    matrix.sum_duplicates()
    return matrix


class Words(NamedTuple):
    """The runs of letters or of digits in some normalized texts."""

    texts: PackedStrings
    positions: IntArray
    """Where each starts in the bytes of those texts."""
    is_attached: BoolArray
    """Whether it follows another run without a space."""


def split_words(texts: PackedStrings) -> Words:
    classes = (texts.data >= ord("0")).view(np.int8) + (texts.data >= ord("a"))
    previous = np.roll(classes, 1)
    previous[texts.offsets[:-1][texts.lengths > 0]] = 0
    is_start, is_character = (classes != previous) & (classes > 0), classes > 0
    positions = np.flatnonzero(is_start)
    offsets = np.flatnonzero(np.append(is_start[is_character], True))
    return Words(
        PackedStrings(texts.data[is_character], offsets), positions, previous[positions] > 0
    )


def hash_words(texts: PackedStrings) -> tuple[IntArray, IntArray]:
    """Return where the `Words` of each text start, and a hash of each word."""
    words, positions, _ = split_words(texts)
    return positions.searchsorted(texts.offsets), hash_segments(words.data, words.offsets)


def compute_tf_idf(
    count_matrices: Sequence[SparseMatrix],
    statistics: Statistics,
    column_keys: IntArray | None = None,
) -> list[SparseMatrix]:
    """Return the unit-length TF-IDF rows of each matrix, with one IDF over all the matrices.

    Without `column_keys`, a column means the same in every run.
    """
    document_count = statistics.keep_value(
        "documents", lambda: sum(int(np.count_nonzero(np.diff(m.indptr))) for m in count_matrices)
    )
    width = count_matrices[0].shape[1]
    if sum(matrix.nnz for matrix in count_matrices) < width / 10:
        indices = np.concatenate([matrix.indices for matrix in count_matrices]).astype(np.int64)
        columns, frequencies = np.unique(indices, return_counts=True)
    else:
        counts = sum(np.bincount(matrix.indices, minlength=width) for matrix in count_matrices)
        frequencies = np.asarray(counts)[columns := np.flatnonzero(counts)]
    keys = columns if column_keys is None else column_keys[columns]
    frequencies = statistics.keep_counts("frequencies", keys, frequencies, minimum=2)
    idf = np.empty(width, np.float32)
    idf[columns] = np.log1p(max(document_count, 1) / frequencies)

    def apply_weights(matrix: SparseMatrix) -> SparseMatrix:
        matrix.sort_indices()
        return replace_data(matrix, np.log2(1 + matrix.data) * idf[matrix.indices])

    return [normalize_sparse_rows(apply_weights(matrix)) for matrix in count_matrices]


def count_code_grams(texts: Sequence[str]) -> SparseMatrix:
    """Count the 4-grams with both a letter and a digit, regardless of spaces, by feature hashing.

    They find a model number such as "KX-TG9333" however it is split.
    """
    squashed = [text.replace(" ", "") for text in texts]
    characters = np.frombuffer(f"{' '.join(squashed)}    ".encode("ascii"), dtype=np.uint8)
    starts = np.flatnonzero(
        np.convolve((characters > 47) & (characters < 58), np.ones(4, "i1"), "valid") % 4
    )
    grams = _CHARACTER_CODES[characters[starts[:, None] + np.arange(4)]]
    is_within_text = grams.all(axis=1)
    ends = np.cumsum([len(text) + 1 for text in squashed])
    text_ids = np.searchsorted(ends, starts[is_within_text], "right")
    buckets = grams[is_within_text] @ len(_ALPHABET) ** np.arange(4) % _CODE_BUCKET_COUNT
    return build_count_matrix(text_ids, buckets, (len(texts), _CODE_BUCKET_COUNT))
