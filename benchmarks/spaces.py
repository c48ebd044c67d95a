"""Run `kgweave integrate` on the datasets of the FedCoder paper, with 80% of the links as anchors.

`--part timed` runs the command line with default settings. `--part table` reproduces the paper's
table. `--part growth` measures time and quality for two to five spaces.
"""

import argparse
import re
import tempfile
import time
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
from benchmark_data import SAME_AS, LinkDataset, read_triples
from harness import map_in_processes, measure_kgweave, print_header, print_row

import kgweave

DBP15K_DATASETS = ("dbp15k_fr_en", "dbp15k_zh_en")
MODELS = ("transe", "rotate", "distmult", "complex")
MODEL_PAIRS = [(model, model) for model in MODELS] + [("transe", model) for model in MODELS[1:]]
METHODS = {
    "FedCoder": {},
    "Vectors only": {"vectors_only": True},
    "Projection": {"method": "projection"},
    "Orthogonal": {"method": "orthogonal"},
    "Latent-orthogonal": {"method": "latent-orthogonal"},
}
FAST_METHODS = ("FedCoder", "Vectors only", "Projection")
"""The orthogonal baselines are too slow for the larger datasets."""
JOINT_METHODS = ("fedcoder", "projection", "translation", "identity")


class Task(NamedTuple):
    name: str
    graphs: list[Path]
    anchors: Path
    test: Path


def write_triples(path: Path, triples) -> Path:
    lines = (f"<{head}> <{relation}> <{tail}> .\n" for head, relation, tail in triples)
    path.write_text("".join(lines), encoding="utf-8")
    return path


