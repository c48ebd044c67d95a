"""Measure whether the vectors of `align` transfer from one source to the other."""

import csv
import gzip

import numpy as np
from benchmark_data import LinkDataset
from harness import create_parser, print_header, print_row

import kgweave

_NEIGHBOR_COUNT = 10
_MAX_QUERY_COUNT = 2000


def select_vectors(embeddings: kgweave.Embeddings, iris: list[str]) -> np.ndarray:
    return np.array([embeddings[iri] for iri in iris])


def compute_mixing(result: kgweave.Alignment) -> float:
    """Return the fraction of a linked entity's nearest linked entities, its partners aside, that
    are from the other source. It is 0.5 if the source leaves no trace.
    """
    embeddings = result.embeddings
    links = [link for link in result.links if not link.predicate.endswith("Property")]
    sources = {link.subject: 0 for link in links} | {link.object: 1 for link in links}
    cluster_by_iri = {member.entity: member.cluster for member in result.clusters}
    iris = sorted(sources)
    vectors, sides = select_vectors(embeddings, iris), np.array([sources[iri] for iri in iris])
    clusters = np.array([cluster_by_iri[iri] for iri in iris])
    rows = np.random.default_rng(0).permutation(len(iris))[:_MAX_QUERY_COUNT]
    similarities = np.where(clusters[rows, None] == clusters, -np.inf, vectors[rows] @ vectors.T)
    nearest = np.argpartition(-similarities, _NEIGHBOR_COUNT)[:, :_NEIGHBOR_COUNT]
    return float(np.mean(sides[nearest] != sides[rows, None]))


def rank_missed_links(result: kgweave.Alignment, dataset: LinkDataset) -> np.ndarray:
    """Return the rank of the true counterpart, for each test link that the run did not make."""
    embeddings, ranks = result.embeddings, []
    found = {frozenset((link.subject, link.object)) for link in result.links}
    sources = dict(zip(embeddings.iris, embeddings.source_membership.argmax(axis=1), strict=True))
    for subject, target in dataset.read_gold_links("test"):
        if frozenset((subject, target)) not in found and {subject, target} <= sources.keys():
            similarities = embeddings.vectors @ embeddings[subject]
            candidates = similarities[embeddings.source_membership[:, sources[target]]]
            ranks.append(np.sum(candidates > embeddings[target] @ embeddings[subject] + 1e-6) + 1)
    return np.array(ranks)


def compute_country_accuracy(result: kgweave.Alignment, dataset: LinkDataset) -> float:
    """Predict the country of each airport without a counterpart, by its nearest reference."""
    with gzip.open(
        dataset.directory / "tables" / "countries.csv.gz", "rt", encoding="utf-8"
    ) as stream:
        rows = list(csv.DictReader(stream))
    queries, references = (
        [r for r in rows if r["role"] == role] for role in ("query", "reference")
    )
    left, right = (
        select_vectors(result.embeddings, [row["iri"] for row in group])
        for group in (queries, references)
    )
    predictions = (references[index]["country"] for index in (left @ right.T).argmax(axis=1))
    return float(np.mean([q["country"] == p for q, p in zip(queries, predictions, strict=True)]))


def main() -> None:
    default_sets = ["airports", "amazon_google", "abt_buy", "dblp_acm"]
    arguments = create_parser(__doc__, default_sets).parse_args()
    print_header("Dataset", "Mixing", "Missed links", "Hits@1", "Hits@10", "Country accuracy")
    for name in arguments.sets:
        dataset = LinkDataset(arguments.data / name)
        result = kgweave.align(*dataset.graphs, anchors=dataset.anchors)
        ranks = rank_missed_links(result, dataset)
        hits = (f"{np.mean(ranks <= k):.3f}" for k in (1, 10))
        accuracy = f"{compute_country_accuracy(result, dataset):.3f}" if name == "airports" else ""
        print_row(name, f"{compute_mixing(result):.3f}", len(ranks), *hits, accuracy)


if __name__ == "__main__":
    main()
