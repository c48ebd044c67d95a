"""Negative sampling from axioms, for any model in PyKEEN's sLCWA training loop."""

from typing import Any

import numpy as np
import torch
from pykeen.sampling import NegativeSampler
from torch import Tensor

from kgweave.embedding.settings import Settings
from kgweave.embedding.training.negative_sampling import NegativeGenerator
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.utils.arrays import BoolArray, IntArray


def create_rng_from_torch() -> np.random.Generator:
    """Return a generator that is seeded from torch's global one, which PyKEEN seeds."""
    return np.random.default_rng(int(torch.randint(2**62, ())))


class AxiomNegativeSampler(NegativeSampler):
    """Corrupts triples, where possible into triples that the ontology refutes.

    Args:
        knowledge: The result of `kgweave.pykeen.knowledge`.
        axiom_share: The fraction of negatives that is drawn to violate an axiom. The others are
            uniform.
    """

    def __init__(
        self,
        *,
        knowledge: KnowledgeGraph,
        axiom_share: float = Settings.axiom_negative_fraction,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._generator = NegativeGenerator(knowledge, use_axioms=True)
        self._axiom_fraction = axiom_share
        self._has_inverse_triples = self.num_relations > len(knowledge.relations)

    def corrupt_batch(self, positive_batch: Tensor) -> Tensor:
        """Return (..., num_negs_per_pos, 3) negatives for the (..., 3) `positive_batch`."""
        rng, generator = create_rng_from_torch(), self._generator
        triples = np.repeat(_flatten_batch(positive_batch), self.num_negs_per_pos, axis=0)
        stated_triples, is_inverse = self._undo_inversion(triples)
        corrupt_tail = generator.sample_sides(stated_triples[:, 1], rng)
        rows = np.arange(len(triples))
        constraints = generator.get_constraints(stated_triples)[rows, corrupt_tail.astype(int)]
        replacements = generator.sample_entities(constraints, self._axiom_fraction, rng)
        triples[rows, 2 * (corrupt_tail ^ is_inverse)] = replacements
        shape = *positive_batch.shape[:-1], self.num_negs_per_pos, 3
        return torch.from_numpy(triples).view(shape).to(positive_batch.device)

    def standing(self, positive_batch: Tensor, negative_batch: Tensor) -> Tensor:
        """Return the `Standing` of each negative, shape (..., k).

        `positive_batch` has shape (..., 3), and `negative_batch` (..., k, 3).
        """
        repeated_positives = positive_batch[..., None, :].expand_as(negative_batch)
        positives, _ = self._undo_inversion(_flatten_batch(repeated_positives))
        negatives, _ = self._undo_inversion(_flatten_batch(negative_batch))
        rows, sides = np.arange(len(positives)), (positives[:, 2] != negatives[:, 2]).astype(int)
        constraints = self._generator.get_constraints(positives)[rows, sides]
        standings = self._generator.get_standings(constraints, negatives[rows, 2 * sides])
        return torch.from_numpy(standings).view(negative_batch.shape[:-1])

    def _undo_inversion(self, triples: IntArray) -> tuple[IntArray, BoolArray]:
        """Return the triples as the graph states them, and the mask of PyKEEN's inverse triples."""
        if not self._has_inverse_triples:
            return triples, np.zeros(len(triples), dtype=bool)
        is_inverse = triples[:, 1] % 2 == 1
        return np.where(is_inverse[:, None], triples[:, ::-1], triples) // [1, 2, 1], is_inverse


def _flatten_batch(batch: Tensor) -> IntArray:
    return batch.reshape(-1, 3).cpu().numpy()
