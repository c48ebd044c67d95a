"""Fit the weights of the pretrained scorer to the recorded rounds of generated jobs.

The loss is the Bethe approximation of a matching's negative log-likelihood. Its gradient for a pair
is the marginal that `assign_one_to_one` gives it, minus its label. So the log-odds are calibrated
for the very assignment that the product applies to them. A second output is a logistic regression
of the matches against the traps alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from scipy.linalg import block_diag
from scipy.special import expit
from torch.nn import functional

from kgweave.matching.clustering.assignment import assign_one_to_one
from kgweave.matching.scoring.features import ALL_FEATURES, FEATURES
from kgweave.matching.scoring.network import PretrainedScorer, compute_gates
from kgweave.matching.scoring.outcomes import CELL_FEATURE_COUNT
from kgweave.records.pairs import Pairs
from kgweave.utils.arrays import BoolArray, FloatArray, IntArray

FEATURE_NAMES = list(FEATURES)

_UNITS = 64, 24, 128, 32
"""The widths of the cell, pooled, input and hidden layers."""
_CONTEXT_NOISE = 0.1
_PAIRS_PER_BATCH = 3000
_LEARNING_RATE = 0.004
_WEIGHT_DECAY = 0.08
_TRAP_WEIGHTS = {False: 3, True: 1}
"""By `Example.has_noise`, the cost of a link between near-twins, relative to other errors."""
_TRAP_LOSS_WEIGHT = 0.5


@dataclass(frozen=True, eq=False)
class Example:
    """The candidates of one kind in one round of a job."""

    pairs: Pairs
    """Sorted, with entities numbered from 0."""
    labels: BoolArray
    is_trap: BoolArray
    """Whether a pair is of two near-twins that the generator put into different sources."""
    feature_ids: IntArray
    features: FloatArray
    """Shape (pairs, feature_ids), in float16."""
    cell_features: FloatArray
    cell_levels: IntArray
    cell_incidence: sparse.csr_array
    weight: float
    """Of each pair."""
    has_noise: bool
    is_one_to_one: bool = True
    """If not, the pairs do not compete, and each marginal is the sigmoid of its log-odds."""


class Network(torch.nn.Module):
    """The differentiable form of `PretrainedScorer`."""

    def __init__(self, feature_names: list[str] = FEATURE_NAMES, width_factor: int = 1) -> None:
        super().__init__()
        self._feature_names, features = feature_names, [ALL_FEATURES[n] for n in feature_names]
        self._noise = np.array([_CONTEXT_NOISE * (f.group is None) for f in features], np.float32)
        cell_units, pooled_units, input_units, hidden_units = (width_factor * n for n in _UNITS)
        input_count = len(features) + pooled_units
        shapes = {
            "cell": (CELL_FEATURE_COUNT, cell_units),
            "pool": (cell_units, pooled_units),
            "input": (input_count, input_units),
            "hidden": (input_units, hidden_units),
            "output": (hidden_units, 2),
            "linear": (input_count, 2),
        }
        self.weight = torch.nn.ParameterDict(
            {n: torch.randn(s) / s[0] ** 0.5 for n, s in shapes.items()}
        )
        self.bias = torch.nn.ParameterDict(
            {n: torch.zeros(s[1]) for n, s in shapes.items() if n != "linear"}
        )
        pooled_directions = [1] * (pooled_units // 2) + [-1] * (pooled_units // 2)
        directions = torch.tensor([f.direction for f in features] + pooled_directions)[:, None]
        self._directions = {"input": directions, "linear": directions, "hidden": 1, "output": 1}
        with torch.no_grad():
            self.weight["linear"].zero_()
            self.bias["pool"] -= 1
            self.bias["output"] -= 2
        self.project_weights()

    @torch.no_grad()
    def project_weights(self) -> None:
        """Zero each weight whose sign would make the network not monotone."""
        for name, directions in self._directions.items():
            self.weight[name] *= self.weight[name] * directions >= 0

    def forward(self, examples: Sequence[Example], rng: np.random.Generator) -> torch.Tensor:
        weight, bias = self.weight, self.bias
        cell_features = torch.from_numpy(
            np.concatenate([e.cell_features for e in examples], dtype="f4")
        )
        levels = np.concatenate([example.cell_levels for example in examples])
        gates = compute_gates(levels, len(bias["pool"]))
        cells = functional.relu(cell_features @ weight["cell"] + bias["cell"])
        cells = functional.softplus(cells @ weight["pool"] + bias["pool"]) * torch.from_numpy(gates)
        features = np.zeros((sum(e.pairs.size for e in examples), len(self._noise)), np.float32)
        indices, offsets, row, cell, entry = [], [], 0, 0, 0
        for example in examples:
            # Noise on the features of the job as a whole keeps the network from memorizing jobs.
            noise = self._noise[example.feature_ids] * rng.standard_normal(
                len(example.feature_ids), "f4"
            )
            features[row : row + example.pairs.size, example.feature_ids] = example.features + noise
            indices.append(example.cell_incidence.indices.astype(np.int64) + cell)
            offsets.append(example.cell_incidence.indptr[:-1].astype(np.int64) + entry)
            row, cell, entry = (
                row + example.pairs.size,
                cell + len(example.cell_levels),
                entry + len(indices[-1]),
            )
        indices, offsets = (torch.from_numpy(np.concatenate(parts)) for parts in (indices, offsets))
        pooled = functional.embedding_bag(indices, cells, offsets, mode="sum").log1p()
        inputs = torch.cat([torch.from_numpy(features), pooled], dim=1)
        hidden = _apply_activation(inputs @ weight["input"] + bias["input"])
        hidden = _apply_activation(hidden @ weight["hidden"] + bias["hidden"])
        return hidden @ weight["output"] + inputs @ weight["linear"] + bias["output"]

    def export_scorer(self) -> PretrainedScorer:
        weights = {
            ".".join(reversed(name.split("."))): tensor.numpy().copy()
            for name, tensor in self.state_dict().items()
        }
        return PretrainedScorer(self._feature_names, weights)

    @classmethod
    def from_scorer(cls, scorer: PretrainedScorer, new_feature_names: list[str]) -> "Network":
        """Continue from the weights of `scorer`. Those of the new features start at 0."""
        weights, row = dict(scorer.weights), len(scorer.feature_names)
        for name in ("input.weight", "linear.weight"):
            weights[name] = np.insert(weights[name], [row] * len(new_feature_names), 0, axis=0)
        network = cls(
            scorer.feature_names + new_feature_names, len(weights["cell.bias"]) // _UNITS[0]
        )
        network.load_state_dict(
            {".".join(reversed(n.split("."))): torch.tensor(a) for n, a in weights.items()}
        )
        return network


def _apply_activation(values: torch.Tensor) -> torch.Tensor:
    signs = torch.ones(values.shape[1])
    signs[values.shape[1] // 2 :] = -1
    return functional.relu(values * signs) * signs


def train_network(
    network: Network,
    examples: Sequence[Example],
    epoch_count: int,
    rng: np.random.Generator,
    learning_rate: float = _LEARNING_RATE,
) -> float:
    """Return the weighted log loss of the marginals in the last epoch."""
    sizes = np.array([example.pairs.size for example in examples])
    batch_count = max(1, int(sizes.sum() // _PAIRS_PER_BATCH))
    optimizer = torch.optim.AdamW(network.parameters(), learning_rate, weight_decay=_WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, learning_rate, epoch_count * batch_count, pct_start=0.1
    )
    for _ in range(epoch_count):
        total_loss = 0.0
        for indices in np.array_split(rng.permutation(len(examples)), batch_count):
            batch = [examples[index] for index in indices]
            log_odds = network(batch, rng)
            labels = np.concatenate([example.labels for example in batch])
            weights = np.repeat([example.weight for example in batch], sizes[indices])
            shifts = np.repeat(np.cumsum(sizes[indices]) - sizes[indices], sizes[indices])
            pairs = Pairs(*(side + shifts for side in Pairs.concatenate(*(e.pairs for e in batch))))
            is_trap = np.concatenate([example.is_trap for example in batch])
            match_log_odds, trap_log_odds = log_odds.detach().numpy().T
            marginals = expit(match_log_odds)
            if batch[0].is_one_to_one:
                marginals = assign_one_to_one(pairs, match_log_odds).probability
            total_loss -= weights @ np.log(np.where(labels, marginals, 1 - marginals).clip(1e-4))
            trap_weights = [_TRAP_WEIGHTS[example.has_noise] for example in batch]
            weights = weights * np.where(is_trap, np.repeat(trap_weights, sizes[indices]), 1)
            trap_errors = (expit(trap_log_odds) - labels) * (labels | is_trap) * _TRAP_LOSS_WEIGHT
            gradient = np.column_stack([marginals - labels, trap_errors]) * weights[:, None]
            optimizer.zero_grad()
            log_odds.backward(torch.from_numpy(gradient.astype(np.float32)))
            torch.nn.utils.clip_grad_norm_(network.parameters(), 30)
            optimizer.step()
            schedule.step()
            network.project_weights()
    return total_loss / sum(example.weight * max(example.labels.sum(), 1) for example in examples)


def train_scorer(examples: Sequence[Example], epoch_count: int, seed: int) -> PretrainedScorer:
    """Train a new network on one thread, so that the result does not depend on the core count."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(seed)
    network = Network()
    loss = train_network(network, examples, epoch_count, np.random.default_rng(seed))
    print(f"{len(examples)} examples, seed {seed}: loss {loss:.4f}", flush=True)
    return network.export_scorer()


