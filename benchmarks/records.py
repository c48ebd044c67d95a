"""Time `align --links-only` and Splink on two generated tables of persons, as whole processes.

Splink is no dependency of kgweave, so `--splink-python` names an interpreter that has it.
"""

import argparse
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from faker.providers.person.en_US import Provider
from harness import Measurement, measure_kgweave, measure_python, print_header, print_row

from kgweave.utils.packed_strings import PackedStrings
from kgweave.utils.string_columns import from_arrow_strings, to_arrow_strings

OVERLAP = 0.7
HOUSEHOLD_RATE = 0.15
MISSING_RATE = TYPO_RATE = 0.1


def generate_persons(count: int, rng: np.random.Generator) -> dict[str, pa.Array]:
    """The frequencies of the names follow a power law. A household shares a name and an address."""
    stems = np.array(list(Provider.last_names))

    def draw_names(distinct_count: int, suffix: str) -> pa.Array:
        parts = rng.choice(stems, (distinct_count, 3)).tolist()
        names = pa.array([a[:3] + (b[1:4] + c[-3:]).lower() + suffix for a, b, c in parts])
        return names.take((distinct_count * rng.random(count) ** 2).astype(int))

    is_member = rng.random(count) < HOUSEHOLD_RATE
    households = np.where(is_member, rng.integers(count, size=count), np.arange(count))
    given_names = pa.array(list(Provider.first_names))
    return {
        "given_name": given_names.take(rng.integers(len(given_names), size=count)),
        "family_name": draw_names(count // 8, "").take(households),
        "born": pa.array(np.datetime64("1935-01-01") + rng.integers(27_000, size=count)),
        "town": draw_names(2500, "ton"),
        "postcode": pa.array(rng.integers(10**7, 10**8, count)[households]),
    }


def corrupt_cells(column: pa.Array, rng: np.random.Generator) -> pa.Array:
    """Empty some cells, and replace one letter or digit in others."""
    cells, draws = from_arrow_strings(column.cast(pa.large_string())), rng.random(len(column))
    data, rows = cells.data.copy(), np.flatnonzero(draws < TYPO_RATE)
    positions = cells.offsets[rows] + rng.integers(cells.lengths[rows])
    positions = positions[data[positions] != ord("-")]
    is_digit = data[positions] <= ord("9")
    data[positions] = np.where(is_digit, ord("0"), ord("a")) + rng.integers(
        np.where(is_digit, 10, 26)
    )
    return pc.if_else(
        draws > 1 - MISSING_RATE, "", to_arrow_strings(PackedStrings(data, cells.offsets))
    )


def write_tables(paths: list[Path], row_count: int) -> np.ndarray:
    """Return for each ID of the first table that of the same person in the second, or -1."""
    rng, offset = np.random.default_rng(0), round((1 - OVERLAP) * row_count)
    persons = generate_persons(row_count + offset, rng)
    orders = [start + rng.permutation(row_count) for start in (0, offset)]
    for path, order in zip(paths, orders, strict=True):
        columns = {name: corrupt_cells(cells.take(order), rng) for name, cells in persons.items()}
        options = pyarrow.csv.WriteOptions(quoting_style="none")
        pyarrow.csv.write_csv(pa.table(columns | {"id": np.arange(row_count)}), path, options)
    second_ids = np.full(row_count + offset, -1)
    second_ids[orders[1]] = np.arange(row_count)
    return second_ids[orders[0]]


def run_splink(paths: list[Path], output: Path, python: str) -> tuple[Measurement, np.ndarray]:
    """Also return the two IDs of each link, shape (2, n)."""
    script, links = Path(__file__).with_name("splink_model.py"), output.with_suffix(".csv")
    run = measure_python(script, *paths, links, executable=python)
    return run, np.array(pyarrow.csv.read_csv(links).columns)


def run_kgweave(paths: list[Path], output: Path) -> tuple[Measurement, np.ndarray]:
    run = measure_kgweave("align", *paths, "--links-only", "-o", output)
    options = pyarrow.csv.ReadOptions(column_names=["subject", "predicate", "object", "end"])
    table = pyarrow.csv.read_csv(
        output / "links.nt", options, pyarrow.csv.ParseOptions(delimiter=" ")
    )
    table = table.filter(pc.ends_with(table["predicate"], "sameAs>"))
    ids = (pc.replace_substring_regex(table[name], r".*/|>", "") for name in ("subject", "object"))
    return run, np.array([column.cast(pa.int64()) for column in ids])


def run_result_commands(table: Path, output: Path) -> Iterator[tuple[str, Measurement]]:
    """Time the commands that open a result. The new records are the first rows of `table`."""
    new_table = output.with_name("new.csv")
    with table.open(encoding="utf-8") as stream:
        header, *rows = islice(stream, 11)
    new_table.write_text(header + "".join(row.replace("\n", "x\n") for row in rows), "utf-8")
    yield "`explain`", measure_kgweave("explain", output, f"kgweave://{table.stem}/0")
    yield "`link`", measure_kgweave("link", output, new_table, "-o", output.with_name("linked"))
    yield "`merge`", measure_kgweave("merge", output, "-o", output.with_name("merged.nt"))


def print_measurement(row_count: int, title: str, run: Measurement, f1: str = "") -> None:
    cells = f"{run.seconds:.1f}", f"{run.cpu_seconds:.1f}", f"{run.peak_gigabytes:.2f}"
    print_row(f"{row_count:,}", title, f1, *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splink-python", metavar="PATH", help="without it, only kgweave runs")
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    arguments = parser.parse_args()
    print_header("Rows per table", "Command", "F1", "Time, s", "CPU time, s", "Memory, GB")
    for row_count in arguments.rows:
        with tempfile.TemporaryDirectory() as name:
            *paths, output = (Path(name, filename) for filename in ("a.csv", "b.csv", "out"))
            expected, runs = write_tables(paths, row_count), {}
            if arguments.splink_python:
                runs["Splink"] = run_splink(paths, output, arguments.splink_python)
            runs["`align`"] = run_kgweave(paths, output)
            for title, (run, (left, right)) in runs.items():
                f1 = 2 * np.sum(expected[left] == right) / (len(left) + np.sum(expected >= 0))
                print_measurement(row_count, title, run, f"{f1:.3f}")
            for title, run in run_result_commands(paths[0], output):
                print_measurement(row_count, title, run)


if __name__ == "__main__":
    main()
