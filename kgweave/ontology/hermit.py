"""Classify an ontology with HermiT, through owlready2."""

import io
import shutil
from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np
import pyoxigraph as ox
from scipy.sparse.csgraph import breadth_first_order

from kgweave.errors import ReasonerError
from kgweave.rdf.graph import Graph
from kgweave.rdf.terms import format_term, is_blank
from kgweave.rdf.vocabulary import DIFFERENT_FROM, HIERARCHY, OWL, RDF, RDFS, SAME_AS, TYPE
from kgweave.sources.interning import intern_statements
from kgweave.utils.arrays import BoolArray
from kgweave.utils.sparse import build_count_matrix

_ABOX_TERMS = (SAME_AS, DIFFERENT_FROM, OWL + "NamedIndividual", OWL + "Thing")
_MAX_ERROR_LENGTH = 400


def check_hermit() -> None:
    """Raise `ReasonerError` unless owlready2 and Java are installed."""
    if find_spec("owlready2") is None:
        raise ReasonerError("HermiT requires owlready2: pip install 'kgweave[hermit]'")
    import owlready2

    if shutil.which(owlready2.JAVA_EXE) is None:
        raise ReasonerError(
            f"HermiT needs Java, but {owlready2.JAVA_EXE!r} is not on PATH; install a Java "
            "runtime, or use the built-in reasoner"
        )


def classify_with_hermit(graphs: list[Graph]) -> Graph:
    """Return the subclass, subproperty and equivalence triples that HermiT infers from `graphs`.

    Raises:
        ReasonerError: The axioms are inconsistent, or HermiT cannot read them.
    """
    import owlready2

    schema_text = "".join(
        line
        for index, graph in enumerate(graphs)
        for line in _format_schema_triples(graph.relabel_blank_nodes(index))
    )
    world, output_buffer = owlready2.World(), io.BytesIO()
    try:
        world.get_ontology("urn:kgweave:schema#").load(
            fileobj=io.BytesIO(schema_text.encode()), format="ntriples"
        )
        with (inferences := world.get_ontology("urn:kgweave:inferred#")):
            owlready2.sync_reasoner_hermit(world, debug=0, ignore_unsupported_datatypes=True)
        inferences.save(output_buffer, format="ntriples")
    except owlready2.OwlReadyInconsistentOntologyError:
        raise ReasonerError("HermiT finds that the axioms contradict each other") from None
    except (owlready2.OwlReadyError, TypeError) as error:  # TypeError: a term has two kinds
        lines = [line for line in str(error).splitlines() if not line.startswith(("\t", "Java"))]
        cause = " ".join(lines)[:_MAX_ERROR_LENGTH]
        raise ReasonerError(f"HermiT cannot read the axioms: {cause}") from None
    finally:
        world.close()
    return intern_statements("HermiT", ox.parse(output_buffer.getvalue(), ox.RdfFormat.N_TRIPLES))


def _format_schema_triples(graph: Graph) -> Iterator[str]:
    """Yield the axioms as N-Triples, without annotations or imports, which would be fetched."""
    terms = list(map(format_term, graph.terms))
    is_in_schema = _mark_schema_terms(graph)
    for subject, predicate, value in graph.edges[is_in_schema[graph.edges[:, 0]]].tolist():
        if graph.terms[predicate] != OWL + "imports":
            yield f"{terms[subject]} {terms[predicate]} {terms[value]} .\n"
    attributes = graph.attributes[is_in_schema[graph.attributes[:, 0]]]
    for subject, predicate, value in attributes.tolist():
        if is_blank(graph.terms[subject]) and not graph.literals[value].language:
            yield f"{terms[subject]} {terms[predicate]} {format_term(graph.literals[value])} .\n"


def _mark_schema_terms(graph: Graph) -> BoolArray:
    """Mark the subjects of axioms and all terms reachable from them, such as nominals.

    Other facts are excluded, because one that violates the ontology would entail everything.
    """

    def mark_vocabulary(*prefixes: str) -> BoolArray:
        return np.array(
            [term.startswith(prefixes) and term not in _ABOX_TERMS for term in graph.terms]
        )

    subjects, predicates, objects = graph.edges.T
    is_schema_type = mark_vocabulary(OWL, RDFS, RDF + "Property")
    is_declaration = (predicates == graph.term_ids.get(TYPE)) & is_schema_type[objects]
    axiom_subjects = subjects[is_declaration | mark_vocabulary(OWL, *HIERARCHY)[predicates]]
    # An additional root node with an edge to each subject lets one search start from all of them.
    root = len(graph.terms)
    adjacency = build_count_matrix(
        np.append(subjects, np.full(len(axiom_subjects), root)),
        np.append(objects, axiom_subjects),
        (root + 1, root + 1),
    )
    is_reachable = np.zeros(root + 1, dtype=bool)
    is_reachable[breadth_first_order(adjacency, root, return_predecessors=False)] = True
    return is_reachable[:root]
