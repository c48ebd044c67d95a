"""Convert Python objects to graphs, without importing the libraries that define them."""
