"""A nightly ETL job: link two tables, update the links after a change, and publish them.

Usage: python examples/nightly.py STORE_URL
"""

import sys

import pandas

import kgweave

RESULT_DIRECTORY = "customer-links"
GRAPH = "https://data.example/graph/customer-links"
COMPANIES = [
    ("Alder Instruments Ltd", "Alder Instruments", "Bristol"),
    ("Zephyr Logistik GmbH", "Zephyr Logistik", "Kassel"),
    ("Bellavista Ceramiche", "Bellavista Ceramiche S.p.A.", "Faenza"),
    ("Halcyon Optics", "Halcyon Optics Inc.", "Rochester"),
    ("Juniper Dairy", "Juniper Dairy Co-op", "Cork"),
    ("Kestrel Marine Supplies", "Kestrel Marine Supplies Ltd", "Plymouth"),
    ("Lindqvist Verktyg AB", "Lindqvist Verktyg", "Uppsala"),
]


def extract_sources(customer_rows: range) -> list[kgweave.Triples]:
    """The suppliers stay the same, and `customer_rows` selects the customers of one day."""
    columns = ["id", "name", "town"]
    customers = [(f"c{row}", COMPANIES[row][0], COMPANIES[row][2]) for row in customer_rows]
    suppliers = [(f"s{700 - row}", name, town) for row, (_, name, town) in enumerate(COMPANIES)]
    return [
        kgweave.Triples(pandas.DataFrame(rows, columns=columns).melt("id"), name=name, base=base)
        for rows, name, base in [
            (customers, "customers", "https://crm.example/"),
            (suppliers, "suppliers", "https://erp.example/"),
        ]
    ]


def run_job(customer_rows: range, store_url: str, previous: str | None) -> kgweave.Alignment:
    sources = extract_sources(customer_rows)
    result = kgweave.align(*sources, links_only=True, previous=previous, output=RESULT_DIRECTORY)
    print(kgweave.publish(result, store_url, graph=GRAPH).summary())
    return result


if __name__ == "__main__":
    run_job(range(6), sys.argv[1], previous=None)
    # By the next night, the first customer has left and another has joined.
    changes = run_job(range(1, 7), sys.argv[1], previous=RESULT_DIRECTORY).changes
    print("added:", changes.added, "removed:", changes.removed)
