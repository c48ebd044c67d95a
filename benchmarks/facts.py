"""Measure how well `kgweave align` predicts the facts that a graph of DBP-5L lacks."""

import argparse
import gzip
import re
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from zlib import crc32

import numpy as np
from benchmark_data import LinkDataset, read_triples
from harness import measure_kgweave, print_header, print_row

import kgweave
from kgweave.commands.fact_model import open_predictors
from kgweave.completion.predictor import SourcePredictor
from kgweave.completion.probabilities import RelationQueries
from kgweave.utils.arrays import group_indices

_LANGUAGES = ("el", "ja")
_RANKINGS = ("all", "stated", "unstated", "model_only", "copy_only")
_PROBABILITY_EDGES = (0, 0.1, 0.3, 0.5, 0.8, 1.01)
_UNRELATED_SOURCE = [("urn:x:a", "urn:x:b", "urn:x:c")]
_PREDICATE = re.compile(rb"^(\S+ )<([^>]+)>", re.MULTILINE)


def rename_predicates(path: Path, directory: Path) -> Path:
    """Copy a graph or its facts, with opaque predicates that no other language has."""
    language = path.name[:2].encode()

    def rename_predicate(match: re.Match[bytes]) -> bytes:
        return b"%b<http://%b.example/p%d>" % (match[1], language, crc32(language + match[2]))

    copy, text = directory / path.name, gzip.decompress(path.read_bytes())
    copy.write_bytes(gzip.compress(_PREDICATE.sub(rename_predicate, text), compresslevel=1))
    return copy


def score_top_answers(predictor: SourcePredictor, paths: list[Path]) -> np.ndarray:
    """Return a row for each subject and predicate of the held-out facts in `paths`: the probability
    of the best answer, whether it is among those facts, and whether another source states it.
    """
    graph = predictor.graph
    triples = {
        (
            graph.entity_ids.get(quad.subject.value, -1),
            graph.relation_ids.get(quad.predicate.value, -1),
            graph.entity_ids.get(quad.object.value, -1),
        )
        for path in paths
        for quad in read_triples(path)
    }
    queries, rows = np.array(sorted({t[:2] for t in triples if min(t) >= 0})), []
    for relation, indices in group_indices(queries[:, 1]):
        heads = queries[indices, 0]
        relation_queries = RelationQueries(predictor, relation, predict_tail=True)
        for block, _, probabilities in relation_queries.compute_answers(heads):
            tails = probabilities.argmax(axis=1)
            is_true = [
                (h, relation, t) in triples for h, t in zip(heads[block], tails, strict=True)
            ]
            is_stated = relation_queries.stated_probabilities[heads[block], tails] > 0
            rows.append(np.column_stack([probabilities.max(axis=1), is_true, is_stated]))
    return np.concatenate(rows)


def print_calibration(answers: np.ndarray) -> None:
    print_header("Best answer", "Probability", "Queries", "Mean probability", "Held out")
    probability, is_true, is_stated = answers.T
    for title, flag in (("Inferred", 0), ("Stated", 1)):
        for low, high in pairwise(_PROBABILITY_EDGES):
            if (mask := (is_stated == flag) & (low <= probability) & (probability < high)).any():
                means = (f"{column[mask].mean():.3f}" for column in (probability, is_true))
                print_row(title, f"{low} to {min(high, 1)}", f"{mask.sum():,}", *means)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="directory with one directory per dataset")
    parser.add_argument("--renamed", action="store_true", help="give each graph its own predicates")
    arguments = parser.parse_args()
    dataset = LinkDataset(arguments.data / "dbp5l")
    with tempfile.TemporaryDirectory() as directory:

        def prepare_file(path: Path) -> Path:
            return rename_predicates(path, Path(directory)) if arguments.renamed else path

        output = Path(directory, "out")
        graphs = list(map(prepare_file, dataset.graphs))
        run = measure_kgweave("align", *graphs, "--anchors", dataset.anchors, "-o", output)
        print_header("Graph", "Stated facts", *_RANKINGS, "by_itself")
        result, answers = kgweave.load(output), []
        start_time = time.perf_counter()
        predictors, _ = open_predictors(result)
        training_seconds = time.perf_counter() - start_time
        for language in _LANGUAGES:
            test, valid = (
                prepare_file(dataset.directory / "facts" / f"{language}-{split}.nt.gz")
                for split in ("test", "valid")
            )
            (metrics,) = kgweave.evaluate(result, test, valid=valid).sources
            rankings = metrics.rankings
            stated_fraction = rankings["stated"].triples / rankings["all"].triples
            cells = (f"{rankings[key].tail.mrr:.3f}" for key in _RANKINGS)
            (index,) = (i for i, path in enumerate(graphs) if path.name.startswith(language))
            isolated = kgweave.align(graphs[index], _UNRELATED_SOURCE)
            (metrics,) = kgweave.evaluate(isolated, test, valid=valid).sources
            isolated_mrr = metrics.rankings["all"].tail.mrr
            print_row(language, f"{stated_fraction:.0%}", *cells, f"{isolated_mrr:.3f}")
            answers.append(score_top_answers(predictors[index], [test, valid]))
        print_calibration(np.concatenate(answers))
    print(f"\nalign took {run.seconds:.0f} s and {run.peak_gigabytes:.2f} GB")
    print(f"The first prediction trained for {training_seconds:.0f} s")


if __name__ == "__main__":
    main()
