import numpy as np
import pytest
from support.embedding_models import create_town_factory
from support.helpers import TOWN_ONTOLOGY, X

from kgweave.pykeen import AxiomNegativeSampler, Standing, knowledge


@pytest.mark.parametrize("create_inverse_triples", [False, True])
def test_sampler_draws_refuted_negatives_with_pykeen_ids(turtle, create_inverse_triples):
    factory = create_town_factory(create_inverse_triples=create_inverse_triples)
    triples = factory._add_inverse_triples_if_necessary(factory.mapped_triples)
    sampler = AxiomNegativeSampler(
        mapped_triples=triples,
        num_relations=factory.num_relations,
        num_negs_per_pos=5,
        axiom_share=1,
        knowledge=knowledge(factory, turtle(TOWN_ONTOLOGY)),
    )
    relations = triples[:, 1] // 2 if create_inverse_triples else triples[:, 1]
    positives = triples[relations == factory.relation_to_id[X + "livesIn"]]
    negatives, _ = sampler.sample(positives)
    assert (sampler.standing(positives, negatives) == Standing.REFUTED).all()

    def get_label_prefixes(entity_ids):
        labels = map(factory.entity_id_to_label.get, entity_ids.tolist())
        return np.array([label.rstrip("0123456789") for label in labels])

    originals = positives.repeat_interleave(5, 0)[:, ::2].ravel()
    replacements = negatives[..., ::2].ravel()
    is_replaced = originals != replacements
    assert is_replaced.view(-1, 2).sum(dim=1).eq(1).all()
    original_prefixes = get_label_prefixes(originals[is_replaced])
    assert (original_prefixes != get_label_prefixes(replacements[is_replaced])).all()
