"""`embed` with the name of a stock PyKEEN model."""

import pytest
import torch
from pykeen.evaluation import RankBasedEvaluator
from support.helpers import TOWN_ONTOLOGY, X, format_citizenships, generate_town_graph

import kgweave


@pytest.mark.parametrize(("model_name", "axioms"), [("MuRE", "all"), ("TransD", None)])
def test_embed_trains_stock_model(turtle, tmp_path, model_name, axioms):
    rng_state, test_path = torch.get_rng_state(), turtle(format_citizenships(range(10)))
    kgweave.embed(
        turtle(TOWN_ONTOLOGY + generate_town_graph()),
        valid=test_path,
        output=tmp_path / "out",
        model=model_name,
        axioms=axioms,
        dim=36,
        epochs=6,
        learning_rate=0.03,
    )
    assert torch.get_rng_state().equal(rng_state)
    result = kgweave.load(tmp_path / "out")
    assert type(result.model).__name__ == model_name

    metrics = kgweave.evaluate(result, test_path).groups["all"].filtered
    ids, relation = result.graph.entity_ids, result.graph.relation_ids[X + "citizenOf"]
    triples = torch.tensor([[ids[f"{X}p{i}"], relation, ids[f"{X}land{i % 5}"]] for i in range(10)])
    expected = RankBasedEvaluator().evaluate(
        result.model,
        triples,
        batch_size=10,
        use_tqdm=False,
        additional_filter_triples=[result.triples_factory.mapped_triples],
    )
    assert metrics.mr == pytest.approx(expected.get_metric("mr"))
    assert metrics.mr < 0.4 * len(result.graph)
    assert metrics.mrr == pytest.approx(max(validation["mrr"] for validation in result.run.checks))
