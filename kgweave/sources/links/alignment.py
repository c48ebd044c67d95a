"""Parse the OAEI's Alignment format.

Published alignments are often not valid RDF/XML, so they are parsed as XML.
"""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import urljoin

from kgweave.rdf.diagnostics import Diagnostics
from kgweave.rdf.vocabulary import DIFFERENT_FROM
from kgweave.sources.links.cells import RawLink, is_confident, parse_relation
from kgweave.sources.parsers.document import Document
from kgweave.sources.parsers.syntax import is_xml
from kgweave.sources.repair import IRI_SCHEME

_ALIGNMENT_START = re.compile(
    rb"heterogeneity/alignment.*?<(\w+:)?(Alignment|Cell)[\s>]|<(\w+:)?Alignment\s[^>]*heterogeneity/alignment",
    re.DOTALL,
)


def is_alignment(head: bytes) -> bool:
    """Return whether a document with these first bytes, which may be UTF-16, is an alignment."""
    return is_xml(head) and bool(_ALIGNMENT_START.search(head.replace(b"\0", b"")))


def parse_alignment(document: Document, diagnostics: Diagnostics) -> Iterator[RawLink]:
    """Yield a link for each confident equivalence and each disjointness, and report other cells."""
    from kgweave.sources.parsers.rdfxml import parse_xml_chunks  # imports lxml

    with document.open() as stream:
        chunks = parse_xml_chunks(document.name, stream)
        for cell in (cell for chunk in chunks for cell in chunk.iter("{*}Cell")):
            line = cell.sourceline
            left = _get_entity_iri(cell.find("{*}entity1"))
            right = _get_entity_iri(cell.find("{*}entity2"))
            attributes = {name.rpartition("}")[2]: value for name, value in cell.items()}
            relation = cell.findtext("{*}relation", attributes.get("relation", "=")).strip()
            measure = cell.findtext("{*}measure", attributes.get("measure", "")).strip()
            predicate = parse_relation(relation)
            is_accepted = is_confident(document.name, measure, line) or predicate == DIFFERENT_FROM
            if left and right and predicate and is_accepted:
                yield RawLink(line, left, predicate, right)
            else:
                diagnostics.add("mapping", f"<{left}> {relation} <{right}>", line)


def _get_entity_iri(element: Any) -> str:
    """Return the IRI of `entity1` or `entity2`, or "" if it is absent or an EDOAL expression."""
    if element is None:
        return ""
    entity = element[0] if len(element) == 1 and not len(element[0]) else element
    iris = (value for name, value in entity.items() if name.endswith(("resource", "about")))
    iri = next(iris, entity.text or "").strip()
    return iri if not iri or IRI_SCHEME.match(iri) else urljoin(element.base or "", iri)
