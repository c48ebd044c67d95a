"""Train the matcher's pretrained scorer on generated graphs, and write its weights to the package.

The features of a round depend on the matches of the round before, and so on the scorer itself.
Each stage therefore runs the matcher with the scorer so far, records the rounds with their true
labels, and trains on them. No public dataset is used.
"""

import argparse
import io
import random
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np
import torch
from joblib import Parallel, delayed
from safetensors.numpy import save_file
from scorer_training import Example, Network, average_scorers, train_scorer
from synthetic.jobs import Job, draw_degenerate_specification, generate_job

from kgweave.matching.constraints.link_constraints import LinkConstraints
from kgweave.matching.linker import finalize_scores, run_bootstrapping
from kgweave.matching.problem import create_link_problem
from kgweave.matching.scores import LinkScores
from kgweave.matching.scoring.candidates import Candidates
from kgweave.matching.scoring.model import MatchModel
from kgweave.matching.scoring.network import WEIGHTS_PATH, PretrainedScorer
from kgweave.matching.settings import MatcherSettings
from kgweave.matching.source_pairs import SourcePair
from kgweave.matching.tasks import ScoreObserver
from kgweave.ontology.entity_kinds import EntityKind
from kgweave.preprocessing.inputs import InputDescriptors, Inputs, prepare_inputs, read_inputs
from kgweave.preprocessing.profiles import build_profiles
from kgweave.preprocessing.read_options import ReadOptions
from kgweave.records.pairs import Pairs
from kgweave.runtime.executor import Executor
from kgweave.runtime.progress import ignore_progress
from kgweave.runtime.resources import use_threads
from kgweave.sources.descriptor import resolve_sources
from kgweave.utils.arrays import BoolArray, FloatArray, as_int_matrix, select_top_k_per_group
from kgweave.utils.components import label_components

STAGES = ((60, 1, 20), (120, 3, 15), (400, 4, 12), (4600, 4, 12))
"""For each stage, the number of jobs, the maximum number of rounds and the number of epochs."""

_DEGENERATE_SEEDS = range(100_000, 101_600)
"""The last stage also has these jobs, most of which are tiny."""
_NETWORK_COUNT = 2
_PAIRS_PER_EXAMPLE = 500
_MIN_RECORDED_LOG_ODDS = -7
_INCIDENTAL_TERM_RATE = 0.15


def read_job(job: Job) -> Inputs:
    options = ReadOptions.from_arguments(strict=False, imports=None)
    descriptors = InputDescriptors(
        sources=resolve_sources([io.BytesIO(document) for document in job.documents], "source"),
        anchors=resolve_sources(job.anchors or None, "anchors"),
    )
    return prepare_inputs(read_inputs(descriptors, options), options)


def match_job(
    job: Job,
    inputs: Inputs,
    scorer: PretrainedScorer,
    settings: MatcherSettings,
    on_scored: ScoreObserver | None = None,
) -> LinkScores:
    profiles, embeddings = build_profiles(inputs.graphs), None
    if job.specification.has_name_embeddings:
        embeddings = [job.words.encode(p.entity_names.list_primary_names()) for p in profiles]
    constraints = LinkConstraints(
        profiles, inputs.graphs, inputs.links_in_data + inputs.links_in_anchor_files
    )
    problem = create_link_problem(
        inputs, profiles, embeddings, constraints, settings, scorer, "one-to-one"
    )
    bootstrap = run_bootstrapping(
        problem, np.random.default_rng(0), Executor(), ignore_progress, on_scored
    )
    return finalize_scores(
        problem, bootstrap, None, np.random.default_rng(0), Executor(), ignore_progress
    )


def record_job(seed: int, scorer: PretrainedScorer, max_rounds: int) -> list[Example]:
    """Match one generated job, and return its first, its last and one other round."""
    is_degenerate = seed in _DEGENERATE_SEEDS
    specification = draw_degenerate_specification(random.Random(seed)) if is_degenerate else None
    job, rng = generate_job(seed, specification), np.random.default_rng(seed)
    inputs, rounds = read_job(job), {}
    # A biased start leads to states with many false or missed matches, which it must recover from.
    bias = scorer.weights["output.bias"]
    rates = (0.4, 0.6, 0) if job.specification.scenario == "unrelated" else (0.8, 0.15, 0.05)
    weights = scorer.weights | {"output.bias": bias + np.float32(rng.choice((0, 4, -2), p=rates))}
    scorer = replace(scorer, weights=weights)

    def record_round(
        source_pair: SourcePair, candidates: Candidates, model: MatchModel, log_odds: FloatArray
    ) -> None:
        rounds.setdefault((source_pair, candidates.kind), []).append((candidates, model, log_odds))
        weights["output.bias"] = bias

    # The scorer must be calibrated by itself, so nothing adapts it to the job.
    settings = MatcherSettings(
        max_rounds=max_rounds,
        base_offset=0,
        max_noise_offset=0,
        max_near_twin_offset=0,
        max_identity_penalty=0,
        max_renaming_penalty=0,
        translation_bonus=0,
        party_penalty=0,
        min_adapter_examples=sys.maxsize,
        min_self_training_matches=sys.maxsize,
        traced_pair_count=0,
    )
    with use_threads(1):
        match_job(job, inputs, scorer, settings, record_round)
    examples = []
    has_noise = job.specification.noise_level > 0 and job.specification.scenario != "unrelated"
    for (source_pair, kind), records in rounds.items():
        # Nearly every job has a few classes and properties, which would outweigh its things.
        is_incidental = kind != EntityKind.INDIVIDUAL and job.specification.scenario not in (
            "owl",
            "schema",
        )
        if is_incidental and rng.random() > _INCIDENTAL_TERM_RATE:
            continue
        left, right = (inputs.graphs[source].entity_ids for source in source_pair)
        links, traps = (_convert_to_pairs(iris, left, right) for iris in (job.links, job.traps))
        for index in sorted({0, min(int(rng.geometric(0.6)), len(records) - 1), len(records) - 1}):
            examples += _build_examples(*records[index], links, traps, has_noise, rng)
    return examples


