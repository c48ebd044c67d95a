"""The relation-grouped training loop."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from kgweave.embedding.models.grouped_models import GroupedModel, TransE, TransR, TransROWLR
from kgweave.embedding.models.interactions import DistanceInteraction
from kgweave.embedding.settings import Settings
from kgweave.embedding.training.batches import BatchSampler, ShardBuilder
from kgweave.embedding.training.entailments import find_equivalent_relations, find_subclass_pairs
from kgweave.embedding.training.losses import (
    compute_batch_loss,
    compute_subclass_loss,
    compute_tying_loss,
)
from kgweave.embedding.training.optimizers import OPTIMIZERS, OptimizerState
from kgweave.embedding.training.triple_index import TripleIndex
from kgweave.errors import TrainingError
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.runtime.parallel import run_parallel
from kgweave.utils.arrays import IntArray, as_int_matrix

_MIN_SUBCLASS_PAIRS_PER_STEP = 256
"""Fewer pairs would take no less time."""
_MAX_SUBCLASS_PAIRS_PER_STEP = 8192
_SUBCLASS_PAIRS_PER_CLASS = 8
"""An epoch has enough steps for this many. A deep hierarchy entails quadratically many pairs."""

_LossTerm = Callable[[], Tensor]
_StepData = tuple[IntArray, list[ShardBuilder]]
"""The subclass pairs and the shards of one step."""


class Trainer:
    """Trains one model on one graph.

    To add a loss of its own, a caller runs `create_gradient_tasks` inside `optimizer.step`.
    """

    def __init__(
        self,
        model: GroupedModel,
        graph: KnowledgeGraph,
        settings: Settings,
        rng: np.random.Generator,
        *,
        is_pretrained: bool = False,
        optimizer_state: OptimizerState | None = None,
        triple_index: TripleIndex | None = None,
    ) -> None:
        """Prepare the batches and the optimizer for a model on the CPU.

        Args:
            model: The model to train.
            graph: The triples and the axioms.
            settings: The hyperparameters.
            rng: The generator for shuffling and negative sampling.
            is_pretrained: Whether `model` is being fine-tuned.
            optimizer_state: The `state` of a torch optimizer, to be used instead of a new one.
            triple_index: That of a trainer on the same triples, to be used instead of a new one.
        """
        self.model, self.graph, self.settings, self.rng = model, graph, settings, rng
        has_warm_up = isinstance(model, TransR) and settings.warm_up_epochs > 0
        self.optimizer = OPTIMIZERS[settings.optimizer](
            model, settings, is_pretrained=is_pretrained or has_warm_up, state=optimizer_state
        )
        self._ties_parameters = settings.uses_axiom_terms and isinstance(model, TransROWLR)
        equivalents = find_equivalent_relations(graph)
        if isinstance(model, TransE | TransR) and not model.use_inverse_triples:
            # Only the zero translation is symmetric, and training towards it lowers the accuracy.
            equivalents = equivalents[equivalents[:, 0] != equivalents[:, 1]]
        self._equivalent_relations = equivalents
        adds_entailed_triples = settings.uses_axiom_terms and not self._ties_parameters
        triple_index = triple_index or TripleIndex(
            graph,
            equivalents if adds_entailed_triples else None,
            use_axioms=settings.uses_axiom_negatives,
        )
        self.batch_sampler = BatchSampler(
            triple_index, settings, use_shard_negatives=not isinstance(model, TransR)
        )
        # Proximity can express a subclass relation only if the score is a distance.
        if settings.uses_axiom_terms and isinstance(model.interaction, DistanceInteraction):
            self._subclass_pairs = find_subclass_pairs(graph)
        else:
            self._subclass_pairs = as_int_matrix([], 2)
        self._device = "cpu"
        self._step_data: Iterator[_StepData] | None = None

    def move_to_device(self, device: str) -> None:
        """Move the model and the optimizer state. Batches are always built on the CPU."""
        if device != self._device:
            self._device = device
            self.model.to(device)
            self.optimizer.move_state(device)

    def reset_epoch(self) -> None:
        """Make the next step start a new epoch. A trainer can be pickled only in that state."""
        self._step_data = None

    @property
    def steps_per_epoch(self) -> int:
        """A large hierarchy with few other triples needs several passes over the batches."""
        batch_count = max(len(self.batch_sampler), 1)
        pair_count = min(
            len(self._subclass_pairs), _SUBCLASS_PAIRS_PER_CLASS * len(self.graph.classes)
        )
        return batch_count * max(-(-pair_count // (batch_count * _MAX_SUBCLASS_PAIRS_PER_STEP)), 1)

    def count_steps(self, epochs: int) -> int:
        """Return the steps in `epochs`: at least `min_steps`, or 0 if there is nothing to train."""
        if not (epochs and (len(self.batch_sampler) or len(self._subclass_pairs))):
            return 0
        return max(epochs * self.steps_per_epoch, self.settings.min_steps)

    def run_steps(self, step_count: int, start_step: int = 0) -> Iterator[int]:
        """Run the steps from `start_step` to `step_count`, with a linearly decaying learning rate.

        After each step, yield the number of completed steps.
        """
        initial_rate = self.settings.learning_rate
        total_decay = initial_rate * (1 - self.settings.final_learning_rate_factor)
        for step in range(start_step, step_count):
            self.optimizer.learning_rate = initial_rate - total_decay * step / step_count
            self.step()
            yield step + 1

    def step(self) -> float:
        """Train on the next batch, and return its loss.

        Raises:
            TrainingError: The loss is not finite.
        """
        with self.optimizer.step():
            loss = sum(run_parallel(*self.create_gradient_tasks()))
            if not np.isfinite(loss):
                raise create_divergence_error(self.settings)
        return loss

    def create_gradient_tasks(self) -> list[Callable[[], float]]:
        """Return tasks that compute the gradients of the next batch. Each returns its loss.

        They may run in any threads, and must run inside `optimizer.step`.
        """
        if self._step_data is None:
            self._step_data = _iterate_step_data(self.batch_sampler, self._subclass_pairs, self.rng)
        subclass_pairs, shards = next(self._step_data)
        terms: list[_LossTerm] = [partial(self._compute_shard_loss, shard) for shard in shards]
        if self._ties_parameters:
            terms.insert(0, self._create_tying_term(subclass_pairs))
        elif len(subclass_pairs):
            terms.insert(0, self._create_subclass_term(subclass_pairs))
        return [partial(self._compute_gradients, index, term) for index, term in enumerate(terms)]

    def _compute_gradients(self, shard_index: int, compute_loss: _LossTerm) -> float:
        with self.optimizer.record_shard(shard_index):
            loss = compute_loss()
            loss.backward()
        return loss.item()

    def _compute_shard_loss(self, build_shard: ShardBuilder) -> Tensor:
        batch = build_shard()
        if self._device != "cpu":
            batch = batch.to_device(self._device)
        return compute_batch_loss(self.model, batch, self.settings)

    def _create_tying_term(self, subclass_pairs: IntArray) -> _LossTerm:
        sample = self.rng.permutation(self._equivalent_relations)[: self.settings.groups_per_batch]
        tensors = self._to_tensor(sample), self._to_tensor(subclass_pairs)
        return partial(compute_tying_loss, self.model, *tensors, self.settings)

    def _create_subclass_term(self, subclass_pairs: IntArray) -> _LossTerm:
        graph = self.graph
        negatives = self.rng.choice(graph.classes, len(subclass_pairs))
        is_valid = graph.superclasses[subclass_pairs[:, 0], negatives] == 0
        triplets = self._to_tensor(np.column_stack([subclass_pairs, negatives])[is_valid])
        return partial(
            compute_subclass_loss, self.model, graph.type_relation, triplets, self.settings
        )

    def _to_tensor(self, array: IntArray) -> Tensor:
        return torch.from_numpy(array).to(self._device)


def create_divergence_error(settings: Settings) -> TrainingError:
    """Return the error for a loss that has become NaN or infinite."""
    return TrainingError(
        f"the loss is not finite with optimizer={settings.optimizer} and "
        f"learning_rate={settings.learning_rate:g}; use a lower learning rate"
    )


def _iterate_step_data(
    batch_sampler: BatchSampler, subclass_pairs: IntArray, rng: np.random.Generator
) -> Iterator[_StepData]:
    """Yield the data of each step, endlessly. A pass over the batches has each subclass pair once,
    or a random sample if there are too many.

    As a method, this generator would form a reference cycle that delays freeing its trainer.
    """
    batch_count = max(len(batch_sampler), 1)
    chunk_size = max(-(-len(subclass_pairs) // batch_count), _MIN_SUBCLASS_PAIRS_PER_STEP)
    chunk_size = min(chunk_size, _MAX_SUBCLASS_PAIRS_PER_STEP)
    while True:
        if chunk_size < _MAX_SUBCLASS_PAIRS_PER_STEP:
            shuffled_pairs = rng.permutation(subclass_pairs)
        else:
            shuffled_pairs = rng.choice(subclass_pairs, chunk_size * batch_count)
        for step, shards in enumerate(batch_sampler.sample_epoch(rng)):
            yield shuffled_pairs[step * chunk_size : (step + 1) * chunk_size], shards
