import numpy as np
from support.helpers import TOWN_ONTOLOGY, generate_town_graph, parse_knowledge_graph

from kgweave.embedding.settings import resolve_settings
from kgweave.embedding.training.batches import NO_SUBRELATION
from kgweave.embedding.training.procedure import train_model
from kgweave.embedding.training.warm_up import cluster_vectors


def test_cluster_vectors_groups_close_vectors(rng):
    cluster_ids = cluster_vectors(np.array([[0, 1], [5, 5], [0, 1.1], [5, 5.1]]), 2, rng)
    assert cluster_ids[0] == cluster_ids[2] != cluster_ids[1] == cluster_ids[3]


def test_warm_up_splits_only_large_relations(rng):
    graph = parse_knowledge_graph(TOWN_ONTOLOGY + generate_town_graph())
    settings = resolve_settings("transrowl-hrs3", dim=16, min_steps=40, min_triples_to_split=210)
    trainer = train_model(graph, "transrowl-hrs3", settings, rng).trainer
    shift_norms = trainer.model.subrelations().detach().abs().sum(dim=(1, 2))
    assert shift_norms.nonzero().ravel().tolist() == [graph.type_relation]
    is_type = graph.triples[:, 1] == graph.type_relation
    subrelation_ids = trainer.batch_sampler.subrelation_ids[: len(is_type)]
    assert set(subrelation_ids[is_type]) == {0, 1, 2}
    assert set(subrelation_ids[~is_type]) == {NO_SUBRELATION}
