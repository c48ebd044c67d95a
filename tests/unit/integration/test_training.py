import numpy as np
from support.space_mappers import create_dense_anchors, create_identity_fedcoder

from kgweave.integration.settings import IntegrationSettings
from kgweave.integration.training import fit_mapper
from kgweave.integration.training_space import TrainingSpace


def test_fit_mapper_cost_is_linear_in_space_count(rng, monkeypatch):
    space_count, step_count, trained_pairs = 12, 5, []
    anchors, mapper = create_dense_anchors(space_count), create_identity_fedcoder(space_count)
    compute_anchor_loss = mapper.compute_anchor_loss

    def record_pair(left, right, settings):
        trained_pairs.append((left.space_index, right.space_index))
        return compute_anchor_loss(left, right, settings)

    monkeypatch.setattr(mapper, "compute_anchor_loss", record_pair)
    spaces = [TrainingSpace(np.eye(2, dtype=np.float32))] * space_count
    fit_mapper(
        mapper, spaces, anchors, IntegrationSettings(batch_size=8), rng, step_count=step_count
    )
    assert len(trained_pairs) == step_count * space_count
    assert set(trained_pairs) == anchors.keys()
