"""The code paths of `align` for large inputs and small machines, exercised on small inputs."""

from functools import partial
from itertools import combinations

import pytest
from generator import generate_graphs
from support.helpers import (
    EXAMPLE,
    SyntheticDataset,
    compute_f1,
    get_link_pairs,
    select_individuals,
)

import kgweave
from kgweave import CapacityError
from kgweave.commands.align_stages import AlignOptions
from kgweave.matching import linker
from kgweave.matching.settings import MatcherSettings
from kgweave.runtime import resources


def test_batched_queries_preserve_f1(tmp_path, monkeypatch):
    sources = generate_graphs(tmp_path, entity_count=1500)
    options = {"links_only": True}
    gold_paths = [tmp_path / "anchors.nt", tmp_path / "test.nt"]
    unbatched_f1 = kgweave.evaluate(kgweave.align(*sources, **options), gold_paths).f1
    settings = MatcherSettings(max_queries_per_round=300, calibration_sample_size=200)
    monkeypatch.setattr(
        "kgweave.commands.align.AlignOptions", partial(AlignOptions, matcher_settings=settings)
    )
    batched_f1 = kgweave.evaluate(kgweave.align(*sources, **options), gold_paths).f1
    assert batched_f1 > unbatched_f1 - 0.01 > 0.96


def test_ten_sources_need_only_25_matcher_runs(turtle, monkeypatch):
    """Entities 60 to 89 occur only in sources c and h, so the schedule must include that pair."""
    dataset, prefixes = SyntheticDataset(90), "abcdefghij"
    sources = []
    for prefix in prefixes:
        view = dataset.generate_view(prefix, range(90 if prefix in "ch" else 60))
        declaration = f"@prefix {prefix}x: <http://{prefix}.example/> .\n"
        sources.append(turtle(declaration + view.replace(f"{prefix}:", f"{prefix}x:")))
    run_matcher, calls = linker._bootstrap_pair, []

    def record_call(*task):
        calls.append(None)
        return run_matcher(*task)

    monkeypatch.setattr(linker, "_bootstrap_pair", record_call)
    result = kgweave.align(*sources, links_only=True)
    links = select_individuals(get_link_pairs(result))
    common_pairs = set().union(
        *(dataset.get_true_pairs(range(60), *pair) for pair in combinations(prefixes, 2))
    )
    rare_pairs = dataset.get_true_pairs(range(60, 90), "c", "h")
    assert len(calls) == 25
    assert compute_f1(links, common_pairs | rare_pairs) > 0.98
    assert len(rare_pairs & links) > 27
    assert len(kgweave.explain(result, result.links[0].subject)) == 9


def test_result_is_independent_of_thread_count(example):
    ontology_path = example.run.ontology_files[0].path
    for thread_count in (1, 4):
        result = kgweave.align(*EXAMPLE, ontology=ontology_path, threads=thread_count)
        assert result.links == example.links
        assert result.embeddings.vectors.tobytes() == example.embeddings.vectors.tobytes()


def test_capacity_error_precedes_matching(tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text("300000000\n")
    monkeypatch.setattr(resources, "CGROUP_DIRECTORY", tmp_path)
    stages = set()
    with pytest.raises(CapacityError, match=r"the limit is 0\.3 GB; use --links-only"):
        kgweave.align(*EXAMPLE, progress=lambda stage, fraction: stages.add(stage))
    assert stages == {"Reading"}
    assert kgweave.align(*EXAMPLE, links_only=True).links
