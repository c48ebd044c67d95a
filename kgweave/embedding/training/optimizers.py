"""Sparse optimizers, which update only the embedding rows that a batch used."""

import threading
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, MutableMapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from pykeen.nn import Embedding
from torch import Tensor, nn

from kgweave.embedding.models.representations import clamp_to_unit_ball, get_torch_embedding
from kgweave.embedding.settings import Settings
from kgweave.runtime.jit import compile_kernel
from kgweave.runtime.parallel import parallel_map
from kgweave.utils.arrays import FloatArray, IntArray

_PARTITION_COUNT = 2
"""The number of disjoint sets of rows that are updated in parallel."""
_DEFAULT_SHARD = -1
"""The shard of the lookups that the thread of `step` makes outside of `record_shard`."""

OptimizerState = MutableMapping[Tensor, dict[str, Any]]
"""The state of each parameter, as in a torch optimizer. PyKEEN's checkpoints store its keys."""


class SparseRows(NamedTuple):
    """One vector for each of n rows of an embedding. Row IDs may repeat."""

    ids: IntArray
    vectors: Tensor
    """Shape (n, dim), on the device of the model."""
    norms: FloatArray

    @classmethod
    def from_tensors(cls, ids: Tensor, vectors: Tensor) -> "SparseRows":
        """Flatten `ids` of any shape, and `vectors` of shape (*ids.shape, dim)."""
        vectors = vectors.reshape(ids.numel(), vectors.shape[-1]).contiguous()
        flat_ids = ids.reshape(-1).contiguous().cpu().numpy()
        return cls(flat_ids, vectors, vectors.norm(dim=1).cpu().numpy())


Update = tuple[SparseRows, FloatArray]
"""The vectors to add to an embedding, and the factor for each."""

_Lookup = tuple[Embedding, Tensor, Tensor]
"""An embedding, the IDs that were looked up in it, and the leaf tensor with their rows."""


class _ThreadState(threading.local):
    lookups: list[_Lookup] | None = None
    """The lookups of the shard that this thread is recording."""


