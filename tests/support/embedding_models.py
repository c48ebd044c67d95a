"""Small models, batches, trainers and triples factories for the tests of embedding models."""

import numpy as np
import torch
from pykeen.triples import KGInfo, TriplesFactory

from kgweave.embedding.models.factory import create_model
from kgweave.embedding.settings import resolve_settings
from kgweave.embedding.training.batches import BatchSampler
from kgweave.embedding.training.entailments import find_equivalent_relations
from kgweave.embedding.training.trainer import Trainer
from kgweave.embedding.training.triple_index import TripleIndex
from support.helpers import TOWN_ONTOLOGY, generate_town_graph, parse_knowledge_graph, parse_turtle


def create_model_with_weights(model_class, entities, *relation_weights, relation_count=1, **kwargs):
    """Return a model of dimension 2 whose parameters are these nested lists, in order."""
    graph_info = KGInfo(len(entities), relation_count, create_inverse_triples=False)
    model = model_class(triples_factory=graph_info, embedding_dim=2, random_seed=0, **kwargs)
    for parameter, rows in zip(model.parameters(), [entities, *relation_weights], strict=True):
        parameter.data = torch.tensor(rows, dtype=torch.float32)
    return model


def build_epoch_shards(graph, settings, rng, *, with_entailments):
    """Return all shards of one epoch."""
    equivalents = find_equivalent_relations(graph) if with_entailments else None
    index = TripleIndex(graph, equivalents, use_axioms=settings.uses_axiom_negatives)
    sampler = BatchSampler(index, settings, use_shard_negatives=True)
    return [build_shard() for shards in sampler.sample_epoch(rng) for build_shard in shards]


def create_town_trainer(model_name, **overrides):
    """Return a seeded trainer for the town graph, which uses all axioms."""
    graph = parse_knowledge_graph(generate_town_graph() + TOWN_ONTOLOGY)
    rng = np.random.default_rng(0)
    settings = resolve_settings(model_name, dim=8, axioms="all", **overrides)
    return Trainer(create_model(graph, model_name, settings, rng), graph, settings, rng)


def create_town_factory(**kwargs):
    """Return the town graph with PyKEEN's IDs, in which rdf:type is not the first relation."""
    graph = parse_turtle(generate_town_graph() + ":p0 a:knows :p1 .")
    return TriplesFactory.from_labeled_triples(np.array(graph.terms)[graph.edges], **kwargs)
