"""Download the result of a user's CONSTRUCT query.

The server cannot count the triples of a template without evaluating the query once for each of its
triples. So the solutions are downloaded, which it can count, and the template is instantiated here.
"""

import re
from array import array
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any

import numpy as np

from kgweave.rdf.terms import STRING, Literal, format_term
from kgweave.remote.construct_query import ConstructQuery, TemplateTerm
from kgweave.remote.paging import Page, PagedResult, check_triple_limit, download_result
from kgweave.remote.queries import FLOAT_DATATYPES, shorten_float
from kgweave.remote.sparql_client import Solution, SparqlClient
from kgweave.runtime.progress import ProgressCallback

_FLOAT_TEXT_SUFFIX = "_kgText"
_UNSAFE_CHARACTER = re.compile(r'[\x00-\x20<>"{}|^`\\]')


class _Solutions(PagedResult):
    row_name = "solutions"

    def __init__(self, client: SparqlClient, query: ConstructQuery, *, rounds_floats: bool) -> None:
        super().__init__(client)
        self._query = query
        self._float_variables = query.object_variables if rounds_floats else []
        self._variables_with_blanks: set[str] = set()
        self.triple_hashes = array("q")

    def count_rows(self) -> int:
        pattern = self._query.pattern.select_distinct(self._query.variables)
        return self.client.count_solutions(replace(pattern, count_expression="*"))

    def count_blank_nodes(self) -> int:
        variables = sorted(self._variables_with_blanks)
        return self.client.count_solutions(self._query.pattern.select_blank_nodes(variables))

    def write_page(self, output: IO[bytes], offset: int, limit: int, *, is_sorted: bool) -> Page:
        variables = self._query.variables
        float_texts = (
            f'(IF(DATATYPE({variable}) IN {FLOAT_DATATYPES}, STR({variable}), "") '
            f"AS {variable}{_FLOAT_TEXT_SUFFIX})"
            for variable in self._float_variables
        )
        query = self._query.pattern.select_distinct(variables, is_sorted=is_sorted).build_query(
            " ".join(["SELECT", *variables, *float_texts]), f"LIMIT {limit} OFFSET {offset}"
        )
        page, previous_lines = Page(array("q"), set()), set[str]()
        for solution in self.client.iterate_solutions(query):
            terms = {v: _format_binding(solution, v[1:]) for v in variables if v[1:] in solution}
            page.row_hashes.append(row_hash := hash(tuple(terms.items())))
            for variable, term in terms.items():
                if term[0] == "_":
                    self._variables_with_blanks.add(variable)
                    page.blank_labels.add(term.encode())
            lines = set(self._instantiate_template(terms, f"{row_hash:x}"))
            new_lines, previous_lines = sorted(lines - previous_lines), lines
            self.triple_hashes.extend(map(hash, new_lines))
            output.write("".join(new_lines).encode())
        return page

    def _instantiate_template(self, terms: dict[str, str], solution_id: str) -> Iterator[str]:
        """Yield the N-Triples lines. As in SPARQL, an unbound or illegal triple is left out."""

        def format_triple(triple: tuple[TemplateTerm, ...]) -> str:
            subject, predicate, value = map(instantiate_term, triple)
            is_legal = subject[:1] in ("<", "_") and predicate[:1] == "<"
            is_legal &= "<<" not in (subject[:2], predicate[:2])
            return f"{subject} {predicate} {value}" if is_legal and value else ""

        def instantiate_term(term: TemplateTerm) -> str:
            if not isinstance(term, str):
                return (text := format_triple(term)) and f"<<( {text} )>>"
            if term[0] == "?":
                return terms.get(term, "")
            return term + solution_id if term[0] == "_" else term

        return (f"{text} .\n" for text in map(format_triple, self._query.template) if text)


def download_construct(
    client: SparqlClient,
    query: ConstructQuery,
    output: IO[bytes],
    *,
    max_triples: int,
    server_rounds_floats: bool,
    on_progress: ProgressCallback,
) -> None:
    """Write the result of `query` to the seekable stream `output`, as N-Triples.

    Raises:
        SourceError: There are more than `max_triples`, or the download is incomplete.
    """
    solutions = _Solutions(client, query, rounds_floats=server_rounds_floats)
    solution_count = solutions.count_rows()
    check_triple_limit(client, solution_count, max_triples)
    if solution_count:
        download_result(
            solutions,
            output,
            expected_count=solution_count,
            max_offset=solution_count,
            page_size=solution_count + 1,  # each further page would evaluate the query again
            on_progress=on_progress,
        )
        check_triple_limit(client, len(np.unique(solutions.triple_hashes)), max_triples)


def _format_binding(solution: Solution, name: str) -> str:
    binding = solution[name]
    if text := solution.get(name + _FLOAT_TEXT_SUFFIX, {}).get("value"):
        binding = binding | {"value": shorten_float(text, binding.get("datatype", ""))}
    return _format_json_term(binding)


def _format_json_term(term: dict[str, Any]) -> str:
    """Convert a term of SPARQL's JSON results to N-Triples. An invalid one is repaired later."""
    value = term["value"]
    match term["type"]:
        case "uri":
            return f"<{_escape_iri(value)}>"
        case "bnode":  # Virtuoso's labels are URLs
            return f"_:b{value.encode().hex()}"
        case "triple":
            parts = (_format_json_term(value[key]) for key in ("subject", "predicate", "object"))
            return f"<<( {' '.join(parts)} )>>"
    language = "--".join(filter(None, (term.get("xml:lang"), term.get("its:dir"))))
    datatype = _escape_iri(term.get("datatype", STRING))
    return format_term(Literal(value, datatype, _UNSAFE_CHARACTER.sub("-", language)))


def _escape_iri(iri: str) -> str:
    return _UNSAFE_CHARACTER.sub(lambda match: f"\\u{ord(match[0]):04X}", iri)