class SparseOptimizer(ABC):
    """An optimizer for any model that consists of PyKEEN embeddings.

    Autograd would allocate a dense gradient for each embedding. Inside `step`, every lookup returns
    a detached copy of its rows instead, so the cost of a batch does not depend on the graph's size.
    """

    def __init__(
        self,
        model: nn.Module,
        settings: Settings,
        *,
        is_pretrained: bool = False,
        state: OptimizerState | None = None,
    ) -> None:
        """Prepare to update the embeddings of `model`.

        Args:
            model: The model to optimize.
            settings: The initial learning rate, and the options of each optimizer.
            is_pretrained: Whether `settings.initial_accumulator_value` applies.
            state: The `state` of a torch optimizer, to be used instead of a new one.
        """
        self.learning_rate = settings.learning_rate
        self._state: OptimizerState = defaultdict(dict) if state is None else state
        self._settings = settings
        self._initial_accumulator = settings.initial_accumulator_value if is_pretrained else 1e-8
        self._torch_embeddings = {
            module: get_torch_embedding(module)
            for module in model.modules()
            if isinstance(module, Embedding)
        }
        self._gradients_by_shard: dict[int, list[tuple[Embedding, SparseRows]]] = {}
        self._thread_state = _ThreadState()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_thread_state": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _thread_state=_ThreadState())

    def copy_embedding(
        self, target: nn.Module, source: nn.Module, source_optimizer: "SparseOptimizer"
    ) -> None:
        """Copy the weights of `source` to `target`, and continue with their optimizer state.

        If the dimensions differ, the vectors are truncated or padded with zeros, as an initial
        projection matrix does, and the state starts afresh.
        """
        weight, source_weight = (get_torch_embedding(module).weight for module in (target, source))
        padding = weight.shape[1] - source_weight.shape[1]
        if padding:
            weight.data.copy_(nn.functional.pad(source_weight.data, (0, padding)))
        else:
            weight.data.copy_(source_weight.data)
            self._state[weight] = source_optimizer._state[source_weight]

    def move_state(self, device: str) -> None:
        """Move the state to the model's new `device`. State of shape (rows,) stays on the CPU."""
        for state in self._state.values():
            state |= {
                name: value.to(device)
                for name, value in state.items()
                if getattr(value, "ndim", 0) > 1
            }

    @contextmanager
    def step(self) -> Iterator[None]:
        """Record the gradients of a block that calls `backward`, and apply them on exit."""
        with ExitStack() as stack:
            for embedding, torch_embedding in self._torch_embeddings.items():
                hook = partial(self._record_lookup, embedding)
                stack.enter_context(torch_embedding.register_forward_hook(hook))
            stack.enter_context(self.record_shard(_DEFAULT_SHARD))
            yield
        gradients_by_embedding: dict[Embedding, list[SparseRows]] = defaultdict(list)
        for shard_index in sorted(self._gradients_by_shard):
            for embedding, gradient in self._gradients_by_shard.pop(shard_index):
                gradients_by_embedding[embedding].append(gradient)
        updates = {}
        for embedding, gradients in gradients_by_embedding.items():
            weight = self._torch_embeddings[embedding].weight
            state = self._state[weight]
            state["step"] = float(state.get("step", 0)) + 1
            updates[embedding] = self._compute_updates(weight.data, state, gradients)
        if all(module.weight.is_cpu for module in self._torch_embeddings.values()):
            parallel_map(partial(self._apply_updates_on_cpu, updates), range(_PARTITION_COUNT))
        else:
            self._apply_updates_on_device(updates)

    @contextmanager
    def record_shard(self, shard_index: int) -> Iterator[None]:
        """Record the gradients of one shard of a `step`, in any thread.

        Shards are applied in order of `shard_index`, so the result does not depend on scheduling.
        """
        outer_lookups = self._thread_state.lookups
        lookups = self._thread_state.lookups = list[_Lookup]()
        yield
        self._thread_state.lookups = outer_lookups
        self._gradients_by_shard[shard_index] = [
            (embedding, SparseRows.from_tensors(ids, leaf.grad))
            for embedding, ids, leaf in lookups
            if leaf.grad is not None
        ]

    def _record_lookup(
        self, embedding: Embedding, module: nn.Module, inputs: tuple[Tensor], output: Tensor
    ) -> Tensor:
        """Replace the output of a `torch.nn.Embedding` by a leaf tensor, as its forward hook."""
        leaf, lookups = output.detach().requires_grad_(), self._thread_state.lookups
        assert lookups is not None, "an embedding was used outside of record_shard"
        lookups.append((embedding, inputs[0], leaf))
        return leaf

    @abstractmethod
    def _compute_updates(
        self, weight: Tensor, state: dict[str, Any], gradients: list[SparseRows]
    ) -> list[Update]:
        """Return the updates for the (rows, dim) `weight` of an embedding, and advance `state`."""

    def _create_descent_update(self, ids: Tensor, directions: Tensor) -> Update:
        factors = np.full(len(ids), -self.learning_rate, dtype=np.float32)
        return SparseRows.from_tensors(ids, directions), factors

    def _apply_updates_on_cpu(self, updates: dict[Embedding, list[Update]], partition: int) -> None:
        for embedding, embedding_updates in updates.items():
            weight = self._torch_embeddings[embedding].weight.data.numpy()
            for rows, factors in embedding_updates:
                _add_scaled_rows(weight, rows.ids, rows.vectors.numpy(), factors, partition)
            if embedding.constrainer is clamp_to_unit_ball:
                ids = np.concatenate([rows.ids for rows, _ in embedding_updates])
                if len(weight) < 32 * len(ids):  # else too few IDs repeat to be worth deduplicating
                    is_updated = np.zeros(len(weight), dtype=bool)
                    is_updated[ids] = True
                    ids = np.flatnonzero(is_updated)
                _clamp_rows(weight.reshape(len(weight), -1, embedding.shape[-1]), ids, partition)

    def _apply_updates_on_device(self, updates: dict[Embedding, list[Update]]) -> None:
        for embedding, embedding_updates in updates.items():
            weight = self._torch_embeddings[embedding].weight.data
            for rows, factors in embedding_updates:
                _scatter_add(weight, rows.ids, rows.vectors * weight.new_tensor(factors)[:, None])
            if embedding.constrainer is clamp_to_unit_ball:
                ids = np.unique(np.concatenate([rows.ids for rows, _ in embedding_updates]))
                vectors = weight.view(len(weight), -1, embedding.shape[-1])
                indices = torch.from_numpy(ids).to(weight.device)
                vectors[indices] = clamp_to_unit_ball(vectors[indices])


class SparseSGD(SparseOptimizer):
    """SGD that clips the gradient of each row.

    Without clipping, a learning rate that suits a rare entity overshoots for a class that occurs
    in half of the batch.
    """

    def _compute_updates(
        self, weight: Tensor, state: dict[str, Any], gradients: list[SparseRows]
    ) -> list[Update]:
        return [self._create_descent_update(*self._clip_gradients(gradients))]

    def _clip_gradients(self, gradients: list[SparseRows]) -> tuple[Tensor, Tensor]:
        ids, gradient = _coalesce_gradients(gradients)
        return ids, gradient.renorm_(p=2, dim=0, maxnorm=self._settings.max_gradient_norm)


class SparseMomentum(SparseSGD):
    """SGD with momentum. A row and its velocity change only in the steps that use the row."""

    def _compute_updates(
        self, weight: Tensor, state: dict[str, Any], gradients: list[SparseRows]
    ) -> list[Update]:
        if "velocity" not in state:
            state["velocity"] = torch.zeros_like(weight)
        ids, gradient = self._clip_gradients(gradients)
        previous_velocity = state["velocity"].index_select(0, ids)
        velocity = gradient.add_(previous_velocity, alpha=self._settings.momentum)
        state["velocity"].index_copy_(0, ids, velocity)
        return [self._create_descent_update(ids, velocity)]


