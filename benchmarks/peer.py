"""A baseline aligner: rdflib, TF-IDF of character trigrams, and mutual nearest neighbors.

    python benchmarks/peer.py GRAPH GRAPH...

Prints the subject, the object and the cosine similarity of each link, separated by tabs.
"""

import gzip
import re
import sys
from collections import defaultdict
from itertools import combinations
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import rdflib
from benchmark_data import is_rdf_xml
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import NearestNeighbors


def read_entity_texts(path: Path) -> dict[str, str]:
    """Return by IRI the concatenated literals of each entity, or else its local name."""
    with gzip.open(path) as stream:
        graph = rdflib.Graph().parse(stream, format="xml" if is_rdf_xml(path) else "nt")
    literals = defaultdict(list)
    for subject, _, value in graph:
        if isinstance(value, rdflib.Literal):
            literals[subject].append(str(value))
    nodes = graph.all_nodes()
    if is_rdf_xml(path):  # an ontology: only its terms count, and not their synonym nodes
        nodes = {
            node
            for node, type_iri in graph[: rdflib.RDF.type]
            if type_iri.startswith(str(rdflib.OWL))
        }
    return {
        str(iri): " ".join(sorted(literals[iri]))
        or unquote(re.split("[/#:]", iri)[-1]).replace("_", " ")
        for iri in sorted(node for node in nodes if isinstance(node, rdflib.URIRef))
    }


def main() -> None:
    for left, right in combinations([read_entity_texts(Path(name)) for name in sys.argv[1:]], 2):
        vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), dtype=np.float32)
        vectors = vectorizer.fit_transform([*left.values(), *right.values()])
        left_vectors, right_vectors = vectors[: len(left)], vectors[len(left) :]
        search = NearestNeighbors(n_neighbors=1, metric="cosine", n_jobs=-1)
        distances, nearest_right = search.fit(right_vectors).kneighbors(left_vectors)
        _, nearest_left = search.fit(left_vectors).kneighbors(right_vectors)
        right_iris = list(right)
        for row, left_iri in enumerate(left):
            neighbor = nearest_right[row, 0]
            if nearest_left[neighbor, 0] == row and left_iri != right_iris[neighbor]:
                print(left_iri, right_iris[neighbor], 1 - distances[row, 0], sep="\t")


if __name__ == "__main__":
    main()
