"""Predict the facts that one source lacks, from the sources that are linked to it."""
