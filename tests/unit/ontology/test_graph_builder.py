from hypothesis import given, settings
from support.helpers import X, parse_knowledge_graph
from support.owl_oracle import compute_entailed_triples, create_axiom_strategy

from kgweave.ontology.entity_kinds import EntityKind
from kgweave.rdf.vocabulary import TYPE


@settings(max_examples=15)
@given(create_axiom_strategy(["rdfs:subClassOf", "owl:equivalentClass"], "C"))
def test_inherited_types_match_owlrl(schema):
    text = schema + ":it a :C0 ."
    graph = parse_knowledge_graph(text)
    type_ids = graph.types[[graph.entity_ids[X + "it"]]].indices
    closure = compute_entailed_triples(text, X)
    expected = {tail for head, relation, tail in closure if (head, relation) == (X + "it", TYPE)}
    assert {graph.entities[type_id] for type_id in type_ids} == expected


def test_facts_exclude_axioms_and_anchors():
    graph = parse_knowledge_graph("""
        :Cat rdfs:subClassOf [ owl:onProperty :eats ; owl:someValuesFrom :Fish ] .
        :eats rdfs:domain [ owl:unionOf ( :Cat :Dog ) ] .
        :tom a :Cat ; :eats :jerry ; owl:sameAs b:tom .
    """)
    facts = {
        (graph.entities[head], graph.relations[relation], graph.entities[tail])
        for head, relation, tail in graph.triples
    }
    assert facts == {(X + "tom", TYPE, X + "Cat"), (X + "tom", X + "eats", X + "jerry")}
    kinds = dict(zip(graph.entities, graph.kinds, strict=True))
    assert "http://b.example/tom" not in kinds
    assert [kinds[X + name] for name in ("tom", "Cat", "eats")] == [
        EntityKind.INDIVIDUAL,
        EntityKind.CLASS,
        EntityKind.PROPERTY,
    ]