def _convert_to_pairs(
    iri_pairs: set[frozenset[str]], left: Mapping[str, int], right: Mapping[str, int]
) -> Pairs:
    rows = [
        (left[a], right[b])
        for pair in iri_pairs
        for a, b in permutations(pair)
        if a in left and b in right
    ]
    return Pairs.from_matrix(as_int_matrix(rows, 2))


def _build_examples(
    candidates: Candidates,
    model: MatchModel,
    log_odds: FloatArray,
    links: Pairs,
    traps: Pairs,
    has_noise: bool,
    rng: np.random.Generator,
) -> Iterator[Example]:
    """Drop most of the hopeless pairs. Of a large job, keep some groups of competing pairs."""
    pairs = candidates.pairs
    if not pairs.size:
        return
    labels = pairs.isin(links)
    is_best = np.logical_or(*(select_top_k_per_group(side, log_odds, 1) for side in pairs))
    is_close = np.logical_or(*(select_top_k_per_group(side, log_odds, 4) for side in pairs))
    mask = (
        labels
        | pairs.isin(traps)
        | is_best
        | (is_close & (log_odds > _MIN_RECORDED_LOG_ODDS))
        | (log_odds > -3)
        | (rng.random(pairs.size) < 0.02)
    )
    entity_count = min(len(np.unique(side)) for side in pairs)
    kept_fraction = min(1, _PAIRS_PER_EXAMPLE * (1 + entity_count / 500) ** 0.5 / mask.sum())
    if kept_fraction < 1:
        left_count, is_competing = pairs.left.max() + 1, labels | (log_odds > -1)
        edges = np.column_stack([pairs.left, pairs.right + left_count])[is_competing]
        components = label_components(edges, left_count + pairs.right.max() + 1)
        is_kept = rng.random(len(components)) < kept_fraction
        mask &= is_kept[components[pairs.left]]
    if mask.any():
        candidates = candidates.take(mask)
        yield create_example(
            candidates, model, labels[mask], candidates.pairs.isin(traps), has_noise
        )


def create_example(
    candidates: Candidates,
    model: MatchModel,
    labels: BoolArray,
    is_trap: BoolArray,
    has_noise: bool,
) -> Example:
    features, cells = model.build_inputs(candidates)
    feature_names = model.scorer.feature_names
    names = [name for name in feature_names if name in features]
    return Example(
        pairs=Pairs(*(np.unique(side, return_inverse=True)[1] for side in candidates.pairs)),
        labels=labels,
        is_trap=is_trap,
        feature_ids=np.array([feature_names.index(name) for name in names]),
        features=np.array([features[name] for name in names], np.float16).T.copy(),
        cell_features=cells.features.astype(np.float16),
        cell_levels=cells.levels.astype(np.int8),
        cell_incidence=cells.incidence.astype(np.int8),
        weight=(20 / (int(np.sum(labels | is_trap)) + 20)) ** 0.7,
        has_noise=has_noise,
    )


def record_jobs(seeds: list[int], scorer: PretrainedScorer, max_rounds: int) -> list[Example]:
    tasks = (delayed(record_job)(seed, scorer, max_rounds) for seed in seeds)
    return [example for records in Parallel(n_jobs=-1)(tasks) for example in records]


def save_scorer(scorer: PretrainedScorer, path: Path) -> None:
    save_file(scorer.weights, path, metadata={"features": " ".join(scorer.feature_names)})


def train_ensemble(examples: list[Example], epoch_count: int) -> PretrainedScorer:
    tasks = (delayed(train_scorer)(examples, epoch_count, seed) for seed in range(_NETWORK_COUNT))
    # Memory maps would be made for each of many small arrays.
    return average_scorers(Parallel(n_jobs=-1, max_nbytes=None)(tasks))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=WEIGHTS_PATH)
    parser.add_argument("--scale", type=float, default=1, help="factor on the number of jobs")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    scorer, stop = Network().export_scorer(), 0
    for stage, (job_count, max_rounds, epoch_count) in enumerate(STAGES, 1):
        seeds = list(range(stop, stop := stop + max(1, int(job_count * arguments.scale))))
        if stage == len(STAGES):
            seeds += _DEGENERATE_SEEDS[: int(len(_DEGENERATE_SEEDS) * arguments.scale)]
        examples = record_jobs(seeds, scorer, max_rounds)
        scorer = train_ensemble(examples, epoch_count)
    save_scorer(scorer, arguments.output)


if __name__ == "__main__":
    main()
