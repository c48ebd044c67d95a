"""Compare the training and ranking throughput of kgweave and of unmodified PyKEEN.

Both train through PyKEEN's `train`, at dimension 100, with the margin loss, one negative and
AdaGrad. Each measurement runs in a new process, because kgweave's use of memory would help PyKEEN.
"""

import logging
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch
from harness import create_parser, print_header, print_row
from pykeen import models
from pykeen.evaluation import RankBasedEvaluator
from pykeen.training import SLCWATrainingLoop, TrainingCallback

import kgweave
from kgweave import pykeen as kgweave_pykeen
from kgweave.embedding.known_triples import KnownTriples
from kgweave.embedding.models.conversion import build_triples_factory
from kgweave.embedding.ranking import rank_triples
from kgweave.embedding.settings import resolve_settings
from kgweave.preprocessing.held_out import encode_held_out_triples
from kgweave.preprocessing.inputs import InputDescriptors, prepare_inputs, read_inputs
from kgweave.preprocessing.read_options import ReadOptions
from kgweave.runtime.torch_settings import limit_torch_threads
from kgweave.sources.descriptor import SourceDescriptor
from kgweave.sources.reader import read_graph

BATCH_SIZES = {"TransE": (4096, 16384, 65536, 131072), "TransR": (128, 256, 512, 768, 2048)}
BASELINE_TRANSR_TRIPLE_COUNT = 24_576
"""A sample size, because a full epoch takes a minute at some batch sizes."""


class EpochTimer(TrainingCallback):
    def __init__(self) -> None:
        super().__init__()
        self.end_times: list[float] = []

    def post_epoch(self, epoch: int, epoch_loss: float, **kwargs: object) -> None:
        self.end_times.append(time.perf_counter())


def run_in_subprocess(function, *arguments, **options):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments, **options).result()


def measure_training_throughput(
    directory: Path, model_name: str, batch_size: int, *, is_baseline: bool
) -> float:
    """Return the triples per second in the median epoch after the first.

    Triples that axioms imply are not counted.
    """
    sources, ontologies = (
        [SourceDescriptor.from_argument(path, role) for path in directory.glob(f"{role}.nt.gz")]
        for role in ("train", "ontology")
    )
    descriptors = InputDescriptors(sources=sources, ontologies=ontologies)
    inputs = prepare_inputs(read_inputs(descriptors, ReadOptions()), ReadOptions())
    graph = inputs.graphs[0].select_facts()
    factory = build_triples_factory(graph)
    dimensions, epoch_count = {"embedding_dim": 100}, 6 if is_baseline else 30
    if is_baseline and model_name == "TransR":
        order = np.random.default_rng(0).permutation(factory.num_triples)
        sample = factory.mapped_triples[order[:BASELINE_TRANSR_TRIPLE_COUNT]]
        factory = factory.clone_and_exchange_triples(sample)
        dimensions, epoch_count = dimensions | {"relation_dim": 100}, 2
    model_class = getattr(models if is_baseline else kgweave_pykeen, model_name)
    model = model_class(triples_factory=factory, random_seed=0, **dimensions)
    options = {"model": model, "triples_factory": factory, "optimizer": "adagrad"}
    if is_baseline:
        loop = SLCWATrainingLoop(**options, automatic_memory_optimization=False)
    else:
        loop = kgweave_pykeen.GroupedTrainingLoop(
            **options, optimizer_kwargs={"lr": 1.0}, knowledge=graph
        )
    timer = EpochTimer()
    loop.train(factory, epoch_count, batch_size, callbacks=timer, use_tqdm=False, pin_memory=False)
    durations = [end - start for start, end in pairwise(timer.end_times)]
    return factory.num_triples / np.median(durations)


