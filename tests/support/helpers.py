"""Example inputs, generators of test data, and shortcuts for common calls."""

import random
import re
from pathlib import Path

import pyoxigraph as ox
from click.testing import CliRunner

import kgweave
from kgweave.cli import main
from kgweave.ontology.axiom_reader import read_axioms
from kgweave.ontology.graph_builder import build_knowledge_graph
from kgweave.ontology.reasoner import Ontology
from kgweave.sources.interning import intern_statements

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "catalogue.ttl", ROOT / "examples" / "shop.jsonld"
EXAMPLE_ONTOLOGY = ROOT / "ontologies" / "books.ttl"

PREFIXES = """
@prefix : <http://x.example/> .
@prefix a: <http://a.example/> .
@prefix b: <http://b.example/> .
@prefix c: <http://c.example/> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
"""
X = "http://x.example/"


def parse_turtle(text):
    return intern_statements("test", ox.parse(PREFIXES + text, ox.RdfFormat.TURTLE))


def parse_knowledge_graph(text):
    graph = parse_turtle(text)
    return build_knowledge_graph(graph, Ontology(read_axioms([graph])))


def shorten_iri(iri):
    """Return `a:e1` for `http://a.example/e1`."""
    return re.sub(r"^http://(\w)\.example/", r"\1:", iri)


def get_link_pairs(result):
    return {(shorten_iri(link.subject), shorten_iri(link.object)) for link in result.links}


def align_to_pairs(*sources, **options):
    """Run `align` without embeddings, and return the links as pairs of CURIEs."""
    return get_link_pairs(kgweave.align(*sources, links_only=True, **options))


def format_labels(prefix, *names):
    """Return Turtle that labels the entities `prefix:e1`, `prefix:e2`, ... with `names`."""
    return "\n".join(f'{prefix}:e{n} rdfs:label "{name}" .' for n, name in enumerate(names, 1))


def select_individuals(links):
    return {pair for pair in links if re.search(r":e(?![a-z])", pair[0])}


def compute_f1(predicted, expected):
    return 2 * len(predicted & expected) / (len(predicted) + len(expected))


def generate_word(rng):
    return "".join(rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(4))


class SyntheticDataset:
    """Entities with names, years and edges. Each view is a noisy subset with its own IRIs."""

    def __init__(self, entity_count, seed=0):
        self._rng = rng = random.Random(seed)
        self.names = [f"{generate_word(rng)} {generate_word(rng)}" for _ in range(entity_count)]
        self.years = [rng.randrange(1900, 2000) for _ in range(entity_count)]
        self.edges = [
            (head, rng.randrange(8), int(entity_count * rng.random() ** 2))
            for head in range(entity_count)
            for _ in range(4)
        ]

    @staticmethod
    def get_curie(prefix, entity_id):
        """The local name depends on `prefix`, so it does not reveal the counterpart."""
        return f"{prefix}:e{(entity_id * 7919 + ord(prefix) * 1009) % 100003}"

    def generate_view(self, prefix, entity_ids=None, text=True, edges=True):
        """Return Turtle about `entity_ids`, with literals if `text`, and with edges if `edges`.

        A name may lack one character, and 15% of the edges are dropped.
        """
        rng, lines = self._rng, []
        entity_ids = range(len(self.names)) if entity_ids is None else entity_ids
        for entity_id in entity_ids if text else ():
            name, typo_index = self.names[entity_id], rng.randrange(40)
            noisy_name = name[:typo_index] + name[typo_index + 1 :]
            lines.append(
                f'{self.get_curie(prefix, entity_id)} {prefix}:name "{noisy_name}" ; '
                f"{prefix}:year {self.years[entity_id]} ."
            )
        for head, relation, tail in self.edges if edges else ():
            if head in entity_ids and tail in entity_ids and rng.random() < 0.85:
                predicate = f"{prefix}:r{(relation + ord(prefix)) % 8}"
                lines.append(
                    f"{self.get_curie(prefix, head)} {predicate} {self.get_curie(prefix, tail)} ."
                )
        return "\n".join(lines)

    def get_true_pairs(self, entity_ids, left_prefix="a", right_prefix="b"):
        return {
            (self.get_curie(left_prefix, entity_id), self.get_curie(right_prefix, entity_id))
            for entity_id in entity_ids
        }

    def format_anchors(self, entity_ids):
        pairs = sorted(self.get_true_pairs(entity_ids))
        return "\n".join(f"{left} owl:sameAs {right} ." for left, right in pairs)


ANIMAL_GRAPH = """
    :Cat rdfs:subClassOf :Animal . :Animal owl:disjointWith :Place . :Town rdfs:subClassOf :Place .
    :Cat owl:equivalentClass :Feline .
    :livesIn rdfs:domain :Animal ; rdfs:range :Place ; owl:inverseOf :homeOf ;
        owl:equivalentProperty :inhabits ; a owl:FunctionalProperty .
    :tom a :Cat ; :livesIn :paris . :felix a :Cat ; :livesIn :paris ; :inhabits :paris .
    :paris a :Town . :rome a :Town ; :homeOf :rex . :rex a :Animal .
"""

TOWN_ONTOLOGY = """
    [] a owl:AllDisjointClasses ; owl:members ( :Person :Town :Land ) .
    :Town rdfs:subClassOf :Place . :Land rdfs:subClassOf :Place .
    :livesIn rdfs:domain :Person ; rdfs:range :Town ; owl:inverseOf :homeOf .
    :citizenOf rdfs:domain :Person ; rdfs:range :Land ; a owl:FunctionalProperty .
"""


def format_citizenships(person_ids):
    return "\n".join(f":p{n} :citizenOf :land{n % 5} ." for n in person_ids)


def generate_town_graph(first_citizen_id=10):
    """Return Turtle about 200 persons, 20 towns and 5 countries (the class `:Land`).

    A person's town determines the citizenship, which is omitted for IDs below `first_citizen_id`.
    """
    lines = [
        f':p{n} a :Person ; rdfs:label "Person {n}" ; :livesIn :town{n % 20} .' for n in range(200)
    ]
    lines += [f":town{n} a :Town ; :in :land{n % 5} ; :homeOf :p{n + 20} ." for n in range(20)]
    lines += [f':land{n} a :Land ; rdfs:label "Land {n}" .' for n in range(5)]
    return "\n".join([*lines, format_citizenships(range(first_citizen_id, 200))])


def run_cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def read_sssom_triples(path):
    """Validate an SSSOM file with the sssom package, and return its triples."""
    from sssom.constants import SchemaValidationType
    from sssom.parsers import parse_sssom_table
    from sssom.validators import validate

    mappings = parse_sssom_table(path)  # its strict mode rejects all regular metadata
    checks = ("JsonSchema", "PrefixMapCompleteness", "StrictCurieFormat")
    validate(mappings, [SchemaValidationType[check] for check in checks], fail_on_error=True)
    rows = mappings.df[["subject_id", "predicate_id", "object_id"]].to_numpy()
    return {tuple(mappings.converter.expand(curie, strict=True) for curie in row) for row in rows}
