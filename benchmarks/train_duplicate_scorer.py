"""Train the scorer for pairs within one source, and write its weights to the package.

It starts from the scorer for two sources. Its features do not depend on its own matches, so one
round of each generated source is recorded. No public dataset is used.
"""

import argparse
import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from joblib import Parallel, delayed
from scorer_training import Example, Network, train_network
from synthetic.duplicates import generate_duplicate_job
from train_scorer import create_example, save_scorer

from kgweave.matching.duplicates.sources import create_deduplicator
from kgweave.matching.scoring.features import DUPLICATE_FEATURES
from kgweave.matching.scoring.network import DUPLICATE_WEIGHTS_PATH, PretrainedScorer, load_scorer
from kgweave.matching.settings import MatcherSettings
from kgweave.preprocessing.inputs import InputDescriptors, prepare_inputs, read_inputs
from kgweave.preprocessing.profiles import build_profiles
from kgweave.preprocessing.read_options import ReadOptions
from kgweave.runtime.progress import ignore_progress
from kgweave.runtime.resources import use_threads
from kgweave.sources.descriptor import resolve_sources

_JOB_COUNT = 3200
_EPOCH_COUNT = 10
_PAIRS_PER_EXAMPLE = 600
_MIN_RECORDED_LOG_ODDS = -8
_LEARNING_RATE = 0.002


def record_job(seed: int, scorer: PretrainedScorer) -> Example | None:
    """`scorer` only selects the pairs, of which most hopeless ones are dropped."""
    job, rng = generate_duplicate_job(seed), np.random.default_rng(seed)
    options = ReadOptions.from_arguments(strict=False, imports=None)
    descriptors = InputDescriptors(sources=resolve_sources([io.BytesIO(job.document)], "source"))
    (graph,) = prepare_inputs(read_inputs(descriptors, options), options).graphs
    with use_threads(1):
        (profiles,), embeddings = build_profiles([graph]), None
        if job.specification.has_name_embeddings:
            embeddings = job.words.encode(profiles.entity_names.list_primary_names())
        settings = MatcherSettings(
            max_duplicate_rounds=1,
            max_sparsity_penalty=0,
            confirmed_conflict_penalty=0,
            exclusive_agreement_bonus=0,
        )
        deduplicator = create_deduplicator(
            profiles, settings, rng, name_embeddings=embeddings, scorer=scorer
        )
        deduplicator.run_rounds(ignore_progress)
    identities, families = (
        np.array([numbers.get(iri, -1 - entity) for entity, iri in enumerate(graph.entities)])
        for numbers in (job.identities, job.families)
    )
    candidates = deduplicator.candidates
    left, right = candidates.pairs
    labels = identities[left] == identities[right]
    is_trap = (families[left] == families[right]) & ~labels
    mask = labels | is_trap | (deduplicator.log_odds > _MIN_RECORDED_LOG_ODDS)
    mask |= rng.random(len(mask)) < 0.02
    mask &= rng.random(len(mask)) * mask.sum() < _PAIRS_PER_EXAMPLE * (1 + len(graph) / 500) ** 0.5
    if not mask.any():
        return None
    has_noise = job.specification.noise_level > 0
    example = create_example(
        candidates.take(mask), deduplicator.model, labels[mask], is_trap[mask], has_noise
    )
    return replace(example, is_one_to_one=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=DUPLICATE_WEIGHTS_PATH)
    parser.add_argument("--scale", type=float, default=1, help="factor on the number of jobs")
    arguments = parser.parse_args()
    network = Network.from_scorer(load_scorer(), list(DUPLICATE_FEATURES))
    scorer, seeds = network.export_scorer(), range(int(_JOB_COUNT * arguments.scale))
    records = Parallel(n_jobs=-1)(delayed(record_job)(seed, scorer) for seed in seeds)
    examples = [example for example in records if example]
    torch.set_num_threads(1)  # so that the result does not depend on the core count
    torch.set_flush_denormal(True)
    loss = train_network(network, examples, _EPOCH_COUNT, np.random.default_rng(0), _LEARNING_RATE)
    print(f"{len(examples)} examples: loss {loss:.4f}")
    save_scorer(network.export_scorer(), arguments.output)


if __name__ == "__main__":
    main()
