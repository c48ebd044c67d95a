"""The features and the discrete outcomes of candidate pairs."""
