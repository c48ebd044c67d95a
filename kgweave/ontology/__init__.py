"""OWL and RDFS axioms, their closure, and the triples that violate them."""