def create_task(
    name: str, graphs: list[Path], clusters: list[list[str]], work_directory: Path
) -> Task:
    """Split whole `clusters` into anchors and tests, so that anchors entail no test link."""
    order = np.random.default_rng(0).permutation(len(clusters))
    paths = []
    for split, indices in zip(
        ("anchors", "test"), np.split(order, [len(order) * 4 // 5]), strict=True
    ):
        pairs = (pair for index in indices for pair in combinations(clusters[index], 2))
        links = ((left, SAME_AS, right) for left, right in pairs)
        paths.append(write_triples(work_directory / f"{name}-{split}.nt", links))
    return Task(name, graphs, *paths)


def create_dbp15k_task(data_directory: Path, name: str, work_directory: Path) -> Task:
    dataset = LinkDataset(data_directory / "align" / name)
    links = sorted(map(list, dataset.read_gold_links("train") + dataset.read_gold_links("test")))
    return create_task(name, dataset.graphs[::-1], links, work_directory)


def create_freebase_task(data_directory: Path, name: str, work_directory: Path) -> Task:
    """Sample induced subgraphs of FB15k-237 with distinct IRIs: five for "fb5", and else two."""
    paths = sorted((data_directory / "complete" / "fb15k-237").glob("*.nt.gz"))
    triples = [
        [term.value for term in quad.triple] for path in paths for quad in read_triples(path)
    ]
    entities = sorted({entity for head, _, tail in triples for entity in (head, tail)})
    draws = np.random.default_rng(0).random((5, len(entities)))
    entity_masks = draws < 0.3 if name == "fb5" else [draws[0] < 0.6, draws[0] >= 0.4]
    graphs, iris_by_entity = [], {entity: [] for entity in entities}
    for graph_index, mask in enumerate(entity_masks):
        iris = {
            entities[index]: f"urn:graph{graph_index}:{index}" for index in np.flatnonzero(mask)
        }
        subgraph = [triple for triple in triples if triple[0] in iris and triple[2] in iris]
        renamed_triples = ((iris[head], relation, iris[tail]) for head, relation, tail in subgraph)
        graphs.append(write_triples(work_directory / f"{name}-{graph_index}.nt", renamed_triples))
        for entity in {entity for head, _, tail in subgraph for entity in (head, tail)}:
            iris_by_entity[entity].append(iris[entity])
    clusters = [iris for iris in iris_by_entity.values() if len(iris) > 1]
    return create_task(name, graphs, clusters, work_directory)


def get_space_path(task: Task, graph_index: int, model: str) -> Path:
    return task.anchors.with_name(f"{task.name}-{graph_index}-{model}")


def embed_graph(task: Task, graph_index: int, model: str) -> None:
    # The seeds differ, as those of independently trained spaces would.
    output_directory = get_space_path(task, graph_index, model)
    kgweave.embed(task.graphs[graph_index], model=model, seed=graph_index, output=output_directory)


def evaluate_ranks(result, task: Task) -> str:
    """Return the table cell "MR / Hits@10"."""
    ranks = kgweave.evaluate(result, task.test).ranks
    return f"{ranks.mr:.1f} / {100 * ranks.hits_at_10:.1f}"


def integrate_and_evaluate(task: Task, models: tuple[str, ...], options: dict[str, object]) -> str:
    """Return one table cell. Without `options`, it adds the ranks among linked entities only."""
    spaces = [get_space_path(task, index, model) for index, model in enumerate(models)]
    result = kgweave.integrate(*spaces, anchors=task.anchors, **options)
    if options:
        return evaluate_ranks(result, task)
    # The paper does not specify the candidate set of its ranks.
    linked_iris = set(
        re.findall("<(.*?)>", task.anchors.read_text("utf-8") + task.test.read_text("utf-8"))
    )
    linked_spaces = [
        replace(space, rows={iri: row for iri, row in space.rows.items() if iri in linked_iris})
        for space in result.spaces
    ]
    linked_result = replace(result, spaces=linked_spaces)
    return f"{evaluate_ranks(result, task)} ({evaluate_ranks(linked_result, task)})"


def format_models(models: tuple[str, ...]) -> str:
    return " with ".join(dict.fromkeys(models))


def print_timing_table(data_directory: Path, work_directory: Path) -> None:
    print_header("Set", "MR / Hits@10", "embed, s", "integrate, s", "GB")
    output_directory = work_directory / "out"
    for name in DBP15K_DATASETS:
        task = create_dbp15k_task(data_directory, name, work_directory)
        spaces = [get_space_path(task, index, "transe") for index in (0, 1)]
        embed_runs = [
            measure_kgweave("embed", graph, "--model", "transe", "-o", space)
            for graph, space in zip(task.graphs, spaces, strict=True)
        ]
        run = measure_kgweave(
            "integrate", *spaces, "--anchors", task.anchors, "-o", output_directory
        )
        print_row(
            task.name,
            evaluate_ranks(output_directory, task),
            " + ".join(f"{embed_run.seconds:.0f}" for embed_run in embed_runs),
            f"{run.seconds:.1f}",
            f"{run.peak_gigabytes:.2f}",
        )


def print_method_tables(data_directory: Path, work_directory: Path) -> None:
    freebase_task = create_freebase_task(data_directory, "split15k-237", work_directory)
    tasks = [freebase_task]
    tasks += [create_dbp15k_task(data_directory, name, work_directory) for name in DBP15K_DATASETS]
    embed_calls = [(task, index, model) for task in tasks for model in MODELS for index in (0, 1)]
    list(map_in_processes(embed_graph, embed_calls))
    rows = [
        (task, models, METHODS if task is freebase_task else FAST_METHODS)
        for task in tasks
        for models in MODEL_PAIRS
    ]
    calls = [(task, models, METHODS[name]) for task, models, names in rows for name in names]
    cells = map_in_processes(integrate_and_evaluate, calls)
    print_header("Set", "Spaces", *METHODS)
    for task, models, names in rows:
        row = [next(cells) if name in names else "" for name in METHODS]
        print_row(task.name, format_models(models), *row)
    cells.close()

    model_pairs = [("transe", "transe"), ("transe", "distmult")]
    configs = [{"mode": "joint", "method": method} for method in JOINT_METHODS]
    configs.append({"mode": "fine-tune"})
    calls = [(freebase_task, models, options) for models in model_pairs for options in configs]
    cells = map_in_processes(integrate_and_evaluate, calls)
    print_header(
        "Spaces", *(f"Joint, {method}" for method in JOINT_METHODS), "Fine-tuned, fedcoder"
    )
    for models in model_pairs:
        print_row(format_models(models), *(next(cells) for _ in configs))


def print_scaling_table(data_directory: Path, work_directory: Path) -> None:
    """Print time and quality by space count, and plot them to docs/fb5.png.

    Quality is measured between the first two spaces, so that all points share their test links.
    """
    from matplotlib.figure import Figure

    task, space_counts = create_freebase_task(data_directory, "fb5", work_directory), range(2, 6)
    list(map_in_processes(embed_graph, [(task, index, "transe") for index in range(5)]))
    spaces = [kgweave.load(get_space_path(task, index, "transe")) for index in range(5)]
    kgweave.integrate(*spaces[:2], anchors=task.anchors)  # a warm-up, so that imports are not timed
    figure = Figure(figsize=(8, 3), layout="constrained")
    time_axes, quality_axes = figure.subplots(1, 2, sharex=True)
    print_header("Method", *(f"{space_count} spaces: s, Hits@10" for space_count in space_counts))
    for name in FAST_METHODS:
        durations, hit_rates = [], []
        for space_count in space_counts:
            start_time = time.perf_counter()
            result = kgweave.integrate(*spaces[:space_count], anchors=task.anchors, **METHODS[name])
            durations.append(time.perf_counter() - start_time)
            hits_by_direction = [
                direction.ranks.hits_at_10
                for direction in kgweave.evaluate(result, task.test).directions
                if {direction.source, direction.target} == {"space 0", "space 1"}
            ]
            hit_rates.append(100 * np.mean(hits_by_direction))
        print_row(name, *map("{:.1f}, {:.1f}".format, durations, hit_rates))
        time_axes.plot(space_counts, durations, marker="o", label=name)
        quality_axes.plot(space_counts, hit_rates, marker="o", label=name)
    time_axes.set(xlabel="Spaces", ylabel="Seconds", xticks=space_counts, ylim=(0, None))
    quality_axes.set(xlabel="Spaces", ylabel="Hits@10 between the first two, %")
    time_axes.legend()
    figure.savefig(Path(__file__).parent.parent / "docs" / "fb5.png", dpi=110)


def main() -> None:
    benchmarks = {
        "timed": print_timing_table,
        "table": print_method_tables,
        "growth": print_scaling_table,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, metavar="DATA", help="directory with align/ and complete/"
    )
    parser.add_argument("--part", choices=benchmarks, default="timed")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work_directory:
        benchmarks[arguments.part](arguments.data, Path(work_directory))


if __name__ == "__main__":
    main()