def average_scorers(scorers: Sequence[PretrainedScorer]) -> PretrainedScorer:
    """Return one wider network whose log-odds are the mean of those of `scorers`.

    Networks that agree on generated graphs can disagree on real ones, where their mean errs less.
    """
    weights = {name: [s.weights[name] for s in scorers] for name in scorers[0].weights}
    count, feature_count = len(scorers), len(FEATURE_NAMES)
    # The two halves of a layer differ in function, so all first halves come first.
    pooled, inputs, hidden = (
        np.arange(count * width).reshape(count, 2, -1).swapaxes(0, 1).ravel()
        for width in _UNITS[1:]
    )

    def merge_input_rows(matrices: list[FloatArray]) -> FloatArray:
        pooled_rows = block_diag(*(matrix[feature_count:] for matrix in matrices))[pooled]
        return np.vstack([np.hstack(matrices)[:feature_count], pooled_rows])

    merged = {
        "cell.weight": np.hstack(weights["cell.weight"]),
        "cell.bias": np.hstack(weights["cell.bias"]),
        "pool.weight": block_diag(*weights["pool.weight"])[:, pooled],
        "pool.bias": np.hstack(weights["pool.bias"])[pooled],
        "input.weight": merge_input_rows(weights["input.weight"])[:, inputs],
        "input.bias": np.hstack(weights["input.bias"])[inputs],
        "hidden.weight": block_diag(*weights["hidden.weight"])[inputs][:, hidden],
        "hidden.bias": np.hstack(weights["hidden.bias"])[hidden],
        "output.weight": np.vstack(weights["output.weight"])[hidden] / count,
        "output.bias": np.mean(weights["output.bias"], axis=0),
        "linear.weight": merge_input_rows(weights["linear.weight"]).reshape(-1, count, 2).mean(1),
    }
    return PretrainedScorer(FEATURE_NAMES, {name: matrix.copy() for name, matrix in merged.items()})
