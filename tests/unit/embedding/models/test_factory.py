import pytest
from support.helpers import parse_knowledge_graph

from kgweave import UsageError
from kgweave.embedding.models.factory import create_model
from kgweave.embedding.settings import Settings


def test_create_model_rejects_oversized_matrices(rng):
    graph = parse_knowledge_graph("".join(f":a :p{index} :b ." for index in range(300)))
    with pytest.raises(UsageError, match="301 matrices of dimension 2048 would take 5 GB"):
        create_model(graph, "transr", Settings(dim=2048), rng)
