"""Compare the server's CPU time for `--query` with that for the query itself. Needs Linux."""

import argparse
import os
import random
from collections.abc import Callable
from pathlib import Path

import requests
from harness import print_header, print_row, run_oxigraph

from kgweave import Endpoint
from kgweave.sources.reader import read_graph

_PREFIXES = "PREFIX : <http://x.example/> PREFIX rdfs: <http://www.w3.org/2000/01/rdf-schema#> "
_QUERIES = {
    "Instances with the labels of their objects": "CONSTRUCT { ?s ?p ?o . ?o rdfs:label ?l } "
    "WHERE { ?s :P31 :Q5 ; ?p ?o OPTIONAL { ?o rdfs:label ?l } }",
    "One triple pattern": "CONSTRUCT WHERE { ?s ?p ?o }",
    "A join with a blank node": "CONSTRUCT { ?s :born [ :in ?t ; :name ?l ] } "
    "WHERE { ?s :P19 ?t . ?t rdfs:label ?l }",
}


def generate_turtle(person_count: int) -> str:
    rng = random.Random(0)
    towns = (f':T{n} rdfs:label "Town {n}" .' for n in range(2000))
    people = (
        f':H{n} :P31 :Q5 ; rdfs:label "Person {n}" ; :P569 {rng.randrange(1800, 2000)} ; '
        f":P19 :T{rng.randrange(2000)} ; :P20 :T{rng.randrange(2000)} ; :P26 :H{n ^ 1} ."
        for n in range(person_count)
    )
    return "\n".join([_PREFIXES, *towns, *people])


def measure_server(process_id: int, function: Callable[..., object], *arguments: object) -> float:
    """Return the mean CPU seconds that the process spends during a call."""

    def read_cpu_seconds() -> float:
        fields = Path(f"/proc/{process_id}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    start_seconds = read_cpu_seconds()
    for _ in range(3):
        function(*arguments)
    return (read_cpu_seconds() - start_seconds) / 3


def send_query(url: str, query: str) -> None:
    response = requests.post(url, {"query": query}, headers={"Accept": "application/n-triples"})
    response.raise_for_status()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=12_000)
    turtle = generate_turtle(parser.parse_args().people)
    with run_oxigraph() as (root_url, process_id):
        headers, url = {"Content-Type": "text/turtle"}, f"{root_url}/query"
        requests.post(f"{root_url}/store?default", turtle, headers=headers).raise_for_status()
        print_header("Query", "Sent directly, s", "With `--query`, s", "Ratio")
        for name, body in _QUERIES.items():
            query = _PREFIXES + body
            direct = measure_server(process_id, send_query, url, query)
            seconds = measure_server(process_id, read_graph, Endpoint(url, query=query))
            print_row(name, f"{direct:.2f}", f"{seconds:.2f}", f"{seconds / direct:.1f}")


if __name__ == "__main__":
    main()
