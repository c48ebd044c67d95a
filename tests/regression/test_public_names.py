"""The names that `kgweave` exports."""

import pytest

import kgweave

PUBLIC_NAMES = [
    "Alignment",
    "AlignmentEvaluation",
    "CapacityError",
    "ClusterError",
    "EmbeddedGraph",
    "Embeddings",
    "Endpoint",
    "Evaluation",
    "Explanation",
    "FactEvaluation",
    "Inspection",
    "Integration",
    "KgweaveError",
    "Link",
    "LinkEvaluation",
    "Merged",
    "Neighbours",
    "OutputError",
    "PredictedFacts",
    "Predictions",
    "Publication",
    "ReasonerError",
    "SourceError",
    "Space",
    "Table",
    "TrainingError",
    "Triples",
    "UsageError",
    "align",
    "dedupe",
    "embed",
    "evaluate",
    "explain",
    "export",
    "inspect",
    "integrate",
    "link",
    "load",
    "merge",
    "predict",
    "publish",
    "serve",
    "similar",
    "translate",
]


def test_all_lists_exactly_the_public_names():
    assert kgweave.__all__ == PUBLIC_NAMES


@pytest.mark.parametrize("name", PUBLIC_NAMES)
def test_public_name_resolves_to_class_or_function(name):
    value = getattr(kgweave, name)
    assert callable(value) and value.__name__ == name
    assert name in dir(kgweave)
