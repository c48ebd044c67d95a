"""The PyKEEN representations that hold the parameters of the models."""

from collections.abc import Sequence
from typing import Any

import torch
from pykeen.nn import Embedding, Representation
from torch import Tensor, nn
from torch.nn import functional


def clamp_to_unit_ball(vectors: Tensor) -> Tensor:
    """Scale the (..., dim) vectors whose norm exceeds 1 to norm 1."""
    return vectors / vectors.norm(dim=-1, keepdim=True).clamp_min(1)


def _initialize_vectors(weight: Tensor) -> Tensor:
    """Draw vectors of norm 0.1: a rare entity retains much of its initial vector as noise."""
    return functional.normalize(weight.normal_(), dim=-1, out=weight).mul_(0.1)


def _initialize_matrices(weight: Tensor) -> Tensor:
    return torch.eye(*weight.shape[1:]).expand_as(weight).clone()


def _initialize_angles(weight: Tensor) -> Tensor:
    """Start near the identity. From angles over the whole circle, two runs on similar graphs
    converge to rotations that no linear map relates, and their spaces integrate badly.
    """
    return nn.init.uniform_(weight, -0.1, 0.1)


def build_vector_kwargs(dim: int, *, is_bounded: bool = True) -> dict[str, Any]:
    """Return the `Embedding` arguments for vectors, which stay in the unit ball if `is_bounded`."""
    return {
        "shape": dim,
        "initializer": _initialize_vectors,
        "constrainer": clamp_to_unit_ball if is_bounded else None,
    }


def build_matrix_kwargs(dim: int, relation_dim: int) -> dict[str, Any]:
    """Return the `Embedding` arguments for matrices that start as the identity."""
    return {"shape": (dim, relation_dim), "initializer": _initialize_matrices}


def build_angle_kwargs(angle_count: int) -> dict[str, Any]:
    """Return the `Embedding` arguments for vectors of angles."""
    return {"shape": angle_count, "initializer": _initialize_angles}


def _create_zero_embedding(row_count: int, shape: int | Sequence[int]) -> Embedding:
    return Embedding(
        row_count, shape=shape, initializer=nn.init.zeros_, constrainer=clamp_to_unit_ball
    )


def get_torch_embedding(embedding: nn.Module) -> nn.Embedding:
    """Return the `torch.nn.Embedding` inside a PyKEEN `Embedding`."""
    (inner,) = (module for module in embedding.modules() if isinstance(module, nn.Embedding))
    return inner


class ClusteredRelations(Representation):
    """Relation vectors `r = r_c + r'`: a vector per cluster plus a vector per relation."""

    def __init__(self, max_id: int, shape: int, clusters: Sequence[int]) -> None:
        super().__init__(max_id=max_id, shape=shape, unique=False)
        # These names are state dict keys, and thus part of the stored format.
        self.register_buffer("cluster_of", torch.as_tensor(clusters, dtype=torch.long))
        self.add_module("own", Embedding(max_id, **build_vector_kwargs(shape)))
        self.add_module("shared", _create_zero_embedding(max(clusters) + 1, shape))

    @property
    def cluster_ids(self) -> Tensor:
        """The (relations,) cluster of each relation."""
        return self.get_buffer("cluster_of")

    @property
    def relation_vectors(self) -> nn.Module:
        """The embedding of `r'`, indexed by relation."""
        return self.get_submodule("own")

    @property
    def cluster_vectors(self) -> nn.Module:
        """The embedding of `r_c`, indexed by cluster."""
        return self.get_submodule("shared")

    def _plain_forward(self, indices: Tensor | None = None) -> Tensor:
        cluster_ids = self.cluster_ids if indices is None else self.cluster_ids[indices]
        return self.cluster_vectors(cluster_ids) + self.relation_vectors(indices)


class SubRelations(Representation):
    """The (subrelations, dim) shifts `r_s` of each relation. They are zero unless `is_split`."""

    is_split: Tensor

    def __init__(self, max_id: int, shape: tuple[int, int]) -> None:
        super().__init__(max_id=max_id, shape=shape, unique=False)
        self.register_buffer("is_split", torch.ones(max_id, dtype=torch.bool))
        self.shifts = _create_zero_embedding(max_id, shape)

    def _plain_forward(self, indices: Tensor | None = None) -> Tensor:
        is_split = self.is_split if indices is None else self.is_split[indices]
        return self.shifts(indices) * is_split[..., None, None]
