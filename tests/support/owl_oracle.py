"""owlrl as an independent oracle for entailment and consistency."""

import owlrl
import rdflib
from hypothesis import strategies as st

from support.helpers import PREFIXES

_ERROR_PREDICATE = rdflib.URIRef("http://www.daml.org/2002/03/agents/agent-ont#error")


def parse_with_rdflib(turtle_text):
    return rdflib.Graph().parse(data=PREFIXES + turtle_text)


def add_entailments(graph):
    """Add the OWL RL closure to an rdflib graph, and return that graph."""
    owlrl.DeductiveClosure(owlrl.OWLRL_Semantics).expand(graph)
    return graph


def is_consistent(graph):
    """Return whether the OWL RL closure, which is added to `graph`, has no contradiction."""
    return (None, _ERROR_PREDICATE, None) not in add_entailments(graph)


def compute_entailed_triples(turtle_text, namespace):
    """Return as strings the entailed triples whose object is in `namespace`."""
    closure = add_entailments(parse_with_rdflib(turtle_text))
    return {tuple(map(str, triple)) for triple in closure if str(triple[2]).startswith(namespace)}


def create_axiom_strategy(predicates, name_prefix):
    """Return a strategy for Turtle with 1 to 7 axioms between five terms."""
    term = st.integers(0, 4).map(lambda index: f":{name_prefix}{index}")
    axiom = st.tuples(term, st.sampled_from(predicates), term).map(" ".join)
    return st.lists(axiom, min_size=1, max_size=7).map(lambda lines: " .\n".join(lines) + " .\n")
