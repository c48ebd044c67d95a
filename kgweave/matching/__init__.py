"""Entity resolution: blocking, comparison, scoring, constraints and clustering."""
