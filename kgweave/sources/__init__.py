"""Read any input: graphs, links and vectors, from files, URLs and Python objects."""
