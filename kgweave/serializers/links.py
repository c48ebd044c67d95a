"""Links as N-Triples, the OAEI's Alignment format, and Turtle with provenance.

Every IRI has passed a parser, so none needs escaping in N-Triples.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import IO
from xml.sax.saxutils import escape, quoteattr

import pyoxigraph as ox

from kgweave.rdf.vocabulary import (
    EQUIVALENT_CLASS,
    EQUIVALENT_PROPERTY,
    IDENTITY,
    KGWEAVE,
    OWL,
    PROV,
    RDF,
    SEMAPV,
    STANDARD_PREFIXES,
    TYPE,
    VOID,
    XSD,
)
from kgweave.records.alignment import AlignmentArtifact
from kgweave.records.changes import IriTriple
from kgweave.records.link_table import Link
from kgweave.records.trace import MatchTrace
from kgweave.serializers.provenance import (
    build_provenance,
    build_triples,
    get_activity,
    get_input_iri,
)
from kgweave.serializers.sssom import justify_links, write_sssom
from kgweave.utils.arrays import LARGE_BLOCK_SIZE, encode_ids, split_into_blocks
from kgweave.utils.string_columns import join_columns, mark_members

_ALIGNMENT_HEADER = f"""<?xml version="1.0" encoding="utf-8"?>
<rdf:RDF xmlns="http://knowledgeweb.semanticweb.org/heterogeneity/alignment#" xmlns:rdf="{RDF}">
<Alignment>
  <xml>yes</xml>
  <level>0</level>
  <type>**</type>
"""


def format_link_triples(links: Sequence[Link | IriTriple]) -> bytes:
    """Return one N-Triples line per link."""
    triples = [link[:3] for link in links]
    return _format_triples(*([iris[index] for iris in triples] for index in range(3))).tobytes()


def write_link_triples(stream: IO[bytes], alignment: AlignmentArtifact) -> None:
    """Write the triples of `list_link_triples`."""
    for rows in split_into_blocks(len(alignment.link_table), LARGE_BLOCK_SIZE):
        stream.write(_format_triples(*alignment.link_table[rows].columns[:3]))
    stream.write(format_link_triples(_list_declaration_triples(alignment)))


def list_declarations(alignment: AlignmentArtifact) -> list[tuple[str, str]]:
    """Return each class and property of an OWL equivalence, with its type.

    The OWL API drops an equivalence between undeclared terms. Without the trace, the type of a
    property is unknown.
    """
    types: dict[str, str] = {}
    has_literals = _create_literal_test(alignment.trace) if alignment.trace else None
    table = alignment.link_table
    is_equivalence = mark_members(table.predicates, (EQUIVALENT_CLASS, EQUIVALENT_PROPERTY))
    for subject, predicate, target, *_ in table.take(is_equivalence).to_links():
        if predicate == EQUIVALENT_CLASS:
            types |= dict.fromkeys((subject, target), OWL + "Class")
        elif has_literals:
            kind = "Datatype" if has_literals(subject) or has_literals(target) else "Object"
            types |= dict.fromkeys((subject, target), f"{OWL}{kind}Property")
    return sorted(types.items())


def list_link_triples(alignment: AlignmentArtifact) -> list[IriTriple]:
    """Return the triples of `links.nt`: the links, followed by their declarations."""
    return [link[:3] for link in alignment.links] + _list_declaration_triples(alignment)


def write_alignment_format(stream: IO[bytes], alignment: AlignmentArtifact) -> None:
    """Write the OAEI's format. It can name only two sources, so with more it names none."""
    stream.write(_ALIGNMENT_HEADER.encode())
    sources = alignment.run.sources
    for position, source in enumerate((sources[0], sources[-1]) if len(sources) <= 2 else (), 1):
        ontology = f'<Ontology rdf:about="{get_input_iri(source)}"/>'
        stream.write(f"  <onto{position}>{ontology}</onto{position}>\n".encode())
    for link in alignment.links:
        relation = "=" if link.predicate in IDENTITY else escape(link.predicate)
        stream.write(
            f"""  <map><Cell>
    <entity1 rdf:resource={quoteattr(link.subject)}/>
    <entity2 rdf:resource={quoteattr(link.object)}/>
    <relation>{relation}</relation>
    <measure rdf:datatype="{XSD}float">{link.confidence:.4f}</measure>
  </Cell></map>\n""".encode()
        )
    stream.write(b"</Alignment>\n</rdf:RDF>\n")


