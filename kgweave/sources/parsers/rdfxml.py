"""Parse RDF/XML and OWL/XML, with lxml in front of pyoxigraph.

On its own, pyoxigraph accepts a truncated document, reads only UTF-8, and does not report the
line of an RDF error.
"""

import io
import re
from collections.abc import Iterator
from copy import copy
from itertools import islice
from typing import IO, Any

import pyoxigraph as ox
from lxml import etree

from kgweave.errors import SourceError
from kgweave.rdf.diagnostics import Diagnostics
from kgweave.rdf.vocabulary import OWL, RDF
from kgweave.sources.interning import EMPTY_LANGUAGE_TAG, Statement
from kgweave.sources.parsers.owlxml import XML_LANG, convert_owl_xml, get_local_tag
from kgweave.sources.parsers.syntax import NotRdfError
from kgweave.sources.repair import TermRepairer, repair_iri

_RDF_ROOT = f"{{{RDF}}}RDF"
_RDF_ID = f"{{{RDF}}}ID"
_RDF_PARSE_TYPE = f"{{{RDF}}}parseType"
_START_TAG = re.compile(rb"<[^/]")
_XML_NAME = re.compile(r"[^\W\d][\w.-]*")
_BLOCK_SIZE = 1 << 16
_PARSER_OPTIONS = {
    "resolve_entities": "internal",
    "no_network": True,
    "recover": True,  # `_check_error_log` decides which errors are fatal
    "remove_comments": True,
    "remove_pis": True,
    # This allows 2,048 levels. In older versions it also removes the limit on entity expansion.
    "huge_tree": etree.LIBXML_VERSION >= (2, 12),
}


def parse_xml(
    name: str,
    stream: IO[bytes],
    base: str,
    prefixes: dict[str, str],
    diagnostics: Diagnostics,
    *,
    strict: bool,
) -> Iterator[Statement]:
    """Yield the statements of RDF/XML or OWL/XML, and add its namespaces to `prefixes`.

    Unless `strict`, the terms of RDF/XML are neither validated nor repaired.
    """
    for root in parse_xml_chunks(name, stream):
        if not _uses_rdf_namespace(root):
            if root.tag != f"{{{OWL}}}Ontology":
                raise NotRdfError(name, f"this is not RDF, but {_describe_root(root)}")
            repairer = None if strict else TermRepairer(base, diagnostics)
            yield from convert_owl_xml(name, root, base, prefixes, repairer)
            continue
        prefixes.update({prefix or "": namespace for prefix, namespace in root.nsmap.items()})
        content = etree.tostring(root, encoding="utf-8")
        if any(marker in content for marker in (b'lang=""', b"parseType=", b":ID=")):
            _normalize_attributes(root)
            if not strict:
                _repair_node_ids(root, diagnostics)
            content = etree.tostring(root, encoding="utf-8")
        try:
            yield from ox.parse(content, ox.RdfFormat.RDF_XML, base_iri=base, lenient=not strict)
        except SyntaxError as error:
            element = _find_invalid_element(root, content, base, strict=strict)
            language = element.get(XML_LANG, "")  # pyoxigraph quotes it in lowercase
            cause = error.msg.replace(f"'{language.lower()}'", f"'{language}'")
            raise SourceError(name, f"not valid RDF/XML: {cause}", element.sourceline) from None


def parse_xml_chunks(name: str, stream: IO[bytes]) -> Iterator[Any]:
    """Yield copies of an `rdf:RDF` root that each have some of its children, to bound memory.

    A document with any other root is yielded as one element.

    Raises:
        SourceError: The document is not well-formed, or exceeds a limit of the parser.
    """
    parser = etree.XMLPullParser(["start"], tag=_RDF_ROOT, **_PARSER_OPTIONS)
    root = None
    try:
        while block := stream.read(_BLOCK_SIZE):
            parser.feed(block)
            _check_error_log(name, parser, is_at_end=False)
            for _, element in parser.read_events():
                root = element if element.getparent() is None else root
            if root is not None and len(root) > 1 and len(block) == _BLOCK_SIZE:
                chunk = copy(root)
                del chunk[-1], root[:-1]  # the last child may be incomplete
                yield chunk
        root = parser.close()
    except etree.XMLSyntaxError as error:
        _check_error_log(name, parser, is_at_end=True)
        raise SourceError(name, f"not well-formed XML: {error.msg}", error.lineno) from None
    _check_error_log(name, parser, is_at_end=True)
    yield root


