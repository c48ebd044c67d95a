"""Models, a negative sampler and a training loop for PyKEEN. Importing this imports PyKEEN."""

from kgweave.embedding.pykeen_adapter.safe_import import import_pykeen

import_pykeen()

from kgweave.embedding.models.grouped_models import (
    ComplEx,
    DistMult,
    RotatE,
    TransE,
    TransR,
    TransROWL,
    TransROWLHRS,
    TransROWLHRS3,
    TransROWLR,
)
from kgweave.embedding.pykeen_adapter.negative_sampler import AxiomNegativeSampler
from kgweave.embedding.training.negative_sampling import Standing
from kgweave.pykeen.ontology import knowledge
from kgweave.pykeen.training_loop import GroupedTrainingLoop

__all__ = [
    "AxiomNegativeSampler",
    "ComplEx",
    "DistMult",
    "GroupedTrainingLoop",
    "RotatE",
    "Standing",
    "TransE",
    "TransR",
    "TransROWL",
    "TransROWLHRS",
    "TransROWLHRS3",
    "TransROWLR",
    "knowledge",
]
