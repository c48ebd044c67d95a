"""Describe a run in PROV-O and VoID."""

from collections.abc import Iterable, Iterator
from importlib.metadata import version
from pathlib import Path

import pyoxigraph as ox

from kgweave.rdf.vocabulary import KGWEAVE, PROV, RDFS, TYPE, VOID, XSD
from kgweave.records.run import InputRecord, Run
from kgweave.utils.text import replace_surrogates

Property = tuple[str, ox.NamedNode | ox.Literal]


def build_triples(
    subject: ox.NamedNode | ox.BlankNode, properties: Iterable[Property]
) -> Iterator[ox.Triple]:
    """Yield one triple for each predicate IRI and object in `properties`."""
    return (ox.Triple(subject, ox.NamedNode(predicate), value) for predicate, value in properties)


def get_input_iri(record: InputRecord) -> str:
    """Name an input by the digest of its content."""
    return f"urn:kgweave:sha256:{record.sha256}"


def get_activity(artifact: ox.NamedNode) -> ox.NamedNode:
    return ox.NamedNode(f"{artifact.value}#run")


def build_provenance(artifact: ox.NamedNode, run: Run) -> Iterator[ox.Triple]:
    """Yield the triples that attribute `artifact` to `run` and its inputs."""
    activity = get_activity(artifact)
    software = ox.NamedNode(f"urn:kgweave:software:{version('kgweave')}")
    start_time = ox.Literal(run.started, datatype=ox.NamedNode(XSD + "dateTime"))
    yield from build_triples(artifact, [(PROV + "wasGeneratedBy", activity)])
    yield from build_triples(
        activity,
        [
            (TYPE, ox.NamedNode(PROV + "Activity")),
            (PROV + "startedAtTime", start_time),
            (PROV + "wasAssociatedWith", software),
            (KGWEAVE + "seed", ox.Literal(run.settings["seed"])),
        ],
    )
    yield from build_triples(software, [(TYPE, ox.NamedNode(PROV + "SoftwareAgent"))])
    for record in run.inputs:
        dataset = ox.NamedNode(get_input_iri(record))
        label = Path(record.name).name if record.path else record.name
        yield from build_triples(artifact, [(PROV + "wasDerivedFrom", dataset)])
        yield from build_triples(
            dataset,
            [
                (TYPE, ox.NamedNode(VOID + "Dataset")),
                (RDFS + "label", ox.Literal(replace_surrogates(label))),
                (VOID + "triples", ox.Literal(record.triples)),
            ],
        )
