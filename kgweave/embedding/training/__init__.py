"""Relation-grouped training with sparse updates, and with negatives and terms from axioms."""
