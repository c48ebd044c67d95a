"""Read the inputs of a run, and extract the names, values and text vectors of their entities."""
