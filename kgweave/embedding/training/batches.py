"""Split an epoch into equally sized groups of one relation, each scored by matrix products."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from kgweave.embedding.settings import Settings
from kgweave.embedding.training.entailments import (
    join_equivalent_relations,
)
from kgweave.embedding.training.triple_index import TripleIndex
from kgweave.utils.arrays import BoolArray, FloatArray, IntArray

NO_SUBRELATION = -1
"""The subrelation ID of a triple that has none assigned, and takes the one that scores best."""


class Batch(NamedTuple):
    """Groups of triples with their negatives. Each triple is a query entity and a target.

    Unless stated otherwise, a tensor has shape (groups, group_size).
    """

    relations: Tensor
    """Shape (groups,)."""
    predict_tail: Tensor
    """Shape (groups,): whether the targets are the tails."""
    query_entities: Tensor
    targets: Tensor
    subrelation_ids: Tensor
    weights: Tensor
    """The weight of each triple in the loss. It is zero for padding."""
    group_negatives: Tensor
    """One per triple for the margin loss, and else shape (groups, negatives_per_group)."""
    shard_negatives: Tensor
    """The negatives that all groups share, shape (negatives_per_shard,) or (0,)."""
    is_false_negative: Tensor
    """Shape (groups, group_size, negatives per triple), with the shard negatives last."""
    seed: int = 0
    """The seed for dropout."""

    def to_device(self, device: str) -> "Batch":
        *tensors, seed = self
        return Batch._make([*(tensor.to(device) for tensor in tensors), seed])


ShardBuilder = Callable[[], Batch]
"""Builds one shard of a batch. It is called in the thread that processes the shard."""


class _Groups(NamedTuple):
    """The groups of one epoch. Each array but `triple_indices` has shape (groups,)."""

    triple_indices: IntArray
    """Shape (groups, group_size), with -1 for padding."""
    relations: IntArray
    predict_tail: BoolArray
    """Refers to the triples as they are stated, even if `is_inverse`."""
    is_inverse: BoolArray
    is_restated: BoolArray
    """Whether the relation is an equivalent or an inverse of the stated one."""
    seeds: IntArray


class BatchSampler:
    """Samples the batches of each epoch. Its length is the number of batches per epoch.

    Attributes:
        subrelation_ids: The subrelation of each triple, starting with those of `graph.triples`.
            All are `NO_SUBRELATION` until the warm-up assigns them.
    """

    def __init__(
        self, index: TripleIndex, settings: Settings, *, use_shard_negatives: bool
    ) -> None:
        """With `use_shard_negatives`, a shard has `settings.negatives_per_shard` negatives for all
        its groups. The margin loss never has any.
        """
        self.index, self._settings = index, settings
        has_shard_negatives = use_shard_negatives and settings.loss == "softmax"
        self._negatives_per_shard = settings.negatives_per_shard if has_shard_negatives else 0
        self.subrelation_ids = np.full(len(index.triples), NO_SUBRELATION, dtype=np.int8)
        group_count = len(self._sample_groups(np.random.default_rng(0)).triple_indices)
        self._batch_count = -(-group_count // settings.groups_per_batch)

    def __len__(self) -> int:
        return self._batch_count

    def sample_epoch(self, rng: np.random.Generator) -> Iterator[list[ShardBuilder]]:
        """Yield the shards of each batch of one epoch."""
        groups = self._sample_groups(rng)
        order = rng.permutation(len(groups.triple_indices))
        for batch_indices in np.array_split(order, max(len(self), 1)):
            shards = np.array_split(batch_indices, self._settings.shard_count)
            yield [partial(self._build_shard, groups, shard) for shard in shards if len(shard)]

    def _sample_groups(self, rng: np.random.Generator) -> _Groups:
        """Shuffle each bucket into padded groups, and repeat each for its equivalent relations."""
        group_size = self._settings.group_size
        # Sampling the entailed types with probability w is equivalent to weighting each by w.
        is_sampled = rng.random(len(self.index.triples)) < self._settings.equivalent_class_weight
        is_sampled[: self.index.stated_count] = True
        shuffled = rng.permutation(np.flatnonzero(is_sampled))
        bucket_ids = self.index.bucket_ids[shuffled]
        bucket_sizes = np.bincount(bucket_ids)
        padding = -bucket_sizes % group_size
        positions = np.arange(len(shuffled)) + np.repeat(np.cumsum(padding) - padding, bucket_sizes)
        padded = np.full(len(shuffled) + padding.sum(), -1)
        padded[positions] = shuffled[np.argsort(bucket_ids, kind="stable")]
        triple_indices = padded.reshape(-1, group_size)

        relations = self.index.triples[triple_indices[:, 0], 1].astype(np.int64)
        if self._settings.loss == "margin":
            predict_tail = self.index.negative_generator.sample_sides(relations, rng)
        else:  # false negatives are masked, so neither side needs to be preferred
            predict_tail = rng.random(len(relations)) < 0.5
        restated_groups, other_relations, is_inverse = join_equivalent_relations(
            relations, self.index.equivalent_relations
        )
        source_groups = np.concatenate([np.arange(len(relations)), restated_groups])
        return _Groups(
            triple_indices=triple_indices[source_groups],
            relations=np.concatenate([relations, other_relations]),
            predict_tail=predict_tail[source_groups],
            is_inverse=np.pad(is_inverse.astype(bool), (len(relations), 0)),
            is_restated=np.arange(len(source_groups)) >= len(relations),
            seeds=rng.integers(2**63, size=len(source_groups)),
        )

    def _build_shard(self, epoch_groups: _Groups, group_indices: IntArray) -> Batch:
        settings = self._settings
        groups = _Groups._make(array[group_indices] for array in epoch_groups)
        rng = np.random.default_rng(groups.seeds[0])
        axiom_weights = np.where(
            groups.is_inverse, settings.inverse_weight, settings.equivalent_property_weight
        )
        group_weights = np.where(groups.is_restated, axiom_weights, 1).astype(np.float32)
        is_triple = groups.triple_indices >= 0
        weights = is_triple * group_weights[:, None]
        first_triples = groups.triple_indices[:, :1]
        triple_indices = np.where(is_triple, groups.triple_indices, first_triples)

        sides = groups.predict_tail.astype(np.int64)[:, None]
        query_indices = triple_indices + sides * len(self.index.triples)
        queries = self.index.queries.take(query_indices, axis=0).astype(np.int64)
        query_entities, targets = queries[:, :, 0].copy(), queries[:, :, 1].copy()

        group_negatives = self._sample_group_negatives(first_triples, sides, targets, weights, rng)
        shard_negatives = np.sort(
            rng.integers(self.index.entity_count, size=self._negatives_per_shard)
        )
        is_false_negative = self.index.known_triples.mark_true_candidates(
            queries[:, :, 2:].reshape(-1, 2),
            group_negatives.reshape(-1, 1) if settings.loss == "margin" else group_negatives,
            shard_negatives[None],
        )
        subrelation_ids = np.where(
            groups.is_restated[:, None], NO_SUBRELATION, self.subrelation_ids.take(triple_indices)
        )
        return Batch(
            relations=torch.from_numpy(groups.relations),
            predict_tail=torch.from_numpy(groups.predict_tail ^ groups.is_inverse),
            query_entities=torch.from_numpy(query_entities),
            targets=torch.from_numpy(targets),
            subrelation_ids=torch.from_numpy(subrelation_ids),
            weights=torch.from_numpy(weights),
            group_negatives=torch.from_numpy(group_negatives),
            shard_negatives=torch.from_numpy(shard_negatives),
            is_false_negative=torch.from_numpy(is_false_negative.reshape(*targets.shape, -1)),
            seed=int(groups.seeds[0]),
        )

    def _sample_group_negatives(
        self,
        first_triples: IntArray,
        sides: IntArray,
        targets: IntArray,
        weights: FloatArray,
        rng: np.random.Generator,
    ) -> IntArray:
        """Return `Batch.group_negatives`. `first_triples` and `sides` have shape (groups, 1)."""
        settings, generator = self._settings, self.index.negative_generator
        constraints = self.index.constraints[first_triples, sides]
        is_pairwise = settings.loss == "margin"
        negative_count = settings.group_size if is_pairwise else settings.negatives_per_group
        negatives = generator.sample_entities(
            np.repeat(constraints, negative_count, axis=1), settings.axiom_negative_fraction, rng
        )
        if is_pairwise:
            return negatives
        # A model ranks the other targets of a relation high, so refuted ones are hard negatives.
        in_batch_negatives = targets[:, : int(negative_count * settings.in_batch_negative_fraction)]
        columns = slice(in_batch_negatives.shape[1])
        is_refuted = generator.mark_refuted_targets(
            in_batch_negatives,
            relations=self.index.triples[first_triples, 1],
            sides=sides,
            constraints=constraints,
        )
        is_refuted &= weights[:, columns] > 0
        np.copyto(negatives[:, columns], in_batch_negatives, where=is_refuted)
        negatives.sort()  # so that their vectors are read in memory order
        return negatives
