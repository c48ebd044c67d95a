"""Attach an ontology to the triples of a PyKEEN triples factory."""

from collections.abc import Mapping

import numpy as np
from pykeen.triples import TriplesFactory

from kgweave.commands.arguments import AnySource
from kgweave.errors import UsageError
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.preprocessing.inputs import InputDescriptors, build_ontology, read_inputs
from kgweave.preprocessing.read_options import DEFAULT_REASONER, ReadOptions
from kgweave.rdf.iris import strip_brackets
from kgweave.rdf.vocabulary import TYPE
from kgweave.sources.descriptor import resolve_sources


def knowledge(
    training: TriplesFactory, ontology: AnySource, reasoner: str = DEFAULT_REASONER
) -> KnowledgeGraph:
    """Return the triples of `training` with the axioms of `ontology`, in the factory's IDs.

    Args:
        training: A triples factory whose labels are IRIs, with or without angle brackets.
        ontology: One or more sources of axioms.
        reasoner: built-in, or hermit to classify the ontology first, which needs Java.

    Raises:
        UsageError: `training` has no labels, or none of them occurs in `ontology`.
    """
    if not isinstance(training, TriplesFactory):
        raise UsageError(
            "training must be a TriplesFactory whose labels are IRIs, "
            f"got {type(training).__name__}"
        )
    options = ReadOptions.from_arguments(reasoner=reasoner)
    descriptors = InputDescriptors(ontologies=resolve_sources(ontology, "ontology"))
    graphs = read_inputs(descriptors, options).graphs
    closure = build_ontology(graphs, options.reasoner)
    entities, relations = _list_iris(training.entity_to_id), _list_iris(training.relation_to_id)
    if not any(iri in graph.term_ids for graph in graphs for iri in entities + relations):
        raise UsageError("ontology mentions no label of training; the labels must be absolute IRIs")

    triples = training.mapped_triples.numpy()
    is_type = triples[:, 1] == (relations.index(TYPE) if TYPE in relations else -1)
    class_iris = {iri for pair in closure.axioms.subclass | closure.axioms.disjoint for iri in pair}
    is_axiom_class = [iri in class_iris for iri in entities]
    classes = np.union1d(triples[is_type, 2], np.flatnonzero(is_axiom_class))
    return KnowledgeGraph.from_facts(
        "PyKEEN", closure, entities, relations, triples, classes, aliases={}
    )


def _list_iris(ids_by_label: Mapping[str, int]) -> list[str]:
    """Return the labels in order of their IDs, without angle brackets."""
    labels = sorted(ids_by_label, key=ids_by_label.__getitem__)
    return [strip_brackets(str(label)) for label in labels]