def measure_ranking_throughput(
    directory: Path, model_name: str, baseline_triple_count: int
) -> tuple[float, float, float]:
    """Return the triples per second of kgweave and of PyKEEN, and the fraction of equal ranks.

    The ranks are compared on the same weights.
    """
    logging.getLogger("torch_max_mem").setLevel(logging.ERROR)  # it warns on every call on a CPU
    result = kgweave.embed(directory / "train.nt.gz", model=model_name, dim=100, epochs=3)
    graph, model = result.graph, result.model
    test_triples = encode_held_out_triples(read_graph(directory / "test.nt.gz"), graph).triples
    test_triples = np.random.default_rng(0).permutation(test_triples)
    all_triples, relation_count = (
        np.concatenate([graph.triples, test_triples]),
        len(graph.relations),
    )
    with limit_torch_threads():
        rank_triples(
            model, test_triples[:1], KnownTriples(all_triples, relation_count)
        )  # JIT warm-up
        start_time = time.perf_counter()
        ranks = rank_triples(
            model, test_triples, KnownTriples(all_triples, relation_count)
        ).filtered
        throughput = len(test_triples) / (time.perf_counter() - start_time)

    baseline_model = getattr(models, {"transr": "TransR", "transe": "TransE"}[model_name])(
        triples_factory=build_triples_factory(graph),
        random_seed=0,
        **{"embedding_dim": 100} | ({"relation_dim": 100} if model_name == "transr" else {}),
    )

    def rank_with_pykeen(model, batch_size):
        """Return the triples per second, and the (n, 2) head and tail ranks."""
        evaluator, start_time = RankBasedEvaluator(clear_on_finalize=False), time.perf_counter()
        evaluator.evaluate(
            model,
            torch.from_numpy(test_triples[:baseline_triple_count]),
            batch_size=batch_size,
            use_tqdm=False,
            additional_filter_triples=[torch.from_numpy(all_triples)],
        )
        columns = [np.concatenate(evaluator.ranks[side, "realistic"]) for side in ("head", "tail")]
        return baseline_triple_count / (time.perf_counter() - start_time), np.transpose(columns)

    baseline_throughput = max(
        rank_with_pykeen(baseline_model, batch_size)[0] for batch_size in (1, 4, 32)
    )
    _, pykeen_ranks = rank_with_pykeen(model, batch_size=4)
    return throughput, baseline_throughput, np.mean(pykeen_ranks == ranks[:baseline_triple_count])


def print_training_row(directory: Path, model_name: str, baseline_name: str) -> None:
    baseline_rates = {
        batch_size: run_in_subprocess(
            measure_training_throughput, directory, baseline_name, batch_size, is_baseline=True
        )
        for batch_size in BATCH_SIZES[baseline_name]
    }
    best_batch_size = max(baseline_rates, key=baseline_rates.__getitem__)
    best_rate, worst_rate = baseline_rates[best_batch_size], min(baseline_rates.values())
    batch_size = resolve_settings(
        getattr(kgweave_pykeen, model_name).name, loss="margin"
    ).batch_size
    rate = run_in_subprocess(
        measure_training_throughput, directory, model_name, batch_size, is_baseline=False
    )
    cells = f"{rate:,.0f}", f"{best_rate:,.0f}", f"{rate / best_rate:.1f}"
    remark = f"{baseline_name} at batch size {best_batch_size}; its slowest: {worst_rate:,.0f}"
    print_row(directory.name, f"Training {model_name}", *cells, remark)


def print_ranking_row(directory: Path, model_name: str) -> None:
    rate, baseline_rate, equal_fraction = run_in_subprocess(
        measure_ranking_throughput, directory, model_name, baseline_triple_count=200
    )
    cells = f"{rate:,.0f}", f"{baseline_rate:,.0f}", f"{rate / baseline_rate:.0f}"
    remark = f"{equal_fraction:.1%} equal ranks"
    print_row(directory.name, f"Ranking with {model_name}", *cells, remark)


def main() -> None:
    arguments = create_parser(__doc__, ["dbpedia15k"]).parse_args()
    print_header("Set", "Work", "kgweave, triples/s", "PyKEEN, triples/s", "Ratio", "Remark")
    for directory in (arguments.data / name for name in arguments.sets):
        for model_name, baseline_name in (("TransROWLHRS", "TransR"), ("TransE", "TransE")):
            print_training_row(directory, model_name, baseline_name)
        for model_name in ("transr", "transe"):
            print_ranking_row(directory, model_name)


if __name__ == "__main__":
    main()
