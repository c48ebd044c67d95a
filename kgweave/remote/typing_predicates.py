"""Find the predicates with which an endpoint states the instances of a class."""

from kgweave.rdf.vocabulary import RDFS, TYPE
from kgweave.remote.queries import (
    DIRECT_CLAIM,
    PREDICATE,
    SUBJECT,
    GraphPattern,
    GraphScope,
    format_iri,
)
from kgweave.remote.sparql_client import SparqlClient

_COMMON_PREDICATES = (TYPE, "http://www.wikidata.org/prop/direct/P31")
_MAX_LISTED_PREDICATES = 3


def find_typing_predicates(
    client: SparqlClient, class_iri: str, scope: GraphScope, dataset: str
) -> list[str]:
    """Return `rdf:type` or a Wikibase's "instance of", or both. All IRIs are in angle brackets.

    Raises:
        SourceError: `class_iri` has no instance.
    """

    def has_solution(*triple_patterns: str) -> bool:
        return client.has_solution(GraphPattern(" ".join(map(scope, triple_patterns)), dataset))

    def is_instance_of(predicate: str) -> bool:
        """Another Wikibase numbers its properties differently, but declares and labels them."""
        declaration = f"?kgD {DIRECT_CLAIM} {predicate}"
        if has_solution(declaration, f"?kgD <{RDFS}label> ?kgL"):
            return has_solution(declaration, f'?kgD <{RDFS}label> "instance of"@en')
        return predicate.endswith("/P31>")

    common = map(format_iri, _COMMON_PREDICATES)
    if predicates := [p for p in common if has_solution(f"{SUBJECT} {p} {class_iri}")]:
        return predicates
    incoming_edges = GraphPattern(scope(f"{SUBJECT} {PREDICATE} {class_iri}"), dataset)
    candidates = sorted(map(format_iri, client.list_values(incoming_edges, PREDICATE)))
    if predicates := list(filter(is_instance_of, candidates)):
        return predicates
    cause = f"the endpoint has no instance of {class_iri}"
    if candidates:
        examples = ", ".join(candidates[:_MAX_LISTED_PREDICATES])
        cause += f"; it is the object of {examples}, whose subjects --query can select"
    raise client.http.create_error(cause)
