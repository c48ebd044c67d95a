"""Score functions, as PyKEEN interactions whose stages a group of triples can share.

Each interaction applies the relation to the query entity, and compares the resulting query vector
with the candidates. A complex number is stored as two consecutive real numbers.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from pykeen.nn import Interaction
from torch import Tensor

RelationParameters: TypeAlias = Any
"""What PyKEEN passes as `r`: a tensor, or a sequence with one tensor per representation."""


class DecomposedInteraction(Interaction[Tensor, RelationParameters, Tensor]):
    """An interaction `score_pairs(apply_relation(project_entities(h)), project_entities(t))`.

    Vectors have shape (..., dim), and their leading dimensions broadcast. By default there is no
    projection, and the score is the dot product.
    """

    def project_entities(self, entities: Tensor, relation: RelationParameters) -> Tensor:
        """Project entity vectors into the space of the relation, if it has one."""
        return entities

    @abstractmethod
    def apply_relation(self, projected: Tensor, relation: RelationParameters) -> Tensor:
        """Return the query vectors, which predict the tails of the `projected` heads."""

    def orient_relation(self, relation: RelationParameters, signs: Tensor) -> RelationParameters:
        """Return the relation where the (..., 1) `signs` are 1, and else its inverse."""
        return relation * signs

    def split_subrelations(self, relation: RelationParameters) -> list[RelationParameters]:
        """Return the parameters of each subrelation. A triple gets their maximum score."""
        return [relation]

    def score_pairs(self, queries: Tensor, candidates: Tensor) -> Tensor:
        """Return the score of each query with the corresponding candidate, shape (...)."""
        return (queries * candidates).sum(dim=-1)

    def score_all_pairs(self, queries: Tensor, candidates: Tensor) -> Tensor:
        """Return the (..., m, n) scores of (..., m, dim) queries and (..., n, dim) candidates."""
        return queries @ candidates.mT

    def forward(self, h: Tensor, r: RelationParameters, t: Tensor) -> Tensor:
        queries = self.apply_relation(self.project_entities(h, r), r)
        return self.score_pairs(queries, self.project_entities(t, r))


class DistanceInteraction(DecomposedInteraction):
    """An interaction whose score is the negated distance, in the 1-norm or the 2-norm."""

    norm = 2

    def score_pairs(self, queries: Tensor, candidates: Tensor) -> Tensor:
        if self.norm == 1:
            return -(candidates - queries).abs().sum(dim=-1)
        return _NegatedDistance.apply(queries, candidates)  # type: ignore[no-untyped-call]

    def score_all_pairs(self, queries: Tensor, candidates: Tensor) -> Tensor:
        if self.norm == 1:
            return -torch.cdist(queries, candidates, p=1)
        return _NegatedDistanceMatrix.apply(queries, candidates)  # type: ignore[no-untyped-call]


class _NegatedDistance(torch.autograd.Function):
    """`-norm(a - b)`, with one product in the backward pass where autograd has four."""

    @staticmethod
    def forward(context: Any, queries: Tensor, candidates: Tensor) -> Tensor:
        differences = candidates - queries
        scores = differences.norm(dim=-1).neg_()
        context.save_for_backward(differences, scores)
        context.query_shape = queries.shape
        return scores

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        differences, scores = context.saved_tensors
        candidate_gradient = differences * (gradient / scores.clamp_max(-1e-12))[..., None]
        return -candidate_gradient.sum_to_size(context.query_shape), candidate_gradient


class _NegatedDistanceMatrix(torch.autograd.Function):
    """`-cdist`, computed in place, with matrix products in the backward pass."""

    @staticmethod
    def forward(context: Any, queries: Tensor, candidates: Tensor) -> Tensor:
        squared_distances = (-2 * queries) @ candidates.mT
        squared_distances += queries.norm(dim=-1).square()[..., None]
        squared_distances += candidates.norm(dim=-1).square()[..., None, :]
        scores = squared_distances.clamp_min_(1e-8).sqrt_().neg_()
        context.save_for_backward(queries, candidates, scores)
        return scores

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        queries, candidates, scores = context.saved_tensors
        weights = gradient / scores
        return (
            (weights @ -candidates).addcmul_(queries, weights.sum(dim=-1)[..., None]),
            (weights.mT @ -queries).addcmul_(candidates, weights.sum(dim=-2)[..., None]),
        )


class Translation(DistanceInteraction):
    """TransE: `-‖h + r - t‖`."""

    def apply_relation(self, projected: Tensor, relation: Tensor) -> Tensor:
        return projected + relation


class ProjectedTranslation(DistanceInteraction):
    """TransR: `-‖h M + r - t M‖`. Unlike PyKEEN's, it does not clamp the norm of a projection.

    The relation parameters are the translation `r`, the matrix `M` and, optionally, the
    (..., subrelations, dim) shifts `r_s`.
    """

    relation_shape: Sequence[str] = ("e", "de")

    def project_entities(self, entities: Tensor, relation: Sequence[Tensor]) -> Tensor:
        return torch.einsum("...d,...de->...e", entities, relation[1])

    def apply_relation(self, projected: Tensor, relation: Sequence[Tensor]) -> Tensor:
        return projected + relation[0]

    def orient_relation(self, relation: Sequence[Tensor], signs: Tensor) -> list[Tensor]:
        translation, matrix, *shifts = relation
        return [translation * signs, matrix, *(shift * signs[..., None] for shift in shifts)]

    def split_subrelations(self, relation: Sequence[Tensor]) -> list[RelationParameters]:
        if len(relation) == 2:
            return [relation]
        translation, matrix, shifts = relation
        return [(translation + shift, matrix) for shift in shifts.unbind(dim=-2)]

    def forward(self, h: Tensor, r: Sequence[Tensor], t: Tensor) -> Tensor:
        # Projecting the difference takes one product instead of two. In the backward pass,
        # `t - h` would negate a gradient of the broadcast shape, which is larger than `h`.
        difference = self.project_entities(t + -h, r)
        return compute_max_scores(
            [
                self.score_pairs(translation, difference)
                for translation, _ in self.split_subrelations(r)
            ]
        )


class SplitTranslation(ProjectedTranslation):
    """TransR with a further shift for each subrelation."""

    relation_shape = ("e", "de", "ke")


class Rotation(DistanceInteraction):
    """RotatE: `-‖h e^(ir) - t‖`, where `r` holds the angles."""

    relation_shape = ("a",)

    def apply_relation(self, projected: Tensor, relation: Tensor) -> Tensor:
        rotated = _view_as_complex(projected) * torch.complex(relation.cos(), relation.sin())
        return _view_as_real(rotated)


class Scaling(DecomposedInteraction):
    """DistMult: `Σ h r t`."""

    def apply_relation(self, projected: Tensor, relation: Tensor) -> Tensor:
        return projected * relation

    def orient_relation(self, relation: Tensor, signs: Tensor) -> Tensor:
        return relation

    def compute_n3(self, vectors: Tensor) -> Tensor:
        """Return the N3 regularizer of each vector: the sum of its cubed absolute values."""
        return (vectors.square() * vectors.abs()).sum(dim=-1)


class ComplexScaling(Scaling):
    """ComplEx: `Re Σ h r conj(t)`."""

    def apply_relation(self, projected: Tensor, relation: Tensor) -> Tensor:
        return _view_as_real(_view_as_complex(projected) * _view_as_complex(relation))

    def orient_relation(self, relation: Tensor, signs: Tensor) -> Tensor:
        real, imaginary = _view_as_complex(relation).real, _view_as_complex(relation).imag
        return _view_as_real(torch.complex(real, imaginary * signs))

    def compute_n3(self, vectors: Tensor) -> Tensor:
        real_squares, imaginary_squares = vectors.square().unflatten(-1, (-1, 2)).unbind(dim=-1)
        squared_moduli = real_squares + imaginary_squares + 1e-12
        return (squared_moduli * squared_moduli.sqrt()).sum(dim=-1)


def compute_max_scores(scores: list[Tensor]) -> Tensor:
    """Return the elementwise maximum of tensors of one shape."""
    return scores[0] if len(scores) == 1 else torch.stack(scores).amax(dim=0)


def _view_as_complex(vectors: Tensor) -> Tensor:
    return torch.view_as_complex(vectors.unflatten(-1, (-1, 2)))


def _view_as_real(vectors: Tensor) -> Tensor:
    return torch.view_as_real(vectors).flatten(-2)
