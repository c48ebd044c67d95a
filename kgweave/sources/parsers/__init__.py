"""Detect the syntax of an RDF document, and parse it."""