def write_reified_links(stream: IO[bytes], alignment: AlignmentArtifact) -> None:
    """Write Turtle that asserts each link and describes it with an `rdf:Statement`."""
    prefixes = {"kgweave": KGWEAVE, "prov": PROV, "void": VOID, "semapv": SEMAPV}
    triples = reify_links(alignment)
    ox.serialize(triples, stream, ox.RdfFormat.TURTLE, prefixes=STANDARD_PREFIXES | prefixes)


LINK_WRITERS: dict[str, Callable[[IO[bytes], AlignmentArtifact], None]] = {
    ".sssom.tsv": write_sssom,
    ".rdf": write_alignment_format,
    ".ttl": write_reified_links,
}
"""By file extension."""


def _create_literal_test(trace: MatchTrace) -> Callable[[str], bool]:
    """Return a function that tells whether a source uses or declares a property with literals."""

    @cache
    def list_properties(source: int) -> set[int]:
        graph = trace.snapshots[source].graph
        type_id, class_id = map(graph.terms.search_sorted, (TYPE, OWL + "DatatypeProperty"))
        is_declaration = (graph.edges[:, 1] == type_id) & (graph.edges[:, 2] == class_id)
        return {
            *encode_ids(graph.attributes[:, 1], len(graph.terms))[0].tolist(),
            *graph.edges[is_declaration, 0],
        }

    return lambda iri: any(
        snapshot.graph.terms.search_sorted(iri) in list_properties(source)
        for source, snapshot in enumerate(trace.snapshots)
    )


def reify_links(alignment: AlignmentArtifact) -> Iterator[ox.Triple]:
    """Yield each link, and the statements that describe it and the run."""
    digest = hashlib.sha256(format_link_triples(alignment.links)).hexdigest()[:32]
    linkset = ox.NamedNode(f"urn:kgweave:links:{digest}")
    yield from build_triples(linkset, [(TYPE, ox.NamedNode(VOID + "Linkset"))])
    yield from build_provenance(linkset, alignment.run)
    justifications = justify_links(alignment.link_table, alignment.accepted_links)
    for iri, kind in list_declarations(alignment):
        yield from build_triples(ox.NamedNode(iri), [(TYPE, ox.NamedNode(kind))])
    for index, (link, justification) in enumerate(
        zip(alignment.links, justifications, strict=True)
    ):
        subject, predicate, target = map(ox.NamedNode, link[:3])
        confidence = ox.Literal(f"{link.confidence:.4f}", datatype=ox.NamedNode(XSD + "decimal"))
        yield ox.Triple(subject, predicate, target)
        yield from build_triples(
            ox.NamedNode(f"{linkset.value}#{index}"),
            [
                (TYPE, ox.NamedNode(RDF + "Statement")),
                (RDF + "subject", subject),
                (RDF + "predicate", predicate),
                (RDF + "object", target),
                (KGWEAVE + "confidence", confidence),
                (KGWEAVE + "justification", ox.NamedNode(SEMAPV + justification)),
                (PROV + "wasGeneratedBy", get_activity(linkset)),
            ],
        )


def _format_triples(*columns: Sequence[str]) -> memoryview:
    return join_columns("<", columns[0], "> <", columns[1], "> <", columns[2], "> .\n").data.data


def _list_declaration_triples(alignment: AlignmentArtifact) -> list[IriTriple]:
    return [(iri, TYPE, kind) for iri, kind in list_declarations(alignment)]
