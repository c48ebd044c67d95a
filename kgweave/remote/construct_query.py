"""Split a user's CONSTRUCT query into its template and its pattern."""

import re
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import pyoxigraph as ox

from kgweave.errors import UsageError
from kgweave.rdf.terms import is_blank
from kgweave.remote.queries import GraphPattern

TemplateTerm: TypeAlias = "str | tuple[TemplateTerm, ...]"
"""A variable or a term in SPARQL syntax, or a triple term."""

_OPAQUE_TOKEN = re.compile(
    r'"""(?:[^\\]|\\.)*?"""|\'\'\'(?:[^\\]|\\.)*?\'\'\'|"(?:[^"\\\n]|\\.)*"|\'(?:[^\'\\\n]|\\.)*\''
    r'|<[^<>"{}|^`\x00-\x20]*>|\\.|#[^\n]*',
    re.DOTALL,
)
"""A string, an IRI, an escape sequence or a comment."""
_CONSTRUCT_QUERY = re.compile(
    r"(?P<prologue>(?:\s*(?:PREFIX\s*[^\s:]*:\s*_+|BASE\s*_+))*)\s*CONSTRUCT\s*"
    r"(?:\{(?P<template>[^{}]*)\})?(?P<dataset>(?:\s*FROM\s*(?:NAMED\s*)?[^\s{]+)*)"
    r"\s*(?:WHERE\s*)?(?P<body>\{.*)",
    re.IGNORECASE | re.DOTALL,
)
"""Matches the output of `_mask_opaque_tokens`."""
_NONDETERMINISTIC_CALL = re.compile(r"\b(BNODE|(STR)?UUID|RAND|NOW)\s*\(", re.IGNORECASE)


@dataclass(frozen=True)
class ConstructQuery:
    template: list[tuple[TemplateTerm, ...]]
    variables: list[str]
    """Those that the template uses. For a template without any, there is a constant one."""
    pattern: GraphPattern
    """A subquery that selects `variables`, with the query's solution modifiers."""

    @classmethod
    def from_text(cls, query: str) -> Self:
        """Raise `UsageError` unless `query` is a deterministic CONSTRUCT with a valid template."""
        prologue, template, dataset, body = _split_construct_query(query)
        variable_names = re.findall(r"[?$](\w+)", _mask_opaque_tokens(template))
        variables = sorted({f"?{name}" for name in variable_names})
        subquery = f"{{ SELECT {' '.join(variables) or '(1 AS ?kgOne)'} WHERE {body}\n}}"
        return cls(
            _parse_template(prologue, template, variables),
            variables or ["?kgOne"],
            GraphPattern(subquery, dataset + "\n", prologue),  # `dataset` may end in a comment
        )

    @property
    def object_variables(self) -> list[str]:
        """The variables that are the object of a triple of the template."""
        return [v for v in self.variables if any(triple[2] == v for triple in self.template)]


def _split_construct_query(query: str) -> tuple[str, str, str, str]:
    """Return the prologue, the template, the dataset clause and the rest of a CONSTRUCT."""
    if not (match := _CONSTRUCT_QUERY.fullmatch(_mask_opaque_tokens(query))):
        raise UsageError("the query must be a SPARQL CONSTRUCT")
    if _NONDETERMINISTIC_CALL.search(match["body"]):
        raise UsageError(
            "the query calls BNODE, UUID, RAND or NOW, which return different values each time, "
            "so its pages would be inconsistent; a blank node in the template is allowed"
        )
    prologue, template, dataset, body = (
        query[slice(*match.span(group))] for group in ("prologue", "template", "dataset", "body")
    )
    if match["template"] is None:  # the short form, CONSTRUCT WHERE
        template = body[1 : match["body"].find("}")]
    return prologue, template, dataset, body


def _mask_opaque_tokens(query: str) -> str:
    """Replace comments with spaces, and strings and IRIs with underscores, keeping all offsets."""
    return _OPAQUE_TOKEN.sub(
        lambda match: (" " if match[0][0] == "#" else "_") * len(match[0]), query
    )


def _parse_template(
    prologue: str, template: str, variables: list[str]
) -> list[tuple[TemplateTerm, ...]]:
    """Return the triples of `template`, with each term in SPARQL syntax.

    pyoxigraph exposes no syntax tree, so it instantiates the template with placeholder IRIs.
    """
    variable_by_placeholder = {
        f"<urn:kgweave:variable:{index}>": variable for index, variable in enumerate(variables)
    }
    values = f"VALUES ({' '.join(variables)}) {{ ({' '.join(variable_by_placeholder)}) }}"
    try:
        triples: Any = ox.Store().query(
            f"{prologue}\nCONSTRUCT {{ {template}\n}} WHERE {{ {values} }}"
        )
    except SyntaxError as error:
        cause = " ".join(str(error).split())[:200]
        raise UsageError(
            f"the template of the query is not valid, or uses an undeclared prefix: {cause}"
        ) from None
    blank_labels: dict[str, str] = {}

    def format_template_term(term: Any) -> TemplateTerm:
        if type(term) is ox.Triple:
            return tuple(map(format_template_term, term))
        if is_blank(text := str(term)):
            return blank_labels.setdefault(text, f"_:t{len(blank_labels)}x")
        return variable_by_placeholder.get(text, text)

    template_triples = [tuple(map(format_template_term, triple)) for triple in triples]
    if not template_triples:
        raise UsageError("the template of the query is empty")
    return template_triples
