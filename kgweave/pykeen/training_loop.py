"""kgweave's trainer as a training loop for PyKEEN's pipelines."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from pykeen.losses import CrossEntropyLoss, Loss, MarginRankingLoss
from pykeen.training import TrainingLoop
from pykeen.triples import CoreTriplesFactory
from torch import Tensor

from kgweave.embedding.models.grouped_models import GroupedModel
from kgweave.embedding.pykeen_adapter.negative_sampler import create_rng_from_torch
from kgweave.embedding.settings import resolve_settings
from kgweave.embedding.training.procedure import TrainingState
from kgweave.embedding.training.trainer import Trainer
from kgweave.ontology.axioms import Axioms
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.ontology.reasoner import Ontology
from kgweave.runtime.torch_settings import enable_bfloat16_matmul, limit_torch_threads
from kgweave.storage.schema import EMBEDDING_SETTINGS
from kgweave.utils.arrays import as_int_matrix


class GroupedTrainingLoop(TrainingLoop[Any]):
    """The relation-grouped training loop, for the models of `kgweave.pykeen` on the CPU.

    The loss, the optimizer, the learning rate and the batch size are those given to PyKEEN.

    Args:
        knowledge: The result of `kgweave.pykeen.knowledge`. Without it, there are no axioms.
        settings: Overrides for fields of `Settings`, by field name or by their key in a manifest.
    """

    hpo_default = {  # noqa: RUF012 (PyKEEN declares it so)
        "num_epochs": {"type": int, "low": 10, "high": 100, "q": 10},
        "batch_size": {"type": int, "low": 10, "high": 13, "scale": "power_two"},
    }

    def __init__(
        self,
        *,
        knowledge: KnowledgeGraph | None = None,
        settings: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        kwargs["automatic_memory_optimization"] = False
        super().__init__(**kwargs)
        if not isinstance(self.model, GroupedModel) or self.model.device.type != "cpu":
            raise ValueError(
                "GroupedTrainingLoop trains only the models of kgweave.pykeen on the CPU, "
                f"got model={type(self.model).__name__} on device={self.model.device}"
            )
        if self.loss_weighter is not None:
            raise ValueError(
                "GroupedTrainingLoop does not weight triples, "
                f"got loss_weighter={self.loss_weighter}"
            )
        self._model, self._knowledge = self.model, knowledge
        overrides = (
            _read_loss_settings(self.loss)
            | _read_optimizer_settings(self.optimizer)
            | EMBEDDING_SETTINGS.to_attribute_names(settings or {})
        )
        dim = self._model.entity_representations[0].shape[0]
        self._settings = resolve_settings(self._model.name, dim=dim, **overrides)

    def _train(self, *args: Any, **kwargs: Any) -> list[float] | None:
        with limit_torch_threads():  # once per run, because it takes as long as a batch
            return super()._train(*args, **kwargs)

    def _create_training_data_loader(
        self, triples_factory: CoreTriplesFactory, *, batch_size: int, **kwargs: Any
    ) -> Any:
        """Return the trainer once per batch of an epoch, which PyKEEN passes to `_train_epoch`.

        The trainer samples its own batches. Unless the run resumes, this also runs the warm-up.
        """
        graph = self._knowledge or _create_graph_without_axioms(triples_factory)
        if len(graph) != triples_factory.num_entities:
            raise ValueError(
                f"knowledge was built from another triples factory: it has {len(graph):,} "
                f"entities, and triples_factory has {triples_factory.num_entities:,}"
            )
        group_size = min(self._settings.group_size, batch_size)
        # PyKEEN's checkpoints include the state of the torch optimizer, so the trainer uses it.
        optimizer_state = self.optimizer.state
        trainer = Trainer(
            self._model,
            replace(graph, triples=triples_factory.mapped_triples.numpy()),
            replace(self._settings, group_size=group_size, batch_size=batch_size),
            create_rng_from_torch(),
            optimizer_state=optimizer_state,
        )
        is_resumed = any(float(state["step"]) for state in optimizer_state.values() if state)
        if not is_resumed:
            with enable_bfloat16_matmul():
                TrainingState.from_trainer(trainer).run_warm_up()
        return [trainer] * len(trainer.batch_sampler)

    def _train_epoch(  # type: ignore[override]
        self,
        batches: Iterable[Trainer],
        callbacks: Any,
        epoch: int,
        label_smoothing: float,
        **kwargs: Any,
    ) -> float:
        """Run one epoch, and return its loss per triple. PyKEEN rejects an empty `batches`."""
        if label_smoothing:
            raise ValueError(
                f"GroupedTrainingLoop does not smooth labels, got label_smoothing={label_smoothing}"
            )
        learning_rate, total_loss = self.optimizer.param_groups[0]["lr"], 0.0
        with enable_bfloat16_matmul():
            for batch_index, trainer in enumerate(batches):
                trainer.optimizer.learning_rate = learning_rate
                loss = trainer.step()
                total_loss += loss
                callbacks.on_batch(epoch=epoch, batch=batch_index, batch_loss=loss)
        self.optimizer.step()  # there are no gradients, but a scheduler expects this call
        return total_loss / len(trainer.graph.triples)

    @staticmethod
    def _get_batch_size(batch: Any) -> int:
        raise NotImplementedError("GroupedTrainingLoop has no sub-batches")

    def _process_batch(self, *args: Any, **kwargs: Any) -> Tensor:
        raise NotImplementedError("GroupedTrainingLoop processes batches in Trainer.step")

    def _slice_size_search(self, **kwargs: Any) -> int:
        raise NotImplementedError("GroupedTrainingLoop needs no slicing: batches have bounded size")


def _read_loss_settings(loss: Loss) -> dict[str, Any]:
    """Return the fields of `Settings` that correspond to a PyKEEN loss."""
    if type(loss) is MarginRankingLoss and isinstance(loss.margin_activation, torch.nn.ReLU):
        return {"loss": "margin", "margin": loss.margin}
    if type(loss) is CrossEntropyLoss:
        return {"loss": "softmax"}
    raise ValueError(
        "GroupedTrainingLoop needs the loss marginranking with margin_activation=relu, "
        f"or crossentropy, got loss={type(loss).__name__}"
    )


def _read_optimizer_settings(optimizer: torch.optim.Optimizer) -> dict[str, Any]:
    """Return the fields of `Settings` that correspond to a torch optimizer."""
    class_name, options = type(optimizer).__name__, optimizer.defaults
    weight_decay = options.get("weight_decay", 0)
    if class_name.lower() not in ("sgd", "adagrad", "adam") or weight_decay:
        raise ValueError(
            "GroupedTrainingLoop needs SGD, Adagrad or Adam without weight decay, "
            f"got optimizer={class_name} with weight_decay={weight_decay}"
        )
    settings = {"optimizer": class_name.lower(), "learning_rate": options["lr"]}
    if options.get("momentum"):
        settings |= {"optimizer": "momentum", "momentum": options["momentum"]}
    return settings


def _create_graph_without_axioms(triples_factory: CoreTriplesFactory) -> KnowledgeGraph:
    """Return a graph with the entity and relation IDs of `triples_factory`, and no triples."""
    return KnowledgeGraph.from_facts(
        name="",
        ontology=Ontology(Axioms()),
        entities=list(map(str, range(triples_factory.num_entities))),
        relations=list(map(str, range(triples_factory.real_num_relations))),
        triples=as_int_matrix([], 3),
        classes=np.zeros(0, dtype=np.int64),
        aliases={},
    )
