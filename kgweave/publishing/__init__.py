"""Write a result into a graph of a triple store."""
