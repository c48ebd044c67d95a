"""Measure how many reconciliation queries `serve` answers per second, and how many are right."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import requests
from harness import print_header, print_row
from lookup import generate_people

import kgweave

ENTITY_COUNT = 20_000
QUERY_COUNT = 2000


def main() -> None:
    people = generate_people(ENTITY_COUNT).drop(columns=["viaf", "town"])
    queries = [
        {"query": name, "properties": [{"pid": "born", "v": born}]}
        for _, name, born in people[-QUERY_COUNT:].itertuples(index=False)
    ]
    with tempfile.TemporaryDirectory() as name:
        directory, known = Path(name, "out"), people[: ENTITY_COUNT // 2]
        tables = kgweave.Table(known, base="urn:a:"), kgweave.Table(people, base="urn:b:")
        kgweave.align(*tables, links_only=True, output=directory)
        command = [sys.executable, "-m", "kgweave", "serve", directory, "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                url = server.stdout.readline().split()[1].rstrip(";")
                reconcile_queries(url, queries[:10], 10)
                print_header("Batch size", "Queries per second", "Right matches", "Wrong matches")
                for batch_size, count in ((10, 200), (200, QUERY_COUNT), (1000, QUERY_COUNT)):
                    start_time = time.perf_counter()
                    matches = reconcile_queries(url, queries[:count], batch_size)
                    rate = count / (time.perf_counter() - start_time)
                    expected = {(i, f"urn:b:{n}") for i, n in enumerate(people.id[-QUERY_COUNT:])}
                    counts = len(matches & expected), len(matches - expected)
                    print_row(batch_size, f"{rate:,.0f}", *(f"{n / count:.1%}" for n in counts))
            finally:
                server.kill()


def reconcile_queries(url: str, queries: list[dict], batch_size: int) -> set[tuple[int, str]]:
    """Return the index of each query with the ID of each of its matches."""
    results = {}
    for start in range(0, len(queries), batch_size):
        batch = dict(enumerate(queries[start : start + batch_size], start))
        results |= requests.post(url, {"queries": json.dumps(batch)}).json()
    return {(int(key), c["id"]) for key, r in results.items() for c in r["result"] if c["match"]}


if __name__ == "__main__":
    main()