def _check_error_log(name: str, parser: Any, *, is_at_end: bool) -> None:
    """Raise `SourceError` for the first fatal error that `parser` has recovered from."""
    for error in parser.feed_error_log.filter_from_errors():
        if error.type == etree.ErrorTypes.WAR_NS_URI:  # XML requires a URI, but RDF allows an IRI
            continue
        cause = error.message.strip()
        if "amplification" in cause:
            cause = "the XML entities expand to more than 1 MB and five times the file size"
        elif "Excessive depth" in cause:
            cause = "the XML elements are nested more than 2,048 deep"
        else:
            cause = f"{'the file ends early' if is_at_end else 'not well-formed XML'}: {cause}"
        raise SourceError(name, cause, error.line)


def _uses_rdf_namespace(root: Any) -> bool:
    """Check all tags and attributes: a document about one resource may omit `rdf:RDF`."""
    names = (name for element in root.iter() for name in (element.tag, *element.keys()))
    return any(name.startswith(f"{{{RDF}}}") for name in names)


def _describe_root(root: Any) -> str:
    tag = get_local_tag(root)
    return "the result of a SPARQL SELECT" if tag == "sparql" else f"XML that starts <{tag}>"


def _normalize_attributes(root: Any) -> None:
    """Rewrite the valid `xml:lang` and `rdf:parseType` values that pyoxigraph mishandles."""
    for element in root.xpath("descendant-or-self::*[@xml:lang='']"):
        element.set(XML_LANG, EMPTY_LANGUAGE_TAG)
    for element in root.xpath("//*[@rdf:parseType]", namespaces={"rdf": RDF}):
        if element.get(_RDF_PARSE_TYPE) not in ("Resource", "Collection", "Triple"):
            element.set(_RDF_PARSE_TYPE, "Literal")
            if not (len(element) or element.text):
                del element.attrib[_RDF_PARSE_TYPE]
                element.set(f"{{{RDF}}}datatype", RDF + "XMLLiteral")


def _repair_node_ids(root: Any, diagnostics: Diagnostics) -> None:
    """Replace each `rdf:ID` of a node that is not an XML name with the equivalent `rdf:about`."""
    for element in root.xpath("//*[@rdf:ID]", namespaces={"rdf": RDF}):
        node_id = element.get(_RDF_ID)
        if not _XML_NAME.fullmatch(node_id) and _is_node_element(element):
            diagnostics.add("iri", f'rdf:ID="{node_id}"', element.sourceline)
            del element.attrib[_RDF_ID]
            element.set(f"{{{RDF}}}about", repair_iri("#" + node_id, None))


def _is_node_element(element: Any) -> bool:
    """Node and property elements alternate, except below `rdf:parseType="Resource"`."""
    expects_property = False
    for ancestor in reversed(list(element.iterancestors())):
        is_node = ancestor.tag != _RDF_ROOT and not expects_property
        expects_property = is_node or ancestor.get(_RDF_PARSE_TYPE) == "Resource"
    return not expects_property


class _SingleTagReader(io.BytesIO):
    """Ends each read at a `>`, so that its position is that of the parser that reads it."""

    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        self._content = content

    def read(self, size: int | None = -1, /) -> bytes:
        tag_length = self._content.find(b">", self.tell()) + 1 - self.tell()
        return super().read(min(size, tag_length) if size and size > 0 else tag_length)


def _find_invalid_element(root: Any, content: bytes, base: str, *, strict: bool) -> Any:
    """Return the element at which pyoxigraph rejects `content`, the serialization of `root`."""
    reader = _SingleTagReader(content)
    try:
        for _ in ox.parse(reader, ox.RdfFormat.RDF_XML, base_iri=base, lenient=not strict):
            pass
    except SyntaxError:
        start_tag_count = sum(1 for _ in _START_TAG.finditer(content, 0, reader.tell()))
        return next(islice(root.iter(), start_tag_count - 1, None))
    return root