class SparseAdagrad(SparseOptimizer):
    """Row-wise Adagrad: each lookup adds its squared gradient norm to the row's accumulator."""

    def _compute_updates(
        self, weight: Tensor, state: dict[str, Any], gradients: list[SparseRows]
    ) -> list[Update]:
        if "squares" not in state:
            state["squares"] = torch.full((len(weight),), float(self._initial_accumulator))
        accumulators = state["squares"].numpy()
        for rows in gradients:
            np.add.at(accumulators, rows.ids, rows.norms**2)
        return [
            (rows, -self.learning_rate / np.sqrt(accumulators.take(rows.ids))) for rows in gradients
        ]


class SparseAdam(SparseOptimizer):
    """Adam as in `torch.optim.SparseAdam`: moments change only in the steps that use their row."""

    _BETA1, _BETA2 = 0.9, 0.999

    def _compute_updates(
        self, weight: Tensor, state: dict[str, Any], gradients: list[SparseRows]
    ) -> list[Update]:
        if "mean" not in state:
            state["mean"], state["variance"] = torch.zeros_like(weight), torch.zeros_like(weight)
        ids, gradient = _coalesce_gradients(gradients)
        mean = state["mean"].index_select(0, ids).lerp_(gradient, 1 - self._BETA1)
        variance = state["variance"].index_select(0, ids).lerp_(gradient.square_(), 1 - self._BETA2)
        state["mean"].index_copy_(0, ids, mean)
        state["variance"].index_copy_(0, ids, variance)
        step = state["step"]
        bias_correction = (1 - self._BETA2**step) ** 0.5 / (1 - self._BETA1**step)
        directions = mean.div_(variance.sqrt_().add_(1e-8)).mul_(bias_correction)
        return [self._create_descent_update(ids, directions)]


OPTIMIZERS: dict[str, type[SparseOptimizer]] = {
    "adagrad": SparseAdagrad,
    "adam": SparseAdam,
    "sgd": SparseSGD,
    "momentum": SparseMomentum,
}


def _coalesce_gradients(gradients: list[SparseRows]) -> tuple[Tensor, Tensor]:
    """Return the (n,) distinct row IDs, and the (n, dim) sum of the gradients of each."""
    ids, inverse = np.unique(np.concatenate([rows.ids for rows in gradients]), return_inverse=True)
    total = gradients[0].vectors.new_zeros(len(ids), gradients[0].vectors.shape[1])
    offsets = np.cumsum([len(rows.ids) for rows in gradients[:-1]], dtype=int)
    for indices, rows in zip(np.split(inverse, offsets), gradients, strict=True):
        _scatter_add(total, indices, rows.vectors)
    return torch.from_numpy(ids).to(total.device), total


def _scatter_add(matrix: Tensor, ids: IntArray, vectors: Tensor) -> None:
    """Add `vectors` to the rows `ids` of `matrix`, in a deterministic order."""
    indices = torch.from_numpy(ids).to(matrix.device)
    if matrix.is_cpu:
        matrix.index_add_(0, indices, vectors)
    else:  # index_add_ is nondeterministic on a GPU
        matrix.index_put_((indices,), vectors, accumulate=True)


@compile_kernel
def _select_partition(ids: IntArray, partition: int) -> IntArray:
    """Return the indices of the `ids` that belong to `partition`.

    Partitions consist of runs of 8 rows, so that two threads seldom write to one cache line.
    """
    indices, selected_count = np.empty(len(ids), dtype=np.int64), 0
    for index in range(len(ids)):  # branchless, because the branch would be unpredictable
        indices[selected_count] = index
        selected_count += (ids[index] >> 3) % _PARTITION_COUNT == partition
    return indices[:selected_count]


@compile_kernel
def _add_scaled_rows(
    weight: FloatArray, ids: IntArray, vectors: FloatArray, factors: FloatArray, partition: int
) -> None:
    """Add `factors[i] * vectors[i]` to `weight[ids[i]]`, for the rows of `partition`."""
    for index in _select_partition(ids, partition):
        row, vector, factor = weight[ids[index]], vectors[index], factors[index]
        for column in range(len(vector)):
            row[column] += factor * vector[column]


@compile_kernel
def _clamp_rows(weight: FloatArray, ids: IntArray, partition: int) -> None:
    """Clamp the `ids` of `partition` in the (rows, k, dim) `weight` to the unit ball, in place."""
    for index in _select_partition(ids, partition):
        for vector_index in range(weight.shape[1]):
            vector, squared_norm = weight[ids[index], vector_index], np.float32(0)
            for column in range(len(vector)):
                squared_norm += vector[column] * vector[column]
            factor = np.float32(1) / np.sqrt(max(squared_norm, np.float32(1)))
            for column in range(len(vector)):
                vector[column] *= factor
