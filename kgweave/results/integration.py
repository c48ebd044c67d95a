"""The result of `integrate`."""

import os
from contextlib import suppress
from typing import Any

import numpy as np

from kgweave.errors import UsageError
from kgweave.integration.artifact import IntegrationArtifact
from kgweave.results.base import PublicResult
from kgweave.serializers.summaries import (
    format_embedding_shape,
    list_diagnostics,
    list_resumed_steps,
)
from kgweave.storage.integration import write_integration
from kgweave.utils.arrays import FloatArray, as_float_matrix
from kgweave.utils.files import FilePath
from kgweave.utils.text import format_count
from kgweave.utils.validation import find_source_index


class Integration(IntegrationArtifact, PublicResult):
    """Several embedding spaces in a common one, with the mappings into it and back.

    A space is selected by its name, or by its position from 0.
    """

    def __repr__(self) -> str:
        return f"<Integration: {len(self.spaces)} spaces, {len(self.embeddings)} vectors>"

    def encode(self, vectors: Any, space: str | int) -> FloatArray:
        """Map one vector or IRI of `space`, or several, into the common space."""
        return self._map_argument(vectors, self._find_space(space, "space"), None)

    def translate(self, vectors: Any, source: str | int, target: str | int) -> FloatArray:
        """Map one vector or IRI of the space `source`, or several, into the space `target`."""
        indices = self._find_space(source, "source"), self._find_space(target, "target")
        return self._map_argument(vectors, *indices)

    def summary(self) -> str:
        """Return the lines that the command prints."""
        run, lines = self.run, []
        for space, anchored_count in zip(self.spaces, run.anchors, strict=True):
            dim = space.vectors.shape[1]
            line = f"Read {space.name}: {format_count(len(space.rows), 'vector')} of {dim} "
            line += f"dimensions, {anchored_count:,} with an anchor"
            if anchored_count < dim:
                line += "; with fewer anchors than dimensions, expect a poor fit"
            lines.append(line)
        lines += list_diagnostics(run) + list_resumed_steps(run)
        for name, (count, key) in run.skipped_keys.items():
            vectors = format_count(count, "vector")
            lines.append(f"Left out {vectors} of {name} with no IRI, such as {key!r}")
        if run.unused_anchors:
            left, right = run.unused_example
            lines.append(
                f"Ignored {format_count(run.unused_anchors, 'anchor')} whose ends are not in two "
                f"of the spaces, such as <{left}> and <{right}>"
            )
        method = f"{self.settings.method} ({run.settings['mode']})"
        return "\n".join([*lines, f"{format_embedding_shape(self.embeddings)}, by {method}"])

    def save(self, folder: FilePath) -> None:
        """Write the result directory atomically. It may replace only an earlier result."""
        write_integration(folder, self)

    def _find_space(self, selector: str | int, name: str) -> int:
        return find_source_index(
            selector,
            [space.name for space in self.spaces],
            name=name,
            first_position=0,
            is_alias=lambda index: self.run.sources[index].path == os.path.realpath(str(selector)),
        )

    def _map_argument(self, argument: Any, source: int, target: int | None) -> FloatArray:
        """Return shape (dim,) for one IRI or vector, and (n, dim) for several."""
        space, items = self.spaces[source], [argument] if isinstance(argument, str) else argument
        if isinstance(items, list | tuple) and items and isinstance(items[0], str):
            rows = [space.rows[self.names.resolve_iri(i, space.rows, "entity")] for i in items]
            mapped = self.map_vectors(space.vectors[rows], source, target, space.latent[rows])
            return mapped[0] if isinstance(argument, str) else mapped
        if space.is_retrained:
            raise UsageError(
                f"{space.name} was retrained, so its earlier vectors no longer fit; give IRIs"
            )
        with suppress(ValueError, TypeError):
            matrix = as_float_matrix(argument)
            if matrix.shape[1:] == space.vectors.shape[1:] and np.isfinite(matrix).all():
                mapped = self.map_vectors(matrix, source, target)
                return mapped[0] if np.ndim(argument) == 1 else mapped
        raise UsageError(
            f"vectors must be IRIs, or rows of {space.vectors.shape[1]} finite numbers for the "
            f"space {space.name}"
        )
