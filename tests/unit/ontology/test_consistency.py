import random

from support.helpers import parse_knowledge_graph
from support.owl_oracle import is_consistent, parse_with_rdflib

from kgweave.ontology.consistency import ConsistencyChecker

CLASSES = [":A", ":B", ":C", ":D"]
PROPERTIES = [":p", ":q", ":r"]
CHARACTERISTICS = ["owl:AsymmetricProperty", "owl:IrreflexiveProperty", "owl:SymmetricProperty"]
AXIOM_TEMPLATES = [
    (CLASSES, ["rdfs:subClassOf", "owl:disjointWith"], CLASSES),
    (PROPERTIES, ["rdfs:domain", "rdfs:range"], CLASSES),
    (PROPERTIES, ["rdfs:subPropertyOf", "owl:inverseOf"], PROPERTIES),
    (PROPERTIES, ["a"], CHARACTERISTICS),
]


def generate_turtle(rng):
    """Return 3 to 7 random axioms, a consistent base graph, and one random fact."""
    templates = rng.choices(AXIOM_TEMPLATES, k=rng.randint(3, 7))
    axioms = " .\n".join(" ".join(map(rng.choice, template)) for template in templates)
    fact = rng.choice([":x :p :y", ":x :p :x", ":x a :C"])
    return f"{axioms} . :A owl:disjointWith :B . :x a :A . :y a :B ; :q :x . {fact} ."


def has_refuted_triple(text):
    graph = parse_knowledge_graph(text)
    return ConsistencyChecker(graph).is_refuted(graph.triples).any()


def test_is_refuted_implies_owlrl_inconsistency():
    rng = random.Random(0)
    refuted_texts = list(filter(has_refuted_triple, (generate_turtle(rng) for _ in range(50))))
    assert len(refuted_texts) >= 20
    for text in refuted_texts:
        assert not is_consistent(parse_with_rdflib(text)), text
