"""RDF terms, IRIs and CURIEs, literal values, and dictionary-encoded graphs."""
