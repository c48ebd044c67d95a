import torch

from kgweave.integration.initialization import Moments, solve_cca
from kgweave.integration.settings import IntegrationSettings


def test_solve_cca_aligns_three_affine_images_through_chained_anchors(rng):
    latent = rng.standard_normal((400, 8))
    spaces = [
        torch.tensor(latent @ rng.standard_normal((8, dim)) + 3, dtype=torch.float32)
        for dim in (20, 32, 24)
    ]
    anchor_vectors = {
        (first, second): (spaces[first][:300], spaces[second][:300])
        for first, second in ((0, 1), (1, 2))
    }
    moments = list(map(Moments.from_vectors, spaces))
    mapper = solve_cca(moments, anchor_vectors, IntegrationSettings(latent_dim=8, ridge=0.01), rng)

    translated = mapper.translate(0, 2, spaces[0][300:])
    assert torch.cdist(translated, spaces[2]).argmin(dim=1).tolist() == list(range(300, 400))
