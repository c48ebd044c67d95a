import pytest
from support.embedding_models import build_epoch_shards
from support.helpers import ANIMAL_GRAPH, X, parse_knowledge_graph

from kgweave.embedding.settings import Settings


@pytest.mark.parametrize("loss", ["margin", "softmax"])
@pytest.mark.parametrize("with_entailments", [False, True])
def test_epoch_has_stated_and_entailed_triples(rng, with_entailments, loss):
    graph = parse_knowledge_graph(ANIMAL_GRAPH)
    settings = Settings(
        loss=loss,
        group_size=2,
        negatives_per_shard=9,
        equivalent_class_weight=1,
        inverse_weight=0.5,
    )

    def format_triple(batch, group, query_entity, target):
        names = [graph.entities[entity].removeprefix(X) for entity in (query_entity, target)]
        head, tail = names if batch.predict_tail[group] else names[::-1]
        return head, graph.relations[batch.relations[group]].removeprefix(X), tail

    weights, negative_flags = {}, []
    for batch in build_epoch_shards(graph, settings, rng, with_entailments=with_entailments):
        for group, index in batch.weights.nonzero():
            query_entity = batch.query_entities[group, index]
            triple = format_triple(batch, group, query_entity, batch.targets[group, index])
            weights[triple] = max(weights.get(triple, 0), batch.weights[group, index].item())
            columns = [index] if loss == "margin" else slice(None)
            negatives = [*batch.group_negatives[group, columns], *batch.shard_negatives]
            for negative, flag in zip(
                negatives, batch.is_false_negative[group, index], strict=True
            ):
                negative_triple = format_triple(batch, group, query_entity, negative)
                negative_flags.append((negative_triple, bool(flag)))

    type_iri = graph.relations[0]
    entailed_weights = {
        ("paris", "homeOf", "tom"): 0.5,
        ("paris", "homeOf", "felix"): 0.5,
        ("tom", "inhabits", "paris"): 1,
        ("rex", "livesIn", "rome"): 0.5,
        ("rex", "inhabits", "rome"): 0.5,
        ("tom", type_iri, "Feline"): 1,
        ("felix", type_iri, "Feline"): 1,
    }
    assert len(weights) == len(graph.triples) + (len(entailed_weights) if with_entailments else 0)
    assert (entailed_weights.items() <= weights.items()) == with_entailments
    assert all(flag == (triple in weights) for triple, flag in negative_flags)


def test_equivalent_types_are_sampled_by_weight(rng):
    instances = "".join(f":e{index} a :C ." for index in range(2000))
    graph = parse_knowledge_graph(":C owl:equivalentClass :D ." + instances)
    shards = build_epoch_shards(graph, Settings(), rng, with_entailments=True)
    assert sum(batch.weights.sum() for batch in shards) == pytest.approx(2000 * 1.1, abs=50)


@pytest.mark.parametrize(
    ("axioms", "refuted_names"),
    [
        ("", []),
        (":p rdfs:domain :Place .", ["tom"]),
        (":p a owl:FunctionalProperty .", ["tom", "rome"]),
    ],
)
def test_in_batch_negatives_are_refuted_targets(rng, axioms, refuted_names):
    towns = "".join(f":e{index} a :Town ." for index in range(2000))
    graph = parse_knowledge_graph(ANIMAL_GRAPH + towns + axioms + ":tom :p :x . :rome :p :y .")
    settings = Settings(
        group_size=2, negatives_per_group=2, axiom_negative_fraction=0, in_batch_negative_fraction=1
    )
    recurring_negatives = set(range(len(graph)))
    for _ in range(12):
        for batch in build_epoch_shards(graph, settings, rng, with_entailments=False):
            mask = (batch.relations == graph.relation_ids[X + "p"]) & ~batch.predict_tail
            for negatives in batch.group_negatives[mask]:
                recurring_negatives &= set(negatives.tolist())
    assert recurring_negatives == {graph.entity_ids[X + name] for name in refuted_names}
