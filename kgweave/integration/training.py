"""Train a mapper on fixed spaces, or jointly with the embedding models of the spaces."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import cycle, islice
from typing import Any

import numpy as np
import torch
from torch.optim.adam import adam

from kgweave.errors import TrainingError
from kgweave.integration.anchors import Anchors
from kgweave.integration.mapper import SpaceBatch, SpaceMapper
from kgweave.integration.settings import IntegrationSettings
from kgweave.integration.training_space import TrainingSpace
from kgweave.runtime.parallel import run_parallel
from kgweave.runtime.progress import ProgressCallback, ignore_progress
from kgweave.utils.arrays import IntArray

_ADAM_OPTIONS: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "weight_decay": 0,
    "amsgrad": False,
    "maximize": False,
    "fused": True,
}
_ANCHOR_SHARD = -2
"""A shard index that neither `Trainer` nor its optimizer uses."""


def count_steps(anchors: Anchors, epochs: int, settings: IntegrationSettings) -> int:
    """Return the steps in `epochs` passes over the largest anchor set, or at least `min_steps`."""
    max_anchor_count = max(map(len, anchors.values()), default=0)
    return max(epochs * max_anchor_count // settings.batch_size, settings.min_steps)


def fit_mapper(
    mapper: SpaceMapper,
    spaces: Sequence[TrainingSpace],
    anchors: Anchors,
    settings: IntegrationSettings,
    rng: np.random.Generator,
    on_progress: ProgressCallback = ignore_progress,
    *,
    step_count: int | None = None,
    is_joint: bool = False,
    should_stop: Callable[[int, int], bool] = lambda step, step_count: False,
) -> None:
    """Minimize `L_I + λ Σ L_A` with Adam.

    Unless the mapper is pairwise, a step trains at most as many pairs as there are spaces, in
    round-robin order, so its cost is linear in the number of spaces.

    Args:
        mapper: The mapper to train in place.
        spaces: The input vectors of each space.
        anchors: The training pairs.
        settings: The hyperparameters.
        rng: The generator for the batches and the random vectors.
        on_progress: Receives the completed fraction of the steps.
        step_count: By default, that of `settings.joint_epochs` if `is_joint`, and else that of
            `settings.epochs`.
        is_joint: Whether to add the loss of each space that has a trainer, and update its model.
        should_stop: Is called after each step, with its number from 1 and `step_count`.

    Raises:
        TrainingError: The loss is not finite.
    """
    if step_count is None:
        epochs = settings.joint_epochs if is_joint else settings.epochs
        step_count = count_steps(anchors, epochs, settings)
    pair_batches = [
        (pair, _iterate_batches(rows, settings.batch_size, rng))
        for pair, rows in anchors.items()
        if len(rows)
    ]
    pairs_per_step = (
        len(pair_batches) if mapper.is_pairwise else min(len(pair_batches), len(spaces))
    )
    round_robin = cycle(pair_batches)
    optimizer = _Adam(mapper)
    mapper_rate = settings.joint_learning_rate if is_joint else settings.learning_rate
    trainers = [space.trainer for space in spaces if is_joint and space.trainer]
    model_rates = [trainer.optimizer.learning_rate for trainer in trainers]

    def compute_loss() -> torch.Tensor:
        sample_size, loss = settings.batch_size // 4, torch.zeros(())
        samples = [
            space.get_vectors(rng.integers(len(space), size=sample_size)) for space in spaces
        ]
        for pair, batches in islice(round_robin, pairs_per_step):
            left, right = (
                SpaceBatch(
                    index, spaces[index].get_vectors(rows, requires_grad=is_joint), samples[index]
                )
                for index, rows in zip(pair, next(batches), strict=True)
            )
            loss = loss + mapper.compute_anchor_loss(left, right, settings)
        for space_index, sample in enumerate(samples):
            loss = loss + mapper.compute_space_loss(space_index, sample, settings)
        return loss

    def run_mapper_step() -> float:
        with ExitStack() as stack:
            for trainer in trainers:
                stack.enter_context(trainer.optimizer.record_shard(_ANCHOR_SHARD))
            loss = compute_loss()
            # The losses of the models are sums over triples, so this becomes a sum over anchors.
            (loss * settings.integration_weight * settings.batch_size).backward()
        optimizer.step()
        return loss.item()

    for step in range(step_count):
        rate_factor = min(1, 2 * (1 - step / step_count))  # decays linearly in the second half
        optimizer.learning_rate = mapper_rate * rate_factor
        with ExitStack() as stack:
            tasks: list[Callable[[], float]] = [run_mapper_step]
            for index, (trainer, rate) in enumerate(zip(trainers, model_rates, strict=True)):
                trainer.optimizer.learning_rate = rate * rate_factor
                stack.enter_context(trainer.optimizer.step())
                if (step + index) % settings.steps_per_graph_batch == 0:
                    tasks += trainer.create_gradient_tasks()
            if not np.isfinite(sum(run_parallel(*tasks))):
                raise TrainingError(
                    f"the integration loss is not finite in step {step + 1} of {step_count}, "
                    f"with method={settings.method}"
                )
        on_progress((step + 1) / step_count)
        if should_stop(step + 1, step_count):
            break


class _Adam:
    """Adam, by torch's functional implementation.

    Constructing `torch.optim.Adam` imports torch's compiler, which was measured at 1.05 s.
    """

    def __init__(self, module: torch.nn.Module) -> None:
        self.learning_rate = 0.0
        # For each parameter: the first moment, the second moment and the step count.
        self._states = {
            parameter: (torch.zeros_like(parameter), torch.zeros_like(parameter), torch.zeros(()))
            for parameter in module.parameters()
        }

    @torch.no_grad()
    def step(self) -> None:
        """Update the parameters that have a gradient, and clear their gradients."""
        gradients = {p: p.grad for p in self._states if p.grad is not None}
        states = [self._states[parameter] for parameter in gradients]
        adam(
            params=list(gradients),
            grads=list(gradients.values()),
            exp_avgs=[state[0] for state in states],
            exp_avg_sqs=[state[1] for state in states],
            max_exp_avg_sqs=[],
            state_steps=[state[2] for state in states],
            lr=self.learning_rate,
            **_ADAM_OPTIONS,
        )
        for parameter in gradients:
            parameter.grad = None


def _iterate_batches(
    rows: IntArray, batch_size: int, rng: np.random.Generator
) -> Iterator[IntArray]:
    """Yield (2, k) batches of the (n, 2) anchor `rows` endlessly, shuffled in each epoch."""
    while True:
        for batch in np.array_split(rng.permutation(rows), -(-len(rows) // batch_size)):
            yield batch.T
