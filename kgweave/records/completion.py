"""What `align` learns in order to predict one source's facts from the others."""

from typing import Any, NamedTuple

from kgweave.utils.arrays import BoolArray, FloatArray, IntArray, NamedArrays


class SourceMapping(NamedTuple):
    """From the IDs of one source to those of the fused graph."""

    nodes: IntArray
    """By entity ID."""
    confidence: FloatArray
    """By entity ID, that of its most certain link, or 1 if no link is needed to identify it."""
    roles: IntArray
    """By relation ID: twice the fused relation, plus 1 if that is its inverse."""
    is_learned: BoolArray
    """By relation ID, whether only shared facts suggest that it equals another source's."""


class CompletionModel(NamedTuple):
    mappings: list[SourceMapping]
    model_name: str
    settings: dict[str, Any]
    """Of the embedding model of the fused graph, by attribute of `Settings`."""
    weights: NamedArrays
    """Its state dict."""
    coefficients: FloatArray
    """The weight of each of `QUERY_FEATURES`."""
