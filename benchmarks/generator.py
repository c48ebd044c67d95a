"""Generate seeded synthetic graphs that describe the same entities, with their true links.

    python benchmarks/generator.py DIRECTORY ENTITIES [--sources N] [--seed N]

Each source has about five triples per entity. Degrees and names follow power laws, and all entities
have one class. Names have typos, 20% of the edges are missing, and 10% of a source's entities are
in no other source.
"""

import argparse
from itertools import combinations
from pathlib import Path

import numpy as np

TYPE = "<http://www.w3.org/1999/02/22-rdf-syntax-ns#type>"
LABEL = "<http://www.w3.org/2000/01/rdf-schema#label>"
SAME_AS = "<http://www.w3.org/2002/07/owl#sameAs>"
YEAR = "<http://www.w3.org/2001/XMLSchema#gYear>"

_SYLLABLES = [
    onset + vowel + coda
    for onset in "bdfghjklmnprstvz"
    for vowel in "aeiou"
    for coda in ("", "n", "r", "s")
]
_RELATION_COUNT = 24
_EDGES_PER_ENTITY = 3.3
_EXCLUSIVE_FRACTION = 0.1
_ANCHOR_FRACTION = 0.2
_EDGE_PROBABILITY = 0.8
_YEAR_PROBABILITY = 0.6
_PERTURBATION_PROBABILITY = 0.25


def _sample_power_law(rng, upper_bound, sample_size, exponent):
    """Draw integers in [0, upper_bound), of which the low ones are the most frequent."""
    return (upper_bound * rng.random(sample_size) ** exponent).astype(np.int64)


def _generate_words(rng, word_count, syllable_count):
    rows = rng.integers(len(_SYLLABLES), size=(word_count, syllable_count)).tolist()
    return ["".join(_SYLLABLES[index] for index in row).title() for row in rows]


def _generate_names(rng, name_count, entities_per_source):
    first_names = _generate_words(rng, max(entities_per_source // 50, 20), syllable_count=2)
    last_names = _generate_words(rng, max(entities_per_source // 3, 20), syllable_count=3)
    indices = (
        _sample_power_law(rng, len(words), name_count, exponent=3).tolist()
        for words in (first_names, last_names)
    )
    return [
        f"{first_names[first]} {last_names[last]}" for first, last in zip(*indices, strict=True)
    ]


def _perturb_name(name, variant, relative_position):
    """Apply variant 0 (deletion), 1 (transposition), 2 (word order) or 3 (initial)."""
    index = int(relative_position * (len(name) - 1))
    first_name, last_name = name.split()
    return (
        name[:index] + name[index + 1 :],
        name[:index] + name[index + 1] + name[index] + name[index + 2 :],
        f"{last_name}, {first_name}",
        f"{first_name[0]}. {last_name}",
    )[variant]


def generate_graphs(directory, entity_count, source_count=2, seed=0):
    """Write s1.nt, s2.nt, ... with `entity_count` entities each, and return their paths.

    The true links are split between anchors.nt and test.nt in the same directory.
    """
    directory.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    exclusive_count = int(entity_count * _EXCLUSIVE_FRACTION)
    shared_count = entity_count - exclusive_count
    total_count = shared_count + source_count * exclusive_count
    names = _generate_names(rng, total_count, entity_count)
    years = rng.integers(1850, 2020, size=total_count).tolist()
    edge_count = int(
        _EDGES_PER_ENTITY * total_count * total_count / (shared_count + 2 * exclusive_count)
    )
    heads = rng.integers(total_count, size=edge_count)
    relations = _sample_power_law(rng, _RELATION_COUNT, edge_count, exponent=2)
    tails = rng.permutation(total_count)[
        _sample_power_law(rng, total_count, edge_count, exponent=3)
    ]

    paths = [directory / f"s{index + 1}.nt" for index in range(source_count)]
    iris_by_source = []
    for source_index, path in enumerate(paths):
        namespace = f"http://s{source_index + 1}.example/"
        exclusive_start = shared_count + source_index * exclusive_count
        entities = np.r_[:shared_count, exclusive_start : exclusive_start + exclusive_count]
        local_ids = np.full(total_count, -1)
        local_ids[entities] = rng.permutation(entity_count)
        iris = [f"<{namespace}e{local_id}>" for local_id in local_ids.tolist()]
        iris_by_source.append(iris)
        predicates = [f"<{namespace}p{index}>" for index in rng.permutation(_RELATION_COUNT)]
        keep_mask = (local_ids[heads] >= 0) & (local_ids[tails] >= 0)
        keep_mask &= rng.random(edge_count) < _EDGE_PROBABILITY
        with path.open("w", encoding="utf-8") as stream:
            for entity, (name_draw, position_draw, year_draw) in zip(
                rng.permutation(entities).tolist(),
                rng.random((entity_count, 3)).tolist(),
                strict=True,
            ):
                iri, name = iris[entity], names[entity]
                if name_draw < _PERTURBATION_PROBABILITY:
                    variant = int(4 * name_draw / _PERTURBATION_PROBABILITY)
                    name = _perturb_name(name, variant, position_draw)
                stream.write(f'{iri} {TYPE} <{namespace}Thing> .\n{iri} {LABEL} "{name}" .\n')
                if year_draw < _YEAR_PROBABILITY:
                    stream.write(f'{iri} <{namespace}year> "{years[entity]}"^^{YEAR} .\n')
            columns = (column[keep_mask].tolist() for column in (heads, relations, tails))
            stream.writelines(
                f"{iris[head]} {predicates[relation]} {iris[tail]} .\n"
                for head, relation, tail in zip(*columns, strict=True)
            )

    anchor_count = int(shared_count * _ANCHOR_FRACTION)
    _write_links(directory / "anchors.nt", iris_by_source, range(anchor_count))
    _write_links(directory / "test.nt", iris_by_source, range(anchor_count, shared_count))
    return paths


def _write_links(path, iris_by_source, entities):
    with path.open("w", encoding="utf-8") as stream:
        for left, right in combinations(iris_by_source, 2):
            stream.writelines(
                f"{left[entity]} {SAME_AS} {right[entity]} .\n" for entity in entities
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="output directory")
    parser.add_argument("entities", type=int, help="entity count of each source")
    parser.add_argument("--sources", type=int, default=2, help="source count")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    generate_graphs(arguments.directory, arguments.entities, arguments.sources, arguments.seed)


if __name__ == "__main__":
    main()
