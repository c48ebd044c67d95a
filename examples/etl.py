"""A step of an ETL job: link a table of customers to a graph of suppliers, all in memory."""

import logging

import pandas
import rdflib

import kgweave

COMPANIES = [
    ("Nordwind Turbinen GmbH", "Nordwind Turbinen", "Bremen"),
    ("Okapi Freight Ltd", "Okapi Freight Limited", "Leeds"),
    ("Bellavista Ceramiche", "Bellavista Ceramiche S.p.A.", "Faenza"),
    ("Halcyon Optics", "Halcyon Optics Inc.", "Rochester"),
    ("Juniper Dairy", "Juniper Dairy Co-op", "Cork"),
]
SCHEMA = rdflib.SDO


def extract_sources() -> tuple[pandas.DataFrame, rdflib.Graph]:
    customers = pandas.DataFrame(
        [(f"c{index}", name, town) for index, (name, _, town) in enumerate(COMPANIES)],
        columns=["id", "name", "town"],
    )
    suppliers = rdflib.Graph()
    for supplier_id, (_, name, town) in enumerate(reversed(COMPANIES), 700):
        supplier = rdflib.URIRef(f"https://erp.example/supplier/{supplier_id}")
        suppliers.add((supplier, SCHEMA.name, rdflib.Literal(name)))
        suppliers.add((supplier, SCHEMA.location, rdflib.Literal(town)))
    return customers, suppliers


def link_sources(customers: pandas.DataFrame, suppliers: rdflib.Graph) -> kgweave.Alignment:
    triples = customers.melt(id_vars="id")  # a row for each cell: id, column, value
    return kgweave.align(
        kgweave.Triples(triples, name="customers", base="https://crm.example/"),
        kgweave.Triples(suppliers, name="suppliers"),
        progress=lambda stage, fraction: logging.debug("%s: %.0f%%", stage, 100 * fraction),
    )


if __name__ == "__main__":
    logging.basicConfig(level=logging.WARNING)  # repairs are logged as warnings
    customers, suppliers = extract_sources()
    result = link_sources(customers, suppliers)
    print(result.to_pandas()[["subject", "object", "confidence"]].to_csv(index=False))
    suppliers += result.to_rdflib()
    print(len(suppliers), "triples, and vectors of shape", result.embeddings.vectors.shape)
