"""Explanations of links, and the order in which a person should review them."""
