"""The terms of the training loss. Each is a sum, not a mean."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from kgweave.embedding.models.grouped_models import (
    GroupedModel,
    TransR,
    TransROWLHRS,
    TransROWLHRS3,
)
from kgweave.embedding.models.interactions import RelationParameters, Scaling
from kgweave.embedding.settings import Settings
from kgweave.embedding.training.batches import NO_SUBRELATION, Batch

_PROJECTION_SAMPLE_STRIDE = 16
"""The margin loss projects only differences, so it samples groups for the projection penalty."""
_MASKED_SCORE = -1e4


class _RankingLoss(NamedTuple):
    """The ranking loss of a batch, with the intermediate results that the penalties need."""

    triple_losses: Tensor
    """Shape (groups, group_size)."""
    query_entity_vectors: Tensor
    target_vectors: Tensor
    norm_excess: Tensor | float
    """The sum of the amounts by which the squared norms of projected entities exceed 1."""


def compute_batch_loss(model: GroupedModel, batch: Batch, settings: Settings) -> Tensor:
    """Return the ranking loss of the batch, plus the penalties on the parameters that it uses."""
    relation = model.get_query_relations(batch.relations[:, None], batch.predict_tail[:, None])
    if isinstance(model, TransROWLHRS3):
        relation, penalties = _select_subrelations(model, relation, batch, settings)
    else:
        penalties = torch.zeros(())
    compute_loss = _compute_margin_loss if settings.loss == "margin" else _compute_softmax_loss
    ranking = compute_loss(model, relation, batch, settings)

    if isinstance(model, TransROWLHRS):
        hierarchy, relation_ids = model.hierarchy, batch.relations[:, None]
        cluster_vectors = hierarchy.cluster_vectors(hierarchy.cluster_ids[relation_ids])
        relation_vectors = hierarchy.relation_vectors(relation_ids)
        penalties = penalties + settings.cluster_penalty * _compute_squared_norms(cluster_vectors)
        penalties = penalties + settings.relation_penalty * _compute_squared_norms(relation_vectors)
    elif isinstance(model.interaction, Scaling):
        query_n3, target_n3, relation_n3 = map(
            model.interaction.compute_n3,
            (ranking.query_entity_vectors, ranking.target_vectors, relation),
        )
        penalties = settings.n3_penalty * (query_n3 + target_n3 + relation_n3)
    loss = ((ranking.triple_losses + penalties) * batch.weights).sum()
    return loss + settings.projection_penalty * ranking.norm_excess


def _compute_margin_loss(
    model: GroupedModel, relation: RelationParameters, batch: Batch, settings: Settings
) -> _RankingLoss:
    """Compute the hinge loss of each triple against its one negative."""
    entities = model.get_entity_vectors(batch.query_entities)
    candidates = model.get_entity_vectors(
        torch.stack([batch.targets, batch.group_negatives], dim=1)
    )
    if isinstance(relation, Tensor):
        broadcast_relation: RelationParameters = relation[:, None]
    else:
        broadcast_relation = [tensor[:, None] for tensor in relation]
    scores = model.interaction(entities[:, None], broadcast_relation, candidates)
    positive_scores, negative_scores = scores.unbind(dim=1)
    hinges = (settings.margin - positive_scores + negative_scores).relu()
    losses = hinges * ~batch.is_false_negative[:, :, 0]
    norm_excess = _estimate_norm_excess(model, batch) if isinstance(model, TransR) else 0.0
    return _RankingLoss(losses, entities, candidates[:, 0], norm_excess)


def _estimate_norm_excess(model: TransR, batch: Batch) -> Tensor:
    """Extrapolate the norm excess of the batch's heads and tails from a sample of its groups."""
    sample = slice(None, None, _PROJECTION_SAMPLE_STRIDE)
    entity_ids = torch.cat([batch.query_entities[sample], batch.targets[sample]], dim=1)
    projected = model.interaction.project_entities(
        model.get_entity_vectors(entity_ids),
        model.get_relation_parameters(batch.relations[sample, None]),
    )
    return _compute_norm_excess(projected) * len(batch.relations) / len(entity_ids)


def _compute_softmax_loss(
    model: GroupedModel, relation: RelationParameters, batch: Batch, settings: Settings
) -> _RankingLoss:
    """Compute the cross entropy of each target against the negatives of its group and shard."""
    interaction = model.interaction
    id_blocks = (batch.query_entities, batch.targets, batch.group_negatives)
    vectors = model.get_entity_vectors(torch.cat(id_blocks, dim=1))
    projected = interaction.project_entities(vectors, relation)
    entities, targets, negatives = projected.split([ids.shape[1] for ids in id_blocks], dim=1)
    queries = _compute_queries(model, entities, relation, settings, batch.seed)
    scores = [
        interaction.score_pairs(queries, targets)[..., None],
        interaction.score_all_pairs(queries, negatives),
    ]
    if len(batch.shard_negatives):
        shard_scores = interaction.score_all_pairs(
            queries.flatten(0, 1), model.get_entity_vectors(batch.shard_negatives)
        )
        scores.append(shard_scores.unflatten(0, queries.shape[:2]))
    logits = torch.cat(scores, dim=-1)
    with torch.no_grad():  # a masked logit gets no gradient, so autograd need not track the mask
        logits[..., 1:].masked_fill_(batch.is_false_negative, _MASKED_SCORE)
        # Each sampled negative represents `entities / negatives` entities.
        log_ratio = math.log(max(model.num_entities / batch.is_false_negative.shape[-1], 1))
        logits[..., 0] -= settings.sampling_correction * log_ratio / settings.softmax_scale
    labels = batch.targets.new_zeros(batch.targets.numel())
    losses = functional.cross_entropy(
        logits.mul_(settings.softmax_scale).flatten(0, 1), labels, reduction="none"
    )
    norm_excess = _compute_norm_excess(projected) if isinstance(model, TransR) else 0.0
    return _RankingLoss(losses.view_as(batch.targets), entities, targets, norm_excess)


