"""Parse JSON-LD, and report the keys that a JSON-LD processor would drop without an error.

A file may have one document per line.
"""

from collections.abc import Mapping
from typing import Any

import orjson
import pyoxigraph as ox

from kgweave.errors import SourceError
from kgweave.rdf.diagnostics import Diagnostics
from kgweave.sources.interning import intern_statements
from kgweave.sources.parsers.json_text import load_json_documents, walk_objects
from kgweave.sources.parsers.jsonld_contexts import ContextResolver
from kgweave.sources.parsers.syntax import NotRdfError
from kgweave.sources.repair import IRI_SCHEME, TermRepairer

_KEYWORDS = {
    *("@base", "@container", "@context", "@direction", "@graph", "@id", "@import", "@included"),
    *("@index", "@json", "@language", "@list", "@nest", "@none", "@prefix", "@propagate"),
    *("@protected", "@reverse", "@set", "@type", "@value", "@version", "@vocab"),
}
_STRICT_ERROR_BY_DIAGNOSTIC_KIND = {
    "key": "undefined key",
    "iri": "invalid IRI",
    "language": "invalid language tag",
}


def parse_jsonld(
    name: str,
    content: bytes,
    base: str,
    prefixes: dict[str, str],
    diagnostics: Diagnostics,
    *,
    context_files: Mapping[str, str],
    strict: bool,
) -> list[ox.Quad]:
    """Return the quads of `content`, and add its prefix declarations to `prefixes`.

    With `strict`, an undefined key or an invalid term raises `SourceError`. Without it, undefined
    keys are added to `diagnostics`, and the terms are neither validated nor repaired.
    """
    content, keys = _prepare_content(name, content, context_files)
    for key in sorted(keys - _KEYWORDS):
        if key[:1] == "@" and key[1:].isalpha() and key.isascii():  # such as @Id
            diagnostics.add("key", repr(key))
    parser = ox.parse(content, ox.RdfFormat.JSON_LD, base_iri=base, lenient=True)
    quads = list(parser)
    prefixes.update(parser.prefixes)
    predicates = {quad.predicate.value for quad in quads}
    undefined_keys = sorted(key for key in predicates if not IRI_SCHEME.match(key))
    if undefined_keys:
        quads = _parse_without_keys(content, base, undefined_keys)
        if not quads:
            example = undefined_keys[0]
            cause = f"this is not RDF, but JSON with no @context for keys such as {example!r}"
            raise NotRdfError(name, cause)
    for key in undefined_keys:
        diagnostics.add("key", repr(key))
    if strict:
        intern_statements(name, quads, TermRepairer(base, diagnostics))  # records the invalid terms
        if problems := diagnostics.to_list():
            description = _STRICT_ERROR_BY_DIAGNOSTIC_KIND[problems[0].kind]
            raise SourceError(name, f"not valid JSON-LD: {description} {problems[0].examples[0]}")
    return quads


def _parse_without_keys(content: bytes, base: str, undefined_keys: list[str]) -> list[ox.Quad]:
    """Drop each undefined key with its subtree, as the standard requires.

    The lenient parser keeps them, unless a context maps them to null.
    """
    context = orjson.dumps({key: None for key in undefined_keys if key and ":" not in key})
    wrapped = b'{"@context":%b,"@graph":%b}' % (context, content)
    quads = ox.parse(wrapped, ox.RdfFormat.JSON_LD, base_iri=base, lenient=True)
    return [quad for quad in quads if IRI_SCHEME.match(quad.predicate.value)]


def _prepare_content(
    name: str, content: bytes, context_files: Mapping[str, str]
) -> tuple[bytes, set[str]]:
    """Return one JSON document without remote contexts, and the keys of its objects."""
    documents = load_json_documents(name, content, "JSON-LD")
    objects = []
    for line, document in documents.items():
        document_objects = walk_objects(document)
        if len(documents) > 1 and b'"_:' in content:
            _scope_blank_nodes(document_objects, line)
        objects += document_objects
    keys = {key for json_object in objects for key in json_object}
    has_changed = ContextResolver(name, context_files, keys).inline_contexts(objects)
    if has_changed or len(documents) > 1:
        nodes = [n for d in documents.values() for n in (d if isinstance(d, list) else [d])]
        try:
            content = orjson.dumps(nodes[0] if len(nodes) == 1 else nodes)
        except orjson.JSONEncodeError:
            raise SourceError(name, "the JSON is nested more than 250 deep") from None
    return content, keys


def _scope_blank_nodes(objects: list[dict[str, Any]], line: int) -> None:
    """Each line is a document, with blank node labels of its own."""

    def rename_value(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(rename_value, value))
        is_label = isinstance(value, str) and value.startswith("_:") and " " not in value
        return f"_:l{line}n{value[2:]}" if is_label else value

    for json_object in objects:
        json_object.update({key: rename_value(value) for key, value in json_object.items()})
