"""Embed names with an optional sentence-transformers model."""

from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np

from kgweave.errors import SourceError, UsageError
from kgweave.runtime.progress import ProgressCallback, track_items
from kgweave.utils.arrays import FloatArray, IntArray, normalize_rows

_TEXTS_PER_CHUNK = 1024
_MAX_TEXT_LENGTH = 200
_CENTERING_PSEUDOCOUNT = 50
"""Shrinks the estimated mean of a graph with few names towards 0."""


class NameEmbeddings(NamedTuple):
    vectors: FloatArray
    """Shape (names, dim): unit rows, and a zero row for ""."""
    mean: FloatArray
    """Shape (dim,): what was subtracted from them."""


class SentenceEncoder:
    """A pretrained text model, whose embeddings are centered per graph."""

    def __init__(self, model: str) -> None:
        """Load `model`, which is a directory or the name of a model on Hugging Face.

        Raises:
            UsageError: sentence-transformers is not installed.
            SourceError: The model cannot be loaded.
        """
        try:
            from sentence_transformers import SentenceTransformer
            from transformers.utils.logging import disable_progress_bar
        except ImportError:
            raise UsageError(
                "a text model requires sentence-transformers: pip install 'kgweave[text]'"
            ) from None
        disable_progress_bar()
        try:
            self._model = SentenceTransformer(model, trust_remote_code=False)
        except Exception as error:  # the hub, its HTTP client and the loaders share no base class
            cause = str(error).strip().partition("\n")[0]
            raise SourceError(model, f"cannot load it as a text model: {cause}") from None

    def encode(
        self,
        names_by_graph: Sequence[Sequence[str]],
        on_progress: ProgressCallback,
        means: Sequence[FloatArray] | None = None,
    ) -> list[NameEmbeddings]:
        """`means` has for each graph the center that an earlier call returned for its source."""
        texts = sorted(
            {name for names in names_by_graph for name in names} | {""},
            key=lambda text: (len(text), text),
        )
        embedding_matrix = np.concatenate(
            [
                self._model.encode(
                    [text[:_MAX_TEXT_LENGTH] for text in texts[start : start + _TEXTS_PER_CHUNK]],
                    batch_size=128,
                    normalize_embeddings=True,
                    show_progress_bar=False,
                )
                for start, _ in track_items(range(0, len(texts), _TEXTS_PER_CHUNK), on_progress)
            ]
        )
        row_by_text = {text: row for row, text in enumerate(texts)}
        return [
            _center_rows(
                embedding_matrix, np.array([row_by_text[name] for name in names], int), mean
            )
            for names, mean in zip(names_by_graph, means or repeat(None), strict=False)
        ]


def _center_rows(
    embedding_matrix: FloatArray, rows: IntArray, mean: FloatArray | None
) -> NameEmbeddings:
    """Select `rows`, subtract their mean and normalize them. Row 0, which is "", becomes zero.

    The mean encodes what all names of a graph share, such as their language.
    """
    has_name = rows > 0
    vectors = embedding_matrix[rows].astype(np.float32) * has_name[:, None]
    if mean is None:
        mean = vectors.sum(axis=0) / (has_name.sum() + _CENTERING_PSEUDOCOUNT)
    vectors[has_name] -= mean
    return NameEmbeddings(normalize_rows(vectors), mean)