def _compute_queries(
    model: GroupedModel,
    entities: Tensor,
    relation: RelationParameters,
    settings: Settings,
    seed: int,
) -> Tensor:
    """Apply the relation to the (groups, group_size, dim) projected `entities`, with dropout."""
    generator = torch.Generator().manual_seed(seed)  # the global one is shared by all threads
    if settings.entity_dropout:
        draws = torch.rand(*entities.shape[:2], 1, generator=generator).to(entities.device)
        entities = entities * draws.ge_(settings.entity_dropout)
    queries = model.interaction.apply_relation(entities, relation)
    if settings.dropout:
        draws = torch.rand(queries.shape, generator=generator).to(entities.device)
        queries = queries * draws.ge_(settings.dropout).div_(1 - settings.dropout)
    return queries


def _select_subrelations(
    model: TransROWLHRS3, relation: list[Tensor], batch: Batch, settings: Settings
) -> tuple[list[Tensor], Tensor]:
    """Return the parameters of each triple's subrelation, and the penalty on its shift.

    A triple of a split relation that has `NO_SUBRELATION` gets the one that scores it best.
    """
    subrelation_ids, interaction = batch.subrelation_ids.long(), model.interaction
    has_unassigned = (subrelation_ids == NO_SUBRELATION).any(dim=1)
    group_mask = has_unassigned & model.subrelations.is_split[batch.relations]
    if group_mask.any():
        with torch.no_grad():
            entities = model.get_entity_vectors(batch.query_entities[group_mask])
            targets = model.get_entity_vectors(batch.targets[group_mask])
            subrelations = interaction.split_subrelations([p[group_mask] for p in relation])
            scores = [interaction(entities, subrelation, targets) for subrelation in subrelations]
            best_ids = torch.stack(scores).argmax(dim=0)
        assigned_ids = subrelation_ids[group_mask]
        subrelation_ids = subrelation_ids.index_put(
            (group_mask,), assigned_ids.where(assigned_ids >= 0, best_ids)
        )
    translation, matrix, all_shifts = relation
    one_hot = functional.one_hot(subrelation_ids.clamp_min(0), model.subrelation_count).float()
    shifts = one_hot @ all_shifts[:, 0]
    parameters = [translation + shifts, matrix]
    return parameters, settings.subrelation_penalty * _compute_squared_norms(shifts)


def _compute_squared_norms(vectors: Tensor) -> Tensor:
    return (vectors * vectors).sum(dim=-1)


def _compute_norm_excess(projected: Tensor) -> Tensor:
    return (_compute_squared_norms(projected) - 1).relu().sum()


def compute_subclass_loss(
    model: GroupedModel, type_relation: int, triplets: Tensor, settings: Settings
) -> Tensor:
    """Return the triplet loss that keeps each class closer to its superclass than to another class.

    `triplets` has the (n, 3) rows (class, superclass, non-superclass). A TransR model compares
    them in the space of `type_relation`, unless that is -1.
    """
    interaction, classes = model.interaction, model.get_entity_vectors(triplets.T)
    if isinstance(model, TransR) and type_relation >= 0:
        relation = model.get_relation_parameters(triplets.new_tensor([[type_relation]]))
        classes = interaction.project_entities(classes, relation)
    positive_scores, negative_scores = interaction.score_pairs(classes[0], classes[1:])
    hinges = (settings.margin - settings.subclass_slack - positive_scores + negative_scores).relu()
    return settings.subclass_weight * hinges.sum()


def compute_tying_loss(
    model: GroupedModel, equivalent_relations: Tensor, subclass_pairs: Tensor, settings: Settings
) -> Tensor:
    """Return the regularizer of TransROWL^R: the distances between parameters that axioms tie.

    `equivalent_relations` has the (m, 3) rows (relation, other relation, is_inverse), and
    `subclass_pairs` the (n, 2) rows (subclass, superclass).
    """
    relations, other_relations, is_inverse = equivalent_relations.T
    translations, matrices = model.get_relation_parameters(relations)
    other_translations, other_matrices = model.get_query_relations(other_relations, is_inverse == 0)
    subclasses, superclasses = model.get_entity_vectors(subclass_pairs.T)
    differences = (
        translations - other_translations,
        (matrices - other_matrices).flatten(1),
        subclasses - superclasses,
    )
    distances = [difference.norm(dim=-1).sum() for difference in differences]
    return settings.tying_weight * torch.stack(distances).sum()
