"""The public result classes. Their methods delegate to the lower layers."""
