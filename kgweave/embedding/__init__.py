"""Knowledge graph embedding models that use an ontology, with their training and ranking.

Nothing is imported here, so that `settings` can be used without the seconds that torch takes to
import.
"""
