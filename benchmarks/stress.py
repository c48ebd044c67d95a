"""Run `align` on harder variants of the datasets: no text, few or wrong anchors, little overlap."""

import gzip
import hashlib
import random
import tempfile
import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from statistics import fmean

import pyoxigraph as ox
from benchmark_data import SAME_AS, LinkDataset, read_triples
from harness import create_parser, print_header, print_row

import kgweave
from kgweave.commands.arguments import DEFAULT_MIN_CONFIDENCE

IriPairs = list[tuple[str, str]]


def write_triples(path: Path, triples: Iterable[str]) -> None:
    """Write gzipped N-Triples. Each of `triples` lacks the final dot."""
    text = "".join(f"{triple} .\n" for triple in triples)
    path.write_bytes(gzip.compress(text.encode(), compresslevel=1))


def create_dataset(directory: Path, *, train: IriPairs, test: IriPairs) -> LinkDataset:
    """Write the gold links into `directory`, which already has the graphs."""
    for split, pairs in (("train", train), ("test", test)):
        if pairs:
            triples = (f"<{left}> <{SAME_AS}> <{right}>" for left, right in pairs)
            write_triples(directory / f"{split}.nt.gz", triples)
    return LinkDataset(directory)


def copy_graphs(source: LinkDataset, directory: Path, excluded_iris: Iterable[str] = ()) -> None:
    """Copy the graphs of `source`, without the triples from or to one of `excluded_iris`."""
    excluded_iris = set(excluded_iris)
    for path in source.graphs:
        triples = (
            str(quad.triple)
            for quad in read_triples(path)
            if excluded_iris.isdisjoint((quad.subject.value, quad.object.value))
        )
        write_triples(directory / path.name, triples)


def shuffle_pairs(pairs: IriPairs) -> IriPairs:
    return random.Random(0).sample(sorted(pairs), len(pairs))


def align_dataset(dataset: LinkDataset, **options: float) -> list[kgweave.Link]:
    return kgweave.align(*dataset.graphs, anchors=dataset.anchors, **options).links


def measure_quality(dataset: LinkDataset) -> str:
    metrics = dataset.evaluate_links((link.subject, link.object) for link in align_dataset(dataset))
    return f"F1 {metrics.f1:.3f}, precision {metrics.precision:.3f}"


def measure_link_count(*graphs: Path) -> str:
    result = kgweave.align(*graphs)
    entity_count = sum(source.entities for source in result.run.sources)
    return f"{len(result.links)} links among {entity_count:,} entities"


def run_structure_only(
    source: LinkDataset, directory: Path, *, anchor_count: int | None, links_only: bool
) -> str:
    """Remove all literals, and hash all IRIs so that the graphs share no name or predicate."""

    def hash_iri(iri: str) -> str:
        return "urn:x:" + hashlib.sha256(iri.encode()).hexdigest()[:16]

    for path in source.graphs:
        edges = (
            (quad.subject.value, path.name + quad.predicate.value, quad.object.value)
            for quad in read_triples(path)
            if isinstance(quad.object, ox.NamedNode)
        )
        triples = (" ".join(f"<{hash_iri(iri)}>" for iri in edge) for edge in edges)
        write_triples(directory / path.name, triples)
    splits = {
        split: [(hash_iri(left), hash_iri(right)) for left, right in source.read_gold_links(split)]
        for split in ("train", "test")
    }
    train = shuffle_pairs(splits["train"])[:anchor_count]
    dataset = create_dataset(
        directory, **splits
    )  # the links among the unused anchors are not scored
    start_time = time.perf_counter()
    result = kgweave.align(*dataset.graphs, anchors=train, min_confidence=0, links_only=links_only)
    seconds = time.perf_counter() - start_time
    links = sorted(result.links, key=lambda link: link.confidence)
    best_pairs = {link.subject: link.object for link in links}.items()
    confident = [link for link in links if link.confidence >= DEFAULT_MIN_CONFIDENCE]
    precision = dataset.evaluate_links((link.subject, link.object) for link in confident).precision
    return (
        f"Hits@1 {dataset.evaluate_links(best_pairs).recall:.3f}; precision "
        f"{precision:.3f} and mean confidence {fmean(link.confidence for link in confident):.3f}; "
        f"{seconds:.0f} s"
    )


