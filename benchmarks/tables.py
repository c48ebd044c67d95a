"""Time the reading of a CSV file, beside pyarrow's parsing and dictionary encoding of it."""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from harness import measure_kgweave, print_header, print_row

from kgweave.sources.reader import read_graph

_REPETITIONS = 3


def generate_table(row_count: int) -> pd.DataFrame:
    """Return six columns, of which two are unique, and a tenth of the other cells are empty."""
    rng = np.random.default_rng(0)

    def draw_words(distinct_count: int) -> np.ndarray:
        letters = rng.integers(ord("a"), ord("z") + 1, (distinct_count, 8), dtype=np.uint8)
        words = letters.view("S8").ravel().astype(str)
        return words[(distinct_count * rng.random(row_count) ** 2).astype(int)]

    table = pd.DataFrame(
        {
            "given name": draw_words(5000),
            "surname": draw_words(row_count // 10),
            "born": pd.Timestamp("1930")
            + pd.to_timedelta(rng.integers(30_000, size=row_count), "D"),
            "town": draw_words(3000),
            "phone": np.char.mod("%010d", rng.integers(10**10, size=row_count)),
        }
    )
    return table.mask(rng.random(table.shape) < 0.1).assign(id=rng.permutation(row_count))


def encode_with_pyarrow(path: Path, columns: list[str], delimiter: str) -> None:
    table = pyarrow.csv.read_csv(
        path,
        parse_options=pyarrow.csv.ParseOptions(delimiter=delimiter),
        convert_options=pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(columns, pa.string())
        ),
    )
    for column in table.columns:
        column.dictionary_encode()


def measure_seconds(function: Callable[..., object], *arguments: object) -> float:
    durations = []
    for _ in range(_REPETITIONS):
        start_time = time.perf_counter()
        function(*arguments)
        durations.append(time.perf_counter() - start_time)
    return min(durations)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    table = generate_table(parser.parse_args().rows)
    variants = {
        "Plain": (table, {"sep": ","}),
        "Semicolons, dates as D.M.Y": (table, {"sep": ";", "date_format": "%d.%m.%Y"}),
        "No ID column": (table.rename(columns={"id": "number"}), {"sep": ","}),
    }
    print_header("File", "pyarrow, s", "kgweave, s", "Ratio", "`inspect`, s", "`inspect`, GB")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "people.csv")
        for name, (frame, options) in variants.items():
            frame.to_csv(path, index=False, **options)
            peer_seconds = measure_seconds(encode_with_pyarrow, path, list(frame), options["sep"])
            seconds, run = measure_seconds(read_graph, path), measure_kgweave("inspect", path)
            figures = peer_seconds, seconds, seconds / peer_seconds, run.seconds, run.peak_gigabytes
            print_row(name, *(f"{figure:.2f}" for figure in figures))


if __name__ == "__main__":
    main()
