"""The embedding models: interactions, representations, model classes and their factory."""
