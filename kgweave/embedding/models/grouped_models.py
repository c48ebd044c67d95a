"""The model classes. Each combines an interaction with its representations."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
from pykeen.models import ERModel
from pykeen.nn import Embedding, Representation
from pykeen.triples import KGInfo
from torch import Tensor, nn

from kgweave.embedding.models.interactions import (
    ComplexScaling,
    DecomposedInteraction,
    DistanceInteraction,
    ProjectedTranslation,
    RelationParameters,
    Rotation,
    Scaling,
    SplitTranslation,
    Translation,
)
from kgweave.embedding.models.representations import (
    ClusteredRelations,
    SubRelations,
    build_angle_kwargs,
    build_matrix_kwargs,
    build_vector_kwargs,
)

RepresentationSpecs = list[tuple[type[Representation], dict[str, Any]]]
"""The class and the constructor arguments of each representation."""


class GroupedModel(ERModel[Tensor, RelationParameters, Tensor]):
    """A model that `Trainer` can train. `embedding_dim` counts real numbers.

    `scoring_fct_norm` is the p of the p-norm, 1 or 2, in a model whose score is a distance.
    """

    name: ClassVar[str]
    """The key of the model in `settings.MODELS`."""
    interaction_class: ClassVar[type[DecomposedInteraction]]
    interaction: DecomposedInteraction
    hpo_default: ClassVar[Mapping[str, Any]] = {
        "embedding_dim": {"type": int, "low": 16, "high": 256, "q": 16}
    }

    def __init__(
        self,
        *,
        triples_factory: KGInfo,
        embedding_dim: int = 100,
        scoring_fct_norm: int = 2,
        **kwargs: Any,
    ) -> None:
        interaction = self.interaction_class()
        if scoring_fct_norm == 1 and isinstance(interaction, DistanceInteraction):
            interaction.norm = 1
        elif scoring_fct_norm != 2:
            raise ValueError(f"{self.name} does not support scoring_fct_norm={scoring_fct_norm}")
        specs = self._build_relation_specs(triples_factory, embedding_dim)
        relation_classes, relation_kwargs = zip(*specs, strict=True)
        super().__init__(
            triples_factory=triples_factory,
            interaction=interaction,
            entity_representations_kwargs=self._build_vector_kwargs(embedding_dim),
            relation_representations=list(relation_classes),
            relation_representations_kwargs=list(relation_kwargs),
            **kwargs,
        )

    def _build_vector_kwargs(self, dim: int) -> dict[str, Any]:
        is_bounded = issubclass(self.interaction_class, DistanceInteraction)
        return build_vector_kwargs(dim, is_bounded=is_bounded)

    def _build_relation_specs(self, graph_info: KGInfo, dim: int) -> RepresentationSpecs:
        """Return the relation representations, in the order that the interaction expects."""
        return [(Embedding, self._build_vector_kwargs(dim))]

    def get_entity_vectors(self, indices: Tensor | None = None) -> Tensor:
        """Return the (*indices.shape, dim) vectors of these entities, or those of all."""
        return self.entity_representations[0](indices)

    def get_relation_parameters(self, indices: Tensor) -> RelationParameters:
        """Return the parameters at `indices` of all relation representations."""
        tensors = [representation(indices) for representation in self.relation_representations]
        return tensors[0] if len(tensors) == 1 else tensors

    def get_query_relations(self, relations: Tensor, predict_tail: Tensor) -> RelationParameters:
        """Return the parameters of each relation, or of its inverse where not `predict_tail`."""
        if self.use_inverse_triples:  # PyKEEN stores relation i at 2i, and its inverse at 2i + 1
            return self.get_relation_parameters(2 * relations + ~predict_tail)
        signs = torch.where(predict_tail, 1.0, -1.0)[..., None]
        return self.interaction.orient_relation(self.get_relation_parameters(relations), signs)


class TransE(GroupedModel):
    """TransE (Bordes et al. 2013)."""

    name = "transe"
    interaction_class = Translation


class DistMult(GroupedModel):
    """DistMult (Yang et al. 2015)."""

    name = "distmult"
    interaction_class = Scaling


class ComplEx(GroupedModel):
    """ComplEx (Trouillon et al. 2016)."""

    name = "complex"
    interaction_class = ComplexScaling

    def _build_relation_specs(self, graph_info: KGInfo, dim: int) -> RepresentationSpecs:
        _validate_complex_dim(dim)
        return super()._build_relation_specs(graph_info, dim)


class RotatE(GroupedModel):
    """RotatE (Sun et al. 2019)."""

    name = "rotate"
    interaction_class = Rotation

    def _build_relation_specs(self, graph_info: KGInfo, dim: int) -> RepresentationSpecs:
        _validate_complex_dim(dim)
        return [(Embedding, build_angle_kwargs(dim // 2))]


def _validate_complex_dim(dim: int) -> None:
    if dim % 2:
        raise ValueError(f"embedding_dim must be even for complex vectors, got {dim}")


class TransR(GroupedModel):
    """TransR (Lin et al. 2015). `relation_dim` defaults to `embedding_dim`."""

    name = "transr"
    interaction_class = ProjectedTranslation

    def __init__(
        self, *, embedding_dim: int = 100, relation_dim: int | None = None, **kwargs: Any
    ) -> None:
        self.relation_dim = relation_dim or embedding_dim
        super().__init__(embedding_dim=embedding_dim, **kwargs)

    def _build_relation_specs(self, graph_info: KGInfo, dim: int) -> RepresentationSpecs:
        if graph_info.create_inverse_triples:
            raise ValueError(
                f"{self.name} does not support create_inverse_triples=True; "
                "it takes inverses from the axioms"
            )
        return [
            (Embedding, build_vector_kwargs(self.relation_dim)),
            (Embedding, build_matrix_kwargs(dim, self.relation_dim)),
        ]

    @property
    def translation_vectors(self) -> nn.Module:
        """The embedding that the warm-up initializes with the relation vectors of TransE."""
        return self.relation_representations[0]


class TransROWL(TransR):
    """TransR, trained on the triples that the axioms entail and against those that they refute."""

    name = "transrowl"


class TransROWLR(TransR):
    """TransR, trained against refuted triples, with soft parameter tying from the axioms."""

    name = "transrowl-r"


class TransROWLHRS(TransROWL):
    """TransROWL whose relations share one vector per cluster.

    Args:
        clusters: The cluster of each relation. Without it, the warm-up clusters the relations.
        cluster_count: The number of cluster vectors to allocate if `clusters` is None. With 0,
            each relation has a separate cluster until the warm-up, which leaves some unused.
    """

    name = "transrowl-hrs"

    def __init__(
        self, *, clusters: Sequence[int] | None = None, cluster_count: int = 0, **kwargs: Any
    ) -> None:
        self.fixed_clusters, self._cluster_count = clusters, cluster_count
        super().__init__(**kwargs)

    def _build_relation_specs(self, graph_info: KGInfo, dim: int) -> RepresentationSpecs:
        cluster_count = self._cluster_count or graph_info.num_relations
        clusters = self.fixed_clusters or [
            relation % cluster_count for relation in range(graph_info.num_relations)
        ]
        _, matrix_spec = super()._build_relation_specs(graph_info, dim)
        return [
            (ClusteredRelations, {"shape": self.relation_dim, "clusters": clusters}),
            matrix_spec,
        ]

    @property
    def hierarchy(self) -> ClusteredRelations:
        representation = self.relation_representations[0]
        assert isinstance(representation, ClusteredRelations)
        return representation

    @property
    def translation_vectors(self) -> nn.Module:
        return self.hierarchy.relation_vectors


class TransROWLHRS3(TransROWLHRS):
    """TransROWL-HRS with a third level, which splits each large relation into `subrelations`."""

    name = "transrowl-hrs3"
    interaction_class = SplitTranslation

    def __init__(self, *, subrelations: int = 3, **kwargs: Any) -> None:
        self.subrelation_count = subrelations
        super().__init__(**kwargs)

    def _build_relation_specs(self, graph_info: KGInfo, dim: int) -> RepresentationSpecs:
        shift_spec = SubRelations, {"shape": (self.subrelation_count, self.relation_dim)}
        return [*super()._build_relation_specs(graph_info, dim), shift_spec]

    @property
    def subrelations(self) -> SubRelations:
        representation = self.relation_representations[2]
        assert isinstance(representation, SubRelations)
        return representation
