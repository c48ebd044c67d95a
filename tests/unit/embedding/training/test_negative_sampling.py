import numpy as np
import pytest
from support.helpers import ANIMAL_GRAPH, X, parse_knowledge_graph

from kgweave.embedding.training.negative_sampling import NegativeGenerator, Standing

HEAD, TAIL = 0, 1


@pytest.fixture
def graph():
    return parse_knowledge_graph(
        ANIMAL_GRAPH + ":tom :likes :rex . :likes rdfs:range :Cat . :stray :likes :tom ."
    )


@pytest.fixture
def generator(graph):
    return NegativeGenerator(graph, use_axioms=True)


def get_constraint(graph, generator, relation_name, side):
    """Return the constraint on one side of the triple (tom, relation, Cat)."""
    relation = (
        graph.type_relation if relation_name == "type" else graph.relation_ids[X + relation_name]
    )
    triple = [graph.entity_ids[X + "tom"], relation, graph.entity_ids[X + "Cat"]]
    return generator.get_constraints(np.array([triple]))[0, side]


@pytest.mark.parametrize(
    ("relation_name", "side", "expected"),
    [
        ("livesIn", TAIL, {"tom", "felix", "rex"}),
        ("livesIn", HEAD, {"paris", "rome"}),
        ("type", HEAD, {"paris", "rome"}),
        ("type", TAIL, {"Place", "Town"}),
    ],
)
def test_sample_entities_draws_refuted_entities(
    graph, generator, rng, relation_name, side, expected
):
    constraints = np.full(400, get_constraint(graph, generator, relation_name, side))
    entities = generator.sample_entities(constraints, axiom_fraction=1, rng=rng)
    assert {graph.entities[entity].removeprefix(X) for entity in entities} == expected


def test_sample_entities_falls_back_to_unseen_entities(rng):
    graph = parse_knowledge_graph(":p rdfs:range :C . :a :p :b . :b a :C .")
    generator = NegativeGenerator(graph, use_axioms=True)
    constraint = generator.get_constraints(graph.triples[graph.triples[:, 1] == 1])[0, TAIL]
    entities = generator.sample_entities(np.full(200, constraint), axiom_fraction=1, rng=rng)
    assert set(entities.tolist()) == set(range(len(graph))) - {graph.entity_ids[X + "b"]}


def test_sample_sides_corrupts_tail_of_functional_property(graph, generator, rng):
    assert generator.sample_sides(np.full(50, graph.relation_ids[X + "livesIn"]), rng).all()


def test_get_standings(graph, generator):
    entities = np.array([graph.entity_ids[X + name] for name in ("felix", "rex", "stray", "rome")])
    standings = generator.get_standings(get_constraint(graph, generator, "likes", TAIL), entities)
    assert standings.tolist() == [Standing.FITS, Standing.UNSEEN, Standing.UNSEEN, Standing.REFUTED]
