"""Read the benchmark datasets, and score links against their gold standard."""

import csv
import gzip
from collections.abc import Iterable, Iterator, Set
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pyoxigraph as ox

UnorderedPair = frozenset[str]

TYPE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type"
SAME_AS = "http://www.w3.org/2002/07/owl#sameAs"
_GOLD_FILE_PREFIXES = ("train.", "valid.", "test.", "reference")


def is_rdf_xml(path: Path) -> bool:
    return not {".owl", ".rdf"}.isdisjoint(path.suffixes)


def read_triples(path: Path) -> Iterator[ox.Quad]:
    """Parse a gzipped N-Triples or RDF/XML file, without using kgweave."""
    syntax = ox.RdfFormat.RDF_XML if is_rdf_xml(path) else ox.RdfFormat.N_TRIPLES
    return ox.parse(gzip.decompress(path.read_bytes()), syntax, base_iri="urn:x:", lenient=True)


class LinkMetrics(NamedTuple):
    precision: float
    recall: float
    f1: float
    evaluated_count: int
    """The count of links that the gold standard classifies as correct or incorrect."""


class LinkDataset:
    """A directory with gzipped graphs and `test.nt.gz`. The train and valid splits are optional."""

    def __init__(self, directory: Path) -> None:
        self.directory, self.name = directory, directory.name
        self.graphs = sorted(
            path for path in directory.glob("*.gz") if not path.name.startswith(_GOLD_FILE_PREFIXES)
        )
        train_path = directory / "train.nt.gz"
        self.anchors = train_path if train_path.exists() else None

    def read_gold_links(self, split: str) -> list[tuple[str, str]]:
        """Return the links of the split "train", "valid" or "test", or [] if it is absent."""
        path = self.directory / f"{split}.nt.gz"
        if not path.exists():
            return []
        return [(triple.subject.value, triple.object.value) for triple in read_triples(path)]

    @cached_property
    def _training_pairs(self) -> set[UnorderedPair]:
        return set(map(frozenset, self.read_gold_links("train") + self.read_gold_links("valid")))

    @cached_property
    def _test_pairs(self) -> set[UnorderedPair]:
        return set(map(frozenset, self.read_gold_links("test")))

    @cached_property
    def _covered_entities(self) -> set[str]:
        """The entities of the gold standard, and all other instances of their types."""
        gold_entities = set().union(*self._training_pairs, *self._test_pairs)
        type_assertions = [
            (triple.subject.value, triple.object.value)
            for path in self.graphs
            for triple in read_triples(path)
            if triple.predicate.value == TYPE
        ]
        gold_types = {type_iri for entity, type_iri in type_assertions if entity in gold_entities}
        return gold_entities | {
            entity for entity, type_iri in type_assertions if type_iri in gold_types
        }

    def classify_link(self, left: str, right: str) -> bool | None:
        """Return whether a link is in the test split, or None if that does not evaluate it."""
        pair = frozenset((left, right))
        if pair in self._training_pairs or pair.isdisjoint(self._covered_entities):
            return None
        return pair in self._test_pairs

    def evaluate_links(
        self, links: Iterable[tuple[str, str]], excluded_pairs: Set[UnorderedPair] = frozenset()
    ) -> LinkMetrics:
        """Score the `links` that have a covered entity against the test split.

        `excluded_pairs` are removed from both the links and the test split.
        """
        new_pairs = set(map(frozenset, links)) - self._training_pairs - excluded_pairs
        evaluated_pairs = {pair for pair in new_pairs if pair & self._covered_entities}
        test_pairs = self._test_pairs - excluded_pairs
        correct_count = len(evaluated_pairs & test_pairs)
        return LinkMetrics(
            precision=correct_count / len(evaluated_pairs) if evaluated_pairs else float("nan"),
            recall=correct_count / len(test_pairs),
            f1=2 * correct_count / (len(evaluated_pairs) + len(test_pairs)),
            evaluated_count=len(evaluated_pairs),
        )


def read_link_confidences(result_directory: Path) -> dict[tuple[str, str], float]:
    """Return the confidence of each link in the SSSOM file of a result, by subject and object."""
    lines = (result_directory / "links.sssom.tsv").read_text(encoding="utf-8").splitlines()
    entries = (line[3:].split(": ", 1) for line in lines if line.startswith("#  "))
    prefixes = {prefix: iri.strip('"') for prefix, iri in entries}

    def expand_curie(curie: str) -> str:
        prefix, _, reference = curie.partition(":")
        return prefixes[prefix] + reference

    rows = csv.DictReader((line for line in lines if not line.startswith("#")), delimiter="\t")
    return {
        (expand_curie(row["subject_id"]), expand_curie(row["object_id"])): float(row["confidence"])
        for row in rows
    }
