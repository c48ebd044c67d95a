"""Mappers and batches with known values, for the tests of `kgweave.integration`."""

import numpy as np
import torch

from kgweave.integration.fedcoder import FedCoder
from kgweave.integration.mapper import SpaceBatch, create_linear_layer


def create_identity_fedcoder(space_count=2, dim=2):
    def create_layers():
        return [create_linear_layer(torch.eye(dim), torch.zeros(dim)) for _ in range(space_count)]

    return FedCoder(encoders=create_layers(), decoders=create_layers())


def create_space_batches(left, right, left_random=((0, 0),), right_random=((0, 0),)):
    """Return the batches of spaces 0 and 1 from nested lists of anchor and random vectors."""
    return [
        SpaceBatch(space_index, *(torch.tensor(rows, dtype=torch.float32) for rows in matrices))
        for space_index, matrices in enumerate([(left, left_random), (right, right_random)])
    ]


def create_dense_anchors(space_count):
    """Return 4 anchors for each pair of spaces. The last space has only one anchor, to space 0."""
    rows, last = np.zeros((4, 2), dtype=int), space_count - 1
    anchors = {(first, second): rows for second in range(last) for first in range(second)}
    return anchors | {(0, last): rows[:1]}
