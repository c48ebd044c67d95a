"""Compare matching by keys with the full matcher, on generated tables of several kinds."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
from faker import Faker
from harness import print_header, print_row

import kgweave
from kgweave.commands.align_stages import AlignOptions
from kgweave.matching.incremental.fitted_matcher import FittedMatcher, is_keyed
from kgweave.matching.settings import MatcherSettings

Tables = tuple[pd.DataFrame, pd.DataFrame]
"""The index of a row identifies its person."""

ADDRESS = ["street", "city", "zip"]


def generate_customers(count: int, rng: np.random.Generator) -> pd.DataFrame:
    fake = Faker()
    fake.seed_instance(0)
    generators = {
        "first_name": fake.first_name,
        "last_name": fake.last_name,
        "birth_date": lambda: fake.date(end_datetime=pd.Timestamp("2020-01-01")),
        "street": fake.street_address,
        "city": fake.city,
        "zip": fake.zipcode,
        "phone": partial(fake.numerify, "%##-###-####"),
    }
    pools = {name: [generate() for _ in range(count)] for name, generate in generators.items()}
    return pd.DataFrame(pools).assign(sex=rng.choice(["F", "M"], count))


def add_errors(table: pd.DataFrame, rng: np.random.Generator, rate: float = 0.05) -> pd.DataFrame:
    """With probability `rate` each, a cell is empty, loses a character or has two swapped."""

    def corrupt_cell(text: str) -> str:
        kind, index = int(rng.random() / rate), rng.integers(len(text))
        head, tail = text[:index], text[index:]
        variants = ["", head + tail[1:], head + tail[1:2] + tail[0] + tail[2:]]
        return variants[kind] if kind < len(variants) else text

    return table.map(corrupt_cell)


def split_customers(customers: pd.DataFrame, overlap: float) -> Tables:
    row_count = len(customers) // 2
    offset = round((1 - overlap) * row_count)
    return customers[:row_count].copy(), customers[offset : offset + row_count].copy()


def rename_columns(customers: pd.DataFrame, rng: np.random.Generator) -> Tables:
    left, right = split_customers(customers, 0.6)
    left["name"] = left.pop("first_name") + " " + left.pop("last_name")
    right["label"] = right.pop("last_name").str.upper() + ", " + right.pop("first_name")
    right["sex"] = right["sex"].map({"F": "female", "M": "male"})
    names = {"birth_date": "c1", "street": "c2", "city": "c3", "zip": "c4", "phone": "c5"}
    return left, right.rename(columns=names)


def move_customers(customers: pd.DataFrame, rng: np.random.Generator) -> Tables:
    left, right = split_customers(customers, 0.6)
    has_moved = rng.random(len(right)) < 0.2
    right.loc[has_moved, ADDRESS] = customers[ADDRESS][-has_moved.sum() :].to_numpy()
    return left, right


def add_spouses(customers: pd.DataFrame, rng: np.random.Generator) -> Tables:
    """Only the right table has the spouse of some customers that only the left one has."""
    left, right = split_customers(customers, 0.6)
    shared, count = ["last_name", "phone", *ADDRESS], len(left) // 10
    right.loc[right.index[-count:], shared] = left[shared][:count].to_numpy()
    return left, right


def add_copies(customers: pd.DataFrame, rng: np.random.Generator) -> Tables:
    left, right = split_customers(customers, 0.6)
    return left, pd.concat([right, right.sample(frac=0.15, random_state=rng)])


def keep_few_columns(customers: pd.DataFrame, rng: np.random.Generator) -> Tables:
    return split_customers(customers[["first_name", "last_name", "city"]], 0.6)


CASES: dict[str, Callable[[pd.DataFrame, np.random.Generator], Tables]] = {
    "All in both": lambda customers, rng: split_customers(customers, 1),
    "A tenth in both": lambda customers, rng: split_customers(customers, 0.1),
    "Other columns and formats": rename_columns,
    "A fifth has moved": move_customers,
    "Spouses in one table": add_spouses,
    "Copies in one table": add_copies,
    "Three columns": keep_few_columns,
}


def measure_case(tables: Tables, settings: MatcherSettings) -> list[str]:
    sources = [table.reset_index(drop=True).rename_axis("id").reset_index() for table in tables]
    options, start_time = partial(AlignOptions, matcher_settings=settings), time.perf_counter()
    with patch("kgweave.commands.align.AlignOptions", options):
        result = kgweave.align(*sources, links_only=True)
    seconds = time.perf_counter() - start_time
    links = [link for link in result.links if link.predicate.endswith("sameAs")]
    left, right = (
        table.index[[int(link[field].rpartition("/")[2]) for link in links]]
        for table, field in zip(tables, (0, 2), strict=True)
    )
    true_count, expected_count = np.sum(left == right), tables[1].index.isin(tables[0].index).sum()
    return [
        "keys" if is_keyed(FittedMatcher(result.matcher).source_pairs) else "full",
        f"{true_count / max(len(links), 1):.4f} / {true_count / expected_count:.4f}",
        f"{seconds:.1f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=25_000)
    parser.add_argument("--default-only", action="store_true", help="skip the full matcher")
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    customers = generate_customers(2 * arguments.rows, rng)
    titles = "Precision / recall", "Time, s"
    print_header("Tables", "Matched by", *titles, *(f"Full matcher: {t.lower()}" for t in titles))
    for name, create_tables in CASES.items():
        left, right = (add_errors(table, rng) for table in create_tables(customers, rng))
        cells = measure_case((left, right), MatcherSettings())
        if not arguments.default_only:
            cells += measure_case((left, right), MatcherSettings(min_keyed_records=10**9))[1:]
        print_row(name, *cells)


if __name__ == "__main__":
    main()
