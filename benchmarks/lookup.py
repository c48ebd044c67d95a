"""Compare `--lookup` in a generated store of Wikidata's shape with a run on all of its triples."""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from faker.providers.person.en_US import Provider
from harness import print_header, print_row, run_oxigraph

import kgweave

ENTITY = "http://www.wikidata.org/entity/"
HEADER = f"""
@prefix wd: <{ENTITY}> . @prefix wds: <{ENTITY}statement/> .
@prefix wdt: <http://www.wikidata.org/prop/direct/> . @prefix p: <http://www.wikidata.org/prop/> .
@prefix ps: <http://www.wikidata.org/prop/statement/> . @prefix schema: <http://schema.org/> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> . @prefix wb: <http://wikiba.se/ontology#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
"""
PROPERTIES = {31: "instance of", 569: "date of birth", 19: "place of birth", 214: "VIAF ID"}
TRIPLES_PER_PERSON = 14
TOWN_COUNT = 1000
LOCAL_COUNT = 500
ABSENT_COUNT = 50
"""So many of the local records are not in the store."""


def generate_people(count: int) -> pd.DataFrame:
    """The names are as frequent as in the United States, so most have namesakes."""
    rng = random.Random(0)
    given, family = (
        rng.choices(list(names), list(names.values()), k=count)
        for names in (Provider.first_names, Provider.last_names)
    )
    return pd.DataFrame(
        {
            "id": range(TOWN_COUNT + 100, TOWN_COUNT + 100 + count),
            "name": map(" ".join, zip(given, family, strict=True)),
            "born": pd.to_datetime(rng.choices(range(-30_000, 10_000), k=count), unit="D").strftime(
                "%F"
            ),
            "town": rng.choices(range(TOWN_COUNT), k=count),
            "viaf": map(str, rng.sample(range(10**8, 10**9), count)),
        }
    )


def get_town_name(town: int) -> str:
    return list(Provider.last_names)[town] + "ville"


def format_store(people: pd.DataFrame) -> Iterator[str]:
    yield HEADER
    for number, label in PROPERTIES.items():
        yield f'wd:P{number} wb:directClaim wdt:P{number} ; rdfs:label "{label}"@en .\n'
    for town in range(TOWN_COUNT):
        yield f'wd:Q{town + 100} wdt:P31 wd:Q6 ; rdfs:label "{get_town_name(town)}"@en .\n'
    for number, name, born, town, viaf in people.itertuples(index=False):
        date = f'"{born}T00:00:00Z"^^xsd:dateTime'
        yield (
            f'wd:Q{number} rdfs:label "{name}"@en, "{name}"@de, "{name}"@fr ; wdt:P31 wd:Q5 ; '
            f'schema:description "person born in {born[:4]}"@en ; wdt:P569 {date} ; '
            f'wdt:P19 wd:Q{town + 100} ; wdt:P214 "{viaf}" ; p:P569 wds:b{number} ; '
            f"p:P214 wds:v{number} . wds:b{number} ps:P569 {date} ; wb:rank wb:NormalRank . "
            f'wds:v{number} ps:P214 "{viaf}" ; wb:rank wb:NormalRank .\n'
        )


def misspell_name(name: str, rng: random.Random) -> str:
    index = rng.randrange(1, len(name))
    given, family = name.split(" ", 1)
    return rng.choice(
        [
            name[:index] + name[index + 1 :],
            name.upper(),
            f"{family}, {given}",
            f"{given[0]}. {family}",
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--triples", type=int, default=5_000_000)
    triple_count = parser.parse_args().triples
    people, rng = generate_people(triple_count // TRIPLES_PER_PERSON), random.Random(1)
    exact = people[:LOCAL_COUNT].assign(
        town=lambda rows: rows.town.map(get_town_name),
        viaf=lambda rows: rows.viaf.where(rows.index % 2 == 0),
    )
    noisy = exact.assign(name=[misspell_name(name, rng) for name in exact.name])
    expected = {(f"urn:local:{n}", f"{ENTITY}Q{n}") for n in exact.id[ABSENT_COUNT:]}
    with tempfile.TemporaryDirectory() as name:
        path, database = Path(name, "store.ttl"), Path(name, "database")
        with path.open("w") as file:
            file.writelines(format_store(people[ABSENT_COUNT:]))
        oxigraph = Path(sys.executable).with_name("oxigraph")
        subprocess.run(
            [oxigraph, "load", "-l", database, "-f", path], check=True, capture_output=True
        )
        with run_oxigraph("--location", database) as (url, _):
            print_header("Labels", "Source", "Triples read", "F1", "Seconds")
            for title, rows in (("As in the store", exact), ("Noisy", noisy)):
                for source in (f"{url}/query", path):
                    start_time, local = time.perf_counter(), kgweave.Table(rows, base="urn:local:")
                    result = kgweave.align(local, source, lookup=source != path, links_only=True)
                    actual = {
                        (k.subject, k.object) for k in result.links if k.subject[10:].isdigit()
                    }
                    print_row(
                        title,
                        "Whole store" if source == path else "`--lookup`",
                        f"{result.run.sources[1].triples / triple_count:.2%}",
                        f"{2 * len(actual & expected) / (len(actual) + len(expected)):.3f}",
                        f"{time.perf_counter() - start_time:.0f}",
                    )


if __name__ == "__main__":
    main()