def run_few_anchors(source: LinkDataset, directory: Path, *, anchor_count: int) -> str:
    copy_graphs(source, directory)
    train = shuffle_pairs(source.read_gold_links("train"))
    test = train[anchor_count:] + source.read_gold_links("test")
    return measure_quality(create_dataset(directory, train=train[:anchor_count], test=test))


def run_noisy_anchors(source: LinkDataset, directory: Path) -> str:
    """Rotate the objects of 5% of the anchors."""
    copy_graphs(source, directory)
    train, test = shuffle_pairs(source.read_gold_links("train")), source.read_gold_links("test")
    noisy_count = len(train) // 20
    train[:noisy_count] = [
        (train[index][0], train[(index + 1) % noisy_count][1]) for index in range(noisy_count)
    ]
    return measure_quality(create_dataset(directory, train=train, test=test))


def run_unbalanced_sizes(source: LinkDataset, directory: Path) -> str:
    """Reduce one graph to the subjects of 2% of the test links."""
    test = shuffle_pairs(source.read_gold_links("test"))
    sample = test[: len(test) // 50]
    subject_sets = ({quad.subject.value for quad in read_triples(path)} for path in source.graphs)
    left_subjects = next(subjects for subjects in subject_sets if sample[0][0] in subjects)
    copy_graphs(source, directory, excluded_iris=left_subjects - dict(sample).keys())
    return measure_quality(create_dataset(directory, train=[], test=sample))


def run_zero_overlap(source: LinkDataset, directory: Path) -> str:
    """Remove one entity of every gold link, alternately from either graph."""
    gold_pairs = shuffle_pairs(
        [pair for split in ("train", "valid", "test") for pair in source.read_gold_links(split)]
    )
    copy_graphs(source, directory, (pair[index % 2] for index, pair in enumerate(gold_pairs)))
    return measure_link_count(*LinkDataset(directory).graphs)


def run_unrelated_graphs(source: LinkDataset, _directory: Path, *, other_name: str) -> str:
    other_dataset = LinkDataset(source.directory.parent / other_name)
    return measure_link_count(source.graphs[0], other_dataset.graphs[0])


SCENARIOS = [
    *(
        (
            f"Structure only, {anchor_count or 'all'} anchors, "
            f"{'without' if links_only else 'with'} embeddings",
            partial(run_structure_only, anchor_count=anchor_count, links_only=links_only),
            ["dbp15k_fr_en", "dbp15k_zh_en"],
        )
        for anchor_count in (None, 150)
        for links_only in (False, True)
    ),
    ("No anchors", partial(run_few_anchors, anchor_count=0), ["dbp15k_fr_en", "dbp15k_zh_en"]),
    ("10 anchors", partial(run_few_anchors, anchor_count=10), ["dbp15k_zh_en"]),
    ("200 anchors", partial(run_few_anchors, anchor_count=200), ["dbp15k_zh_en"]),
    ("5% of the anchors wrong", run_noisy_anchors, ["srprs_fr_en", "dbp15k_zh_en"]),
    ("2% of one graph against all of the other", run_unbalanced_sizes, ["dblp_acm"]),
    (
        "One end of every true link removed",
        run_zero_overlap,
        ["dblp_acm", "srprs_fr_en", "movies_tmdb_tvdb", "amazon_google"],
    ),
    (
        "Against amazon_google",
        partial(run_unrelated_graphs, other_name="amazon_google"),
        ["dblp_acm", "oaei_anatomy"],
    ),
    (
        "Against musicbrainz_20k",
        partial(run_unrelated_graphs, other_name="musicbrainz_20k"),
        ["geo_settlements"],
    ),
]
"""The title, the function and the datasets of each scenario."""


def main() -> None:
    parser = create_parser(__doc__, [])
    parser.add_argument("--case", default="", help="run only the cases whose title has this text")
    arguments = parser.parse_args()
    print_header("Case", "Set", "Result")
    for title, run_scenario, names in SCENARIOS:
        for name in names:
            if arguments.case in title and (not arguments.sets or name in arguments.sets):
                dataset = LinkDataset(arguments.data / name)
                with tempfile.TemporaryDirectory() as work_directory:
                    print_row(title, name, run_scenario(dataset, Path(work_directory)))


if __name__ == "__main__":
    main()
