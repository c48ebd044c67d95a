from dataclasses import replace

import numpy as np
import pytest
import torch
from support.embedding_models import create_town_trainer

from kgweave.integration.training_space import TrainingSpace


@pytest.fixture
def space():
    trainer = create_town_trainer("transe")
    return TrainingSpace(np.ones((len(trainer.graph), 3), np.float32), trainer.model, trainer)


def test_space_without_trainer_keeps_model_vectors(space):
    vectors = replace(space, trainer=None).get_vectors(np.arange(len(space)))
    expected = torch.cat([torch.ones(len(space), 3), space.model.get_entity_vectors()], dim=1)
    assert vectors.equal(expected)


def test_space_rejects_trainer_without_its_model(space):
    with pytest.raises(ValueError, match=r"model must be trainer\.model"):
        replace(space, model=None)
