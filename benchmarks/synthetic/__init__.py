"""A seeded generator of realistic graphs with known links, for training and for tests."""
