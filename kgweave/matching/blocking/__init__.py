"""Candidate generation: a cascade from exact keys to similarity search."""
