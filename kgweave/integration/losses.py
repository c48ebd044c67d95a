"""Distances between latent vectors, and FedCoder's integration loss `L_I`.

The logit of two vectors is `margin - d`, where d is their scaled distance.
"""

import torch
from torch import Tensor
from torch.nn import functional

from kgweave.integration.mapper import SpaceBatch, SpaceMapper
from kgweave.integration.settings import IntegrationSettings


def compute_paired_distances(left: Tensor, right: Tensor, metric: str) -> Tensor:
    """Return the (n,) distances between the corresponding rows of two (n, dim) matrices."""
    if metric == "cosine":
        return 1 - functional.cosine_similarity(left, right, dim=-1)
    return (left - right).norm(dim=-1)


def compute_distance_matrix(left: Tensor, right: Tensor, metric: str) -> Tensor:
    """Return the (m, n) distances between the rows of (m, dim) `left` and of (n, dim) `right`."""
    if metric == "cosine":
        return 1 - functional.normalize(left, dim=-1) @ functional.normalize(right, dim=-1).T
    return torch.cdist(left, right)


def compute_integration_loss(
    mapper: SpaceMapper, left: SpaceBatch, right: SpaceBatch, settings: IntegrationSettings
) -> Tensor:
    """Return the mean over the anchors of the loss that `settings.loss` names."""
    left_latent = mapper.encode(left.space_index, left.anchor_vectors)
    right_latent = mapper.encode(right.space_index, right.anchor_vectors)

    def compute_logits(distances: Tensor) -> Tensor:
        return settings.margin - settings.distance_scale * distances

    if settings.loss == "contrastive":
        distances = compute_distance_matrix(left_latent, right_latent, settings.distance)
        loss = _compute_contrastive_loss(
            compute_logits(distances), settings.adversarial_temperature
        )
        relative_distance = _compute_relative_distance(left_latent, right_latent)
        return loss + settings.relative_distance_weight * relative_distance

    # Half of an anchor's negatives replace each of its entities, with consecutive random vectors.
    anchor_count, negatives_per_side = len(left_latent), settings.negatives_per_anchor // 2
    columns = torch.arange(anchor_count * negatives_per_side).view(anchor_count, -1)
    negative_distances = []
    for latent, batch in ((left_latent, right), (right_latent, left)):
        replacements = mapper.encode(batch.space_index, batch.random_vectors)
        distances = compute_distance_matrix(latent, replacements, settings.distance)
        negative_distances.append(distances.gather(1, columns % len(replacements)))
    positive_distances = compute_paired_distances(left_latent, right_latent, settings.distance)
    return _compute_paper_loss(
        compute_logits(positive_distances), compute_logits(torch.cat(negative_distances))
    )


def _compute_contrastive_loss(logits: Tensor, adversarial_temperature: float) -> Tensor:
    """Return the mean of `-log sigmoid(margin - d) - Σ w log sigmoid(d' - margin)`.

    The diagonal of the (n, n) `logits` has the anchors. The negatives of an anchor are the other
    entries of its row and column. Their self-adversarial weights w sum to 1.
    """
    loss = functional.softplus(-logits.diagonal()).sum()
    if len(logits) > 1:
        with torch.no_grad():
            scaled_logits = (adversarial_temperature * logits).fill_diagonal_(-torch.inf)
            weights = (scaled_logits.softmax(dim=0) + scaled_logits.softmax(dim=1)) / 2
        loss = loss + (weights * functional.softplus(logits)).sum()
    return loss / len(logits)


def _compute_relative_distance(left: Tensor, right: Tensor) -> Tensor:
    """Return the total Euclidean distance of the anchors, divided by their total norm.

    A decoder needs the two latent vectors of an anchor to be equal, and not only nearest neighbors.
    """
    total_norm = left.norm(dim=-1).sum() + right.norm(dim=-1).sum()
    return (left - right).norm(dim=-1).sum() / total_norm.clamp_min(1e-12)


def _compute_paper_loss(positive_logits: Tensor, negative_logits: Tensor) -> Tensor:
    """Return the mean per anchor of `-log sigmoid(margin - d) - Σ log sigmoid(d' - margin)`."""
    total = functional.softplus(-positive_logits).sum() + functional.softplus(negative_logits).sum()
    return total / len(positive_logits)
