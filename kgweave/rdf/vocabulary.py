"""The standard IRIs that kgweave interprets or writes."""

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
OWL = "http://www.w3.org/2002/07/owl#"
XSD = "http://www.w3.org/2001/XMLSchema#"
SKOS = "http://www.w3.org/2004/02/skos/core#"
PROV = "http://www.w3.org/ns/prov#"
VOID = "http://rdfs.org/ns/void#"
SEMAPV = "https://w3id.org/semapv/vocab/"
KGWEAVE = "urn:kgweave:vocab#"

STANDARD_PREFIXES = {"rdf": RDF, "rdfs": RDFS, "owl": OWL, "xsd": XSD, "skos": SKOS}
BUILT_IN = (RDF, RDFS, OWL, XSD)
"""Terms in these namespaces belong to the language, so they are never entities."""

TYPE = RDF + "type"
SAME_AS = OWL + "sameAs"
DIFFERENT_FROM = OWL + "differentFrom"
EQUIVALENT_CLASS = OWL + "equivalentClass"
EQUIVALENT_PROPERTY = OWL + "equivalentProperty"
EXACT_MATCH = SKOS + "exactMatch"

DECISIONS = "urn:kgweave:decisions"
"""The prefix of `mapping_set_id` in the SSSOM file of decisions that the report saves."""

IDENTITY = (SAME_AS, EXACT_MATCH, EQUIVALENT_CLASS, EQUIVALENT_PROPERTY)
"""The predicates that state that two IRIs denote the same entity."""

HIERARCHY = (RDFS + "subClassOf", RDFS + "subPropertyOf", RDFS + "domain", RDFS + "range")
