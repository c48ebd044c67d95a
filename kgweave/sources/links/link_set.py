"""The pairs of IRIs that one source declares to be the same or different."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from kgweave.errors import SourceError
from kgweave.rdf.diagnostics import Diagnostic
from kgweave.rdf.graph import Graph
from kgweave.rdf.iris import IriPair, expand_curie
from kgweave.rdf.vocabulary import DIFFERENT_FROM, IDENTITY, SAME_AS
from kgweave.sources.links.review_notes import ReviewNotes

_RESERVED_PREFIXES = ("urn", "_")
"""A URN or a blank node is never a CURIE, even if a source declares such a prefix."""


@dataclass(frozen=True, eq=False)
class LinkSet:
    """The links of one source of anchors, review decisions or test links."""

    name: str
    same: list[IriPair]
    """The identity links, in their stated direction. For each predicate of `IDENTITY` in turn,
    they are sorted and distinct."""
    different: list[IriPair]
    """The forbidden links, in their stated direction, sorted and distinct."""
    path: str = ""
    """The absolute path of the file or directory. Empty for other sources."""
    sha256: str = ""
    diagnostics: list[Diagnostic] = field(default_factory=list)
    is_review: bool = False
    """Whether the links are the review decisions that the report saves."""
    notes: ReviewNotes | None = None
    """None unless the report saved the file."""
    graph: Graph | None = None
    """All triples of an RDF source, whose axioms, prefixes and imports apply too."""

    @classmethod
    def from_pairs(
        cls, name: str, *, same: Iterable[IriPair], different: Iterable[IriPair]
    ) -> LinkSet:
        """Build a link set from pairs that may be unsorted and may repeat."""
        return cls(name, sorted(set(same)), sorted(set(different)))

    @classmethod
    def from_graph(cls, graph: Graph) -> LinkSet:
        """Extract the links between IRIs from `graph`, and take over its metadata."""
        return cls(
            graph.name,
            same=graph.get_iri_pairs(*IDENTITY),
            different=graph.get_iri_pairs(DIFFERENT_FROM),
            path=graph.path,
            sha256=graph.sha256,
            diagnostics=graph.diagnostics,
            graph=graph,
        )

    def __len__(self) -> int:
        """Return the number of triples of `to_graph()`."""
        return len(self.same) + len(self.different) if self.graph is None else len(self.graph)

    def to_graph(self) -> Graph:
        """Return `graph`, or else the links as `owl:sameAs` and `owl:differentFrom` triples."""
        if self.graph is not None:
            return self.graph
        triples = (
            (left, predicate, right)
            for predicate, pairs in ((SAME_AS, self.same), (DIFFERENT_FROM, self.different))
            for left, right in pairs
        )
        graph = Graph.from_iri_triples(self.name, triples)
        return replace(graph, path=self.path, sha256=self.sha256, diagnostics=self.diagnostics)

    def expand_curies(self, prefixes: Mapping[str, str], graphs: Sequence[Graph] = ()) -> LinkSet:
        """Return a copy in which each CURIE with one of `prefixes` is expanded.

        If `graphs` declare a prefix differently, the graph that contains the resulting IRI wins.

        Raises:
            SourceError: A CURIE expands to different IRIs that `graphs` contain.
        """

        def expand_term(term: str) -> str:
            prefix = term.partition(":")[0]
            if prefix not in prefixes or prefix in _RESERVED_PREFIXES:
                return term
            expansions = (
                (graph, expand_curie(term, graph.prefixes))
                for graph in graphs
                if prefix in graph.prefixes
            )
            matches = sorted({iri for graph, iri in expansions if iri in graph.term_ids})
            if len(matches) > 1:
                cause = f"{term} may be <{matches[0]}> or <{matches[1]}>; write the full IRI"
                raise SourceError(self.name, cause)
            return matches[0] if matches else expand_curie(term, prefixes)

        if self.graph is not None:
            expanded = LinkSet.from_graph(self.graph.rename_terms(expand_term))
        else:
            terms = sorted({term for pair in self.same + self.different for term in pair})
            iris = {term: expand_term(term) for term in terms}
            expanded = LinkSet.from_pairs(
                self.name,
                same=((iris[left], iris[right]) for left, right in self.same),
                different=((iris[left], iris[right]) for left, right in self.different),
            )
        return replace(self, same=expanded.same, different=expanded.different, graph=expanded.graph)
